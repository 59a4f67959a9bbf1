"""CANN's host classes for Matmul tilings, with pyasc's names. C++ programs use the same implementation.

A size of -1 is chosen by the search. Setters return 0, as in CANN; invalid sizes are reported when the tiling is
computed.
"""

from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

from ascendsim.chips import Chip
from ascendsim.chips.dtypes import BY_GRAPH_CODE, BY_NAME
from ascendsim.support.rounding import ceil_div
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space, Target, Wishes
from ascendsim.tiling.rules import TilingError
from ascendsim.tiling.search import tile

# Values of TPosition.
_POSITION_GM = 0
_POSITION_TSCM = 13


class DataType(IntEnum):
    """The element type of a matrix."""

    DT_FLOAT = BY_NAME["float32"].graph_code
    DT_FLOAT16 = BY_NAME["float16"].graph_code
    DT_INT8 = BY_NAME["int8"].graph_code
    DT_INT32 = BY_NAME["int32"].graph_code
    DT_BF16 = BY_NAME["bfloat16"].graph_code
    DT_BFLOAT16 = BY_NAME["bfloat16"].graph_code
    DT_INT4 = BY_NAME["int4"].graph_code


class MatrixTraverse(IntEnum):
    """The axis along which a core iterates first."""

    NOSET = 0
    FIRSTM = 1
    FIRSTN = 2


class MatrixMadType(IntEnum):
    """The precision of a float32 Mmad."""

    NORMAL = 0
    HF32 = 1


class DequantType(IntEnum):
    """Whether C has one quantization parameter, or one per column."""

    SCALAR = 0
    TENSOR = 1


class MatmulConfigParams(NamedTuple):
    """The options of the kernel's Matmul template. Only `traverse` affects the tiling."""

    mm_config_type: int = 1
    enable_l1_cache_ub: bool = False
    schedule_type: int = 0
    traverse: int = MatrixTraverse.NOSET
    en_vec_nd2nz: bool = False


BITS = {data_type: BY_GRAPH_CODE[data_type].bits for data_type in DataType}
_DEFAULT_GEMM = Gemm(Axes(), Operand(32, k_major=True), Operand(32, k_major=False))


def _get_bits(data_type: int) -> int:
    if data_type not in BITS:
        names = ", ".join(member.name for member in DataType)
        raise TilingError(f"the DataType of a Matmul must be one of {names}, got {data_type}")
    return BITS[DataType(data_type)]


def _make_constraint(*sizes: int) -> Axes:
    """Convert CANN's sizes, in which -1 is unconstrained, to those of `Wishes`, in which 0 is."""
    return Axes(*(max(size, 0) for size in sizes))


class MatmulApiTiling:
    """Computes a tiling for one core."""

    def __init__(self, platform: Chip) -> None:
        self._chip = platform
        self._capacity = Space.of(platform)
        self._gemm = _DEFAULT_GEMM
        self._constraints = Wishes()
        self._bias_bits = 32
        self._has_bias = False
        self._original_shape = Axes()
        self._original_k_b = 0
        self._batch_fields: dict[str, int] = {}  # copied to the CubeTiling
        self._result = CubeTiling()

    def _update_gemm(self, **changes: Any) -> int:
        self._gemm = self._gemm._replace(**changes)
        return 0

    def _update_constraints(self, **changes: Any) -> int:
        self._constraints = self._constraints._replace(**changes)
        return 0

    def _update_batch_fields(self, **fields: int) -> int:
        self._batch_fields |= fields
        return 0

    def _set_layout(self, matrix: str, **sizes: int) -> int:
        return self._update_batch_fields(**{f"{matrix}_layout_info_{axis}": size for axis, size in sizes.items()})

    def set_a_type(self, pos: int, type: int, data_type: int, is_trans: bool = False) -> int:
        return self._update_gemm(a=Operand(_get_bits(data_type), not is_trans, pos == _POSITION_TSCM))

    def set_b_type(self, pos: int, type: int, data_type: int, is_trans: bool = False) -> int:
        return self._update_gemm(b=Operand(_get_bits(data_type), bool(is_trans), pos == _POSITION_TSCM))

    def set_c_type(self, pos: int, type: int, data_type: int) -> int:
        return self._update_gemm(c_bits=_get_bits(data_type), c_in_ub=pos != _POSITION_GM)

    def set_bias_type(self, pos: int, type: int, data_type: int) -> int:
        self._bias_bits = _get_bits(data_type)
        return 0

    def enable_bias(self, is_bias_in: bool = False) -> int:
        self._has_bias = is_bias_in
        return 0

    def set_dequant_type(self, dequant_type: int) -> int:
        return self._update_gemm(has_column_scales=dequant_type == DequantType.TENSOR)

    def set_shape(self, m: int, n: int, k: int) -> int:
        return self._update_gemm(shape=Axes(m, n, k))

    def set_org_shape(
        self, org_m_in: int, org_n_in: int, org_k_in: int = 0, org_kb_in: int = 0, org_ka_in: int = 0
    ) -> int:
        self._original_shape = Axes(org_m_in, org_n_in, org_ka_in or org_k_in)
        self._original_k_b = org_kb_in
        return 0

    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("a", b=b, s=s, n=n, g=g, d=d)

    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("b", b=b, s=s, n=n, g=g, d=d)

    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("c", b=b, s1=s, n=n, g=g, s2=d)

    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        return self.set_c_layout(max(batch_a, batch_b), m, 1, 1, n)

    def set_batch_num(self, batch: int) -> int:
        return self._update_batch_fields(batch_num=batch)

    def set_buffer_space(self, l1_size: int = -1, l0_c_size: int = -1, ub_size: int = -1, bt_size: int = -1) -> int:
        """Limit the bytes that the tiling may use in each memory. A size above the capacity has no effect."""
        capacity = Space.of(self._chip)
        requested = {"l1": l1_size, "l0c": l0_c_size, "ub": ub_size, "bias": bt_size}
        limits = {memory: min(size, getattr(capacity, memory)) for memory, size in requested.items() if size >= 0}
        self._capacity = capacity._replace(**limits)
        return 0

    def set_fix_split(self, base_m_in: int = -1, base_n_in: int = -1, base_k_in: int = -1) -> int:
        return self._update_constraints(base=_make_constraint(base_m_in, base_n_in, base_k_in))

    def set_split_range(
        self, max_base_m: int = -1, max_base_n: int = -1, max_base_k: int = -1,
        min_base_m: int = -1, min_base_n: int = -1, min_base_k: int = -1,
    ) -> int:  # fmt: skip
        """Limit the sizes of the base block."""
        return self._update_constraints(
            max_base=_make_constraint(max_base_m, max_base_n, max_base_k),
            min_base=_make_constraint(min_base_m, min_base_n, min_base_k),
        )

    def set_traverse(self, traverse: int) -> int:
        return self._update_constraints(n_first=traverse == MatrixTraverse.FIRSTN)

    def set_matmul_config_params(self, *args: Any, **kwargs: Any) -> None:
        """Accept a `MatmulConfigParams` or its members. Every computed tiling is legal for every template."""
        first = args[0] if args else kwargs.get("config_params")
        params = first if isinstance(first, MatmulConfigParams) else MatmulConfigParams(*args, **kwargs)
        if params.traverse != MatrixTraverse.NOSET:
            self.set_traverse(params.traverse)

    def _ignore_option(self, *args: Any, **kwargs: Any) -> int:
        """Accept an option that does not affect whether a tiling is legal."""
        return 0

    set_double_buffer = _ignore_option
    set_mad_type = _ignore_option

    def set_sparse(self, is_sparce_in: bool = False) -> int:
        return self._update_gemm(sparse=bool(is_sparce_in))

    def compute_tiling(self) -> CubeTiling:
        """Return the tiling for the current settings, or raise a `TilingError` that names the violated limit."""
        # The shape and the original shape each default to the other.
        size_pairs = list(zip(self._gemm.shape, self._original_shape, strict=True))
        shape = Axes(*(size if size > 0 else original for size, original in size_pairs))
        m, n, k = (original if original > 0 else size for size, original in size_pairs)
        gemm = self._gemm._replace(shape=shape, bias_bits=self._bias_bits if self._has_bias else 0)
        constraints = self._constraints
        if constraints.cores > self._chip.vector_cores:
            raise TilingError(
                f"the core count of SetDim must be at most {self._chip.vector_cores}, got {constraints.cores}"
            )
        if self._batch_fields:  # the matrices of a batch are not partitioned
            constraints = constraints._replace(cores=1)
        tiling = tile(gemm, self._capacity, constraints, Target(self._chip.name))
        self._result = replace(tiling, m=m, n=n, k_a=k, k_b=self._original_k_b or k, **self._batch_fields)
        return replace(self._result)

    def get_tiling(self, tiling: CubeTiling) -> int:
        """Store the result of `compute_tiling` in `tiling`."""
        vars(tiling).update(vars(self.compute_tiling()))
        return 0

    def get_base_m(self) -> int:
        return self._result.base_m or self._constraints.base.m

    def get_base_n(self) -> int:
        return self._result.base_n or self._constraints.base.n

    def get_base_k(self) -> int:
        return self._result.base_k or self._constraints.base.k


class BatchMatmulTiling(MatmulApiTiling):
    """Computes a tiling in which one core processes the whole batch."""

    def get_core_num(self) -> tuple[int, ...] | None:
        return (1, 1, 1, 1, 1) if self._result.used_core_num else None


class MultiCoreMatmulTiling(MatmulApiTiling):
    """Computes a tiling for several cores; by default, all the cube cores."""

    def __init__(self, platform: Chip) -> None:
        super().__init__(platform)
        self.set_dim(platform.cube_cores)

    def set_dim(self, dim: int) -> int:
        return self._update_constraints(cores=dim)

    def enable_multi_core_split_k(self, flag: bool) -> None:
        self._update_constraints(allow_split_k=bool(flag))

    def set_single_shape(self, single_m_in: int = -1, single_n_in: int = -1, single_k_in: int = -1) -> int:
        return self._update_constraints(single_core=_make_constraint(single_m_in, single_n_in, single_k_in))

    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        return self._update_constraints(single_core_alignment=_make_constraint(align_m, align_n, align_k))

    def set_single_range(
        self, max_m: int = -1, max_n: int = -1, max_k: int = -1, min_m: int = -1, min_n: int = -1, min_k: int = -1
    ) -> int:
        return self._update_constraints(
            max_single_core=_make_constraint(max_m, max_n, max_k), min_single_core=_make_constraint(min_m, min_n, min_k)
        )

    def get_single_shape(self) -> tuple[int, int, int] | None:
        """Return the single-core shape, or None before the tiling is computed."""
        tiling = self._result
        return (tiling.single_core_m, tiling.single_core_n, tiling.single_core_k) if tiling.used_core_num else None

    def get_core_num(self) -> tuple[int, int, int] | None:
        """Return the core counts in total, along M and along N, or None before the tiling is computed."""
        tiling = self._result
        if not tiling.used_core_num:
            return None
        return tiling.used_core_num, ceil_div(tiling.m, tiling.single_core_m), ceil_div(tiling.n, tiling.single_core_n)
