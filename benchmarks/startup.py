"""The wall-clock time of `ascendsim run examples/add.asc`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measurement, time_best_run

EXAMPLE = Path(__file__).parent.parent / "examples" / "add.asc"


def run_benchmarks() -> Iterator[Measurement]:
    """Time runs with an empty cache, after an edit, and with no change."""
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "add.asc")

        def run_example(edit: bool = False) -> None:
            if edit:
                source.write_text(f"{EXAMPLE.read_text()}\nlong edited = {time.time_ns()};\n")
            command = [sys.executable, "-m", "ascendsim", "run", source]
            subprocess.run(command, env=os.environ | {"ASCENDSIM_CACHE": directory}, check=True, capture_output=True)

        start = time.perf_counter()
        run_example(edit=True)
        yield Measurement("the first run ever", time.perf_counter() - start, target="30 s")
        yield Measurement("after an edit", time_best_run(lambda: run_example(edit=True), 3), target="3 s")
        yield Measurement("unchanged", time_best_run(run_example), target="1 s")
