"""Defines the pointer-style C API and the compiler's vector intrinsics as wrappers of the table's instructions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ascendsim.isa import elementwise
from ascendsim.isa.definitions import Param, ParamKind
from ascendsim.isa.dtypes import BF16, F16, F32, I4, I8, I16, I32, I64, U8, DType
from ascendsim.isa.enums import CMPMODE, ReduceOrder, RoundMode

# The toolkit has a header c_api/NAME/NAME.h for each.
CATEGORIES = "atomic cache_ctrl misc scalar_compute sync sys_var vector_compute vector_datamove".split()
# Each table gives the spelling in the C API, and then the one in the intrinsics, which is empty if there is none.
_ELEMENTWISE_NAMES = {
    "Abs": ("abs", "vabs"),
    "Exp": ("exp", "vexp"),
    "Ln": ("log", "vln"),
    "Sqrt": ("sqrt", "vsqrt"),
    "Rsqrt": ("rsqrt", "vrsqrt"),
    "Reciprocal": ("rcp", "vrec"),
    "Relu": ("relu", "vrelu"),
    "Not": ("not", "vnot"),
    "And": ("and", "vand"),
    "Or": ("or", "vor"),
    **{name: (name.lower(), f"v{name.lower()}") for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Axpy")},
    **{f"{name}s": (f"{name.lower()}_scalar", f"v{name.lower()}s") for name in ("Add", "Mul", "Max", "Min")},
    "LeakyRelu": ("leakyrelu", "vlrelu"),
    "ShiftLeft": ("shiftleft", "vshl"),
    "ShiftRight": ("shiftright", ""),
    "MulAddDst": ("fma", "vmla"),
    "FusedMulAdd": ("mul_add", "vmadd"),
    "MulAddRelu": ("mul_add_relu", "vmaddrelu"),
    "AddRelu": ("add_relu", "vaddrelu"),
    "SubRelu": ("sub_relu", "vsubrelu"),
    "Duplicate": ("duplicate", ""),
}
_DTYPE_NAMES = {
    F16: ("half", "f16"),
    F32: ("float", "f32"),
    BF16: ("bfloat16", "bf16"),
    U8: ("uint8", "u8"),
    **{dtype: (f"int{dtype.bits}", f"s{dtype.bits}") for dtype in (I4, I8, I16, I32, I64)},
}
_ROUNDING_SUFFIXES = dict(
    zip(
        RoundMode,
        [("", ""), ("_rn", "r"), ("_rd", "f"), ("_ru", "c"), ("_rna", "a"), ("_rz", "z"), ("_ro", "o")],
        strict=True,
    )
)
_IGNORED_MASK = "uint64_t(0)"  # these functions do not change the mask register


@dataclass(frozen=True)
class PointerFunction:
    """The text of a function template that takes pointers to UB."""

    name: str
    parameter_list: str
    body: str
    template_parameters: str = "class T"


class _Operation(NamedTuple):
    """The forms of one operation."""

    overloads: tuple[PointerFunction, ...]  # in the C API; the first also has a _sync form
    intrinsic_name: str  # another name of the last overload, or empty


def _declare_integers(*names: str) -> str:
    return ", ".join(f"int64_t {name}" for name in names)


def _format_repeat_parameters(*operands: str) -> tuple[str, str]:
    """Return the parameters for the repeat count and the strides of `operands`, and the argument for those strides."""
    names = [f"{operand}_{unit}_stride" for unit in ("block", "repeat") for operand in operands]
    argument_format = ("{}", "UnaryRepeatParams({})", "BinaryRepeatParams({})")[len(operands) - 1]
    return _declare_integers("repeat", *names), argument_format.format(", ".join(names))


def _declare_operand(param: Param) -> str:
    if param.kind is ParamKind.LOCAL:
        return f"{param.type}* {param.name}"
    if param.kind is ParamKind.INTEGER:
        return f"int64_t {param.name}"
    return f"NonDeduced<{param.type}> {param.name}"


def _list_elementwise_operations() -> Iterator[_Operation]:
    for instruction in elementwise.INSTRUCTIONS:
        if instruction.name not in _ELEMENTWISE_NAMES:
            continue
        api_name, intrinsic_name = _ELEMENTWISE_NAMES[instruction.name]
        overload = instruction.overloads[0]
        operands = overload.params[:-1]  # the last parameter is the count
        type_names = [param.name for param in overload.template if param.kind is ParamKind.TYPE]
        tensor_names = [param.name for param in overload.params if param.kind is ParamKind.LOCAL]
        parameters = ", ".join(map(_declare_operand, operands))
        arguments = ", ".join(
            f"to_ub_tensor({param.name})" if param.kind is ParamKind.LOCAL else param.name for param in operands
        )
        repeat_parameters, strides = _format_repeat_parameters(*tensor_names)
        with_count = PointerFunction(
            f"asc_{api_name}",
            f"{parameters}, int64_t count",
            f"{instruction.name}({arguments}, count);",
            ", ".join(f"class {name}" for name in type_names),
        )
        callee = f"{instruction.name}<{', '.join(type_names)}, false>"
        with_strides = replace(
            with_count,
            parameter_list=f"{parameters}, {repeat_parameters}",
            body=f"{callee}({arguments}, {_IGNORED_MASK}, repeat, {strides});",
        )
        yield _Operation((with_count, with_strides), intrinsic_name)


def _define_cast(dst: DType, src: DType, mode: RoundMode) -> _Operation:
    src_api_name, src_intrinsic_name = _DTYPE_NAMES[src]
    dst_api_name, dst_intrinsic_name = _DTYPE_NAMES[dst]
    api_suffix, intrinsic_suffix = _ROUNDING_SUFFIXES[mode]
    api_name = f"asc_{src_api_name}2{dst_api_name}{api_suffix}"
    intrinsic_name = f"vconv_{src_intrinsic_name}2{dst_intrinsic_name}{intrinsic_suffix}"
    if (dst, src) == (F16, I32):  # this conversion dequantizes
        api_name = "asc_deq_int322half"
        intrinsic_name = "vconv_deq"
    parameters = f"{dst.cxx}* dst, {src.cxx}* src"
    arguments = f"to_ub_tensor(dst), to_ub_tensor(src), RoundMode::{mode.name}"
    repeat_parameters, strides = _format_repeat_parameters("dst", "src")
    with_count = PointerFunction(
        api_name, f"{parameters}, int64_t count", f"Cast<Deferred<{dst.cxx}, T>>({arguments}, count);", "class T = void"
    )
    with_strides = replace(
        with_count,
        parameter_list=f"{parameters}, {repeat_parameters}",
        body=f"Cast<Deferred<{dst.cxx}, T>, {src.cxx}, false>({arguments}, {_IGNORED_MASK}, repeat, {strides});",
    )
    return _Operation((with_count, with_strides), intrinsic_name)


def _list_casts() -> Iterator[_Operation]:
    for (dst, src), modes in elementwise.CASTS.items():
        if dst in _DTYPE_NAMES and src in _DTYPE_NAMES:
            yield from (_define_cast(dst, src, RoundMode(mode)) for mode in modes or (0,))


def _define_reduction(
    api_name: str,
    instruction_name: str,
    intrinsic_name: str = "",
    *,
    is_mask_first: bool = False,
    order: ReduceOrder | None = None,
) -> _Operation:
    """Wrap a reduction. With `is_mask_first`, the instruction takes the mask before the repeat count."""

    def format_call(repeat_count: str, strides: str) -> str:
        extent = [_IGNORED_MASK, repeat_count] if is_mask_first else [repeat_count, _IGNORED_MASK]
        arguments = ["to_ub_tensor(dst)", "to_ub_tensor(src)", *extent, strides]
        if order is not None:
            arguments.append(f"ReduceOrder::{order.name}")
        return f"{instruction_name}<T, false>({', '.join(arguments)});"

    stride_names = ("dst_repeat_stride", "src_block_stride", "src_repeat_stride")
    with_count = PointerFunction(
        f"asc_{api_name}",
        "T* dst, T* src, int64_t count",
        f"set_counter_mask(count), {format_call('1', '1, 1, 8')} reset_normal_mask();",
    )
    with_strides = PointerFunction(
        f"asc_{api_name}",
        f"T* dst, T* src, {_declare_integers('repeat', *stride_names)}",
        format_call("repeat", ", ".join(stride_names)),
    )
    return _Operation((with_count, with_strides), intrinsic_name)


def _list_reductions() -> Iterator[_Operation]:
    yield _define_reduction("repeat_reduce_sum", "WholeReduceSum", is_mask_first=True)
    yield _define_reduction("pair_reduce_sum", "PairReduceSum", "vcpadd")
    for operation, intrinsic_name in (("sum", "vcgadd"), ("max", "vcgmax"), ("min", "vcgmin")):
        yield _define_reduction(f"datablock_reduce_{operation}", f"BlockReduce{operation.title()}", intrinsic_name)
    for operation in ("max", "min"):
        for order in ReduceOrder:
            api_name = f"repeat_reduce_{operation}_{order.name.removeprefix('ORDER_').lower()}"
            yield _define_reduction(api_name, f"WholeReduce{operation.title()}", is_mask_first=True, order=order)


def _list_comparisons() -> Iterator[_Operation]:
    binary_parameters, binary_strides = _format_repeat_parameters("dst", "src0", "src1")
    unary_parameters, unary_strides = _format_repeat_parameters("dst", "src")
    for mode in CMPMODE:
        name = mode.name.lower()
        mode_and_mask = f"CMPMODE::{mode.name}, {_IGNORED_MASK}"
        to_register = PointerFunction(
            f"asc_{name}",
            f"T* src0, T* src1, {binary_parameters}",
            "require_one_repeat(repeat); "
            f"Compare<T, false>(to_ub_tensor(src0), to_ub_tensor(src1), {mode_and_mask}, {binary_strides});",
        )
        to_memory = PointerFunction(
            f"asc_{name}",
            f"uint8_t* dst, T* src0, T* src1, {binary_parameters}",
            "Compare<T, uint8_t, false>"
            f"(to_ub_tensor(dst), to_ub_tensor(src0), to_ub_tensor(src1), {mode_and_mask}, repeat, {binary_strides});",
        )
        with_scalar = PointerFunction(
            f"asc_{name}_scalar",
            f"uint8_t* dst, T* src, NonDeduced<T> value, {unary_parameters}",
            "Compares<T, uint8_t, false>"
            f"(to_ub_tensor(dst), to_ub_tensor(src), value, {mode_and_mask}, repeat, {unary_strides});",
        )
        yield _Operation((to_register,), f"vcmp_{name}")
        yield _Operation((to_memory,), f"vcmpv_{name}")
        yield _Operation((with_scalar,), f"vcmpvs_{name}")


def list_functions() -> tuple[list[PointerFunction], list[PointerFunction]]:
    """Return the generated functions of the C API, and the generated intrinsics."""
    api_functions: list[PointerFunction] = []
    intrinsics = []
    operations = (*_list_elementwise_operations(), *_list_casts(), *_list_reductions(), *_list_comparisons())
    for overloads, intrinsic_name in operations:
        first = overloads[0]
        api_functions += [*overloads, replace(first, name=f"{first.name}_sync", body=f"{first.body} asc_sync();")]
        if intrinsic_name:
            intrinsics.append(replace(overloads[-1], name=intrinsic_name))
    return api_functions, intrinsics
