"""Planning one matmul with empty caches. ZigZag searches the same shapes for its own chip."""

import itertools
from collections.abc import Iterator
from functools import partial

from ascendsim import plan
from ascendsim.tiling import search, split_k
from benchmarks import zigzag_peer
from benchmarks.harness import Measurement, time_best_run

SHAPES = (4096, 4096, 4096), (16, 4096, 11008), (2048, 12288, 49152)
SWEEPS = {"round sizes": (16, 512, 4096, 16384), "odd sizes": (77, 1001, 5003, 20011)}


def plan_uncached(m, k, n):
    search.rank_tilings.cache_clear()
    split_k.tabulate_reduction_us.cache_clear()
    plan.gemm(m, k, n, transpose_b=True)


def run_benchmarks() -> Iterator[Measurement]:
    """Time three typical shapes, then the slowest shape of each sweep."""
    for shape in SHAPES:
        workload = f"`plan.gemm`, {' x '.join(map(str, shape))}"
        seconds = time_best_run(partial(plan_uncached, *shape))
        zigzag_seconds = zigzag_peer.time_search(*shape)
        yield Measurement(
            workload, seconds, "ZigZag" if zigzag_seconds else "", zigzag_seconds, "10 ms, and a ratio of 0.01"
        )
    for name, sizes in SWEEPS.items():
        times = [time_best_run(partial(plan_uncached, *shape), 3) for shape in itertools.product(sizes, repeat=3)]
        yield Measurement(f"the slowest of {len(times)} shapes of {name}", max(times), target="10 ms")
