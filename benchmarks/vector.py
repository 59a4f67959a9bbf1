"""C++ vector kernels through `ascendsim.load`, with all checks enabled."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ascendsim
from benchmarks import triton_peer
from benchmarks.harness import Measurement, time_best_run

DIRECTORY = Path(__file__).parent
SHAPE = (1536, 128, 64)


def compute_softmax(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def run_benchmarks() -> Iterator[Measurement]:
    """Time softmax and add at several sizes, the overhead of launches and barriers, and the speedup on two threads."""
    kernels = ascendsim.load(DIRECTORY / "add.cpp")
    softmax = ascendsim.load(DIRECTORY.parent / "examples" / "column_softmax.cpp").column_softmax[48]
    x, y, z = np.random.default_rng(0).standard_normal((3, *SHAPE), np.float32)

    with ascendsim.Device(threads=1):
        one_thread_seconds = time_best_run(partial(softmax, x, z, *SHAPE), 15)
        np.testing.assert_allclose(z, compute_softmax(x), rtol=1e-5)
        yield Measurement(
            "column softmax, 1536 x 128 x 64",
            one_thread_seconds,
            "NumPy",
            time_best_run(partial(compute_softmax, x)),
            "1",
        )
        yield Measurement(
            "the same", one_thread_seconds, "Triton's interpreter", triton_peer.time_kernel("softmax", *SHAPE), "0.01"
        )
        for count, rows, columns in (3000, 16, 200), (96, 32, 8):
            small, out = (array.ravel()[: count * rows * columns].reshape(count, rows, columns) for array in (x, z))
            seconds = time_best_run(partial(softmax, small, out, *small.shape))
            numpy_seconds = time_best_run(partial(compute_softmax, small))
            yield Measurement(f"column softmax, {count} x {rows} x {columns}", seconds, "NumPy", numpy_seconds)
        for tile, target in (8192, "2.5"), (128, "20"):
            seconds = time_best_run(partial(kernels.add[48], x, y, z, x.size, tile), 15)
            np.testing.assert_array_equal(z, x + y)
            yield Measurement(
                f"add, 12.6 M floats, tiles of {tile}",
                seconds,
                "np.add",
                time_best_run(partial(np.add, x, y, z), 15),
                target,
            )
        yield Measurement("a launch of one block", time_best_run(partial(kernels.add[1], x, y, z, 8, 8), 200))
        yield Measurement("a launch of 48 blocks", time_best_run(partial(kernels.add[48], x, y, z, 48 * 8, 8), 200))
        yield Measurement("SyncAll on 48 cores", time_best_run(partial(kernels.barriers[48], 100)) / 100)
    with ascendsim.Device(threads=2):
        yield Measurement(
            "column softmax on two threads",
            time_best_run(partial(softmax, x, z, *SHAPE), 15),
            "one thread",
            one_thread_seconds,
            "0.625",
        )
