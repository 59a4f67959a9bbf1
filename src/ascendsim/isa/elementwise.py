"""Vector instructions in which each result depends only on the same lane of the sources."""

from dataclasses import replace

from ascendsim.isa.definitions import (
    BINARY_STRIDES,
    REPEATS,
    SETS_MASK,
    UINT8_RANGE,
    UINT16_RANGE,
    UNARY_STRIDES,
    Instruction,
    LegalTypes,
    OpClass,
    Overload,
    Param,
    Semantics,
    T,
    U,
    bool_param,
    enum_param,
    int_param,
    local_param,
    make_count_overload,
    make_mask_overloads,
    make_vector_overloads,
    same_types,
    scalar_param,
    struct_param,
    type_pairs,
)
from ascendsim.isa.dtypes import (
    ARITHMETIC_DTYPES,
    B16_B32_DTYPES,
    BF16,
    F16,
    F32,
    FLOATS,
    I4,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    DType,
)
from ascendsim.isa.enums import Pipe, RoundMode
from ascendsim.isa.records import VectorRecord


def _define_elementwise(
    name: str, semantics: Semantics, types: LegalTypes, overloads: tuple[Overload, ...]
) -> Instruction:
    return Instruction(
        name,
        "vector.elementwise.execute_elementwise",
        Pipe.V,
        VectorRecord,
        overloads,
        types,
        semantics,
        op_class=OpClass.VECTOR_ARITHMETIC,
    )


def _get_template(types: LegalTypes) -> tuple[tuple[Param, ...], str]:
    """Return the template's type parameters, and the name of the one that is the source type."""
    has_two_types = any(dst != src for dst, src in types)
    return ((T, U), "U") if has_two_types else ((T,), "T")


def _define_unary(name: str, semantics: Semantics, types: LegalTypes, *extra: Param) -> Instruction:
    """Define an instruction with one source tensor, which the `extra` parameters follow."""
    template, source_type = _get_template(types)
    operands = (local_param("dst"), local_param("src", "src0", source_type), *extra)
    count_overload, *mask_overloads = make_vector_overloads(template, operands, UNARY_STRIDES)
    if not extra:  # no isSetMask here: `Exp<T, 0>(dst, src, count)` is the high-level API
        count_overload = make_count_overload(template, operands)
    return _define_elementwise(name, semantics, types, (count_overload, *mask_overloads))


def _define_with_scalar(name: str, semantics: Semantics, types: LegalTypes) -> Instruction:
    """Define an instruction with one source tensor and one scalar."""
    return _define_unary(name, semantics, types, scalar_param("scalarValue", _get_template(types)[1]))


def _define_binary(name: str, semantics: Semantics, types: LegalTypes) -> Instruction:
    """Define an instruction with two source tensors."""
    template, source_type = _get_template(types)
    operands = (local_param("dst"), local_param("src0", type=source_type), local_param("src1", type=source_type))
    return _define_elementwise(name, semantics, types, make_vector_overloads(template, operands, BINARY_STRIDES))


def _define_accumulating(name: str, semantics: str, types: LegalTypes) -> Instruction:
    """Define a binary instruction whose `dst` may be the `src1` of the next repeat."""
    return replace(_define_binary(name, semantics, types), accumulates=True)


def _define_fill(
    name: str, semantics: str, types: LegalTypes, scalar_name: str, block_stride_name: str, repeat_stride_name: str
) -> Instruction:
    """Define an instruction without a source tensor. The last three arguments are its parameter names in Ascend C."""
    strides = (
        int_param(block_stride_name, "dst.block_stride", UINT16_RANGE),
        int_param(repeat_stride_name, "dst.repeat_stride", UINT8_RANGE),
    )
    return _define_elementwise(
        name, semantics, types, make_vector_overloads((T,), (local_param("dst"), scalar_param(scalar_name)), *strides)
    )


def _define_shift(name: str, semantics: Semantics, *trailing_params: Param) -> Instruction:
    template = (T, SETS_MASK)
    operands = (local_param("dst"), local_param("src", "src0"), int_param("scalarValue", "value", (0, 32)))
    overloads = (
        make_count_overload(template, operands),
        *make_mask_overloads(template, operands, (REPEATS, UNARY_STRIDES, *trailing_params)),
    )
    return replace(
        _define_elementwise(name, semantics, _INTEGERS, overloads), handler="vector.elementwise.execute_shift"
    )


def _get_shift_right_semantics(dst: DType, src: DType, rounds: int) -> str:
    return "(a >> s) + (a << 1 >> s & 1)" if rounds and src.is_signed else "a >> s"


def _get_cast_semantics(dst: DType, src: DType, mode: int) -> str:
    """Return the semantics of Cast. From float to float, the hardware rounds to an integer and converts -0 to +0."""
    return {(F32, F32): "whole(a + ZERO)", (F16, I32): "dequantize(a, k)"}.get((dst, src), "a")


_EXACT = (RoundMode.CAST_NONE,)
_ROUNDED = tuple(mode for mode in RoundMode if mode not in (RoundMode.CAST_NONE, RoundMode.CAST_ODD))
CASTS: LegalTypes = {
    **dict.fromkeys([(F16, I4), (F16, I8), (F16, U8), (F32, I16), (F32, F16), (F32, BF16)], _EXACT),
    **dict.fromkeys([(I16, I32), (I64, I32), (I32, I64)], _EXACT),
    **dict.fromkeys([(F16, I16), (I4, F16), (I8, F16), (U8, F16), (F32, I32)], _EXACT + _ROUNDED),
    **dict.fromkeys([(I16, F16), (I32, F16), (I32, BF16), (F32, I64)], _ROUNDED),
    **dict.fromkeys([(I16, F32), (BF16, F32), (I32, F32), (F32, F32), (I64, F32)], _ROUNDED),
    (F16, F32): tuple(RoundMode),
    (F16, I32): (),
}

_INTEGERS_16 = same_types(I16, U16)
_INTEGERS = same_types(I16, U16, I32, U32)
_WIDENING = type_pairs((F16, F16), (F32, F32), (F32, F16))
_NARROWING = type_pairs((I8, F16), (I8, I16), (F16, F32))
_COPY_STRIDES = struct_param(
    "repeatParams",
    "CopyRepeatParams",
    int_param("dstStride", "dst.block_stride", UINT16_RANGE, 1),
    int_param("srcStride", "src0.block_stride", UINT16_RANGE, 1),
    int_param("dstRepeatSize", "dst.repeat_stride", (0, 4095), 8),
    int_param("srcRepeatSize", "src0.repeat_stride", (0, 4095), 8),
)
_COPY = make_mask_overloads((T, SETS_MASK), (local_param("dst"), local_param("src", "src0")), (REPEATS, _COPY_STRIDES))

INSTRUCTIONS = [
    _define_unary("Abs", "fabs(a)", same_types(*FLOATS)),
    _define_unary("Exp", "exp(a)", same_types(*FLOATS)),
    _define_unary("Ln", "log(a)", same_types(*FLOATS)),
    _define_unary("Sqrt", "sqrt(a)", same_types(*FLOATS)),
    _define_unary("Rsqrt", "ONE / sqrt(a)", same_types(*FLOATS)),
    _define_unary("Reciprocal", "ONE / a", same_types(*FLOATS)),
    _define_unary("Relu", "relu(a)", same_types(F16, I32, F32)),
    _define_accumulating("Add", "a + b", same_types(*ARITHMETIC_DTYPES)),
    _define_accumulating("Sub", "a - b", same_types(*ARITHMETIC_DTYPES)),
    _define_accumulating("Mul", "a * b", same_types(*ARITHMETIC_DTYPES)),
    _define_accumulating("Max", "maximum(a, b)", same_types(*ARITHMETIC_DTYPES)),
    _define_accumulating("Min", "minimum(a, b)", same_types(*ARITHMETIC_DTYPES)),
    _define_binary("Div", "a / b", same_types(*FLOATS)),
    _define_with_scalar("Adds", "a + s", same_types(*ARITHMETIC_DTYPES)),
    _define_with_scalar("Muls", "a * s", same_types(*ARITHMETIC_DTYPES)),
    _define_with_scalar("Maxs", "maximum(a, s)", same_types(*ARITHMETIC_DTYPES)),
    _define_with_scalar("Mins", "minimum(a, s)", same_types(*ARITHMETIC_DTYPES)),
    _define_with_scalar("LeakyRelu", "a * s if bits_of_float(a) < 0 else a", same_types(*FLOATS)),
    replace(_define_unary("Not", "~a", _INTEGERS_16), is_bitwise=True),
    # The hardware has only 16-bit logic: on 32-bit tensors, `count` still counts 16-bit lanes.
    replace(_define_binary("And", "a & b", _INTEGERS), is_bitwise=True),
    replace(_define_binary("Or", "a | b", _INTEGERS), is_bitwise=True),
    _define_shift("ShiftLeft", "a << s"),
    _define_shift("ShiftRight", _get_shift_right_semantics, bool_param("roundEn", "mode", False)),
    # A compound instruction rounds after each step.
    _define_with_scalar("Axpy", "as_result(a * s) + d", _WIDENING),
    _define_binary("MulAddDst", "as_result(a * b) + d", _WIDENING),
    _define_binary("FusedMulAdd", "rounded(a * d) + b", same_types(*FLOATS)),
    replace(
        _define_binary("MulAddRelu", "relu(rounded(a * d) + b)", same_types(*FLOATS)), aliases=("FusedMulAddRelu",)
    ),
    _define_accumulating("AddRelu", "relu(rounded(a + b))", same_types(I16, F16, F32)),
    _define_accumulating("SubRelu", "relu(rounded(a - b))", same_types(I16, F16, F32)),
    _define_binary("AddReluCast", "relu(inner(a + b))", _NARROWING),
    _define_binary("SubReluCast", "relu(inner(a - b))", _NARROWING),
    _define_binary("MulCast", "inner(a * b)", type_pairs((I8, F16), (U8, F16))),
    _define_binary("AddDeqRelu", "dequantize_relu(rounded(a + b), k)", type_pairs((F16, I32))),
    _define_unary("Cast", _get_cast_semantics, CASTS, enum_param("roundMode", RoundMode)),
    replace(
        _define_fill("Duplicate", "s", same_types(*B16_B32_DTYPES), "scalarValue", "dstBlockStride", "dstRepeatStride"),
        loop_kind="raw",
        op_class=OpClass.VECTOR_MOVE,
    ),
    _define_fill(
        "CreateVecIndex", "s + number(i)", same_types(*ARITHMETIC_DTYPES), "firstValue", "dstBlkStride", "dstRepStride"
    ),
    replace(
        _define_elementwise("Copy", "a", same_types(*B16_B32_DTYPES), _COPY),
        handler="vector.elementwise.execute_copy",
        loop_kind="raw",
        is_bitwise=True,
        op_class=OpClass.VECTOR_MOVE,
    ),
]
