"""Comparisons that produce bit masks, and the instructions that select elements by a bit mask."""

from ascendsim.isa.definitions import (
    BINARY_STRIDES,
    REPEATS,
    SETS_MASK,
    UINT8_RANGE,
    UINT16_RANGE,
    UINT32_RANGE,
    UNARY_STRIDES,
    Instruction,
    OpClass,
    Overload,
    T,
    U,
    bool_param,
    define_instruction,
    enum_param,
    int_param,
    local_param,
    make_mask_overloads,
    make_vector_overloads,
    output_param,
    same_types,
    scalar_param,
    set_op_class,
    struct_param,
)
from ascendsim.isa.dtypes import B16_B32_DTYPES, F16, F32, FLOATS, I8, I32, U8, U16, U32, DType
from ascendsim.isa.enums import CMPMODE, SELMODE, GatherMaskMode, Pipe
from ascendsim.isa.records import MaskForm, Record, VectorRecord
from ascendsim.support.struct_layout import define_layout


@define_layout
class SelectRecord(VectorRecord):
    selection: int  # a SELMODE
    has_bits: int  # whether src2 is an argument; if not, the compare register holds the mask or its address
    has_scalar: int  # whether the scalar is an argument; if not, the compare register holds it


@define_layout
class GatherMaskRecord(VectorRecord):
    pattern: int  # a built-in pattern, or 0 when src1 holds one
    counter_mode: int


_OPERATORS = dict(zip(CMPMODE, ("<", ">", "==", "<=", ">=", "!="), strict=True))
_MASK_DTYPES = (I8, U8, U16, U32)


def _define_compare(
    name: str,
    handler: str,
    dst_dtypes: tuple[DType, ...],
    right_operand: str,
    overloads: tuple[Overload, ...],
    *aliases: str,
) -> Instruction:
    """Define a comparison of `a` with `right_operand`, which is "b" or "s". Integers support only EQ."""
    types = {(dst, src): () if src.is_float else (CMPMODE.EQ,) for dst in dst_dtypes for src in (F16, F32, I32)}
    expressions: dict[int, str] = {mode: f"a {operator} {right_operand}" for mode, operator in _OPERATORS.items()}

    def get_semantics(dst: DType, src: DType, mode: int) -> str:
        return expressions[mode]

    return Instruction(name, handler, Pipe.V, VectorRecord, overloads, types, get_semantics, "truth", aliases=aliases)


def _define_select(right_operand: str, *overloads: Overload) -> Instruction:
    """Define Select between `a` and `right_operand`, which is "b" or "s"."""
    # `c` is the mask bit. In the shadow pass, it is greater than 1 if that bit is uninitialized.
    semantics = f"-1 if c > 1 else a if c else {right_operand}"
    return Instruction(
        "Select",
        "vector.compare_select.execute_select",
        Pipe.V,
        SelectRecord,
        overloads,
        same_types(*FLOATS),
        semantics,
        "raw",
    )


_MASK_DST = local_param("dst", type="U")
_MODE = enum_param("cmpMode", CMPMODE)
_SOURCES = (local_param("src0"), local_param("src1"))
_SELECT_OPERANDS = (local_param("dst"), local_param("selMask", "src2", "U"), local_param("src0"))
_SELECT_MODE = enum_param("selMode", SELMODE, "selection")
_FROM_REGISTERS = {"form": MaskForm.BITS, "sets_mask": 0, "has_scalar": 0}
_GATHER_MASK_STRIDES = (
    int_param("src0BlockStride", "src0.block_stride", UINT8_RANGE, 1),
    int_param("repeatTimes", "repeats", UINT16_RANGE, 0),
    int_param("src0RepeatStride", "src0.repeat_stride", UINT16_RANGE, 8),
    int_param("src1RepeatStride", "src1.repeat_stride", UINT8_RANGE, 8),
)
_GATHER_MASK = (
    bool_param("reduceMode", "counter_mode"),
    int_param("mask", "mask", UINT32_RANGE),
    struct_param("gatherMaskParams", "GatherMaskParams", *_GATHER_MASK_STRIDES),
    output_param("rsvdCnt", "value", "uint64_t"),
)
_VERSION = enum_param("mode", GatherMaskMode, "", GatherMaskMode["VERSION_V2"])

INSTRUCTIONS = [
    *set_op_class(
        OpClass.VECTOR_PACKED_RESULT,
        _define_compare(
            "Compare",
            "vector.compare_select.execute_compare",
            _MASK_DTYPES,
            "b",
            make_vector_overloads((T, U), (_MASK_DST, *_SOURCES, _MODE), BINARY_STRIDES),
        ),
        _define_compare(
            "Compares",
            "vector.compare_select.execute_compare",
            _MASK_DTYPES,
            "s",
            make_vector_overloads(
                (T, U), (_MASK_DST, local_param("src0"), scalar_param("src1Scalar"), _MODE), UNARY_STRIDES
            ),
            "CompareScalar",
        ),
    ),
    _define_compare(
        "Compare",
        "vector.compare_select.execute_compare_to_register",
        (DType.NONE,),
        "b",
        make_mask_overloads((T, SETS_MASK), (*_SOURCES, _MODE), (BINARY_STRIDES,), repeats=1),
    ),
    define_instruction(
        "GetCmpMask",
        "vector.compare_select.execute_get_cmp_mask",
        Record,
        local_param("dst"),
        template=[T],
        pipe=Pipe.V,
    ),
    define_instruction(
        "SetCmpMask",
        "vector.compare_select.execute_set_cmp_mask",
        Record,
        local_param("src", "src0"),
        template=[T],
        pipe=Pipe.V,
    ),
    _define_select(
        "b",
        *make_vector_overloads(
            (T, U), (*_SELECT_OPERANDS, local_param("src1"), _SELECT_MODE), BINARY_STRIDES, has_bits=1
        ),
        Overload(
            (T, _SELECT_MODE),
            (local_param("dst"), *_SOURCES, REPEATS, BINARY_STRIDES),
            _FROM_REGISTERS | {"has_bits": 0},
        ),
    ),
    _define_select(
        "s",
        *make_vector_overloads(
            (T, U), (*_SELECT_OPERANDS, scalar_param("src1"), _SELECT_MODE), BINARY_STRIDES, has_bits=1, has_scalar=1
        ),
        Overload(
            (T, U),
            (*_SELECT_OPERANDS, REPEATS, BINARY_STRIDES),
            _FROM_REGISTERS | {"has_bits": 1, "selection": SELMODE.VSEL_TENSOR_SCALAR_MODE},
        ),
    ),
    *set_op_class(
        OpClass.VECTOR_PERMUTE,
        Instruction(
            "GatherMask",
            "vector.gather_mask.execute_gather_mask",
            Pipe.V,
            GatherMaskRecord,
            (
                Overload(
                    (T, U, _VERSION),
                    (local_param("dst"), local_param("src0"), local_param("src1Pattern", "src1", "U"), *_GATHER_MASK),
                    {"pattern": 0},
                ),
                Overload(
                    (T, _VERSION),
                    (
                        local_param("dst"),
                        local_param("src0"),
                        int_param("src1Pattern", "pattern", (1, 7)),
                        *_GATHER_MASK,
                    ),
                ),
            ),
            same_types(*B16_B32_DTYPES),
        ),
        # The intrinsic form, which uses the mask register.
        define_instruction(
            "GatherMask",
            "vector.gather_mask.execute_gather_mask_intrinsic",
            GatherMaskRecord,
            local_param("dst"),
            *_SOURCES,
            int_param("patternMode", "pattern", (0, 7)),
            *_GATHER_MASK_STRIDES,
            template=[T],
            pipe=Pipe.V,
            types=same_types(*B16_B32_DTYPES),
            is_method=True,
        ),
    ),
]
