"""Compares the element loops for half conversions with NumPy. It is a program, so that a test can select the CPU."""

import ctypes

import numpy as np

from ascendsim.engine.codegen import element_loops
from ascendsim.engine.state import LoopArguments
from ascendsim.isa.dtypes import DType
from ascendsim.jit import loader, units


def check_conversion(values, dtype):
    actual = np.empty(len(values), dtype)
    dtypes = (int(DType[array.dtype.name.upper()]) for array in (actual, values))
    unit = units.Unit(f"{element_loops.__name__}:create_lane_loop", ("a", *dtypes, 0, 0))
    element_loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(loader.get_code_address(unit))
    operands = LoopArguments()
    operands.dst = actual.ctypes.data
    operands.a = values.ctypes.data
    operands.row_count = 1
    operands.element_count = len(values)
    element_loop(ctypes.addressof(operands), 0)
    expected = values.astype(dtype)
    assert np.array_equal(actual, expected, equal_nan=True)
    assert np.array_equal(np.signbit(actual), np.signbit(expected))


if __name__ == "__main__":
    check_conversion(np.arange(2**16, dtype="u2").view("f2"), "f4")
    check_conversion((np.arange(0, 2**32, 2**12)[:, None] + [-1, 0, 1]).astype("u4").view("f4").ravel(), "f2")
