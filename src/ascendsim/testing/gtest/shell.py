"""Runs the shell commands of unit tests, and detects whether a script reads the kernel's output."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ascendsim.testing.gtest.working_directory import ScratchDirectory

_SITE_DIRECTORY = Path(__file__).with_name("site")


@dataclass(frozen=True)
class CommandResult:
    command: str
    exit_code: int
    output: str
    follows_launch: bool  # the test had already launched a kernel
    reads_result: bool  # a Python script read a file that the test wrote after a launch


class Shell:
    """Runs commands in `scratch`. site/sitecustomize.py logs the files that their Python scripts read."""

    def __init__(self, scratch: ScratchDirectory) -> None:
        self._scratch = scratch
        self._read_log = scratch.root / "read_log"
        self._snapshot = self._take_snapshot()
        self._result_files: set[str] = set()  # written after a launch by the test itself, and not by a command
        self._has_launched = False

    def _take_snapshot(self) -> set[tuple[str, int]]:
        """Return the path and the modification time of each file."""
        files = (path for path in self._scratch.repository.rglob("*") if path.is_file())
        return {(str(path), path.stat().st_mtime_ns) for path in files}

    def on_test_start(self) -> None:
        self._has_launched = False
        self._result_files = set()

    def on_launch(self) -> None:
        if not self._has_launched:
            self._has_launched = True
            self._snapshot = self._take_snapshot()

    def _get_environment(self) -> dict[str, str]:
        environment = os.environ | {"ASCENDSIM_READ_LOG": str(self._read_log), "PYTHONUTF8": "1"}
        for name, directory in (("PATH", self._scratch.bin_directory), ("PYTHONPATH", _SITE_DIRECTORY)):
            environment[name] = os.pathsep.join(filter(None, [str(directory), os.getenv(name)]))
        return environment

    def run(self, command: str) -> CommandResult:
        """Run `command` as `system` does, but capture its output."""
        if self._has_launched:
            self._result_files |= {path for path, _ in self._take_snapshot() - self._snapshot}
        self._read_log.write_bytes(b"")
        process = subprocess.run(
            command, shell=True, env=self._get_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self._snapshot = self._take_snapshot()
        read_files = os.fsdecode(self._read_log.read_bytes()).split("\0")
        reads_result = not self._result_files.isdisjoint(read_files)
        output = process.stdout.decode(errors="replace")
        return CommandResult(command, process.returncode, output, self._has_launched, reads_result)
