"""The element types that instructions operate on."""

import functools
import importlib
from enum import IntEnum
from typing import Any

import numpy as np

from ascendsim.chips.dtypes import BY_NAME, Category, ElementType


class DType(IntEnum):
    """The code of an element type in a record. A member is named after its entry in `chips.dtypes`."""

    NONE = 0
    BOOL = 1
    INT8 = 2
    UINT8 = 3
    INT16 = 4
    UINT16 = 5
    INT32 = 6
    UINT32 = 7
    INT64 = 8
    UINT64 = 9
    FLOAT16 = 10
    BFLOAT16 = 11
    FLOAT32 = 12
    FLOAT64 = 13
    INT4 = 14

    @functools.cached_property
    def element_type(self) -> ElementType | None:
        """The type's entry in `chips.dtypes`, or None for NONE."""
        return None if self is DType.NONE else BY_NAME[self.name.lower()]

    @functools.cached_property
    def category(self) -> Category | None:
        return self.element_type.category if self.element_type else None

    @functools.cached_property
    def bits(self) -> int:
        """The width of an element. An operand without a type is addressed in bytes."""
        return self.element_type.bits if self.element_type else 8

    @property
    def is_float(self) -> bool:
        return self.category is Category.FLOAT

    @property
    def is_signed(self) -> bool:
        """Whether this is a signed integer type."""
        return self.category is Category.SIGNED

    @property
    def cxx(self) -> str:
        """The name of the type in a kernel."""
        return self.element_type.cxx_name if self.element_type else "none_t"

    @property
    def numpy(self) -> np.dtype[Any]:
        if not hasattr(np, self.name.lower()):
            importlib.import_module("ml_dtypes")  # registers the names of its types with NumPy
        return np.dtype(self.name.lower())

    @property
    def as_integer(self) -> DType:
        """The signed integer type of the same width."""
        return DType[f"INT{self.bits}"]


I4 = DType.INT4
I8 = DType.INT8
U8 = DType.UINT8
I16 = DType.INT16
U16 = DType.UINT16
I32 = DType.INT32
U32 = DType.UINT32
I64 = DType.INT64
F16 = DType.FLOAT16
BF16 = DType.BFLOAT16
F32 = DType.FLOAT32

FLOATS = (F16, F32)
ARITHMETIC_DTYPES = (I16, F16, I32, F32)
B16_B32_DTYPES = (I16, U16, F16, BF16, I32, U32, F32)
