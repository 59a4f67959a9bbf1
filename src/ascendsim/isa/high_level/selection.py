"""The high-level APIs that select elements by a mask tensor."""

from ascendsim.isa.composite import (
    SCRATCH,
    bind_late,
    define_api,
    make_overload,
    make_scratch_overloads,
)
from ascendsim.isa.definitions import (
    Param,
    T,
    U,
    bool_param,
    int_param,
    local_param,
    scalar_param,
)
from ascendsim.isa.high_level.common import (
    DST,
    FLOAT_TYPES,
    SRC,
    derive_from_struct,
    ignored_flags,
)


def _make_mask_shape_params(type: str) -> tuple[Param, ...]:
    return derive_from_struct(type, "info", rows="$.firstAxis", width="$.srcLastAxis", mask_width="$.maskLastAxis")


INSTRUCTIONS = [
    define_api(
        "Select",
        "selection.select",
        FLOAT_TYPES,
        *(
            make_overload(
                (T, U, bool_param("isReuseMask", "", True)),
                DST,
                *sources,
                local_param("mask", type="U"),
                SCRATCH,
                *_make_mask_shape_params("SelectWithBytesMaskShapeInfo"),
            )
            for sources in (
                (local_param("src0"), bind_late(scalar_param("src1", field="src1"))),
                (bind_late(scalar_param("src0", field="src0")), local_param("src1")),
            )
        ),
        aliases=("SelectWithBytesMask",),
    ),
    define_api(
        "DropOut",
        "selection.dropout",
        FLOAT_TYPES,
        make_scratch_overloads(
            (T, *ignored_flags("isInitBitMode"), int_param("dropOutMode", "mode", (0, 4), 0)),
            DST,
            SRC,
            local_param("mask", type="uint8_t"),
            SCRATCH,
            scalar_param("keepProb", "float", "keep_prob"),
            *_make_mask_shape_params("DropOutShapeInfo"),
        ),
    ),
]
