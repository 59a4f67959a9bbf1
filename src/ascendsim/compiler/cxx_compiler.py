"""Finds the host's C++ compiler, and runs it with the flags that simulated kernels require."""

import functools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendsim.compiler import breakpoints
from ascendsim.compiler.build_errors import BuildError, LinkError, format_build_failure
from ascendsim.support.errors import InputError

_COMMON_FLAGS = (
    "-std=c++17 -O1 -fPIC -w -fwrapv -fno-strict-aliasing -ffp-contract=off -fsigned-char -U_FORTIFY_SOURCE -pthread"
)
_GCC_FLAGS = "-g1 -gdwarf-4 -fpermissive -Wno-narrowing -fno-gnu-unique -fmax-errors=5 -fno-ipa-icf -finline-functions"
_CLANG_FLAGS = (
    "-gline-tables-only -gdwarf-4 -Wno-c++11-narrowing -fms-extensions -fdelayed-template-parsing -ferror-limit=5 "
    "-fno-optimize-sibling-calls"
)
_HIGH_OPTIMIZATION_FLAGS = frozenset({"-O2", "-O3", "-Os"})
# The line of a finding comes from a return address, so calls must be neither merged nor turned into jumps.
_GCC_CALL_PRESERVING_FLAGS = ("-fno-optimize-sibling-calls", "-fno-crossjumping", "-fno-tree-tail-merge")
# The first alternative is the wording of GNU ld, and the second that of LLD.
_UNDEFINED_SYMBOL = re.compile(r"(?m)undefined reference to [`'](.+)'$|undefined (?:hidden )?symbol: (.+)$")


@dataclass(frozen=True)
class Compiler:
    """An installed g++ or clang++."""

    command: tuple[str, ...]
    version: str  # the output of --version and the executable's modification time, for cache keys

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    @property
    def flags(self) -> list[str]:
        return f"{_COMMON_FLAGS} {_CLANG_FLAGS if self.is_clang else _GCC_FLAGS}".split()

    def run(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        """Run the compiler with `arguments` and return its standard output. Raise BuildError if it fails."""
        result = subprocess.run([*self.command, *self.flags, *arguments], input=stdin, capture_output=True)
        if result.returncode != 0:
            raise BuildError(format_build_failure(result.stderr.decode(errors="replace")))
        return result.stdout

    def link(self, *arguments: str | Path) -> None:
        """Run the linker through the compiler driver with `arguments`. Raise LinkError if it fails."""
        command = [*self.command, *self.flags, *arguments]
        result = subprocess.run(command, capture_output=True, env={**os.environ, "LC_ALL": "C"})
        if result.returncode != 0:
            diagnostics = result.stderr.decode(errors="replace")
            symbols = {gnu or lld for gnu, lld in _UNDEFINED_SYMBOL.findall(diagnostics)}
            raise LinkError(format_build_failure(diagnostics), sorted(symbols))

    def compile_preprocessed(self, preprocessed: bytes, flags: Sequence[str], target: Path) -> None:
        """Compile the C++ text `preprocessed` into the object file `target`."""
        language = "c++-cpp-output"
        text = preprocessed
        if self.is_clang:
            if "-g" in flags:
                flags = [*flags, "-fstandalone-debug"]  # otherwise gdb finds no members in tensors
        else:
            if _HIGH_OPTIMIZATION_FLAGS.intersection(flags):
                flags = [*_GCC_CALL_PRESERVING_FLAGS, *flags]
            if "-O0" in flags:
                assembly = self.run("-S", *flags, "-dA", "-x", language, "-", "-o", "-", stdin=text)
                language = "assembler"
                text = breakpoints.insert_breakpoint_nops(assembly)
                flags = ["-g0"]
        self.run("-c", *flags, "-x", language, "-", "-o", target, stdin=text)


@functools.cache
def _search_compiler(requested_command: str, search_path: str) -> Compiler:
    """Find `requested_command`, or else g++ or clang++. `search_path` is PATH, which is only a key of the cache."""
    for candidate in [requested_command] if requested_command else ["g++", "clang++"]:
        program, *options = [candidate] if shutil.which(candidate) else shlex.split(candidate)
        if path := shutil.which(program):
            result = subprocess.run([path, *options, "--version"], capture_output=True, text=True, errors="replace")
            return Compiler((path, *options), f"{result.stdout} {os.stat(path).st_mtime_ns}")
    if requested_command:
        problem = f"CXX names the compiler {requested_command!r}, which was not found"
    else:
        problem = "no C++ compiler was found"
    raise InputError(f"{problem}; install g++ or clang++, or set CXX")


def _get_requested_command() -> str:
    return os.environ.get("CXX", "").strip()


def find_compiler() -> Compiler:
    """Return the compiler that CXX names, or else g++, or else clang++."""
    return _search_compiler(_get_requested_command(), os.environ.get("PATH", ""))


def find_fallback_compiler() -> Compiler | None:
    """Return clang++ if it is installed and g++ was chosen by default.

    CANN's compiler is based on clang, and kernels use some of its extensions that g++ rejects.
    """
    if _get_requested_command() or find_compiler().is_clang or not shutil.which("clang++"):
        return None
    return _search_compiler("clang++", os.environ.get("PATH", ""))
