"""Finds operator projects and their case files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendsim.projects import layout
from ascendsim.support.errors import InputError

PYTHON_FILES = ("tests/cases.py", "cases.py")
TABLE_PATTERNS = ("tests/**/*atk_*.json", "tests/st/**/*.csv", "tests/ttk/**/*.csv")


@dataclass(frozen=True)
class DiscoveredProject:
    """An operator project to test. A table is a case file of ATK or ops-test-kit."""

    name: str  # unique among the projects of one run
    directory: Path
    explicit_files: tuple[Path, ...] = ()  # case files from the command line, which replace the project's own
    is_one_of_several: bool = False

    @property
    def python_file(self) -> Path | None:
        """The file with the reference. If `explicit_files` are all tables, it is the project's own."""
        files = list(dict.fromkeys(path for path in self.explicit_files if path.suffix.lower() == ".py"))
        if len(files) > 1:
            raise InputError(f"an operator must have at most one Python case file, got {len(files)}")
        return next(filter(Path.is_file, [*files, *(self.directory / name for name in PYTHON_FILES)]), None)

    @property
    def table_files(self) -> list[Path]:
        if self.explicit_files:
            return [path for path in self.explicit_files if path.suffix.lower() != ".py"]
        return sorted({path for pattern in TABLE_PATTERNS for path in self.directory.glob(pattern)})

    @property
    def case_files(self) -> list[Path]:
        return [*filter(None, [self.python_file]), *self.table_files]


def _find_projects_under(root: Path) -> Iterator[Path]:
    for directory, subdirectories, _ in os.walk(root):
        if layout.is_project(Path(directory)):
            subdirectories.clear()
            yield Path(directory)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))


def discover_projects(paths: Sequence[Path], case_files: Sequence[Path]) -> list[DiscoveredProject]:
    """Return the projects of `paths`, each of which is a project, a directory of projects, or a case file in one.

    `case_files` are those of --cases, and require that there is only one project.
    """
    if missing := [file for file in case_files if not file.is_file()]:
        raise InputError(f"{missing[0]}: no such case file")
    files_by_directory: dict[Path, list[Path]] = {}
    for path in paths:
        if path.is_file() and (parent := next(filter(layout.is_project, path.resolve().parents), None)):
            files_by_directory.setdefault(parent, []).append(path)
            continue
        # If there is no project, `layout.find` raises an error that says what is missing.
        for directory in list(_find_projects_under(path)) or [layout.find_project(path).directory]:
            files_by_directory.setdefault(directory.resolve(), [])
    project_count = len(files_by_directory)
    if case_files and project_count > 1:
        raise InputError(f"--cases requires exactly one operator, but the paths contain {project_count}")
    name_counts = Counter(directory.name for directory in files_by_directory)
    return [
        DiscoveredProject(
            name=directory.name if name_counts[directory.name] == 1 else os.path.relpath(directory),
            directory=directory,
            explicit_files=(*files, *case_files),
            is_one_of_several=project_count > 1,
        )
        for directory, files in files_by_directory.items()
    ]
