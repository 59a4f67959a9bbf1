"""The timing functions of all benchmarks. A result is compared with a peer that is timed in the same run."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from threadpoolctl import threadpool_limits

import ascendsim


class Measurement(NamedTuple):
    """One row of results: the time of `workload`, and optionally the time of a `peer` and a `target` value."""

    workload: str
    seconds: float
    peer: str = ""
    peer_seconds: float = 0.0
    target: str = ""


def run_per_thread_count(run_benchmarks: Callable[[], Iterator[Measurement]]) -> Iterator[Measurement]:
    """Run the benchmarks with one thread and with two, for both ascendsim and NumPy's BLAS."""
    for thread_count, name in (1, "one thread"), (2, "two threads"):
        with ascendsim.Device(threads=thread_count), threadpool_limits(thread_count):
            yield from (
                measurement._replace(workload=f"{measurement.workload}, {name}") for measurement in run_benchmarks()
            )


def time_best_run(action: Callable[[], object], rounds: int = 7) -> float:
    """Return the shortest time, in seconds, of `rounds` calls of `action`, after one warm-up call."""
    action()
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)
