"""The element types of the kernel language, and the encoding of an element as a 64-bit word of a record."""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ascendsim.chips.dtypes import Category
from ascendsim.isa.dtypes import DType
from ascendsim.support.errors import ArgumentError

type Encoder = Callable[[Any], bytes]

_WORD_BYTES = 8
_pack_word = struct.Struct("<Q").pack
_STRUCT_FLOAT_CODES = {DType.FLOAT16: "e", DType.FLOAT32: "f", DType.FLOAT64: "d"}


def _create_ieee_encoder(isa_dtype: DType) -> Encoder:
    """Create an encoder that uses `struct`, which is faster than NumPy. A value that overflows becomes infinity."""
    padding_bytes = _WORD_BYTES - isa_dtype.bits // 8
    pack = struct.Struct(f"<{_STRUCT_FLOAT_CODES[isa_dtype]}{padding_bytes}x").pack

    def encode_float(value: Any) -> bytes:
        try:
            return pack(value)
        except OverflowError:
            return pack(math.copysign(math.inf, value))

    return encode_float


def _create_encoder(isa_dtype: DType) -> Encoder:
    """Create a function that rounds or wraps a number to `isa_dtype`, and zero-extends it to a word."""
    if isa_dtype in _STRUCT_FLOAT_CODES:
        return _create_ieee_encoder(isa_dtype)
    if isa_dtype.is_float:
        return lambda value: np.array(float(value), isa_dtype.numpy).tobytes().ljust(_WORD_BYTES, b"\0")
    mask = (1 << isa_dtype.bits) - 1
    return lambda value: _pack_word(int(value) & mask)


class DataType:
    """An element type. Each type has one instance, so compare types with `is`.

    `DataType(x)` accepts a name, a NumPy or PyTorch type, or a `DType`. `sizeof` and the predicates are pyasc's.
    """

    __slots__ = ("_sign_bit", "bits", "code", "encode", "isa_dtype", "name")
    isa_dtype: DType
    code: int  # `isa_dtype` as a plain int, for records
    bits: int
    name: str
    encode: Encoder
    _sign_bit: int  # 0 for an unsigned type

    def __new__(cls, name: Any) -> DataType:
        if isinstance(name, DataType):
            return name
        try:
            return _find_dtype(name)
        except KeyError, TypeError:
            raise ArgumentError(f"kernels have no element type {name}") from None

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return DataType, (self.isa_dtype,)

    def decode(self, word: bytes) -> Any:
        """Return the Python number in the low bits of `word`. This is the inverse of `encode`."""
        if not self.isa_dtype.is_float:
            return self.wrap_integer(int.from_bytes(word, "little"))
        return float(np.frombuffer(word, self.isa_dtype.numpy, 1)[0])

    def wrap_integer(self, value: int) -> int:
        """Wrap `value` into the range of this integer type, as two's complement does."""
        return (value + self._sign_bit) % (1 << self.bits) - self._sign_bit

    def sizeof(self) -> int:
        """Return the size of an element in bytes, which is 1 for int4."""
        return max(self.bits // 8, 1)

    def is_float(self) -> bool:
        """Return whether this is a floating-point type."""
        return self.isa_dtype.is_float

    def is_int(self) -> bool:
        """Return whether this is an integer type other than bool."""
        return self.is_signed() or self.is_unsigned()

    def is_signed(self) -> bool:
        """Return whether this is a signed integer type."""
        return self.isa_dtype.is_signed

    def is_unsigned(self) -> bool:
        """Return whether this is an unsigned integer type."""
        return self.isa_dtype.category is Category.UNSIGNED

    def is_numeric(self) -> bool:
        """Return whether this is an integer or a floating-point type."""
        return self.is_int() or self.is_float()

    def is_void(self) -> bool:
        """Return whether this is `void`."""
        return self.isa_dtype is DType.NONE


def _create_dtype(isa_dtype: DType) -> DataType:
    dtype = object.__new__(DataType)
    dtype.isa_dtype = isa_dtype
    dtype.code = int(isa_dtype)
    dtype.bits = isa_dtype.bits
    dtype.name = isa_dtype.element_type.name if isa_dtype.element_type else "void"
    dtype.encode = _create_encoder(isa_dtype)
    dtype._sign_bit = 1 << (isa_dtype.bits - 1) if isa_dtype.is_signed else 0
    return dtype


_DTYPES = {isa_dtype: _create_dtype(isa_dtype) for isa_dtype in DType}
_DTYPE_BY_NAME = {dtype.name: dtype for dtype in _DTYPES.values()}
DTYPE_BY_CXX_NAME = {isa_dtype.cxx: dtype for isa_dtype, dtype in _DTYPES.items()}


@functools.cache
def _find_dtype(key: Any) -> DataType:
    if isinstance(key, int):
        return _DTYPES[DType(key)]
    return _DTYPE_BY_NAME[np.dtype(key).name if isinstance(key, type) else str(key).removeprefix("torch.")]


void = _DTYPES[DType.NONE]
bool_ = _DTYPES[DType.BOOL]
int4 = _DTYPES[DType.INT4]
int8 = _DTYPES[DType.INT8]
int16 = _DTYPES[DType.INT16]
int32 = _DTYPES[DType.INT32]
int64 = _DTYPES[DType.INT64]
uint8 = _DTYPES[DType.UINT8]
uint16 = _DTYPES[DType.UINT16]
uint32 = _DTYPES[DType.UINT32]
uint64 = _DTYPES[DType.UINT64]
float16 = _DTYPES[DType.FLOAT16]
bfloat16 = _DTYPES[DType.BFLOAT16]
float32 = _DTYPES[DType.FLOAT32]
float64 = _DTYPES[DType.FLOAT64]
int_ = int32
half = float16
float_ = float32
double = float64


class KnownTypes:
    """pyasc's namespace of element types."""

    void = void
    bool_ = bool_
    int8 = int8
    int16 = int16
    int32 = int32
    int64 = int64
    uint8 = uint8
    uint16 = uint16
    uint32 = uint32
    uint64 = uint64
    float16 = float16
    float32 = float32
    float64 = float64
    int_ = int_
    half = half
    float_ = float_
    double = double


def infer_dtype(value: Any) -> DataType:
    """Return the `dtype` of the scalar `value`. Without one, a float is float32 and any other value is int32."""
    return DataType(getattr(value, "dtype", float32 if isinstance(value, float) else int32))
