"""Complete C++ kernels of many kinds with all checks enabled, compared with NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

import ascendsim
from benchmarks.harness import Measurement, time_best_run


class Workload(NamedTuple):
    """A kernel of workloads.cpp with one input and one output, and the equivalent NumPy function `peer`."""

    description: str
    kernel: str
    peer: Callable[..., np.ndarray]
    shape: tuple[int, int] = (2048, 4096)
    dtype: type = np.float32
    blocks: int = 48


def _compute_rms_norm(x):
    x_float32 = x.astype(np.float32)
    return (x_float32 / np.sqrt((x_float32 * x_float32).mean(1, keepdims=True))).astype(bfloat16)


def _compute_swiglu(x):
    gate, up = np.split(x.astype(np.float32), 2, 1)
    return (gate / (1 + np.exp(-gate)) * up).astype(np.float16)


def _quantize_rows(x):
    x_float32 = x.astype(np.float32)
    return np.rint(x_float32 * (127 / np.abs(x_float32).max(1, keepdims=True))).astype(np.int8)


def _compute_conjugate(x):
    return x.view(np.complex64).conj().view(np.float32)


WORKLOADS = [
    Workload("RMS norm, bfloat16", "rms_norm", _compute_rms_norm, dtype=bfloat16),
    Workload("RMS norm, bfloat16", "rms_norm", _compute_rms_norm, (65536, 128), bfloat16),
    Workload("RMS norm, bfloat16, a block for each row", "rms_norm", _compute_rms_norm, (32768, 256), bfloat16, 32768),
    Workload("SwiGLU, float16", "swiglu", _compute_swiglu, dtype=np.float16),
    Workload("quantizing to int8", "quantize", _quantize_rows, dtype=np.float16),
    Workload("negating odd lanes", "conjugate", _compute_conjugate),
    Workload("strided copies of 100 B", "strips", np.copy, (2048, 4000)),
    Workload("sorting rows", "sort_rows", lambda x: np.take_along_axis(x, np.argsort(-x), 1), (1024, 1024)),
    Workload("atomic adds of rows", "sum_rows", partial(np.sum, axis=0)),
    Workload("a scalar loop", "running_sum", partial(np.cumsum, axis=1), (256, 4096)),
]


def prepare_workloads() -> Iterator[tuple[str, Callable[[], object], Callable[[], object]]]:
    """Yield the description, launch and NumPy function of each workload, after checking that their results agree."""
    kernels = ascendsim.load(Path(__file__).with_suffix(".cpp"))
    rng = np.random.default_rng(0)
    for description, kernel_name, peer, shape, dtype, blocks in WORKLOADS:
        x = rng.standard_normal(shape, np.float32).astype(dtype)
        y = np.zeros_like(expected := peer(x))
        launch = partial(getattr(kernels, kernel_name)[blocks], x, y, *shape)
        launch()
        tolerance = 1 if y.dtype == np.int8 else 0.01
        np.testing.assert_allclose(y.astype(np.float32), expected.astype(np.float32), rtol=0.01, atol=tolerance)
        yield f"{description}, {shape[0]} x {shape[1]}", launch, partial(peer, x)

    table = rng.random((32000, 512), np.float32)
    tokens = rng.integers(0, 32000, 16384, np.int32)
    launch = partial(kernels.embedding[48], table, tokens, y := np.empty((16384, 512), np.float32), *y.shape)
    launch()
    np.testing.assert_array_equal(y, table[tokens])
    yield "gathering 16384 rows of 512", launch, partial(table.take, tokens, 0)

    def rotate_rows(rows):
        for _ in range(100):
            rows = np.roll(rows, 1, 0) + 1
        return rows

    rows = rng.integers(0, 99, (2, 48, 4096)).astype(np.float32)
    expected = rotate_rows(rows[0])
    launch = partial(kernels.ring[48], rows, 100, 4096)
    launch()
    np.testing.assert_array_equal(rows[0], expected)
    yield "100 steps between SyncAll, 48 x 4096", launch, partial(rotate_rows, rows[0])


def run_benchmarks() -> Iterator[Measurement]:
    with ascendsim.Device(threads=1):
        for description, launch, peer in prepare_workloads():
            yield Measurement(description, time_best_run(launch, 5), "NumPy", time_best_run(peer, 5))
