"""Run-time numbers follow the rules of pyasc, which are those of C."""

import math

import numpy as np
import pytest
from finding_support import assert_finding

from ascendsim import asc


def evaluate_in_kernel(function, *arguments):
    """Call `function(*arguments)` in a kernel, and return its result and the findings."""
    results = []
    launch = asc.jit(lambda *values: results.append(function(*values)))[1](*arguments)
    return results[0], launch.findings


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-7, -2), (0, -3), (6, 3)])
def test_division_truncates(a, b):
    actual, findings = evaluate_in_kernel(
        lambda n: (n / b, n // b, n % b, a // asc.number(b, asc.int32), n.ceildiv(b)), a
    )
    quotient = math.trunc(a / b)
    assert (actual, findings) == ((quotient, quotient, math.fmod(a, b), quotient, math.ceil(a / b)), [])
    assert all(value.dtype is asc.int32 for value in actual)


def test_constants_and_host_code_use_python_arithmetic():
    @asc.jit
    def divide_by_two(n: int):
        return n / 2

    @asc.jit
    def kernel(constant: asc.ConstExpr[int]):
        observed.extend([constant / 2, divide_by_two(constant), asc.get_block_num() / 2, len(range(4))])
        for index in range(3, 4):
            observed.append(index / 2)
        for index in asc.static_range(3, 4):
            observed.append(index / 2)

    observed = []
    kernel[1](7)
    assert observed == [3.5, 3, 0, 4, 1, 1.5]
    assert next(iter(range(3, 4))) / 2 == 1.5


def test_signed_overflow_wraps_with_warning():
    actual, (finding,) = evaluate_in_kernel(lambda n: n * 65536, 40000)
    assert actual == 40000 * 65536 - 2**32
    assert_finding(finding, "invalid-scalar-operation", value="2621440000", dtype="int32")
    assert evaluate_in_kernel(lambda n: n * 65536, np.int64(40000)) == (40000 * 65536, [])
    assert evaluate_in_kernel(lambda n: n.cast(asc.int64) * 65536, 40000) == (40000 * 65536, [])
    assert evaluate_in_kernel(lambda n: n - 1, np.uint8(0)) == (255, [])


def test_result_has_type_of_left_operand():
    actual, (finding,) = evaluate_in_kernel(lambda n: n * 1.5, 4)
    assert actual == 4
    assert_finding(finding, "invalid-scalar-operation", value="1.5", dtype="int32")
    assert evaluate_in_kernel(lambda x: x / 3, 1.0) == (float(np.float32(1) / np.float32(3)), [])
    assert evaluate_in_kernel(lambda x: -x / 0, 1.0) == (-math.inf, [])


@pytest.mark.parametrize("value", [0, 1, 0x28, 0x0F00 << 48, 2**64 - 1, 2**64 - 16])
def test_bit_counts_match_binary_string(value):
    bits = f"{value:064b}"
    assert asc.scalar_count_leading_zero(value) == len(bits) - len(bits.lstrip("0"))
    for bit in (0, 1):
        assert asc.scalar_get_count_of_value(value, bit) == bits.count(str(bit))
        assert asc.scalar_get_sff_value(value, bit) == bits[::-1].find(str(bit))
    remaining_bits = bits.lstrip(bits[0])
    assert asc.count_bits_cnt_same_as_sign_bit(value) == (63 - len(remaining_bits) if remaining_bits else -1)
