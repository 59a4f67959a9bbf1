"""Compares an output with its reference, using the tolerances of the precision standards in CANN's opbase."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ascendsim.runtime.diagnostics.write_provenance import Writer
from ascendsim.runtime.memory import view_as_array
from ascendsim.support.errors import InputError

type Array = np.ndarray[Any, Any]

STANDARDS = ("mixed", "strict", "relative", "exact")
CAP_ULPS = 32
CHUNK_ELEMENTS = 1 << 14  # compared at once, so that the temporary arrays stay in the host's cache
_MAX_PRINTED_WRITERS = 3


@dataclass(frozen=True)
class Tolerance:
    """An element is correct if |result - expected| <= atol + rtol * |expected|.

    A fraction `outliers` of the elements may have a larger error, but no error may exceed both `cap` and 32 units in
    the last place.
    """

    rtol: float = 0.0
    atol: float = 0.0
    outliers: float = 0.0
    cap: float = math.inf

    def __str__(self) -> str:
        return f"rtol {self.rtol:.3g} and atol {self.atol:.3g}"


_MIXED_TOLERANCES = {
    "float16": Tolerance(2**-9, 2**-9, 0.01, 0.1),
    "bfloat16": Tolerance(2**-6, 2**-6, 0.01, 1),
    "float32": Tolerance(2**-10, 2**-16, 0.01, 0.01),
    "float8_e4m3fn": Tolerance(2**-2, 2**-4, 0.01, 1),
    "float8_e5m2": Tolerance(2**-1, 2**-3, 0.01, 0.1),
}
# The "relative" standard limits the mean of |result - expected| / (|expected| + epsilon), and its maximum.
_MEAN_RELATIVE_ERROR_LIMITS = {
    "float16": 2**-10,
    "bfloat16": 2**-7,
    "float32": 2**-13,
    "float8_e4m3fn": 2**-3,
    "float8_e5m2": 2**-2,
}
_MAX_TO_MEAN_RATIO = 10
_RELATIVE_EPSILON = 1e-7


@dataclass(frozen=True)
class Mismatch:
    """A difference between an output and its reference. The field names are JSON keys."""

    output: str
    message: str
    wrong: int = 0  # the number of elements outside the tolerance
    size: int = 0
    first: tuple[int, ...] | None = None  # the index of the first wrong element
    last: tuple[int, ...] | None = None
    actual: str = ""  # the values at `first`
    expected: str = ""
    is_tolerated: bool = False  # the wrong elements are outliers that the tolerance allows
    writers: list[Writer] | None = None  # of the first wrong element, or None if they are unknown

    def __str__(self) -> str:
        if self.first is None:
            return f"{self.output}: {self.message}"
        first = f"{self.output}{list(self.first) or ''} is {self.actual}, and should be {self.expected}"
        last = f"; the last is {self.output}{list(self.last or ())}" if self.wrong > 1 else ""
        lines = [f"{self.output}: {self.message}", f"first: {first}{last}"]
        if self.writers:
            lines += map(str, self.writers[:_MAX_PRINTED_WRITERS])
        elif self.writers is not None:
            lines.append("  no copy or store of any core wrote it")
        return "\n".join(lines)


def is_float(dtype: np.dtype[Any]) -> bool:
    """Return whether `dtype` is a real or complex floating-point type, including those of ml_dtypes."""
    return "float" in dtype.name or dtype.kind == "c"


def get_dtype_limits(dtype: np.dtype[Any]) -> Any:
    """Return the `finfo` or `iinfo` of `dtype`."""
    info_class: Any = ml_dtypes.finfo if is_float(dtype) else ml_dtypes.iinfo
    return info_class(dtype)


def widen_floats(array: Array) -> Array:
    """Return a copy of `array`, in double precision if it has a floating-point type."""
    if not is_float(array.dtype):
        return array.copy()
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def convert_to_array(value: Any, name: str) -> Array:
    """Convert an array, a tensor, a number or a nested list. `name` identifies `value` in error messages."""
    array = np.asarray(value) if isinstance(value, int | float | complex | np.generic | list | tuple) else value
    array = view_as_array(array, name)
    if array.dtype.kind in "OSU":
        raise InputError(f"{name} must have a numeric element type, got {array.dtype}")
    return array


def _resolve_tolerance(standard: str | Tolerance, dtype: np.dtype[Any]) -> Tolerance:
    if isinstance(standard, Tolerance):
        return standard
    if standard == "exact" or not is_float(dtype):
        return Tolerance()
    if standard == "relative":
        mean_limit = _MEAN_RELATIVE_ERROR_LIMITS.get(dtype.name, _MEAN_RELATIVE_ERROR_LIMITS["float32"])
        rtol = _MAX_TO_MEAN_RATIO * mean_limit
        return Tolerance(rtol, rtol * _RELATIVE_EPSILON)
    mixed = _MIXED_TOLERANCES.get(dtype.name, _MIXED_TOLERANCES["float32"])
    return replace(mixed, outliers=0.0) if standard == "strict" else mixed


class _ElementErrors(NamedTuple):
    is_wrong: Array  # outside rtol and atol
    exceeds_cap: Array  # too far outside to be an outlier
    absolute_error: Array


def _compare_integers(actual: Array, expected: Array, tolerance: Tolerance) -> _ElementErrors:
    error = np.abs(actual.astype(np.float64) - widen_floats(expected))
    is_wrong = actual != expected  # exact, whereas `error` is rounded for 64-bit integers
    if tolerance.atol != 0 or tolerance.rtol != 0:
        is_wrong &= ~(error <= tolerance.atol + tolerance.rtol * np.abs(widen_floats(expected)))
    return _ElementErrors(is_wrong, is_wrong & ~(error <= tolerance.cap), error)


def _compare_floats(actual: Array, expected: Array, tolerance: Tolerance) -> _ElementErrors:
    wide_actual = widen_floats(actual)
    wide_expected = widen_floats(expected)
    error = np.abs(wide_actual - wide_expected)
    magnitude = np.abs(wide_expected.astype(wide_actual.dtype, copy=False))
    error_limit = tolerance.atol + tolerance.rtol * magnitude
    is_within = error < error_limit
    if is_within.all() and wide_actual.all():  # the fast path: no wrong element, and no zero from an underflow
        return _ElementErrors(~is_within, ~is_within, error)
    # No result is better than the nearest value of its type, which may be an infinity or zero.
    is_nearest = wide_actual == widen_floats(expected.astype(actual.dtype))
    is_nearest |= np.isnan(wide_actual) & np.isnan(wide_expected)
    is_special = ~np.isfinite(error)
    is_wrong = ~is_nearest & (is_special | (error > error_limit))
    ulp = np.exp2(np.floor(np.log2(magnitude))) * float(get_dtype_limits(actual.dtype).eps) if is_wrong.any() else 0
    error[is_nearest & (is_special | (wide_actual == 0))] = 0
    exceeds_cap = is_wrong & (is_special | (error > np.maximum(tolerance.cap, CAP_ULPS * ulp)))
    return _ElementErrors(is_wrong, exceeds_cap, error)


def compare_arrays(name: str, actual: Array, expected: Array, standard: str | Tolerance = "mixed") -> Mismatch | None:
    """Return how the output `name` differs from `expected`, or None if it meets `standard` without outliers."""
    if actual.shape != expected.shape and not actual.size == expected.size == 1:  # a scalar often has the shape (1,)
        return Mismatch(name, f"its shape is {actual.shape}, and the reference's is {expected.shape}")
    if actual.dtype == bool:  # the poison value must not compare equal to True
        actual = actual.view(np.uint8)
    tolerance = _resolve_tolerance(standard, actual.dtype)
    compare_chunk = _compare_floats if is_float(actual.dtype) else _compare_integers
    flat_actual = actual.reshape(-1)
    flat_expected = expected.reshape(-1)
    is_wrong = np.zeros(actual.size, bool)
    exceeds_cap = np.zeros(actual.size, bool)
    max_error = 0.0
    mean_relative_error = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, actual.size, CHUNK_ELEMENTS):
            chunk = slice(start, start + CHUNK_ELEMENTS)
            is_wrong[chunk], exceeds_cap[chunk], error = compare_chunk(
                flat_actual[chunk], flat_expected[chunk], tolerance
            )
            max_error = max(max_error, np.nanmax(error[is_wrong[chunk]], initial=0))
            if standard == "relative":
                magnitude = np.abs(widen_floats(flat_expected[chunk]))
                mean_relative_error += np.nansum(error / (magnitude + _RELATIVE_EPSILON)) / actual.size

    wrong_count = int(is_wrong.sum())
    if not wrong_count:
        mean_limit = tolerance.rtol / _MAX_TO_MEAN_RATIO
        if standard == "relative" and is_float(actual.dtype) and mean_relative_error >= mean_limit:
            return Mismatch(name, f"the mean relative error is {mean_relative_error:.3g}, over {mean_limit:.3g}")
        return None
    # If outliers are allowed, the first of them may be unrelated to the fault, so prefer errors above the cap.
    indices = np.flatnonzero(exceeds_cap if exceeds_cap.any() and tolerance.outliers else is_wrong)
    first, last = (tuple(map(int, np.unravel_index(index, actual.shape))) for index in indices[[0, -1]])
    predicate = f"are outside {tolerance}" if tolerance.rtol or tolerance.atol else "differ"
    message = f"{wrong_count} of {actual.size} elements {predicate}"
    if max_error:
        message += f", by up to {max_error:.4g}"
    has_too_many = wrong_count > tolerance.outliers * actual.size
    return Mismatch(
        name,
        message,
        wrong=wrong_count,
        size=actual.size,
        first=first,
        last=last,
        actual=str(flat_actual[indices[0]]),
        expected=str(flat_expected[indices[0]]),
        is_tolerated=not has_too_many and not exceeds_cap.any(),
    )
