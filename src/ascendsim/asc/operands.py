"""The non-scalar operands of instructions: global addresses, tensors and parameter structs."""

import dataclasses
import operator
from typing import Any, ClassVar

from ascendsim.asc.datatypes import DataType, uint8
from ascendsim.isa.definitions import ParamKind


@dataclasses.dataclass(frozen=True, slots=True)
class GlobalAddress:
    """A typed pointer into global memory. Addition counts elements."""

    address: int
    dtype: DataType = uint8

    def __add__(self, offset: int) -> GlobalAddress:
        return GlobalAddress(self.address + operator.index(offset) * self.dtype.bits // 8, self.dtype)

    def reinterpret_cast(self, dtype: DataType) -> GlobalAddress:
        """Return a pointer to `dtype` with the same address."""
        return GlobalAddress(self.address, dtype)


class Tensor:
    """The base class of tensors, with the fields of `isa.records.Operand`.

    `address` is in bytes, and `low` and `high` are the bounds of the buffer that contains it.
    """

    __slots__ = ("address", "dtype", "high", "low", "position", "shape_info")
    parameter_kind: ClassVar[ParamKind]
    address: int
    low: int
    high: int
    dtype: DataType
    position: int
    shape_info: Any

    def to_words(self) -> tuple[int, int, int, int, int]:
        """Return the words that describe this tensor in an instruction record."""
        return self.address, self.low, self.high, self.dtype.code, self.position


class Params:
    """The base class of the generated parameter structs."""

    __slots__ = ()
