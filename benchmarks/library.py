"""Repeated high-level calls from C++, compared with the equivalent basic instructions. All checks are enabled."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ascendsim
from benchmarks.harness import Measurement, time_best_run

CALL_COUNT = 10_000


def run_benchmarks() -> Iterator[Measurement]:
    """Time each call in both implementations, and check that the results are equal."""
    kernel = ascendsim.load(Path(__file__).with_suffix(".cpp")).repeat_call[1]
    x = np.random.default_rng(0).standard_normal(1024, np.float32)
    for name, count in ("Sigmoid on 64 floats", 64), ("Sigmoid on 1,024 floats", 1024), ("SoftMax, 16 x 64", 0):
        results = np.zeros_like(x), np.zeros_like(x)
        high_level_seconds, basic_seconds = (
            time_best_run(partial(kernel, x, y, variant, count, CALL_COUNT)) / CALL_COUNT
            for variant, y in enumerate(results)
        )
        np.testing.assert_array_equal(*results)
        yield Measurement(name, high_level_seconds, "the same basic instructions", basic_seconds, "2")
