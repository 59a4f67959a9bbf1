"""The setters of a Matmul object, and the validation that turns their arguments into a `MatmulTask`."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any, NamedTuple, cast

from ascendsim import asc
from ascendsim.asc import GlobalTensor, LocalTensor
from ascendsim.asc.adv.matmul import remote, ub_transfers
from ascendsim.asc.adv.matmul.configs import MatmulApiStaticTiling, MatmulConfig, MatmulType
from ascendsim.asc.adv.matmul.errors import (
    report_error,
    report_invalid_argument,
    report_missing_setter,
    report_unsupported,
    report_warning,
)
from ascendsim.asc.adv.matmul.steps import MAX_ND_PITCH, AnyTensor, MatrixLayout
from ascendsim.asc.adv.matmul.tasks import (
    ACCUMULATOR_DTYPES,
    BIAS_DTYPES,
    SCALED_QUANT_MODES,
    UNSCALED_QUANT_MODES,
    BaseBlock,
    CopyCallback,
    MatmulInput,
    MatmulOutput,
    MatmulTask,
)
from ascendsim.asc.core_context import enter_library_call, get_issuer
from ascendsim.asc.datatypes import DataType
from ascendsim.chips import costs
from ascendsim.isa.enums import Hardware, TPosition
from ascendsim.isa.matmul import CubeFormat
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.support.rounding import round_up
from ascendsim.tiling import cube_tiling, problem
from ascendsim.tiling.problem import FRACTAL_ROWS
from ascendsim.tiling.rules import find_violation

_TILING_FIELDS = [field.name for field in fields(cube_tiling.CubeTiling)]
_SUPPORTED_FORMATS = {"A": ("ND", "NZ", "VECTOR"), "B": ("ND", "NZ"), "C": ("ND", "NZ", "ND_ALIGN")}


def _to_plain_integer(value: Any) -> Any:
    return int(value) if isinstance(value, int) else value


def matmul_api[F: Callable[..., Any]](method: F) -> F:
    """Make findings in `method` point to the kernel's call, and convert its run-time integer arguments to `int`."""

    @functools.wraps(method)
    def call_method(*args: Any, **kwargs: Any) -> Any:
        with enter_library_call():
            keywords = {name: _to_plain_integer(value) for name, value in kwargs.items()}
            return method(*map(_to_plain_integer, args), **keywords)

    return cast(F, call_method)


class _OriginalShape(NamedTuple):
    """The extents of the whole matrices in global memory, of which this core multiplies a part."""

    m: int
    n: int
    k_a: int
    k_b: int
    n_c: int  # the row length of C, or 0 if it is `n`


def _check_dtype(operand: str, expected: DataType, actual: DataType) -> None:
    """Report an error unless the tensor for `operand` has the type that its MatmulType declares."""
    if actual is not expected:
        message = "{operand} must be {expected_type} as in its MatmulType, got {actual_type}"
        report_error(
            "matmul-type-mismatch", message, operand=operand, expected_type=expected.name, actual_type=actual.name
        )


class _BoundInput(NamedTuple):
    """The arguments of SetTensorA or SetTensorB."""

    tensor: AnyTensor  # accessible to the cube core
    is_transposed: bool
    is_local: bool  # the kernel passed a local tensor, which has the single-core shape


class MatmulSettings:
    """The configuration and operands of a Matmul. `Matmul` adds the methods that compute."""

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | MatmulApiStaticTiling | None = None,
        matmul_policy: int = 0,
    ) -> None:
        config = matmul_config or MatmulConfig()
        self._static_tiling = config if isinstance(config, MatmulApiStaticTiling) else MatmulApiStaticTiling(cfg=config)
        self._config = self._static_tiling.cfg
        self._types = {"A": a, "B": b, "C": c}
        self._policy = matmul_policy
        self._core_state = remote.get_core_state()
        self._tiling: cube_tiling.CubeTiling | None = None
        self._inputs: dict[str, _BoundInput] = {}
        self._bias: GlobalTensor | None = None
        self._scale: int | GlobalTensor | None = None
        self._workspace: GlobalTensor | None = None
        self._sparse_indexes: GlobalTensor | None = None
        self._hf32_trans_mode: int | None = None
        self._remaining_blocks: Iterator[BaseBlock] | None = None  # of the current series of Iterate calls
        self.copy_callbacks: dict[str, CopyCallback] = {}
        self.user_info = 0
        self.user_data = 0

    def _check_supported(self) -> None:
        """Report an error if the chip does not support the declared types, or ascendsim does not model an option."""
        a, b, c = self._types.values()
        config = self._config
        output_dtypes = ACCUMULATOR_DTYPES.get(a.dtype), c.dtype
        if a.dtype is not b.dtype or output_dtypes not in UNSCALED_QUANT_MODES | SCALED_QUANT_MODES:
            report_error(
                "matmul-type-mismatch",
                "Matmul does not support A of {a_type}, B of {b_type} and C of {c_type} on this chip",
                a_type=a.dtype.name,
                b_type=b.dtype.name,
                c_type=c.dtype.name,
            )
        for name, matmul_type in self._types.items():
            format_name = CubeFormat(matmul_type.format).name
            if format_name not in _SUPPORTED_FORMATS[name]:
                report_unsupported(f"with {name} in the format {format_name}")
        supports_sparse = (
            b.dtype is asc.int8 and b.format == CubeFormat.ND and not (b.layout or config.is_partial_output)
        )
        unsupported_features = {
            "a sparse B, except int8 in ND with no batch and no partial output,": b.is_sparse and not supports_sparse,
            "intraBlockPartSum": config.intra_block_part_sum,
            "enableStaticPadZeros": config.enable_static_pad_zeros,
            "enableRelu": config.enable_relu,
            "enableMixDualMaster in a mixed kernel": config.enable_mix_dual_master and self._is_remote,
            "callbacks on a vector core": self.copy_callbacks and self._is_remote,
        }
        for feature, is_used in unsupported_features.items():
            if is_used:
                report_unsupported(f"with {feature}")

    @property
    def _is_remote(self) -> bool:
        """Whether this is a vector core that sends its work to a cube core."""
        return self._core_state.is_connected

    @matmul_api
    def init(self, tiling: cube_tiling.CubeTiling | None = None) -> None:
        """Set the tiling. The positive fields of a constant tiling override those of `tiling`."""
        self._check_supported()
        dynamic = vars(tiling or cube_tiling.CubeTiling())
        static = vars(self._static_tiling)
        tiling = cube_tiling.CubeTiling(
            *(int(static[name] if static[name] > 0 else dynamic[name]) for name in _TILING_FIELDS)
        )
        self._tiling = tiling
        self._apply_tiling_defaults(tiling)
        self._shape = problem.Axes(tiling.single_core_m, tiling.single_core_n, tiling.single_core_k)
        self._original_shape = _OriginalShape(tiling.m, tiling.n, tiling.k_a, tiling.k_b, n_c=0)
        self._remaining_blocks = None

    def _apply_tiling_defaults(self, tiling: cube_tiling.CubeTiling) -> None:
        """Set the fields that a handwritten tiling may omit, because CANN does not require them."""
        buffer_counts = tiling.db_l0a, tiling.db_l0b, tiling.db_l0c
        if set(buffer_counts) - {0, 1, 2}:
            report_warning(
                "matmul-invalid-buffer-count",
                "`dbL0A`, `dbL0B` and `dbL0C` must each be 1 or 2, got {buffer_counts}; any other value acts as 1",
                "check that every field of the TCubeTiling is initialized.",
                buffer_counts=str(buffer_counts),
            )
        tiling.db_l0a, tiling.db_l0b, tiling.db_l0c = (2 if count == 2 else 1 for count in buffer_counts)
        if not self._config.do_multi_data_load:
            tiling.step_k_a = tiling.step_k_a or tiling.depth_a1 // max(tiling.step_m, 1)
            tiling.step_k_b = tiling.step_k_b or tiling.depth_b1 // max(tiling.step_n, 1)

    def _require_tiling(self) -> cube_tiling.CubeTiling:
        if self._tiling is None:
            hint = "pass a tiling to REGIST_MATMUL_OBJ, or call Init."
            report_missing_setter("Init", "this Matmul has no tiling", hint)
        return self._tiling

    @matmul_api
    def set_org_shape(self, org_m: int, org_n: int, org_ka: int, org_kb: int = 0, org_kc: int = 0) -> None:
        """Set the extents of the whole matrices, which determine their row strides. `org_kc` is the row length of C."""
        self._require_tiling()
        self._original_shape = _OriginalShape(org_m, org_n, org_ka, org_kb or org_ka, org_kc)

    @matmul_api
    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """Set this core's shape. An extent of -1 is left unchanged."""
        self._require_tiling()
        extents = zip((tail_m, tail_n, tail_k), self._shape, strict=True)
        self._shape = problem.Axes(*(old if new == -1 else new for new, old in extents))
        self._remaining_blocks = None

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        """Set this core's shape, like `set_tail`."""
        self.set_tail(single_m, single_n, single_k)

    def _make_accessible(self, name: str, tensor: AnyTensor, is_bias: bool = False) -> Any:
        """Return `tensor`, or an equivalent that the cube core can read. `name` identifies the operand."""
        if not isinstance(tensor, GlobalTensor | LocalTensor):
            report_unsupported(f"with a scalar for {name}")
        memory = get_issuer().memory_by_position[TPosition(tensor.position)]
        if isinstance(tensor, LocalTensor) and self._is_remote:
            if memory is Hardware.UB:
                return ub_transfers.copy_from_ub(self._core_state, (self, name), tensor)
            if tensor.position == TPosition.TSCM and not is_bias:
                return self._core_state.map_tscm_to_l1(tensor)
        is_in_own_l1 = memory is Hardware.L1 and not self._is_remote and not is_bias
        if memory is not Hardware.GM and not is_in_own_l1:
            core_type = "vector" if self._is_remote else "cube"
            report_unsupported(f"with {name} in {memory.name}, called from a {core_type} core,")
        return tensor

    def _set_input(self, name: str, tensor: AnyTensor, transpose: bool) -> None:
        matmul_type = self._types[name]
        source = self._make_accessible(name, tensor)
        if transpose and not matmul_type.is_trans:
            message = "SetTensor{operand} requests a transpose, but ISTRANS is false in the MatmulType of {operand}"
            hint = "this works on this chip, but the Ascend C reference forbids it; set ISTRANS to true."
            report_warning("matmul-transpose-ignored", message, hint, operand=name)
        _check_dtype(name, matmul_type.dtype, source.dtype)
        self._inputs[name] = _BoundInput(source, bool(transpose), isinstance(tensor, LocalTensor))
        self._remaining_blocks = None

    @matmul_api
    def set_tensor_a(self, tensor: AnyTensor, transpose: bool = False) -> None:
        """Set A, which is [M, K], or [K, M] with `transpose`."""
        self._set_input("A", tensor, transpose)

    @matmul_api
    def set_tensor_b(self, tensor: AnyTensor, transpose: bool = False) -> None:
        """Set B, which is [K, N], or [N, K] with `transpose`."""
        self._set_input("B", tensor, transpose)

    @matmul_api
    def set_bias(self, tensor: AnyTensor) -> None:
        """Set the bias, which has one element for each column of C."""
        if not (self._require_tiling().is_bias and self._config.enable_set_bias):
            message = "SetBias has no effect, because the tiling or the MatmulConfig disables the bias"
            hint = "call EnableBias(true) in the tiling function."
            report_warning("matmul-bias-ignored", message, hint)
            return
        input_dtype = self._types["A"].dtype
        legal_dtypes = BIAS_DTYPES[ACCUMULATOR_DTYPES[input_dtype]]
        if tensor.dtype not in legal_dtypes:
            report_error(
                "matmul-type-mismatch",
                "the bias for {input_type} inputs must be {expected_type}, got {actual_type}",
                operand="bias",
                input_type=input_dtype.name,
                expected_type=" or ".join(map(str, legal_dtypes)),
                actual_type=tensor.dtype.name,
            )
        self._bias = self._make_accessible("the bias", tensor, is_bias=True)

    def disable_bias(self) -> None:
        """Compute later results without a bias."""
        self._bias = None

    def set_quant_scalar(self, quant_scalar: int) -> None:
        """Set one quantization parameter for all of C."""
        self._scale = int(quant_scalar)

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """Set a quantization parameter for each column of C."""
        self._scale = quant_vector

    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        """Round float32 inputs to HF32, with the rounding mode `trans_mode`."""
        self._hf32_trans_mode = int(trans_mode) if enable_hf32 else None

    def set_workspace(self, addr: GlobalTensor | asc.GlobalAddress, size: int | None = None) -> None:
        """Set the global memory that receives asynchronous results."""
        tensor = addr if isinstance(addr, GlobalTensor) else GlobalTensor(addr)
        self._workspace = tensor.reinterpret_cast(self._types["C"].dtype)

    def set_user_def_info(self, tiling_ptr: int) -> None:
        """Set the `tilingPtr` argument of the copy callbacks."""
        self.user_info = tiling_ptr

    def set_self_define_data(self, data_ptr: int) -> None:
        """Set the `dataPtr` argument of the copy callbacks."""
        self.user_data = data_ptr

    def set_sparse_index(self, index_global: GlobalTensor) -> None:
        """Set the index matrix of a sparse B."""
        self._sparse_indexes = index_global

    def _convert_to_sparse(self, b: MatmulInput) -> MatmulInput:
        operand = b.layout.operand
        if self._sparse_indexes is None or operand.in_l1 or not operand.k_major:
            message = "a sparse B must be transposed and in global memory, and requires SetSparseIndex"
            report_invalid_argument("B", message)
        layout = MatrixLayout(operand, False, b.layout.pitch // 2, round_up(self._original_shape.n, FRACTAL_ROWS))
        return b._replace(layout=layout, sparse_indexes=self._sparse_indexes)

    def _create_input(self, name: str, base_outer: int, step_outer: int, is_contiguous: bool) -> MatmulInput:
        """Validate the operand "A" or "B" and determine its layout. "Outer" is the M axis of A or the N axis of B."""
        if name not in self._inputs:
            report_missing_setter(
                f"SetTensor{name}", f"{name} of this Matmul is not set", f"call SetTensor{name} first."
            )
        tensor, is_transposed, is_local = self._inputs[name]
        is_a = name == "A"
        has_rows_along_k = not is_transposed if is_a else is_transposed
        operand = problem.Operand(tensor.dtype.bits, has_rows_along_k, isinstance(tensor, LocalTensor))
        core_outer = self._shape.m if is_a else self._shape.n
        original = self._original_shape
        if is_contiguous or is_local:
            stored_outer = core_outer
            stored_k = self._shape.k
        else:
            stored_outer = original.m if is_a else original.n
            stored_k = original.k_a if is_a else original.k_b
        is_nz = self._types[name].format == CubeFormat.NZ or operand.in_l1
        rows, columns = (stored_outer, stored_k) if has_rows_along_k else (stored_k, stored_outer)
        column_multiple = operand.c0 if is_local and not is_contiguous else 1  # in UB, each row starts a data block
        pitch = round_up(rows, FRACTAL_ROWS) if is_nz else round_up(columns, column_multiple)
        if pitch <= 0:
            report_missing_setter("SetOrgShape", f"the original shape of {name} is not set", "call SetOrgShape.")
        if pitch > MAX_ND_PITCH and not (is_nz or self._config.intrinsics_check):
            message = f"the row stride of {name} must be at most {MAX_ND_PITCH} elements, got {pitch}"
            report_invalid_argument(name, message, "set intrinsicsCheck in the MatmulConfig.")
        if operand.bits == 4 and pitch % 2:
            report_unsupported("of int4 with rows of odd length")
        if operand.bits == 4 and is_a and is_transposed:
            report_unsupported("of int4 with A transposed")
        if (is_nz or step_outer > 1) and core_outer > base_outer and base_outer % operand.outer_alignment:
            report_unsupported(f"with base blocks that split the fractals of {name}")
        if operand.in_l1:
            layout = MatrixLayout.create_l1_layout(operand, stored_outer, stored_k)
        else:
            layout = MatrixLayout(operand, is_nz, pitch)
        return MatmulInput(tensor, layout, self.copy_callbacks.get(name))

    def _create_task(self, is_contiguous: bool = False) -> MatmulTask:
        """Validate the settings and create a task. With `is_contiguous`, A and B are stored with this core's shape."""
        tiling = self._require_tiling()
        config = self._config
        a = self._create_input("A", tiling.base_m, tiling.step_m, is_contiguous)
        b = self._create_input("B", tiling.base_n, tiling.step_n, is_contiguous)
        if self._types["B"].is_sparse:
            b = self._convert_to_sparse(b)
        gemm = problem.Gemm(
            self._shape,
            a.layout.operand,
            b.layout.operand,
            bias_bits=self._bias.dtype.bits if self._bias else 0,
            has_column_scales=isinstance(self._scale, GlobalTensor),
            sparse=bool(b.sparse_indexes),
        )
        m, n, k = self._shape
        if m < 0 or n < 0 or k <= 0:
            message = f"the single-core shape must have M >= 0, N >= 0 and K > 0, got M = {m}, N = {n} and K = {k}"
            report_invalid_argument("singleShape", message)
        if violation := find_violation(tiling, gemm, remote.get_buffer_capacities(), config.do_multi_data_load):
            message = "the tiling of this Matmul is invalid: {violation}"
            report_error(
                "matmul-invalid-tiling", message, "docs/reference/matmul.md lists the rules.", violation=violation
            )
        startup_cycles, cycles_per_mmad = self._get_scalar_cycles()
        return MatmulTask(
            tiling,
            gemm,
            a,
            b,
            self._bias,
            self._hf32_trans_mode,
            token=object(),
            uses_unit_flags=bool(config.do_multi_data_load and config.en_unit_flag and tiling.db_l0c == 1),
            startup_cycles=startup_cycles,
            cycles_per_mmad=cycles_per_mmad,
        )

    def _get_scalar_cycles(self) -> tuple[int, int]:
        """Return the cycles that CANN's Matmul spends on the scalar pipe, at startup and for each Mmad."""
        if self._static_tiling.base_k > 0:
            template = "constant_tiling"
        else:
            template = "multi_data_load" if self._config.do_multi_data_load else "norm"
        startup_cycles, cycles_per_mmad = costs.get_costs(get_issuer().context.scheduler.chip.name).matmul_cycles[
            template
        ]
        return startup_cycles, cycles_per_mmad

    def _create_output(
        self, tensor: GlobalTensor, atomic_mode: int = 0, shape: tuple[int, int] | None = None
    ) -> MatmulOutput:
        """Validate and describe the destination `tensor`.

        `shape` is that of the matrix that contains `tensor`: all of C by default, or (0, 0) for a contiguous block.
        """
        c_type = self._types["C"]
        scale = self._scale
        accumulator_dtype = ACCUMULATOR_DTYPES[self._types["A"].dtype]
        dtypes = accumulator_dtype, c_type.dtype
        _check_dtype("C", c_type.dtype, tensor.dtype)
        if dtypes in SCALED_QUANT_MODES and scale is None:
            message = f"the conversion of the {accumulator_dtype} accumulator to {c_type.dtype} requires a scale"
            report_missing_setter("SetQuantScalar", message, "call SetQuantScalar or SetQuantVector first.")
        if atomic_mode not in range(4):
            message = f"`enAtomic` must be from 0 to 3, got {atomic_mode}"
            report_invalid_argument("enAtomic", message, "use 0 for none, 1 for add, 2 for max or 3 for min.")
        rows, columns = shape or (self._original_shape.m, self._original_shape.n_c or self._original_shape.n)
        is_nz = c_type.format == CubeFormat.NZ
        c0 = 8 * DATA_BLOCK_BYTES // c_type.dtype.bits
        if is_nz:
            column_multiple = c0 if self._config.is_enable_channel_split else max(c0, FRACTAL_ROWS)
        else:
            column_multiple = c0 if c_type.format == CubeFormat.ND_ALIGN else 1
        pitch = rows if is_nz else round_up(columns, column_multiple)
        destination = tensor, pitch, is_nz, column_multiple
        if dtypes in UNSCALED_QUANT_MODES:
            return MatmulOutput(*destination, UNSCALED_QUANT_MODES[dtypes], 0, None, atomic_mode)
        if isinstance(scale, GlobalTensor):
            return MatmulOutput(*destination, f"V{SCALED_QUANT_MODES[dtypes]}", 0, scale, atomic_mode)
        return MatmulOutput(*destination, SCALED_QUANT_MODES[dtypes], scale or 0, None, atomic_mode)
