"""Loads units from the cache. Worker processes compile the units that are not cached."""

import atexit
import ctypes
import functools
import importlib.util
import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ascendsim.jit import units
from ascendsim.jit.attributes import get_symbol_name
from ascendsim.jit.units import Unit
from ascendsim.support import build_events, cache

MAX_WORKER_COUNT = 4
_METH_O = 8  # CPython's flag for a function that takes one argument

_lock = threading.RLock()
_loaded_units: set[Unit] = set()
_symbol_addresses: dict[str, int] = {}
_library_indices = itertools.count()
_method_definitions: list[ctypes.Structure] = []  # kept alive, because built-in functions point to them
_idle_workers: list[subprocess.Popen[str]] = []
os.register_at_fork(after_in_child=_idle_workers.clear)


def _read_numba_version() -> bytes:
    """Return the file that holds Numba's version. Importing Numba, or reading its metadata, would slow every start."""
    spec = importlib.util.find_spec("numba")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'numba'", name="numba")
    return Path(spec.origin).with_name("_version.py").read_bytes()


@functools.cache
def _get_cache_key() -> str:
    """Return a key for everything, other than a unit's own code, that determines its object file."""
    sources = cache.compute_source_digest("jit/*.py")
    return cache.compute_digest(sources, _read_numba_version(), llvmlite.__version__, *units.get_target_cpu())


@functools.cache
def _get_linker() -> Any:
    # JITLink maps an object's sections together. MCJIT maps them separately, so they can be over 2 GiB apart, which
    # overflows the 32-bit offsets of the small code model and aborts the process.
    return llvm.create_lljit_compiler(units.create_target_machine(), use_jit_link=True)


def _start_worker() -> subprocess.Popen[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {
        "NUMBA_OPT": "0",
        "PYTHONPATH": os.pathsep.join([str(cache.PACKAGE_DIRECTORY.parent), *sys.path[1:]]),
    }
    command = [sys.executable, "-P", "-m", "ascendsim.jit.compiler"]
    pipe = subprocess.PIPE
    # In its own session, the worker does not receive Ctrl-C. It exits when its standard input closes.
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment, start_new_session=True)


@atexit.register
def _stop_workers() -> None:
    while _idle_workers:
        with _idle_workers.pop() as worker:
            worker.kill()


def _compile_in_worker(unit: Unit, object_path: Path) -> None:
    """Compile `unit` to `object_path` in an idle or a new worker process."""
    try:
        worker = _idle_workers.pop()
    except IndexError:
        worker = _start_worker()
    assert worker.stdin and worker.stdout
    print(json.dumps([unit, str(object_path)]), file=worker.stdin, flush=True)
    response = worker.stdout.readline()
    if not response:
        raise RuntimeError(f"the JIT compiler exited with status {worker.wait()} while compiling {unit}")
    _idle_workers.append(worker)
    if error_traceback := json.loads(response):
        raise RuntimeError(f"cannot compile {unit}:\n{error_traceback}")


def _find_required_units(requested: Iterable[Unit]) -> list[Unit]:
    """Return the `requested` units and their transitive dependencies, without those that are already loaded."""
    required = [unit for unit in dict.fromkeys(requested) if unit not in _loaded_units]
    for unit in required:
        required.extend(sorted(units.find_dependencies(unit) - _loaded_units - set(required)))
    return required


def compile_units(requested: Iterable[Unit]) -> list[tuple[Unit, Path]]:
    """Compile the `requested` units and their dependencies into the cache, and return each with its object file.

    Units that are already loaded are omitted.
    """
    required = _find_required_units(requested)
    directory = cache.get_directory("engine", _get_cache_key())
    paths = [
        (unit, directory / f"{unit.name.replace(':', '.')}-{units.compute_fingerprint(unit)}.o") for unit in required
    ]
    missing = [(unit, path) for unit, path in paths if not path.exists()]
    if missing:
        pool = ThreadPoolExecutor(min(MAX_WORKER_COUNT, os.cpu_count() or 1))
        try:
            with build_events.track_compilation("compiling the engine for this CPU, once", len(missing)) as advance:
                for _ in pool.map(lambda job: _compile_in_worker(*job), missing):
                    advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return paths


def _link_library(objects: list[tuple[Unit, Path]]) -> None:
    """Link `objects` as one library, because units can call each other, and record the exported addresses."""
    builder = llvm.JITLibraryBuilder().add_current_process()
    for symbol_name, address in _symbol_addresses.items():
        builder.import_symbol(symbol_name, address)
    symbol_names = [get_symbol_name(function) for unit, _ in objects for function in units.get_exported_functions(unit)]
    for symbol_name in symbol_names:
        builder.export_symbol(symbol_name)
    for _, path in objects:
        builder.add_object_file(path)
    library = builder.link(_get_linker(), f"library{next(_library_indices)}")
    library.detach()  # never unloaded
    _symbol_addresses.update({symbol_name: library[symbol_name] for symbol_name in symbol_names})
    _loaded_units.update(unit for unit, _ in objects)


def load_units(requested: Iterable[Unit]) -> None:
    """Link the `requested` units and their dependencies into this process."""
    with _lock:
        if missing := [unit for unit in requested if unit not in _loaded_units]:
            _link_library(compile_units(missing))


def get_code_address(target: Unit | Callable[..., Any]) -> int:
    """Load an element loop's unit or an exported function, and return the address of its code."""
    function: Any = units.get_exported_functions(target)[0] if isinstance(target, Unit) else target
    load_units([target if isinstance(target, Unit) else units.get_unit(function)])
    symbol_name = get_symbol_name(function)
    if symbol_name not in _symbol_addresses:
        raise RuntimeError(f"the compiled code has no symbol {symbol_name}")
    return _symbol_addresses[symbol_name]


@functools.cache
def get_native_function(function: Callable[..., Any]) -> Callable[..., int]:
    """Return a Python callable for the exported `function`. It takes integers and addresses, and releases the GIL."""
    parameters = [ctypes.c_void_p] * function.__code__.co_argcount
    return ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(get_code_address(function))


class _MethodDef(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


@functools.cache
def get_builtin_function(function: Callable[[int, int], int]) -> Callable[[int], int]:
    """Return the exported `function`, which takes and returns Python objects, as a built-in function.

    A call through ctypes would take longer than most instructions do.
    """
    definition = _MethodDef(function.__name__.encode(), get_code_address(function), _METH_O)
    _method_definitions.append(definition)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(("PyCFunction_NewEx", ctypes.pythonapi))
    return create(ctypes.addressof(definition), None, None)  # type: ignore[no-any-return]
