"""The cache of compiled code: what invalidates it, and what does not."""

import importlib.util
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ascendsim.engine import dispatch
from ascendsim.isa.enums import RoundMode
from ascendsim.jit import loader, units
from ascendsim.jit.attributes import get_referenced_names, get_symbol_name
from ascendsim.support import cache

CALLER = """
from ascendsim.jit.attributes import exported
from ascendsim.engine.probe_callee import Pair, scale
from ascendsim.jit.primitives import struct_at

@exported
def compute(address: int) -> int:
    return scale(struct_at(Pair, address).value)
"""
CALLEE = """
from ascendsim.support.struct_layout import Struct, define_layout

FACTOR = 2

@define_layout
class Pair(Struct):
    value: int
    other: int

def scale(value: int) -> int:
    return value * FACTOR
"""
# Prints the result of the compiled function for the words (10, 100), and the number of units that it had to compile.
PROGRAM = """
import ctypes
from ascendsim.support import build_events
from ascendsim.engine import probe_caller
from ascendsim.jit import loader

counts = []
class Counter(build_events.BuildObserver):
    def wrap_compilation(self, description, step_count):
        counts.append(step_count)
        return super().wrap_compilation(description, step_count)
build_events.add_observer(Counter())
words = (ctypes.c_int64 * 2)(10, 100)
print(loader.get_native_function(probe_caller.compute)(ctypes.addressof(words)), sum(counts))
"""


def test_edit_in_another_module_recompiles_the_caller(tmp_path):
    # The compiler's worker processes must find the two modules too, so they are added at interpreter start-up.
    (tmp_path / "sitecustomize.py").write_text(
        f"import ascendsim.engine\nascendsim.engine.__path__.append({str(tmp_path)!r})\n"
    )
    (tmp_path / "probe_caller.py").write_text(CALLER)
    environment = os.environ | {
        "ASCENDSIM_CACHE": str(tmp_path / "cache"),
        "PYTHONPATH": os.pathsep.join([str(cache.PACKAGE_DIRECTORY.parent), str(tmp_path)]),
    }

    def run_with_callee(source):
        (tmp_path / "probe_callee.py").write_text(source)
        for bytecode_file in tmp_path.glob("__pycache__/probe_callee.*"):
            bytecode_file.unlink()
        output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
        return tuple(map(int, output.split()))

    assert run_with_callee(CALLEE) == (20, 1)
    assert run_with_callee("# A comment moves every line.\n" + CALLEE) == (20, 0)
    assert run_with_callee(CALLEE.replace("value * FACTOR", "value + FACTOR")) == (12, 1)
    assert run_with_callee(CALLEE.replace("FACTOR = 2", "FACTOR = 3")) == (30, 1)
    assert run_with_callee(CALLEE.replace("value: int\n    other: int", "other: int\n    value: int")) == (200, 1)


def test_numba_version_is_in_the_cache_key(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "__init__.py"))
    keys = set()
    for version in ("0.68.0", "0.68.1"):
        (tmp_path / "_version.py").write_text(f"version = {version!r}")
        keys.add(loader._get_cache_key.__wrapped__())
    assert len(keys) == 2


def test_cache_key_does_not_import_numba():
    program = "import sys; from ascendsim.jit import loader; loader._get_cache_key(); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_referenced_names_include_those_with_extended_arguments():
    constants = {f"CONSTANT_{index}": index for index in range(300)}
    namespace = dict(constants)
    exec(f"def add_all(): return {' + '.join(constants)}", namespace)
    assert get_referenced_names(namespace["add_all"]) == constants


def test_cache_key_pattern_without_a_match_raises():
    with pytest.raises(FileNotFoundError, match="moved_package"):
        cache.compute_source_digest("support/cache.py", "moved_package/*.py")


def make_identity(mode):
    def identity(value: int) -> int:
        return value

    return identity


def test_symbol_is_the_same_for_an_enum_argument_and_its_integer():
    symbols = set()
    for mode in (RoundMode.CAST_RINT, int(RoundMode.CAST_RINT)):
        (function,) = units.get_exported_functions.__wrapped__(units.Unit(f"{__name__}:make_identity", (mode,)))
        symbols.add(get_symbol_name(function))
    assert len(symbols) == 1


def test_missing_symbol_raises_an_error(monkeypatch):
    loader.get_code_address(dispatch.execute_instruction)
    monkeypatch.setattr(loader, "get_symbol_name", lambda function: "absent_symbol")
    with pytest.raises(RuntimeError, match="no symbol absent_symbol"):
        loader.get_code_address(dispatch.execute_instruction)
