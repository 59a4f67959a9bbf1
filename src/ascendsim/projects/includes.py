"""Finds missing headers elsewhere in a repository, whose own build copies many directories into one include tree."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from ascendsim.chips.architecture import get_architecture
from ascendsim.compiler.build_errors import BuildError
from ascendsim.host_api.architectures import OTHER_CHIPS
from ascendsim.projects.kernel_code.kernel_targets import SIMULATED_CHIPS
from ascendsim.projects.layout import Project
from ascendsim.support import cache
from ascendsim.support.errors import InputError

_MISSING_HEADER_ERROR = re.compile(
    r"(?m)^(?P<includer>.+?):(?P<line>\d+):\d+: fatal error: "
    r"(?:(?P<gcc_name>.+): No such file or directory|'(?P<clang_name>.+)' file not found)"
)
_MAX_PARENT_DEPTH = 6  # the number of `..` components that an include name may have
_CHECKOUT_HINT = "run `ascendsim deps PATH --fetch`, or give the directory that holds a checkout in --third-party"
_REASON_BY_HEADER_PATTERN = {
    r"hccl|shmem|hcom_|moe_distribute": "it is for communication between chips (HCCL), which is not simulated",
    get_architecture().sources.unsupported_include_pattern: f"it is for the Ascend 950, and {SIMULATED_CHIPS}",
    r"atvoss": f"it is part of opbase, and for the Ascend 950; {_CHECKOUT_HINT}",
    r"aicpu|cpu_kernel": "it is for the AI CPU, and only AI Core kernels are simulated",
    r"^(catlass|tla)/": f"it is part of CATLASS; {_CHECKOUT_HINT}",
    r"^(blaze|tensor_api)/": f"it is part of ops-tensor; {_CHECKOUT_HINT}",
    r"^op_common/": f"it is part of opbase; {_CHECKOUT_HINT}",
    r"^nlohmann/": "it is part of the JSON library; install it (nlohmann-json3-dev on Debian)",
}


class MissingHeaderError(InputError):
    """The included `header` is neither on the include path nor in the repository."""

    def __init__(self, message: str, header: str = "") -> None:
        super().__init__(message)
        self.header = header


def find_files_by_name(project: Project, name: str) -> list[Path]:
    """Return the repository's files with the base name `name`: the nearest first, and those for other chips last."""

    def rank_file(path: Path) -> tuple[bool, int]:
        common_path = os.path.commonpath([path, project.directory])
        return bool(OTHER_CHIPS.search(str(path.relative_to(project.root)))), -len(common_path)

    return sorted(project.file_index.find_by_name(name), key=rank_file)


def _search_repository(project: Project, name: str, includer: str) -> Path | None:
    """Find the header `name`. Its path must contain the directories of `name` in order, possibly with others between.

    Kernel code prefers a header in op_kernel/, and other code prefers one outside it.
    """
    if os.path.isabs(name) or Path(name).parts.count("..") > _MAX_PARENT_DEPTH:
        return None
    *directories, base_name = (part for part in Path(name).parts if part not in ("..", "."))
    is_kernel_code = "op_kernel" in Path(includer).parts
    candidates = find_files_by_name(project, base_name)
    for path in sorted(candidates, key=lambda candidate: is_kernel_code != ("op_kernel" in candidate.parts)):
        remaining_parts = iter(path.relative_to(project.root).parts[:-1])
        if all(directory in remaining_parts for directory in directories):
            return path
    return None


def _create_forwarding_headers(paths_by_name: dict[str, Path]) -> list[Path]:
    """Create a header for each include name that includes its path, and return the include directories for them."""
    if not paths_by_name:
        return []
    tree = cache.get_directory("headers", "projects") / cache.compute_digest(str(paths_by_name))
    include_directory = tree.joinpath(*["in"] * _MAX_PARENT_DEPTH)  # nested, so that `..` stays inside the tree
    include_directory.mkdir(parents=True, exist_ok=True)
    for name, path in paths_by_name.items():
        header = Path(os.path.normpath(include_directory / name))
        if not header.exists():
            header.parent.mkdir(parents=True, exist_ok=True)
            with cache.publish_atomically(header) as temporary_path:
                temporary_path.write_bytes(os.fsencode(f'#include "{path}"\n'))
    return [include_directory]


def _explain_missing_header(project: Project, name: str) -> str:
    for pattern, reason in _REASON_BY_HEADER_PATTERN.items():
        if re.search(pattern, name):
            return reason
    return (
        f"it is neither under {project.root} nor among the toolkit's headers that ascendsim supplies; "
        "give its directory in include_dirs"
    )


def resolve_missing_headers[T](
    project: Project, preprocess: Callable[[list[Path]], T], paths_by_name: dict[str, Path] | None = None
) -> T:
    """Call `preprocess` with additional include directories, until no header is missing.

    `paths_by_name` maps include names to files. It applies from the first call, and each located header is added to it.
    """
    paths_by_name = {} if paths_by_name is None else paths_by_name
    while True:
        try:
            return preprocess(_create_forwarding_headers(paths_by_name))
        except BuildError as error:
            if not (missing := _MISSING_HEADER_ERROR.search(str(error))):
                raise
        name = missing["gcc_name"] or missing["clang_name"]
        if name in paths_by_name or not (path := _search_repository(project, name, missing["includer"])):
            location = f"{missing['includer']}:{missing['line']}"
            reason = _explain_missing_header(project, name)
            raise MissingHeaderError(f"{location}: the header {name} is missing: {reason}", name)
        paths_by_name[name] = path
