"""TPipe and its pools, queues and buffers. Each Python object is a handle to state that the engine keeps."""

import math
from collections.abc import Sequence
from typing import Any

from ascendsim.asc.calls import op
from ascendsim.asc.core_context import get_issuer
from ascendsim.asc.datatypes import DataType
from ascendsim.asc.tensors import LocalTensor, ShapeInfo, create_local_tensor
from ascendsim.isa.buffers import NO_HANDLE, PIPE_POOL
from ascendsim.isa.enums import HardEvent, Hardware, TPosition
from ascendsim.support.errors import InputError

_DEFAULT_EVENT = HardEvent["V_S"]


class TQueBind:
    """A queue of buffers, which orders the pipe that produces at `src` and the pipe that consumes at `dst`."""

    def __init__(
        self, src: TPosition = TPosition.VECIN, dst: TPosition = TPosition.VECIN, depth: int = 0, mask: int = 0
    ) -> None:
        self.src = src
        self.dst = dst
        self.depth = depth
        self.handle = NO_HANDLE

    def alloc_tensor(
        self, dtype: DataType | LocalTensor | None = None, tensor: LocalTensor | None = None
    ) -> LocalTensor:
        """Take a free buffer as a tensor of `dtype`. If a tensor is passed instead, rebind it to the buffer."""
        target = tensor or dtype
        if not isinstance(target, LocalTensor):
            return create_local_tensor(op.AllocTensor(self.handle), target)  # type: ignore[arg-type]
        target.rebind_to(create_local_tensor(op.AllocTensor(self.handle), target.dtype))
        return target

    def enque(
        self, tensor: LocalTensor, src_user_pos: TPosition | None = None, dst_user_pos: TPosition | None = None
    ) -> bool:
        """Pass `tensor` to the consumer. The two positions override the queue's for this call."""
        if src_user_pos is None:
            op.EnQue(self.handle, tensor)
        else:
            op.EnQue(self.handle, tensor, src_user_pos, dst_user_pos)
        return True

    def deque(
        self,
        dtype: DataType | LocalTensor | None = None,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
        tensor: LocalTensor | None = None,
    ) -> LocalTensor:
        """Take the oldest queued buffer as a tensor of `dtype`. If a tensor is passed instead, rebind it."""
        target = tensor or dtype
        if not isinstance(target, LocalTensor):
            return create_local_tensor(op.DeQue(self.handle), target)  # type: ignore[arg-type]
        target.rebind_to(create_local_tensor(op.DeQue(self.handle, target), target.dtype))
        return target

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Return the buffer of `tensor` to the queue for reuse."""
        op.FreeTensor(self.handle, tensor)

    def free_all_event(self) -> None:
        """Wait for the pending events of all buffers, and release their event IDs."""
        op.FreeAllEvent(self.handle)

    def get_tensor_count_in_que(self) -> Any:
        """Return the number of tensors that are enqueued and not yet dequeued."""
        return op.GetTensorCountInQue(self.handle)

    def has_tensor_in_que(self) -> bool:
        """Return whether `deque` has a tensor to return."""
        return bool(op.GetTensorCountInQue(self.handle))

    def has_idle_buffer(self) -> bool:
        """Return whether `alloc_tensor` has a buffer to return."""
        return bool(op.HasIdleBuffer(self.handle))

    def vacant_in_que(self) -> bool:
        """Return whether the queue holds fewer tensors than its depth."""
        return bool(op.VacantInQue(self.handle))


class TQue(TQueBind):
    """A queue with a single position."""

    def __init__(self, pos: TPosition = TPosition.VECIN, depth: int = 1) -> None:
        super().__init__(pos, pos, depth)


class TBuf:
    """A single buffer with no synchronization."""

    def __init__(self, pos: TPosition = TPosition.VECCALC) -> None:
        self.pos = pos
        self._buffer = (0, 0, 0, int(TPosition.MAX))  # the address, bounds and position; set by `init_buffer`

    def get(self, dtype: DataType, len: int | None = None, shape: Sequence[int] | None = None) -> LocalTensor:
        """Return the buffer as a tensor of `dtype`, optionally limited to `len` elements or to `shape`."""
        tensor = create_local_tensor(self._buffer, dtype)
        if shape is not None:
            tensor.shape_info = ShapeInfo(shape)
            if len is None:
                len = math.prod(shape)
        if len is not None:
            tensor.set_size(len)
        return tensor

    def get_with_offset(self, size: int, buf_offset: int, dtype: DataType) -> LocalTensor:
        """Return a tensor of `size` elements that starts `buf_offset` bytes into the buffer."""
        tensor = create_local_tensor(self._buffer, dtype)
        tensor.address += int(buf_offset)
        tensor.set_size(size)
        return tensor

    # A TBuf also has the methods of a queue, but they do not synchronize.
    alloc_tensor = get
    deque = get

    def enque(self, tensor: LocalTensor) -> None:
        """Do nothing."""

    free_tensor = enque


class _BufferPool:
    """The allocation methods that `TPipe` and `TBufPool` share."""

    handle = NO_HANDLE

    def init_buffer(
        self, que: TQueBind | TBuf | None = None, num: int = 0, len: int = 0, buf: TBuf | None = None
    ) -> None:
        """Allocate `num` buffers of `len` bytes for a queue. For a `TBuf`, pass only the size in bytes."""
        target = buf or que
        if isinstance(target, TBuf):
            target._buffer = op.InitBuffer(self.handle, target.pos, len or num)
        elif isinstance(target, TQueBind):
            target.handle = int(op.InitBuffer(self.handle, target.src, target.dst, target.depth, num, len))
        else:
            raise TypeError(f"`que` or `buf` of init_buffer must be a TQue or a TBuf, got {type(target).__name__}")

    def init_buf_pool(self, buf_pool: TBufPool, len: int = 0, share_buf: TBufPool | None = None) -> None:
        """Allocate `len` bytes for `buf_pool`, or let it reuse the memory of `share_buf`."""
        shared_handle = share_buf.handle if share_buf else PIPE_POOL
        buf_pool.handle = int(op.InitBufPool(self.handle, buf_pool.pos, len, shared_handle))

    def reset(self) -> None:
        """Release all buffers of this pool."""
        op.Reset(self.handle)


class TBufPool(_BufferPool):
    """A pool within the memory of a `TPipe` or of another pool."""

    def __init__(self, pos: TPosition, buf_id_size: int = 4) -> None:
        self.pos = pos


class TPipe(_BufferPool):
    """The kernel's allocator of local memory and events. It is destroyed when the kernel returns, at the latest."""

    handle = PIPE_POOL

    def __init__(self) -> None:
        state = get_issuer("TPipe").state
        if not state.is_pipe_implicit:
            op.TPipe()
        state.is_pipe_implicit = False
        state.pipe = self

    init = __init__

    def destroy(self) -> None:
        """Release all buffers and events."""
        get_issuer().state.pipe = None
        op.Destroy(1)

    def alloc_event_id(self, event: Any = _DEFAULT_EVENT) -> Any:
        """Reserve an event ID of the `HardEvent` `event` until `release_event_id`."""
        return op.AllocEventID(event)

    def fetch_event_id(self, event: Any = _DEFAULT_EVENT) -> Any:
        """Return a free event ID of the `HardEvent` `event`, without reserving it."""
        return op.FetchEventID(event)

    def release_event_id(self, id: int, event: Any = _DEFAULT_EVENT) -> None:
        """Release an event ID from `alloc_event_id`."""
        op.ReleaseEventID(event, id)


def get_tpipe_ptr() -> TPipe:
    """Return the running kernel's `TPipe`."""
    pipe: TPipe | None = get_issuer("get_tpipe_ptr").state.pipe
    if pipe is None:
        raise InputError("get_tpipe_ptr is called before the kernel has created a TPipe")
    return pipe


def pop_stack_buffer(dtype: DataType, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """Return the unallocated rest of the memory at `position`, without allocating it."""
    return create_local_tensor(op.PopStackBuffer(position), dtype)


class LocalMemAllocator:
    """A linear allocator for the memory `hard`, for kernels that use no `TPipe`."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        positions = [position for position, memory in get_issuer().memory_by_position.items() if memory is hard]
        self.handle = int(op.LocalMemAllocator(positions[-1]))

    def get_cur_addr(self) -> Any:
        """Return the address of the next allocation."""
        return op.GetCurAddr(self.handle)

    def alloc(self, pos: TPosition, data_type: DataType, tile_size: int) -> LocalTensor:
        """Allocate a tensor of `tile_size` elements."""
        tensor = create_local_tensor(op.Alloc(self.handle, pos, int(tile_size) * data_type.bits // 8), data_type)
        tensor.set_size(tile_size)
        return tensor
