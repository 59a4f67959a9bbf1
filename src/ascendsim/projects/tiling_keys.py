"""Tiling keys that encode a kernel's template arguments, as ASCENDC_TPL_ARGS_DECL declares them."""

import ast
import contextlib
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ascendsim.host_api.datatypes import FORMAT_CODES, DataType
from ascendsim.support.errors import InputError

_UINT_LIST_MODE = 1  # ASCENDC_TPL_UI_LIST; the other modes start with ranges
_ANY_VALUE = -1  # the value of ASCENDC_TPL_INPUT(i) and ASCENDC_TPL_OUTPUT(i): any type or format of that tensor
_CONSTANTS = {
    "true": 1,
    "false": 0,
    **{f"{prefix}DT_{dtype.name}": dtype.value for dtype in DataType for prefix in ("", "C_")},
    **{f"{prefix}FORMAT_{name}": code for name, code in FORMAT_CODES.items() for prefix in ("", "C_")},
}
_MACRO_CALL = re.compile(r"ASCENDC_TPL_(\w+?)_(?:DECL|SEL)\s*\(")
_ARGUMENT_DELIMITER = re.compile(r'"[^"]*"|[(),]')  # string literals match so that their contents are skipped
_ARITHMETIC = re.compile(r"[\d\s()+\-*/%<>=!&|^~]+")


class TemplateParameter(NamedTuple):
    """A template parameter of a kernel, and its bit field in the tiling key."""

    category: str  # from the macro's name: UINT, BOOL, DTYPE, DATATYPE, FORMAT, KERNEL_TYPE...
    name: str
    bit_count: int
    values: tuple[int, ...]

    def allows_value(self, value: int) -> bool:
        return value in self.values or _ANY_VALUE in self.values

    def encode_value(self, value: int) -> int:
        """Return the bit field for `value`: for UINT its index among the declared values, and else the value."""
        return self.values.index(value) if self.category == "UINT" else value

    def decode_value(self, bit_field: int) -> int | None:
        """Invert `encode_value`. Return None if `bit_field` encodes no declared value."""
        if self.category == "UINT":
            return self.values[bit_field] if bit_field < len(self.values) else None
        return bit_field if self.allows_value(bit_field) else None


def split_arguments(text: str, start: int) -> list[str]:
    """Return the non-empty arguments of the call whose opening parenthesis is just before `text[start]`."""
    arguments = []
    depth = 0
    for delimiter in _ARGUMENT_DELIMITER.finditer(text, start):
        if delimiter[0] == "(":
            depth += 1
        elif delimiter[0] == ")":
            depth -= 1
        if depth < 0 or (depth == 0 and delimiter[0] == ","):
            arguments.append(text[start : delimiter.start()].strip())
            start = delimiter.end()
        if depth < 0:
            break
    return list(filter(None, arguments))


def _convert_token_to_decimal(token: re.Match[str]) -> str:
    """Convert a C++ integer literal or a name in _CONSTANTS."""
    literal = token[0].rstrip("uUlL").replace("'", "")
    if not literal[:1].isdigit():
        return str(_CONSTANTS[token[0]])
    is_octal = re.fullmatch(r"0\d+", literal)
    return str(int(literal, 8 if is_octal else 0))


def evaluate_integer(text: str) -> int:
    """Evaluate the preprocessed C++ constant expression `text`."""
    if re.search(r"ASCENDC_TPL_(IN|OUT)PUT", text):
        return _ANY_VALUE
    with contextlib.suppress(KeyError, ValueError, SyntaxError, TypeError, ZeroDivisionError):
        numeric = re.sub(r"[\w']+", _convert_token_to_decimal, re.sub(r"\w+::", "", text))
        if _ARITHMETIC.fullmatch(numeric) and "**" not in numeric:  # so `eval` sees only numbers and operators
            python = re.sub(r"!(?!=)", " not ", numeric).replace("&&", " and ").replace("||", " or ").replace("/", "//")
            return int(eval(compile(ast.parse(python.strip(), mode="eval"), "", "eval")))
    raise InputError(f"`{text}` is part of a tiling key, so it must be a number or a macro for one")


def _expand_uint_values(mode: int, *numbers: int) -> tuple[int, ...]:
    """Expand `numbers`: a list, or else a range count, the inclusive bounds of each range, and further values."""
    if mode == _UINT_LIST_MODE:
        return numbers
    bounds_end = 1 + 2 * numbers[0]
    bounds = numbers[1:bounds_end]
    ranges = (range(low, high + 1) for low, high in zip(bounds[::2], bounds[1::2], strict=False))
    return (*(value for values in ranges for value in values), *numbers[bounds_end:])


@functools.cache
def parse_declarations(text: str) -> tuple[TemplateParameter, ...]:
    """Parse `text`, the arguments of ASCENDC_TPL_ARGS_DECL."""
    parameters = []
    for call in _MACRO_CALL.finditer(text):
        category = call[1]
        name, *arguments = split_arguments(text, call.end())
        numbers = tuple(map(evaluate_integer, arguments))
        if category == "UINT":
            parameters.append(TemplateParameter(category, name, numbers[0], _expand_uint_values(*numbers[1:])))
        else:
            parameters.append(TemplateParameter(category, name, 1 if category == "BOOL" else 8, numbers))
    return tuple(parameters)


def encode_key(parameters: Sequence[TemplateParameter], values: Sequence[int]) -> int:
    """Return the tiling key for `values`. The first parameter has the lowest bits."""
    if len(values) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise InputError(f"GET_TPL_TILING_KEY requires {len(parameters)} values ({names}), got {len(values)}")
    key = 0
    for parameter, value in reversed(list(zip(parameters, values, strict=True))):
        if not parameter.allows_value(value):
            raise InputError(
                f"GET_TPL_TILING_KEY got {parameter.name} = {value}, "
                f"and ASCENDC_TPL_ARGS_DECL lists only {', '.join(map(str, parameter.values))}"
            )
        key = key << parameter.bit_count | parameter.encode_value(value)
    return key


def decode_key(parameters: Sequence[TemplateParameter], key: int) -> list[int]:
    """Return the value of each of `parameters` in the tiling key `key`."""
    values = []
    remaining_bits = key
    for parameter in parameters:
        remaining_bits, bit_field = divmod(remaining_bits, 1 << parameter.bit_count)
        if (value := parameter.decode_value(bit_field)) is None:
            break
        values.append(value)
    if remaining_bits or len(values) < len(parameters):
        raise InputError(
            f"the tiling function chose the key {key}, which encodes no template arguments that "
            "ASCENDC_TPL_ARGS_DECL declares; compute the key with GET_TPL_TILING_KEY"
        )
    return values


def find_selection(text: str, parameters: Sequence[TemplateParameter], values: Sequence[int]) -> dict[str, str]:
    """Find the first ASCENDC_TPL_ARGS_SEL in `text` that allows `values`.

    Return its other settings, by the keys KERNEL_TYPE, TILING_STRUCT and DETERMINISTIC.
    """
    for selection in re.split(r"ASCENDC_TPL_ARGS_SEL\b", text)[1:]:
        constraints = []
        settings = {}
        for call in _MACRO_CALL.finditer(selection):
            category = call[1]
            arguments = split_arguments(selection, call.end())
            if category in ("KERNEL_TYPE", "TILING_STRUCT", "DETERMINISTIC"):
                settings[category] = ", ".join(arguments)
            else:
                numbers = tuple(map(evaluate_integer, arguments[1:]))
                allowed_values = _expand_uint_values(*numbers) if category == "UINT" else numbers
                constraints.append(TemplateParameter(category, arguments[0], 0, allowed_values))
        if all(constraint.allows_value(value) for constraint, value in zip(constraints, values, strict=False)):
            return settings
    listing = ", ".join(f"{parameter.name} = {value}" for parameter, value in zip(parameters, values, strict=True))
    raise InputError(f"the tiling function chose {listing}, and ASCENDC_TPL_SEL lists no such kernel")
