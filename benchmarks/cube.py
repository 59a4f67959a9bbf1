"""The example's tiled matmul with all checks enabled, compared with NumPy's float32 matmul."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ascendsim
from benchmarks.harness import Measurement, run_per_thread_count, time_best_run

SOURCE = Path(__file__).parent.parent / "examples" / "matmul.asc"
TARGET_BY_SHAPE = {(2048, 2048, 2048): "at most 2.5", (16, 4096, 11008): ""}
BLOCK_COUNT = 24
ROUNDS = 200


def _time_cross_core_flags() -> Iterator[Measurement]:
    kernel = ascendsim.load(Path(__file__).with_name("cross_core_flags.cpp")).exchange_tiles
    tiles = np.zeros(BLOCK_COUNT * 256, np.float32)
    seconds = time_best_run(partial(kernel[BLOCK_COUNT], tiles, ROUNDS), 3) / (ROUNDS * BLOCK_COUNT)
    yield Measurement("a tile from a cube core to its vector cores, and the acknowledgment", seconds)


def run_benchmarks() -> Iterator[Measurement]:
    """Time the matmuls, then a round trip between a cube core and its vector cores."""
    yield from run_per_thread_count(_time_matmuls)
    yield from _time_cross_core_flags()


def _time_matmuls() -> Iterator[Measurement]:
    kernel = ascendsim.load(SOURCE).matmul_tiled[BLOCK_COUNT]
    rng = np.random.default_rng(0)
    for (m, k, n), target in TARGET_BY_SHAPE.items():
        a, b = (rng.standard_normal(shape, np.float32).astype(np.float16) for shape in ((m, k), (k, n)))
        c = np.empty((m, n), np.float16)
        a_float32 = a.astype(np.float32)
        b_float32 = b.astype(np.float32)
        seconds = time_best_run(partial(kernel, a, b, c, m, n, k), 5)
        np.testing.assert_allclose(c, a_float32 @ b_float32, rtol=1e-3, atol=1e-2)
        numpy_seconds = time_best_run(partial(np.matmul, a_float32, b_float32), 5)
        yield Measurement(
            f"matmul, float16, {m} x {k} x {n}, basic API in C++", seconds, "NumPy, float32", numpy_seconds, target
        )
