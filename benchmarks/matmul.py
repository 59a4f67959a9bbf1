"""The high-level Matmul and `ops.matmul` in float16, with all checks enabled."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ascendsim
from ascendsim import chips, ops, plan
from benchmarks.harness import Measurement, run_per_thread_count, time_best_run

SOURCE = Path(__file__).parent / "high_level_matmul.cpp"
TARGET_BY_SHAPE = {(2048, 2048, 2048): "at most 3", (16, 4096, 11008): ""}


def run_cxx_matmul(kernel, a, b, c):
    """Compute `c` = `a` @ `b` with the C++ `kernel`, including the search for its tiling."""
    m, k = a.shape
    n = b.shape[1]
    chip = chips.get()
    tiling = plan.tile(plan.Gemm(plan.Axes(m, n, k), c_bits=16), plan.Space.of(chip), plan.Wishes(chip.cube_cores))
    kernel[tiling.used_core_num](a, b, c, np.frombuffer(bytearray(bytes(tiling)), np.uint8))


def run_benchmarks() -> Iterator[Measurement]:
    return run_per_thread_count(_time_matmuls)


def _time_matmuls() -> Iterator[Measurement]:
    implementations = {
        "Matmul in C++": partial(run_cxx_matmul, ascendsim.load(SOURCE).high_level_matmul),
        "ops.matmul": ops.matmul,
    }
    for (m, k, n), target in TARGET_BY_SHAPE.items():
        float32_inputs = [
            np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32) for shape in ((m, k), (k, n))
        ]
        expected = np.matmul(*float32_inputs).astype(np.float16)
        numpy_seconds = time_best_run(partial(np.matmul, *float32_inputs), 5)
        for name, matmul in implementations.items():
            c = np.zeros_like(expected)
            seconds = time_best_run(partial(matmul, *(x.astype(np.float16) for x in float32_inputs), c), 5)
            np.testing.assert_array_equal(c, expected)
            yield Measurement(
                f"matmul, float16, {m} x {k} x {n}, {name}", seconds, "NumPy, float32", numpy_seconds, target
            )
