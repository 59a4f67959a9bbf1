"""`LocalTensor` and `GlobalTensor`: a typed address with the bounds of its buffer."""

import copy
import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import index
from typing import Any, Self

import numpy as np

from ascendsim.asc.calls import op
from ascendsim.asc.core_context import CURRENT_ISSUER, get_issuer
from ascendsim.asc.datatypes import DataType, int64, uint64
from ascendsim.asc.numbers import convert_result
from ascendsim.asc.operands import GlobalAddress, Tensor
from ascendsim.isa.definitions import ParamKind
from ascendsim.isa.enums import CacheMode, DataFormat, TPosition
from ascendsim.isa.records import Operand
from ascendsim.support.errors import ArgumentError

_create_uninitialized = object.__new__  # skips `__init__` on the hot path
_GM_POSITION = int(TPosition.GM)
_UNALLOCATED_POSITION = int(TPosition.MAX)


@dataclass(init=False)
class ShapeInfo:
    """The shape of a tensor, with and without padding, and its format."""

    sizes: tuple[int, ...]
    original_sizes: tuple[int, ...]
    data_format: Any

    def __init__(
        self,
        shape: Sequence[int] = (),
        original_shape: Sequence[int] | None = None,
        data_format: Any = DataFormat["ND"],
    ) -> None:
        self.sizes = tuple(shape)
        self.original_sizes = tuple(original_shape or shape)
        self.data_format = data_format

    def shape(self, dim: int) -> int:
        """Return the padded size of the dimension `dim`."""
        return self.sizes[dim]

    def original_shape(self, dim: int) -> int:
        """Return the unpadded size of the dimension `dim`."""
        return self.original_sizes[dim]


def get_shape_size(shape_info: ShapeInfo) -> int:
    """Return the number of elements in `shape_info`, including padding."""
    return math.prod(shape_info.sizes)


NO_SHAPE = ShapeInfo()


def _unpack_int4(data: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Split each int8 into its sign-extended low and high halves."""
    return np.stack([(data << 4) >> 4, data >> 4], -1).ravel()


class _IndexableTensor(Tensor):
    """The methods that `LocalTensor` and `GlobalTensor` share."""

    __slots__ = ("end",)
    end: int  # for a local tensor, the address after its last element

    def __getitem__(self, key: slice | int) -> Self:
        """Return the tensor that starts at an element: `tensor[offset:]`, or `tensor[offset]` as in C++."""
        try:
            if isinstance(key, slice):
                if key.stop is not None or key.step is not None:
                    raise TypeError
                key = key.start or 0
            offset_bytes = index(key) * self.dtype.bits >> 3
        except TypeError:
            raise ArgumentError(f"an index must have the form tensor[offset:] with an integer, got {key!r}") from None
        except AttributeError:
            raise ArgumentError("this tensor is not allocated") from None
        tensor = _create_uninitialized(type(self))
        tensor.address = self.address + offset_bytes
        tensor.low = self.low
        tensor.high = self.high
        tensor.dtype = self.dtype
        tensor.position = self.position
        tensor.end = self.end
        tensor.shape_info = self.shape_info
        return tensor

    __iter__ = None  # otherwise iteration would call `__getitem__` without end

    def __repr__(self) -> str:
        position = TPosition(self.position).name
        values = self.peek() if CURRENT_ISSUER.get() else np.empty(0)
        contents = f", {len(values)} elements: {np.array2string(values, threshold=64)}" if len(values) else ""
        return f"<{type(self).__name__} of {self.dtype} in {position} at {self.address:#x}{contents}>"

    def peek(self) -> np.ndarray[Any, Any]:
        """Return a copy of the values, for debugging. The read is not checked and takes no simulated time."""
        if self.dtype is None or self.position == _UNALLOCATED_POSITION or self.address < 0:
            return np.empty(0)
        host_address, available_bytes = get_issuer("peek").context.translate_address(self.position, self.address)
        end = self.high if self.position == _GM_POSITION else self.end  # 0 if the size is unknown
        size_bytes = min(available_bytes, end - self.address) if end else available_bytes
        data = np.frombuffer(ctypes.string_at(host_address, max(size_bytes, 0)), np.int8)
        if self.dtype.bits < 8:
            return _unpack_int4(data)
        dtype = self.dtype.isa_dtype.numpy
        return data[: len(data) - len(data) % dtype.itemsize].view(dtype)

    def reinterpret_cast(self, dtype: DataType) -> Self:
        """Return a tensor of `dtype` on the same bytes."""
        tensor = self[0]
        tensor.dtype = dtype
        return tensor

    def get_value(self, index: int = 0, offset: int = 0) -> Any:
        """Read one element on the scalar pipe. pyasc names the argument `index` or `offset`."""
        return op.GetValue(self, index or offset)

    __call__ = get_value

    def set_value(self, index: int = 0, value: Any = None, offset: int = 0) -> None:
        """Write one element on the scalar pipe. pyasc names the first argument `index` or `offset`."""
        op.SetValue(self, index or offset, value)

    def get_shape_info(self) -> ShapeInfo:
        return copy.copy(self.shape_info)  # type: ignore[no-any-return]

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        self.shape_info = shape_info

    @property
    def shape(self) -> tuple[int, ...]:
        return self.get_shape_info().sizes


class GlobalTensor(_IndexableTensor):
    """A tensor in global memory."""

    __slots__ = ()
    parameter_kind = ParamKind.GLOBAL

    def __init__(self, buffer: GlobalAddress | None = None, buffer_size: int | None = None) -> None:
        self.address = 0
        self.low = 0
        self.high = 0
        self.end = 0
        self.position = _GM_POSITION
        self.shape_info = NO_SHAPE
        self.dtype = None  # type: ignore[assignment]
        if buffer is not None:
            self.set_global_buffer(buffer, buffer_size)

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: int | None = None) -> None:
        """Point this tensor at `buffer`. `buffer_size` is its optional size in elements."""
        if not isinstance(buffer, GlobalAddress):
            raise ArgumentError(f"`buffer` must be a GlobalAddress, got {type(buffer).__name__}")
        self.address = buffer.address
        self.low = buffer.address
        self.dtype = buffer.dtype
        self.high = 0 if buffer_size is None else (buffer + buffer_size).address

    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        """Return the address of the element `offset`."""
        return GlobalAddress(self.address, self.dtype) + offset

    def get_size(self) -> int:
        """Return the size in elements."""
        return op.GetSize(self)  # type: ignore[no-any-return]

    def set_l2_cache_hint(self, mode: Any = CacheMode["CACHE_MODE_NORMAL"], rw_mode: Any = None) -> None:
        op.SetL2CacheHint(self, mode)


class LocalTensor(_IndexableTensor):
    """A tensor in a core's local memory.

    With `pos`, it has `tile_size` elements at the byte address `addr`. Otherwise it is not yet allocated.
    """

    __slots__ = ()
    parameter_kind = ParamKind.LOCAL

    def __init__(
        self, dtype: DataType | None = None, pos: TPosition | None = None, addr: int = 0, tile_size: int = 0
    ) -> None:
        self.address = 0
        self.low = 0
        self.high = 0
        self.end = 0
        self.position = _UNALLOCATED_POSITION
        self.shape_info = NO_SHAPE
        self.dtype = dtype  # type: ignore[assignment]
        if pos is not None:
            self.address, self.low, self.high, self.position = op.LocalTensor(pos, addr, self.count_bytes(tile_size))
            self.set_size(tile_size)

    def count_bytes(self, count: int) -> int:
        """Return the size in bytes of `count` elements of this tensor's type."""
        return index(count) * self.dtype.bits >> 3

    def rebind_to(self, other: LocalTensor) -> None:
        """Make this tensor refer to the memory of `other`. Its type and shape do not change."""
        self.address = other.address
        self.low = other.low
        self.high = other.high
        self.position = other.position
        self.end = other.end

    def set_addr_with_offset(self, src: LocalTensor, offset: int) -> None:
        """Make this tensor refer to `src`, starting at the element `offset`."""
        self.rebind_to(src[offset])
        self.dtype = self.dtype or src.dtype

    def get_phy_addr(self, offset: int = 0) -> int:
        """Return the byte address of the element `offset`."""
        get_issuer("get_phy_addr").state.last_addressed_dtype = self.dtype
        return op.GetPhyAddr(self[offset])  # type: ignore[no-any-return]

    def get_position(self) -> int:
        return self.position

    def get_length(self) -> int:
        """Return the size in bytes."""
        return convert_result(self.end - self.address, int64)  # type: ignore[no-any-return]

    def get_size(self) -> int:
        """Return the size in elements."""
        return convert_result((self.end - self.address) * 8 // self.dtype.bits, uint64)  # type: ignore[no-any-return]

    def set_buffer_len(self, data_len: int) -> None:
        """Set the size in bytes."""
        self.end = self.address + int(data_len)

    def set_size(self, size: int = 0) -> None:
        """Set the size in elements."""
        self.end = self.address + self.count_bytes(size)

    def set_user_tag(self, tag: int = 0) -> None:
        op.SetUserTag(self, tag)

    def get_user_tag(self) -> int:
        return op.GetUserTag(self)  # type: ignore[no-any-return]

    def print(self, data_len: int) -> None:
        """Print the first `data_len` elements."""
        op.DumpTensor(self, 0, data_len, (), 0)


def create_local_tensor(words: tuple[int, int, int, int], dtype: DataType) -> LocalTensor:
    """Create a tensor of `dtype` from the `words` that the engine returns: address, both bounds and position."""
    if type(dtype) is not DataType:
        raise ArgumentError(f"`dtype` must be a type such as asc.float32, got {dtype!r}")
    tensor = _create_uninitialized(LocalTensor)
    tensor.address, tensor.low, tensor.high, tensor.position = words
    tensor.end = tensor.high
    tensor.dtype = dtype
    tensor.shape_info = NO_SHAPE
    return tensor


def create_tensor_from_operand(operand: Operand) -> Any:
    """Create the `LocalTensor` or `GlobalTensor` that a record's `operand` describes."""
    if operand.position != _GM_POSITION:
        return create_local_tensor(
            (operand.address, operand.low, operand.high, operand.position), DataType(operand.dtype)
        )
    tensor = GlobalTensor(GlobalAddress(operand.address, DataType(operand.dtype)))
    tensor.low = operand.low
    tensor.high = operand.high
    return tensor
