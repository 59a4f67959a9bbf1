"""Copies between memories, and atomic modes. The source and destination memories determine a copy's pipe."""

from ascendsim.isa.definitions import (
    UINT16_RANGE,
    UINT32_RANGE,
    Instruction,
    Limit,
    OpClass,
    Overload,
    Param,
    T,
    array_param,
    bool_param,
    define_instruction,
    enum_param,
    global_param,
    int_param,
    local_param,
    same_types,
    scalar_param,
    set_op_class,
    struct_param,
    type_param,
)
from ascendsim.isa.dtypes import BF16, F16, F32, I8, I16, I32
from ascendsim.isa.enums import BlockMode, DeqScale, Pipe, ReduceType, TPosition, pad_t
from ascendsim.isa.records import Record
from ascendsim.support.struct_layout import Struct, define_layout

# Copies into these two memories use larger blocks as their unit of length and of alignment.
BIAS_BLOCK_BYTES = 64
FIXBUF_BLOCK_BYTES = 128


@define_layout
class CopyRecord(Record):
    """A copy of `rows` rows with gaps between them, and with optional `left` and `right` padding."""

    rows: int
    length: int  # of a row, in the overload's unit
    src_gap: int
    dst_gap: int
    pads: int
    left: int
    right: int


@define_layout
class FormatCopyRecord(Record):
    """A copy between row-major (ND) matrices and the fractal (NZ) layout."""

    matrices: int
    rows: int
    columns: int
    src_matrix_stride: int
    dst_matrix_stride: int
    nd_row_stride: int
    nz_row_stride: int
    nz_column_stride: int


@define_layout
class SliceInfo(Struct):
    """One dimension of a slice, with the memory layout of the C++ struct."""

    start: int
    end: int
    gap: int
    burst: int
    size: int


@define_layout
class SliceRecord(Record):
    """A copy of multidimensional slices. `dst_slices` and `src_slices` are the addresses of `SliceInfo` arrays."""

    dst_slices: int
    src_slices: int
    dimensions: int


def _make_copy_params(type: str, length_limit: Limit, gap_limit: Limit, *extra_members: Param) -> Param:
    return struct_param(
        "params",
        type,
        int_param("blockCount", "rows", (0, 4095), 1),
        int_param("blockLen", "length", length_limit, 0),
        int_param("srcStride", "src_gap", gap_limit, 0, alias="srcGap"),
        int_param("dstStride", "dst_gap", gap_limit, 0, alias="dstGap"),
        *extra_members,
    )


def _make_pad_params(type: str, value: Param) -> Param:
    padding_counts = int_param("leftPadding", "left", (0, 32), 0), int_param("rightPadding", "right", (0, 32), 0)
    return struct_param("padParams", type, bool_param("isPad", "pads", False), *padding_counts, value)


def _define_copy(name: str, handler: str, record: type[Record], *signatures: tuple[Param, ...]) -> Instruction:
    return Instruction(name, handler, None, record, tuple(Overload((T,), params) for params in signatures))


_GLOBAL_TO_LOCAL = (local_param("dst"), global_param("src", "src0"))
_LOCAL_TO_GLOBAL = (global_param("dst"), local_param("src", "src0"))
_LOCAL_TO_LOCAL = (local_param("dst"), local_param("src", "src0"))
_DIRECTIONS = (_GLOBAL_TO_LOCAL, _LOCAL_TO_GLOBAL, _LOCAL_TO_LOCAL)
COPY_PARAMS = _make_copy_params("DataCopyParams", UINT16_RANGE, UINT16_RANGE)
_EXT_PARAMS = _make_copy_params("DataCopyExtParams", (0, 2097151), UINT32_RANGE, int_param("rsv", "", default=0))
_TO_NZ = struct_param(
    "intriParams",
    "Nd2NzParams",
    int_param("ndNum", "matrices", (0, 4095), 0),
    int_param("nValue", "rows", (0, 16384), 0),
    int_param("dValue", "columns", UINT16_RANGE, 0),
    int_param("srcNdMatrixStride", "src_matrix_stride", UINT16_RANGE, 0),
    int_param("srcDValue", "nd_row_stride", UINT16_RANGE, 0),
    int_param("dstNzC0Stride", "nz_column_stride", (0, 16384), 0),
    int_param("dstNzNStride", "nz_row_stride", (0, 16384), 0),
    int_param("dstNzMatrixStride", "dst_matrix_stride", UINT16_RANGE, 0),
)
_TO_ND = struct_param(
    "intriParams",
    "Nz2NdParamsFull",
    int_param("ndNum", "matrices", (0, 4095), 1),
    int_param("nValue", "rows", (0, 8192), 0),
    int_param("dValue", "columns", (0, 8192), 0),
    int_param("srcNdMatrixStride", "src_matrix_stride", (0, 512), 1),
    int_param("srcNStride", "nz_column_stride", (0, 4096), 0),
    int_param("dstDStride", "nd_row_stride", UINT16_RANGE, 0),
    int_param("dstNdMatrixStride", "dst_matrix_stride", UINT16_RANGE, 1),
)
SLICE_INFO = struct_param(
    "",
    "SliceInfo",
    *(int_param(name, "", default=0) for name in ("startIndex", "endIndex", "stride", "burstLen", "shapeValue")),
)
_SLICES = (
    array_param("dstSliceInfo", "dst_slices", "SliceInfo"),
    array_param("srcSliceInfo", "src_slices", "SliceInfo"),
    int_param("dimValue", "dimensions", (1, 8), 1),
)
# On this architecture, the routes that accept this struct ignore it.
ENHANCED_PARAMS = struct_param(
    "enhancedParams",
    "DataCopyEnhancedParams",
    enum_param("blockMode", BlockMode, "", BlockMode["BLOCK_MODE_NORMAL"]),
    enum_param("deqScale", DeqScale, "", DeqScale["DEQ_NONE"]),
    *(int_param(name, "", default=0) for name in ("deqValue", "sidStoreMode")),
    bool_param("isRelu", "", False),
    enum_param("padMode", pad_t, "", pad_t["PAD_NONE"]),
    int_param("padValue", "", default=0),
)
_ATOMIC_TEMPLATE = [type_param("T", "dst.dtype")]
_ATOMIC_TYPES = same_types(I8, I16, F16, BF16, I32, F32)
_COUNT = int_param("count", "length", UINT32_RANGE)

INSTRUCTIONS = [
    _define_copy(
        "DataCopy", "dma.data_copy.execute_element_copy", CopyRecord, *((*operands, _COUNT) for operands in _DIRECTIONS)
    ),
    _define_copy(
        "DataCopy",
        "dma.data_copy.execute_block_copy",
        CopyRecord,
        *((*operands, COPY_PARAMS) for operands in _DIRECTIONS),
    ),
    _define_copy(
        "DataCopy",
        "dma.data_copy.execute_block_copy",
        CopyRecord,
        *((*operands, COPY_PARAMS, ENHANCED_PARAMS) for operands in _DIRECTIONS),
    ),
    *set_op_class(
        OpClass.FORMAT_COPY,
        _define_copy(
            "DataCopy", "dma.format_conversion.execute_nd_to_nz", FormatCopyRecord, (*_GLOBAL_TO_LOCAL, _TO_NZ)
        ),
        _define_copy(
            "DataCopy", "dma.format_conversion.execute_nz_to_nd", FormatCopyRecord, (*_LOCAL_TO_GLOBAL, _TO_ND)
        ),
    ),
    _define_copy(
        "DataCopy",
        "dma.format_conversion.execute_slice_copy",
        SliceRecord,
        (*_GLOBAL_TO_LOCAL, *_SLICES),
        (*_LOCAL_TO_GLOBAL, *_SLICES),
    ),
    _define_copy(
        "DataCopyPad",
        "dma.data_copy_pad.execute_padded_load",
        CopyRecord,
        (
            *_GLOBAL_TO_LOCAL,
            COPY_PARAMS,
            _make_pad_params("DataCopyPadParams", int_param("paddingValue", "value", default=0)),
        ),
        (
            *_GLOBAL_TO_LOCAL,
            _EXT_PARAMS,
            _make_pad_params("DataCopyPadExtParams<T>", scalar_param("paddingValue", default="T()")),
        ),
    ),
    _define_copy(
        "DataCopyPad",
        "dma.data_copy_pad.execute_unpadded_store",
        CopyRecord,
        (*_LOCAL_TO_GLOBAL, COPY_PARAMS),
        (*_LOCAL_TO_GLOBAL, _EXT_PARAMS),
    ),
    define_instruction(
        "SetPadValue",
        "dma.data_copy_pad.execute_set_pad_value",
        Record,
        scalar_param("paddingValue", "T"),
        template=[T, enum_param("pos", TPosition, "", TPosition.MAX)],
    ),
    define_instruction(
        "InitOutput",
        "dma.data_copy_pad.execute_init_output",
        CopyRecord,
        global_param("gmWorkspaceAddr", "dst"),
        int_param("size", "length", (0, 2**40)),
        scalar_param("value", default="0"),
        template=[T],
        pipe=Pipe.MTE3,
        aliases=("InitGlobalMemory", "Fill"),
    ),
    *(
        define_instruction(
            f"SetAtomic{name}",
            "host.set_atomic",
            Record,
            template=_ATOMIC_TEMPLATE,
            types=_ATOMIC_TYPES,
            value=1 + reduce_type,
        )
        for name, reduce_type in zip(("Add", "Max", "Min"), ReduceType, strict=True)
    ),
    define_instruction(
        "SetAtomicType", "host.set_atomic", Record, template=_ATOMIC_TEMPLATE, types=_ATOMIC_TYPES, value=0
    ),
]
