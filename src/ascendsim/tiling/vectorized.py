"""Arithmetic on many candidate tilings at once. A size or time is a scalar, or an array with an entry per candidate."""

import functools
from typing import Any

import numpy as np

type Numbers = Any  # a scalar or a NumPy array


def count_tiles(size: Numbers, tile_size: Numbers) -> Numbers:
    """Return `ceil_div(size, tile_size)` in floating point, which NumPy computes several times faster."""
    return np.ceil(size / tile_size)


def compute_maximum(*values: Numbers) -> Numbers:
    """Return the elementwise maximum of `values`."""
    return functools.reduce(np.maximum, values)
