"""Finds the host sources outside a project that it needs.

A repository's own build links the host code of all its operators into one library. Building that much for one operator
would take minutes, so the sources are searched as text for the operator's registrations and for undefined symbols.
"""

import functools
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ascendsim.host_api.architectures import get_other_chip_name
from ascendsim.projects.layout import SOURCE_SUFFIXES, Project

_SHARED_HOST_SOURCE = re.compile(r"(?:^|/)(?:op_host/|op_tiling/|op_graph/[^/]*infer|common/|utils/)")
_NOT_HOST_SOURCE = re.compile(r"(?:^|/)(?:op_api/|op_kernel\w*/|framework/|third_party/|aclnn_|fallback)")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//.*|/\*[\s\S]*?\*/')
_MACRO_CALL = re.compile(r'(?m)^[ \t]*([A-Z][A-Z0-9_]+)\s*\(\s*"?(\w+)')
_REGISTRATION_MACRO = re.compile(r"OP_ADD|\w*IMPL_OP\w*|\w*REGISTER\w*TEMPLATE\w*|REGISTER_OP_AICORE_CONFIG")
_OTHER_MACRO = re.compile(r"\w*(?:LOG|ERR|CHECK)\w*|OP_TYPE_REGISTER|REG_OP|OP_END_FACTORY_REG")
_FUNCTION_BODY = r"\s*(?:<[^;{}()]*>\s*)?\((?:[^;{}]|\{\})*\)[\s\w]*(?:(?::|->)[^;{}]*)?\{"
_TUNING_REGISTRIES = Path(__file__).with_name("tuning_registries.cpp")
TILING_MACROS = frozenset({"IMPL_OP_OPTILING", "IMPL_OP"})
INFERENCE_MACROS = frozenset({"IMPL_OP_INFERSHAPE", "IMPL_OP"})


def _split_qualified_name(symbol: str) -> list[str]:
    """Split the demangled `symbol` into its scopes and its own name, without parameters and template arguments."""
    text = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::", "", symbol)
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return text.partition("(")[0].split()[-1].split("::")


class SourceSearch:
    """Text searches over the host sources of the repository and the opbase checkout of `project`."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._read_text = functools.cache(functools.partial(Path.read_text, encoding="utf-8", errors="replace"))

    def _read_code(self, source: Path) -> str:
        return _COMMENT.sub(r"\1", self._read_text(source))

    @functools.cached_property
    def _repository_sources(self) -> list[Path]:
        paths = self._project.file_index.list_relative_paths(SOURCE_SUFFIXES)
        paths = [path for path in paths if _SHARED_HOST_SOURCE.search(path) and not _NOT_HOST_SOURCE.search(path)]
        return [source for path in paths if (source := self._project.root / path).is_file()]

    @functools.cached_property
    def _checkout_sources(self) -> list[Path]:
        checkout = self._project.third_party_checkouts.get("opbase")
        return sorted(checkout.glob("src/op_common/**/*.cpp")) if checkout else []

    def get_other_chip(self, source: Path) -> str | None:
        """Name the chip that the path of `source` marks it for, unless that is a simulated one."""
        for base in (self._project.directory, self._project.root):
            if source.is_relative_to(base):
                return get_other_chip_name(source.relative_to(base).as_posix())
        return None

    def list_macro_calls(self, sources: Iterable[Path]) -> set[tuple[str, str]]:
        """Return the (macro, first argument) of the statements in `sources` that may register an operator's code."""
        calls = {call for source in sources for call in _MACRO_CALL.findall(self._read_code(source))}
        return {call for call in calls if _REGISTRATION_MACRO.fullmatch(call[0]) or not _OTHER_MACRO.fullmatch(call[0])}

    def is_other_chips_tiling(self, source: Path) -> bool:
        """Check whether `source` registers a tiling function, and is in a directory that only another chip builds."""
        has_tiling = any(macro == "IMPL_OP_OPTILING" for macro, _ in self.list_macro_calls([source]))
        return has_tiling and bool(self.get_other_chip(source.parent))

    def has_registration(self, source: Path, operators: Collection[str]) -> bool:
        """Check whether `source` calls a registration macro, or a repository's own macro for one of `operators`."""
        calls = self.list_macro_calls([source])
        return any(_REGISTRATION_MACRO.fullmatch(macro) or argument in operators for macro, argument in calls)

    def list_operators(self, sources: Iterable[Path]) -> list[str]:
        """Return the sorted names of the operators that `sources` define."""
        return sorted(argument for macro, argument in self.list_macro_calls(sources) if macro == "OP_ADD")

    def _measure_distance(self, source: Path) -> int:
        """Count the directories from the project up to the nearest one that holds `source`."""
        directory = self._project.directory
        return len(directory.parts) - len(Path(os.path.commonpath([source, directory])).parts)

    def _is_in_same_name_project(self, source: Path, operator: str) -> bool:
        """Check whether `source` belongs to another project that defines an operator of the same name."""
        directory = next((parent.parent for parent in source.parents if parent.name in ("op_host", "op_graph")), None)
        if directory in (None, self._project.directory):
            return False
        return operator in self.list_operators(directory.glob("op_host/**/*.cpp"))

    def find_registering_sources(self, own_sources: Collection[Path]) -> list[Path]:
        """Find the other sources that register functions or tiling templates for the operators of `own_sources`.

        Sources of declared dependencies always count. Any other source counts only if it has an operator's tiling or
        inference function and no nearer one does, and a source for another chip is the last choice.
        """
        selected: list[Path] = []
        own_registrations = self.list_macro_calls(own_sources)
        shared = [source for other in self._project.dependencies for source in other.host_sources]
        for operator in self.list_operators(own_sources):
            selected += self._filter_registering(shared, operator)
            for macros, setter in ((TILING_MACROS, "SetTiling"), (INFERENCE_MACROS, "SetInferShape")):
                expected = {(macro, operator) for macro in macros}
                if expected & (own_registrations | self.list_macro_calls(selected)):
                    continue
                if any(re.search(rf"\b{setter}\s*\(", self._read_code(source)) for source in own_sources):
                    continue
                candidates = self._filter_registering(self._repository_sources, operator)
                candidates.sort(key=lambda path: (bool(self.get_other_chip(path)), self._measure_distance(path)))
                selected += [path for path in candidates if expected & self.list_macro_calls([path])][:1]
        return [source for source in dict.fromkeys(selected) if source not in own_sources]

    def _filter_registering(self, sources: Iterable[Path], operator: str) -> list[Path]:
        return [
            source
            for source in sources
            if operator in self._read_text(source)
            and any(name == operator for _, name in self.list_macro_calls([source]))
            and not self._is_in_same_name_project(source, operator)
        ]

    def may_define(self, source: Path, symbol: str) -> bool:
        """Check whether the text of `source` appears to define the demangled `symbol`."""
        *scopes, name = _split_qualified_name(symbol)
        text = self._read_text(source)
        if name not in text:
            return False
        if symbol.startswith(("vtable for ", "typeinfo for ", "VTT for ")):
            return bool(re.search(rf"\b{re.escape(name)}(?:<[^;{{}}]*>)?::~?\w+{_FUNCTION_BODY}", text))
        if not all(scope in text for scope in scopes[-1:]):
            return False
        own_name = rf"(?<![\w~]){re.escape(name)}"
        if "(" in symbol:
            pattern = rf"(?m)^(?:__attribute__\(\(.*?\)\))?[^\n;(=]*?{own_name}{_FUNCTION_BODY}"
        else:  # an indented variable is a local or a member, and `extern` without an initializer only declares
            pattern = rf"(?m)^(?![ \t]|extern\b[^=\n{{]*;)[^\n;(=]*?{own_name}\s*(?:\[[^\]]*\]\s*)*[={{(;]"
        return bool(re.search(pattern, self._read_code(source)))

    def returns_status(self, source: Path, symbol: str) -> bool:
        """Check whether `source` declares the demangled function `symbol` with the result type ge::graphStatus."""
        name = re.escape(_split_qualified_name(symbol)[-1])
        return bool(re.search(rf"\bgraphStatus\s+(?:[\w:<>, ]*::)?{name}\s*[(<]", self._read_code(source)))

    def find_defining_sources(self, symbol: str, headers: Collection[Path]) -> list[Path]:
        """Find the sources that appear to define the demangled `symbol`, the most probable first.

        Those are the sources of the project, its dependencies and opbase, and those that go with the `headers` in use.
        """
        project = self._project
        directories = {project.directory, *(other.directory for other in project.dependencies)}
        directories |= {header.parent for header in headers if header.is_relative_to(project.root)} - {project.root}
        stems = {header.stem for header in headers}

        def rank_source(source: Path) -> tuple[bool, bool, bool, int]:
            is_related = not directories.isdisjoint(source.parents) or source in self._checkout_sources
            has_header = source.stem in stems
            is_other_chip = bool(self.get_other_chip(source))
            return not (is_related or has_header), is_other_chip, not has_header, self._measure_distance(source)

        companions = [
            source
            for stem in sorted({header.stem for header in headers if header.is_relative_to(project.root)})
            for source in project.file_index.find_by_name(f"{stem}.cpp")
            if "op_kernel" not in source.parts
        ]
        sources = [*project.other_chips_sources, *self._checkout_sources, *self._repository_sources, *companions]
        matches = [source for source in dict.fromkeys(sources) if self.may_define(source, symbol)]
        if not matches:  # a macro may expand to the definition
            matches = [source for source in companions if _split_qualified_name(symbol)[-1] in self._read_text(source)]
        matches.sort(key=rank_source)
        return [*matches, _TUNING_REGISTRIES] if symbol.startswith("tuningtiling::") else matches
