"""The buffer allocator's pools, queues and buffers. Offsets and sizes are in bytes, within one local memory."""

from typing import Annotated

from ascendsim.isa.buffers import MAX_BUFFERS_PER_QUEUE
from ascendsim.support.struct_layout import Array, Struct, define_layout

MAX_QUEUE_COUNT = 128
MAX_POOL_COUNT = 64
MAX_STATIC_BUFFER_COUNT = 64


@define_layout
class Buffer(Struct):
    """A range of a local memory that belongs to a queue, a TBuf or a static tensor."""

    start: int
    size: int
    position: int
    site: int  # of the call that created the buffer
    event: int  # of its queue, or INVALID_INDEX
    state: int  # a BufferState
    tag: int  # set by SetUserTag
    last_use_site: int  # of the call that last changed `state`
    last_use_op: int
    pending_flag: int  # the flag that the next user of the buffer waits for, or INVALID_INDEX
    declaration_id: int  # identifies the declaration of a `__ubuf__` array; INVALID_INDEX for other buffers


@define_layout
class Queue(Struct):
    """A TQue. A TBuf is a queue with one buffer and no event."""

    pool: int  # INVALID_INDEX if this slot is free
    position: int
    event: int  # from the producer's pipe to the consumer's pipe
    depth: int
    buffer_count: int
    next_buffer: int  # the index at which AllocTensor starts its search
    head: int  # the index in `fifo` of the oldest enqueued buffer
    queued_count: int
    fifo: Annotated[Array[int], MAX_BUFFERS_PER_QUEUE]  # a ring of the host addresses of the enqueued Buffer structs
    buffers: Annotated[Array[Buffer], MAX_BUFFERS_PER_QUEUE]


@define_layout
class BufferPool(Struct):
    """A bump allocator over [start, end): a TBufPool, a LocalMemAllocator, or one memory of the TPipe."""

    start: int
    next_offset: int
    end: int
    site: int  # of the call that created the pool
