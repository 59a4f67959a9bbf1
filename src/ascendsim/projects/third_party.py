"""Finds the user's checkouts of the open-source libraries that operator repositories depend on."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ascendsim.support import cache
from ascendsim.support.errors import InputError
lazy from ascendsim.projects.dependency_declarations import Declaration, read_declarations

THIRD_PARTY_VARIABLE = "ASCENDSIM_THIRD_PARTY"
# The directories of each library, relative to its checkout, that kernels include headers from.
_KERNEL_INCLUDE_DIRECTORIES = {
    "opbase": ("pkg_inc/op_common", "include/op_common", "pkg_inc", "include"),
    "ops-tensor": ("include", "include/tensor_api/include", "include/tensor_api"),
    "catlass": ("include",),
}
LIBRARY_NAMES = tuple(_KERNEL_INCLUDE_DIRECTORIES)
_ALIASES = {"ops-base": "opbase", "ops_tensor": "ops-tensor"}
_ROOT_MARKERS = ("cmake/third_party", ".gitmodules", ".git")


def resolve_third_party_directory(third_party: str | os.PathLike[str] | None) -> Path | None:
    """Return `third_party` as an absolute path. It defaults to ASCENDSIM_THIRD_PARTY."""
    parameter = "third_party"
    if third_party is None:
        parameter = THIRD_PARTY_VARIABLE
        third_party = os.environ.get(THIRD_PARTY_VARIABLE)
    if not third_party:
        return None
    if not os.path.isdir(third_party):
        raise InputError(f"{parameter} must be an existing directory, got {os.fspath(third_party)!r}")
    return Path(third_party).resolve()


def get_library_name(name: str) -> str | None:
    """Return the member of LIBRARY_NAMES that `name`, of a dependency or a directory, stands for."""
    library_name = _ALIASES.get(name.lower(), name.lower())
    return library_name if library_name in LIBRARY_NAMES else None


def get_cache_directory(declaration: Declaration) -> Path:
    """Return the directory that `ascendsim deps --fetch` clones `declaration` into."""
    key = cache.compute_digest(declaration.url, declaration.revision)
    return cache.get_directory("third_party") / f"{get_library_name(declaration.name)}-{key}"


def find_repository_root(path: Path) -> Path:
    """Return the top directory of the build that contains the absolute `path`, or else the directory of `path`."""
    directory = path if path.is_dir() else path.parent
    for candidate in (directory, *directory.parents):
        has_checkout = any(os.path.isdir(candidate / "third_party" / name) for name in LIBRARY_NAMES)
        if has_checkout or any(os.path.exists(candidate / marker) for marker in _ROOT_MARKERS):
            return candidate
    return directory


def _list_candidates(root: Path, third_party: Path | None) -> Iterator[tuple[str, Path]]:
    """Yield each name and directory under which a library may be checked out, in order of precedence."""
    names = (*LIBRARY_NAMES, *_ALIASES)
    if third_party:
        yield from ((name, third_party / name) for name in names)
        yield third_party.name, third_party
    has_declarations = (root / "cmake/third_party").is_dir() or any(
        os.path.exists(directory / ".gitmodules") for directory in (root, *root.parents)
    )
    declarations = read_declarations(root, get_library_name) if has_declarations else []
    for declaration in declarations:
        yield from ((declaration.name, directory) for directory in declaration.directories)
    yield from ((name, root / "third_party" / name) for name in names)
    yield from ((declaration.name, get_cache_directory(declaration)) for declaration in declarations)


def find_checkouts(root: Path, third_party: Path | None) -> dict[str, Path]:
    """Return the checkout of each library that is in `third_party`, where the build at `root` keeps it, or cached."""
    checkouts: dict[str, Path] = {}
    for name, directory in _list_candidates(root, third_party):
        # A submodule that was not initialized is an empty directory.
        if (library_name := get_library_name(name)) and os.path.isdir(directory / "include"):
            checkouts.setdefault(library_name, directory)
    return checkouts


def find_include_directories(
    sources: Iterable[str | os.PathLike[str]], third_party: str | os.PathLike[str] | None = None
) -> list[Path]:
    """Return the include directories of the checkouts for `sources`, which are built outside an operator project."""
    directory = resolve_third_party_directory(third_party)
    roots = dict.fromkeys(find_repository_root(Path(source).resolve()) for source in sources)
    checkouts: dict[str, Path] = {}
    for root in roots:
        checkouts = find_checkouts(root, directory) | checkouts
    return get_kernel_include_directories(checkouts)


def get_kernel_include_directories(checkouts: Mapping[str, Path]) -> list[Path]:
    """Return the include directories that `checkouts` provide to kernel code."""
    directories = (
        checkouts[name] / relative_path
        for name, relative_paths in _KERNEL_INCLUDE_DIRECTORIES.items()
        if name in checkouts
        for relative_path in relative_paths
    )
    return [directory for directory in directories if directory.is_dir()]
