"""Structs whose memory is shared by Python, compiled code and C++.

A field is an `int` (64 bits), another struct, `Annotated[Array[X], length]`, or a `Ref` to a struct or an array.
Python reads a `Ref` as an address and sets it with `set_pointer`. Compiled code dereferences it.
"""

import ctypes
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Protocol, TypeVar, get_args

WORD_BYTES = 8

# A `type` statement would hide the metadata, which `define_layout` reads at run time.
_Target = TypeVar("_Target")
Ref = Annotated[_Target, "ref"]


class Array[T](Protocol):
    """An array of words or structs."""

    def __getitem__(self, index: int) -> T: ...
    def __setitem__(self, index: int, value: T) -> None: ...


@dataclass(frozen=True)
class Field:
    """The type and byte offset of one field of a struct."""

    type: Any  # int, a Struct class, or Array[...] of either
    offset: int
    is_inline: bool  # a struct or an array that is stored in the parent, and is not a `Ref`


class Struct(ctypes.Structure):
    """The base of all shared structs. `members` includes the inherited fields."""

    members: ClassVar[dict[str, Field]] = {}


def to_ctype(field_type: Any) -> Any:
    """Return the ctypes type of `int` or of a struct class."""
    return ctypes.c_int64 if field_type is int else field_type


def _parse_annotation(annotation: Any) -> tuple[Any, Any]:
    """Return the declared type of a field, and the ctypes type that stores it."""
    if not hasattr(annotation, "__metadata__"):
        return annotation, to_ctype(annotation)
    field_type, metadata = get_args(annotation)
    if metadata == "ref":
        return field_type, ctypes.c_int64
    (item_type,) = get_args(field_type)
    return field_type, to_ctype(item_type) * metadata


def define_layout[S: Struct](cls: type[S]) -> type[S]:
    """Define the fields of `cls` from its annotations. They follow the fields of its base class."""
    declared = {name: _parse_annotation(annotation) for name, annotation in inspect.get_annotations(cls).items()}
    cls._fields_ = [(name, storage) for name, (_, storage) in declared.items()]
    cls.members = cls.members | {
        name: Field(field_type, getattr(cls, name).offset, storage is not ctypes.c_int64)
        for name, (field_type, storage) in declared.items()
    }
    return cls


def set_pointer(struct: Struct, field: str, target: Any) -> None:
    """Set the `Ref` named `field` to the ctypes object `target`, which the caller must keep alive."""
    setattr(struct, field, ctypes.addressof(target))


def c_callback(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that makes a Python function callable from C, with these ctypes types."""
    return ctypes.CFUNCTYPE(result, *parameters)


def get_word_index(struct: type[Struct], path: str) -> int:
    """Return the word index in `struct` of the field `path`, such as `dst.block_stride` or `lengths.2`."""
    offset = 0
    field_type = struct
    for name in path.split("."):
        if name.isdigit():
            field_type = get_args(field_type)[0]
            offset += int(name) * ctypes.sizeof(to_ctype(field_type))
        else:
            offset += field_type.members[name].offset
            field_type = field_type.members[name].type
    return offset // WORD_BYTES
