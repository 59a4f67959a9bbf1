"""The high-level SoftMax, normalization and reduction functions, against NumPy, SciPy and PyTorch."""

import numpy as np
import pytest
from library_support import assert_close, call_api, make_uniform
from scipy import special

from ascendsim.asc import adv
from ascendsim.asc.adv import softmaxes
from ascendsim.host_api.scratch_sizes import compute_batch_norm_sizes, compute_group_norm_sizes, make_row_size_function
from ascendsim.isa.enums import ReduceType
from ascendsim.support.rounding import round_up

# (rows, width, valid columns): few and many rows, and rows longer than a repeat, the maximum stride and one reduction.
SHAPES = [(3, 16, 5), (37, 80, 70), (300, 16, 16), (2, 4224, 4200)]
parametrize_shapes = pytest.mark.parametrize(
    ("shape", "dtype", "uses_min_scratch"),
    [(shape, *rest) for shape in SHAPES for rest in ((np.float32, False), (np.float16, True))],
)


def get_scratch_bytes(uses_min_scratch, copies, shape):
    """Return the minimum that the TmpSize function for `copies` temporaries reports, or None to use all free UB."""
    return make_row_size_function(copies)(list(shape[:2]))[1] if uses_min_scratch else None


def make_padded_rows(shape, dtype, seed=0):
    """Return a matrix of `shape`, and its valid columns in float64."""
    x = make_uniform(shape[:2], dtype, seed=seed)
    return x, x[:, : shape[2]].astype(float)


def make_row_blocks(rows, dtype, value=0):
    """Return one data block for each row."""
    return np.full((rows, 32 // np.dtype(dtype).itemsize), value, dtype)


def assert_rows_close(actual, expected):
    assert_close(actual, np.broadcast_to(expected, actual.shape))


@parametrize_shapes
def test_softmax_matches_scipy(shape, dtype, uses_min_scratch):
    x, a = make_padded_rows(shape, dtype)
    sums = make_row_blocks(shape[0], dtype)
    maxima = make_row_blocks(shape[0], dtype)
    original = x.copy()
    row_max = a.max(1, keepdims=True)
    scratch_bytes = get_scratch_bytes(uses_min_scratch, 1, shape)
    call_api(softmaxes.softmax, x, x, shape, sums, maxima, scratch_bytes=scratch_bytes)
    assert_close(x[:, : shape[2]], special.softmax(a, 1), atol=1e-7)
    assert_rows_close(maxima, row_max)
    assert_rows_close(sums, np.exp(a - row_max).sum(1, keepdims=True))
    recomputed = call_api(
        adv.simple_softmax, np.zeros_like(x), original, shape, sums, maxima, scratch_bytes=scratch_bytes
    )
    assert_close(recomputed[:, : shape[2]], special.softmax(a, 1), atol=1e-7)


@parametrize_shapes
@pytest.mark.parametrize("packed", [False, True])
def test_two_flash_v2_steps_equal_one_softmax(shape, dtype, uses_min_scratch, packed):
    x, a = make_padded_rows(shape, dtype)
    y, b = make_padded_rows(shape, dtype, 1)
    rows = shape[0]
    sums, maxima, factor = (
        np.zeros((rows, 1), element_type) if packed else make_row_blocks(rows, element_type)
        for element_type in (np.float32, np.float32, dtype)
    )
    for chunk, update in (x, False), (y, True):
        statistics = (sums, maxima, factor, sums, maxima)
        call_api(
            adv.softmax_flash_v2,
            chunk,
            chunk,
            shape,
            *statistics,
            update,
            packed=packed,
            scratch_bytes=get_scratch_bytes(uses_min_scratch, 1, shape),
        )
    weights = np.hstack([x[:, : shape[2]] * factor[:, :1].astype(float), y[:, : shape[2]]]) / sums[:, :1]
    assert_close(weights.astype(dtype), special.softmax(np.hstack([a, b]), 1), atol=1e-7)


def test_flash_v1_normalizes_each_step():
    shape = (9, 80, 80)
    statistics = [make_row_blocks(9, np.float32) for _ in range(3)]
    x, a = make_padded_rows(shape, np.float32)
    y, b = make_padded_rows(shape, np.float32, 1)
    for chunk, update in (x, False), (y, True):
        call_api(adv.softmax_flash_v2, chunk, chunk, shape, *statistics, *statistics[:2], update, divides=True)
    assert_close(np.hstack([x * statistics[2][:, :1], y]), special.softmax(np.hstack([a, b]), 1), atol=0)


@parametrize_shapes
def test_softmax_grad_matches_numpy(shape, dtype, uses_min_scratch):
    x, a = make_padded_rows(shape, dtype)
    dy, b = make_padded_rows(shape, dtype, 1)
    scratch_bytes = get_scratch_bytes(uses_min_scratch, 3, shape)
    total = (a * b).sum(1, keepdims=True)
    gradient = call_api(adv.softmax_grad, np.zeros_like(x), dy, x, shape, scratch_bytes=scratch_bytes)
    assert_close(gradient[:, : shape[2]], (b - total) * a, atol=1e-3)
    assert_rows_close(
        call_api(adv.softmax_grad, make_row_blocks(shape[0], dtype), dy, x, shape, True, scratch_bytes=scratch_bytes),
        total,
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_nz_softmax_matches_scipy(dtype):
    x, a = make_padded_rows((32, 48, 40), dtype)
    strips = x.reshape(32, 3, 16).swapaxes(0, 1).copy()
    call_api(softmaxes.softmax, strips, strips, (32, 48, 40), nz=True, scratch_bytes=2048)
    assert_close(strips.swapaxes(0, 1).reshape(32, 48)[:, :40], special.softmax(a, 1), atol=1e-7)


def test_flash_v3_first_step_shifts_by_segment_means():
    x, a = make_padded_rows((8, 512, 512), np.float16)
    statistics = [make_row_blocks(8, np.float32) for _ in range(3)]
    segment_means = a.reshape(8, 8, 64).mean(2).repeat(64, 1)
    shifted = a - (a.mean(1, keepdims=True) - segment_means) * 3
    shape = (8, 512, 512)
    factor = make_row_blocks(8, np.float16)
    call_api(
        adv.softmax_flash_v3,
        x,
        x,
        shape,
        *statistics,
        factor,
        *statistics,
        0.75,
        scratch_bytes=get_scratch_bytes(True, 2, shape),
    )
    assert_close(x, np.exp(shifted - shifted.max(1, keepdims=True)), atol=1e-7)
    assert_rows_close(statistics[0], a.mean(1, keepdims=True))
    assert_rows_close(statistics[2], shifted.max(1, keepdims=True))


def test_adjust_softmax_res_fills_only_matching_rows():
    x = make_uniform((4, 16))
    maxima = make_row_blocks(4, np.float32, 2)
    maxima[2] = 1
    expected = x.copy()
    expected[2] = 7
    np.testing.assert_array_equal(call_api(adv.adjust_softmax_res, x, maxima, 0x3F800000, 7.0, (4, 16)), expected)


@parametrize_shapes
def test_rms_norm_and_layer_norm_match_numpy(shape, dtype, uses_min_scratch):
    x, a = make_padded_rows(shape, dtype)
    rows, width, columns = shape
    scratch_bytes = get_scratch_bytes(uses_min_scratch, 2, shape)
    gamma, beta = make_uniform((2, width), dtype, seed=2)
    gamma = gamma.copy()
    beta = beta.copy()
    means = np.zeros(rows, dtype)
    variances = np.zeros(rows, dtype)
    y = call_api(adv.rms_norm, np.zeros_like(x), x, gamma, 0.01, shape, scratch_bytes=scratch_bytes)
    assert_close(y[:, :columns], a / np.sqrt((a * a).mean(1, keepdims=True) + 0.01) * gamma[:columns])
    y = call_api(adv.layer_norm, x, x, gamma, beta, 0.01, shape, means, variances, scratch_bytes=scratch_bytes)
    normalized = (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 0.01)
    assert_close(y[:, :columns], normalized * gamma[:columns] + beta[:columns])
    assert_close(means, a.mean(1))
    assert_close(variances, a.var(1))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_layer_norm_gradients_match_torch(dtype):
    torch = pytest.importorskip("torch")
    shape = (19, 96, 96)
    x, a = make_padded_rows(shape, dtype)
    dy, b = make_padded_rows(shape, dtype, 1)
    gamma = make_uniform(96, dtype, seed=2)
    leaves = [torch.tensor(array.astype(float), requires_grad=True) for array in (a, gamma, 0 * gamma)]
    torch.nn.functional.layer_norm(leaves[0], (96,), *leaves[1:], 0.01).backward(torch.tensor(b))
    dx = np.zeros_like(x)
    normalized = np.zeros_like(x)
    d_gamma = np.zeros_like(gamma)
    d_beta = np.zeros_like(gamma)
    statistics = a.var(1).astype(dtype), a.mean(1).astype(dtype)
    call_api(
        adv.layer_norm_grad,
        dx,
        normalized,
        dy,
        x,
        *statistics,
        gamma,
        0.01,
        shape,
        scratch_bytes=get_scratch_bytes(True, 4, shape),
    )
    call_api(
        adv.layer_norm_grad_beta,
        d_gamma,
        d_beta,
        normalized,
        dy,
        shape,
        scratch_bytes=get_scratch_bytes(True, 2, shape),
    )
    for actual, leaf in zip((dx, d_gamma, d_beta), leaves, strict=True):
        assert_close(actual, leaf.grad.numpy(), atol=2e-2 if dtype is np.float16 else 1e-5)


def test_welford_with_tail_gives_mean_and_variance():
    x = make_uniform(5 * 80 - 30)
    means, squares, mean, variance = (np.zeros(80, np.float32) for _ in range(4))
    for step, first in enumerate(range(0, x.size, 80), 1):
        chunk = x[first : first + 80].copy()
        call_api(adv.welford_update, means, squares, means, squares, chunk, 80, chunk.size, 1 / step)
    tail = {"head_count": 5, "head_length": 50, "tail_count": 4, "tail_length": 30}
    call_api(adv.welford_finalize, mean, variance, means, squares, 80, 5, 1 / 80, 1 / x.size, **tail)
    assert_close(np.array([mean[0], variance[0]]), [x.mean(dtype=float), x.var(dtype=float)])


@pytest.mark.parametrize(("rows", "columns"), [(1, 3), (300, 20), (5, 200), (3, 4200)])
@pytest.mark.parametrize("reduce_type", ReduceType)
def test_reduce_matches_numpy_on_either_axis(rows, columns, reduce_type):
    x, a = make_padded_rows((rows, round_up(columns, 8), columns), np.float32)
    for axis, reuses_source in (0, False), (1, False), (1, True):
        dst = np.zeros(a.shape[1 - axis], np.float32)
        call_api(
            adv.reduce,
            dst,
            x,
            reduce_type,
            rows,
            columns,
            axis == 1,
            is_reuse_source=reuses_source,
            scratch_bytes=32 if reuses_source else 352,
        )
        assert_close(dst, getattr(a, reduce_type.name.lower())(axis), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sum_mean_and_cumsum_match_numpy(dtype):
    x, a = make_padded_rows((11, 48, 45), dtype)
    assert_close(
        call_api(adv.sum, np.zeros(11, dtype), x, 11, 48, 45), a.sum(1), atol=0.05 if dtype is np.float16 else 0
    )
    assert_close(call_api(adv.mean, np.zeros(11, dtype), x, 11, 48, 45, True), a.mean(1))
    for axis in 0, 1:
        last = np.zeros(48, dtype)
        expected = x.astype(float).cumsum(axis)
        assert_close(call_api(adv.cumsum, np.zeros_like(x), x, 11, 48, axis == 1, last), expected)
        assert_close(last, expected[-1])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_group_norm_ignores_channel_padding(dtype):
    x = make_uniform((2, 18, 80), dtype)
    gamma = make_uniform(18, dtype, seed=1)
    beta = make_uniform(18, dtype, seed=2)
    groups = x[..., :70].astype(float).reshape(2, 2, -1)
    means, variances = np.zeros((2, 2, 2, 1), dtype)
    min_scratch_bytes = compute_group_norm_sizes([2, 18, 7, 10])[1]
    call_api(
        adv.group_norm, x, x, gamma, beta, 0.01, (36, 80, 70), 18, 2, means, variances, scratch_bytes=min_scratch_bytes
    )
    assert_close(means[..., 0], groups.mean(2))
    assert_close(variances[..., 0], groups.var(2))
    y = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 0.01)
    assert_close(x[..., :70], y.reshape(2, 18, 70) * gamma[:, None] + beta[:, None])


@pytest.mark.parametrize(
    ("dtype", "scratch_bytes"), [(np.float32, None), (np.float16, compute_batch_norm_sizes([9, 80])[1])]
)
def test_batch_norm_normalizes_columns_and_scales_rows(dtype, scratch_bytes):
    x, exact = make_padded_rows((9, 80, 80), dtype)
    gamma = make_uniform(16, dtype, seed=1)
    beta = make_uniform(16, dtype, seed=2)
    means, variances = np.zeros((2, 80), dtype)
    call_api(adv.batch_norm, x, x, gamma, beta, 0.01, 9, 80, means, variances, scratch_bytes=scratch_bytes)
    assert_close(means, exact.mean(0))
    assert_close(variances, exact.var(0))
    assert_close(x, (exact - exact.mean(0)) / np.sqrt(exact.var(0) + 0.01) * gamma[:9, None] + beta[:9, None])


@pytest.mark.parametrize(("axis", "columns"), [(0, 21), (1, 21), (1, 3)])
def test_reduce_prod_matches_numpy(axis, columns):
    x = make_uniform((11, round_up(columns, 8)))
    expected = x[:, :columns].astype(float).prod(axis)
    actual = call_api(
        adv.reduce_prod, np.zeros(expected.size, np.float32), x, 11, columns, bool(axis), scratch_bytes=2048
    )
    assert_close(actual, expected, atol=0)


@pytest.mark.parametrize("high", [99, 30000])
def test_reduce_xor_sum_saturates(high):
    a = make_uniform(300, np.int16, 0, high)
    b = make_uniform(300, np.int16, 0, high, seed=1)
    actual = call_api(
        adv.reduce_xor_sum, np.zeros(2, np.int16), a, b, 290, scratch_bytes=make_row_size_function(3)([290])[1]
    )
    assert actual.tolist() == [min((a ^ b)[:290].sum(), 32767), 0]
