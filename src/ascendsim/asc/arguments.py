"""Conversion of launch arguments: arrays become global addresses, and numbers become run-time numbers."""

import copy
import dataclasses
import inspect
from typing import Any, ClassVar, get_origin

import numpy as np

from ascendsim.asc.datatypes import DataType, infer_dtype, int32
from ascendsim.asc.numbers import RuntimeNumber, number
from ascendsim.asc.operands import GlobalAddress
from ascendsim.runtime import memory
from ascendsim.support.errors import ArgumentError


class ConstExpr[T]:
    """An annotation for a compile-time parameter, whose value reaches the kernel unconverted."""

    def __new__(cls, value: Any) -> Any:
        return value


def is_const_expr(parameter: inspect.Parameter) -> bool:
    """Return whether `parameter` is annotated `ConstExpr` or `ConstExpr[T]`, also as a string."""
    annotation = parameter.annotation
    if isinstance(annotation, str):
        return "ConstExpr" in annotation
    return ConstExpr in (annotation, get_origin(annotation))


@dataclasses.dataclass
class Field:
    """A scalar member of a `Struct`."""

    dtype: DataType
    default: Any = 0
    name: str | None = None

    def convert_value(self, value: Any) -> Any:
        """Return `value`, or the default if it is None, as a run-time number of this field's type."""
        return number(self.default if value is None else value, self.dtype)


@dataclasses.dataclass
class StructField:
    """A member of a `Struct` that is itself a `Struct`."""

    struct_cls: type[Struct]
    default: Any = None
    name: str | None = None

    def convert_value(self, value: Any) -> Any:
        """Return a copy of `value` or of the default, or a new struct if both are None."""
        return copy.copy(value or self.default) or self.struct_cls()


class Struct:
    """The base class of tiling data. A subclass declares each member as a `Field` or a `StructField`."""

    _fields: ClassVar[dict[str, Field | StructField]] = {}

    def __init_subclass__(cls, pack: int = 8) -> None:
        declared = {name: member for name, member in vars(cls).items() if isinstance(member, Field | StructField)}
        cls._fields = cls._fields | declared

    def __init__(self, **values: Any) -> None:
        for name in (*self._fields, *values):
            setattr(self, name, values.get(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise AttributeError(f"{type(self).__name__} has no field `{name}`")
        vars(self)[name] = self._fields[name].convert_value(value)

    def __copy__(self) -> Struct:
        return type(self)(**vars(self))

    def __repr__(self) -> str:
        members = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({members})"


def to_runtime_number(value: Any) -> Any:
    """Convert a Python `int` or `float` to a run-time number. Return any other value unchanged."""
    return number(value, infer_dtype(value)) if type(value) in (int, float) else value


def convert_argument(value: Any, label: str, regions: list[memory.Region]) -> Any:
    """Return the launch argument `value` as the kernel receives it.

    An array is mapped into global memory and its region is appended to `regions`. `label` names the argument in
    errors and findings.
    """
    if hasattr(value, "kernel_argument"):
        return value.kernel_argument()
    if value is None or isinstance(value, bool | RuntimeNumber | Struct | DataType):
        return value
    if isinstance(value, np.generic):
        return bool(value) if isinstance(value, np.bool_) else number(value, DataType(value.dtype))
    if isinstance(value, int) and int32.wrap_integer(value) != value:
        raise ArgumentError(f"{label} must fit in int32, got {value}; pass a numpy.int64 for a 64-bit argument")
    if isinstance(value, int | float):
        return to_runtime_number(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        converted = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(converted, field.name, to_runtime_number(getattr(value, field.name)))
        return converted
    array = memory.view_as_array(value, label)
    region = memory.map_array(array, label)
    regions.append(region)
    return GlobalAddress(region.start, DataType(array.dtype))


def copy_for_core(value: Any) -> Any:
    """Copy `value` if it is a struct, because each core has its own copy. Return any other value unchanged."""
    is_struct = isinstance(value, Struct) or (dataclasses.is_dataclass(value) and type(value) is not GlobalAddress)
    return copy.copy(value) if is_struct else value
