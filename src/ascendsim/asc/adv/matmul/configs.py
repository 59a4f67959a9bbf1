"""The compile-time configuration of a Matmul: its operand types, its template and an optional constant tiling."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

from ascendsim.asc.core_context import CURRENT_ISSUER
from ascendsim.asc.datatypes import DataType, int32
from ascendsim.asc.numbers import convert_result
from ascendsim.asc.runtime.config import current_device
from ascendsim.isa.enums import TPosition
from ascendsim.isa.matmul import CubeFormat, LayoutMode, ScheduleType
from ascendsim.support.errors import ArgumentError
from ascendsim.tiling import cube_tiling, problem, search


class MatmulType(NamedTuple):
    """The position, format and element type of one operand. The fields are in the order that C++ sends."""

    position: TPosition
    format: CubeFormat
    dtype: DataType
    is_trans: bool = False
    layout: LayoutMode = LayoutMode.NONE
    ib_share: bool = False
    is_sparse: bool = False


class MatmulPolicy(IntEnum):
    """The blocks of C that are computed: all, or those of one triangle."""

    MATMUL_POLICY = 0
    TRIAN_UPPER_MATMUL_POLICY = 1
    TRIAN_LOWER_MATMUL_POLICY = 2
    N_BUFFER_33_MATMUL_POLICY = 3


# On hardware these options affect speed or code size but not results, so they are accepted and ignored.
_PERFORMANCE_OPTIONS = frozenset(
    """do_norm do_basic_block do_special_basic_block do_ib_share_norm do_special_mdl is_n_batch en_vec_nd2nz
    do_mte2_preload step_m step_n base_mn single_core_mn is_per_tensor has_anti_quant_offset enable_init
    batch_mode enable_end enable_get_tensor_c enable_set_org_shape enable_set_tail enable_quant_vector
    enable_set_define_data iterate_mode enable_reuse enable_ub_reuse enable_l1_cache_ub iterate_order
    enable_double_cache is_a2b2_shared enable_kdim_reorder_load is_co1_shared shared_co1_buffer_size
    batch_out_mode""".split()
)


class MatmulConfig:
    """The options of a Matmul, by pyasc's keywords. The class attributes affect results, checks or timing."""

    do_multi_data_load = False
    intrinsics_check = False
    en_unit_flag = False
    enable_set_bias = True
    is_bias_batch = True
    is_partial_output = False
    is_enable_channel_split = False
    intra_block_part_sum = False
    enable_mix_dual_master = False
    enable_static_pad_zeros = False
    enable_relu = False
    schedule_type = ScheduleType.INNER_PRODUCT
    basic_m = 0
    basic_n = 0
    basic_k = 0
    single_core_m = 0
    single_core_n = 0
    single_core_k = 0

    def __init__(self, **options: Any) -> None:
        if unknown := options.keys() - _PERFORMANCE_OPTIONS - vars(MatmulConfig).keys():
            raise ArgumentError(f"MatmulConfig has no option `{min(unknown)}`")
        vars(self).update(options)


@dataclass
class TCubeTiling(cube_tiling.CubeTiling):
    """The run-time tiling of a Matmul."""

    def __post_init__(self) -> None:
        """In a kernel, convert the fields to run-time integers, like those of a tiling that is a launch argument."""
        if CURRENT_ISSUER.get():
            vars(self).update({name: convert_result(int(value), int32) for name, value in vars(self).items()})


@dataclass
class MatmulApiStaticTiling(cube_tiling.CubeTiling):
    """A constant tiling with its configuration. A field that is not positive comes from the run-time tiling."""

    cfg: MatmulConfig = field(default_factory=MatmulConfig)


def get_normal_config(
    intrinsics_limit: bool = False, batch_loop: bool = False, is_vec_nd2_nz: bool = False, bmm_mode: int = 1,
    is_msg_reuse: bool = True, iterate_order: int = 0, schedule_type: int = 0, en_unit_flag: bool = True,
) -> MatmulConfig:  # fmt: skip
    """Return the configuration of the Norm template."""
    return MatmulConfig(intrinsics_check=intrinsics_limit, schedule_type=schedule_type)


def get_mdl_config(
    intrinsics_limit: bool = False, batch_loop: bool = False, do_mte2_preload: int = 0, is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False, has_anti_quant_offset: bool = False, en_unit_flag: bool = False,
    is_msg_reuse: bool = True, enable_ub_reuse: bool = True, enable_l1_cache_ub: bool = False,
    enable_mix_dual_master: bool = False, enable_kdim_reorder_load: bool = False,
) -> MatmulConfig:  # fmt: skip
    """Return the configuration of the MDL (multi-data load) template."""
    return MatmulConfig(
        do_multi_data_load=True,
        intrinsics_check=intrinsics_limit,
        enable_mix_dual_master=enable_mix_dual_master,
        en_unit_flag=en_unit_flag,
    )


def get_special_mdl_config(intrinsics_limit: bool = False, *ignored_args: Any, **ignored_kwargs: Any) -> MatmulConfig:
    """Return the configuration of the SpecialMDL or IBShare template. Both are simulated as Norm."""
    return MatmulConfig(intrinsics_check=intrinsics_limit)


get_ib_share_norm_config = get_special_mdl_config


def get_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: int = 1,
) -> MatmulConfig:
    """Return the configuration of the BasicBlock template, whose base block is fixed."""
    return MatmulConfig(basic_m=basic_m, basic_n=basic_n, basic_k=basic_k, intrinsics_check=intrinsics_limit)


def get_matmul_api_tiling(
    mm_cfg: MatmulConfig, a_type: MatmulType, b_type: MatmulType, c_type: MatmulType, bias_type: MatmulType,
    l1_size: int | None = None,
) -> MatmulApiStaticTiling:  # fmt: skip
    """Plan a constant tiling for the `single_core_*` and `basic_*` sizes of `mm_cfg`."""
    core_shape = problem.Axes(mm_cfg.single_core_m, mm_cfg.single_core_n, mm_cfg.single_core_k)
    if not all(core_shape):
        return MatmulApiStaticTiling(cfg=mm_cfg)
    a = problem.Operand(a_type.dtype.bits, not a_type.is_trans)
    b = problem.Operand(b_type.dtype.bits, b_type.is_trans)
    gemm = problem.Gemm(core_shape, a, b, c_type.dtype.bits, bias_type.dtype.bits if mm_cfg.enable_set_bias else 0)
    capacities = problem.Space.of(current_device().chip)
    base_shape = problem.Axes(mm_cfg.basic_m, mm_cfg.basic_n, mm_cfg.basic_k)
    tiling = search.tile(gemm, capacities._replace(l1=l1_size or capacities.l1), problem.Wishes(base=base_shape))
    return MatmulApiStaticTiling(**vars(replace(tiling, m=0, n=0, k_a=0, k_b=0)), cfg=mm_cfg)
