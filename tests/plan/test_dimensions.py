"""The public helpers for tensor dimensions."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from ascendsim import InputError, plan


def test_padding_is_exact_for_large_integers():
    assert plan.dim_norm([16, 4096, 5, 511]) == [16, 4096, 16, 512]
    assert plan.dim_norm([5, 65], 64) == plan.dim_norm([5, 65], tile_num=64) == plan.dim_norm([5, 65], factor=64)
    assert plan.min_multiple_of(2**53 + 1, 1) == 2**53 + 1
    assert plan.min_multiple_of(np.int32(2**31 - 1)) == 2**31


def test_block_range_returns_every_divisor_in_ascending_order():
    randint = random.Random(0).randint
    for dim, min_block, max_block in [
        (11264, 64, None),
        *((randint(1, 3000), randint(1, 8), randint(1, 3000)) for _ in range(200)),
    ]:
        expected = [size for size in range(1, (max_block or dim) + 1) if dim % size == 0 and size % min_block == 0]
        assert plan.block_range(dim, min_block=min_block, max_block=max_block) == expected


def test_dim_analysis_returns_the_largest_part():
    dims, inputs, outputs, weights, reduce = plan.dim_analysis("GEMM", [16, 4096, 100, 512], [1, 128, 8, 256])
    assert (dims, inputs, outputs, weights, reduce) == ([16, 32, 13, 2], [16, 32, 13], [16, 32, 2], [13, 2], True)
    huge = plan.dim_analysis("GEMM", [1, 2**60 + 1, 1, 1], [1, 3, 1, 1])
    assert (huge.dims[1], huge.reduce) == (math.ceil(Fraction(2**60 + 1, 3)), False)


def test_mbytes_and_units_have_the_documented_values():
    assert [plan.MBytes(shape) for shape in ([1024, 1024], None, 0, [], 2**19)] == [2, 0, 0, 0, 1]
    assert plan.MBytes([1024, 1024], bytes=4) == 4
    assert (plan.KB, plan.MB, plan.GB, plan.TB) == (2**10, 2**20, 2**30, 2**40)
    assert (plan.K, plan.M, plan.G, plan.T) == (1e3, 1e6, 1e9, 1e12)


@pytest.mark.parametrize(
    ("helper", "arguments", "message"),
    [
        (plan.dim_analysis, ("Conv", [1, 1, 1, 1], [1, 1, 1, 1]), "optype must be 'GEMM', got 'Conv'"),
        (plan.dim_analysis, ("GEMM", [16, 4096, 16, 512], [1, 128, 64, 256]), "at most k = 16, got 64"),
        (plan.dim_analysis, ("GEMM", [1, 8, 8, 8], [1, 0, 1, 1]), "para_dims along m"),
        (plan.dim_analysis, ("GEMM", [8, 8, 8], [1, 1, 1]), "four values"),
        (plan.block_range, (-4,), "dim must be"),
        (plan.min_multiple_of, (5, 0), "factor"),
        (plan.dim_norm, ([1.5],), "got 1.5"),
        (plan.MBytes, ([-1, 4],), "got -1"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_it(helper, arguments, message):
    with pytest.raises(InputError, match=message):
        helper(*arguments)
