"""Vector instructions that move elements between lanes: gathers, transposes and sorts."""

from dataclasses import replace
from typing import Annotated

from ascendsim.isa.definitions import (
    REPEATS,
    SETS_MASK,
    UINT8_RANGE,
    UINT16_RANGE,
    UINT32_RANGE,
    UNARY_STRIDES,
    Instruction,
    LegalTypes,
    OpClass,
    Overload,
    T,
    U,
    array_param,
    bool_param,
    define_instruction,
    enum_param,
    int_param,
    local_param,
    make_count_overload,
    make_mask_overloads,
    same_types,
    set_op_class,
    struct_param,
    type_pairs,
    type_param,
)
from ascendsim.isa.dtypes import B16_B32_DTYPES, F16, FLOATS, I8, I16, I32, U8, U16, DType
from ascendsim.isa.enums import Pipe, TransposeType
from ascendsim.isa.records import MaskForm, Operand, Record, VectorRecord
from ascendsim.support.struct_layout import Array, define_layout


@define_layout
class TransposeRecord(Record):
    """A Transpose between the NCHW and NHWC formats, or of one 16 x 16 tile."""

    layout: int  # a TransposeType
    batches: int
    channels: int
    height: int
    width: int


@define_layout
class TransDataRecord(Record):
    """TransDataTo5HD. The two lists of sixteen addresses are in UB, or in the caller's arrays."""

    repeats: int
    dst_high_half: int
    src_high_half: int
    dst_list: int
    src_list: int
    list_holds_tensors: int  # if 0, the lists hold addresses


@define_layout
class MergeRecord(Record):
    """MrgSort, which merges up to four sorted lists. `valid_mask` has a bit for each list that is used."""

    src3: Operand
    lengths: Annotated[Array[int], 4]
    stops_when_exhausted: int
    valid_mask: int
    repeats: int


@define_layout
class DequantRecord(VectorRecord):
    per_lane: int
    high_half: int


@define_layout
class BilinearRecord(VectorRecord):
    """BilinearInterpolation. `repeats` is the horizontal repeat count, and `rows` the vertical one."""

    per_block: int
    rows: int
    row_offset: int
    temp_buffer: Operand


def _define_vector(
    name: str, handler: str, record: type[Record], types: LegalTypes, *overloads: Overload
) -> Instruction:
    return Instruction(name, handler, Pipe.V, record, overloads, types)


_OPERANDS = (local_param("dst"), local_param("src", "src0"))
_TRANSPOSE_TYPES = same_types(I8, U8, *B16_B32_DTYPES)
_ELEMENT = type_param("T", "dst.dtype")
_BLOCK_STRIDE = int_param("dstBlkStride", "dst.block_stride", UINT16_RANGE, 1)
_GATHER = (*_OPERANDS, local_param("srcOffset", "src1", "uint32_t"), int_param("srcBaseAddr", "value", UINT32_RANGE))
_GATHER_REPEATS = (REPEATS, int_param("dstRepStride", "dst.repeat_stride", UINT16_RANGE))
_TRANSPOSE_PARAMS = struct_param(
    "transposeParams",
    "TransposeParamsExt",
    int_param("nSize", "batches", UINT16_RANGE, 0),
    int_param("cSize", "channels", (0, 4095), 0),
    int_param("hSize", "height", (0, 4095), 0),
    int_param("wSize", "width", (0, 4095), 0),
    enum_param("transposeType", TransposeType, "layout", TransposeType.TRANSPOSE_ND2ND_B16),
)
_TRANS_DATA_PARAMS = struct_param(
    "nchwconvParams",
    "TransDataTo5HDParams",
    bool_param("dstHighHalf", "dst_high_half", False),
    bool_param("srcHighHalf", "src_high_half", False),
    int_param("repeatTimes", "repeats", UINT8_RANGE, 1),
    int_param("dstRepStride", "dst.repeat_stride", UINT16_RANGE, 0),
    int_param("srcRepStride", "src0.repeat_stride", UINT16_RANGE, 0),
)
_MERGE = (
    local_param("dst"),
    struct_param("src", "MrgSortSrcList<T>", *(local_param(f"src{n + 1}", f"src{n}") for n in range(4))),
    struct_param(
        "params",
        "MrgSort4Info",
        replace(int_param("elementLengths", "lengths", (0, 4095)), length=4),
        bool_param("ifExhaustedSuspension", "stops_when_exhausted", False),
        int_param("validBit", "valid_mask", (1, 15), 15),
        int_param("repeatTimes", "repeats", UINT8_RANGE, 1),
    ),
)
_DEQUANT = (bool_param("isVecDeq", "per_lane", True), bool_param("halfBlock", "high_half", True))
_CAST_OPERANDS = (local_param("dst"), local_param("src", "src0", "U"))


def _make_list_overload(item_type: str, holds_tensors: int) -> Overload:
    lists = array_param("dstList", "dst_list", item_type), array_param("srcList", "src_list", item_type)
    return Overload((_ELEMENT,), (*lists, _TRANS_DATA_PARAMS), {"list_holds_tensors": holds_tensors})


def _get_dequant_semantics(dst: DType, src: DType, mode: int) -> str:
    return "dequantize(a, k)" if src is I32 else ""


INSTRUCTIONS = [
    *set_op_class(
        OpClass.VECTOR_PERMUTE,
        _define_vector(
            "Brcb",
            "vector.gather.execute_brcb",
            VectorRecord,
            same_types(*B16_B32_DTYPES),
            Overload(
                (T,),
                (
                    *_OPERANDS,
                    REPEATS,
                    struct_param(
                        "repeatParams",
                        "BrcbRepeatParams",
                        _BLOCK_STRIDE,
                        int_param("dstRepStride", "dst.repeat_stride", (0, 4095), 8),
                    ),
                ),
            ),
        ),
        _define_vector(
            "Gather",
            "vector.gather.execute_gather",
            VectorRecord,
            same_types(*B16_B32_DTYPES),
            make_count_overload((T,), _GATHER),
            *make_mask_overloads((T,), _GATHER, _GATHER_REPEATS),
        ),
        # The intrinsic form, which uses the mask register.
        define_instruction(
            "Gather",
            "vector.gather.execute_gather",
            VectorRecord,
            *_GATHER,
            *_GATHER_REPEATS,
            template=[T],
            pipe=Pipe.V,
            types=same_types(*B16_B32_DTYPES),
            is_method=True,
            form=MaskForm.BITS,
            sets_mask=0,
        ),
        _define_vector(
            "Gatherb",
            "vector.gather.execute_gatherb",
            VectorRecord,
            same_types(*B16_B32_DTYPES),
            Overload(
                (T,),
                (
                    *_OPERANDS,
                    local_param("offset", "src1", "uint32_t"),
                    REPEATS,
                    struct_param(
                        "repeatParams",
                        "GatherRepeatParams",
                        _BLOCK_STRIDE,
                        int_param("dstRepStride", "dst.repeat_stride", UINT8_RANGE, 8),
                    ),
                ),
            ),
        ),
    ),
    _define_vector(
        "Transpose",
        "vector.transpose.execute_square_transpose",
        Record,
        same_types(I16, U16, F16),
        Overload((T,), _OPERANDS),
    ),
    _define_vector(
        "Transpose",
        "vector.transpose.execute_layout_transpose",
        TransposeRecord,
        _TRANSPOSE_TYPES,
        Overload((T,), (*_OPERANDS, local_param("sharedTmpBuffer", "src1", "uint8_t"), _TRANSPOSE_PARAMS)),
    ),
    _define_vector(
        "TransDataTo5HD",
        "vector.transpose.execute_trans_data_to_5hd",
        TransDataRecord,
        _TRANSPOSE_TYPES,
        _make_list_overload("uint64_t", 0),
        _make_list_overload("::ascendsim::Tensor", 1),
        Overload(
            (_ELEMENT,),
            (local_param("dst", "src1", "uint64_t"), local_param("src", "src2", "uint64_t"), _TRANS_DATA_PARAMS),
            {"dst_list": 0, "list_holds_tensors": 0},
        ),
    ),
    _define_vector(
        "Sort32",
        "vector.sort.execute_sort32",
        VectorRecord,
        same_types(*FLOATS),
        Overload((T,), (local_param("dst"), local_param("src0"), local_param("src1", type="uint32_t"), REPEATS)),
    ),
    _define_vector(
        "MrgSort", "vector.sort.execute_merge_sort", MergeRecord, same_types(*FLOATS), Overload((T,), _MERGE)
    ),
    Instruction(
        "CastDequant",
        "vector.cast_dequant.execute_cast_dequant",
        Pipe.V,
        DequantRecord,
        (
            make_count_overload((T, U, *_DEQUANT), _CAST_OPERANDS),
            *make_mask_overloads((T, U, SETS_MASK, *_DEQUANT), _CAST_OPERANDS, (REPEATS, UNARY_STRIDES)),
        ),
        type_pairs((I8, I16), (U8, I16), (F16, I32)),
        _get_dequant_semantics,
        aliases=("CastDeq",),
    ),
    _define_vector(
        "BilinearInterpolation",
        "vector.interpolation.execute_bilinear_interpolation",
        BilinearRecord,
        same_types(F16),
        *make_mask_overloads(
            (T,),
            (
                local_param("dst"),
                local_param("src0"),
                local_param("src0Offset", "src2", "uint32_t"),
                local_param("src1"),
            ),
            (
                int_param("hRepeat", "repeats", (1, 255)),
                bool_param("repeatMode", "per_block"),
                int_param("dstBlkStride", "dst.block_stride", UINT16_RANGE),
                int_param("vROffset", "row_offset", (128, 65535)),
                int_param("vRepeat", "rows", (1, 255)),
                local_param("sharedTmpBuffer", "temp_buffer", "uint8_t"),
            ),
        ),
    ),
]
