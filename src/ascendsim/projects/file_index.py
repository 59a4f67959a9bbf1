"""An index of a repository's files, which one load of a project builds at most once."""

import functools
import os
from collections import defaultdict
from pathlib import Path

_EXCLUDED_DIRECTORIES = {"tests", "test", "stub", "build", "build_out", "examples", "docs", "scripts"}


class FileIndex:
    """The files under `root`, without tests, examples, build output and hidden directories."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @functools.cached_property
    def _directories_by_name(self) -> dict[str, list[str]]:
        directories_by_name = defaultdict(list)
        for directory, children, names in os.walk(self._root):
            children[:] = sorted(name for name in children if name not in _EXCLUDED_DIRECTORIES and name[0] != ".")
            for name in names:
                directories_by_name[name].append(directory)
        return dict(directories_by_name)

    def find_by_name(self, name: str) -> list[Path]:
        """Return the files whose base name is `name`."""
        return [Path(directory, name) for directory in self._directories_by_name.get(name, ())]

    def list_relative_paths(self, suffixes: tuple[str, ...]) -> list[str]:
        """Return the sorted paths, relative to the root, of the files that end in one of `suffixes`."""
        prefix_length = len(os.path.join(self._root, ""))
        return sorted(
            os.path.join(directory, name)[prefix_length:]
            for name, directories in self._directories_by_name.items()
            if name.endswith(suffixes)
            for directory in directories
        )
