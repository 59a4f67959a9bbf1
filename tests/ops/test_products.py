"""Matmul operators, compared with NumPy."""

import ml_dtypes
import numpy as np
import pytest

from ascendsim import aclnn, ops

BF16 = ml_dtypes.bfloat16


def generate_integers(shape, dtype, seed=0):
    """Return integers that are small enough for every sum of products to be exact."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def compute_reference(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32])
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 70, 33), (37, 5, 1), (300, 1100, 530)])
def test_mm_matches_numpy_for_plain_and_transposed_views(dtype, transposed, shape):
    m, k, n = shape
    a = generate_integers((k, m), dtype).T if "a" in transposed else generate_integers((m, k), dtype)
    b = generate_integers((n, k), dtype, 1).T if "b" in transposed else generate_integers((k, n), dtype, 1)
    result = ops.mm(a, b)
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, compute_reference(a, b).astype(dtype))


@pytest.mark.parametrize(
    ("left", "right"),
    [((9,), (9,)), ((9,), (2, 9, 5)), ((3, 4, 9), (9,)), ((3, 4, 9), (9, 5)), ((2, 1, 20, 9), (15, 9, 17)),
     ((4, 0), (0, 3)), ((0, 4), (4, 3))],
)  # fmt: skip
def test_matmul_broadcasts_like_numpy(left, right):
    a = generate_integers(left, np.float16)
    b = generate_integers(right, np.float16, 1)
    np.testing.assert_array_equal(ops.matmul(a, b), compute_reference(a, b).astype(np.float16), strict=True)


def test_batch_matmul_supports_strided_views_and_mixed_dtypes():
    a = generate_integers((3, 40, 66), np.float16)[:, ::2, ::2]
    b = generate_integers((1, 33, 50), np.float32, 1)[..., :21]
    out = np.zeros((3, 20, 42), np.float32)
    ops.batch_matmul(a, b, out=out[..., ::2])
    np.testing.assert_array_equal(out[..., ::2], compute_reference(a, b))
    assert not out[..., 1::2].any()


def test_mm_supports_row_stride_beyond_copy_limit():
    a = generate_integers((3, 70000), np.float16)[:, :20]
    b = generate_integers((20, 4), np.float16, 1)
    np.testing.assert_array_equal(ops.mm(a, b), compute_reference(a, b))


def test_cube_math_type_reduces_float32_precision():
    a = np.float32([[1 + 2**-14, 1e5]]).T
    one = np.ones((1, 1), np.float32)
    float32, hf32, half = (ops.mm(a, one, cube_math_type=math_type)[:, 0] for math_type in (0, 3, 2))
    assert float32[0] == a[0, 0] and hf32[0] == half[0] == 1
    assert hf32[1] == pytest.approx(1e5, rel=1e-3) and half[1] != pytest.approx(1e5, rel=0.1)


@pytest.mark.parametrize(
    ("function", "a", "b", "message"),
    [
        (ops.mm, np.ones((2, 3), "f2"), np.ones((4, 2), "f2"), "inner sizes"),
        (ops.mm, np.ones((1, 2, 2), "f2"), np.ones((2, 2), "f2"), "2 dimensions"),
        (ops.matmul, np.ones((2, 2), "i4"), np.ones((2, 2), "i4"), "int32"),
        (ops.matmul, np.ones((2, 2), BF16), np.ones((2, 2), "f2"), "both inputs or neither must be bfloat16"),
    ],
)
def test_invalid_arguments_raise_error(function, a, b, message):
    with pytest.raises(aclnn.Error, match=message):
        function(a, b)
