"""The high-level math and activation functions, against NumPy and SciPy."""

import numpy as np
import pytest
from library_support import assert_close, call_api, make_uniform
from scipy import special

from ascendsim.asc import adv

MIN_SCRATCH_BYTES = 1024  # the minimum that the TmpSize functions return
MAGNITUDES = np.concatenate([np.geomspace(1e-20, 1e30, 300), np.linspace(0, 12, 601)])
FULL_RANGE_INPUTS = np.concatenate([MAGNITUDES, -MAGNITUDES, [np.inf, -np.inf, np.nan]]).astype(np.float32)


def reference_gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def reference_faster_gelu_v2(x):
    return x * (np.sign(x) * (-0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2 + 0.5) + 0.5)


FULL_RANGE_REFERENCES = {
    **{name: getattr(np, name) for name in "sinh cosh tanh floor ceil trunc round sign log log2 log10".split()},
    **{name: getattr(np, f"arc{name[1:]}") for name in "asin acos atan asinh acosh atanh".split()},
    "erf": special.erf,
    "erfc": special.erfc,
    "sigmoid": special.expit,
    "frac": lambda x: x - np.trunc(x),
}
MODERATE_RANGE_REFERENCES = {
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "lgamma": special.gammaln,
    "digamma": special.digamma,
    "gelu": reference_gelu,
    "faster_gelu": lambda x: x * special.expit(1.702 * x),
    "faster_gelu_v2": reference_faster_gelu_v2,
    "silu": lambda x: x * special.expit(x),
}


@pytest.fixture(autouse=True)
def _ignore_numpy_warnings():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", FULL_RANGE_REFERENCES)
def test_function_matches_reference_on_full_range(name):
    x = FULL_RANGE_INPUTS.copy()
    expected = FULL_RANGE_REFERENCES[name](x.astype(float)).astype(np.float32)
    assert_close(call_api(getattr(adv, name), np.zeros_like(x), x, x.size), expected, atol=1e-37)


@pytest.mark.parametrize("name", MODERATE_RANGE_REFERENCES)
def test_function_matches_reference_on_moderate_range(name):
    x = make_uniform(2000, low=-20, high=20)
    assert_close(
        call_api(getattr(adv, name), np.zeros_like(x), x, x.size), MODERATE_RANGE_REFERENCES[name](x.astype(float))
    )


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_large_angles_are_reduced(name):
    x = make_uniform(2000, low=-65504, high=65504)
    assert_close(
        call_api(getattr(adv, name), np.zeros_like(x), x), MODERATE_RANGE_REFERENCES[name](x.astype(float)), atol=1e-6
    )


@pytest.mark.parametrize("name", sorted({*FULL_RANGE_REFERENCES, *MODERATE_RANGE_REFERENCES} - {"silu", "log10"}))
def test_half_works_in_place_with_minimum_scratch(name):
    x = make_uniform(304, np.float16)
    expected = np.concatenate(
        [(FULL_RANGE_REFERENCES | MODERATE_RANGE_REFERENCES)[name](x[:299].astype(float)), x[299:]]
    )
    assert_close(call_api(getattr(adv, name), x, x, 299, scratch_bytes=MIN_SCRATCH_BYTES), expected)


def test_power_has_special_cases_of_c_pow():
    values = np.array([0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 7.25, np.inf, np.nan], np.float32)
    x, y = (grid.ravel().copy() for grid in np.meshgrid(values, values))
    assert_close(
        call_api(adv.power, np.zeros_like(x), x, y, scratch_bytes=MIN_SCRATCH_BYTES), x.astype(float) ** y, atol=0
    )
    assert_close(call_api(adv.power, np.zeros_like(x), x, 3.0), x.astype(float) ** 3, atol=0)
    assert_close(call_api(adv.power, np.zeros_like(x), 2.0, x), 2 ** x.astype(float), atol=0)


def test_integer_power_matches_python():
    x, y = (grid.ravel().astype(np.int32) for grid in np.meshgrid(range(-4, 4), range(-2, 14)))
    expected = [int(int(a) ** int(b)) if a or b >= 0 else 0 for a, b in zip(x, y, strict=True)]
    np.testing.assert_array_equal(
        call_api(adv.power, np.zeros_like(x), x, y, scratch_bytes=MIN_SCRATCH_BYTES), expected
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_multi_operand_functions_match_numpy(dtype):
    x = make_uniform(400, dtype)
    y = make_uniform(400, dtype, seed=1)
    a = x.astype(float)
    b = y.astype(float)
    assert_close(call_api(adv.fmod, np.zeros_like(x), x, y), np.fmod(a, b))
    assert_close(call_api(adv.geglu, np.zeros_like(x), x, y), a * reference_gelu(b))
    assert_close(call_api(adv.reglu, np.zeros_like(x), x, y), a * np.maximum(b, 0))
    assert_close(call_api(adv.swiglu, np.zeros_like(x), x, y, 1.5), a * b * special.expit(1.5 * b))
    assert_close(call_api(adv.axpy, y.copy(), x, 2.5), 2.5 * a + b)
    assert_close(call_api(adv.exp, np.zeros_like(x), x, 400, 12), np.exp(a))
    assert_close(call_api(adv.clamp_max, np.zeros_like(x), x, 1.0, 400), np.minimum(a, 1))
    assert_close(call_api(adv.arange, np.zeros_like(x), -3.0, 0.5, 400), np.arange(400) / 2 - 3)


def test_float32_functions_that_work_in_dst_need_no_scratch():
    x = make_uniform(400)
    y = make_uniform(400, seed=1)
    a = x.astype(float)
    b = y.astype(float)
    assert_close(call_api(adv.frac, np.zeros_like(x), x, scratch_bytes=32), np.modf(a)[0])
    assert_close(call_api(adv.fmod, np.zeros_like(x), x, y, scratch_bytes=32), np.fmod(a, b))
    assert_close(call_api(adv.geglu, np.zeros_like(x), x, y, scratch_bytes=32), a * reference_gelu(b))
    assert_close(call_api(adv.swiglu, np.zeros_like(x), x, y, scratch_bytes=32), a * b * special.expit(b))


def test_xor_matches_numpy():
    x, y = (make_uniform(320, np.int16, -30000, 30000, seed) for seed in (0, 1))
    np.testing.assert_array_equal(call_api(adv.xor, np.zeros_like(x), x, y, scratch_bytes=256), x ^ y)
