"""examples/add.asc as a CMake project, compared with `ascendsim run` on the same file. The engine is precompiled."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measurement, time_best_run

EXAMPLES = Path(__file__).parent.parent / "examples"
PEER = "ascendsim run"


def run_benchmarks() -> Iterator[Measurement]:
    """Time a full build, an incremental build and a run."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(EXAMPLES / "CMakeLists.txt", directory)
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

        def time_commands(commands: str, edit: bool) -> float:
            def run_commands() -> None:
                if edit:
                    text = f"{(EXAMPLES / 'add.asc').read_text()}\nlong edited = {time.time_ns()};\n"
                    Path(directory, "add.asc").write_text(text)
                subprocess.run(
                    ["bash", "-ec", commands], cwd=directory, env=environment, check=True, capture_output=True
                )

            return time_best_run(run_commands, 3)

        edited_seconds, unchanged_seconds = (time_commands("ascendsim run add.asc", edit) for edit in (True, False))
        full_build = 'rm -rf build; eval "$(ascendsim env)"; cmake -B build; make -C build; build/add'
        yield Measurement("set up, configure, make and run", time_commands(full_build, True), PEER, edited_seconds)
        yield Measurement(
            "make and run after an edit", time_commands("make -C build; build/add", True), PEER, edited_seconds
        )
        yield Measurement("run the built program", time_commands("build/add", False), PEER, unchanged_seconds)
