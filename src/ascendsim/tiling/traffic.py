"""The data that a tiling moves between global memory and a core, and the part of it that hits in L2.

These are the memory rules of the timing model, summed over one task. The base blocks of C form four *block classes*:
first or later row, by first or later column. The blocks of a class fetch the same operands and have the same L2 misses.
An array "by class" has two leading axes of length 2. Any size may be an array of candidates.
"""

from typing import NamedTuple

import numpy as np

from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import ACCUMULATOR_BYTES, Gemm, Operand, Target
from ascendsim.tiling.vectorized import Numbers, count_tiles

L2_LINE_BYTES = 512


class Extent(NamedTuple):
    """The lengths, in elements, along one axis of a matrix."""

    total: int
    per_core: Numbers
    per_copy: Numbers


class TiledOperand(NamedTuple):
    """How a tiling divides A or B. The outer axis is M for A, and N for B."""

    operand: Operand
    outer: Extent
    k: Extent
    outer_splits: Numbers  # the number of parts into which the partition divides the outer axis
    first_fraction: Numbers  # the first block's fraction of `outer.per_core`
    fractions: Numbers  # by class: the fraction of `outer.per_core`
    block_counts: Numbers  # by class: the blocks along the outer axis
    is_later: Numbers  # by class: the blocks are not the first along the outer axis
    is_single_buffered: Numbers  # in L1
    is_resident: Numbers  # L1 retains all of K from one block to the next


class Transfer(NamedTuple):
    """Copies between global memory and a core. The byte counts are means over the active cores."""

    cycles: Numbers  # on the core's own pipe
    l2_bytes: Numbers
    hbm_bytes: Numbers

    def combine_with(self, other: Transfer) -> Transfer:
        """Return the sum of the two transfers."""
        return Transfer(self.cycles + other.cycles, self.l2_bytes + other.l2_bytes, self.hbm_bytes + other.hbm_bytes)

    def get_shared_cycles(self, active_cores: Numbers, target: Target) -> Numbers:
        """Return the time that L2 or HBM, whichever is slower, needs if `active_cores` cores make this transfer."""
        l2_cycles_per_byte = active_cores * target.get_cycles_per_byte(target.costs.l2_tb_s)
        hbm_cycles_per_byte = active_cores * target.get_cycles_per_byte(target.costs.hbm_tb_s)
        return np.maximum(self.l2_bytes * l2_cycles_per_byte, self.hbm_bytes * hbm_cycles_per_byte)

    def get_elapsed_cycles(self, active_cores: Numbers, target: Target) -> Numbers:
        """Return the time of the core's pipe or of the shared memories, whichever is longer."""
        return np.maximum(self.cycles, self.get_shared_cycles(active_cores, target))


class Traffic(NamedTuple):
    """The global memory traffic of one task."""

    a: TiledOperand
    b: TiledOperand
    k_splits: Numbers
    task_count: Numbers  # in the whole batch
    fetches: Transfer  # by class
    stores: Transfer  # by class
    panel_counts: Numbers  # by class: the number of times that the core waits for a copy into L1
    is_single_buffered: Numbers  # by class: a fetched operand has one buffer in L1
    first_panels: Transfer  # of A and B
    read_latency: Numbers  # in cycles
    l2_overflow: Numbers  # the fraction of the work after L2 is full, when each new line evicts another


class CopyPass(NamedTuple):
    """The cost of copying one core's part of a matrix once."""

    cycles: Numbers  # on the core's own pipe, if every line hits in L2
    amplification: Numbers  # the bytes requested from L2 for each useful byte
    row_bytes: Numbers


def _narrow_alignment(alignment: Numbers, stride: Numbers) -> Numbers:
    """Return the largest power of two that divides both `alignment` and `stride`. A `stride` of 0 has no effect."""
    combined = alignment | np.asarray(stride, np.int64)
    return combined & -combined


def _is_strided(row: Extent) -> Numbers:
    """Return whether a copy takes only part of each row. Complete rows merge into one contiguous run."""
    return np.minimum(row.per_copy, row.per_core) < row.total


def _estimate_copy(
    row: Extent, row_count: Numbers, bits: Numbers, bytes_per_cycle: Numbers, min_row_cycles: float
) -> CopyPass:
    """Estimate the copy of `row_count` rows, whose contiguous axis is `row`, in segments of `row.per_copy` elements.

    A misaligned segment that touches an additional L2 line requests all of that line.
    """
    element_bytes = bits / 8
    core_bytes = row.per_core * element_bytes
    segment_bytes = np.minimum(row.per_copy, row.per_core) * element_bytes
    segment_count = count_tiles(core_bytes, segment_bytes)
    # The alignment of the start of a row, of the segments of one core, and of the segments of all cores.
    row_alignment = _narrow_alignment(L2_LINE_BYTES, row.total * element_bytes)
    core_alignment = _narrow_alignment(row_alignment, np.where(segment_count > 1, segment_bytes, 0))
    global_alignment = _narrow_alignment(core_alignment, np.where(row.per_core < row.total, core_bytes, 0))
    is_strided = _is_strided(row)
    min_cycles = np.where(is_strided, min_row_cycles, 0)

    def estimate_segment(size: Numbers) -> tuple[Numbers, Numbers]:
        """Return the cycles for `size` bytes on the worst-aligned core, and the mean number of excess bytes."""
        last_line_bytes = size - (count_tiles(size, L2_LINE_BYTES) - 1) * L2_LINE_BYTES
        overhang = np.where(is_strided, last_line_bytes - global_alignment, 0)
        aligned_cycles = np.maximum(size / bytes_per_cycle, min_cycles)
        crossing_rate = count_tiles(overhang, core_alignment) * core_alignment / L2_LINE_BYTES
        crossing_penalty = (size + L2_LINE_BYTES) / bytes_per_cycle - aligned_cycles
        return aligned_cycles + crossing_rate * crossing_penalty, np.maximum(overhang, 0)

    segment_cycles, segment_excess = estimate_segment(segment_bytes)
    tail_cycles, tail_excess = estimate_segment(core_bytes - (segment_count - 1) * segment_bytes)
    cycles = (segment_count - 1) * segment_cycles + tail_cycles
    remainder = row.total - np.floor(row.total / row.per_core) * row.per_core
    if np.any(remainder):  # the last core's rows are shorter, but may cross more line boundaries
        full_segments = np.maximum(count_tiles(remainder * element_bytes, segment_bytes) - 1, 0)
        last_tail_cycles, _ = estimate_segment(remainder * element_bytes - full_segments * segment_bytes)
        cycles = np.maximum(cycles, np.where(remainder > 0, full_segments * segment_cycles + last_tail_cycles, 0))
    amplification = 1 + ((segment_count - 1) * segment_excess + tail_excess) / core_bytes
    return CopyPass(row_count * cycles, amplification, np.where(is_strided, segment_bytes, L2_LINE_BYTES))


def estimate_read(row: Extent, row_count: Numbers, bits: int, target: Target) -> CopyPass:
    """Estimate the copy of `row_count` rows from ND in global memory to NZ in L1."""
    bytes_per_cycle = get_read_bytes_per_cycle(row, bits, target)
    return _estimate_copy(row, row_count, bits, bytes_per_cycle, target.costs.fractal_row_cycles)


def estimate_store(row: Extent, row_count: Numbers, bits: Numbers, target: Target) -> CopyPass:
    """Estimate the Fixpipe of `row_count` rows from L0C to global memory."""
    return _estimate_copy(row, row_count, bits, target.costs.fixpipe_bytes_per_cycle, 0)


def get_read_bytes_per_cycle(row: Extent, bits: int, target: Target) -> Numbers:
    """Return the rate of a copy into L1. It is lower for strided rows whose pitch causes address conflicts."""
    costs = target.costs
    if row.total * bits % (8 * costs.clash_pitch_bytes):
        return costs.core_bytes_per_cycle
    return costs.core_bytes_per_cycle / np.where(_is_strided(row), costs.clash_factor, 1)


def get_miss_cycles(row: Extent, bits: int, target: Target) -> Numbers:
    """Return the penalty for each L2 miss of a copy into L1. It is higher for strided rows with a large pitch."""
    costs = target.costs
    if row.total * bits <= 8 * costs.far_pitch_bytes:
        return costs.miss_cycles
    return np.where(_is_strided(row), costs.far_miss_cycles, costs.miss_cycles)


def get_hidden_miss_cycles(row_bytes: Numbers, target: Target) -> Numbers:
    """Return the part of a miss penalty that overlaps the minimum time of a row of `row_bytes`."""
    return np.maximum(target.costs.fractal_row_cycles - row_bytes / target.costs.core_bytes_per_cycle, 0)


def get_output_bits(gemm: Gemm, k_splits: Numbers) -> Numbers:
    """Return the element width that the cube cores store. With split-K, they store unconverted partial sums."""
    return np.where(k_splits > 1, 8 * ACCUMULATOR_BYTES, gemm.c_bits)


def get_input_bytes(gemm: Gemm) -> tuple[float, float]:
    """Return the sizes of A and B in global memory, for the whole batch."""
    m, n, k = gemm.shape
    a_bytes = 0.0 if gemm.a.in_l1 else gemm.batch * m * k * gemm.a.bits / 8
    b_bytes = 0.0 if gemm.b.in_l1 else gemm.batch * k * n * (gemm.stored_b_bits or gemm.b.bits) / 8
    return a_bytes, b_bytes


def get_footprint_bytes(gemm: Gemm) -> float:
    """Return the total size of A, B and C in global memory."""
    return sum(get_input_bytes(gemm)) + gemm.batch * gemm.shape.m * gemm.shape.n * gemm.c_bits / 8


def get_first_miss_rate(gemm: Gemm, k_splits: Numbers, target: Target) -> Numbers:
    """Return the L2 miss rate of the first read of a line: 0 if L2 is warm and holds all the data, and otherwise 1.

    If a warm L2 cannot hold all the data, each miss evicts a line that has not been read yet.
    """
    if not target.warm_l2:
        return 1.0
    partial_sum_bytes = gemm.batch * gemm.shape.m * gemm.shape.n * float(ACCUMULATOR_BYTES) * k_splits
    total_bytes = get_footprint_bytes(gemm) + np.where(k_splits > 1, partial_sum_bytes, 0)
    return np.where(total_bytes > target.chip.l2_bytes, 1.0, 0.0)


def get_read_latency(miss_rate: Numbers, target: Target) -> Numbers:
    """Return the mean latency, in cycles, of a read from global memory."""
    costs = target.costs
    return target.convert_to_cycles(costs.read_hit_ns + (costs.read_miss_ns - costs.read_hit_ns) * miss_rate)


def _tile_operand(
    operand: Operand, axis: int, outer: Extent, k: Extent, l1_k: Numbers, is_reused: Numbers
) -> TiledOperand:
    """Describe the blocks of A (`axis` 0) or B (`axis` 1).

    `l1_k` is the length along K that its buffers in L1 hold. `is_reused` is true where consecutive blocks of C read the
    same part of the operand.
    """
    block_count = count_tiles(outer.per_core, outer.per_copy)
    first_fraction = np.minimum(outer.per_copy / outer.per_core, 1)
    class_index = np.arange(2.0).reshape(2 - axis, 1 + axis, *[1] * np.ndim(first_fraction))
    return TiledOperand(
        operand,
        outer,
        k,
        outer_splits=count_tiles(outer.total, outer.per_core),
        first_fraction=first_fraction,
        fractions=first_fraction + class_index * (1 - 2 * first_fraction),
        block_counts=1 + class_index * (block_count - 2),
        is_later=class_index > 0,
        is_single_buffered=l1_k == k.per_copy,
        is_resident=((l1_k >= k.per_core) & is_reused) | operand.in_l1,
    )


def _estimate_fetches(
    tiled: TiledOperand,
    other: TiledOperand,
    is_evicted: Numbers,
    first_miss_rate: Numbers,
    storage_ratio: float,
    target: Target,
) -> tuple[Transfer, Transfer, Numbers]:
    """Return the fetches of the operand `tiled` by class, the fetch of its first panel, and its panel counts by class.

    `is_evicted` is true where L2 evicts the operand before it is read again. `storage_ratio` is its size in HBM divided
    by its size in L1. The cores that read the same data share its misses equally, except that one of them incurs all
    the misses of the first panel.
    """
    operand, outer, k, *_ = tiled
    row, row_count = (k, outer.per_core) if operand.k_major else (outer, k.per_core)
    copy = estimate_read(row, row_count, operand.bits, target)
    sharing_cores = other.outer_splits

    # One pass over the core's part of the operand.
    mean_bytes = outer.total / tiled.outer_splits * (k.total * operand.bits / 8) / count_tiles(k.total, k.per_core)
    l2_bytes = mean_bytes * copy.amplification
    if storage_ratio == 1:
        line_penalty = get_miss_cycles(row, operand.bits, target) - get_hidden_miss_cycles(copy.row_bytes, target)
        miss_cycles = outer.per_core * (k.per_core * operand.bits / 8) * (line_penalty / L2_LINE_BYTES)
        hbm_bytes = l2_bytes
        widening_bytes: Numbers = 0
    else:  # the vector cores read the narrow type once, and write the wide type to L2
        miss_cycles = 0
        hbm_bytes = mean_bytes * storage_ratio
        widening_bytes = np.where(other.is_later, 0, mean_bytes * (1 + storage_ratio) / sharing_cores)

    panel_fraction = 0 if operand.in_l1 else tiled.first_fraction * np.minimum(k.per_copy / k.per_core, 1)
    line_amplification = np.maximum(L2_LINE_BYTES / copy.row_bytes, 1)  # a short row fetches a complete line
    panel_miss_cycles = panel_fraction * line_amplification * first_miss_rate * miss_cycles
    hbm_amplification = np.minimum(line_amplification, row.per_core / np.minimum(row.per_copy, row.per_core))
    first_panel = Transfer(
        panel_fraction * copy.cycles + panel_miss_cycles,
        panel_fraction * l2_bytes,
        panel_fraction * hbm_amplification * first_miss_rate * hbm_bytes / sharing_cores,
    )

    passes = np.where((other.is_later & tiled.is_resident) | operand.in_l1, 0, other.block_counts)
    miss_rate = np.where(other.is_later, np.where(is_evicted, 1.0, 0.0), first_miss_rate)
    missed_passes = passes * miss_rate / sharing_cores
    cycles = tiled.fractions * (passes * copy.cycles + missed_passes * miss_cycles)
    cycles[0, 0] += np.maximum(panel_miss_cycles - first_miss_rate * miss_cycles / sharing_cores, 0)
    fetches = Transfer(
        cycles, tiled.fractions * (passes * l2_bytes + widening_bytes), tiled.fractions * (missed_passes * hbm_bytes)
    )
    return fetches, first_panel, tiled.block_counts * (passes * count_tiles(k.per_core, k.per_copy))


def estimate_traffic(tiling: CubeTiling, gemm: Gemm, target: Target, cores: int) -> Traffic:
    """Estimate the traffic of one task of `tiling`, when the batch runs on `cores` cores."""
    m, n, k = gemm.shape
    rows = Extent(m, tiling.single_core_m, tiling.base_m)
    columns = Extent(n, tiling.single_core_n, tiling.base_n)
    a_k = Extent(k, tiling.single_core_k, tiling.step_k_a * tiling.base_k)
    b_k = Extent(k, tiling.single_core_k, tiling.step_k_b * tiling.base_k)
    reuses_a = (tiling.iterate_order == 1) | (rows.per_core <= rows.per_copy)
    reuses_b = (tiling.iterate_order == 0) | (columns.per_core <= columns.per_copy)
    a = _tile_operand(gemm.a, 0, rows, a_k, tiling.depth_a1 * tiling.base_k, reuses_a)
    b = _tile_operand(gemm.b, 1, columns, b_k, tiling.depth_b1 * tiling.base_k, reuses_b)

    k_splits = count_tiles(k, tiling.single_core_k)
    task_count = a.outer_splits * b.outer_splits * k_splits * gemm.batch
    c_bits = get_output_bits(gemm, k_splits)
    a_bytes, b_bytes = get_input_bytes(gemm)
    c_bytes = gemm.batch * m * n / 8 * c_bits * k_splits
    effective_l2_bytes = target.chip.l2_bytes / np.minimum(cores / task_count, 1)  # only running tasks compete for L2

    def exceeds_l2(m_fraction: Numbers, n_fraction: Numbers) -> Numbers:
        """Return whether L2 is too small for the data that the cores access in these fractions of their tasks."""
        return a_bytes * m_fraction + b_bytes * n_fraction + c_bytes * m_fraction * n_fraction > effective_l2_bytes

    is_a_evicted = exceeds_l2(np.where(reuses_a, a.first_fraction, 1), b.first_fraction)
    is_b_evicted = exceeds_l2(a.first_fraction, np.where(reuses_b, b.first_fraction, 1))
    miss_rate = get_first_miss_rate(gemm, k_splits, target)
    b_storage_ratio = (gemm.stored_b_bits or gemm.b.bits) / gemm.b.bits
    a_fetches, a_first_panel, a_panels = _estimate_fetches(a, b, is_a_evicted, miss_rate, 1, target)
    b_fetches, b_first_panel, b_panels = _estimate_fetches(b, a, is_b_evicted, miss_rate, b_storage_ratio, target)
    fetches = a_fetches.combine_with(b_fetches)

    store = estimate_store(columns, rows.per_core, c_bits, target)
    c_fractions = a.fractions * b.fractions
    l2_fill_bytes = fetches.hbm_bytes.sum((0, 1)) * task_count + c_bytes
    return Traffic(
        a,
        b,
        k_splits,
        task_count,
        fetches,
        stores=Transfer(c_fractions * store.cycles, c_fractions * (c_bytes / task_count * store.amplification), 0),
        panel_counts=np.maximum(a_panels, b_panels),
        is_single_buffered=((a_panels > 0) & a.is_single_buffered) | ((b_panels > 0) & b.is_single_buffered),
        first_panels=a_first_panel.combine_with(b_first_panel),
        read_latency=get_read_latency(miss_rate, target),
        l2_overflow=np.maximum(1 - target.chip.l2_bytes / l2_fill_bytes, 0),
    )
