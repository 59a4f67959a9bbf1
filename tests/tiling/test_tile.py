"""The tilings that `tile` chooses for an unknown kernel."""

import random

import pytest

from ascendsim import chips
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space, Wishes
from ascendsim.tiling.rules import TilingError
from ascendsim.tiling.search import tile

CAPACITY = Space.of(chips.get())
LARGE_GEMM = Gemm(Axes(8192, 8192, 8192), b=Operand(16, k_major=True))


def test_large_matmul_gets_the_base_block_recommended_by_cann_or_its_transpose():
    tiling = tile(LARGE_GEMM, CAPACITY, Wishes(cores=16))
    assert ({tiling.base_m, tiling.base_n}, tiling.base_k, tiling.used_core_num) == ({128, 256}, 64, 16)
    assert (tiling.db_l0a, tiling.db_l0b, tiling.db_l0c) == (2, 2, 1)


def test_random_tilings_cover_the_matmul_and_fit_in_the_buffers():
    rng = random.Random(0)
    for _ in range(150):
        bits = rng.choice([4, 8, 16, 32])
        cores = rng.choice([1, 2, 20, 24])
        bias_bits = rng.choice([0, 32])
        m, n, k = (rng.randint(1, rng.choice([40, 600, 20000])) for _ in range(3))
        a, b = (Operand(bits, rng.random() < 0.5) for _ in range(2))
        tiling = tile(Gemm(Axes(m, n, k), a, b, bias_bits=bias_bits), CAPACITY, Wishes(cores))
        assert tiling.used_core_num == -(-m // tiling.single_core_m) * -(-n // tiling.single_core_n) <= cores
        assert tiling.single_core_k == k
        a_bytes = tiling.base_m * tiling.base_k * bits // 8
        b_bytes = tiling.base_n * tiling.base_k * bits // 8
        assert max(a_bytes * tiling.db_l0a, b_bytes * tiling.db_l0b) <= 64 * 1024
        assert tiling.base_m * tiling.base_n * 4 * tiling.db_l0c <= 128 * 1024
        assert a_bytes * tiling.depth_a1 + b_bytes * tiling.depth_b1 + tiling.base_n * bias_bits // 8 <= 512 * 1024


def test_base_k_is_the_largest_that_allows_double_buffering():
    tiling = tile(Gemm(Axes(128, 128, 640)), CAPACITY, Wishes())
    assert (tiling.base_m, tiling.base_n, tiling.base_k) == (128, 128, 128)


def test_constraints_are_satisfied():
    tiling = tile(LARGE_GEMM, CAPACITY, Wishes(24, n_first=True, single_core=Axes(2048, 1536), base=Axes(64, 96)))
    assert (tiling.single_core_m, tiling.single_core_n, tiling.base_m, tiling.base_n, tiling.iterate_order) == (
        2048,
        1536,
        64,
        96,
        1,
    )
    assert tile(Gemm(Axes(16, 16, 4096)), CAPACITY, Wishes(8, allow_split_k=True)).single_core_k == 512


@pytest.mark.parametrize(
    ("shape", "constraints", "expected"),
    [
        ((384, 384, 96), Wishes(2), (192, 384, 96)),  # a tie splits M
        ((768, 96, 96), Wishes(2, base=Axes(96, 48)), (768, 48, 96)),  # unless that would load A twice
        ((32, 32, 8192), Wishes(24), (16, 16, 8192)),  # K is not split
        ((1024, 1024, 64), Wishes(20), (256, 256, 64)),  # equal shapes are preferred to four more cores
    ],
)
def test_partition_follows_the_documented_rule(shape, constraints, expected):
    tiling = tile(Gemm(Axes(*shape)), CAPACITY, constraints)
    assert (tiling.single_core_m, tiling.single_core_n, tiling.single_core_k) == expected


def test_unsatisfiable_request_raises_an_error_that_names_the_limit():
    with pytest.raises(TilingError, match="L0C has 131072"):
        tile(LARGE_GEMM, CAPACITY, Wishes(base=Axes(256, 256)))
    with pytest.raises(TilingError, match="must be positive"):
        tile(Gemm(Axes(0, 16, 16)), CAPACITY, Wishes())
