"""Arithmetic, conversions and copies, compared with NumPy."""

import itertools

import numpy as np
import pytest
from operator_support import (
    ALL,
    BF16,
    COMMON,
    REAL,
    assert_close,
    choose_one,
    generate_array,
    generate_broadcastable_shape,
    generate_shape,
    generate_view,
    is_inexact,
    run_into_view,
    run_two_phases,
    to_double,
)

from ascendsim import aclnn, ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FORMULAS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
FORMULAS |= {"maximum": np.maximum, "minimum": np.minimum}


def compute_reference(name, a, b):
    if is_inexact(a.dtype) or name == "div":
        return FORMULAS[name](to_double(a), to_double(b))
    return FORMULAS[name](a.astype("i8"), b.astype("i8")).astype(a.dtype)


@pytest.mark.parametrize("name", FORMULAS)
def test_binary_operator_matches_numpy(name):
    rng = np.random.default_rng(len(name))
    for dtype, _ in itertools.product(REAL if name.endswith("mum") else COMMON, range(4)):
        shape = generate_shape(rng)
        edge_values = dtype.kind != "c"
        a = generate_view(rng, shape, dtype, edge_values)
        b = generate_view(rng, generate_broadcastable_shape(rng, shape), dtype, edge_values)
        result_dtype = np.dtype("f4") if name == "div" and not is_inexact(dtype) else dtype
        actual = run_into_view(rng, name, (a, b, 1) if name in ("add", "sub") else (a, b), shape, result_dtype)
        assert_close(actual, compute_reference(name, a, b))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_scalar_operator_matches_numpy(name):
    rng = np.random.default_rng(1)
    for dtype in COMMON:
        a = generate_view(rng, (5, 41), dtype, edge_values=False)
        number = np.float32(2.5) if is_inexact(dtype) else 3
        actual = getattr(ops, f"{name}s")(a, number)
        if is_inexact(dtype):
            assert actual.dtype == dtype
        elif name == "div":
            assert actual.dtype == "f4"
        else:
            assert actual.dtype == ("i8" if dtype == "?" else dtype)
        assert_close(actual, compute_reference(name, a.astype(actual.dtype), np.array(number, actual.dtype)))


def test_alpha_scales_the_second_operand():
    a = np.arange(6, dtype="f4")
    b = np.arange(6, dtype="i4")
    assert_close(ops.add(a, b, 0.5), a + 0.5 * b)
    assert_close(ops.sub(b, b, alpha=3), -2 * b)
    assert_close(ops.adds(b, 1.5, 2), b + 3.0)
    with pytest.raises(aclnn.Error, match="`alpha`"):
        ops.add(b, b, 0.5)


def test_plan_cache_distinguishes_signed_zeros():
    one = np.ones(1, "f4")
    assert [ops.divs(one, zero)[0] for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_dtype_promotion_matches_pytorch():
    torch = pytest.importorskip("torch")
    for first, second in itertools.product(COMMON, COMMON):
        expected = torch.promote_types(getattr(torch, first.name), getattr(torch, second.name))
        actual = ops.add(np.full(3, 1, first), np.full(3, 1, second))
        assert f"torch.{actual.dtype}" == str(expected)
        assert to_double(actual).tolist() == [1 if actual.dtype == bool else 2] * 3


def test_result_is_rounded_to_promoted_dtype_before_store():
    out = ops.add(np.array([2048], "f2"), np.array([1], "f2"), out=np.empty(1, "f4"))
    assert out[0] == 2048
    assert ops.mul(np.array([100], "i1"), np.array([2], "i1"), np.empty(1, "i4"))[0] == -56


@pytest.mark.parametrize("source", ALL, ids=str)
def test_cast_matches_numpy(source):
    rng = np.random.default_rng(2)
    for target in ALL:
        a = generate_view(rng, (3, 50), source, edge_values=is_inexact(target) or not is_inexact(source))
        real = a if target.kind in "cb" or source.kind != "c" else a.real
        real = to_double(real) if source == BF16 else real
        truncated = is_inexact(source) and target.kind in "iu"
        actual = run_into_view(rng, "cast", (a, target), a.shape, target)
        np.testing.assert_array_equal(
            to_double(actual), to_double((real.astype("i8") if truncated else real).astype(target))
        )


@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
def test_cast_converts_nan_to_integer_zero(source):
    assert ops.cast(np.array([np.nan, -2.7], source), np.int32).tolist() == [0, -2]


def test_copy_is_bit_exact_and_runs_on_vector_cores():
    rng = np.random.default_rng(3)
    for case in range(100):
        shape = generate_shape(rng, 100_000 if case % 10 == 0 else 2000)
        dtype = choose_one(rng, ALL)
        source = generate_view(rng, generate_broadcastable_shape(rng, shape), dtype)
        target = generate_view(rng, shape, dtype)
        assert run_two_phases("inplace_copy", target, source) == ["InplaceCopy"]
        assert target.tobytes() == np.broadcast_to(source, shape).tobytes()


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_only_unsupported_dtypes_run_on_ai_cpu(dtype):
    a = generate_array(np.random.default_rng(4), (8,), dtype)
    assert run_two_phases("mul", a, a, a.copy()) == ["Mul (AI CPU)" if dtype.itemsize > 4 else "Mul"]
