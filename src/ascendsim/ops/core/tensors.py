"""Tensor descriptors for phase 1: a strided layout, and the name to which phase 2 binds an address."""

import functools
import math
from dataclasses import dataclass, replace

from ascendsim.ops.core.types import Type

Shape = tuple[int, ...]


def get_contiguous_strides(shape: Shape) -> Shape:
    """Return the row-major strides of `shape`, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Tensor:
    """A strided view of device memory. It holds no data and no address."""

    name: str
    dtype: Type
    shape: Shape
    strides: Shape  # in elements
    offset: int = 0  # in bytes, from the address that is bound to `name`

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, get_contiguous_strides(self.shape), strict=True)
        return all(length == 1 or stride == contiguous_stride for length, stride, contiguous_stride in axes)

    @functools.cached_property
    def byte_range(self) -> range:
        """The bytes from the lowest element to the highest, relative to the address that is bound to `name`."""
        if self.size == 0:
            return range(0)
        item_size = self.dtype.itemsize
        extents = [(length - 1) * stride * item_size for length, stride in zip(self.shape, self.strides, strict=True)]
        lowest = sum(extent for extent in extents if extent < 0)
        highest = sum(extent for extent in extents if extent > 0)
        return range(self.offset + lowest, self.offset + highest + item_size)

    @property
    def has_internal_overlap(self) -> bool:
        """Whether two elements share an address."""
        axes = sorted((abs(stride), length) for length, stride in zip(self.shape, self.strides, strict=True))
        max_offset = 0
        is_nested = True  # each stride exceeds the extent of all smaller strides
        for stride, length in axes:
            if length != 1 and stride <= max_offset:
                is_nested = False
            max_offset += (length - 1) * stride
        if is_nested or self.size == 0:
            return False
        if self.size * self.dtype.itemsize > len(self.byte_range):
            return True
        offsets = {0}
        for stride, length in axes:
            offsets = {offset + index * stride for offset in offsets for index in range(length)}
        return len(offsets) < self.size

    def view(self, shape: Shape, strides: Shape, offset: int = 0) -> Tensor:
        """Return another view of the same memory, which starts `offset` elements after this one."""
        return replace(self, shape=shape, strides=strides, offset=self.offset + offset * self.dtype.itemsize)

    def broadcast_to(self, shape: Shape) -> Tensor:
        """Return a view of `shape` whose stride is 0 along each broadcast axis."""
        strides = tuple(0 if length == 1 else stride for length, stride in zip(self.shape, self.strides, strict=True))
        return self.view(shape, (0,) * (len(shape) - self.rank) + strides)

    def split_axis(self, axis: int, start: int, row_count: int, column_count: int) -> Tensor:
        """View the elements of `axis` from index `start` as two axes of lengths `row_count` and `column_count`."""
        stride = self.strides[axis]
        shape = (*self.shape[:axis], row_count, column_count, *self.shape[axis + 1 :])
        strides = (*self.strides[:axis], column_count * stride, *self.strides[axis:])
        return self.view(shape, strides, start * stride)

    def unsqueeze(self, axes: Shape) -> Tensor:
        """Insert axes of length 1. `axes` holds their indices in the result."""
        shape = list(self.shape)
        strides = list(self.strides)
        for axis in sorted(axes):
            shape.insert(axis, 1)
            strides.insert(axis, 0)
        return self.view(tuple(shape), tuple(strides))

    def __str__(self) -> str:
        return f"`{self.name}` ({self.dtype} {list(self.shape)})"
