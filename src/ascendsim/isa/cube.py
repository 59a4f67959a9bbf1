"""The instructions of the cube core: loads into its buffers, Mmad and Fixpipe.

A fractal is 16 rows of 32 bytes. L0A holds A with its fractals in row-major order (Zz). L0B holds B with each fractal
transposed, so that its rows also run along k (Zn). L0C holds panels of 16 columns, each with all of its rows (Nz).
"""

from dataclasses import replace
from typing import Annotated

from ascendsim.isa.data_copy import COPY_PARAMS, ENHANCED_PARAMS, CopyRecord
from ascendsim.isa.definitions import (
    UINT8_RANGE,
    UINT16_RANGE,
    UINT32_RANGE,
    Instruction,
    LegalTypes,
    Overload,
    Param,
    ParamKind,
    T,
    U,
    array_param,
    bool_param,
    define_instruction,
    enum_param,
    global_param,
    int_param,
    local_param,
    same_types,
    scalar_param,
    struct_param,
    type_pairs,
    type_param,
)
from ascendsim.isa.dtypes import BF16, F16, F32, I4, I8, I16, I32, U8, U16, U32
from ascendsim.isa.enums import CO2Layout, FmatrixMode, HF32Mode, HF32TransMode, Pipe, QuantMode_t, Register
from ascendsim.isa.records import Record
from ascendsim.isa.scalars import RegisterRecord
from ascendsim.support.struct_layout import Array, define_layout

FRACTAL_ROWS = 16
FRACTAL_BYTES = 512
ACCUMULATOR_ROW_BYTES = 64  # a row of an L0C panel
ACCUMULATOR_FRACTAL_BYTES = FRACTAL_ROWS * ACCUMULATOR_ROW_BYTES
# The values of unitFlag that enable it.
KEEPS_UNIT_FLAG = 2
FLIPS_UNIT_FLAG = 3


@define_layout
class Load2DRecord(Record):
    """A load of whole fractals (Load2D)."""

    start_index: int
    repeats: int
    src_stride: int
    dst_gap: int
    fractal_gap: int
    transposes: int
    is_descending: int


@define_layout
class Load3DRecord(Record):
    """An im2col load (Load3D), which converts the windows of a convolution to the rows of a matrix."""

    sets_feature_map: int
    sets_padding: int
    pads: Annotated[Array[int], 4]  # left, right, top, bottom
    height: int
    width: int
    channels: int
    columns: int
    rows: int
    first_column: int
    first_row: int
    stride_w: int
    stride_h: int
    filter_w: int
    filter_h: int
    dilation_w: int
    dilation_h: int
    transposes: int
    small_k: int
    wide_filter: int
    tall_filter: int
    uses_right_feature_map: int
    extents: int  # columns to first_row, 16 bits each
    window: int  # stride_w to dilation_h, 8 bits each


@define_layout
class MmadRecord(Record):
    """A matrix multiplication into L0C."""

    m: int
    n: int
    k: int
    unit_flag: int
    aligns_k: int
    from_bias: int
    from_zero: int
    accumulates: int
    has_bias: int


@define_layout
class FixpipeRecord(Record):
    """A copy out of L0C, with optional quantization, ReLU and conversion to row-major order."""

    columns: int
    rows: int
    src_stride: int
    dst_stride: int
    matrices: int
    src_matrix_stride: int
    dst_matrix_stride: int
    relu: int
    unit_flag: int
    splits_channels: int
    row_major: int
    has_scales: int


def _with_constructors(param: Param, *constructors: str) -> Param:
    """Return the struct `param` with `constructors`, each given as member names separated by spaces."""
    return replace(param, constructors=tuple(tuple(names.split()) for names in constructors))


def _config_param(name: str, type: str, default: str, *members: Param) -> Param:
    """Return a template parameter that refers to a constant struct."""
    return Param(ParamKind.STRUCT, name, "", type, default, members=members)


_DST = local_param("dst")
_SRC = local_param("src", "src0")
_UINT12_RANGE = (0, 4095)
_SID = int_param("sid", "", default=0)
_START_INDEX = int_param("startIndex", "start_index", UINT16_RANGE, 0)
_REPEATS = int_param("repeatTimes", "repeats", UINT8_RANGE, 0)
_SRC_STRIDE = int_param("srcStride", "src_stride", UINT16_RANGE, 0)
_DST_GAP = int_param("dstGap", "dst_gap", UINT16_RANGE, 0)
_ADDRESS_MODE = int_param("addrMode", "is_descending", (0, 1), 0)
_LOAD2D_PARAMS = struct_param(
    "loadDataParams",
    "LoadData2DParams",
    _START_INDEX,
    _REPEATS,
    _SRC_STRIDE,
    _SID,
    _DST_GAP,
    bool_param("ifTranspose", "transposes", False),
    _ADDRESS_MODE,
)
_TRANSPOSE_PARAMS = _with_constructors(
    struct_param(
        "loadDataParams",
        "LoadData2dTransposeParams",
        _START_INDEX,
        _REPEATS,
        _SRC_STRIDE,
        _DST_GAP,
        int_param("dstFracGap", "fractal_gap", UINT16_RANGE, 0),
        _ADDRESS_MODE,
    ),
    "startIndex repeatTimes srcStride dstGap dstFracGap",
    "startIndex repeatTimes srcStride dstGap dstFracGap addrMode",
)
# Kernels for several chips refer to this struct outside their architecture conditionals.
_LOAD2D_V2_PARAMS = struct_param(
    "loadDataParams",
    "LoadData2DParamsV2",
    *(
        int_param(name, "", default=0)
        for name in "mStartPosition kStartPosition mStep kStep srcStride dstStride".split()
    ),
    bool_param("ifTranspose", "", False),
    _SID,
)
_FILL_PARAMS = struct_param(
    "initConstValueParams",
    "InitConstValueParams<T>",
    int_param("repeatTimes", "rows", (0, 32767), 0),
    int_param("blockNum", "length", (0, 32767), 0),
    int_param("dstGap", "dst_gap", (0, 32767), 0),
    scalar_param("initValue", default="T()"),
)

_CHANNELS = int_param("channelSize", "channels", UINT16_RANGE, 0)
_LAYOUT_FLAGS = bool_param("enTranspose", "transposes", False), bool_param("enSmallK", "small_k", False)
_FILTER_SIZE_FLAGS = bool_param("filterSizeW", "wide_filter", False), bool_param("filterSizeH", "tall_filter", False)
_FMATRIX_CONTROL = bool_param("fMatrixCtrl", "uses_right_feature_map", False)
_LOAD3D_MEMBERS = (
    replace(int_param("padList", "pads", UINT8_RANGE), length=4),
    int_param("l1H", "height", (0, 32767), 0),
    int_param("l1W", "width", (0, 32767), 0),
    _CHANNELS,
    int_param("kExtension", "columns", UINT16_RANGE, 0),
    int_param("mExtension", "rows", UINT16_RANGE, 0),
    int_param("kStartPt", "first_column", UINT16_RANGE, 0),
    int_param("mStartPt", "first_row", (0, 32767), 0),
    int_param("strideW", "stride_w", (0, 63), 1),
    int_param("strideH", "stride_h", (0, 63), 1),
    int_param("filterW", "filter_w", UINT8_RANGE, 1),
    int_param("filterH", "filter_h", UINT8_RANGE, 1),
    int_param("dilationFilterW", "dilation_w", UINT8_RANGE, 1),
    int_param("dilationFilterH", "dilation_h", UINT8_RANGE, 1),
    *_LAYOUT_FLAGS,
    scalar_param("padValue", default="T()"),
)
_LOAD3D_PARAMS = _with_constructors(
    struct_param("loadDataParams", "LoadData3DParamsV2<T>", *_LOAD3D_MEMBERS, *_FILTER_SIZE_FLAGS, _FMATRIX_CONTROL),
    " ".join(member.name for member in _LOAD3D_MEMBERS),
    " ".join(member.name for member in (*_LOAD3D_MEMBERS, *_FILTER_SIZE_FLAGS, _FMATRIX_CONTROL)),
)
_PACKED_LOAD3D_PARAMS = struct_param(
    "loadDataParams",
    "LoadData3DParamsV2Pro",
    _CHANNELS,
    *_LAYOUT_FLAGS,
    *_FILTER_SIZE_FLAGS,
    _FMATRIX_CONTROL,
    int_param("extConfig", "extents", default=0),
    int_param("filterConfig", "window", default=0x010101010101),
)
_LOAD3D_CONFIG = _config_param(
    "defaultConfig",
    "IsResetLoad3dConfig",
    "IS_RESER_LOAD3D_DEFAULT_CONFIG",
    bool_param("isSetFMatrix", "sets_feature_map", True),
    bool_param("isSetPadding", "sets_padding", True),
)
_REPEAT_PARAMS = _with_constructors(
    struct_param(
        "repeatParams",
        "LoadDataRepeatParam",
        int_param("repeatStride", "", default=0),
        int_param("repeatTime", "value", UINT8_RANGE, 1),
        int_param("repeatMode", "", default=0),
    ),
    "repeatStride repeatTime repeatMode",
)

_UNIT_FLAG = int_param("unitFlag", "unit_flag", (0, 3), 0)
_MMAD_PARAMS = _with_constructors(
    struct_param(
        "mmadParams",
        "MmadParams",
        *(int_param(name, name, _UINT12_RANGE, 0) for name in "mnk"),
        bool_param("isBias", "accumulates", False),
        int_param("fmOffset", "", default=0),
        *(bool_param(name, "", False) for name in ("enSsparse", "enWinogradA", "enWinogradB", "disableGemv")),
        _UNIT_FLAG,
        bool_param("kDirectionAlign", "aligns_k", False),
        bool_param("cmatrixSource", "from_bias", False),
        bool_param("cmatrixInitVal", "from_zero", True),
    ),
    "m n k unitFlag cmatrixSource cmatrixInitVal",
    "m n k isBias fmOffset enSsparse enWinogradA enWinogradB",
)
_MMAD_OPERANDS = (_DST, local_param("fm", "src0", "U"), local_param("filter", "src1", "U"))

_SHAPE = int_param("nSize", "columns", _UINT12_RANGE, 0), int_param("mSize", "rows", UINT16_RANGE, 0)
_DST_STRIDE = int_param("dstStride", "dst_stride", UINT32_RANGE, 0)
_QUANT = enum_param("quantPre", QuantMode_t, default=QuantMode_t.NoQuant)
_FIXPIPE_BASIC_MEMBERS = "nSize mSize srcStride dstStride reluEn"
_FIXPIPE_EXTENDED_MEMBERS = f"{_FIXPIPE_BASIC_MEMBERS} quantPre deqScalar ndNum srcNdStride dstNdStride unitFlag"
_FIXPIPE_PARAMS = _with_constructors(
    struct_param(
        "intriParams",
        "FixpipeParamsV220",
        *_SHAPE,
        _SRC_STRIDE,
        _DST_STRIDE,
        bool_param("reluEn", "relu", False),
        _QUANT,
        int_param("deqScalar", "value", default=0),
        int_param("ndNum", "matrices", UINT16_RANGE, 1),
        int_param("srcNdStride", "src_matrix_stride", (0, 512), 0),
        int_param("dstNdStride", "dst_matrix_stride", UINT16_RANGE, 0),
        _UNIT_FLAG,
        bool_param("isChannelSplit", "splits_channels", False),
    ),
    _FIXPIPE_BASIC_MEMBERS,
    _FIXPIPE_EXTENDED_MEMBERS,
    f"{_FIXPIPE_EXTENDED_MEMBERS} isChannelSplit",
)
_CO1_COPY_PARAMS = _with_constructors(
    struct_param(
        "intriParams",
        "DataCopyCO12DstParams",
        *_SHAPE,
        _DST_STRIDE,
        _SRC_STRIDE,
        _QUANT,
        int_param("reluPre", "relu", (0, 1), 0),
        bool_param("channelSplit", "splits_channels", False),
        bool_param("nz2ndEn", "row_major", False),
        _UNIT_FLAG,
        _SID,
    ),
    "nSize mSize dstStride srcStride quantPre reluPre channelSplit nz2ndEn",
)
_FIXPIPE_CONFIG = _config_param(
    "config", "FixpipeConfig", "CFG_ROW_MAJOR", enum_param("format", CO2Layout, "row_major", CO2Layout.ROW_MAJOR)
)
_ACCUMULATOR = local_param("src", "src0", "U")
_SCALES = local_param("cbufWorkspace", "src1", "uint64_t")
_IS_UNIT_FLAG = bool_param("isUnitFlag", "value", False)

_LOAD_TYPES = same_types(I4, I8, U8, I16, U16, F16, BF16, I32, U32, F32)
_FIXPIPE_TYPES: LegalTypes = {
    (F32, F32): (QuantMode_t.NoQuant,),
    (I32, I32): (QuantMode_t.NoQuant,),
    (F16, F32): (QuantMode_t.F322F16,),
    (BF16, F32): (QuantMode_t.F322BF16,),
    (F16, I32): (QuantMode_t.DEQF16, QuantMode_t.VDEQF16),
    **{(byte, F32): (QuantMode_t.QF322B8_PRE, QuantMode_t.VQF322B8_PRE) for byte in (I8, U8)},
    **{(byte, I32): (QuantMode_t.REQ8, QuantMode_t.VREQ8) for byte in (I8, U8)},
}


def _define_setter(
    name: str, register: Register, value: Param, *template: Param, is_method: bool = False
) -> Instruction:
    return define_instruction(
        name,
        "scalar.special_registers.set_register",
        RegisterRecord,
        value,
        template=template,
        is_method=is_method,
        register=register,
    )


INSTRUCTIONS = [
    Instruction(
        "LoadData",
        "cube.load2d.execute_load2d",
        None,
        Load2DRecord,
        tuple(Overload((T,), (_DST, src, _LOAD2D_PARAMS)) for src in (_SRC, global_param("src", "src0"))),
        _LOAD_TYPES,
    ),
    Instruction(
        "LoadData",
        "cube.load3d.execute_load3d",
        Pipe.MTE1,
        Load3DRecord,
        (Overload((T, _LOAD3D_CONFIG), (_DST, _SRC, _LOAD3D_PARAMS)),),
        _LOAD_TYPES,
    ),
    define_instruction(
        "LoadData",
        "cube.load3d.execute_packed_load3d",
        Load3DRecord,
        _DST,
        _SRC,
        _PACKED_LOAD3D_PARAMS,
        template=[T],
        pipe=Pipe.MTE1,
        types=_LOAD_TYPES,
    ),
    define_instruction(
        "LoadData",
        "cube.load2d.reject_later_architecture",
        Record,
        _DST,
        _SRC,
        _LOAD2D_V2_PARAMS,
        template=[T],
        pipe=Pipe.MTE1,
    ),
    # Only other chips have the route from L0C to UB, on which a copy converts its elements.
    define_instruction(
        "DataCopy",
        "cube.load2d.reject_later_architecture",
        CopyRecord,
        _DST,
        _ACCUMULATOR,
        COPY_PARAMS,
        ENHANCED_PARAMS,
        template=[T, U],
        pipe=None,
    ),
    define_instruction(
        "LoadDataWithTranspose",
        "cube.load2d.execute_load_with_transpose",
        Load2DRecord,
        _DST,
        _SRC,
        _TRANSPOSE_PARAMS,
        template=[T],
        pipe=Pipe.MTE1,
        types=_LOAD_TYPES,
    ),
    define_instruction(
        "LoadDataWithSparse",
        "cube.load2d.execute_sparse_load",
        Load2DRecord,
        _DST,
        _SRC,
        local_param("idx", "src1", "uint8_t"),
        _LOAD2D_PARAMS,
        template=[T],
        pipe=Pipe.MTE1,
        types=same_types(I8),
    ),
    define_instruction(
        "Fill",
        "cube.load2d.execute_fill",
        CopyRecord,
        _DST,
        _FILL_PARAMS,
        template=[T],
        pipe=None,
        types=same_types(I16, U16, F16, BF16, I32, U32, F32),
        aliases=("InitConstValue",),
    ),
    define_instruction(
        "DataCopy",
        "cube.load2d.execute_bias_conversion",
        CopyRecord,
        local_param("dst", type="float"),
        local_param("src", "src0", "half"),
        COPY_PARAMS,
        pipe=Pipe.MTE1,
    ),
    define_instruction(
        "SetFmatrix",
        "cube.load3d.execute_set_fmatrix",
        Load3DRecord,
        int_param("l1H", "height", (1, 32767)),
        int_param("l1W", "width", (1, 32767)),
        array_param("padList", "value", "uint8_t"),
        enum_param("fmatrixMode", FmatrixMode, "uses_right_feature_map"),
    ),
    _define_setter("SetLoadDataPaddingValue", Register.LOAD_PADDING, scalar_param("padValue"), T),
    _define_setter("SetLoadDataBoundary", Register.LOAD_BOUNDARY, int_param("boundaryValue", "value", UINT32_RANGE)),
    define_instruction("SetLoadDataRepeat", "cube.load3d.execute_set_load_repeat", Record, _REPEAT_PARAMS),
    Instruction(
        "Mmad",
        "cube.mmad.execute_mmad",
        Pipe.M,
        MmadRecord,
        (
            Overload((T, U, type_param("S", default="U")), (*_MMAD_OPERANDS, _MMAD_PARAMS), {"has_bias": 0}),
            Overload(
                (T, U, type_param("S", default="U"), type_param("V", default="T")),
                (*_MMAD_OPERANDS, local_param("bias", "src2"), _MMAD_PARAMS),
                {"has_bias": 1},
            ),
        ),
        type_pairs((F32, F16), (F32, BF16), (F32, F32), (I32, I8), (I32, I4)),
    ),
    define_instruction(
        "MmadWithSparse",
        "cube.mmad.execute_sparse_mmad",
        MmadRecord,
        *_MMAD_OPERANDS,
        _MMAD_PARAMS,
        template=[T, U],
        pipe=Pipe.M,
        types=type_pairs((I32, I8)),
        has_bias=0,
    ),
    _define_setter("SetHF32Mode", Register.HF32, enum_param("mode", HF32Mode, "value")),
    _define_setter("SetHF32Mode", Register.HF32, bool_param("hf32Mode", "value")),
    _define_setter("SetHF32TransMode", Register.HF32_ROUNDING, enum_param("mode", HF32TransMode, "value")),
    _define_setter("SetHF32TransMode", Register.HF32_ROUNDING, bool_param("hf32TransMode", "value")),
    # The order in which Mmad visits fractals changes only its speed.
    define_instruction(
        "SetMMRowMajor", "scalar.special_registers.ignore_instruction", Record, aliases=("SetMMColumnMajor",)
    ),
    define_instruction(
        "SetMMLayoutTransform", "scalar.special_registers.ignore_instruction", Record, bool_param("mmLayoutMode", "")
    ),
    Instruction(
        "Fixpipe",
        "cube.fixpipe.execute_fixpipe",
        Pipe.FIX,
        FixpipeRecord,
        tuple(
            Overload(
                (T, U, _FIXPIPE_CONFIG), (dst, _ACCUMULATOR, *scales, _FIXPIPE_PARAMS), {"has_scales": len(scales)}
            )
            for dst in (global_param("dst"), _DST)
            for scales in ((), (_SCALES,))
        ),
        _FIXPIPE_TYPES,
    ),
    Instruction(
        "DataCopy",
        "cube.fixpipe.execute_l0c_copy",
        Pipe.FIX,
        FixpipeRecord,
        tuple(Overload((T, U), (dst, _ACCUMULATOR, _CO1_COPY_PARAMS)) for dst in (global_param("dst"), _DST)),
        _FIXPIPE_TYPES,
    ),
    _define_setter("SetFixpipePreQuantFlag", Register.FIXPIPE_SCALE, int_param("config", "value")),
    define_instruction(
        "SetFixpipeNz2ndFlag",
        "cube.fixpipe.execute_set_nz2nd_flag",
        FixpipeRecord,
        int_param("ndNum", "matrices", (1, 65535)),
        int_param("srcNdStride", "src_matrix_stride", (0, 512)),
        int_param("dstNdStride", "dst_matrix_stride", UINT16_RANGE),
    ),
    Instruction(
        "SetFixPipeConfig",
        "cube.fixpipe.execute_set_fixpipe_config",
        Pipe.S,
        Record,
        (
            Overload((T,), (Param(ParamKind.LOCAL, "reluPre", "", "T"), local_param("quantPre", "dst"), _IS_UNIT_FLAG)),
            Overload((T, bool_param("setRelu", "", False)), (local_param("preData", "dst"), _IS_UNIT_FLAG)),
        ),
    ),
]
