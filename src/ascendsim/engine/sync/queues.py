"""TQue's operations. EnQue and FreeTensor each set an event flag, and the buffer's next user waits for it."""

from enum import IntEnum

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal, report_fault_at, report_related_fault
from ascendsim.engine.state import INVALID_ADDRESS, INVALID_INDEX, Buffer, Core, Queue, QueueRoute
from ascendsim.engine.state.flags import make_flag, reverse_event
from ascendsim.engine.sync.event_flags import (
    clear_flag,
    find_free_event_id,
    release_event_id,
    reserve_event_id,
    set_flag,
    wait_flag,
)
from ascendsim.isa.buffers import MAX_BUFFERS_PER_QUEUE, NO_HANDLE, BufferRecord, QueueQuery
from ascendsim.isa.enums import POSITION_COUNT
from ascendsim.isa.records import Operand
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, struct_at

_FIFO_INDEX_MASK = MAX_BUFFERS_PER_QUEUE - 1


class BufferState(IntEnum):
    """The state of a queue's buffer."""

    FREE = 0
    ALLOCATED = 1  # returned by AllocTensor or DeQue
    QUEUED = 2


@always_inline
def bind_tensor(buffer: Buffer, tensor: Operand) -> None:
    """Set the address, bounds and position of `tensor` to those of `buffer`."""
    tensor.address = buffer.start
    tensor.low = buffer.start
    tensor.high = buffer.start + buffer.size
    tensor.position = buffer.position


@always_inline
def get_queue_route(core: Core, source_position: int, target_position: int) -> QueueRoute:
    """Return the route of a queue between two positions."""
    return core.description.queue_routes[source_position * POSITION_COUNT + target_position]


@always_inline
def _get_arena_offset(core: Core, buffer: Buffer) -> int:
    return core.description.memories[buffer.position].base + buffer.start


@always_inline
def _check_handle(core: Core, handle: int) -> bool:
    """Return whether `handle` refers to an existing queue, and stop the core if it does not."""
    if 0 <= handle < core.state.queue_count and core.queues[handle].pool != INVALID_INDEX:
        return True
    report_fatal(core, Fault.QUEUE_NOT_INITIALIZED, INVALID_ADDRESS, 0, 0, 0)
    return False


@always_inline
def _set_buffer_state(buffer: Buffer, state: int, record: BufferRecord) -> None:
    buffer.state = state
    buffer.last_use_site = record.site
    buffer.last_use_op = record.op


@always_inline
def _release_buffer(core: Core, record: BufferRecord, buffer: Buffer, state: int, event: int) -> None:
    """Change `buffer` to `state`, and set a flag of `event` for its next user."""
    _set_buffer_state(buffer, state, record)
    flag = make_flag(event, find_free_event_id(core, event))
    buffer.pending_flag = flag
    reserve_event_id(core, flag)
    set_flag(core, flag)


@always_inline
def _wait_for_buffer(core: Core, buffer: Buffer) -> None:
    flag = buffer.pending_flag
    if flag != INVALID_INDEX:
        wait_flag(core, flag)
        release_event_id(core, flag)
        buffer.pending_flag = INVALID_INDEX


@always_inline
def _acquire_buffer(core: Core, record: BufferRecord, buffer: Buffer) -> None:
    """Wait for the previous user of `buffer`, and return its tensor in `record`."""
    _wait_for_buffer(core, buffer)
    _set_buffer_state(buffer, BufferState.ALLOCATED, record)
    bind_tensor(buffer, record.dst)


@cold
def _report_buffer_misuse(core: Core, fault: int, buffer: Buffer, value: int) -> None:
    """Report `fault` together with the previous use of `buffer`, and stop the core."""
    report_related_fault(core, fault, _get_arena_offset(core, buffer), buffer.last_use_site, buffer.last_use_op, value)
    core.stopped = 1


@cold
def _find_buffer_in_any_queue(core: Core, tensor: Operand) -> Buffer:
    """Return the buffer of `tensor`. Existing kernels pass a buffer through a queue that does not own it."""
    for handle in range(core.state.queue_count):
        queue = core.queues[handle]
        if queue.pool == INVALID_INDEX or queue.event == INVALID_INDEX:
            continue
        for index in range(queue.buffer_count):
            buffer = queue.buffers[index]
            if buffer.start == tensor.low and buffer.position == tensor.position:
                return buffer
    report_fatal(core, Fault.TENSOR_NOT_FROM_QUEUE, INVALID_ADDRESS, 0, 0, 0)
    return core.reports.scratch.buffer


@always_inline
def _find_tensor_buffer(core: Core, queue: Queue, tensor: Operand) -> Buffer:
    """Return the buffer of `tensor`, searching `queue` first. If no queue has it, stop the core."""
    for index in range(queue.buffer_count):
        if queue.buffers[index].start == tensor.low and queue.position == tensor.position:
            return queue.buffers[index]
    return _find_buffer_in_any_queue(core, tensor)


@exported
def allocate_tensor(core: Core, record: BufferRecord) -> None:
    """Execute AllocTensor: return the next free buffer in round-robin order."""
    if not _check_handle(core, record.queue):
        return
    queue = core.queues[record.queue]
    for _ in range(queue.buffer_count):
        buffer = queue.buffers[queue.next_buffer]
        queue.next_buffer = queue.next_buffer + 1 if queue.next_buffer + 1 < queue.buffer_count else 0
        if buffer.state == BufferState.FREE:
            _acquire_buffer(core, record, buffer)
            return
    fault = Fault.QUEUE_EXHAUSTED if queue.buffer_count else Fault.QUEUE_NOT_INITIALIZED
    _report_buffer_misuse(core, fault, queue.buffers[queue.next_buffer], queue.buffer_count)


@exported
def enqueue_tensor(core: Core, record: BufferRecord) -> None:
    """Execute EnQue. If `record.source` and `record.target` give positions, their route replaces the queue's."""
    if not _check_handle(core, record.queue):
        return
    queue = core.queues[record.queue]
    buffer = _find_tensor_buffer(core, queue, record.dst)
    event = queue.event
    if record.source != NO_HANDLE:
        event = get_queue_route(core, record.source, record.target).event
        if event == INVALID_INDEX:
            report_fatal(core, Fault.UNSUPPORTED_QUEUE_POSITION, INVALID_ADDRESS, record.source, record.target, 0)
    if core.stopped:
        return
    if buffer.state != BufferState.ALLOCATED:
        fault = Fault.BUFFER_ALREADY_FREED if buffer.state == BufferState.FREE else Fault.DOUBLE_ENQUEUE
        _report_buffer_misuse(core, fault, buffer, 0)
    elif 0 < queue.depth <= queue.queued_count:
        _report_buffer_misuse(core, Fault.QUEUE_OVERFLOW, struct_at(Buffer, queue.fifo[queue.head]), queue.depth)
    else:
        if queue.depth > 0:
            queue.fifo[(queue.head + queue.queued_count) & _FIFO_INDEX_MASK] = address_of(buffer)
            queue.queued_count += 1
        _release_buffer(core, record, buffer, BufferState.QUEUED, event)
        record.value = 1


@cold
def _dequeue_from_empty_queue(core: Core, record: BufferRecord, queue: Queue) -> None:
    """Report an underflow, or return the last buffer again from a queue of depth 1.

    Such a queue is a single slot that DeQue does not clear, and existing kernels rely on that.
    """
    last_address = queue.fifo[(queue.head - 1) & _FIFO_INDEX_MASK]
    if queue.depth != 1 or last_address == 0 or struct_at(Buffer, last_address).state != BufferState.ALLOCATED:
        report_fatal(core, Fault.QUEUE_UNDERFLOW, _get_arena_offset(core, queue.buffers[0]), 0, 0, 0)
        return
    buffer = struct_at(Buffer, last_address)
    if core.is_checked:
        address = _get_arena_offset(core, buffer)
        report_related_fault(core, Fault.DOUBLE_DEQUEUE, address, buffer.last_use_site, buffer.last_use_op, 0)
    bind_tensor(buffer, record.dst)


@exported
def dequeue_tensor(core: Core, record: BufferRecord) -> None:
    """Execute DeQue. For a queue of depth 0, the caller passes the tensor, and `record.count` is 1."""
    if not _check_handle(core, record.queue):
        return
    queue = core.queues[record.queue]
    if queue.queued_count > 0:
        buffer = struct_at(Buffer, queue.fifo[queue.head])
        queue.head = (queue.head + 1) & _FIFO_INDEX_MASK
        queue.queued_count -= 1
        _acquire_buffer(core, record, buffer)
        return
    if queue.depth == 0 and record.count == 1:
        buffer = _find_tensor_buffer(core, queue, record.dst)
        if buffer.state == BufferState.QUEUED:
            _acquire_buffer(core, record, buffer)
            return
    _dequeue_from_empty_queue(core, record, queue)


@cold
def _discard_enqueued_buffer(core: Core, buffer: Buffer) -> None:
    """Report that `buffer` is never dequeued, and clear its flag so that the flag is not reported as well."""
    if core.is_checked:
        address = _get_arena_offset(core, buffer)
        report_fault_at(core, Fault.BUFFER_NEVER_DEQUEUED, address, buffer.last_use_site, buffer.last_use_op, 0, 0)
    clear_flag(core, buffer.pending_flag)
    release_event_id(core, buffer.pending_flag)
    buffer.pending_flag = INVALID_INDEX


@exported
def free_tensor(core: Core, record: BufferRecord) -> None:
    """Execute FreeTensor, which sets a flag from the consumer's pipe back to the producer's."""
    if not _check_handle(core, record.queue):
        return
    queue = core.queues[record.queue]
    buffer = _find_tensor_buffer(core, queue, record.dst)
    if core.stopped:
        return
    if buffer.state == BufferState.FREE:
        _report_buffer_misuse(core, Fault.BUFFER_ALREADY_FREED, buffer, 0)
        return
    if buffer.state == BufferState.QUEUED:
        _discard_enqueued_buffer(core, buffer)
    _release_buffer(core, record, buffer, BufferState.FREE, reverse_event(queue.event))


@exported
def drain_queue(core: Core, queue: Queue, is_final: bool) -> None:
    """Wait for the flags of the freed buffers of `queue`. If `is_final`, report the buffers that are still enqueued."""
    for index in range(queue.buffer_count):
        buffer = queue.buffers[index]
        if buffer.state == BufferState.FREE:
            _wait_for_buffer(core, buffer)
        elif is_final and buffer.pending_flag != INVALID_INDEX:
            _discard_enqueued_buffer(core, buffer)


@exported
def free_all_events(core: Core, record: BufferRecord) -> None:
    """Execute FreeAllEvent."""
    if _check_handle(core, record.queue):
        drain_queue(core, core.queues[record.queue], False)


@always_inline
def _has_free_buffer(queue: Queue) -> bool:
    for index in range(queue.buffer_count):
        if queue.buffers[index].state == BufferState.FREE:
            return True
    return False


@exported
def query_queue(core: Core, record: BufferRecord) -> None:
    """Execute GetTensorCountInQue, VacantInQue or HasIdleBuffer, as `record.count` selects."""
    if not _check_handle(core, record.queue):
        return
    queue = core.queues[record.queue]
    if record.count == QueueQuery.TENSOR_COUNT:
        record.value = queue.queued_count
    elif record.count == QueueQuery.HAS_VACANCY:
        record.value = queue.queued_count < queue.depth
    else:
        record.value = _has_free_buffer(queue)
