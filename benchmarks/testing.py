"""The wall-clock time of `ascendsim test examples/gated_swish`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measurement, time_best_run

EXAMPLE = Path(__file__).parent.parent / "examples" / "gated_swish"
EXTRA_CASE_COUNT = 1000


def run_benchmarks() -> Iterator[Measurement]:
    """Time one case in several states of the cache, then the cost of each additional case."""
    with tempfile.TemporaryDirectory() as directory:
        project = Path(directory, EXAMPLE.name)
        cache = Path(directory, "cache")
        shutil.copytree(EXAMPLE, project, ignore=shutil.ignore_patterns("ut"))
        cases = project / "tests" / "cases.py"
        kernel = project / "op_kernel" / "gated_swish.cpp"
        reference = cases.read_text()

        def run_cases(count: int = 1) -> float:
            cases.write_text(f"{reference}CASES = [Case(*[Random((8, 2048 + n))] * 2) for n in range({count})]")
            command = [sys.executable, "-m", "ascendsim", "test", "--no-unit-tests", project]
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | {"ASCENDSIM_CACHE": str(cache)}, check=True, capture_output=True)
            return time.perf_counter() - start

        def run_after_clearing_builds() -> None:
            shutil.rmtree(cache / "builds")
            run_cases()

        def run_after_edit() -> None:
            kernel.write_text(f"{kernel.read_text()}long edited_{time.time_ns()};\n")
            run_cases()

        yield Measurement("one case, in the first run ever", run_cases())
        yield Measurement("one case, from a cold build", time_best_run(run_after_clearing_builds, 2), target="10 s")
        yield Measurement("one case, after an edit of the kernel", time_best_run(run_after_edit, 2))
        one_case_seconds = time_best_run(run_cases, 3)
        builds = set((cache / "builds").iterdir())
        yield Measurement("one case, unchanged", one_case_seconds)
        many_cases_seconds = time_best_run(lambda: run_cases(1 + EXTRA_CASE_COUNT), 3)
        new_build_count = len(set((cache / "builds").iterdir()) - builds)
        yield Measurement(
            f"each further case of 16,384 elements ({new_build_count} builds)",
            (many_cases_seconds - one_case_seconds) / EXTRA_CASE_COUNT,
            target="no build",
        )
