"""Sum, maximum and minimum reductions over pairs, data blocks, repeats and whole tensors."""

from ascendsim.isa.definitions import (
    COUNT_RANGE,
    MASK_PARAMS,
    REPEATS,
    SETS_MASK,
    UINT16_RANGE,
    Instruction,
    OpClass,
    Overload,
    Param,
    T,
    U,
    bool_param,
    enum_param,
    int_param,
    local_param,
    make_count_overload,
    make_mask_overloads,
    same_types,
    set_op_class,
)
from ascendsim.isa.dtypes import FLOATS, DType
from ascendsim.isa.enums import Pipe, ReduceOrder, ReduceType
from ascendsim.isa.records import MaskForm, VectorRecord
from ascendsim.support.struct_layout import define_layout


@define_layout
class ReduceRecord(VectorRecord):
    group: int  # the source bytes that give one result; 0 for a pair of elements
    order: int  # a ReduceOrder
    with_index: int


def _get_semantics(dst: DType, src: DType, reduce_type: int) -> str:
    return ("a + b", "maximum(a, b)", "minimum(a, b)")[reduce_type]


def _define_reduction(
    name: str, handler: str, overloads: tuple[Overload, ...], *reduce_types: ReduceType
) -> Instruction:
    """Define a reduction that accepts `reduce_types` as its mode, or any mode if there are none."""
    types = dict.fromkeys(same_types(*FLOATS), reduce_types)
    return Instruction(name, handler, Pipe.V, ReduceRecord, overloads, types, _get_semantics, "pairs")


_OPERANDS = (local_param("dst"), local_param("src", "src0"))
_DST_STRIDE = int_param("dstRepStride", "dst.repeat_stride", UINT16_RANGE)
_BLOCK_STRIDE = int_param("srcBlkStride", "src0.block_stride", UINT16_RANGE)
_SRC_STRIDE = int_param("srcRepStride", "src0.repeat_stride", UINT16_RANGE)
_STRIDES = (_DST_STRIDE, _BLOCK_STRIDE, _SRC_STRIDE)
_ORDER = enum_param("order", ReduceOrder, "order", ReduceOrder.ORDER_VALUE_INDEX)


def _define_generic(
    name: str, group_bytes: int, *trailing_params: Param, reduce_types: tuple[ReduceType, ...] = ()
) -> Instruction:
    """Define a reduction whose ReduceType is a template argument."""
    template = (enum_param("reduceType", ReduceType), T, U, SETS_MASK)
    operands = (local_param("dst"), local_param("src", "src0", "U"))
    overloads = make_mask_overloads(template, operands, (REPEATS, *_STRIDES, *trailing_params), group=group_bytes)
    return _define_reduction(name, "vector.reduction.execute_group_reduction", overloads, *reduce_types)


def _define_whole_reduce(reduce_type: ReduceType) -> Instruction:
    """Define WholeReduceSum, WholeReduceMax or WholeReduceMin, which give one result for each repeat."""
    after = (REPEATS, *_STRIDES) if reduce_type is ReduceType.SUM else (REPEATS, *_STRIDES, _ORDER)
    overloads = make_mask_overloads((T, SETS_MASK), _OPERANDS, after, group=256, mode=reduce_type)
    return _define_reduction(
        f"WholeReduce{reduce_type.name.title()}", "vector.reduction.execute_group_reduction", overloads
    )


def _define_repeats_first(name: str, reduce_type: ReduceType, group_bytes: int) -> Instruction:
    """Define a reduction whose signature has the repeat count before the mask."""
    overloads = make_mask_overloads(
        (T, SETS_MASK), (*_OPERANDS, REPEATS), _STRIDES, group=group_bytes, mode=reduce_type
    )
    return _define_reduction(name, "vector.reduction.execute_group_reduction", overloads)


def _define_tensor_reduce(reduce_type: ReduceType) -> Instruction:
    """Define ReduceSum, ReduceMax or ReduceMin, which give one result for the whole tensor."""
    operands = (*_OPERANDS, local_param("sharedTmpBuffer", "src1"))
    index_params = () if reduce_type is ReduceType.SUM else (bool_param("calIndex", "with_index", False),)
    after = (int_param("repeatTime", "repeats", COUNT_RANGE), _SRC_STRIDE, *index_params)
    overloads = (
        make_count_overload((T, SETS_MASK), operands, index_params, mode=reduce_type),
        *make_mask_overloads((T,), operands, after, mode=reduce_type),
    )
    return _define_reduction(
        f"Reduce{reduce_type.name.title()}", "vector.reduction.execute_tensor_reduction", overloads
    )


_REPEAT_SUM = Overload(
    (T, SETS_MASK),
    (
        *_OPERANDS,
        REPEATS,
        MASK_PARAMS[MaskForm.LANES],
        int_param("dstBlkStride", ""),
        _BLOCK_STRIDE,
        _DST_STRIDE,
        _SRC_STRIDE,
    ),
    {"form": MaskForm.LANES, "group": 256, "mode": ReduceType.SUM},
)

INSTRUCTIONS = [
    *set_op_class(
        OpClass.VECTOR_PACKED_RESULT,
        _define_generic("ReduceRepeat", 256, _ORDER),
        _define_generic("ReduceDataBlock", 32),
        _define_generic("ReducePairElem", 0, reduce_types=(ReduceType.SUM,)),
        *map(_define_whole_reduce, ReduceType),
        *(
            _define_repeats_first(f"BlockReduce{reduce_type.name.title()}", reduce_type, 32)
            for reduce_type in ReduceType
        ),
        _define_repeats_first("PairReduceSum", ReduceType.SUM, 0),
        _define_reduction("RepeatReduceSum", "vector.reduction.execute_group_reduction", (_REPEAT_SUM,)),
    ),
    *map(_define_tensor_reduce, ReduceType),
]
