"""Links a project's host code with the shared sources that it needs, and with traps for the code of other chips."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendsim.compiler import cxx_compiler
from ascendsim.compiler.build_errors import LinkError
from ascendsim.loader import build_metadata
from ascendsim.projects.host_code import host_compiler
from ascendsim.projects.host_code.source_search import SourceSearch
from ascendsim.projects.layout import Project
from ascendsim.support import cache
from ascendsim.support.build_events import pause_timeout
from ascendsim.support.errors import InputError, UnsupportedChipError

LINK_FLAGS = ("-shared", "-Wl,-Bsymbolic,--no-undefined,--gc-sections,--wrap=printf,--no-demangle")
GUARD_SOURCE = Path(__file__).with_name("guard.cpp")
MAX_CANDIDATE_COUNT = 4  # of sources that are compiled to find one symbol
_VTABLE_SLOT_COUNT = 256
_CLASS_DATA_PREFIXES = ("_ZTV", "_ZTI")  # of the mangled names of virtual tables and type information


@dataclass(frozen=True)
class LinkedLibrary:
    """A host library that is built and not yet loaded."""

    path: Path
    omitted_errors: list[InputError]  # why sources that nothing refers to were omitted


def _link_objects(objects: Sequence[Path]) -> Path:
    library = (
        cache.get_directory("builds") / f"{cache.compute_digest(*LINK_FLAGS, *(path.stem for path in objects))}.so"
    )
    if not library.exists():
        with cache.publish_atomically(library) as temporary_path:
            cxx_compiler.find_compiler().link(*LINK_FLAGS, *objects, "-o", temporary_path)
    return library


def _list_symbols(object_path: Path, selection: str) -> set[str]:
    """Return the global symbols of an object. `selection` is nm's option for the defined or the undefined ones."""
    return set(build_metadata.run_binutils_tool("nm", selection, "--extern-only", "-j", object_path).splitlines())


def _compile_traps(messages: Mapping[str, str]) -> Path:
    """Compile a definition for each symbol in `messages`. Calling it, or any method through it, reports its message."""
    lines = ['extern "C" void ascendsim_reject_other_chip(const char* message);']
    for index, (symbol, message) in enumerate(sorted(messages.items())):
        lines.append(f"static void trap{index}() {{ ascendsim_reject_other_chip({json.dumps(message)}); }}")
        if symbol.startswith(_CLASS_DATA_PREFIXES):
            slots = ", ".join([f"trap{index}"] * _VTABLE_SLOT_COUNT)
            lines.append(f'extern "C" {{ __attribute__((weak)) void (*{symbol}[])() = {{0, 0, {slots}}}; }}')
        else:
            lines.append(f'extern "C" __attribute__((weak)) void {symbol}() {{ trap{index}(); }}')
    return host_compiler.compile_preprocessed(Path("traps.cpp"), "\n".join(lines).encode())


class HostLinker:
    """Collects the objects of one project's host library."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._search = SourceSearch(project)
        self._objects: dict[Path, Path] = {}  # by source, for every source that compiled
        self._errors: dict[Path, InputError] = {}  # by source, for every other
        self._headers: dict[Path, set[Path]] = {}  # by source
        self._list_symbols = functools.cache(_list_symbols)
        self._linked_sources: list[Path] = []
        self._trap_messages: dict[str, str] = {}  # by symbol

    def _compile_sources(self, sources: Sequence[Path]) -> None:
        pending = [path for path in dict.fromkeys(sources) if path not in self._objects and path not in self._errors]
        for source, result in zip(pending, host_compiler.compile_host_sources(self._project, pending), strict=True):
            if isinstance(result, InputError):
                self._errors[source] = result
            else:
                self._headers[source] = host_compiler.list_included_headers([result[0]])
                self._objects[source] = result[1]

    def _defines_symbol(self, source: Path, symbol: str) -> bool:
        """Compile `source`, and check whether its object defines `symbol`."""
        self._compile_sources([source])
        return source in self._objects and symbol in self._list_symbols(self._objects[source], "--defined-only")

    def _find_referring_chip(self, symbol: str) -> str | None:
        """Name the other chip whose sources refer to `symbol`, unless a source for a simulated chip does too."""
        chip_names = [
            self._search.get_other_chip(source)
            for source in self._linked_sources
            if symbol in self._list_symbols(self._objects[source], "--undefined-only")
        ]
        return chip_names[0] if chip_names and all(chip_names) else None

    def _add_trap(self, symbol: str, description: str, chip_name: str) -> None:
        if "(" in description or symbol.startswith(_CLASS_DATA_PREFIXES):  # reading any other data cannot be trapped
            self._trap_messages[symbol] = f"{description} is for {chip_name}, which is not simulated"

    def _resolve_symbol(self, symbol: str, name: str, candidates: Sequence[Path]) -> None:
        """Add the one of `candidates` that defines `symbol`, whose demangled form is `name`, or else a trap.

        An entry to another chip's tiling, which returns a status, becomes a trap without being compiled. The rest of
        that chip's code is compiled if possible: tiling for any chip calls its predicates and creates its classes.
        """
        candidates = [source for source in candidates if source not in self._linked_sources][:MAX_CANDIDATE_COUNT]
        referring_chip = self._find_referring_chip(symbol)
        for source in candidates:
            chip_name = self._search.get_other_chip(source)
            is_skipped = chip_name and not referring_chip and self._search.returns_status(source, name)
            if not is_skipped and self._defines_symbol(source, symbol):
                self._linked_sources.insert(0, source)  # so that what it registers replaces nothing
                return
            if chip_name and (is_skipped or source in self._errors):
                self._add_trap(symbol, f"{name} in {source}", chip_name)
                break
        if symbol not in self._trap_messages and referring_chip:
            self._add_trap(symbol, f"the caller of {name}", referring_chip)
        errors = [self._errors[source] for source in candidates if source in self._errors]
        if errors and symbol not in self._trap_messages:
            raise errors[0]

    def _resolve_symbols(self, symbols: Sequence[str], initial_sources: Sequence[Path]) -> None:
        """Add definitions for `symbols`. If there is none to add, raise the error that explains why."""
        names = dict(zip(symbols, build_metadata.run_binutils_tool("c++filt", *symbols).splitlines(), strict=True))
        headers = {header for source in self._linked_sources for header in self._headers[source]}
        previous_sources = set(self._linked_sources)
        previous_trap_count = len(self._trap_messages)
        for symbol, name in names.items():
            if not any(self._defines_symbol(source, symbol) for source in {*self._linked_sources} - previous_sources):
                self._resolve_symbol(symbol, name, self._search.find_defining_sources(name, headers))
        if len(self._linked_sources) > len(previous_sources) or len(self._trap_messages) > previous_trap_count:
            return
        for source in initial_sources:
            if source in self._errors:  # it may define the symbols through a macro, which the search cannot see
                raise self._errors[source]
        listing = "".join(f"\n  undefined reference to {name}" for name in names.values())
        message = f"the build failed: neither {self._project.root} nor ascendsim's toolkit has a definition"
        raise LinkError(f"{message}:{listing}", symbols)

    def _link_sources(self, sources: Sequence[Path]) -> Path:
        self._linked_sources = [source for source in sources if source in self._objects]
        self._trap_messages = {}
        while True:
            objects = [self._objects[source] for source in self._linked_sources]
            if self._trap_messages:
                objects.append(_compile_traps(self._trap_messages))
            try:
                return _link_objects(objects)
            except LinkError as error:
                if not error.undefined_symbols:
                    raise
                undefined_symbols = error.undefined_symbols
            self._resolve_symbols(undefined_symbols, sources)

    @pause_timeout()
    def link_library(self) -> LinkedLibrary:
        """Build the project's definitions, inference and tiling.

        Repositories hold sources that their builds never compile. So a source that does not compile is an error only
        if it registers something, or if a symbol is missing without it.
        """
        own_sources = [*self._project.graph_sources, *self._project.host_sources]
        shared_sources = []
        omitted_errors: list[InputError] = []
        for source in self._search.find_registering_sources(own_sources):
            if self._search.is_other_chips_tiling(source):
                chip_name = self._search.get_other_chip(source)
                omitted_errors.append(
                    UnsupportedChipError(f"the tiling in {source} is for {chip_name}, which is not simulated")
                )
            else:
                shared_sources.append(source)
        # Of two registrations of one function the later counts, so the project's own sources come last.
        sources = [*shared_sources, *own_sources, GUARD_SOURCE]
        self._compile_sources(sources)
        operators = self._search.list_operators(own_sources)
        for source, error in self._errors.items():
            is_needed = source == GUARD_SOURCE or self._search.has_registration(source, operators)
            if is_needed and not self._search.get_other_chip(source):
                raise error
            omitted_errors.append(error)
        return LinkedLibrary(self._link_sources(sources), omitted_errors)

    @pause_timeout()
    def link_definitions(self) -> Path:
        """Build only the sources that define the project's operators."""
        sources = [
            source
            for source in self._project.host_sources
            if any(
                macro in ("OP_ADD", "REGISTER_OP_AICORE_CONFIG") for macro, _ in self._search.list_macro_calls([source])
            )
        ]
        self._compile_sources([*sources, GUARD_SOURCE])
        return self._link_sources([*sources, GUARD_SOURCE])
