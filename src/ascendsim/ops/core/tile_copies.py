"""Plans the copies of a tile of a strided tensor between global memory and UB.

DataCopyPad copies evenly spaced bursts, and each burst starts on a data block in UB. If a few such copies put every
element in its lane, the tile is copied directly. Otherwise it is staged in UB in its global memory order, and a Gather
permutes it. That Gather handles broadcast, transposed, padded and reversed views.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.ops.core.tensors import Shape
from ascendsim.ops.core.tiling import TileLayout
from ascendsim.support.rounding import round_up

MAX_BURST_COUNT = 4095  # in one DataCopyPad
MAX_GAP_BYTES = 2**32 - 1
MAX_DIRECT_COPY_COUNT = 16


class BurstAxis(NamedTuple):
    """An axis along which bursts repeat. The strides are in bytes."""

    global_stride: int
    local_stride: int
    length: int


class BurstCopy(NamedTuple):
    """The geometry of one DataCopyPad."""

    global_offset: int  # in bytes, from the first element of the tile
    local_offset: int  # in bytes, from the start of the buffer
    burst_count: int
    burst_bytes: int
    global_gap_bytes: int
    local_gap_blocks: int


@dataclass(frozen=True)
class StagingLayout:
    """The layout of a tile in UB before the Gather of a load, or after the Gather of a store."""

    lane_count: int
    first_lane: int  # the lane of the first element of the tile
    lane_strides: Shape


@dataclass(frozen=True)
class CopyPlan:
    """The bursts that copy one tile. `staging` is None if they need no Gather."""

    burst_bytes: int
    axes: tuple[BurstAxis, ...]
    global_offset: int = 0  # of the first burst, in bytes
    staging: StagingLayout | None = None

    def _split_axes(self) -> tuple[BurstAxis, list[BurstAxis]]:
        """Return the axis that one instruction covers, and the axes that need an instruction per index."""
        candidates = [axis for axis in self.axes if 0 <= axis.global_stride - self.burst_bytes <= MAX_GAP_BYTES]
        single_burst = BurstAxis(self.burst_bytes, round_up(self.burst_bytes, DATA_BLOCK_BYTES), 1)
        instruction_axis = max(candidates, key=lambda axis: axis.length, default=single_burst)
        return instruction_axis, [axis for axis in self.axes if axis is not instruction_axis]

    @property
    def instruction_count(self) -> int:
        """The number of copies, before those that exceed `MAX_BURST_COUNT` are split."""
        _, loop_axes = self._split_axes()
        return math.prod(axis.length for axis in loop_axes)

    def list_copies(self) -> list[BurstCopy]:
        """Expand the plan into DataCopyPad instructions."""
        instruction_axis, loop_axes = self._split_axes()
        global_gap = instruction_axis.global_stride - self.burst_bytes
        local_gap = (instruction_axis.local_stride - round_up(self.burst_bytes, DATA_BLOCK_BYTES)) // DATA_BLOCK_BYTES
        loop_ranges = [range(axis.length) for axis in loop_axes]
        copies = []
        for indices in itertools.product(*loop_ranges, range(0, instruction_axis.length, MAX_BURST_COUNT)):
            terms = list(zip(indices, (*loop_axes, instruction_axis), strict=True))
            global_offset = self.global_offset + sum(index * axis.global_stride for index, axis in terms)
            local_offset = sum(index * axis.local_stride for index, axis in terms)
            burst_count = min(instruction_axis.length - indices[-1], MAX_BURST_COUNT)
            copies.append(BurstCopy(global_offset, local_offset, burst_count, self.burst_bytes, global_gap, local_gap))
        return copies


def _merge_axes(axes: list[BurstAxis]) -> tuple[BurstAxis, ...]:
    """Merge consecutive `axes`, innermost first, that form one evenly spaced sequence in both memories."""
    merged: list[BurstAxis] = []
    for axis in axes:
        inner = merged[-1] if merged else None
        if (
            inner
            and axis.global_stride == inner.global_stride * inner.length
            and axis.local_stride == inner.local_stride * inner.length
        ):
            merged[-1] = inner._replace(length=inner.length * axis.length)
        else:
            merged.append(axis)
    return tuple(merged)


def _plan_direct_copy(layout: TileLayout, strides: Shape, item_size: int) -> CopyPlan | None:
    """Plan copies that need no Gather. Return None if they are misaligned in UB or too many."""
    axes = [
        BurstAxis(stride * item_size, lane_stride * item_size, extent)
        for stride, lane_stride, extent in zip(strides, layout.lane_strides, layout.extents, strict=True)
        if extent > 1
    ]
    axes.reverse()
    burst_bytes = item_size
    while axes and axes[0].global_stride == axes[0].local_stride == burst_bytes:
        burst_bytes *= axes.pop(0).length
    plan = CopyPlan(burst_bytes, _merge_axes(axes))
    is_aligned = all(axis.local_stride % DATA_BLOCK_BYTES == 0 for axis in axes)
    return plan if is_aligned and plan.instruction_count <= MAX_DIRECT_COPY_COUNT else None


def _plan_staged_copy(layout: TileLayout, strides: Shape, item_size: int, max_gapped_stride: float) -> CopyPlan:
    """Plan copies in global memory order. A burst includes gaps only for strides up to `max_gapped_stride` bytes."""
    varying_axes = [axis for axis, stride in enumerate(strides) if stride and layout.extents[axis] > 1]
    lane_strides = [0] * len(strides)
    burst_axes: list[BurstAxis] = []
    burst_bytes = item_size
    staged_bytes = item_size
    for axis in sorted(varying_axes, key=lambda axis: abs(strides[axis])):
        stride = abs(strides[axis]) * item_size
        extent = layout.extents[axis]
        # Reading across a small gap is cheaper than padding each burst to a data block.
        is_small_gap = stride <= min(round_up(burst_bytes, DATA_BLOCK_BYTES), max_gapped_stride)
        if not burst_axes and (stride == burst_bytes or is_small_gap):
            lane_strides[axis] = stride // item_size
            burst_bytes += (extent - 1) * stride
            staged_bytes = burst_bytes
        else:
            local_stride = round_up(staged_bytes, DATA_BLOCK_BYTES)
            burst_axes.append(BurstAxis(stride, local_stride, extent))
            lane_strides[axis] = local_stride // item_size
            staged_bytes = local_stride * extent
    global_offset = 0
    first_lane = 0
    for axis in varying_axes:
        if strides[axis] < 0:  # copies run in ascending address order, so the Gather reverses this axis
            global_offset += (layout.extents[axis] - 1) * strides[axis] * item_size
            first_lane += (layout.extents[axis] - 1) * lane_strides[axis]
            lane_strides[axis] = -lane_strides[axis]
    staging = StagingLayout(staged_bytes // item_size, first_lane, tuple(lane_strides))
    return CopyPlan(burst_bytes, _merge_axes(burst_axes), global_offset, staging)


def plan_copies(layout: TileLayout, shape: Shape, strides: Shape, item_size: int, is_store: bool) -> CopyPlan:
    """Plan the load or store of one tile of a tensor that has `shape`, and `strides` in elements."""
    # Never read a gap that holds the elements of another tile: in an in-place operator, another core may write them.
    tiled_strides = [
        abs(stride) * item_size
        for stride, extent, length in zip(strides, layout.extents, shape, strict=True)
        if stride and extent < length
    ]
    max_gapped_stride = 0 if is_store else min(tiled_strides, default=math.inf)
    direct_plan = _plan_direct_copy(layout, strides, item_size)
    return direct_plan or _plan_staged_copy(layout, strides, item_size, max_gapped_stride)


def _compute_lane_indices(extents: Shape, lane_strides: Shape) -> np.ndarray[Any, Any]:
    indices = np.zeros(1, np.int32)
    for extent, lane_stride in zip(extents, lane_strides, strict=True):
        indices = np.add.outer(indices, np.arange(extent, dtype=np.int32) * lane_stride).ravel()
    return indices


def build_gather_table(layout: TileLayout, staging: StagingLayout, is_store: bool) -> np.ndarray[Any, Any]:
    """Return the source lane of each destination lane of the Gather. Padding lanes repeat the first element."""
    tile_lanes = _compute_lane_indices(layout.extents, layout.lane_strides)
    staged_lanes = staging.first_lane + _compute_lane_indices(layout.extents, staging.lane_strides)
    if is_store:
        table = np.full(staging.lane_count, tile_lanes[0], np.int32)
        table[staged_lanes] = tile_lanes
    else:
        table = np.full(layout.lane_count, staged_lanes[0], np.int32)
        table[tile_lanes] = staged_lanes
    return table
