"""The hardware limits on a tiling."""

from dataclasses import replace

import pytest

from ascendsim import chips
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space
from ascendsim.tiling.rules import TilingError, check_tiling, find_violation

CAPACITY = Space.of(chips.get())
GEMM = Gemm(Axes(8192, 8192, 8192), b=Operand(16, k_major=True))
RECOMMENDED_TILING = CubeTiling(
    16, *[8192] * 4, 2048, 2048, 8192, base_m=128, base_n=256, base_k=64,
    depth_a1=16, depth_b1=8, step_m=1, step_n=1, step_k_a=8, step_k_b=4, db_l0a=2, db_l0b=2, db_l0c=1,
)  # fmt: skip


def test_tiling_recommended_by_cann_is_legal():
    assert find_violation(RECOMMENDED_TILING, GEMM, CAPACITY) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base_k": 128}, r"baseN x baseK x dbL0B \(256 x 128 x 2\) takes 131072 B, and L0B has 65536"),
        ({"db_l0c": 2}, "takes 262144 B, and L0C has 131072"),
        ({"base_m": 100}, "baseM must be a multiple of 16, got 100"),
        ({"depth_a1": 12}, r"depthA1 must be stepM x stepKa \(1 x 8\) or twice that, got 12"),
        ({"depth_b1": 16, "step_k_b": 8}, "takes 786432 B, and L1 has 524288"),
        ({"step_m": 2}, r"stepM must be 1 unless stepKa \(8\) covers all 128 blocks of K, got 2"),
        ({"step_k_b": 3, "depth_b1": 6}, "load count along K must be a multiple .* got 16 for A and 43 for B"),
        ({"step_n": 0}, "stepN must be positive"),
    ],
)
def test_violation_names_the_rule_and_its_values(change, message):
    with pytest.raises(TilingError, match=message):
        check_tiling(replace(RECOMMENDED_TILING, **change), GEMM, CAPACITY)
