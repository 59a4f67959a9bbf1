"""The element types of operators, the sets of types that contracts accept, and the rules of type promotion."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ascendsim.chips.dtypes import BY_NAME
from ascendsim.ops.core.status import check_argument

Type = np.dtype[Any]
Number = bool | int | float | complex


def _get_numpy_type(name: str) -> Type:
    """Return the NumPy type of the entry `name` of `chips.dtypes`."""
    numpy_name = BY_NAME[name].name
    return np.dtype(getattr(ml_dtypes, numpy_name, numpy_name))


BOOL = _get_numpy_type("bool")
I8 = _get_numpy_type("int8")
U8 = _get_numpy_type("uint8")
I16 = _get_numpy_type("int16")
U16 = _get_numpy_type("uint16")
I32 = _get_numpy_type("int32")
U32 = _get_numpy_type("uint32")
I64 = _get_numpy_type("int64")
U64 = _get_numpy_type("uint64")
F16 = _get_numpy_type("float16")
BF16 = _get_numpy_type("bfloat16")
F32 = _get_numpy_type("float32")
F64 = _get_numpy_type("float64")
C64 = _get_numpy_type("complex64")
C128 = _get_numpy_type("complex128")

FLOATS = (F16, BF16, F32)  # the floating-point types of the vector unit
COMPLEX = (C64, C128)
INEXACT = (*FLOATS, F64, *COMPLEX)
INTEGERS = (I8, U8, I16, I32, I64)
UNSIGNED = (U16, U32, U64)
REAL = (*FLOATS, F64, *INTEGERS, BOOL)
COMMON = (*REAL, *COMPLEX)
ALL = (*COMMON, *UNSIGNED)


class Scalar(NamedTuple):
    """A scalar operand (aclScalar) and its type."""

    value: Number
    dtype: Type


def promote_types(first: Type, second: Type) -> Type:
    """Return the common type of two tensors, as in PyTorch. The types in `UNSIGNED` combine only with themselves."""
    if first == second:
        return first
    pair = (first, second)
    check_argument(first not in UNSIGNED and second not in UNSIGNED, f"{first} and {second} have no common type")
    inexact_types = [dtype for dtype in pair if dtype in INEXACT]
    if len(inexact_types) == 1:
        return inexact_types[0]
    return np.promote_types(*(F32 if dtype == BF16 else dtype for dtype in pair))


def promote_scalar(tensor: Type, scalar: Type, out: Type | None) -> Type:
    """Return the common type of a tensor and a scalar, which widens the tensor only if its category is higher.

    A float64 scalar gives float32, unless the output type `out` is given and is not float32.
    """
    if tensor in COMPLEX or scalar in COMPLEX:
        return promote_types(tensor, scalar)
    if tensor in INEXACT:
        return tensor
    if scalar == F64 and (out is None or out == F32):
        return F32
    return promote_types(tensor, scalar) if scalar in INEXACT or tensor == BOOL else tensor


def _get_category_rank(dtype: Type) -> int:
    """Return the position of `dtype` in the order bool, integer, floating point, complex."""
    if dtype in COMPLEX:
        return 3
    if dtype in INEXACT:
        return 2
    return 0 if dtype == BOOL else 1


def can_cast(source: Type, target: Type) -> bool:
    """Return whether a result of type `source` may be stored as `target`, whose category must not be lower."""
    return _get_category_rank(source) <= _get_category_rank(target)


def get_inexact_type(dtype: Type) -> Type:
    """Return `dtype` if it is a floating-point or complex type, and otherwise float32."""
    return dtype if dtype in INEXACT else F32


def get_compute_type(dtype: Type) -> Type:
    """Return the type in which `dtype` is computed. Narrow types are widened, and converted back only once."""
    if dtype in FLOATS:
        return F32
    return I32 if dtype in (BOOL, I8, U8, I16) else dtype


def convert_values(values: Any, dtype: Type) -> Any:
    """Convert `values` to `dtype` on the host. Imaginary parts are lost, integers wrap, and NaN is the integer 0."""
    array = np.asarray(values)
    with np.errstate(all="ignore"):
        if dtype == BOOL:
            return array != 0
        if array.dtype in COMPLEX and dtype not in COMPLEX:
            array = array.real
        if array.dtype in INEXACT and dtype not in INEXACT:
            array = np.nan_to_num(array.astype(F64))
            array = np.where(array >= 2.0**63, array.astype(U64).view(I64), array.astype(I64))
        return (array.astype(F32) if array.dtype == BF16 else array).astype(dtype, copy=False)
