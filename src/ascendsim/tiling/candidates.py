"""The candidate tilings of the search, as arrays: first partitions, then base blocks, then panels and buffers."""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ascendsim.support.rounding import ceil_div, round_up
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import ACCUMULATOR_BYTES, FRACTAL_ROWS, Gemm, Operand, Space, Target, Wishes
from ascendsim.tiling.rules import compute_memory_usage
from ascendsim.tiling.sizes import floor_to_power_of_two
from ascendsim.tiling.traffic import L2_LINE_BYTES, get_footprint_bytes
from ascendsim.tiling.vectorized import Numbers, count_tiles

BASE_SIZES = (*range(FRACTAL_ROWS, 257, FRACTAL_ROWS), 512)  # the values of baseM and baseN
PANEL_BYTES = [32 << exponent for exponent in range(10)]  # the lengths of a panel along K
SHORT_PANEL_BYTES = 128  # shorter panels are candidates only if K is also short, or if L1 is too small
UB_BLOCK_COUNT = 3  # a kernel that receives C in UB needs an input block, an output block and a scratch block


class TilingRequest(NamedTuple):
    """All the inputs of a search."""

    gemm: Gemm
    capacity: Space
    constraints: Wishes
    target: Target
    exhaustive: bool = False  # continue until no remaining candidate can be faster


class ShapeArrays(NamedTuple):
    """The `Axes` of many candidates."""

    m: Numbers
    n: Numbers
    k: Numbers

    def select_candidates(self, indexes: Numbers) -> ShapeArrays:
        """Return the shapes at `indexes`."""
        return ShapeArrays(self.m[indexes], self.n[indexes], self.k[indexes])


class BlockCandidates(NamedTuple):
    """Pairs of a single-core shape and a base block. `base.k` is the maximum: a short panel reduces it."""

    partition_index: Numbers  # into the result of `generate_partitions`
    single_core: ShapeArrays
    base: ShapeArrays

    def select_candidates(self, indexes: Numbers) -> BlockCandidates:
        """Return the pairs at `indexes`."""
        return BlockCandidates(
            self.partition_index[indexes],
            self.single_core.select_candidates(indexes),
            self.base.select_candidates(indexes),
        )

    def concatenate_with(self, other: BlockCandidates) -> BlockCandidates:
        """Return these pairs followed by those of `other`."""
        return BlockCandidates(
            np.append(self.partition_index, other.partition_index),
            ShapeArrays(*map(np.append, self.single_core, other.single_core, strict=True)),
            ShapeArrays(*map(np.append, self.base, other.base, strict=True)),
        )


def select_tilings(tilings: CubeTiling, indexes: Numbers) -> CubeTiling:
    """Index the array fields of `tilings` with `indexes`. Scalar fields are common to all candidates."""
    values: list[Numbers] = [value[indexes] if type(value) is np.ndarray else value for value in vars(tilings).values()]
    return CubeTiling(*values)


@functools.lru_cache(256)
def _generate_single_core_lengths(
    size: int, max_splits: int, alignment: int, line_elements: int, fixed: int, minimum: int, maximum: int
) -> Numbers:
    """Return the single-core lengths for an axis of `size` elements, in descending order.

    They are the lengths of equal parts, and those lengths rounded up to L2 lines of `line_elements`. `fixed`, `minimum`
    and `maximum` are the user's constraints, or 0.
    """
    if fixed:
        return np.array([min(fixed, size)])
    equal = {ceil_div(size, splits) for splits in range(1, max_splits + 1)}
    line_aligned = {round_up(length, min(line_elements, floor_to_power_of_two(length))) for length in equal}
    lengths = {min(round_up(length, alignment), size) for length in equal | line_aligned}
    allowed = (length for length in lengths if min(minimum, size) <= length <= (maximum or size))
    return np.array(sorted(allowed, reverse=True), np.int64)


def generate_partitions(request: TilingRequest) -> ShapeArrays:
    """Return the candidate single-core shapes. Splits of M come first, then splits of N, then splits of K."""
    gemm, _, constraints, *_ = request
    alignments = (
        math.lcm(*(alignment or 1 for alignment in axis_alignments))
        for axis_alignments in zip(gemm.alignment, constraints.single_core_alignment, constraints.base, strict=True)
    )
    max_splits = (
        1 if gemm.a.in_l1 else constraints.cores,
        1 if gemm.b.in_l1 else constraints.cores,
        constraints.cores if constraints.allow_split_k else 1,
    )
    line_bits = L2_LINE_BYTES * 8
    line_elements = (
        1 if gemm.a.k_major else line_bits // gemm.a.bits,
        line_bits // gemm.b.bits,
        line_bits // gemm.a.bits,
    )
    limits = (constraints.single_core, constraints.min_single_core, constraints.max_single_core)
    by_axis = zip(gemm.shape, max_splits, alignments, line_elements, *limits, strict=True)
    m, n, k = (_generate_single_core_lengths(*arguments) for arguments in by_axis)
    task_counts: Numbers = math.prod(map(count_tiles, gemm.shape, (m, n[:, None], k[:, None, None]), strict=True))
    # A shape that the user fixed may give more tasks than cores. The kernel then loops over them.
    is_fixed = bool(constraints.single_core.m and constraints.single_core.n)
    k_indexes, n_indexes, m_indexes = np.nonzero((task_counts <= constraints.cores) | is_fixed)
    return ShapeArrays(m[m_indexes], n[n_indexes], k[k_indexes])


def _is_power_of_two(value: Numbers) -> Numbers:
    return value & (value - 1) == 0


def _generate_base_sizes(
    lengths: Numbers, alignment: int, fixed: int, minimum: int, maximum: int
) -> tuple[Numbers, Numbers]:
    """Return a row of base sizes for each single-core length in `lengths`, and a mask of those that are candidates.

    The candidates are the sizes that divide the length into equal blocks, and the powers of two. `fixed`, `minimum` and
    `maximum` are the user's constraints, or 0.
    """
    if fixed:
        return np.full((len(lengths), 1), fixed), np.full((len(lengths), 1), True)
    smallest = round_up(minimum or 1, alignment)
    largest = max((maximum or max(*BASE_SIZES, minimum)) // alignment, 1) * alignment
    allowed = np.array(sorted({max(min(round_up(size, alignment), largest), smallest) for size in BASE_SIZES}))
    padded_lengths = round_up(lengths[:, None], alignment)
    sizes = np.minimum(allowed, padded_lengths)
    equal_sizes = round_up(ceil_div(padded_lengths, ceil_div(padded_lengths, sizes)), alignment)
    is_distinct = np.append(0, allowed[:-1]) < padded_lengths
    is_always_tried = _is_power_of_two(allowed) | (allowed == smallest)
    return sizes, is_distinct & ((sizes == equal_sizes) | is_always_tried)


def _generate_base_m_and_n(request: TilingRequest, single_core: ShapeArrays) -> list[tuple[Numbers, Numbers]]:
    """Return the result of `_generate_base_sizes` for M and for N."""
    gemm, _, constraints, *_ = request
    limits = (constraints.base, constraints.min_base, constraints.max_base)
    m_arguments, n_arguments, _ = zip(single_core, gemm.alignment, *limits, strict=True)
    return [_generate_base_sizes(*m_arguments), _generate_base_sizes(*n_arguments)]


def _choose_base_k(request: TilingRequest, limit: Numbers, k: Numbers) -> Numbers:
    """Return all of `k` if it is at most `limit`, and otherwise the largest power of two that is."""
    constraints = request.constraints
    if constraints.base.k:
        return np.full_like(k, constraints.base.k)
    alignment = request.gemm.alignment.k
    padded_k = round_up(k, alignment)
    limit = np.maximum(np.minimum(limit, constraints.max_base.k or limit), alignment)
    base_k = np.where(padded_k <= limit, padded_k, 1 << np.log2(limit).astype(np.int64))
    return np.maximum(base_k, np.minimum(round_up(constraints.min_base.k, alignment), padded_k))


def make_blocks(
    request: TilingRequest, partitions: ShapeArrays, partition_indexes: Numbers, base_m: Numbers, base_n: Numbers
) -> BlockCandidates:
    """Complete `base_m` and `base_n` with the largest baseK that allows double buffering in L0A and L0B."""
    gemm, capacity, *_ = request
    alignment = gemm.alignment.k
    single_core = partitions.select_candidates(partition_indexes)
    l0a_units = capacity.l0a // gemm.a.get_block_bytes(base_m, alignment)
    l0b_units = capacity.l0b // gemm.b.get_block_bytes(base_n, alignment)
    base_k = _choose_base_k(request, np.minimum(l0a_units, l0b_units) // 2 * alignment, single_core.k)
    return BlockCandidates(partition_indexes, single_core, ShapeArrays(base_m, base_n, base_k))


def generate_blocks(request: TilingRequest, partitions: ShapeArrays, partition_indexes: Numbers) -> BlockCandidates:
    """Return the candidate base blocks of the `partitions` at `partition_indexes`."""
    gemm, capacity, constraints, *_ = request
    (m, m_mask), (n, n_mask) = _generate_base_m_and_n(request, partitions.select_candidates(partition_indexes))
    max_elements = capacity.l0c // ACCUMULATOR_BYTES
    if gemm.c_in_ub and not (constraints.base.m or constraints.base.n):
        max_elements = min(max_elements, capacity.ub * 8 // (gemm.c_bits * UB_BLOCK_COUNT))
    # Masked sizes get values that fail the comparison, so that one operation covers all three axes.
    max_n = np.where(m_mask, max_elements // m, 0)
    masked_n = np.where(n_mask, n, max_elements + 1)
    rows, m_indexes, n_indexes = np.nonzero(masked_n[:, None, :] <= max_n[:, :, None])
    return make_blocks(request, partitions, partition_indexes[rows], m[rows, m_indexes], n[rows, n_indexes])


def _generate_panel_pairs() -> Numbers:
    """Return two rows: the bytes along K of A's panel and of B's. Equal pairs come first."""
    long_panels = [size for size in PANEL_BYTES if size >= SHORT_PANEL_BYTES]
    unequal = [(a, b) for a in long_panels for b in long_panels if a != b]
    return np.array([*((size, size) for size in PANEL_BYTES), *unequal]).T


_A_PANEL_BYTES, _B_PANEL_BYTES = _generate_panel_pairs()
_LONGER_PANEL_BYTES = np.maximum(_A_PANEL_BYTES, _B_PANEL_BYTES)
_IS_PANEL_DOUBLED = 2 * np.minimum(_A_PANEL_BYTES, _B_PANEL_BYTES) == _LONGER_PANEL_BYTES


def _generate_panels(request: TilingRequest, blocks: BlockCandidates) -> tuple[Numbers, Numbers, Numbers]:
    """Return indexes into `blocks`, each with the lengths, in elements, of a panel of A and a panel of B.

    The lengths are equal; or the narrower operand's is twice the other; or one is long enough for L1 to retain all of K
    for the next block.
    """
    gemm, capacity, *_ = request
    _, single_core, base = blocks
    k_bytes = (single_core.k * gemm.a.bits // 8)[:, None]
    is_l1_small = (base.m + base.n) * 2 * SHORT_PANEL_BYTES + gemm.get_bias_and_scale_bytes(base.n) > capacity.l1
    min_bytes = np.where((k_bytes <= SHORT_PANEL_BYTES) | is_l1_small[:, None], 0, SHORT_PANEL_BYTES)
    is_in_range = (np.maximum(2 * k_bytes, PANEL_BYTES[1]) > _LONGER_PANEL_BYTES) & (min_bytes <= _LONGER_PANEL_BYTES)

    a_bytes = 0 if gemm.a.in_l1 else base.m[:, None] * np.minimum(_A_PANEL_BYTES, k_bytes)
    b_bytes = 0 if gemm.b.in_l1 else base.n[:, None] * np.minimum(_B_PANEL_BYTES, k_bytes)
    may_fit = a_bytes + b_bytes <= capacity.l1

    is_a_longer = _A_PANEL_BYTES > _B_PANEL_BYTES
    is_b_longer = _B_PANEL_BYTES > _A_PANEL_BYTES
    doubles_narrower = np.where((base.m <= base.n)[:, None], is_a_longer, is_b_longer) & _IS_PANEL_DOUBLED
    is_reused = (is_a_longer & (single_core.n > base.n)[:, None]) | (is_b_longer & (single_core.m > base.m)[:, None])
    is_resident = k_bytes <= 2 * _LONGER_PANEL_BYTES
    is_useful = (_A_PANEL_BYTES == _B_PANEL_BYTES) | doubles_narrower | (is_reused & is_resident)

    block_indexes, pairs = np.nonzero(is_in_range & may_fit & is_useful)
    return block_indexes, _A_PANEL_BYTES[pairs] * 8 // gemm.a.bits, _B_PANEL_BYTES[pairs] * 8 // gemm.a.bits


def _choose_step_k(operand: Operand, panel_length: Numbers, base_k: Numbers, k: Numbers) -> Numbers:
    """Return the base blocks per panel. Two long panels that cover `k` are made equal, to use less of L1."""
    k_blocks = ceil_div(k, base_k)
    if operand.in_l1:
        return k_blocks
    is_halved = (2 * panel_length >= k) & (panel_length * operand.bits > 8 * L2_LINE_BYTES)
    partial_step = np.where(is_halved, ceil_div(k_blocks, 2), ceil_div(panel_length, base_k))
    return np.where(panel_length >= k, k_blocks, partial_step)


def count_l0c_buffers(request: TilingRequest, blocks: BlockCandidates) -> Numbers:
    """Return dbL0C: 2 if two blocks fit, unless the task is one block.

    Only with a single buffer can the store of a block overlap its last Mmad.
    """
    _, single_core, base = blocks
    fits_twice = 2 * request.gemm.get_accumulator_bytes(base.m, base.n) <= request.capacity.l0c
    return np.where(fits_twice & ((single_core.m > base.m) | (single_core.n > base.n)), 2, 1)


def _make_tilings(request: TilingRequest, blocks: BlockCandidates, a_panel: Numbers, b_panel: Numbers) -> CubeTiling:
    """Return the tilings of `blocks` with panels of `a_panel` and `b_panel` elements, double-buffered where that fits.

    If L1 is too small, an operand gets one buffer when its panel covers K, or when the panels are already the shortest.
    """
    gemm, capacity, constraints, *_ = request
    _, single_core, base = blocks
    m, n, k = gemm.shape
    shorter_panel = np.minimum(a_panel, b_panel)
    base_k = _choose_base_k(request, np.minimum(base.k, shorter_panel), single_core.k)
    if not (constraints.unknown_kernel or constraints.base.k or constraints.min_base.k):
        # Where one copy loads all of K, the steps can have equal lengths.
        equal_base_k = round_up(ceil_div(single_core.k, ceil_div(single_core.k, base_k)), gemm.alignment.k)
        base_k = np.where(shorter_panel >= single_core.k, equal_base_k, base_k)
    step_a = _choose_step_k(gemm.a, a_panel, base_k, single_core.k)
    step_b = _choose_step_k(gemm.b, b_panel, base_k, single_core.k)
    cores = np.minimum(math.prod(map(ceil_div, gemm.shape, single_core, strict=True)), constraints.cores)
    tilings = CubeTiling(
        cores, m, n, k, k, *single_core, base.m, base.n, base_k,
        depth_a1=2 * step_a, depth_b1=2 * step_b, step_m=1, step_n=1, step_k_a=step_a, step_k_b=step_b,
        is_bias=1 if gemm.bias_bits > 0 else 0, iterate_order=1 if constraints.n_first else 0,
        db_l0a=2, db_l0b=2, db_l0c=count_l0c_buffers(request, blocks),
    )  # fmt: skip
    usage = compute_memory_usage(tilings, gemm)
    exceeds_l1 = usage.l1 > capacity.l1
    is_shortest = np.maximum(a_panel, b_panel) * gemm.a.bits == 8 * PANEL_BYTES[0]

    def count_buffers(needs_single_buffer: Numbers) -> Numbers:
        return np.where(needs_single_buffer, 1, 2)

    tilings.db_l0a = count_buffers(usage.l0a > capacity.l0a)
    tilings.db_l0b = count_buffers(usage.l0b > capacity.l0b)
    tilings.depth_a1 = step_a * count_buffers(exceeds_l1 & (is_shortest | (step_a * base_k >= single_core.k)))
    tilings.depth_b1 = step_b * count_buffers(exceeds_l1 & (is_shortest | (step_b * base_k >= single_core.k)))
    return tilings


def generate_tilings(
    request: TilingRequest, blocks: BlockCandidates, max_count: int | None = None
) -> tuple[CubeTiling, Numbers]:
    """Return up to `max_count` tilings of `blocks`, and the partition index of each. Some may be illegal."""
    block_indexes, a_panel, b_panel = (values[:max_count] for values in _generate_panels(request, blocks))
    blocks = blocks.select_candidates(block_indexes)
    tilings = _make_tilings(request, blocks, a_panel, b_panel)
    if request.constraints.n_first is not None:
        return tilings, blocks.partition_index
    # Iterating along N first can be faster only if L1 then retains A, or if L2 cannot hold all the data.
    is_a_resident = tilings.depth_a1 * tilings.base_k >= tilings.single_core_k
    exceeds_l2 = get_footprint_bytes(request.gemm) > request.target.chip.l2_bytes
    has_two_orders = (tilings.single_core_m > tilings.base_m) & (tilings.single_core_n > tilings.base_n)
    tries_n_first = (is_a_resident | exceeds_l2) & has_two_orders
    pairs: Numbers = np.argwhere(np.stack([np.ones_like(tries_n_first), tries_n_first], 1))
    indexes, iterate_order = pairs[:max_count].T
    return replace(select_tilings(tilings, indexes), iterate_order=iterate_order), blocks.partition_index[indexes]


def find_smallest_tiling(request: TilingRequest) -> CubeTiling | None:
    """Return the candidate that uses the least memory, even if it is illegal; None if there is no partition."""
    partitions = generate_partitions(request)
    if not len(partitions.m):
        return None
    indexes = np.array([np.argmin(partitions.m * partitions.n)])
    (m, _), (n, _) = _generate_base_m_and_n(request, partitions.select_candidates(indexes))
    blocks = make_blocks(request, partitions, indexes, m[:, 0], n[:, 0])
    panel_length = np.array([PANEL_BYTES[0] * 8 // request.gemm.a.bits])
    return select_tilings(_make_tilings(request, blocks, panel_length, panel_length), 0)
