"""Parsing, arithmetic and formatting for metrics. None is a missing metric, and it propagates through arithmetic."""

import math

from ascendsim.support.errors import InputError

_MAX_MAGNITUDE = 1e30
_MISSING_MARKERS = {"", "NA", "N/A", "#N/A"}
_MSPROF_GB = 2**30

# msprof writes the same metric as a number in some files and as a string in others.
RawMetric = int | float | str | None


def parse_number(value: RawMetric, name: str, signed: bool = False) -> float | None:
    """Parse the metric `name`. Return None if it is missing, and an int if it is integral."""
    if value is None or (isinstance(value, str) and value.strip().upper() in _MISSING_MARKERS):
        return None
    try:
        result = float(value)
    except ValueError, OverflowError:
        hint = "; write it with a decimal point and no thousands separator" if "," in str(value) else ""
        raise InputError(f"{name} must be a number, got {str(value)[:40]!r}{hint}") from None
    if not math.isfinite(result):  # msprof divided by zero
        return None
    minimum = -_MAX_MAGNITUDE if signed else 0
    if not minimum <= result <= _MAX_MAGNITUDE:
        raise InputError(f"{name} must be from {minimum:g} to {_MAX_MAGNITUDE:g}, got {value}")
    return int(result) if result.is_integer() and abs(result) < 2**63 else result


def parse_count(value: RawMetric, name: str) -> int | None:
    """Parse the metric `name` and round it to an integer."""
    result = parse_number(value, name)
    return None if result is None else round(result)


def parse_identifier(value: RawMetric, name: str) -> int:
    """Parse the field `name`, which must be present and integral."""
    result = parse_number(value, name)
    if not isinstance(result, int):
        raise InputError(f"{name} must be an integer, got {value!r}")
    return result


def sum_metrics(*terms: float | None) -> float | None:
    return None if None in terms else sum(term or 0 for term in terms)


def round_scaled(value: float | None, factor: float | None = 1) -> int | None:
    """Return `value * factor`, rounded to an integer."""
    return None if value is None or factor is None else round(value * factor)


def compute_ratio(numerator: float | None, denominator: float | None, factor: float = 1) -> float | None:
    """Return `numerator / denominator * factor`, or None if the denominator is zero."""
    return None if numerator is None or not denominator else numerator / denominator * factor


def compute_bandwidth(size_bytes: float | None, time_us: float | None) -> float | None:
    """Return the bandwidth in GiB/s, which msprof labels GB/s."""
    return compute_ratio(size_bytes, time_us, 1e6 / _MSPROF_GB)


def format_metric(value: float | None) -> str:
    """Format `value` as msprof does: NA if it is missing, and six decimals for a float."""
    if value is None:
        return "NA"
    return f"{value:.6f}" if isinstance(value, float) else str(value)
