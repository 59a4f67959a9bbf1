"""Builds the aclnn functions of projects into headers and one object file, like a CANN custom operator package.

The object file contains only the op_api, and a manifest that names the projects. Their tiling functions and kernels
are built when a program calls them.
"""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from ascendsim.chips import Chip
from ascendsim.compiler import driver
from ascendsim.loader import build_metadata
from ascendsim.op_api import discovery, generated_functions, project_registry
from ascendsim.op_api.project_registry import GeneratedFunction, Manifest
from ascendsim.projects import includes, layout
from ascendsim.projects.host_code import host_compiler
from ascendsim.projects.kernel_code.variants import save_generated_source
from ascendsim.projects.layout import Project
from ascendsim.support import cache
from ascendsim.support.build_events import pause_timeout
from ascendsim.support.errors import InputError, UnsupportedChipError

_SOURCE_DIRECTORY = Path(__file__).parent
_HEADER_ALIAS_DIRECTORIES = ("aclnn", "aclnnop", "aclnnop/level2")  # a program may include a header from any of these
_CANN_SYMBOL = re.compile(r"_ZN(4l0op|2op)")  # a mangled name in the namespace l0op or op
_PUBLIC_PREFIX = "aclnn"
_INNER_PREFIX = "aclnnInner"  # for a generated function that a hand-written one wraps


class Package(NamedTuple):
    include_directory: Path
    object_file: Path


def _merge_objects(objects: Sequence[Path]) -> Path:
    """Combine the cached `objects` into one object file. If a symbol has several definitions, the first is used."""
    target = cache.get_directory("builds") / f"{cache.compute_digest('merged', *(path.stem for path in objects))}.o"
    if not target.exists():
        with cache.publish_atomically(target) as temporary_path:
            build_metadata.run_binutils_tool("ld", "-r", "--allow-multiple-definition", *objects, "-o", temporary_path)
    return target


def _find_undefined_functions(objects: Sequence[Path]) -> dict[str, str]:
    """Return the demangled name, by symbol, of each CANN function that `objects` call and do not define."""
    merged = _merge_objects(objects)
    symbols = build_metadata.run_binutils_tool("nm", "-upj", merged).splitlines()
    names = build_metadata.run_binutils_tool("nm", "-upj", "-C", merged).splitlines()
    return {symbol: name for symbol, name in zip(symbols, names, strict=True) if _CANN_SYMBOL.match(symbol)}


def _compile_builtin_l0_ops() -> Path:
    project = Project(_SOURCE_DIRECTORY, _SOURCE_DIRECTORY)
    (result,) = host_compiler.compile_host_sources(project, [_SOURCE_DIRECTORY / "builtin_l0_ops.cpp"])
    if isinstance(result, InputError):
        raise result
    _, object_file = result
    return object_file


def _write_if_missing(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        with cache.publish_atomically(path) as temporary_path:
            temporary_path.write_bytes(os.fsencode(text))


@dataclass
class _PackageBuilder:
    """Collects the headers, object files and generated functions of one package."""

    chip: Chip
    called_functions: Collection[str] | None  # None selects all functions
    included_headers: Collection[str]  # the names of the aclnn headers that the program includes
    manifest: Manifest
    header_text_by_name: dict[str, str] = field(default_factory=dict)
    body_by_prototype: dict[str, str] = field(default_factory=dict)  # of generated functions
    objects: list[Path] = field(default_factory=list)

    def _is_any_called(self, functions: Collection[str]) -> bool:
        return self.called_functions is None or any(function in self.called_functions for function in functions)

    def _find_external_op_api(self, project: Project) -> Iterator[Path]:
        """Yield the other directories of the repository that define called functions, for an aclnn_exclude project.

        Such a project provides only a kernel. For each included header, a path with the project's name is preferred.
        """
        if not any("aclnn_exclude" in arguments for _, arguments in project.commands):
            return
        for name in self.included_headers:
            headers = includes.find_files_by_name(project, name)
            for header in sorted(headers, key=lambda path: project.directory.name not in path.parts):
                if self._is_any_called(discovery.find_defined_functions(list(header.parent.glob("*.cpp")))):
                    yield header.parent
                    break

    def _compile_op_api(self, project: Project, sources: list[Path]) -> None:
        """Compile `sources`, and the other sources of the repository that they need.

        While a CANN function is undefined, the .cpp file next to each included header is compiled too. A build error
        in such a dependency is ignored, since its functions may never be called.
        """
        directories = [self._write_headers()] if self.body_by_prototype else []
        directories += dict.fromkeys(source.parent for source in sources)
        project = replace(project, extra_include_dirs=(*project.extra_include_dirs, *directories))
        builtin_object = _compile_builtin_l0_ops()
        preprocessed_texts = []
        objects = []  # the project's own are first, so that their definitions take precedence
        attempted_sources = set(sources)
        is_required = True
        while sources:
            for result in host_compiler.compile_host_sources(project, sources):
                if not isinstance(result, InputError):
                    preprocessed_text, object_file = result
                    preprocessed_texts.append(preprocessed_text)
                    objects.append(object_file)
                elif is_required:
                    raise InputError(f"the hand-written op_api of {project.directory} cannot be built: {result}")
            headers = host_compiler.list_included_headers(preprocessed_texts)
            candidates = {header.with_suffix(".cpp") for header in headers} - attempted_sources
            attempted_sources |= candidates
            is_complete = not _find_undefined_functions([*objects, builtin_object])
            sources = [] if is_complete else sorted(filter(Path.is_file, candidates))
            is_required = False
        self.objects += [*objects, builtin_object]
        # An op_api source is at most three levels below its project, in op_host/op_api/.
        owners = {parent for path in attempted_sources for parent in path.parents[:3] if layout.is_project(parent)}
        self.manifest.sibling_projects += sorted(map(str, owners - {project.directory}))

    def _add_header(self, name: str, prototypes: Collection[str]) -> None:
        declarations = "".join(f'extern "C" aclnnStatus {prototype};\n' for prototype in prototypes)
        self.header_text_by_name[name] = f'#pragma once\n#include "aclnn/acl_meta.h"\n{declarations}'

    def _generate_functions(self, project: Project, hand_written: set[str], inner_functions: set[str]) -> None:
        """Generate the called functions of `project` that are not `hand_written`, and its `inner_functions`."""
        operators = project_registry.get_host(project).operator_names or [
            project_registry.get_planner(project, None).name
        ]
        for operator in operators:
            planner = project_registry.get_planner(project, operator)
            for prefix in _PUBLIC_PREFIX, _INNER_PREFIX:
                function = prefix + operator
                is_needed = function in inner_functions or (
                    prefix == _PUBLIC_PREFIX and self._is_any_called([function])
                )
                if function in hand_written or not is_needed:
                    continue
                try:
                    bodies = generated_functions.register_functions(
                        planner, planner.get_definition(self.chip), function
                    )
                except UnsupportedChipError:
                    if self.called_functions is None and len(operators) > 1:
                        continue  # the project's other operators may support the chip
                    raise
                self.body_by_prototype |= bodies
                self.manifest.generated.append(
                    GeneratedFunction(str(project.directory), operator, function, list(bodies))
                )
                self._add_header(f"{prefix}_{layout.to_snake_case(operator)}.h", bodies)
                if len(operators) == 1:
                    self._add_header(f"{prefix}_{project.directory.name}.h", bodies)

    def add_project(self, project: Project) -> None:
        """Add the called functions of `project`, both hand-written and generated."""
        sources = discovery.find_hand_written_files(project, ".cpp")
        headers = discovery.find_hand_written_files(project, ".h")
        if not self._is_any_called(discovery.find_defined_functions(sources)):
            for directory in self._find_external_op_api(project):
                sources = [*sources, *sorted(directory.glob("*.cpp"))]
                headers = [*sorted(directory.glob("*.h")), *headers]  # the project's own override these

        functions_by_source = {source: discovery.find_defined_functions([source]) for source in sources}
        hand_written = set[str]().union(*functions_by_source.values())
        called_sources = [path for path, names in functions_by_source.items() if names and self._is_any_called(names)]
        helper_sources = [path for path, names in functions_by_source.items() if not names]
        referenced = discovery.find_referenced_functions(called_sources) - hand_written
        inner_functions = {function for function in referenced if function.startswith(_INNER_PREFIX)}
        if inner_functions or self.called_functions is None or not hand_written.issuperset(self.called_functions):
            self._generate_functions(project, hand_written, inner_functions)
        if called_sources:
            self._compile_op_api(project, [*called_sources, *helper_sources])
            for header in headers:
                if header.name.startswith("acl"):
                    self.header_text_by_name[header.name] = f'#include "{header}"\n'
        self.manifest.hand_written += sorted(hand_written)
        self.manifest.projects.append(str(project.directory))

    def _write_headers(self) -> Path:
        """Write the headers collected so far to the cache, and return their directory."""
        root = cache.get_directory("headers", "packages") / cache.compute_digest(str(self.header_text_by_name))
        for name, text in self.header_text_by_name.items():
            _write_if_missing(root / name, text)
            for directory in _HEADER_ALIAS_DIRECTORIES:
                _write_if_missing(root / directory / name, f"#include <{name}>\n")
        return root

    def _render_source(self) -> str:
        """Return the C++ source that registers the manifest, and defines the generated functions and stubs.

        Each undefined CANN function gets a stub that reports an error, since the op_api may never call it.
        """
        manifest_literal = json.dumps(json.dumps(msgspec.to_builtins(self.manifest)))
        lines = [
            f'#include "{_SOURCE_DIRECTORY / "generated_functions.h"}"',
            f'static const bool is_registered = ascendsim::call_host("UseProjects", {manifest_literal});',
        ]
        for prototype, body in self.body_by_prototype.items():
            lines.append(f'extern "C" aclnnStatus {prototype} {{ return {body}; }}')
        undefined_functions = _find_undefined_functions(self.objects) if self.objects else {}
        for symbol, signature in undefined_functions.items():
            name = signature.partition("(")[0]
            lines.append(f'extern "C" void {symbol}() {{ ascendsim::call_host("OpApiLacks", "{name}"); }}')
        return "\n".join(lines)

    def build(self) -> Package | None:
        """Return the package, or None if no function was added."""
        if not (self.objects or self.body_by_prototype):
            return None
        source = save_generated_source(self._render_source())
        build_options = driver.BuildOptions([source], architecture=self.chip.architecture)
        (object_file,), _ = driver.compile_sources(driver.scan_sources(build_options))
        return Package(self._write_headers(), _merge_objects([object_file, *self.objects]))


def _find_included_headers(files: Sequence[Path]) -> list[str]:
    texts = (file.read_text("utf-8", "replace") for file in files)
    return sorted({name for text in texts for name in re.findall(r"\baclnn_\w+\.h", text)})


@pause_timeout()
def build_package(
    projects: Sequence[Project], chip: Chip, program_files: Sequence[Path] | None = None
) -> Package | None:
    """Build the aclnn functions of `projects`: those that `program_files` call, or all if that is None.

    Return None if there is no such function.
    """
    called_functions = None if program_files is None else discovery.find_referenced_functions(program_files)
    manifest = Manifest(
        include_dirs=[str(directory) for directory in projects[0].extra_include_dirs], defines=dict(projects[0].defines)
    )
    builder = _PackageBuilder(chip, called_functions, _find_included_headers(program_files or ()), manifest)
    for project in projects:
        builder.add_project(project)
    return builder.build()
