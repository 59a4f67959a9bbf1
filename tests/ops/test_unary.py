"""Elementwise functions and activations, compared with NumPy and SciPy."""

import numpy as np
import pytest
from operator_support import (
    COMMON,
    FLOATS,
    INTEGERS,
    REAL,
    assert_close,
    generate_shape,
    generate_view,
    is_inexact,
    to_double,
)
from scipy import special

from ascendsim import ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def list_floats_and(*codes):
    return [*FLOATS, *map(np.dtype, codes)]


def compute_gelu_tanh(x):
    return x * special.expit(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))


FLOATING_POINT_FUNCTIONS = {
    "exp": (np.exp, list_floats_and("f8", "c8", "c16", "?", "i8")),
    "log": (np.log, COMMON),
    "sqrt": (np.sqrt, COMMON),
    "rsqrt": (lambda x: 1 / np.sqrt(x), COMMON),
    "reciprocal": (np.reciprocal, REAL),
    "tanh": (np.tanh, [*FLOATS, *INTEGERS]),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), COMMON),
    "silu": (lambda x: x * special.expit(x), FLOATS),
    "gelu": (lambda x: x * special.ndtr(x), FLOATS),
}
SAME_DTYPE_FUNCTIONS = {
    "abs": (np.abs, [*REAL, np.dtype("c8")]),
    "neg": (np.negative, list_floats_and("f8", "i1", "i4", "i8", "c8")),
    "relu": (lambda x: np.maximum(x, np.zeros((), x.dtype)), list_floats_and("i1", "u1", "i4", "i8")),
}


@pytest.mark.parametrize("name", [*FLOATING_POINT_FUNCTIONS, *SAME_DTYPE_FUNCTIONS])
def test_unary_operator_matches_numpy(name):
    rng = np.random.default_rng(len(name))
    (formula, dtypes) = (FLOATING_POINT_FUNCTIONS | SAME_DTYPE_FUNCTIONS)[name]
    for dtype in dtypes:
        for shape in ((200,), generate_shape(rng)):
            x = generate_view(rng, shape, dtype, edge_values=dtype.kind != "c")
            actual = getattr(ops, name)(x)
            expected = formula(x if name in SAME_DTYPE_FUNCTIONS else to_double(x))
            if name in SAME_DTYPE_FUNCTIONS:
                assert actual.dtype == expected.dtype
            else:
                assert actual.dtype == (dtype if is_inexact(dtype) else "f4")
            assert_close(actual, expected)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (ops.tanh, np.tanh),
        (ops.gelu_v2, FLOATING_POINT_FUNCTIONS["gelu"][0]),
        (lambda x: ops.gelu_v2(x, 1), compute_gelu_tanh),
        (ops.sigmoid, special.expit),
    ],
)
def test_relative_error_is_small_near_zero_and_in_tails(function, formula):
    x = np.geomspace(1e-20, 8, 20_000, dtype="f4")
    x = np.concatenate([x, -x])
    np.testing.assert_allclose(function(x), formula(to_double(x)), rtol=2e-5)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_swi_glu_matches_scipy(dtype, dim):
    x = generate_view(np.random.default_rng(1), (4, 6, 50), dtype, edge_values=False)
    a, b = np.split(to_double(x), 2, dim)
    assert_close(ops.swi_glu(x, dim), a * special.expit(a) * b)
