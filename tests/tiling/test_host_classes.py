"""CANN's host classes for Matmul tilings."""

from ascendsim import chips
from ascendsim.tiling.host_classes import MultiCoreMatmulTiling


def test_batch_is_not_partitioned_across_cores():
    request = MultiCoreMatmulTiling(chips.get())
    request.set_shape(64, 64, 64)
    assert request.compute_tiling().used_core_num > 1
    request.set_batch_num(2)
    tiling = request.compute_tiling()
    assert (tiling.used_core_num, tiling.single_core_m, tiling.single_core_n, tiling.batch_num) == (1, 64, 64, 2)
