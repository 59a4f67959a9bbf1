"""Elementary and special functions of float32 expressions, with a relative error of about 1e-6."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from ascendsim.asc.adv.formulas import (
    Expression,
    clamp_to_range,
    copy_sign,
    exp,
    has_sign_bit,
    is_zero,
    ln,
    make_constant,
    maximum,
    minimum,
    negate_where,
    round_to_integer,
    select_where,
    sqrt,
)
from ascendsim.isa.enums import RoundMode

type _Formula = Callable[[Expression], Expression]

# Pi for Cody-Waite range reduction. The leading parts have 8 bits, so their multiples below 65,536 are exact.
_PI_PARTS = (3.140625, 253 / 2**18, 170 / 2**26, math.pi - 3.140625 - 253 / 2**18 - 170 / 2**26)
_MAX_REDUCED_ANGLE = 1.6  # slightly more than pi / 2
_LARGE_ARGUMENT = 4096.0  # above this, asinh and acosh equal a logarithm in float32
_NEAR_FLOAT32_MAX = 3e38
_MIN_DIVISOR = 1e-30
_GAMMA_SHIFT = 4  # Stirling's series is accurate for arguments of at least this value
_MAX_TAYLOR_DEGREE = 20


def _evaluate_polynomial(x: Expression, coefficients: Sequence[float]) -> Expression:
    """Apply Horner's rule. `coefficients` starts with the constant term."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def _fit_polynomial(function: Callable[[float], float], low: float, high: float, degree: int) -> _Formula:
    """Return the Chebyshev interpolant of `function` from `low` to `high`. It is fitted on first use."""

    @functools.cache
    def get_coefficients() -> list[float]:
        fit = Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
        return [float(coefficient) for coefficient in chebyshev.cheb2poly(fit.coef)]

    return lambda x: _evaluate_polynomial(x * (2 / (high - low)) - (high + low) / (high - low), get_coefficients())


def _fit_odd_polynomial(function: Callable[[float], float], limit: float, degree: int) -> _Formula:
    """Approximate the odd `function` from `-limit` to `limit` as `x` times a polynomial of `degree` in `x * x`."""
    ratio = _fit_polynomial(lambda square: function(math.sqrt(square)) / math.sqrt(square), 0, limit**2, degree)
    return lambda x: ratio(x * x) * x


_sin_near_zero = _fit_odd_polynomial(math.sin, _MAX_REDUCED_ANGLE, 5)
_atan_near_zero = _fit_odd_polynomial(math.atan, 1, 8)
_sinh_near_zero = _fit_odd_polynomial(math.sinh, 1, 3)
_tanh_near_zero = _fit_odd_polynomial(math.tanh, 0.5, 4)
_erf_near_zero = _fit_odd_polynomial(math.erf, 1, 6)
# erfc(x) * exp(x * x) / t as a function of t = 2 / (x + 2).
_scaled_erfc = _fit_polynomial(lambda t: math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2) / t, 0.15, 1, 10)


def _is_below(x: Expression, bound: float) -> Expression:
    return has_sign_bit(x - bound)


def _compute_log1p(x: Expression) -> Expression:
    """Return `ln(1 + x)`, with a correction for the rounding error of `1 + x`."""
    bounded = minimum(x, _LARGE_ARGUMENT)
    rounded_sum = bounded + 1
    return (bounded - (rounded_sum - 1)) / maximum(rounded_sum, _MIN_DIVISOR) + ln(x + 1)


def compute_sigmoid(x: Expression) -> Expression:
    """Return `1 / (1 + exp(-x))`."""
    return 1 / (exp(-x) + 1)


def compute_frac(x: Expression) -> Expression:
    """Return the fractional part, which has the sign of `x`."""
    return x - round_to_integer(x, RoundMode.CAST_TRUNC)


def compute_sign(x: Expression) -> Expression:
    """Return -1, 0 or 1. The scaling takes every nonzero float32 beyond 1."""
    return clamp_to_range(x * 2.0**100 * 2.0**100, -1, 1)


def _compute_shifted_sin(x: Expression, phase: float) -> Expression:
    """Return `sin(x - phase * pi)`."""
    half_periods = round_to_integer(x * (1 / math.pi) - phase, RoundMode.CAST_RINT)
    pi_multiple = half_periods + phase
    for part in _PI_PARTS:
        x = x - pi_multiple * part
    sign = abs(compute_frac(half_periods * 0.5)) * -4 + 1  # -1 for an odd count
    return _sin_near_zero(clamp_to_range(x, -_MAX_REDUCED_ANGLE, _MAX_REDUCED_ANGLE)) * sign


def compute_sin(x: Expression) -> Expression:
    """Return the sine, for angles up to 65,504 in magnitude."""
    return _compute_shifted_sin(x, 0)


def compute_cos(x: Expression) -> Expression:
    """Return the cosine, for angles up to 65,504 in magnitude."""
    return _compute_shifted_sin(x, -0.5)


def compute_tan(x: Expression) -> Expression:
    """Return the tangent, for angles up to 65,504 in magnitude."""
    return compute_sin(x) / compute_cos(x)


def compute_atan(x: Expression) -> Expression:
    """Return the arctangent, using `atan(x) = pi / 2 - atan(1 / x)` above 1."""
    magnitude = abs(x)
    angle = _atan_near_zero(minimum(magnitude, 1 / magnitude))
    return copy_sign(select_where(_is_below(magnitude, 1), angle, math.pi / 2 - angle), x)


def compute_asin(x: Expression) -> Expression:
    """Return the arcsine."""
    return compute_atan(x / sqrt((1 - x) * (x + 1)))


def compute_acos(x: Expression) -> Expression:
    """Return the arccosine."""
    return compute_atan(sqrt((1 - x) / (x + 1))) * 2


def _combine_exponentials(magnitude: Expression, sign: float) -> Expression:
    """Return `(exp(magnitude) + sign * exp(-magnitude)) / 2`. Squaring last overflows only if the result does."""
    root = exp(magnitude * 0.5)
    return root * 0.5 * root + sign * 0.5 / (root * root)


def compute_sinh(x: Expression) -> Expression:
    """Return the hyperbolic sine."""
    magnitude = abs(x)
    result = select_where(_is_below(magnitude, 1), _sinh_near_zero(magnitude), _combine_exponentials(magnitude, -1))
    return copy_sign(result, x)


def compute_cosh(x: Expression) -> Expression:
    """Return the hyperbolic cosine."""
    return _combine_exponentials(abs(x), 1)


def compute_tanh(x: Expression) -> Expression:
    """Return the hyperbolic tangent."""
    magnitude = abs(x)
    result = select_where(_is_below(magnitude, 0.5), _tanh_near_zero(magnitude), -2 / (exp(magnitude * 2) + 1) + 1)
    return copy_sign(result, x)


def _compute_log_excess(x: Expression) -> Expression:
    """Return `ln(x / _LARGE_ARGUMENT)` above `_LARGE_ARGUMENT`, and 0 below it."""
    return ln(maximum(x * (1 / _LARGE_ARGUMENT), 1))


def compute_asinh(x: Expression) -> Expression:
    """Return the inverse hyperbolic sine."""
    bounded = minimum(abs(x), _LARGE_ARGUMENT)
    square = bounded * bounded
    return copy_sign(_compute_log1p(square / (sqrt(square + 1) + 1) + bounded) + _compute_log_excess(abs(x)), x)


def compute_acosh(x: Expression) -> Expression:
    """Return the inverse hyperbolic cosine."""
    above_one = minimum(x, _LARGE_ARGUMENT) - 1
    return _compute_log1p(sqrt(above_one) * sqrt(above_one + 2) + above_one) + _compute_log_excess(x)


def compute_atanh(x: Expression) -> Expression:
    """Return the inverse hyperbolic tangent."""
    magnitude = abs(x)
    return copy_sign(_compute_log1p(magnitude * 2 / (1 - magnitude)) * 0.5, x)


def _compute_positive_erfc(magnitude: Expression) -> Expression:
    magnitude = minimum(magnitude, 11)  # the result underflows to 0 before this
    t = 2 / (magnitude + 2)
    return _scaled_erfc(t) * t * exp(-(magnitude * magnitude))


def compute_erf(x: Expression) -> Expression:
    """Return the error function."""
    magnitude = abs(x)
    result = select_where(_is_below(magnitude, 1), _erf_near_zero(magnitude), 1 - _compute_positive_erfc(magnitude))
    return copy_sign(result, x)


def compute_erfc(x: Expression) -> Expression:
    """Return the complementary error function."""
    tail = _compute_positive_erfc(abs(x))
    return select_where(has_sign_bit(x), 2 - tail, tail)


def _reflect_negative(x: Expression) -> Expression:
    """Return the argument of the reflection formula: `1 - x` for negative `x`, otherwise `x`."""
    return select_where(has_sign_bit(x), 1 - x, x)


def _reduce_pi_multiple(x: Expression) -> Expression:
    """Return `pi * x`, reduced to the range from `-pi / 2` to `pi / 2`."""
    return (x - round_to_integer(x, RoundMode.CAST_RINT)) * math.pi


def compute_lgamma(x: Expression) -> Expression:
    """Return `ln(abs(gamma(x)))` by Stirling's series, with the recurrence and reflection formulas."""
    y = _reflect_negative(x)
    z = y + _GAMMA_SHIFT
    inverse = 1 / z
    total = _evaluate_polynomial(inverse * inverse, (1 / 12, -1 / 360, 1 / 1260)) * inverse + (z - 0.5) * (ln(z) - 1)
    for shift in range(_GAMMA_SHIFT):
        total = total - ln(minimum(y + shift, _NEAR_FLOAT32_MAX))
    total = total + (math.log(2 * math.pi) - 1) / 2
    reflected = math.log(math.pi) - (total + ln(abs(_sin_near_zero(_reduce_pi_multiple(x)))))
    return select_where(has_sign_bit(x), reflected, total)


def compute_digamma(x: Expression) -> Expression:
    """Return the digamma function by its asymptotic series, with the recurrence and reflection formulas."""
    y = _reflect_negative(x)
    inverse = 1 / (y + _GAMMA_SHIFT)
    series = _evaluate_polynomial(inverse * inverse, (0, -1 / 12, 1 / 120, -1 / 252, 1 / 240))
    total = series - inverse * 0.5 + ln(y + _GAMMA_SHIFT)
    for shift in range(_GAMMA_SHIFT):
        total = total - 1 / (y + shift)
    return select_where(has_sign_bit(x), total - math.pi / compute_tan(_reduce_pi_multiple(x)), total)


def compute_taylor_exp(x: Expression, degree: int) -> Expression:
    """Return `exp(x)`, with a Taylor series of `degree` for the fractional part of `x`."""
    x = clamp_to_range(x, -_LARGE_ARGUMENT, _LARGE_ARGUMENT)
    floor = round_to_integer(x, RoundMode.CAST_FLOOR)
    coefficients = [1 / math.factorial(n) for n in range(min(degree, _MAX_TAYLOR_DEGREE) + 1)]
    return _evaluate_polynomial(x - floor, coefficients) * exp(floor)


def compute_power(base: Expression, exponent: Expression) -> Expression:
    """Return `base ** exponent`, with the special cases of C's `pow`."""
    logarithm = ln(abs(base))
    is_one = is_zero(logarithm) | is_zero(exponent)  # even if the other operand is infinite or NaN
    magnitude = exp((logarithm * exponent) & ~is_one)
    # 0 for an even exponent and 0.5 for an odd one. Every float32 beyond 2**25 is even.
    parity = abs(compute_frac(clamp_to_range(exponent, -(2.0**25), 2.0**25) * 0.5))
    result = negate_where(magnitude, is_zero(parity - 0.5) & has_sign_bit(base))
    is_nan = ~is_zero(compute_frac(parity * 2)) & has_sign_bit(base + 0)  # adding 0 turns -0.0 into 0.0
    return result | is_nan  # a float with all bits set is a NaN


def compute_integer_power(base: Expression, exponent: Expression) -> Expression:
    """Return `base ** exponent` for int32 by squaring. A negative exponent gives 0, unless `base` is 1 or -1."""
    result = make_constant(1, base.dtype)
    square = base
    for bit in range(31):
        is_bit_set = has_sign_bit(exponent << (31 - bit))
        result = select_where(is_bit_set, result * square, result)
        square = square * square
    bounded = clamp_to_range(base, -2, 2)
    return result & (~has_sign_bit(exponent) | is_zero(bounded * bounded - 1))
