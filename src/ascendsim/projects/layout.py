"""Finds an operator project's sources, include directories and repository."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ascendsim.host_api.architectures import OTHER_CHIPS
from ascendsim.projects.file_index import FileIndex
from ascendsim.projects.third_party import find_checkouts, get_kernel_include_directories, resolve_third_party_directory
from ascendsim.support.errors import InputError
lazy from ascendsim.projects.cmake import operator_cmake

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_NOT_HOST_CODE = re.compile(r"(?:^|/)(?:op_api/|tests?/|aclnn_|fallback_|\.)")
_COMMON_DIRECTORIES = ("common/inc", "common/include", "utils/inc")
_COMMON_SUBDIRECTORIES = ("", "op_api", "common", "external", "op_host", "kernel")
# Of opbase only op_common is used. Its opdev/ and aclnn/ headers are the runtime's, which has to be the simulator's.
_OPBASE_HOST_DIRECTORIES = [
    f"{top}/{part}" for top in ("include", "pkg_inc") for part in ("", "op_common", "op_common/op_host")
]


def to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def is_same_name(first: str, second: str) -> bool:
    """Compare two names without case and underscores, so that RmsNorm equals rms_norm."""
    return first.replace("_", "").lower() == second.replace("_", "").lower()


@dataclass(frozen=True)
class Project:
    """The directory of one or more operators, with the user's build options."""

    directory: Path
    root: Path  # of its repository
    extra_include_dirs: tuple[Path, ...] = ()
    defines: tuple[tuple[str, object], ...] = ()
    third_party: Path | None = None  # a directory of checkouts that take precedence over the repository's own

    def _list_host_sources(self, for_other_chips: bool) -> list[Path]:
        host_directory = self.directory / "op_host"
        names = {path: path.relative_to(host_directory).as_posix() for path in sorted(host_directory.rglob("*"))}
        return [
            path
            for path, name in names.items()
            if path.suffix in SOURCE_SUFFIXES and not _NOT_HOST_CODE.search(name)
            if bool(OTHER_CHIPS.search(name)) == for_other_chips
        ]

    @property
    def host_sources(self) -> list[Path]:
        """The host sources for the simulated chips. A project without op_host/ lists them in npu_op_code_gen."""
        if (self.directory / "op_host").is_dir():
            return self._list_host_sources(for_other_chips=False)
        calls = self._find_command_arguments("npu_op_code_gen")
        return [self.directory / name for arguments in calls for name in arguments.get("SRC", [])]

    @property
    def graph_sources(self) -> list[Path]:
        """The inference sources in op_graph/, where some projects keep mainly their InferDataType function."""
        sources = sorted(self.directory.glob("op_graph/*.cpp"))
        return [path for path in sources if "infer" in path.stem.replace(self.directory.name, "")]

    @property
    def other_chips_sources(self) -> list[Path]:
        """The host sources whose path marks them for a chip that is not simulated."""
        return self._list_host_sources(for_other_chips=True)

    @functools.cached_property
    def commands(self) -> list[tuple[str, list[str]]]:
        """The name and arguments of each command in the project's CMake files."""
        return operator_cmake.list_commands(self.directory, self.root)

    @functools.cached_property
    def third_party_checkouts(self) -> dict[str, Path]:
        """The checkout directory of each dependency that was found, by name: "opbase", "ops-tensor", "catlass"."""
        return find_checkouts(self.root, self.third_party)

    def _find_command_arguments(self, *names: str) -> Iterator[dict[str, list[str]]]:
        """Yield the arguments, grouped by keyword, of each CMake command that has one of `names`."""
        return (operator_cmake.group_arguments(arguments) for name, arguments in self.commands if name in names)

    @functools.cached_property
    def dependencies(self) -> list[Project]:
        """The operators and shared directories whose host code this project's build links."""
        calls = self._find_command_arguments("add_all_modules_sources", "add_modules_sources")
        names = [name for arguments in calls for name in arguments.get("DEPENDENCIES", []) if name.isidentifier()]
        paths = [path for name in names for path in (self.directory.parent / name, *self.root.glob(f"*/{name}"))]
        for command, arguments in self.commands:
            if command == "set" and arguments[:1] == [f"{self.directory.name}_depends"]:
                paths += [self.root / path for path in arguments[1:]]
        return [replace(self, directory=path) for path in dict.fromkeys(paths) if (path / "op_host").is_dir()]

    @functools.cached_property
    def file_index(self) -> FileIndex:
        return FileIndex(self.root)

    def _list_declared_include_directories(self) -> list[Path]:
        return [
            Path(argument)
            for name, arguments in self.commands
            if name.endswith("include_directories")
            for argument in arguments
            if os.path.isabs(argument)
        ]

    def _list_third_party_host_directories(self) -> list[Path]:
        """Host code includes opbase's host headers, and the tiling structs of every library's kernels."""
        checkouts = self.third_party_checkouts
        opbase = [checkouts["opbase"] / part for part in _OPBASE_HOST_DIRECTORIES] if "opbase" in checkouts else []
        return [*opbase, *get_kernel_include_directories(checkouts)]

    def list_include_directories(self, side: str) -> list[Path]:
        """Return the include path for the sources in `side`, which is "op_host" or "op_kernel"."""
        paths = [self.directory / name for name in (side, "", "op_host", "op_kernel")]
        if side == "op_host":
            paths += self._list_declared_include_directories()
        paths.append(self.root)
        paths += [self.root / common / part for common in _COMMON_DIRECTORIES for part in _COMMON_SUBDIRECTORIES]
        if side == "op_host":
            paths.append(self.root / "common/stub/op_tiling")  # declarations of the toolkit's tuning banks
            paths += self._list_third_party_host_directories()
        return list(dict.fromkeys([*self.extra_include_dirs, *filter(Path.is_dir, paths)]))

    def find_kernel_source(self, *names: str) -> Path:
        """Return the source in op_kernel/ that matches the earliest of `names`, or else the only source."""
        kernel_directory = next(filter(Path.is_dir, (self.directory / "op_kernel", self.directory)))
        if (kernel_directory / names[0]).is_file():
            return kernel_directory / names[0]
        sources = [
            path
            for path in kernel_directory.rglob("*")
            if path.suffix in SOURCE_SUFFIXES and not OTHER_CHIPS.search(path.relative_to(kernel_directory).as_posix())
        ]
        sources.sort(key=lambda path: (len(path.parts), path))
        matches = [path for name in names for path in sources if is_same_name(path.stem, Path(name).stem)]
        if matches or len(sources) == 1:
            return (matches or sources)[0]
        raise InputError(f"{kernel_directory} has no {next(filter(None, names))}.cpp, the file with the kernel's entry")


def is_project(directory: Path) -> bool:
    """Check for op_host/ and op_kernel/, or else for a CMakeLists.txt that names host code and kernels."""
    if (directory / "op_host").is_dir():
        return (directory / "op_kernel").is_dir()
    command_names = {name for name, _ in Project(directory, directory).commands}
    return {"npu_op_code_gen", "npu_op_kernel_sources"} <= command_names


def _has_common_headers(directory: Path) -> bool:
    return any((directory / name).is_dir() for name in _COMMON_DIRECTORIES)


def _find_root(directory: Path) -> Path:
    """Return the nearest ancestor that appears to be the root of an operator repository, or else `directory`."""
    for candidate in (directory, *directory.parents):
        has_shared_build = _has_common_headers(candidate) and (candidate / "cmake").is_dir()
        if has_shared_build or any((candidate / name).exists() for name in (".git", "build.sh")):
            return candidate
    return next(filter(_has_common_headers, directory.parents), directory)


def _explain_invalid_project(path: Path) -> str:
    """Say why `path` is not a project, and what to pass instead."""
    if not path.exists():
        return "no such directory"
    if not path.is_dir():
        return "it is a file; give the directory that contains op_host/ and op_kernel/"
    if is_project(path.parent):
        return f"give its parent directory, {path.parent}"
    if (path / "op_kernel_aicpu").is_dir() and not (path / "op_kernel").is_dir():
        return "its kernel is for the AI CPU (op_kernel_aicpu/), and only AI Core kernels are simulated"
    candidates = sorted(match.parent for depth in ("*", "*/*") for match in path.glob(f"{depth}/op_kernel"))
    if projects := list(filter(is_project, candidates)):
        return f"it contains {len(projects)} of them; give one, such as {projects[0]}"
    if (path / "op_api").is_dir() or (path / "op_host").is_dir():
        return "it has no op_kernel/, so its kernel is another operator's or is not published; load that operator"
    return "it needs op_host/ and op_kernel/. For a kernel without host code, use ascendsim.load or `ascendsim run`"


def find_project(
    directory: str | os.PathLike[str],
    include_dirs: tuple[Path, ...] = (),
    defines: tuple[tuple[str, object], ...] = (),
    third_party: str | os.PathLike[str] | None = None,
) -> Project:
    """Return the project in `directory`, or raise an error that says why there is none."""
    path = Path(directory).resolve()
    if not is_project(path):
        raise InputError(f"{directory} is not an operator project: {_explain_invalid_project(path)}")
    return Project(path, _find_root(path), include_dirs, defines, resolve_third_party_directory(third_party))
