"""The scratch directory in which unit tests run.

Tests find their data scripts by paths relative to CANN's build directory or to `__FILE__`. So the scratch directory has
the layout of the repository, but contains only a copy of the tests.
"""

import fcntl
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ascendsim.support import cache

BUILD_DIRECTORY = "build/tests/ut/op_kernel"


def _copy_tree(source: Path, destination: Path) -> None:
    """Copy the files under `source`, following symbolic links. The copies are always writable."""
    for directory, _, file_names in os.walk(source, followlinks=True):
        output_directory = destination / Path(directory).relative_to(source)
        output_directory.mkdir(parents=True, exist_ok=True)
        for name in file_names:
            file = Path(directory, name)
            if file.is_file():
                shutil.copyfile(file, output_directory / name)
                (output_directory / name).chmod(file.stat().st_mode | 0o600)


@dataclass(frozen=True)
class ScratchDirectory:
    """The paths of one suite. They are the same in every run, because cached builds contain them."""

    root: Path
    test_directory: Path  # the user's original
    test_copy: Path

    @classmethod
    def for_suite(cls, test_directory: Path, repository: Path, suite_name: str) -> ScratchDirectory:
        root = cache.get_directory("units").resolve() / cache.compute_digest(str(test_directory), suite_name)
        return cls(root, test_directory, root / "repository" / test_directory.relative_to(repository))

    @property
    def repository(self) -> Path:
        return self.root / "repository"

    @property
    def working_directory(self) -> Path:
        return self.repository / BUILD_DIRECTORY

    @property
    def bin_directory(self) -> Path:
        """Contains `python` and `python3`, which run ascendsim's own interpreter."""
        return self.root / "bin"

    @property
    def log_file(self) -> Path:
        return self.root / "output.txt"

    def _create_files(self) -> None:
        _copy_tree(self.test_directory, self.test_copy)
        # Many CMakeLists.txt files copy the data directories to the working directory. Doing so here also lets a test
        # run after its project has moved, when the paths in its own `cp` commands are wrong.
        _copy_tree(self.test_copy, self.working_directory)
        for script in self.test_copy.glob("*/*.py"):
            if not (self.working_directory / script.name).exists():
                shutil.copyfile(script, self.working_directory / script.name)
        self.bin_directory.mkdir()
        for name in ("python", "python3"):
            wrapper = self.bin_directory / name
            wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
            wrapper.chmod(0o755)

    @contextmanager
    def create_temporarily(self) -> Iterator[None]:
        """Create the directory for the duration of the block. Other runs of the same suite wait."""
        with self.root.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(self.root, ignore_errors=True)  # a killed run may have left it
            try:
                self._create_files()
                yield
            finally:
                shutil.rmtree(self.root, ignore_errors=True)

    def restore_paths(self, text: str) -> str:
        """Replace the paths of copied tests in `text` by those of the originals."""
        return text.replace(str(self.test_copy), str(self.test_directory))
