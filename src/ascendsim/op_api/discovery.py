"""Finds the operator projects of a program, and their aclnn functions, by scanning source text.

A function is identified by the name of its second phase, such as aclnnAdd.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ascendsim.chips import Chip
from ascendsim.compiler import include_scanner
from ascendsim.compiler.driver import BuildOptions
from ascendsim.host_api.architectures import OTHER_CHIPS
from ascendsim.projects import layout
from ascendsim.projects.layout import Project

_FIRST_PHASE_NAME = r"\b(aclnn\w+)GetWorkspaceSize\b"
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")


class FunctionParameter(NamedTuple):
    type_name: str  # without `const` or `*`
    name: str


def _read_without_comments(files: Sequence[Path]) -> str:
    return "\n".join(_COMMENT.sub("", file.read_text("utf-8", "replace")) for file in files)


def find_referenced_functions(files: Sequence[Path]) -> set[str]:
    """Return the aclnn functions that `files` call, declare or define."""
    return set(re.findall(_FIRST_PHASE_NAME, _read_without_comments(files)))


def find_defined_functions(files: Sequence[Path]) -> set[str]:
    return set(re.findall(_FIRST_PHASE_NAME + r"\s*\([^;{]*\{", _read_without_comments(files)))


def find_hand_written_files(project: Project, suffix: str) -> list[Path]:
    """Return the files of the project's hand-written op_api that end in `suffix`, except those for other chips."""
    patterns = (f"op_api/**/*{suffix}", f"op_host/op_api/**/*{suffix}", f"op_host/aclnn_*{suffix}")
    files = (path for pattern in patterns for path in sorted(project.directory.glob(pattern)))
    return [path for path in files if not OTHER_CHIPS.search(path.relative_to(project.directory).as_posix())]


def _parse_parameter(declaration: str) -> FunctionParameter:
    without_attributes = re.sub(r"\[\[.*?]]", "", declaration)
    identifiers = re.findall(r"\b(?!const\b)\w+", without_attributes)
    return FunctionParameter(identifiers[0], identifiers[-1])


def read_signatures(project: Project) -> dict[str, tuple[FunctionParameter, ...]]:
    """Return the phase 1 parameters of each hand-written function, without the final workspaceSize and executor."""
    code = _read_without_comments(find_hand_written_files(project, ".cpp"))
    return {
        name: tuple(map(_parse_parameter, parameter_list.split(",")[:-2]))
        for name, parameter_list in re.findall(_FIRST_PHASE_NAME + r"\s*\(([^;{]*)\)\s*\{", code)
    }


def has_kernel_for(project: Project, chip: Chip) -> bool:
    """Return whether `project` may have a kernel for `chip`. In doubt, return True.

    This scans the text, because host code that is only for other chips often cannot be built.
    """
    code = _read_without_comments(project.host_sources).lower()
    if f'"{chip.series.name}"' in code:
        return True
    # The chip is ruled out only if every AddConfig call names its chip with a string literal.
    first_characters = set(re.findall(r"addconfig\s*\(\s*(.)", code))
    return "op_add" in code and first_characters != {'"'}


def list_program_files(build_options: BuildOptions) -> list[Path]:
    """Return the sources of a program and the headers that they include."""
    sources = [Path(source).absolute() for source in build_options.sources]
    include_directories = [Path(directory) for directory in build_options.include_dirs]
    return include_scanner.list_included_files(filter(Path.is_file, sources), include_directories)


def _find_enclosing_project(source: Path) -> Path | None:
    return next(filter(layout.is_project, source.resolve().parents), None)


def find_projects(build_options: BuildOptions, project_directories: Sequence[Path], chip: Chip) -> list[Project]:
    """Return the projects in `project_directories` and, if the program uses aclnn, those that contain its sources."""
    include_directories = tuple(Path(directory).resolve() for directory in build_options.include_dirs)
    defines = tuple(build_options.defines.items())
    projects = {}
    for directory in project_directories:
        project = layout.find_project(directory, include_directories, defines)
        projects[project.directory] = project

    candidates = dict.fromkeys(_find_enclosing_project(Path(source)) for source in build_options.sources)
    enclosing_directories = [directory for directory in candidates if directory and directory not in projects]
    if enclosing_directories and find_referenced_functions(list_program_files(build_options)):
        for directory in enclosing_directories:
            project = layout.find_project(directory, include_directories, defines)
            if has_kernel_for(project, chip):
                projects[directory] = project
            else:
                soc_name = chip.series.name
                print(f"ascendsim: {directory} has no kernel for {soc_name}, so it is not used", file=sys.stderr)
    return list(projects.values())
