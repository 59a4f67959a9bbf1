"""The time that profiling adds to a checked run, and how it scales with the number of simulator calls."""

import resource
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ascendsim
from benchmarks.harness import Measurement, time_best_run

DIRECTORY = Path(__file__).parent
CALLS_PER_TILE = 16


def _compare_with_checked_run(workload: str, launch, rounds: int = 7) -> Measurement:
    with ascendsim.Device(threads=1):
        checked_seconds = time_best_run(launch, rounds)
    with ascendsim.Device(threads=1, profile=True):
        return Measurement(workload, time_best_run(launch, rounds), "checked", checked_seconds, "2")


def run_benchmarks() -> Iterator[Measurement]:
    """Time typical launches, then launches with tens of millions of calls."""
    add = ascendsim.load(DIRECTORY / "add.cpp").add[48]
    softmax = ascendsim.load(DIRECTORY.parent / "examples" / "column_softmax.cpp").column_softmax[48]
    x, y, z = np.ones((3, 48 << 20), np.float32)
    typical_count = 1536 * 8192
    yield _compare_with_checked_run(
        "column softmax, 1536 x 128 x 64", partial(softmax, x[:typical_count], z[:typical_count], 1536, 128, 64)
    )
    for tile in 8192, 128:
        yield _compare_with_checked_run(
            f"add, 12.6 M floats, tiles of {tile}",
            partial(add, x[:typical_count], y[:typical_count], z[:typical_count], typical_count, tile),
        )
    for count in 48 * 104_856, x.size:
        measurement = _compare_with_checked_run("", partial(add, x, y, z, count, 8), 1)
        peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        yield measurement._replace(
            workload=f"{count // 8 * CALLS_PER_TILE / 1e6:.0f} M calls; the process peaks at {peak_mib} MB"
        )
