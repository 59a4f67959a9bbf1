"""Tunes the Python kernel in gelu.py: `ascendsim tune examples/tune_gelu.py`."""

import numpy as np
from gelu import gelu

SPACE = {"tile": [1024, 4096, 16384], "cores": [8, 48]}
TOTAL = 500_003


def where(tile, cores):
    """Exclude candidates that have an idle core."""
    return tile * cores <= TOTAL


def trial(tile, cores):
    x = np.random.default_rng(0).standard_normal(TOTAL, np.float32)
    y = np.empty_like(x)
    gelu[cores](x, y, x.size, tile)
    return y, 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x.astype(np.float64) ** 3)))
