"""Global memory: regions that the device allocates, and host arrays that are mapped into it without a copy."""

import ctypes
import itertools
import mmap
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import ml_dtypes

from ascendsim.engine.memory.global_memory import mark_global_initialized, zero_uninitialized_bytes
from ascendsim.engine.state import POISON_BYTE, Allocation
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit import loader
from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import round_up

SYSTEM_WORKSPACE_BYTES = 16 << 20  # at the start of a kernel's workspace, reserved for CANN's libraries


def map_zero_pages(size_bytes: int, use_huge_pages: bool = False) -> ctypes.Array[ctypes.c_char]:
    """Map zero-filled memory that is committed on first access. Use huge pages only if all of it will be accessed."""
    pages = mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE)
    if use_huge_pages:
        with suppress(OSError):  # the operating system has no transparent huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
    return (ctypes.c_char * size_bytes).from_buffer(pages)


def get_padded_size(size_bytes: int) -> int:
    """Return the number of bytes that aclrtMalloc reserves for a request of `size_bytes`."""
    return round_up(size_bytes, DATA_BLOCK_BYTES) + DATA_BLOCK_BYTES


@dataclass(eq=False)
class Region:
    """A contiguous range of global memory."""

    name: str  # for findings
    allocation: Allocation  # the bounds and the shadow state, as the engine sees them
    owner: Any  # keeps the memory alive
    site: int = 0  # of the call that allocated it
    # Gives regions an order that, unlike their addresses, is the same in every run.
    sequence_number: int = field(default_factory=itertools.count().__next__)

    @property
    def start(self) -> int:
        """The address of the first byte."""
        return self.allocation.start

    def contains_address(self, address: int) -> bool:
        """Return whether `address` is in the region or in its padding."""
        return 0 <= address - self.start < self.allocation.padded_size

    def mark_initialized(self, address: int, size_bytes: int) -> None:
        """Record that the host has written `size_bytes` at `address`."""
        allocation = self.allocation
        offset = address - self.start
        if offset <= allocation.initialized_end:
            allocation.initialized_end = max(allocation.initialized_end, offset + size_bytes)
        else:
            loader.get_native_function(mark_global_initialized)(
                ctypes.addressof(allocation), offset, offset + size_bytes
            )

    def count_uninitialized_bytes(self, address: int, size_bytes: int, copy_address: int = 0) -> int:
        """Count the uninitialized bytes in a range. If the range has a copy at `copy_address`, zero them there."""
        start_offset = address - self.start
        end_offset = min(start_offset + size_bytes, self.allocation.size)
        if end_offset <= self.allocation.initialized_end:
            return 0
        return loader.get_native_function(zero_uninitialized_bytes)(
            ctypes.addressof(self.allocation), start_offset, end_offset, copy_address
        )


def allocate_region(size_bytes: int, name: str = "", unpoisoned_bytes: int = 0) -> Region:
    """Allocate padded, uninitialized device memory. All but the first `unpoisoned_bytes` are filled with poison."""
    padded_bytes = get_padded_size(size_bytes)
    # An unused page follows the data, so that a pointer to the end belongs to no other allocation.
    data = map_zero_pages(padded_bytes + mmap.PAGESIZE, use_huge_pages=not unpoisoned_bytes)
    # The shadow has a byte for each byte, followed by a byte for each data block.
    shadow = map_zero_pages(padded_bytes + padded_bytes // DATA_BLOCK_BYTES)
    start = ctypes.addressof(data)
    shadow_start = ctypes.addressof(shadow)
    ctypes.memset(start + unpoisoned_bytes, POISON_BYTE, max(padded_bytes - unpoisoned_bytes, 0))
    allocation = Allocation(
        start, size_bytes, padded_bytes, padded_bytes, True, 0, shadow_start + padded_bytes, shadow_start
    )
    return Region(name, allocation, (data, shadow))


def _view_torch_tensor(tensor: Any) -> np.ndarray[Any, Any]:
    if str(tensor.dtype) != "torch.bfloat16":
        return np.asarray(tensor.numpy())
    # Neither `Tensor.numpy` nor NumPy's DLPack supports bfloat16, so view the bits as int16.
    torch_int16 = tensor.new_empty(0).short().dtype
    return np.asarray(tensor.view(torch_int16).numpy().view(ml_dtypes.bfloat16))


def view_as_array(value: Any, name: str) -> np.ndarray[Any, Any]:
    """Return a NumPy view of an array, a CPU tensor or a buffer. It is never a copy, because kernels work in place.

    `name` identifies `value` in errors.
    """
    if isinstance(value, np.ndarray):
        return value
    try:
        if type(value).__module__.split(".")[0] == "torch":
            return _view_torch_tensor(value.detach())
        return np.from_dlpack(value) if hasattr(value, "__dlpack__") else np.asarray(memoryview(value))
    except (TypeError, RuntimeError, BufferError) as error:
        raise ArgumentError(f"{name} must be an array or a CPU tensor, got {type(value).__name__} ({error})") from None


def map_array(array: np.ndarray[Any, Any], name: str) -> Region:
    """Map `array` as global memory. Raise `ArgumentError` if a kernel cannot use its layout or its dtype."""
    if not array.flags.c_contiguous:
        raise ArgumentError(
            f"{name} is not contiguous (shape {array.shape}, strides {array.strides}), and a kernel receives only its "
            "address; pass a contiguous copy"
        )
    if array.dtype.hasobject or not array.dtype.isnative:
        raise ArgumentError(f"{name} must have a dtype in native byte order and without objects, got {array.dtype}")
    return map_host_memory(array.__array_interface__["data"][0], array.nbytes, array.flags.writeable, name, array)


def map_host_memory(start: int, size_bytes: int, is_writable: bool, name: str, owner: Any) -> Region:
    """Map initialized host memory as global memory. Its padding is virtual: reads give poison, and writes are lost."""
    allocation = Allocation(start, size_bytes, get_padded_size(size_bytes), size_bytes, is_writable, size_bytes)
    return Region(name, allocation, owner)


def merge_overlapping_regions(regions: list[Region]) -> list[Region]:
    """Return `regions` sorted by address, with one region for each group of arrays that share memory."""
    merged: list[Region] = []
    for region in sorted(regions, key=lambda region: (region.start, region.allocation.size)):
        previous = merged[-1] if merged else None
        if previous and region.start < previous.start + max(previous.allocation.size, 1):
            size_bytes = max(previous.allocation.size, region.start + region.allocation.size - previous.start)
            is_writable = bool(previous.allocation.writable or region.allocation.writable)
            name = f"{previous.name} and {region.name}"
            merged[-1] = map_host_memory(previous.start, size_bytes, is_writable, name, (previous, region))
        else:
            merged.append(region)
    return merged
