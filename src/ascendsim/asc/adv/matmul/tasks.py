"""Descriptions of a matmul for a cube core. They are immutable, so a vector core can submit one and continue."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from ascendsim import asc
from ascendsim.asc import GlobalTensor, LocalTensor
from ascendsim.asc.adv.matmul.configs import MatmulPolicy
from ascendsim.asc.adv.matmul.steps import AnyTensor, MatrixLayout
from ascendsim.support.rounding import ceil_div
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Gemm
from ascendsim.tiling.sizes import iterate_chunks

# Names of Fixpipe's `QuantMode_t`, by the types of the accumulator and of C.
UNSCALED_QUANT_MODES = {
    (asc.float32, asc.float32): "NoQuant",
    (asc.int32, asc.int32): "NoQuant",
    (asc.float32, asc.half): "F322F16",
    (asc.float32, asc.bfloat16): "F322BF16",
}
# These take a scalar scale. The mode with the prefix "V" takes a scale for each column.
SCALED_QUANT_MODES = {
    (asc.int32, asc.half): "DEQF16",
    (asc.int32, asc.int8): "REQ8",
    (asc.float32, asc.int8): "QF322B8_PRE",
}
# By the type of A and B.
ACCUMULATOR_DTYPES = {
    asc.half: asc.float32,
    asc.bfloat16: asc.float32,
    asc.float32: asc.float32,
    asc.int8: asc.int32,
    asc.int4: asc.int32,
}
# By the type of the accumulator.
BIAS_DTYPES = {asc.float32: (asc.half, asc.float32), asc.int32: (asc.int32,)}

_ITERATE_N_FIRST = 1  # a value of the tiling's `iterate_order`

# Copies one base block into L1. It takes the destination, the source matrix, the block's index and its extent. Each
# pair is along M or N, then along K.
type CopyCallback = Callable[[LocalTensor, AnyTensor, tuple[int, int], tuple[int, int]], None]


class MatmulInput(NamedTuple):
    """A or B."""

    tensor: AnyTensor
    layout: MatrixLayout
    copy_callback: CopyCallback | None = None
    sparse_indexes: GlobalTensor | None = None  # only for a sparse B


class MatmulTask(NamedTuple):
    """One core's matmul, without its destination."""

    tiling: CubeTiling
    gemm: Gemm
    a: MatmulInput
    b: MatmulInput
    bias: GlobalTensor | None
    hf32_trans_mode: int | None  # the rounding mode, or None if HF32 is disabled
    token: object  # tasks with the same token may reuse the panels in L1
    uses_unit_flags: bool
    startup_cycles: int  # of the scalar pipe, before the core's first matmul
    cycles_per_mmad: int  # of the scalar pipe


class BaseBlock(NamedTuple):
    """A block of C of `m` by `n` elements at (`row`, `column`), summed over `k` elements from `k_start`."""

    row: int
    m: int
    column: int
    n: int
    k_start: int
    k: int


class MatmulOutput(NamedTuple):
    """The destination of C, and the conversion that Fixpipe applies."""

    tensor: GlobalTensor
    pitch: int  # as in `MatrixLayout`, or 0 to store a block contiguously at the start of `tensor`
    is_nz: bool
    column_multiple: int  # in ND, the multiple to which a row is padded; in NZ, the columns of a fractal
    quant_mode: str
    scale: int
    scales: GlobalTensor | None
    atomic_mode: int  # `enAtomic`


def iterate_base_blocks(task: MatmulTask, policy: int, is_partial_output: bool) -> Iterator[BaseBlock]:
    """Yield the blocks in the order of Iterate: along one axis, in groups of stepM or stepN blocks of the other.

    A triangular `policy` skips the blocks outside its triangle. With `is_partial_output`, K is also split.
    """
    tiling = task.tiling
    m, n, k = task.gemm.shape
    row_ranges = list(iterate_chunks(m, tiling.base_m))
    column_ranges = list(iterate_chunks(n, tiling.base_n))
    is_n_first = tiling.iterate_order == _ITERATE_N_FIRST
    grouped, traversed = (row_ranges, column_ranges) if is_n_first else (column_ranges, row_ranges)
    group_size = tiling.step_m if is_n_first else tiling.step_n
    for group in range(ceil_div(len(grouped), group_size)):
        for first, second in product(traversed, grouped[group * group_size : (group + 1) * group_size]):
            (row, block_m), (column, block_n) = (second, first) if is_n_first else (first, second)
            distance_below_diagonal = row // tiling.base_m - column // tiling.base_n
            if policy == MatmulPolicy.TRIAN_UPPER_MATMUL_POLICY and distance_below_diagonal > 0:
                continue
            if policy == MatmulPolicy.TRIAN_LOWER_MATMUL_POLICY and distance_below_diagonal < 0:
                continue
            for k_start, block_k in iterate_chunks(k, tiling.base_k if is_partial_output else k):
                yield BaseBlock(row, block_m, column, block_n, k_start, block_k)
