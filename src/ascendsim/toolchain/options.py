"""Parses a compiler command line: the options of GCC and those of CANN's bisheng."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ascendsim import chips
from ascendsim.chips.architecture import Architecture, get_architecture
from ascendsim.headers import header_cache
from ascendsim.support.errors import InputError


class OutputKind(Enum):
    PROGRAM = auto()
    OBJECT = auto()
    SHARED_LIBRARY = auto()
    ARCHIVE = auto()


_OUTPUT_KIND_BY_OPTION = {
    "-c": OutputKind.OBJECT,
    "-dc": OutputKind.OBJECT,
    "-shared": OutputKind.SHARED_LIBRARY,
    "--shared": OutputKind.SHARED_LIBRARY,
    "-lib": OutputKind.ARCHIVE,
    "--cce-build-static-lib": OutputKind.ARCHIVE,
}
# The value is the second group or, if that is empty, the next argument.
_OPTION_WITH_VALUE = re.compile(
    r"(-isystem|-iquote|-idirafter|-include|-imacros|-Xlinker|-mllvm|-M[TQF]|-[IDULloxz]|-u$)(.*)"
)
# These control bisheng's code generator and tools, or conflict with building a C++17 shared library.
_IGNORED_OPTION = re.compile(
    r"--(sanitizer|run-mode|gcc-toolchain|cce-(res-usage|auto-sync-log|simd-vf-fusion|disable-.*-reserved-ubuf))(=.*)?"
    r"|-(f|fno-|no-|)(pic|PIC|pie|PIE)|-flto(=.*)?|-std=(c|gnu)\+\+(98|03|0x|11|1y|14)"
)
# For each pattern of unsupported options, the reason.
_UNSUPPORTED_OPTIONS = {
    "--cce-.*": "this bisheng option is not modeled",
    "-static(-pie)?": "a simulated program is always linked dynamically",
    "-Ofast|-ffast-math": "it would change the simulator's own floating-point rounding",
    "-E|-S|-MM?|-r|-fsyntax-only|-": "the inputs must be files, and the output an object, a library or a program",
}


def _format_products(architecture: Architecture) -> str:
    return " and ".join(series.product for series in architecture.series.values())


def _check_target(target: str) -> None:
    """Validate the value of --npu-arch. CMake passes an empty value if the project names no architecture."""
    architecture = get_architecture()
    expected = architecture.compiler.target
    if target not in (expected, ""):
        raise InputError(f"--npu-arch must be {expected} ({_format_products(architecture)}), got {target!r}")


def _check_simt_support() -> None:
    architecture = get_architecture()
    if not architecture.compiler.has_simt:
        raise InputError(f"--enable-simt is not supported: SIMT is not available on {_format_products(architecture)}")


def _find_unsupported_reason(argument: str) -> str | None:
    return next((reason for pattern, reason in _UNSUPPORTED_OPTIONS.items() if re.fullmatch(pattern, argument)), None)


@dataclass
class CompilerOptions:
    """A parsed command line, with the options grouped by the build step that uses them."""

    output_kind: OutputKind = OutputKind.PROGRAM
    output: Path | None = None
    flags: list[str] = field(default_factory=list)  # for every step
    preprocessor_flags: list[str] = field(default_factory=list)
    dependency_flags: dict[str, str] = field(default_factory=dict)  # -MD, -MF and related options, with their values
    inputs: list[str | Path] = field(default_factory=list)  # files and linker options, in command line order
    library_dirs: list[Path] = field(default_factory=list)
    soc: str | None = None
    auto_sync: bool = True

    @staticmethod
    def is_source(item: str | Path) -> bool:
        """Return whether `item`, one of `inputs`, is a file other than an object or a library."""
        return isinstance(item, Path) and not re.search(r"\.(o|a|so(\.\d+)*)$", item.name)

    @property
    def sources(self) -> list[Path]:
        return [Path(item) for item in self.inputs if self.is_source(item)]

    def _add_option_with_value(self, name: str, value: str) -> None:
        match name:
            case "-o":
                self.output = Path(value)
            case "-x":
                if value == "asc":
                    self.preprocessor_flags += ["-include", "ascendsim/kernel_printf.h"]
            case "-I" | "-isystem" | "-iquote" | "-idirafter":
                # The driver appends ascendsim's own headers. -isystem becomes -I, because system headers are not
                # scanned for kernels.
                if os.path.realpath(value) != os.path.realpath(header_cache.get_include_directory()):
                    self.preprocessor_flags += ["-I" if name == "-isystem" else name, os.path.abspath(value)]
            case "-include" | "-imacros":
                self.preprocessor_flags += [name, os.path.abspath(value) if os.path.exists(value) else value]
            case "-D" | "-U":
                self.preprocessor_flags += [name, value]
            case "-MT" | "-MQ" | "-MF":
                self.dependency_flags[name] = value
            case "-L":
                self.library_dirs.append(Path(value).absolute())
            case "-Xlinker":
                self.inputs.append(f"--for-linker={value}")
            case "-mllvm":  # for bisheng's code generator
                pass
            case _:  # the linker's -l, -u and -z
                self.inputs.append(name + value)

    def _add_argument(self, argument: str) -> None:
        """Add a file, or an option that is complete in one `argument`."""
        name, _, value = argument.partition("=")
        if argument in _OUTPUT_KIND_BY_OPTION:
            self.output_kind = _OUTPUT_KIND_BY_OPTION[argument]
        elif name == "--npu-arch":
            _check_target(value)
        elif argument == "--enable-simt":
            _check_simt_support()
        elif name == "--npu-soc":
            self.soc = chips.get(value).name
        elif name == "--cce-auto-sync" and value in ("", "on", "off"):
            self.auto_sync = value != "off"
        elif _IGNORED_OPTION.fullmatch(argument):
            pass
        elif reason := _find_unsupported_reason(argument):
            raise InputError(f"{argument} is not supported: {reason}")
        elif argument in ("-MD", "-MMD", "-MP"):
            self.dependency_flags[argument] = ""
        elif argument.startswith("-Wl,"):
            self.inputs.append(argument)
        elif argument.startswith("-"):
            self.flags.append(argument)
        else:
            self.inputs.append(Path(argument))


def split_arguments(text: str, origin: str) -> list[str]:
    """Split `text` as a shell does. `origin` names the option, variable or file that it came from, for errors."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot parse {origin}: {error}") from None


def expand_response_files(arguments: Iterable[str]) -> Iterator[str]:
    """Yield `arguments`, with each @FILE replaced by the arguments in that file."""
    for argument in arguments:
        if argument.startswith("@") and os.path.isfile(path := argument[1:]):
            yield from split_arguments(os.fsdecode(Path(path).read_bytes()), path)
        else:
            yield argument


def parse_options(arguments: Iterable[str]) -> CompilerOptions:
    """Parse the command line `arguments`. Raise InputError for an unsupported option or a missing value."""
    options = CompilerOptions()
    remaining = expand_response_files(arguments)
    for argument in remaining:
        # The first test keeps -lib from being parsed as -l with the value "ib".
        if argument in _OUTPUT_KIND_BY_OPTION or not (match := _OPTION_WITH_VALUE.fullmatch(argument)):
            options._add_argument(argument)
        elif value := match[2] or next(remaining, None):
            options._add_option_with_value(match[1], value)
        else:
            raise InputError(f"{argument} requires a value")
    return options
