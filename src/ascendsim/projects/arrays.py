"""Binds arrays to an operator's tensors: makes them contiguous, packs FRACTAL_NZ and int4, and unpacks results."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascendsim.engine.state import POISON_BYTE
from ascendsim.host_api.datatypes import FORMAT_CODES, NZ, DataType, is_plain_format
from ascendsim.projects.definitions import TensorParameter, TensorType
from ascendsim.projects.host_code.contexts import TensorDescriptor
from ascendsim.runtime import memory
from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import ceil_div

type Array = np.ndarray[Any, Any]

_FRACTAL_ROW_COUNT = 16
_FRACTAL_ROW_BITS = 256


@dataclass(frozen=True)
class Formatted:
    """An array with the format in which to pass it to an operator, such as "NHWC" or "FRACTAL_NZ".

    An ordinary array is packed into FRACTAL_NZ automatically. For an array that is already packed, in any format,
    `shape` gives the logical shape.
    """

    array: Any
    format: str
    shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMAT_CODES:
            raise ArgumentError(f"`format` must be a format such as ND, NCHW, NHWC or FRACTAL_NZ, got {self.format!r}")


@dataclass(frozen=True)
class BoundTensor:
    """A tensor in memory that a kernel can access."""

    descriptor: TensorDescriptor
    region: memory.Region
    copy_back: Callable[[], None] | None = None  # updates the caller's array, if `region` is a copy of it


def _compute_fractal_shape(shape: tuple[int, ...], dtype: DataType) -> tuple[int, ...]:
    """Return the FRACTAL_NZ storage shape. A scalar or a vector is treated as a matrix of one row."""
    rows, columns = (1, 1, *shape)[-2:]
    width = _FRACTAL_ROW_BITS // dtype.bits
    return (*shape[:-2], ceil_div(columns, width), ceil_div(rows, _FRACTAL_ROW_COUNT), _FRACTAL_ROW_COUNT, width)


def _view_by_row(packed: Array) -> Array:
    """Return a view of the FRACTAL_NZ array `packed` with the axes (..., row, column block, column in block)."""
    *batch, column_blocks, row_blocks, rows, width = packed.shape
    return packed.reshape(*batch, column_blocks, row_blocks * rows, width).swapaxes(-2, -3)


def _pack_fractals(array: Array, dtype: DataType) -> Array:
    packed = np.zeros(_compute_fractal_shape(array.shape, dtype), array.dtype)
    view = _view_by_row(packed)
    matrix = np.atleast_2d(array)
    padded = np.zeros((*view.shape[:-2], view.shape[-2] * view.shape[-1]), array.dtype)
    padded[..., : matrix.shape[-2], : matrix.shape[-1]] = matrix
    view[...] = padded.reshape(view.shape)
    return packed


def _unpack_fractals(packed: Array, shape: tuple[int, ...]) -> Array:
    view = _view_by_row(packed)
    padded = view.reshape(*view.shape[:-2], view.shape[-2] * view.shape[-1])
    rows, columns = (1, 1, *shape)[-2:]
    return padded[..., :rows, :columns].reshape(shape)


def _pack_int4(array: Array) -> Array:
    """Pack two elements into each byte, the first in the low bits."""
    nibbles = np.zeros(array.size + array.size % 2, np.uint8)
    nibbles[: array.size] = array.astype(np.int8).ravel().view(np.uint8) & 0xF
    return nibbles[::2] | nibbles[1::2] << 4


def _unpack_int4(packed: Array, shape: tuple[int, ...]) -> Array:
    signed = packed.view(np.int8)
    return np.stack([signed << 4 >> 4, signed >> 4], -1).ravel()[: math.prod(shape)].reshape(shape)


def _bind_strided_view(array: Array, descriptor: TensorDescriptor, name: str) -> BoundTensor:
    """Bind `array` without a copy, for IgnoreContiguous. The region spans from its first to its last element."""
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        raise ArgumentError(
            f"the strides of {name} must be non-negative multiples of {array.itemsize} B, got {array.strides}"
        )
    last_offset = sum((size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True))
    size_bytes = last_offset + array.itemsize if array.size else 0
    address = array.ctypes.data
    strides = tuple(stride // array.itemsize for stride in array.strides)
    region = memory.map_host_memory(address, size_bytes, array.flags.writeable, name, array)
    return BoundTensor(replace(descriptor, address=address, strides=strides), region)


def bind_array(
    array: Array, logical_shape: tuple[int, ...] | None, parameter: TensorParameter, tensor_type: TensorType, name: str
) -> BoundTensor:
    """Map `array`, or a converted copy, into device memory. `logical_shape` is None unless it is already packed."""
    descriptor = TensorDescriptor(tensor_type.dtype, array.shape, format=tensor_type.format)
    storage = array
    packs_fractals = tensor_type.format == NZ and logical_shape is None
    packs_int4 = tensor_type.dtype is DataType.INT4
    if logical_shape is not None:
        descriptor = replace(descriptor, shape=logical_shape, storage_shape=array.shape)
    elif packs_fractals:
        storage = _pack_fractals(array, tensor_type.dtype)
        descriptor = replace(descriptor, storage_shape=storage.shape)
    elif not is_plain_format(tensor_type.format):
        raise ArgumentError(
            f"{name} has the format {tensor_type.format}: pack it, and pass Formatted(array, format, shape)"
        )
    if packs_int4:
        storage = _pack_int4(storage)
    elif storage is array and parameter.ignore_contiguous:
        return _bind_strided_view(array, descriptor, name)
    elif not (storage.flags.c_contiguous and storage.flags.aligned):
        storage = storage.copy()

    def copy_back() -> None:
        values = _unpack_int4(storage, descriptor.physical_shape) if packs_int4 else storage
        array[...] = _unpack_fractals(values, array.shape) if packs_fractals else values

    region = memory.map_array(storage, name)
    return BoundTensor(replace(descriptor, address=region.start), region, None if storage is array else copy_back)


def allocate_output(
    shape: tuple[int, ...], parameter: TensorParameter, tensor_type: TensorType, name: str
) -> tuple[Array, BoundTensor]:
    """Allocate an output. Like device memory, it is filled with poison and marked as uninitialized."""
    dtype = tensor_type.dtype.numpy
    if dtype is None:
        raise ArgumentError(f"{name} has the type {tensor_type.dtype}, which NumPy does not support")
    element_count = math.prod(shape)
    region = memory.allocate_region(element_count * dtype.itemsize, name)
    array = np.frombuffer(region.owner[0], dtype, element_count).reshape(shape)
    bound = bind_array(array, None, parameter, tensor_type, name)
    if bound.copy_back:  # the kernel writes a packed copy
        return array, bound
    return array, BoundTensor(replace(bound.descriptor, address=region.start), region)


def count_uninitialized_bytes(region: memory.Region) -> int:
    """Count the bytes that are marked as uninitialized and still hold poison, since raw pointer stores set no mark."""
    size_bytes = region.allocation.size
    if not size_bytes or not region.count_uninitialized_bytes(region.start, size_bytes):
        return 0
    is_written = np.ones(size_bytes, np.uint8)
    region.count_uninitialized_bytes(region.start, size_bytes, is_written.ctypes.data)
    has_poison = np.frombuffer(region.owner[0], np.uint8, size_bytes) == POISON_BYTE
    return int(np.count_nonzero((is_written == 0) & has_poison))
