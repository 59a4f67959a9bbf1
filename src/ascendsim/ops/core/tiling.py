"""Partitions the iteration space of an operator into rectangular tiles.

In UB, a tile is a two-dimensional array in one of two layouts:

- Outer reduction: the reduced axes select the row, and the other axes are contiguous within it. Each column is reduced.
  A tile without a reduction is a single row.
- Inner reduction: the other axes select the row, and each row is reduced. This layout suits operands whose reduced
  elements are contiguous in global memory.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.ops.core.tensors import Shape, Tensor, get_contiguous_strides
from ascendsim.support.rounding import round_up

BLOCK_LANES = 8  # 32-bit lanes in a data block; every row starts on a data block
MIN_INNER_REDUCTION_SIZE = 32
MAX_OUTER_REDUCTION_SIZE = 1024  # with more rows in one tile, each row is too short for an efficient copy
MIN_PARTIAL_REDUCTION_SIZE = 128  # the factor by which each pass of a long reduction shrinks its input


@dataclass(frozen=True)
class IterationSpace:
    """The minimal set of axes that describes all operands.

    The reduced axes come first. Both the reduced axes and the others are ordered by decreasing stride.
    """

    shape: Shape
    reduced_rank: int
    strides: dict[Tensor, Shape]

    @classmethod
    def from_tensors(cls, shape: Shape, reduced_axes: Shape, tensors: Sequence[Tensor]) -> IterationSpace:
        """Drop axes of length 1, and merge axes that are contiguous in all `tensors`.

        The first tensor with the fewest broadcast axes determines the order of the axes.
        """
        all_strides = [tensor.broadcast_to(shape).strides for tensor in tensors]
        axes = [axis for axis, length in enumerate(shape) if length > 1]
        reference_strides = max(all_strides, key=lambda strides: sum(1 for axis in axes if strides[axis]))

        def can_merge(outer: int, inner: int) -> bool:
            if (outer in reduced_axes) != (inner in reduced_axes):
                return False
            return all(strides[outer] == strides[inner] * shape[inner] for strides in all_strides)

        groups: list[list[int]] = []
        for axis in sorted(axes, key=lambda axis: (axis not in reduced_axes, -abs(reference_strides[axis]))):
            if groups and can_merge(groups[-1][-1], axis):
                groups[-1].append(axis)
            else:
                groups.append([axis])
        merged_shape = tuple(math.prod(shape[axis] for axis in group) for group in groups)
        merged_strides = {
            tensor: tuple(strides[group[-1]] for group in groups)
            for tensor, strides in zip(tensors, all_strides, strict=True)
        }
        return cls(merged_shape, sum(1 for group in groups if group[0] in reduced_axes), merged_strides)


@dataclass(frozen=True)
class TileLayout:
    """The extents of a tile along the axes of an `IterationSpace`, and its layout in UB."""

    extents: Shape
    reduced_rank: int
    inner_alignment: int = 0  # the row alignment in lanes for an inner reduction, or 0 for an outer reduction

    @property
    def reduction_size(self) -> int:
        """The number of elements that are reduced to one result."""
        return math.prod(self.extents[: self.reduced_rank])

    @property
    def result_count(self) -> int:
        return math.prod(self.extents[self.reduced_rank :])

    @property
    def pitch(self) -> int:
        """The distance between consecutive rows, in lanes."""
        if self.inner_alignment:
            return round_up(self.reduction_size, self.inner_alignment)
        return round_up(self.result_count, BLOCK_LANES) if self.reduced_rank else self.result_count

    @property
    def lane_count(self) -> int:
        return (self.result_count if self.inner_alignment else self.reduction_size) * self.pitch

    @property
    def lane_strides(self) -> Shape:
        """The distance between consecutive elements along each axis, in lanes."""
        reduced_strides = get_contiguous_strides(self.extents[: self.reduced_rank])
        result_strides = get_contiguous_strides(self.extents[self.reduced_rank :])
        if self.inner_alignment:
            return (*reduced_strides, *(self.pitch * stride for stride in result_strides))
        return (*(self.pitch * stride for stride in reduced_strides), *result_strides)

    @property
    def result_layout(self) -> TileLayout:
        """The layout of the results of the reduction: a single row."""
        return TileLayout((1,) * self.reduced_rank + self.extents[self.reduced_rank :], self.reduced_rank)


def _find_axis_to_grow(space: IterationSpace, extents: list[int]) -> int | None:
    """Return the axis that limits the shortest contiguous burst of any operand, or None if the tile covers `space`."""
    bursts = []
    for tensor, strides in space.strides.items():
        burst_bytes = tensor.dtype.itemsize
        is_broadcast = 0 in strides  # a broadcast operand is cheap to copy, so it has the lowest priority
        for axis in sorted(range(len(strides)), key=lambda axis: (strides[axis] == 0, abs(strides[axis]), -axis)):
            burst_bytes *= extents[axis]
            if extents[axis] < space.shape[axis]:
                bursts.append((is_broadcast, burst_bytes, axis))
                break
    return min(bursts)[-1] if bursts else None


def get_inner_alignment(space: IterationSpace) -> int:
    """Return the row alignment in lanes for an inner reduction.

    The result is 0 if the reduced elements of the largest operand are too few or not contiguous.
    """
    largest = max(space.strides, key=lambda tensor: tensor.size)
    axis = space.reduced_rank - 1
    if axis < 0 or space.strides[largest][axis] != 1 or space.shape[axis] < MIN_INNER_REDUCTION_SIZE:
        return 0
    return max(BLOCK_LANES, *(DATA_BLOCK_BYTES // tensor.dtype.itemsize for tensor in space.strides))


def find_largest_tile(
    space: IterationSpace, max_lane_count: int, full_reduction: bool, inner_alignment: int
) -> TileLayout:
    """Grow a tile up to `max_lane_count`, by repeatedly doubling the axis that limits the shortest copy.

    With `full_reduction`, the tile covers the reduced axes. It exceeds `max_lane_count` only if the reduction needs it.
    """
    extents = [1] * len(space.shape)
    for axis in reversed(range(space.reduced_rank)):
        requested = space.shape[axis] if full_reduction else max(MIN_PARTIAL_REDUCTION_SIZE // math.prod(extents), 1)
        extents[axis] = min(space.shape[axis], requested)
    if 0 < space.reduced_rank < len(extents) and not inner_alignment:  # a row is padded to this length in any case
        extents[-1] = min(space.shape[-1], BLOCK_LANES)
    layout = TileLayout(tuple(extents), space.reduced_rank, inner_alignment)
    while (grown_axis := _find_axis_to_grow(space, extents)) is not None:
        extents[grown_axis] = min(2 * extents[grown_axis], space.shape[grown_axis])
        candidate = TileLayout(tuple(extents), space.reduced_rank, inner_alignment)
        if candidate.lane_count > max_lane_count:
            break
        layout = candidate
    return layout


@dataclass(frozen=True)
class TileGroup:
    """The tiles that have the same extents: the full tiles, or the tail tiles along a boundary."""

    layout: TileLayout
    index_ranges: tuple[range, ...]  # the tile indices along each axis

    @property
    def tile_count(self) -> int:
        return math.prod(map(len, self.index_ranges))

    @functools.cached_property
    def loop_axis(self) -> int | None:
        """The innermost axis that has more than one tile."""
        return max((axis for axis, indices in enumerate(self.index_ranges) if len(indices) > 1), default=None)

    def iterate_runs(self, tiles: range) -> Iterator[tuple[list[int], int]]:
        """Split the flat indices `tiles` into runs along `loop_axis`, and yield the first index and length of each."""
        axis_length = 1 if self.loop_axis is None else len(self.index_ranges[self.loop_axis])
        tile = tiles.start
        while tile < tiles.stop:
            run_length = min(axis_length - tile % axis_length, tiles.stop - tile)
            yield self._unravel_index(tile), run_length
            tile += run_length

    def _unravel_index(self, tile: int) -> list[int]:
        index = []
        for indices in reversed(self.index_ranges):
            tile, remainder = divmod(tile, len(indices))
            index.append(indices[remainder])
        return index[::-1]


def iterate_tile_groups(space: IterationSpace, layout: TileLayout) -> Iterator[TileGroup]:
    """Yield a group for each combination of full and tail extents that occurs when `layout` tiles `space`."""
    segments_by_axis = []
    for length, extent in zip(space.shape, layout.extents, strict=True):
        full_count, tail_extent = divmod(length, extent)
        segments = [(extent, range(full_count))]
        if tail_extent:
            segments.append((tail_extent, range(full_count, full_count + 1)))
        segments_by_axis.append(segments)
    for combination in itertools.product(*segments_by_axis):
        extents = tuple(extent for extent, _ in combination)
        yield TileGroup(replace(layout, extents=extents), tuple(indices for _, indices in combination))
