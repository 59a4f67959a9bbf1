"""The exceptions of a failed build, and the formatting of compiler diagnostics for them."""

import re
import shutil
from collections.abc import Sequence

from ascendsim.support import cache
from ascendsim.support.errors import InputError

MAX_DIAGNOSTIC_LINE_COUNT = 40
# The first alternative is the wording of g++, and the second that of clang++.
_UNKNOWN_API_NAME = re.compile(
    r"['‘](\w+)['’] (?:is not a member of|in namespace) ['‘]AscendC|named '(\w+)' in namespace 'AscendC"
)
_HCCL_ERROR = re.compile(r"error: .*\b(?:Mc2|Hccl)[A-Z]")
_GCC_DIALECT_ERROR = re.compile(
    "expected primary-expression|explicit specialization in non-namespace scope|internal compiler"
)
_ERROR_LOCATION = re.compile(r"(\S+:\d+):\d+: error")


class BuildError(InputError):
    """The preprocessor, the compiler or the linker failed."""


class LinkError(BuildError):
    """A link failed. `undefined_symbols` has each symbol that no input defines, as the linker printed it."""

    def __init__(self, message: str, undefined_symbols: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.undefined_symbols = tuple(undefined_symbols)


def _remove_header_notes(diagnostics: str) -> list[str]:
    """Return the lines of `diagnostics`, without the notes about ascendsim's headers and their source excerpts."""
    header_directory = str(cache.get_directory("headers"))
    lines = []
    is_skipping = False
    for line in diagnostics.splitlines():
        if not line.startswith(" "):
            is_skipping = header_directory in line and "error" not in line.replace(header_directory, "")
        if not is_skipping:
            lines.append(line)
    return lines


def _list_notes(diagnostics: str) -> list[str]:
    """Return a note for each likely cause of `diagnostics` that is a limit of the simulator."""
    names = dict.fromkeys(gcc_name or clang_name for gcc_name, clang_name in _UNKNOWN_API_NAME.findall(diagnostics))
    notes = [f"note: ascendsim does not model AscendC::{name}; see docs/coverage.md" for name in names]
    if _HCCL_ERROR.search(diagnostics):
        notes.append("note: this code communicates between chips (HCCL), which is not simulated")
    if _GCC_DIALECT_ERROR.search(diagnostics) and not shutil.which("clang++"):
        notes.append("note: this may be syntax that only clang and CANN's compiler accept; install clang++")
    return notes


def format_build_failure(diagnostics: str) -> str:
    """Return the message of a BuildError, given the compiler's standard error `diagnostics`."""
    lines = _remove_header_notes(diagnostics)[:MAX_DIAGNOSTIC_LINE_COUNT]
    return "\n".join(["the build failed:", *lines, *_list_notes(diagnostics)])


def _find_first_location(error: BuildError) -> str | None:
    match = _ERROR_LOCATION.search(str(error))
    return match[1] if match else None


def merge_build_errors(gcc_error: BuildError, clang_error: BuildError) -> BuildError:
    """Return one error for a source that both compilers rejected.

    If they stopped at different lines, one of them may only be rejecting the dialect, so both messages are kept.
    """
    if _find_first_location(gcc_error) == _find_first_location(clang_error):
        return gcc_error
    return BuildError(f"{gcc_error}\nwith clang++ too, {clang_error}")
