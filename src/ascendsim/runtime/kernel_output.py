"""Formats and writes the text that kernels print."""

import ctypes
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascendsim.isa.dtypes import DType

LIBC = ctypes.CDLL(None)

# The groups are the flags with the width and precision, and the conversion specifier. The length is discarded.
_CONVERSION_PATTERN = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(?:hh?|ll?|[zjtL])?([diuxXofFeEgGcsp%])")
_FLOAT_SPECIFIERS = "fFeEgG"
_UNSIGNED_SPECIFIERS = "uxXop"
_INT_BITS = 32  # C promotes narrower arguments to int


def write_stdout(text: str) -> None:
    """Write `text` to standard output, after all text that C code has buffered."""
    LIBC.fflush(None)
    sys.stdout.write(text)
    sys.stdout.flush()


def read_c_string(address: int) -> str:
    """Return the NUL-terminated string at `address`, or "(null)" if `address` is 0."""
    return ctypes.string_at(address).decode(errors="replace") if address else "(null)"


def decode_element(dtype: DType, word: int) -> Any:
    """Return the Python number for the element of `dtype` in the low bits of `word`."""
    return np.array([word], np.int64).view(dtype.numpy)[0].item()


def _format_argument(flags: str, specifier: str, value: Any, bit_width: int) -> str:
    if specifier == "s" or isinstance(value, str):
        return f"%{flags}s" % str(value)
    if specifier in _FLOAT_SPECIFIERS:
        return f"%{flags}{specifier}" % float(value)
    if isinstance(value, float):
        return f"%{flags}f" % value
    if specifier in _UNSIGNED_SPECIFIERS and isinstance(value, int) and value < 0:
        value += 1 << max(bit_width, _INT_BITS)
    conversion = f"%#{flags}x" if specifier == "p" else f"%{flags}{specifier}"
    return conversion % int(value)


def format_printf(template: str, values: Sequence[Any], bit_widths: Sequence[int]) -> str:
    """Format `values` as the device's printf does: by each argument's type, not by the length in `template`.

    A conversion without an argument is printed unchanged.
    """
    arguments = zip(values, bit_widths, strict=True)

    def replace_conversion(match: re.Match[str]) -> str:
        flags, specifier = match.groups()
        if specifier == "%":
            return "%"
        value, bit_width = next(arguments, (None, 0))
        return match[0] if value is None else _format_argument(flags, specifier, value, bit_width)

    return _CONVERSION_PATTERN.sub(replace_conversion, template)


def format_tensor(values: np.ndarray[Any, Any], shape: Sequence[int]) -> str:
    """Format `values` as nested lists of `shape`. Elements of `shape` beyond `values` are printed as dashes."""
    is_float = values.dtype.kind not in "iub" and values.dtype.itemsize > 1
    cells = [f"{float(value):f}" if is_float else str(int(value)) for value in values]
    if shape:
        element_count = int(np.prod(shape))
        cells = (cells + ["-"] * element_count)[:element_count]
    for depth, size in enumerate(reversed(shape or [len(cells)])):
        separator = ",\n" if depth else ", "
        cells = [f"[{separator.join(cells[start : start + size])}]" for start in range(0, len(cells), size or 1)]
    return "".join(cells)
