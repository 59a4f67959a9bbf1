"""Reduction operators, compared with NumPy."""

import numpy as np
import pytest
from operator_support import (
    COMMON,
    FLOATS,
    REAL,
    assert_close,
    generate_shape,
    generate_view,
    is_inexact,
    run_into_view,
    to_double,
)

from ascendsim import aclnn, ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def generate_cases(seed, dtype, edge_values=False):
    """Yield the generator, an input, axes (some of them negative) and `keep_dims` for 12 random reductions."""
    rng = np.random.default_rng(seed)
    for case in range(12):
        shape = generate_shape(rng, 100_000 if case % 4 == 0 else 3000, min_rank=1)
        dims = tuple(axis - len(shape) * int(rng.integers(2)) for axis in range(len(shape)) if rng.random() < 0.5)
        yield rng, generate_view(rng, shape, dtype, edge_values), dims, bool(rng.integers(2))


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_reduce_sum_matches_numpy(dtype):
    for rng, x, dims, keep_dims in generate_cases(1, dtype):
        x = np.abs(x).astype(dtype) if is_inexact(dtype) else x  # so that the tolerance is relative
        expected = (to_double(x) if is_inexact(dtype) else x).sum(dims or None, keepdims=keep_dims).astype(dtype)
        assert_close(run_into_view(rng, "reduce_sum", (x, dims, keep_dims, dtype), expected.shape, dtype), expected)


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("f8"), np.dtype("c8")], ids=str)
def test_mean_matches_numpy(dtype):
    for rng, x, dims, keep_dims in generate_cases(2, dtype):
        expected = to_double(x).mean(dims or None, keepdims=keep_dims)
        assert_close(run_into_view(rng, "mean", (x, dims, keep_dims, dtype), expected.shape, dtype), expected)


@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize("edge_values", [False, True])
def test_amax_and_max_match_numpy(dtype, edge_values):
    for rng, x, dims, keep_dims in generate_cases(3, dtype, edge_values):
        exact = to_double(x) if is_inexact(dtype) else x
        expected = exact.max(dims or None, keepdims=keep_dims)
        assert_close(run_into_view(rng, "amax", (x, dims, keep_dims), expected.shape, dtype), expected)
        assert_close(ops.max(x), exact.max())


def test_long_sum_keeps_precision():
    x = np.full(3_000_001, 0.1, "f4")
    np.testing.assert_allclose(ops.reduce_sum(x), to_double(x).sum(), rtol=1e-6)


def test_sum_counts_every_element_of_broadcast_input():
    assert ops.reduce_sum(np.broadcast_to(np.arange(3, dtype="f4"), (5000, 3)), 0).tolist() == [0, 5000, 10000]


def test_integer_input_has_float_mean_and_int64_sum():
    x = np.array([100, 101], "i1")
    assert (ops.mean(x).item(), ops.reduce_sum(x).item()) == (100.5, 201)


def test_empty_mean_in_integer_dtype_is_zero_in_any_output():
    empty = np.zeros((0, 3), np.int32)
    assert ops.mean(empty, 0, dtype=np.int32).tolist() == [0, 0, 0]
    assert ops.mean(empty, 0, dtype=np.int32, out=np.ones(3, np.float32)).tolist() == [0, 0, 0]


def test_empty_input_gives_identity_nan_or_error():
    empty = np.zeros((0, 3), "f4")
    assert ops.reduce_sum(empty, 0).tolist() == [0, 0, 0]
    assert np.isnan(ops.mean(empty, 0)).all()
    assert ops.amax(empty, 1).shape == (0,)
    assert ops.max(empty, np.full(1, 7, "f4"))[0] == 7
    with pytest.raises(aclnn.Error, match="empty"):
        ops.amax(empty, 0)
