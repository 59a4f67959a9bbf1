"""Tunes the C++ kernel in axpy.asc against NumPy: `ascendsim tune examples/tune_axpy.py`."""

from pathlib import Path

import numpy as np

import ascendsim

SPACE = {"tile": [512, 4096, 16384], "buffers": [1, 2], "cores": [8, 48]}


def trial(tile, buffers, cores):
    x, y = np.random.default_rng(0).random((2, 2_000_000), np.float32)
    expected = 2 * x + y
    kernels = ascendsim.load(Path(__file__).with_name("axpy.asc"), defines={"TILE": tile, "BUFFERS": buffers})
    kernels.axpy[cores](x, y, 2.0, x.size)
    return y, expected
