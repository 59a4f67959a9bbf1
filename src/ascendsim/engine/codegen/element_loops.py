"""Creates element loops, the only code that depends on an instruction's semantics and types.

Each loop is compiled and cached as a separate unit.
"""

from collections.abc import Callable
from typing import Any

from ascendsim.engine.codegen import element_math
from ascendsim.engine.codegen.conversions import (
    ROUNDING_FUNCTIONS,
    create_decoder,
    create_encoder,
    create_float_encoder,
    return_unchanged,
)
from ascendsim.engine.state import LoopArguments
from ascendsim.isa.dtypes import DType
from ascendsim.jit import primitives
from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import make_load_function, make_store_function

type ElementLoop = Callable[[LoopArguments, int], None]


def _create_rounder(dtype: DType, saturation: int) -> Callable[[Any], Any]:
    """Create the function that rounds an intermediate result to `dtype`."""
    if not dtype.is_float:
        return create_decoder(dtype)
    encode = create_float_encoder(dtype, 0, saturation)
    decode = create_decoder(dtype)

    @always_inline
    def round_value(x: float) -> float:
        return decode(encode(x))  # type: ignore[no-any-return]

    return round_value


@always_inline
def _get_integer_maximum(a: int, b: int) -> int:
    return max(a, b)


@always_inline
def _get_integer_minimum(a: int, b: int) -> int:
    return min(a, b)


@always_inline
def _apply_integer_relu(a: int) -> int:
    return max(a, 0)


def _compile_semantics(semantics: str, dst: DType, src: DType, mode: int, saturation: int) -> Callable[..., int]:
    """Compile `semantics` to a function from the bits of the operands to the bits of the result.

    In the expression, `a` and `b` are the sources, `c` is the selection flag, `d` the old destination, `s` the scalar,
    `i` the element index and `k` the dequantization register.
    """
    is_float = dst.is_float if "dequantize" in semantics else src.is_float
    round_value = _create_rounder(src, saturation)
    namespace: dict[str, Any] = {**vars(primitives), **vars(element_math)} | {
        "__name__": __name__,
        "source": create_decoder(src),
        "old": create_decoder(dst),
        "result": return_unchanged if dst is DType.BOOL else create_encoder(dst, is_float, src, mode, saturation),
        "rounded": round_value,
        "inner": round_value if src.is_float else return_unchanged,
        "as_result": _create_rounder(dst, saturation) if dst.is_float else return_unchanged,
        "whole": ROUNDING_FUNCTIONS[min(mode, len(ROUNDING_FUNCTIONS) - 1)],
        "number": primitives.float_from_int32 if src.is_float else return_unchanged,
        "maximum": element_math.float_maximum if src.is_float else _get_integer_maximum,
        "minimum": element_math.float_minimum if src.is_float else _get_integer_minimum,
        "relu": element_math.float_relu if src.is_float else _apply_integer_relu,
    }
    used_names = compile(semantics, "<semantics>", "eval").co_names
    decoded = [f"{name} = {'old' if name == 'd' else 'source'}({name}_bits)" for name in "abds" if name in used_names]
    header = "def element(a_bits: int, b_bits: int, c: int, d_bits: int, s_bits: int, i: int, k: int) -> int:"
    exec("\n    ".join([header, *decoded, f"return result({semantics})"]), namespace)
    namespace["element"].__qualname__ = "<element>"
    return always_inline(namespace["element"])  # type: ignore[no-any-return]


def _create_accessors(dtype: DType) -> tuple[Callable[[int, int], int], Callable[[int, int, int], None]]:
    return make_load_function(dtype.bits, is_lane_access=True), make_store_function(dtype.bits, is_lane_access=True)


def _create_int4_loop(compute_element: Callable[..., int], dst: DType, src: DType) -> ElementLoop:
    """Create a loop that converts to or from int4, two elements at a time."""
    is_packing = dst.bits == 4
    load, _ = _create_accessors(src if is_packing else DType.INT8)
    _, store = _create_accessors(DType.INT8 if is_packing else dst)

    @always_inline
    def convert_element(bits: int) -> int:
        return compute_element(bits, 0, 0, 0, 0, 0, 0)

    def run_loop(rows: LoopArguments, _: int) -> None:
        for row in range(rows.row_count):
            destination = rows.dst + row * rows.dst_stride
            a = rows.a + row * rows.a_stride
            for i in range(rows.element_count >> 1):
                if is_packing:
                    store(
                        destination, i, convert_element(load(a, 2 * i)) & 15 | convert_element(load(a, 2 * i + 1)) << 4
                    )
                else:
                    packed = load(a, i)
                    store(destination, 2 * i, convert_element(packed))
                    store(destination, 2 * i + 1, convert_element(packed >> 4))

    return run_loop


def create_lane_loop(semantics: str, dst: int, src: int, mode: int, saturation: int) -> ElementLoop:
    """Create a loop that computes each result from the same lane of the operands. LLVM removes unused loads."""
    compute_element = _compile_semantics(semantics, DType(dst), DType(src), mode, saturation)
    if DType.INT4 in (dst, src):
        return _create_int4_loop(compute_element, DType(dst), DType(src))
    load_dst, store = _create_accessors(DType(dst))
    load, _ = _create_accessors(DType(src))
    load_selection = make_load_function(8, is_lane_access=True)

    def run_loop(rows: LoopArguments, _: int) -> None:
        dst = rows.dst
        a = rows.a
        b = rows.b
        c = rows.c
        count = rows.element_count
        scalar = rows.scalar
        scale = rows.scale
        index = rows.index
        for _row in range(rows.row_count):
            for i in range(count):
                result = compute_element(
                    load(a, i), load(b, i), load_selection(c, i), load_dst(dst, i), scalar, index + i, scale
                )
                store(dst, i, result)
            dst += rows.dst_stride
            a += rows.a_stride
            b += rows.b_stride
            c += rows.c_stride
            index += rows.index_stride

    return run_loop


def create_pair_loop(semantics: str, dst: int, src: int, mode: int, saturation: int) -> ElementLoop:
    """Create a loop that computes each result from two adjacent elements.

    The caller applies saturation, because not every level of a reduction tree saturates.
    """
    compute_element = _compile_semantics(semantics, DType(dst), DType(src), 0, 0)
    load, store = _create_accessors(DType(src))

    def run_loop(rows: LoopArguments, _: int) -> None:
        dst = rows.dst
        a = rows.a
        for i in range(rows.element_count):
            store(dst, i, compute_element(load(a, 2 * i), load(a, 2 * i + 1), 0, 0, 0, 0, 0))

    return run_loop
