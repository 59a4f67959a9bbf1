"""The worker process that compiles units. Each request and each response is one line of JSON.

Numba types and lowers each function separately, with its optimizer off and its calls left as symbols. LLVM then
optimizes the whole unit once, which is several times faster than optimizing each caller with its callees again.
"""

import functools
import inspect
import json
import re
import sys
import traceback
from enum import IntEnum
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba

from ascendsim.jit import structs, units
from ascendsim.jit.attributes import get_attribute, get_referenced_names, get_symbol_name, iterate_reachable
from ascendsim.support import cache

IR_TYPES = {float: "float", bool: "i1", None: "void"}
# Lane loads and lane stores are declared never to alias, so that in-place loops are vectorized. The engine's callers
# of element loops must keep that true.
LANE_TBAA_METADATA = """
!0 = !{!"lanes"}
!1 = !{!"source", !0, i64 0}
!2 = !{!"destination", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
"""


def _get_numba_signature(function: FunctionType) -> Any:
    *parameters, result = map(structs.to_numba_type, inspect.get_annotations(function).values())
    return result(*parameters)


def _convert_global(value: Any) -> Any:
    """Return the object that replaces the global `value` when Numba compiles a function that refers to it."""
    if isinstance(value, FunctionType):
        return getattr(structs, value.__name__) if get_attribute(value, "intrinsic") else _get_external_function(value)
    if isinstance(value, type) and issubclass(value, IntEnum):
        constants = ModuleType(value.__name__)
        constants.__dict__.update({name: int(member) for name, member in value.__members__.items()})
        return constants
    return int(value) if isinstance(value, IntEnum) else value


class _ExternalFunction:
    """A function that Numba types by its annotations, and calls by its symbol."""

    def __init__(self, function: FunctionType) -> None:
        llvm.add_symbol(get_symbol_name(function), 1)  # Numba links what it compiles, although that copy never runs
        self._numba_type_ = structs.declare_external(get_symbol_name(function), _get_numba_signature(function))


_get_external_function = functools.cache(_ExternalFunction)


def _get_ir_signature(function: FunctionType) -> tuple[str, list[str]]:
    """Return the result type of `function` and its parameter declarations, in LLVM IR."""
    *parameters, (result_type, _) = [
        (IR_TYPES.get(annotation, "i64"), name) for name, annotation in function.__annotations__.items()
    ]
    return result_type, [f"{ir_type} %{name}" for ir_type, name in parameters]


def _format_definition(function: FunctionType, body: str) -> str:
    """Return the LLVM IR that defines the symbol of `function` with `body`."""
    result_type, parameters = _get_ir_signature(function)
    attributes = ""
    if get_attribute(function, "always_inline"):
        attributes = "alwaysinline"
    elif get_attribute(function, "cold"):
        attributes = "noinline cold"
    return f'define {result_type} @"{get_symbol_name(function)}"({", ".join(parameters)}) {attributes} {{\n{body}\n}}\n'


def _assemble_function(function: FunctionType) -> Any:
    """Return the LLVM module of a `@from_llvm_ir` function, with declarations of the LLVM intrinsics that it calls."""
    body = get_attribute(function, "llvm_ir").replace(";", "\n")
    declarations = set()
    for result_type, name, arguments in re.findall(r"call (\w+) (@llvm[\w.]+)\((.*)\)", body):
        argument_types = re.sub(r" [^ ,]+(?=,|$)", "", arguments)
        declarations.add(f"declare {result_type} {name}({argument_types})\n")
    return llvm.parse_assembly(_format_definition(function, body) + "".join(declarations) + LANE_TBAA_METADATA)


def _format_wrapper(function: FunctionType, numba_symbol: str) -> str:
    """Return the LLVM IR of a wrapper with the C calling convention around the function `numba_symbol`.

    Numba returns its result through a pointer, and represents a bool as a byte.
    """
    result_type, parameters = _get_ir_signature(function)
    body = ["%.result = alloca i64", "%.error = alloca ptr"]
    arguments = ["ptr %.result", "ptr %.error"]
    for parameter in parameters:
        ir_type, _, name = parameter.partition(" %")
        if ir_type == "i1":
            body.append(f"%.{name} = zext {parameter} to i8")
            arguments.append(f"i8 %.{name}")
        else:
            arguments.append(parameter)
    callee = f'i32 @"{numba_symbol}"({", ".join(arguments)})'
    body.append(f"call {callee}")
    if result_type == "void":
        body.append("ret void")
    elif result_type == "i1":
        body += ["%.byte = load i8, ptr %.result", "%.value = icmp ne i8 %.byte, 0", "ret i1 %.value"]
    else:
        body += [f"%.value = load {result_type}, ptr %.result", f"ret {result_type} %.value"]
    return _format_definition(function, "\n".join(body)) + f"declare {callee}"


@functools.cache
def _lower_function(function: FunctionType) -> Any:
    """Return `function` as an LLVM module, under its symbol and with the C calling convention."""
    if get_attribute(function, "llvm_ir"):
        return _assemble_function(function)
    names = {name: _convert_global(value) for name, value in get_referenced_names(function).items()}
    cells = tuple(CellType(names[name]) for name in function.__code__.co_freevars)
    clone = FunctionType(function.__code__, names | {"__name__": function.__module__}, closure=cells)
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    (compiled,) = numba.njit(_get_numba_signature(function), error_model="numpy", **options)(clone).overloads.values()
    module = llvm.parse_assembly(compiled.library.get_llvm_str().replace(" nsw ", " "))  # integers wrap
    module.link_in(llvm.parse_assembly(_format_wrapper(function, compiled.fndesc.mangled_name)))
    module.get_function(compiled.fndesc.mangled_name).linkage = "internal"
    return module


def compile_unit(roots: list[FunctionType]) -> bytes:
    """Return an optimized object file that exports the functions `roots`."""
    machine = units.create_target_machine()
    module = llvm.parse_assembly("")
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    for function in iterate_reachable(roots):
        if function in roots or not (get_attribute(function, "exported") or get_attribute(function, "libc")):
            module.link_in(_lower_function(function), preserve=True)
    exported_symbols = set(map(get_symbol_name, roots))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in exported_symbols:
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = True
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def serve_requests() -> None:
    """Compile each requested unit to its path. Respond with null, or with the traceback of the failure."""
    for line in sys.stdin:
        (name, arguments), object_path = json.loads(line)
        try:
            object_code = compile_unit(units.get_exported_functions(units.Unit(name, tuple(arguments))))
            with cache.publish_atomically(Path(object_path)) as temporary_path:
                temporary_path.write_bytes(object_code)
            print("null", flush=True)
        except Exception:
            print(json.dumps(traceback.format_exc()), flush=True)


if __name__ == "__main__":
    serve_requests()
