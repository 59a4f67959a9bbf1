"""The Numba extension for the structs of `support.struct_layout`. A struct or array value is its address."""

import ctypes
import operator
from typing import Any, get_args

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_cast, lower_constant, lower_getattr_generic, lower_setattr_generic
from numba.core.typeconv import Conversion
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
    make_concrete_template,
)
from numba.extending import intrinsic, lower_builtin, models, register_model, typeof_impl

from ascendsim.support.struct_layout import WORD_BYTES, Struct, to_ctype

I64 = ir.IntType(64)
SCALAR_TYPES = {int: types.int64, float: types.float32, bool: types.boolean, None: types.none}


class AddressType(types.Type):
    """The base of the Numba types that are a 64-bit address. `target` is the struct class, or the item type."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{type(self).__name__}({target.__module__}.{target.__name__})")


class StructType(AddressType):
    """A struct, which converts implicitly to its base classes."""

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, StructType) and issubclass(self.target, other.target) else None


class ArrayType(AddressType):
    """An array of words or structs, without bounds checks."""


class ClassType(AddressType):
    """A struct class that is used as a value, as the first argument of `struct_at`."""


def to_numba_type(annotation: Any) -> Any:
    """Return the Numba type for the `annotation` of a parameter or a field."""
    if annotation in SCALAR_TYPES:
        return SCALAR_TYPES[annotation]
    return ArrayType(get_args(annotation)[0]) if get_args(annotation) else StructType(annotation)


@register_model(StructType)
@register_model(ArrayType)
@register_model(ClassType)
class AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, address_type: AddressType) -> None:
        super().__init__(manager, address_type, I64)


@typeof_impl.register(type(Struct))
def _typeof_class(value: type[Struct], _: Any) -> ClassType:
    return ClassType(value)


@lower_cast(StructType, StructType)
def _cast_to_base(context: Any, builder: Any, source: StructType, target: StructType, address: Any) -> Any:
    return address


@lower_constant(ClassType)
def _lower_class_constant(*_: Any) -> Any:
    return I64(0)


def _get_word_pointer(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(address, I64.as_pointer()), [index], inbounds=True)


@infer_getattr
class FieldTemplate(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return to_numba_type(struct.target.members[name].type)


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> Any:
    field = struct.target.members[name]
    pointer = _get_word_pointer(builder, address, I64(field.offset // WORD_BYTES))
    return builder.ptrtoint(pointer, I64) if field.is_inline else builder.load(pointer)


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].target.members[name]
    value = context.cast(builder, arguments[1], signature.args[1], to_numba_type(field.type))
    struct = field.type if field.is_inline else None
    _store_value(builder, _get_word_pointer(builder, arguments[0], I64(field.offset // WORD_BYTES)), value, struct)


def _store_value(builder: Any, pointer: Any, value: Any, struct: type[Struct] | None) -> None:
    """Store the word `value` at `pointer`. With a `struct`, copy the struct at address `value`, as ctypes does."""
    if struct is not None:
        vector_pointer_type = ir.VectorType(I64, ctypes.sizeof(struct) // WORD_BYTES).as_pointer()
        value = builder.load(builder.inttoptr(value, vector_pointer_type), align=WORD_BYTES)
        pointer = builder.bitcast(pointer, vector_pointer_type)
    builder.store(value, pointer, align=WORD_BYTES)


@infer_global(operator.getitem)
class GetItemTemplate(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        array = arguments[0]
        return to_numba_type(array.target)(array, types.int64) if isinstance(array, ArrayType) else None


@infer_global(operator.setitem)
class SetItemTemplate(AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        array = arguments[0]
        return types.none(array, types.int64, to_numba_type(array.target)) if isinstance(array, ArrayType) else None


def _get_item_pointer(builder: Any, array: ArrayType, address: Any, index: Any) -> Any:
    return _get_word_pointer(
        builder, address, builder.mul(index, I64(ctypes.sizeof(to_ctype(array.target)) // WORD_BYTES))
    )


@lower_builtin(operator.getitem, ArrayType, types.int64)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = _get_item_pointer(builder, signature.args[0], *arguments)
    return builder.load(pointer) if signature.args[0].target is int else builder.ptrtoint(pointer, I64)


@lower_builtin(operator.setitem, ArrayType, types.int64, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    target = signature.args[0].target
    struct = None if target is int else target
    _store_value(builder, _get_item_pointer(builder, signature.args[0], *arguments[:2]), arguments[2], struct)


def _return_last_argument(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return arguments[-1]


@intrinsic
def struct_at(_: Any, struct: ClassType, address: Any) -> Any:
    return StructType(struct.target)(struct, types.int64), _return_last_argument


@intrinsic
def array_at(_: Any, struct: ClassType, address: Any) -> Any:
    return ArrayType(struct.target)(struct, types.int64), _return_last_argument


@intrinsic
def address_of(_: Any, value: AddressType) -> Any:
    return types.int64(value), _return_last_argument


def _get_declaration(context: Any, builder: Any, name: str, signature: Any) -> Any:
    """Return the declaration of the function `name` in the module that is being built."""
    result = ir.VoidType() if signature.return_type is types.none else context.get_value_type(signature.return_type)
    function_type = ir.FunctionType(result, [context.get_value_type(argument) for argument in signature.args])
    return cgutils.get_or_insert_function(builder.module, function_type, name)


def declare_external(name: str, signature: Any) -> Any:
    """Return the Numba type of a function that compiled code calls by its symbol `name`."""

    @lower_builtin(name, *signature.args)
    def _call(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        value = builder.call(_get_declaration(context, builder, name, signature), arguments)
        return context.get_dummy_value() if signature.return_type is types.none else value

    return types.Function(make_concrete_template(name, name, [signature]))


@intrinsic
def function_address_of(_: Any, function: Any) -> Any:
    """Implement `primitives.function_address_of`."""
    (template,) = function.templates

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return builder.ptrtoint(_get_declaration(context, builder, template.key, template.cases[0]), I64)

    return types.int64(function), generate
