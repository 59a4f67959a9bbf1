"""Linkage and inlining attributes of compiled functions, and their call graph.

A function that is not `@exported` is compiled into each unit that calls it.
"""

import functools
import opcode
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

_LOAD_GLOBAL = opcode.opmap["LOAD_GLOBAL"]
_EXTENDED_ARG = opcode.opmap["EXTENDED_ARG"]


def _set_attributes[F: Callable[..., Any]](function: F, **attributes: object) -> F:
    function.__dict__.update(attributes)
    return function


def exported[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` once, in its module's unit. Other units and Python can call it."""
    return _set_attributes(function, exported=True)


def cold[F: Callable[..., Any]](function: F) -> F:
    """Never inline `function`, so that the common path of its callers stays short."""
    return _set_attributes(function, cold=True)


def always_inline[F: Callable[..., Any]](function: F) -> F:
    """Inline `function` at every call within a unit."""
    return _set_attributes(function, always_inline=True)


def from_libc[F: Callable[..., Any]](function: F) -> F:
    """Declare the C function with the name of `function`."""
    return _set_attributes(function, libc=True)


def intrinsic[F: Callable[..., Any]](function: F) -> F:
    """Declare a function that is generic over struct types. `jit.structs` implements it under the same name."""
    return _set_attributes(function, intrinsic=True)


def from_llvm_ir[F: Callable[..., Any]](body: str) -> Callable[[F], F]:
    """Define a function by `body`: LLVM IR statements, separated by semicolons, with parameters written as %name."""
    return lambda function: _set_attributes(function, llvm_ir=body, always_inline=True)


def get_attribute(function: FunctionType, name: str) -> Any:
    """Return the attribute `name` that a decorator of this module set on `function`, or None."""
    return function.__dict__.get(name)


def get_symbol_name(function: FunctionType) -> str:
    """Return the linker symbol of `function`."""
    if get_attribute(function, "libc"):
        return function.__name__
    return f"{function.__module__}.{function.__qualname__}" + (get_attribute(function, "symbol_suffix") or "")


@functools.cache
def _find_global_names(code: CodeType) -> list[str]:
    """Return the names that `code` loads as globals. Decoding it with `dis` would slow every start."""
    names = []
    high_bits = 0
    bytecode = code.co_code
    for operation, low_bits in zip(bytecode[::2], bytecode[1::2], strict=True):
        if operation == _EXTENDED_ARG:
            high_bits = (high_bits | low_bits) << 8
            continue
        if operation == _LOAD_GLOBAL:
            names.append(code.co_names[(high_bits | low_bits) >> 1])  # bit 0 is a flag for calls
        high_bits = 0
    return names


def get_referenced_names(function: FunctionType) -> dict[str, Any]:
    """Return the globals and closure variables that the code of `function` refers to, with their values."""
    code = function.__code__
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    global_values = {
        name: function.__globals__[name] for name in _find_global_names(code) if name in function.__globals__
    }
    return global_values | dict(zip(code.co_freevars, cells, strict=True))


def iterate_reachable(roots: list[FunctionType]) -> Iterator[FunctionType]:
    """Yield `roots` and their transitive callees. The search stops at exported functions of other units."""
    visited = set(roots)
    stack = list(roots)
    while stack:
        function = stack.pop()
        yield function
        if function in roots or not get_attribute(function, "exported"):
            for value in get_referenced_names(function).values():
                if isinstance(value, FunctionType) and not get_attribute(value, "intrinsic") and value not in visited:
                    visited.add(value)
                    stack.append(value)
