"""Run-time numbers. As in pyasc, each has a fixed-width type, and a result has the type of the left operand."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from ascendsim.asc.core_context import CURRENT_ISSUER
from ascendsim.asc.datatypes import DataType, int32
from ascendsim.findings.message import Message


def _report_warning(text: str, hint: str, value: float, dtype: DataType) -> None:
    """In a kernel, report a warning. `text` is a template over `value` and `dtype`."""
    if issuer := CURRENT_ISSUER.get():
        issuer.report_finding(Message("invalid-scalar-operation", text, hint, value=str(value), dtype=dtype.name))


def _divide_toward_zero(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


# Operators are identified by the names of their special methods, without the underscores.
_FLOAT_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv")
}
_INTEGER_DIVISIONS: dict[str, Callable[[int, int], int]] = {
    "truediv": _divide_toward_zero,
    "floordiv": _divide_toward_zero,
    "mod": lambda a, b: a - b * _divide_toward_zero(a, b),
}
_INTEGER_OPERATORS = ("add", "sub", "mul", "lshift", "rshift", "and", "or", "xor", *_INTEGER_DIVISIONS)


def _get_method_name(operator_name: str, is_reflected: bool) -> str:
    return f"__r{operator_name}__" if is_reflected else f"__{operator_name}__"


def _get_integer_operator(operator_name: str, is_reflected: bool) -> Callable[[int, int], int]:
    """Return a function of a special method's `self` and `other` that computes the result as a Python `int`."""
    if operator_name not in _INTEGER_DIVISIONS:
        return getattr(int, _get_method_name(operator_name, is_reflected))  # type: ignore[no-any-return]
    divide = _INTEGER_DIVISIONS[operator_name]
    if is_reflected:
        return lambda a, b: divide(int(b), int(a))
    return lambda a, b: divide(int(a), int(b))


class RuntimeNumber:
    """The base class of run-time numbers. Each `dtype` has a generated subclass."""

    __slots__ = ()
    dtype: ClassVar[DataType]

    def cast(self, dtype: DataType) -> Any:
        """Convert this number to `dtype`."""
        return number(self, dtype)


class RuntimeInteger(RuntimeNumber, int):
    """An integer for which `/` and `//` round toward zero, and results wrap around on overflow."""

    __slots__ = ()

    def ceildiv(self, other: int) -> RuntimeInteger:
        """Divide by `other` and round up."""
        return type(self)(-(-int(self) // int(other)))

    def __neg__(self) -> int:
        return self * -1


class RuntimeFloat(RuntimeNumber, float):
    """A floating-point number whose results are rounded to its `dtype`."""

    __slots__ = ()

    def __neg__(self) -> float:
        return self * -1


def _create_integer_method(dtype: DataType, operator_name: str, is_reflected: bool) -> Callable[[Any, Any], Any]:
    """Create a special method that wraps its result to `dtype`, and warns of signed overflow and of lost fractions."""
    compute = _get_integer_operator(operator_name, is_reflected)
    minimum = dtype.wrap_integer(1 << (dtype.bits - 1)) if dtype.is_signed() else 0
    limit = minimum + (1 << dtype.bits)
    warns_of_overflow = minimum != 0 and operator_name != "lshift"

    def apply_operator(self: Any, other: Any) -> Any:
        if not isinstance(other, int):
            if not isinstance(other, float):
                return NotImplemented
            if not other.is_integer():
                hint = "convert the integer first with .cast(asc.float32)."
                _report_warning("{value} loses its fraction in arithmetic with a run-time {dtype}", hint, other, dtype)
            other = int(other)
        result = compute(self, other)
        if not minimum <= result < limit:
            if warns_of_overflow:
                hint = "widen the left operand with .cast(asc.int64)."
                _report_warning("the result, {value}, overflows {dtype}", hint, result, dtype)
            result = dtype.wrap_integer(result)
        return type(self)(result)

    return apply_operator


def _create_float_method(dtype: DataType, operator_name: str, is_reflected: bool) -> Callable[[Any, Any], Any]:
    """Create a special method that rounds its operands and result to `dtype`. Division by zero follows IEEE 754."""
    compute = _FLOAT_OPERATORS[operator_name]
    is_division = operator_name == "truediv"

    def apply_operator(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        left = float(self)
        right = float(number(other, dtype))
        if is_reflected:
            left, right = right, left
        if is_division and not right:
            return number(left * math.copysign(math.inf, right), dtype)
        return number(compute(left, right), dtype)

    return apply_operator


@functools.cache
def _get_number_class(dtype: DataType) -> Any:
    """Return the class of the run-time numbers of `dtype`."""
    is_float = dtype.is_float()
    create_method = _create_float_method if is_float else _create_integer_method
    methods = {
        _get_method_name(operator_name, is_reflected): create_method(dtype, operator_name, is_reflected)
        for operator_name in (_FLOAT_OPERATORS if is_float else _INTEGER_OPERATORS)
        for is_reflected in (False, True)
    }
    base = RuntimeFloat if is_float else RuntimeInteger
    return type(dtype.name, (base,), {"__slots__": (), "dtype": dtype, **methods})


def number(value: Any, dtype: DataType) -> Any:
    """Round or wrap `value` to `dtype`, and return it as a run-time number."""
    converted = dtype.decode(dtype.encode(value)) if dtype.is_float() else dtype.wrap_integer(int(value))
    return _get_number_class(dtype)(converted)


def convert_result(value: Any, dtype: DataType) -> Any:
    """Return an instruction's result as a run-time number in a jit kernel, and unchanged elsewhere."""
    issuer = CURRENT_ISSUER.get()
    return _get_number_class(dtype)(value) if issuer and issuer.typed else value


class RuntimeRange(Sequence[Any]):
    """The replacement for `range` in a kernel. Iteration yields run-time int32 values."""

    def __init__(self, *bounds: int) -> None:
        self._range = range(*bounds)

    def __iter__(self) -> Iterator[Any]:
        issuer = CURRENT_ISSUER.get()
        return map(_get_number_class(int32), self._range) if issuer and issuer.typed else iter(self._range)

    def __len__(self) -> int:
        return len(self._range)

    def __getitem__(self, index: Any) -> Any:
        return self._range[index]


def ceildiv(x: int, y: int) -> int:
    """Divide `x` by `y` and round up."""
    return x.ceildiv(y) if isinstance(x, RuntimeInteger) else -(-x // int(y))
