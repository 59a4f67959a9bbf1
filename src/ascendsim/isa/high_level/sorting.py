"""The high-level sorting APIs."""

from ascendsim.isa.composite import (
    SCRATCH,
    define_api,
    make_overload,
    make_scratch_overloads,
)
from ascendsim.isa.definitions import (
    UINT8_RANGE,
    Param,
    ParamKind,
    T,
    bool_param,
    int_param,
    local_param,
)
from ascendsim.isa.high_level.common import (
    DST,
    FLOAT_TYPES,
    SRC,
    derive_from_struct,
    ignored_flags,
)

_REPEATS = int_param("repeatTime", "repeat_time", UINT8_RANGE)

INSTRUCTIONS = [
    define_api(
        "Sort",
        "sorting.sort",
        FLOAT_TYPES,
        make_overload(
            (T, bool_param("isFullSort", "full")),
            DST,
            SRC,
            local_param("index", type="uint32_t"),
            local_param("tmp"),
            _REPEATS,
        ),
    ),
    define_api(
        "Extract",
        "sorting.extract",
        FLOAT_TYPES,
        make_overload([T], DST, local_param("dstIndex", "dst_index", "uint32_t"), SRC, _REPEATS),
    ),
    define_api(
        "TopK",
        "sorting.topk",
        FLOAT_TYPES,
        make_scratch_overloads(
            (
                T,
                bool_param("isInitIndex", "has_index", False),
                bool_param("isHasfinish", "has_finished", False),
                *ignored_flags("isReuseSrc"),
                Param(ParamKind.ENUM, "topkMode", "small", "TopKMode", "TopKMode::TOPK_NORMAL"),
            ),
            DST,
            local_param("dstIndex", "dst_index", "int32_t"),
            SRC,
            local_param("srcIndex", "src_index", "int32_t"),
            local_param("finished", type="bool"),
            SCRATCH,
            int_param("k", "k"),
            *derive_from_struct("TopkTiling", "tiling"),
            *derive_from_struct("TopKInfo", "info", shape=("$.outter", "$.inner", "$.n")),
            bool_param("isLargest", "largest", True),
        ),
    ),
]
