"""`ascendsim tune` on candidates that share a build, compared with the same trials in a plain loop."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ascendsim
from benchmarks.harness import Measurement, time_best_run

SOURCE = Path(__file__).parent.parent / "examples" / "axpy.asc"
SPACE = {"cores": list(range(1, 49))}


def run_trial(cores: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.random.default_rng(0).random((2, 2_000_000), np.float32)
    expected = 2 * x + y
    ascendsim.load(SOURCE).axpy[cores](x, y, 2.0, x.size)
    return y, expected


def run_trials_in_process() -> None:
    with ascendsim.Device(profile=True, threads=1):
        for cores in SPACE["cores"]:
            assert np.allclose(*run_trial(cores))


def run_benchmarks() -> Iterator[Measurement]:
    """Time a sweep with one worker, with two, and resumed from its results file."""
    with tempfile.TemporaryDirectory() as directory:

        def run_sweep(jobs: int, resume: bool = False) -> None:
            options = {"results": Path(directory, "results.jsonl"), "jobs": jobs, "resume": resume, "progress": False}
            assert len(ascendsim.tune(run_trial, SPACE, **options).ranked) == len(SPACE["cores"])

        loop_seconds = time_best_run(run_trials_in_process, 1)
        for jobs, name in (1, "one worker"), (2, "two workers"):
            seconds = time_best_run(functools.partial(run_sweep, jobs), 1)
            yield Measurement(f"48 candidates of 2 M elements, {name}", seconds, "a loop in one process", loop_seconds)
        yield Measurement(
            "the same sweep, resumed",
            time_best_run(lambda: run_sweep(2, resume=True), 3),
            "a loop in one process",
            loop_seconds,
        )
