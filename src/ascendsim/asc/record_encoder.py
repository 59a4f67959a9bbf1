"""Code generation of encoders: functions that pack a call's arguments into a core's instruction record.

An encoder is specialized for one overload, one number of positional arguments and one set of keywords. It raises one of
`MISMATCH_ERRORS` for any other call. It returns None, or a function that reads the results after execution.

In generated code, every name except the call's keywords starts with an underscore, so the two cannot collide.
"""

import ctypes
import functools
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascendsim.asc import numbers
from ascendsim.asc.core_context import Issuer
from ascendsim.asc.datatypes import DTYPE_BY_CXX_NAME, DataType, bool_, infer_dtype, int32
from ascendsim.asc.operands import GlobalAddress, Params, Tensor
from ascendsim.asc.signatures import OPS, Argument, Signature, get_members, get_struct_name
from ascendsim.asc.structs import get_struct_class
from ascendsim.isa.definitions import Param, ParamKind
from ascendsim.isa.records import Record
from ascendsim.support.struct_layout import WORD_BYTES, get_word_index

# Takes the issuer, the site, and the positional and keyword arguments.
type RecordEncoder = Callable[[Issuer, int, tuple[Any, ...], dict[str, Any]], Callable[[Issuer], Any] | None]

MISMATCH_ERRORS = (TypeError, AttributeError, LookupError, ValueError, struct.error)

# `struct` formats of one word. A native long has 64 bits on every supported host, and packs faster than a long long.
_SIGNED_FORMAT = "l"
_UNSIGNED_FORMAT = "L"
_BYTES_FORMAT = "8s"
_PADDING_FORMAT = "8x"

_TENSOR_ATTRIBUTES = ("address", "low", "high", "dtype.code", "position")  # in the order of an operand's words
_unpack_result_tensor = struct.Struct(
    f"<{get_word_index(Record, 'dst') * WORD_BYTES}x3q8xq"
).unpack_from  # skips the dtype
_INT32_RESULTS_IN_PYASC = ("GetBlockIdx", "GetBlockNum")  # wider in C++
_MAX_LIVE_ARRAYS = 8
_ARRAY_PADDING_ITEMS = 128


def _get_array_address(issuer: Issuer, value: Any, element_type: str) -> int:
    """Return the address of `value` as a C array of the C++ type `element_type`.

    An address is returned as it is. A string or sequence is copied into an array that `issuer` keeps alive.
    """
    if isinstance(value, GlobalAddress | int):
        return value if isinstance(value, int) else value.address
    if isinstance(value, str):
        value = [*value.encode(), 0]
        element_type = "uint8_t"
    if element_type.endswith("Tensor"):
        value = [Tensor.to_words(tensor) for tensor in value]
    elif element_type == "uint64_t":
        value = list(map(operator.index, value))
    elif len(value) and isinstance(value[0], Params):
        value = [[getattr(item, name) for name in type(item).__slots__] for item in value]
    array = np.array(
        value, DTYPE_BY_CXX_NAME[element_type].isa_dtype.numpy if element_type in DTYPE_BY_CXX_NAME else np.int64
    )
    # The engine reads as many items as the call declares, so padding keeps it in bounds if the sequence is too short.
    padded = np.concatenate([array.ravel(), np.zeros(_ARRAY_PADDING_ITEMS, array.dtype)])
    issuer.live_arrays = [*issuer.live_arrays, padded][-_MAX_LIVE_ARRAYS:]
    return int(padded.ctypes.data)


def _create_dtype_error(**tensors: Any) -> TypeError:
    dtypes = ", ".join(f"`{name}` is {getattr(tensor, 'dtype', tensor)}" for name, tensor in tensors.items())
    return TypeError(f"these types must be the same: {dtypes}")


def _read_result(issuer: Issuer, offset_bytes: int, dtype: DataType | None) -> Any:
    """Read a result from the record. A `dtype` of None means a pointer."""
    if dtype is None:
        return GlobalAddress(ctypes.c_int64.from_address(issuer.address + offset_bytes).value)
    value = dtype.decode(bytes(issuer.record[offset_bytes : offset_bytes + WORD_BYTES]))
    return bool(value) if dtype is bool_ else numbers.convert_result(value, dtype)


_ENCODER_GLOBALS = {
    "_get_array_address": _get_array_address,
    "_create_dtype_error": _create_dtype_error,
    "_read_result": _read_result,
    "_read_tensor": lambda issuer: _unpack_result_tensor(issuer.record),
    "_type_of": infer_dtype,
    "_index": operator.index,
    "_len": len,
    "_int32": int32,
    **{f"_{parameter_kind.name}": parameter_kind for parameter_kind in ParamKind},
    **{f"_{cxx_name}": dtype for cxx_name, dtype in DTYPE_BY_CXX_NAME.items()},
}


class _Word(NamedTuple):
    """One word of the record: its `struct` format and the expression for its value."""

    format: str
    expression: str


def _wrap_to_unsigned(expression: str) -> str:
    """Return an expression for the low 64 bits of `expression`, because a mask may be signed or unsigned."""
    return f"_index({expression}) & {2**64 - 1}"


class _EncoderGenerator:
    """Builds the source code and the global namespace of one encoder."""

    def __init__(self, signature: Signature) -> None:
        self.instruction = OPS[signature.index].instruction
        self.namespace: dict[str, Any] = dict(_ENCODER_GLOBALS)
        self._signature = signature
        self._overload = OPS[signature.index].overload
        self._guards: list[str] = []  # conditions under which the encoder applies
        self._words = {0: _Word(_SIGNED_FORMAT, str(signature.index)), 1: _Word(_SIGNED_FORMAT, "_site")}
        self._tensors_by_type: dict[str, dict[str, str]] = {}  # C++ element type -> argument name -> expression
        self._dtype_expressions: dict[str, str] = {}  # by template parameter
        self._scalars: list[tuple[Param, str]] = []  # encoded last, when the tensors have determined their types

    def add_constant(self, value: Any) -> str:
        """Add `value` to the namespace and return its name."""
        name = f"_c{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def _set_field(self, field: str, *expressions: str, word_format: str = _SIGNED_FORMAT) -> None:
        """Set consecutive words, starting at the record's `field`. A parameter with an empty `field` is not stored."""
        if not field:
            return
        for word, expression in enumerate(expressions, get_word_index(self.instruction.record, field)):
            self._words[word] = _Word(word_format, expression)

    def add_argument(self, argument: Argument, expression: str) -> None:
        """Add the guards and words for `argument`, whose value is `expression`."""
        param = argument.param
        if param.kind is ParamKind.STRUCT:
            self._add_struct(param, expression)
        elif param.kind in (ParamKind.LOCAL, ParamKind.GLOBAL):
            self._guards.append(f"{expression}.parameter_kind is _{param.kind.name}")
            self._tensors_by_type.setdefault(param.type, {})[argument.name] = expression
            self._set_field(param.field, *(f"{expression}.{name}" for name in _TENSOR_ATTRIBUTES))
        elif param.kind is ParamKind.TYPE:
            self._dtype_expressions[param.name] = expression
        elif param.kind is ParamKind.SCALAR:
            self._scalars.append((param, expression))
        elif param.kind is ParamKind.ARRAY:
            self._set_field(param.field, f"_get_array_address(_issuer, {expression}, {param.type!r})")
        elif param.kind is ParamKind.BIT_MASK or param.length:
            items = (_wrap_to_unsigned(f"{expression}[{index}]") for index in range(param.length or 2))
            self._set_field(param.field, *items, word_format=_UNSIGNED_FORMAT)
        elif param.limit or param.kind is ParamKind.ENUM:
            self._set_field(param.field, expression)
        else:
            self._set_field(param.field, _wrap_to_unsigned(expression), word_format=_UNSIGNED_FORMAT)

    def _add_struct(self, param: Param, expression: str) -> None:
        struct_class = self.add_constant(get_struct_class(get_struct_name(param)))
        self._guards.append(f"{expression}.__class__ is {struct_class}")
        members = get_members(param)
        for member in members:
            member_expression = f"{expression}.{member.name}"
            if member.param.kind is ParamKind.LOCAL and param.members[0].kind is ParamKind.LOCAL:
                # In a list of tensors such as MrgSortSrcList, the first tensor replaces each omitted one.
                member_expression = f"({member_expression} or {expression}.{members[0].name})"
            self.add_argument(member, member_expression)

    def _get_dtype_expression(self, cxx_type: str) -> str:
        return f"_{cxx_type}" if cxx_type in DTYPE_BY_CXX_NAME else self._dtype_expressions[cxx_type]

    def _generate_dtype_checks(self) -> list[str]:
        """Deduce template types from the tensors, and return statements that check that they agree."""
        statements = []
        for cxx_type, tensors in self._tensors_by_type.items():
            required = {"expected": f"_{cxx_type}"} if cxx_type in DTYPE_BY_CXX_NAME else {}
            dtypes = [*required.values(), *(f"{expression}.dtype" for expression in tensors.values())]
            self._dtype_expressions[cxx_type] = dtypes[0]
            if len(dtypes) > 1:
                keywords = ", ".join(f"{name}={expression}" for name, expression in (tensors | required).items())
                statements.append(f"if not {' is '.join(dtypes)}: raise _create_dtype_error({keywords})")
        return statements

    def _set_remaining_fields(self) -> None:
        """Set the scalars, the template types and the overload's fixed fields."""
        for param, expression in self._scalars:
            self._dtype_expressions.setdefault(param.type, f"_type_of({expression})")
            encoded = f"{self._get_dtype_expression(param.type)}.encode({expression})"
            self._set_field(param.field, encoded, word_format=_BYTES_FORMAT)
        for param in self._overload.template:
            if param.kind is ParamKind.TYPE and param.field:
                self._set_field(param.field, f"{self._get_dtype_expression(param.name)}.code")
        for field, value in self._overload.fixed_fields.items():
            self._set_field(field, str(int(value)))

    def _generate_result_reader(self) -> str:
        """Return the expression that the encoder returns."""
        if self._overload.return_type == "tensor":
            return "_read_tensor"
        results = []
        for field, cxx_type in self._signature.results:
            if "*" in cxx_type:
                dtype = "None"
            elif self.instruction.name in _INT32_RESULTS_IN_PYASC:
                dtype = "_int32"
            else:
                dtype = self._get_dtype_expression(cxx_type)
            results.append(
                f"_read_result(_issuer, {get_word_index(self.instruction.record, field) * WORD_BYTES}, {dtype})"
            )
        return f"lambda _issuer: ({', '.join(results)})" if results else "None"

    def generate_source(self, positional_count: int, keywords: Sequence[str]) -> str:
        """Return the source code of the function `encode`. Call this after all arguments are added."""
        positional_names = ", ".join(f"_{index}" for index in range(positional_count))
        guards = [f"_len(_kwargs) == {len(keywords)}" if keywords else "not _kwargs", *self._guards]
        statements = [
            f"[{positional_names}] = _args",
            *(f"{keyword} = _kwargs[{keyword!r}]" for keyword in keywords),
            f"if not ({' and '.join(guards)}): raise TypeError('a member of a struct is missing')",
            *self._generate_dtype_checks(),
        ]
        self._set_remaining_fields()
        words = self._words
        formats = (words[index].format if index in words else _PADDING_FORMAT for index in range(max(words) + 1))
        self.namespace["_pack"] = struct.Struct("".join(formats)).pack_into
        values = ", ".join(words[index].expression for index in sorted(words))
        statements.append(f"_pack(_issuer.record, 0, {values})")
        statements.append(f"return {self._generate_result_reader()}")
        return "\n    ".join(["def encode(_issuer, _site, _args, _kwargs):", *statements])


@functools.cache
def create_encoder(signature: Signature, positional_count: int, keywords: tuple[str, ...]) -> RecordEncoder:
    """Compile the encoder for calls of `signature` with `positional_count` positional arguments and `keywords`."""
    generator = _EncoderGenerator(signature)
    variables = signature.bind_arguments(positional_count, keywords)
    for argument in signature.arguments:
        default = get_struct_class(get_struct_name(argument.param))() if argument.default is None else argument.default
        generator.add_argument(argument, variables.get(argument.name) or generator.add_constant(default))
    source = generator.generate_source(positional_count, keywords)
    # Tracebacks hide the frames whose file name starts with "<packer".
    exec(compile(source, f"<packer of {generator.instruction.name}>", "exec"), generator.namespace)
    encoder: RecordEncoder = generator.namespace["encode"]
    return encoder
