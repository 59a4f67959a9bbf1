"""Softmax and normalization operators, compared with SciPy and NumPy."""

import numpy as np
import pytest
from operator_support import (
    FLOATS,
    assert_close,
    generate_array,
    generate_shape,
    generate_view,
    run_into_view,
    run_two_phases,
    to_double,
)
from scipy import special

from ascendsim import ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# CANN's column softmax header is incorrect for 2048 columns, and for widths that are not multiples of 8.
# The last four shapes do not fit in UB.
MATRIX_SHAPES = [(1, 1), (1, 9), (9, 1), (3, 5), (128, 64), (7, 2048), (5, 3, 33, 12), (0, 4), (4, 0), (1025, 3)]
MATRIX_SHAPES += [(70_001, 2), (3, 70_001), (700, 301), (2, 3000, 70)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", MATRIX_SHAPES, ids=str)
def test_column_softmax_matches_scipy_out_of_place_and_in_place(shape, dtype):
    x = generate_array(np.random.default_rng(1), shape, dtype, edge_values=False)
    expected = special.softmax(to_double(x), -2) if x.size else x
    actual = ops.column_softmax(x)
    assert actual.dtype == dtype
    rtol = {2: 2**-7 if dtype.kind == "V" else 2**-10, 4: 1e-5}[dtype.itemsize]
    np.testing.assert_allclose(to_double(actual), to_double(expected), rtol, 2**-24 if dtype == "f2" else 0)
    assert set(run_two_phases("column_softmax", x, x)) <= {"ColumnSoftmax"}
    assert x.tobytes() == actual.tobytes()


@pytest.mark.parametrize("rows", [3, 3000])
def test_column_softmax_handles_large_and_nonfinite_values(rows):
    x = np.zeros((rows, 6), "f4")
    x[1] = 1e30, -np.inf, np.inf, np.nan, -1e30, 200
    x[:, 4] = -np.inf
    assert_close(ops.column_softmax(x), special.softmax(to_double(x), 0))


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("f8")], ids=str)
def test_softmax_matches_scipy_for_random_axes_and_views(name, dtype):
    rng = np.random.default_rng(2)
    for shape in [(3, 5000), *(generate_shape(rng, 40_000, min_rank=1) for _ in range(15))]:
        x = generate_view(rng, shape, dtype, edge_values=False)
        dim = -1 if 5000 in shape else int(rng.integers(len(shape)))
        assert_close(run_into_view(rng, name, (x, dim), shape, dtype), getattr(special, name)(to_double(x), dim))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(32,), (1100, 33), (3, 7, 65), (200, 511), (9, 2047), (5, 8200)], ids=str)
def test_softmax_of_rows_that_fit_in_ub_takes_one_launch(shape, dtype):
    x = generate_array(np.random.default_rng(1), shape, dtype, edge_values=False)
    with ops.recording() as launches:
        assert_close(ops.softmax(x), special.softmax(to_double(x), -1))
    assert [launch.findings for launch in launches] == [[]]


NORM_CASES = [((8,), 1), ((5, 1), 1), ((3, 7, 33), 1), ((300, 4, 50), 2), ((9, 4096), 1), ((2, 70_001), 1), ((4, 6), 2)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("shape", "rank"), NORM_CASES, ids=str)
def test_normalization_operators_match_numpy(shape, rank, dtype):
    rng = np.random.default_rng(3)
    axes = tuple(range(-rank, 0))
    x, x2 = (generate_view(rng, shape, dtype, edge_values=False) for _ in range(2))
    gamma, beta = (generate_view(rng, shape[-rank:], dtype, edge_values=False) for _ in range(2))

    def compute_rstd(values, epsilon):
        return 1 / np.sqrt((values**2).mean(axes, keepdims=True) + epsilon)

    exact = to_double(x)
    total = to_double(x) + to_double(x2)
    scale = to_double(gamma)
    mean = exact.mean(axes, keepdims=True)
    layer_rstd = compute_rstd(exact - mean, 1e-5)
    for outputs, expected_outputs in [
        (ops.rms_norm(x, gamma, 1e-3), (exact * compute_rstd(exact, 1e-3) * scale, compute_rstd(exact, 1e-3))),
        (ops.add_rms_norm(x, x2, gamma), (total * compute_rstd(total, 1e-6) * scale, compute_rstd(total, 1e-6), total)),
        (
            ops.layer_norm(x, gamma.shape, gamma, beta),
            ((exact - mean) * layer_rstd * scale + to_double(beta), mean, layer_rstd),
        ),
        (ops.layer_norm(x, gamma.shape)[:1], [(exact - mean) * layer_rstd]),
    ]:
        for actual, expected in zip(outputs, expected_outputs, strict=True):
            assert_close(actual, expected)


def test_optional_outputs_may_be_null():
    x = np.array([[1, 3]], "f4")
    out = np.empty((1, 2), "f4")
    run_two_phases("layer_norm", x, [2], None, None, 0.0, out, None, None)
    assert out.tolist() == [[-1, 1]]
