"""The high-level APIs that broadcast, pad and transpose."""

from ascendsim.isa.composite import (
    SCRATCH,
    UNSUPPORTED_KEYWORD,
    define_api,
    derived_param,
    make_scratch_overloads,
)
from ascendsim.isa.definitions import (
    Param,
    T,
    U,
    array_param,
    enum_param,
    int_param,
    same_types,
    type_param,
)
from ascendsim.isa.dtypes import B16_B32_DTYPES, BF16, F16, FLOATS, I8, I16, I32, U8, U16, U32
from ascendsim.isa.enums import TransposeType
from ascendsim.isa.high_level.common import (
    DST,
    REUSE_TEMPLATE,
    SRC,
    derive_from_struct,
)
from ascendsim.isa.tilings import TRANSPOSE_TILING_MAGIC


def _make_shape_params(operand: str) -> tuple[Param, ...]:
    """Return the shape array of `operand`, which is "dst" or "src", and the two-dimensional shape derived from it."""
    return (
        array_param(f"{operand}Shape", "", "uint32_t"),
        derived_param(f"dim == 2 ? {operand}Shape[0] : 1", f"{operand}_shape.0"),
        derived_param(f"{operand}Shape[dim - 1]", f"{operand}_shape.1"),
    )


_LAYOUT_TYPES = same_types(I16, U16, I32, U32, *FLOATS)
_PLAIN_SIZE_EXPRESSION = "::ascendsim::plain_size<{}, config.srcFormat == DataFormat::NCDHW>($)"

INSTRUCTIONS = [
    define_api(
        "Broadcast",
        "layout_transforms.broadcast",
        same_types(I8, U8, *B16_B32_DTYPES),
        make_scratch_overloads(
            (T, int_param("dim", ""), int_param("axis", ""), *REUSE_TEMPLATE[1:]),
            DST,
            SRC,
            *_make_shape_params("dst"),
            *_make_shape_params("src"),
            SCRATCH,
            derived_param("dim > 2", UNSUPPORTED_KEYWORD),
        ),
        aliases=("BroadCast",),
    ),
    define_api(
        "Pad",
        "layout_transforms.pad",
        _LAYOUT_TYPES,
        make_scratch_overloads(
            [T],
            DST,
            SRC,
            *derive_from_struct("PadParams", "params", left="$.leftPad", right="$.rightPad", value="$.padValue"),
            SCRATCH,
            *derive_from_struct("PadTiling", "tiling", rows="$.srcHeight", width="$.srcWidth", columns="$.srcOriWidth"),
        ),
    ),
    define_api(
        "UnPad",
        "layout_transforms.unpad",
        _LAYOUT_TYPES,
        make_scratch_overloads(
            [T],
            DST,
            SRC,
            *derive_from_struct("UnPadParams", "params", right="$.rightPad"),
            SCRATCH,
            *derive_from_struct("UnPadTiling", "tiling", rows="$.srcHeight", width="$.srcWidth"),
        ),
    ),
    define_api(
        "Transpose",
        "layout_transforms.transpose",
        _LAYOUT_TYPES,
        make_scratch_overloads(
            [T],
            DST,
            SRC,
            SCRATCH,
            enum_param("transposeType", TransposeType, "kind"),
            *derive_from_struct("ConfusionTransposeTiling", "tiling", shape=tuple(f"$.param{n}" for n in range(4))),
            derived_param(f"tiling.param4 == {TRANSPOSE_TILING_MAGIC}", "from_host"),
        ),
        aliases=("ConfusionTranspose",),
    ),
    define_api(
        "TransData",
        "layout_transforms.trans_data",
        same_types(I16, U16, F16, BF16),
        make_scratch_overloads(
            (*derive_from_struct("TransDataConfig", "config"), T, U, type_param("S")),
            DST,
            SRC,
            SCRATCH,
            derived_param("config.srcFormat", "src_format"),
            derived_param("config.dstFormat", "dst_format"),
            *derive_from_struct(
                "TransDataParams<U, S>", "params", shape=tuple(map(_PLAIN_SIZE_EXPRESSION.format, range(5)))
            ),
        ),
    ),
]
