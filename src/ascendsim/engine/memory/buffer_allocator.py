"""Allocates local memory: the TPipe, its pools, their queues and buffers, and static tensors."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import find_buffer, report_fatal
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    INVALID_INDEX,
    MAX_POOL_COUNT,
    MAX_QUEUE_COUNT,
    MAX_STATIC_BUFFER_COUNT,
    MEMORY_COUNT,
    Buffer,
    BufferPool,
    Core,
    Queue,
)
from ascendsim.engine.state.addresses import ADDRESS32_MASK, align_to_data_block
from ascendsim.engine.state.flags import make_flag
from ascendsim.engine.sync.event_flags import drain_all_pipes, reserve_event_id
from ascendsim.engine.sync.queues import BufferState, bind_tensor, drain_queue, get_queue_route
from ascendsim.isa.buffers import MAX_BUFFERS_PER_QUEUE, NO_HANDLE, PIPE_POOL, BufferRecord
from ascendsim.isa.enums import Pipe, Register, encode_hard_event
from ascendsim.jit.attributes import exported

# On a cube core, a TPipe reserves the first IDs of this event.
_LOAD_EVENT = encode_hard_event(Pipe.M, Pipe.MTE1)
_RESERVED_LOAD_ID_COUNT = 3


def _get_pool(core: Core, handle: int, position: int) -> BufferPool:
    """Return the pool `handle`. For PIPE_POOL, `position` selects the memory."""
    if handle == PIPE_POOL:
        memory = core.description.memories[position]
        pool = core.state.pipe_pools[memory.hardware]
        pool.end = memory.size
        return pool
    if handle == NO_HANDLE:
        report_fatal(core, Fault.POOL_NOT_INITIALIZED, INVALID_ADDRESS, 0, 0, 0)
    return core.pools[handle % MAX_POOL_COUNT]


def _allocate_from_pool(core: Core, handle: int, position: int, size: int) -> int:
    """Allocate `size` bytes, rounded up to data blocks, from the pool `handle`, and return their offset.

    The memories of the other core type have size 0 on this core, and allocation from them never fails.
    """
    pool = _get_pool(core, handle, position)
    start = pool.next_offset
    pool.next_offset += align_to_data_block(size)
    if pool.next_offset > pool.end and core.description.memories[position].size > 0:
        required_bytes = pool.next_offset - pool.start
        capacity = pool.end - pool.start
        report = report_fatal(core, Fault.OUT_OF_LOCAL_MEMORY, INVALID_ADDRESS, required_bytes, capacity, position)
        report.previous_access.site = pool.site if handle != PIPE_POOL else 0
        report.pool = handle
    return start


def _reset_buffer(buffer: Buffer, record: BufferRecord, position: int, start: int, size: int) -> None:
    buffer.start = start
    buffer.size = align_to_data_block(size)
    buffer.position = position
    buffer.site = record.site
    buffer.event = INVALID_INDEX
    buffer.state = BufferState.FREE
    buffer.last_use_site = 0
    buffer.pending_flag = INVALID_INDEX
    buffer.declaration_id = INVALID_INDEX


def _find_queue_slot(core: Core) -> int:
    """Return the handle for a new queue. A slot is reused only when all have been used, to detect stale handles."""
    if core.state.queue_count < MAX_QUEUE_COUNT:
        return core.state.queue_count
    for handle in range(MAX_QUEUE_COUNT):
        if core.queues[handle].pool == INVALID_INDEX:
            return handle
    report_fatal(core, Fault.TOO_MANY_BUFFERS, INVALID_ADDRESS, MAX_QUEUE_COUNT, 0, 0)
    return 0


def _create_queue(core: Core, record: BufferRecord, position: int, queue_event: int) -> Queue:
    """Create a queue without buffers, and store its handle in `record.value`."""
    handle = _find_queue_slot(core)
    core.state.queue_count = max(core.state.queue_count, handle + 1)
    queue = core.queues[handle]
    queue.pool = record.pool
    queue.position = position
    queue.event = queue_event
    queue.depth = 0
    queue.buffer_count = 0
    queue.next_buffer = 0
    queue.head = 0
    queue.queued_count = 0
    queue.fifo[MAX_BUFFERS_PER_QUEUE - 1] = (
        0  # the slot before `head` holds the last dequeued buffer, and there is none
    )
    record.value = handle
    return queue


def _allocate_queue_buffers(core: Core, record: BufferRecord, queue: Queue, count: int) -> None:
    size = align_to_data_block(record.size)
    start = _allocate_from_pool(core, record.pool, queue.position, count * size)
    if core.stopped == 0:
        queue.buffer_count = count
        for index in range(count):
            _reset_buffer(queue.buffers[index], record, queue.position, start + index * size, size)
            queue.buffers[index].event = queue.event


@exported
def init_queue(core: Core, record: BufferRecord) -> None:
    """Execute InitBuffer for a TQue, and return its handle."""
    route = get_queue_route(core, record.source, record.target)
    if route.event == INVALID_INDEX:
        report_fatal(core, Fault.UNSUPPORTED_QUEUE_POSITION, INVALID_ADDRESS, record.source, record.target, 0)
        return
    queue = _create_queue(core, record, route.position, route.event)
    queue.depth = record.depth
    _allocate_queue_buffers(core, record, queue, record.count)


@exported
def init_buffer(core: Core, record: BufferRecord) -> None:
    """Execute InitBuffer for a TBuf, and return its tensor."""
    queue = _create_queue(core, record, record.source, INVALID_INDEX)
    _allocate_queue_buffers(core, record, queue, 1)
    bind_tensor(queue.buffers[0], record.dst)


def _set_buffer_range(core: Core, record: BufferRecord, buffer: Buffer, position: int) -> None:
    """Reset `buffer` to the range that `record` gives, and check that the range is within its memory."""
    _reset_buffer(buffer, record, position, record.start, record.size)
    end = record.start + record.size
    memory_size = core.description.memories[position].size
    if end > memory_size > 0:
        report_fatal(core, Fault.OUT_OF_LOCAL_MEMORY, INVALID_ADDRESS, end, memory_size, position)


@exported
def add_queue_buffer(core: Core, record: BufferRecord) -> None:
    """Execute InitBufHandle: add a buffer to a queue, at an address that the kernel specifies."""
    if record.queue == NO_HANDLE or core.queues[record.queue].buffer_count == MAX_BUFFERS_PER_QUEUE:
        fault = Fault.QUEUE_NOT_INITIALIZED if record.queue == NO_HANDLE else Fault.TOO_MANY_BUFFERS
        report_fatal(core, fault, INVALID_ADDRESS, MAX_BUFFERS_PER_QUEUE, 0, 0)
        return
    queue = core.queues[record.queue]
    buffer = queue.buffers[queue.buffer_count]
    _set_buffer_range(core, record, buffer, queue.position)
    buffer.event = queue.event
    queue.buffer_count += 1


@exported
def create_static_buffer(core: Core, record: BufferRecord) -> None:
    """Create a buffer of `record.size` bytes at `record.start`, and return its tensor."""
    memory = core.description.memories[record.source]
    pointer_offset = (record.start - core.arena - memory.base) & ADDRESS32_MASK
    if core.checker.has_raw_pointer and pointer_offset < memory.size:  # the address is a result of GetPhyAddr
        record.start = pointer_offset
    buffer = core.static_buffers[core.state.static_buffer_count % MAX_STATIC_BUFFER_COUNT]
    core.state.static_buffer_count += 1
    _set_buffer_range(core, record, buffer, record.source)
    bind_tensor(buffer, record.dst)


@exported
def allocate_static_buffer(core: Core, record: BufferRecord) -> None:
    """Execute LocalMemAllocator's Alloc."""
    record.start = _allocate_from_pool(core, record.pool, record.source, record.size)
    create_static_buffer(core, record)


@exported
def pop_stack_buffer(core: Core, record: BufferRecord) -> None:
    """Execute PopStackBuffer: return a tensor over the memory that the TPipe has not allocated."""
    pool = _get_pool(core, PIPE_POOL, record.source)
    record.start = pool.next_offset
    record.size = pool.end - pool.next_offset
    create_static_buffer(core, record)


def _create_pool(core: Core, record: BufferRecord, start: int, size: int) -> None:
    """Create a pool, and store its handle in `record.value`. Handles wrap around, and skip PIPE_POOL."""
    core.state.pool_count = core.state.pool_count % (MAX_POOL_COUNT - 1) + 1
    pool = core.pools[core.state.pool_count]
    pool.start = start
    pool.next_offset = start
    pool.end = start + size
    pool.site = record.site
    record.value = core.state.pool_count


@exported
def init_pool(core: Core, record: BufferRecord) -> None:
    """Execute InitBufPool: allocate a pool from its parent, or reuse the memory of another pool."""
    size = align_to_data_block(record.size)
    if record.shared_pool == PIPE_POOL:
        _create_pool(core, record, _allocate_from_pool(core, record.pool, record.source, size), size)
        return
    reused_pool = _get_pool(core, record.shared_pool, record.source)
    capacity = reused_pool.end - reused_pool.start
    if size > capacity:
        report = report_fatal(core, Fault.OUT_OF_LOCAL_MEMORY, INVALID_ADDRESS, size, capacity, record.source)
        report.previous_access.site = reused_pool.site
        report.pool = record.shared_pool
    _create_pool(core, record, reused_pool.start, size)


@exported
def init_whole_memory_pool(core: Core, record: BufferRecord) -> None:
    """Create the pool of a LocalMemAllocator, which covers a whole memory."""
    _create_pool(core, record, 0, core.description.memories[record.source].size)


@exported
def get_next_address(core: Core, record: BufferRecord) -> None:
    """Execute GetCurAddr: return the offset of a pool's next allocation."""
    record.value = _get_pool(core, record.pool, 0).next_offset


@exported
def access_user_tag(core: Core, record: BufferRecord) -> None:
    """Execute GetUserTag, or SetUserTag if `record.count` is 1."""
    buffer = find_buffer(core, core.description.memories[record.dst.position].base + record.dst.low)
    if record.count:
        buffer.tag = record.value
    record.value = buffer.tag


@exported
def drain_all_queues(core: Core) -> None:
    """Wait for the flags of all freed buffers, and report the buffers that are still enqueued."""
    for handle in range(core.state.queue_count):
        if core.queues[handle].pool != INVALID_INDEX:
            drain_queue(core, core.queues[handle], True)


def _destroy_queues(core: Core, pool_handle: int) -> None:
    """Destroy the queues of a pool. For PIPE_POOL, destroy all queues and free the TPipe's memories."""
    for handle in range(core.state.queue_count):
        queue = core.queues[handle]
        if queue.pool != INVALID_INDEX and (pool_handle == PIPE_POOL or queue.pool == pool_handle):
            drain_queue(core, queue, True)
            queue.pool = INVALID_INDEX
    if pool_handle == PIPE_POOL:
        for hardware in range(MEMORY_COUNT):
            core.state.pipe_pools[hardware].next_offset = 0


@exported
def reset_pool(core: Core, record: BufferRecord) -> None:
    """Execute Reset for a TPipe or a TBufPool."""
    pool = _get_pool(core, record.pool, 0)
    pool.next_offset = pool.start
    _destroy_queues(core, record.pool)


@exported
def open_pipe(core: Core, record: BufferRecord) -> None:
    """Execute TPipe's constructor. It frees all memory, unless another TPipe exists."""
    if core.state.is_pipe_open == 0:
        _destroy_queues(core, PIPE_POOL)
    core.state.is_pipe_open = 1
    if core.state.registers[Register.IS_CUBE]:
        for event_id in range(_RESERVED_LOAD_ID_COUNT):
            reserve_event_id(core, make_flag(_LOAD_EVENT, event_id))


@exported
def close_pipe(core: Core, record: BufferRecord) -> None:
    """Execute TPipe's Destroy, with a barrier for all pipes if `record.value` is set."""
    drain_all_queues(core)
    core.state.is_pipe_open = 0
    if record.value:
        drain_all_pipes(core)
