"""Compilation units. Each is cached as one object file: a module's exported functions, or one element loop."""

import ctypes
import functools
import importlib
import json
import os
from collections.abc import Callable
from enum import IntEnum
from types import FunctionType
from typing import Any, NamedTuple, get_args

import llvmlite.binding as llvm

from ascendsim.jit.attributes import get_attribute, get_referenced_names, get_symbol_name, iterate_reachable
from ascendsim.support import cache
from ascendsim.support.struct_layout import Struct


class Unit(NamedTuple):
    """The identity of a unit. For an element loop, `arguments` are passed to its factory."""

    name: str  # a module's full name, or `module:factory` for an element loop
    arguments: tuple[int | str, ...] = ()


@functools.cache
def get_exported_functions(unit: Unit) -> list[FunctionType]:
    """Return the functions that `unit` exports."""
    name, _, factory = unit.name.partition(":")
    module = importlib.import_module(name)
    if factory:
        element_loop: FunctionType = getattr(module, factory)(*unit.arguments)
        # The closures of one factory share a name, so a symbol includes the unit and the function's index in it.
        # The worker process receives the unit as JSON, and must derive the same symbols, even from an IntEnum.
        unit_key = cache.compute_digest(json.dumps(unit))[:12]
        for index, function in enumerate(iterate_reachable([element_loop])):
            if "<" in function.__qualname__ and not get_attribute(function, "symbol_suffix"):
                function.__dict__["symbol_suffix"] = f".{unit_key}.{index}"
        return [element_loop]
    values = (value for value in vars(module).values() if isinstance(value, FunctionType))
    return [value for value in values if get_attribute(value, "exported") and value.__module__ == module.__name__]


def get_unit(function: Callable[..., Any]) -> Unit:
    return Unit(function.__module__)


def find_dependencies(unit: Unit) -> set[Unit]:
    """Return the other units whose exported functions `unit` calls directly."""
    return {
        get_unit(function)
        for function in iterate_reachable(get_exported_functions(unit))
        if get_attribute(function, "exported")
    } - {unit}


@functools.cache
def _describe_type(annotation: Any) -> str:
    """Return a description of everything in the type `annotation` that compiled code can depend on."""
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        fields = [
            (name, field.offset, field.is_inline, _describe_type(field.type))
            for name, field in annotation.members.items()
        ]
        return cache.compute_digest(repr(fields), str(ctypes.sizeof(annotation)))
    if isinstance(annotation, type) and issubclass(annotation, IntEnum):
        return repr(annotation.__members__)
    return repr([_describe_type(item) for item in get_args(annotation)] or annotation)


@functools.cache
def _describe_function(function: FunctionType, with_body: bool) -> str:
    """Return a description of the signature of `function` and, if `with_body`, of its code and constants."""
    parts = [get_symbol_name(function), vars(function), *map(_describe_type, function.__annotations__.values())]
    if with_body:
        code = function.__code__
        parts += [code.co_code, code.co_consts, code.co_names]
        for value in get_referenced_names(function).values():
            if isinstance(value, FunctionType):
                parts.append(get_symbol_name(value))
            elif isinstance(value, type):
                parts.append(_describe_type(value))
            else:
                parts.append(value)
    return repr(parts)


def compute_fingerprint(unit: Unit) -> str:
    """Return a key that changes with the code, constants and struct layouts of `unit`, and with nothing else."""
    roots = get_exported_functions(unit)
    descriptions = (
        _describe_function(function, function in roots or not get_attribute(function, "exported"))
        for function in iterate_reachable(roots)
    )
    return cache.compute_digest(*descriptions)


@functools.cache
def get_target_cpu() -> tuple[str, str]:
    """Return the name and features of the CPU to compile for: the host's, unless ASCENDSIM_CPU names another."""
    if name := os.environ.get("ASCENDSIM_CPU"):
        return name, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def create_target_machine() -> Any:
    """Return an LLVM target machine for the target CPU."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = get_target_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=2, reloc="pic", codemodel="small")
