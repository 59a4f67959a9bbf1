"""`ascendsim doctor`: checks the tools and settings that ascendsim depends on."""

import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from typing import NamedTuple
lazy from importlib import metadata

import typer

from ascendsim.runtime.device import Device
from ascendsim.support import cache
from ascendsim.support.errors import InputError
lazy from ascendsim.compiler import build_errors, cxx_compiler
lazy from ascendsim.debugger import gdb_launcher

# For each package manager: its install command, and its package names where they differ from Debian's.
_PACKAGE_MANAGERS = {
    "apt-get": ("sudo apt-get install", {}),
    "dnf": ("sudo dnf install", {"g++": "gcc-c++", "clangd": "clang-tools-extra"}),
    "yum": ("sudo yum install", {"g++": "gcc-c++", "clangd": "clang-tools-extra"}),
    "zypper": ("sudo zypper install", {"g++": "gcc-c++", "clangd": "clang-tools"}),
    "pacman": ("sudo pacman -S", {"g++": "gcc", "clangd": "clang"}),
}
_SUPPORT_NOTE_BY_MACHINE = {"x86_64": "", "aarch64": " (expected to work, but not tested)"}
# Uses the newest compiler features that the headers need.
_PROBE_SOURCE = b"#include <optional>\nstatic_assert(__builtin_bit_cast(int, 0.0f) == 0 && !std::optional<int>());\n"


class _Check(NamedTuple):
    """One line of the report."""

    name: str
    describe: Callable[[], str]  # raises InputError if the requirement is not met
    needed_for: str = ""  # the only feature that needs it; empty if `ascendsim run` does
    debian_package: str = ""
    python_package: str = ""


def _get_install_command(check: _Check) -> str | None:
    """Return the command that installs the subject of `check` on this machine, if a package provides it."""
    if check.python_package:
        return f"pip install {check.python_package}"
    if not check.debian_package:
        return None
    command, package_names = _PACKAGE_MANAGERS[next(filter(shutil.which, _PACKAGE_MANAGERS), "apt-get")]
    return f"{command} {package_names.get(check.debian_package, check.debian_package)}"


def _get_first_line(text: str) -> str:
    return text.partition("\n")[0]


def _run_tool(*command: str) -> str:
    """Return the standard output of `command`. Raise InputError if it is missing or fails."""
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except OSError:
        raise InputError(f"{command[0]} was not found") from None
    if result.returncode != 0:
        raise InputError(f"{command[0]} failed: {_get_first_line(result.stderr.strip())}")
    return result.stdout


def _describe_tool(name: str) -> str:
    return f"{_get_first_line(_run_tool(name, '--version'))} ({shutil.which(name)})"


def _describe_platform() -> str:
    machine = platform.machine()
    if platform.system() != "Linux" or machine not in _SUPPORT_NOTE_BY_MACHINE:
        raise InputError(f"{platform.system()} on {machine} is not supported; use Linux or WSL")
    return f"Linux on {machine}{_SUPPORT_NOTE_BY_MACHINE[machine]}, Python {platform.python_version()}"


def _describe_compiler() -> str:
    compiler = cxx_compiler.find_compiler()
    description = f"{compiler.version.splitlines()[0]} ({' '.join(compiler.command)})"
    try:
        compiler.run("-fsyntax-only", "-x", "c++", "-", stdin=_PROBE_SOURCE)
    except build_errors.BuildError:
        raise InputError(f"the compiler must be g++ 11, clang++ 14 or later, got {description}") from None
    return description


def _describe_binutils() -> str:
    if missing := [name for name in ("addr2line", "objcopy", "ar") if not shutil.which(name)]:
        raise InputError(f"{', '.join(missing)} not found")
    return _describe_tool("addr2line")


def _describe_debugger() -> str:
    debugger = gdb_launcher.get_gdb_command()[0]
    _run_tool(debugger, "-nx", "-batch", "-ex", "python import gdb")  # fails if gdb was built without Python
    return _describe_tool(debugger)


def _describe_cache() -> str:
    directory = cache.get_directory()
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"cannot write in {directory}: {error.strerror}; set ASCENDSIM_CACHE") from None
    return f"{directory}, with {shutil.disk_usage(directory).free / 2**30:.1f} GiB free"


def _describe_chip() -> str:
    device = Device()
    chip = device.chip
    cores = f"{chip.cube_cores} cube and {chip.vector_cores} vector cores"
    return f"{chip.name} (the default for --soc): {cores}, on {device.get_host_thread_count()} host threads"


def _describe_python_package(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        raise InputError(f"{name} is not installed") from None


def _describe_cmake() -> str:
    hint = "" if os.environ.get("ASCENDSIM_PYTHON") else '; first run: eval "$(ascendsim env)"'
    return _describe_tool("cmake") + hint


_CHECKS = (
    _Check("ascendsim", lambda: str(cache.PACKAGE_DIRECTORY)),
    _Check("platform", _describe_platform),
    _Check("chip", _describe_chip),
    _Check("cache", _describe_cache),
    _Check("compiler", _describe_compiler, debian_package="g++"),
    _Check("binutils", _describe_binutils, debian_package="binutils"),
    _Check("debugger", _describe_debugger, "run --debug", debian_package="gdb"),
    _Check("CMake", _describe_cmake, "CMake projects", debian_package="cmake"),
    _Check("clangd", lambda: _describe_tool("clangd"), "editor support", debian_package="clangd"),
    _Check("pytest", lambda: _describe_python_package("pytest"), "pytest --ascendsim", python_package="pytest"),
    _Check("PyTorch", lambda: _describe_python_package("torch"), "tests that use torch_npu", python_package="torch"),
)


def check_installation() -> None:
    """Report the compiler, debugger, cache and chip in use, and how to install missing tools."""
    is_usable = True
    for check in _CHECKS:
        try:
            print(f"ok       {check.name:10} {check.describe()}")
        except InputError as error:
            if check.needed_for:
                print(f"optional {check.name:10} {error}; needed only for {check.needed_for}")
            else:
                print(f"PROBLEM  {check.name:10} {error}")
                is_usable = False
            if install_command := _get_install_command(check):
                print(f"{'':19} {install_command}")
    raise typer.Exit(0 if is_usable else 1)
