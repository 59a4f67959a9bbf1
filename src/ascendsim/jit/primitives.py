"""The operations that compiled code needs beyond Python's operators: memory access, bit operations and C functions.

In compiled code, `float` is float32, and `int` is a signed 64-bit word that wraps. Functions that map to one C function
or LLVM instruction keep its name. An instruction's `semantics` expression can call any function of this module.
"""

from collections.abc import Callable
from typing import Any

from ascendsim.jit.attributes import from_libc, from_llvm_ir, intrinsic
from ascendsim.support.struct_layout import Array, Struct


# Conversions between addresses and typed values. They generate no instructions.
@intrinsic
def struct_at[S: Struct](struct: type[S], address: int) -> S: ...
@intrinsic
def array_at[S: Struct](struct: type[S], address: int) -> Array[S]: ...
@intrinsic
def address_of(value: object) -> int: ...
@intrinsic
def function_address_of(function: Callable[..., Any]) -> int: ...


@from_libc
def memmove(dst: int, src: int, size: int) -> int: ...
@from_libc
def memset(dst: int, byte: int, size: int) -> int: ...
@from_libc
def realloc(address: int, size: int) -> int: ...
@from_libc
def free(address: int) -> None: ...
@from_libc
def qsort(items: int, count: int, size: int, compare: int) -> None: ...
@from_libc
def PyLong_AsLong(number: int) -> int: ...
@from_libc
def PyLong_FromLong(value: int) -> int: ...


def _format_element_pointer(ir_type: str) -> str:
    """Return LLVM IR that sets %p to element %index of the array at %address."""
    return f"%b = inttoptr i64 %address to ptr; %p = getelementptr inbounds {ir_type}, ptr %b, i64 %index"


def make_load_function(bits: int, signed: bool = False, is_lane_access: bool = False) -> Callable[[int, int], int]:
    """Return a function that reads element `index` of an array of `bits`-bit integers.

    With `lane`, the compiler assumes that no lane store modifies the element before the load.
    """
    widen = "bitcast" if bits == 64 else "sext" if signed else "zext"
    load = f"%v = load i{bits}, ptr %p, align 1" + (", !tbaa !3" if is_lane_access else "")

    @from_llvm_ir(f"{_format_element_pointer(f'i{bits}')}; {load}; %w = {widen} i{bits} %v to i64; ret i64 %w")
    def read(address: int, index: int) -> int: ...

    read.__qualname__ = f"load.{bits}.{signed}.{is_lane_access}"
    return _LOAD_FUNCTIONS.setdefault(read.__qualname__, read)


def make_store_function(bits: int, is_lane_access: bool = False) -> Callable[[int, int, int], None]:
    """Return a function that writes the low `bits` of `value` as element `index` of an integer array."""
    narrow = f"%v = {'bitcast' if bits == 64 else 'trunc'} i64 %value to i{bits}"
    store = f"store i{bits} %v, ptr %p, align 1" + (", !tbaa !4" if is_lane_access else "")

    @from_llvm_ir(f"{_format_element_pointer(f'i{bits}')}; {narrow}; {store}; ret void")
    def write(address: int, index: int, value: int) -> None: ...

    write.__qualname__ = f"store.{bits}.{is_lane_access}"
    return _STORE_FUNCTIONS.setdefault(write.__qualname__, write)


_LOAD_FUNCTIONS: dict[str, Callable[[int, int], int]] = {}
_STORE_FUNCTIONS: dict[str, Callable[[int, int, int], None]] = {}
load8, load16, load32, load64 = (make_load_function(bits) for bits in (8, 16, 32, 64))
store8, store16, store32, store64 = (make_store_function(bits) for bits in (8, 16, 32, 64))


# Copy a 32-byte data block.
@from_llvm_ir(
    "%s = inttoptr i64 %src to ptr; %t = inttoptr i64 %dst to ptr;"
    "%v = load <4 x i64>, ptr %s, align 1; store <4 x i64> %v, ptr %t, align 1; ret void"
)
def copy_block(dst: int, src: int) -> None: ...
# Copy the bits of a data block that are set in the block at the address `mask`.
@from_llvm_ir(
    "%s = inttoptr i64 %src to ptr; %t = inttoptr i64 %dst to ptr; %k = inttoptr i64 %mask to ptr;"
    "%new = load <4 x i64>, ptr %s, align 1; %old = load <4 x i64>, ptr %t, align 1;"
    "%on = load <4 x i64>, ptr %k, align 1; %change = xor <4 x i64> %new, %old; %masked = and <4 x i64> %change, %on;"
    "%v = xor <4 x i64> %old, %masked; store <4 x i64> %v, ptr %t, align 1; ret void"
)
def blend_block(dst: int, src: int, mask: int) -> None: ...
@from_llvm_ir("%p = inttoptr i64 %address to ptr; call void @llvm.prefetch.p0(ptr %p, i32 0, i32 2, i32 1); ret void")
def prefetch(address: int) -> None: ...
# Atomically add 1 to the word at `address`, and return its previous value.
@from_llvm_ir("%p = inttoptr i64 %address to ptr; %old = atomicrmw add ptr %p, i64 1 seq_cst; ret i64 %old")
def fetch_and_increment(address: int) -> int: ...
@from_llvm_ir("%f = inttoptr i64 %code to ptr; %r = call i64 %f(i64 %first, i64 %second); ret i64 %r")
def call_indirect(code: int, first: int, second: int) -> int: ...


@from_llvm_ir("%r = call i64 @llvm.cttz.i64(i64 %word, i1 false); ret i64 %r")
def trailing_zeros(word: int) -> int: ...
@from_llvm_ir("%r = call i64 @llvm.ctlz.i64(i64 %word, i1 false); ret i64 %r")
def leading_zeros(word: int) -> int: ...
@from_llvm_ir("%r = call i64 @llvm.ctpop.i64(i64 %word); ret i64 %r")
def count_ones(word: int) -> int: ...
@from_llvm_ir("%r = lshr i64 %word, %distance; ret i64 %r")
def shift_right_logical(word: int, distance: int) -> int: ...


@from_llvm_ir("%n = trunc i64 %bits to i32; %r = bitcast i32 %n to float; ret float %r")
def float_from_bits(bits: int) -> float: ...
@from_llvm_ir("%n = bitcast float %x to i32; %r = sext i32 %n to i64; ret i64 %r")
def bits_of_float(x: float) -> int: ...
@from_llvm_ir("%n = trunc i64 %bits to i16; %h = bitcast i16 %n to half; %r = fpext half %h to float; ret float %r")
def native_half_to_float(bits: int) -> float: ...
@from_llvm_ir("%h = fptrunc float %x to half; %n = bitcast half %h to i16; %r = zext i16 %n to i64; ret i64 %r")
def native_float_to_half(x: float) -> int: ...
@from_llvm_ir("%n = trunc i64 %n64 to i32; %r = sitofp i32 %n to float; ret float %r")
def float_from_int32(n64: int) -> float: ...
@from_llvm_ir("%r = sitofp i64 %n to float; ret float %r")
def float_from_int64(n: int) -> float: ...
@from_llvm_ir("%n = fptosi float %x to i32; %f = freeze i32 %n; %r = sext i32 %f to i64; ret i64 %r")
def int32_from_float(x: float) -> int: ...
@from_llvm_ir("%r = call i64 @llvm.fptosi.sat.i64.f32(float %x); ret i64 %r")
def int64_from_float(x: float) -> int: ...
@from_llvm_ir("%r = call float @llvm.fma.f32(float %a, float %b, float %c); ret float %r")
def fma(a: float, b: float, c: float) -> float: ...


def make_range_matcher(bits: int, count: int) -> Callable[[int, int, int, int], int]:
    """Return a function that tests `count` unsigned elements of `bits` bits, and returns one result bit for each.

    A bit is set if `minimum <= element & mask <= minimum + extent`.
    """
    vector_type = f"<{count} x i{bits}>"
    widen = "bitcast" if count == 64 else "zext"
    broadcasts = "".join(
        f"%{name}.one = trunc i64 %{name} to i{bits};"
        f"%{name}.first = insertelement {vector_type} poison, i{bits} %{name}.one, i32 0;"
        f"%{name}.all = shufflevector {vector_type} %{name}.first, {vector_type} poison,"
        f" <{count} x i32> zeroinitializer;"
        for name in ("mask", "minimum", "extent")
    )

    @from_llvm_ir(
        f"{broadcasts} %p = inttoptr i64 %address to ptr; %v = load {vector_type}, ptr %p, align 1;"
        f"%m = and {vector_type} %v, %mask.all; %d = sub {vector_type} %m, %minimum.all;"
        f"%c = icmp ule {vector_type} %d, %extent.all;"
        f"%n = bitcast <{count} x i1> %c to i{count}; %r = {widen} i{count} %n to i64; ret i64 %r"
    )
    def match(address: int, mask: int, minimum: int, extent: int) -> int: ...

    match.__qualname__ = f"match.{bits}.{count}"
    return match


def _make_unsigned32_intrinsic(name: str) -> Callable[[int, int], int]:
    """Return the LLVM intrinsic `name` on unsigned 32-bit integers. Unlike 64-bit `min`, it can be vectorized."""

    @from_llvm_ir(
        "%x = trunc i64 %a to i32; %y = trunc i64 %b to i32;"
        f"%n = call i32 @llvm.{name}.i32(i32 %x, i32 %y); %r = zext i32 %n to i64; ret i64 %r"
    )
    def extreme(a: int, b: int) -> int: ...

    extreme.__qualname__ = name
    return extreme


min32, max32 = map(_make_unsigned32_intrinsic, ("umin", "umax"))


def _make_float_intrinsic(name: str) -> Callable[[float], float]:
    """Return the LLVM intrinsic `name` on one float."""

    @from_llvm_ir(f"%r = call float @llvm.{name}.f32(float %x); ret float %r")
    def function(x: float) -> float: ...

    function.__qualname__ = name
    return function


sqrt, fabs, floor, ceil, rint, trunc, round_away = map(
    _make_float_intrinsic, ("sqrt", "fabs", "floor", "ceil", "roundeven", "trunc", "round")
)
