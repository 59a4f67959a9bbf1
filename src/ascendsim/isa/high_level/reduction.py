"""High-level reductions along an axis, and cumulative sums."""

from ascendsim.isa.composite import SCRATCH, define_api, derived_param, make_scratch_overloads
from ascendsim.isa.definitions import (
    Instruction,
    LegalTypes,
    Overload,
    Param,
    T,
    array_param,
    bool_param,
    int_param,
    local_param,
    same_types,
    type_param,
)
from ascendsim.isa.dtypes import F32, I16
from ascendsim.isa.enums import ReduceType
from ascendsim.isa.high_level.common import (
    BASIC_BLOCK_TEMPLATE,
    COUNT,
    DST,
    FLOAT_TYPES,
    REUSE_TEMPLATE,
    SRC,
    constant_params,
    derive_from_struct,
)


def _make_axis_overloads(*extra_params: Param) -> tuple[Overload, Overload]:
    return make_scratch_overloads(
        (T, type_param("pattern"), bool_param("isReuseSource", "is_reuse_source", False)),
        DST,
        SRC,
        SCRATCH,
        array_param("srcShape", "", "uint32_t"),
        bool_param("srcInnerPad", "padded"),
        derived_param("srcShape[0]", "rows"),
        derived_param("srcShape[1]", "columns"),
        derived_param("pattern::last", "last_axis"),
        *extra_params,
    )


def _define_reduction(name: str, reduce_type: ReduceType, types: LegalTypes, averages: bool = False) -> Instruction:
    return define_api(
        f"Reduce{name}",
        "reduction.reduce",
        types,
        _make_axis_overloads(*constant_params(kind=reduce_type, averages=averages)),
    )


def _make_shape_params(type: str) -> tuple[Param, ...]:
    return derive_from_struct(type, "params", rows="$.outter", width="$.inner", columns="$.n")


_LAST_DIMENSION = int_param("reduceDim", "", default=-1)

INSTRUCTIONS = [
    _define_reduction("Sum", ReduceType.SUM, same_types(F32)),
    _define_reduction("Mean", ReduceType.SUM, same_types(F32), averages=True),
    _define_reduction("Any", ReduceType.MAX, same_types(F32)),
    _define_reduction("All", ReduceType.MIN, same_types(F32)),
    _define_reduction("Max", ReduceType.MAX, FLOAT_TYPES),
    _define_reduction("Min", ReduceType.MIN, FLOAT_TYPES),
    define_api("ReduceProd", "reduction.reduce_prod", same_types(F32), _make_axis_overloads()),
    define_api(
        "ReduceXorSum",
        "reduction.reduce_xor_sum",
        same_types(I16),
        make_scratch_overloads(REUSE_TEMPLATE, DST, SRC, local_param("other"), SCRATCH, COUNT),
    ),
    define_api(
        "Sum",
        "reduction.sum",
        FLOAT_TYPES,
        make_scratch_overloads(
            (T, _LAST_DIMENSION, *BASIC_BLOCK_TEMPLATE[1:]), DST, SRC, SCRATCH, *_make_shape_params("SumParams")
        ),
    ),
    define_api(
        "Mean",
        "reduction.mean",
        FLOAT_TYPES,
        make_scratch_overloads(
            (T, type_param("accType", default="T"), *BASIC_BLOCK_TEMPLATE[1:], _LAST_DIMENSION),
            DST,
            SRC,
            SCRATCH,
            *_make_shape_params("MeanParams"),
            derived_param("sizeof(accType) > sizeof(T)", "widens"),
        ),
    ),
    define_api(
        "CumSum",
        "reduction.cumsum",
        FLOAT_TYPES,
        make_scratch_overloads(
            (T, *derive_from_struct("CumSumConfig", "config", "defaultCumSumConfig")),
            DST,
            local_param("last_row"),
            SRC,
            SCRATCH,
            *derive_from_struct("CumSumInfo", "info", rows="$.outter", width="$.inner"),
            derived_param("config.isLastAxis", "last_axis"),
            derived_param("config.outputLastRow", "gives_last_row"),
        ),
    ),
]
