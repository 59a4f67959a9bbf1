"""Messages about queues, buffer pools and the capacity of local memories."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings.message import Message
from ascendsim.isa.enums import Hardware, TPosition
from ascendsim.isa.topology import get_topology
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport, get_live_queues
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()


def _get_memory(report: DecodedReport, position: int) -> Hardware:
    return get_topology(report.architecture).memory_by_position[TPosition(position)]


def _list_existing_buffers(report: DecodedReport, memory: Hardware) -> tuple[str, ...]:
    """Return the name, count and size of the buffers in `memory` that belong to the report's pool."""
    return tuple(
        f"{report.get_variable_name(queue.buffers[0].site)} {queue.buffer_count} x {queue.buffers[0].size} B"
        for queue in get_live_queues(report.raw, report.core_state)
        if queue.pool == report.raw.pool and _get_memory(report, queue.position) is memory
    )


@FAULTS.register(Fault.OUT_OF_LOCAL_MEMORY)
def describe_out_of_local_memory(
    report: DecodedReport, required_bytes: int, capacity_bytes: int, position: int
) -> Message:
    memory = _get_memory(report, position)
    pool_site = report.raw.previous_access.site
    existing_buffers = ", ".join(_list_existing_buffers(report, memory))
    text = "{instruction} needs {required_bytes} B of {pool}, which has {capacity_bytes} B"
    if existing_buffers:
        text += "; existing buffers: {existing_buffers}"
    return Message(
        "out-of-local-memory",
        text,
        "reduce the tile size or the number of buffers: the total exceeds the capacity by {excess_bytes} B.",
        related_note="the pool is initialized here",
        instruction=report.instruction,
        pool=f"pool {report.get_variable_name(pool_site)}" if pool_site else memory.name,
        required_bytes=required_bytes,
        capacity_bytes=capacity_bytes,
        excess_bytes=required_bytes - capacity_bytes,
        existing_buffers=existing_buffers,
    )


@FAULTS.register(Fault.QUEUE_EXHAUSTED)
def describe_queue_exhausted(report: DecodedReport, buffer_count: int) -> Message:
    return Message(
        "queue-exhausted",
        "AllocTensor never returns: all {buffer_count} buffers of {buffer} are in use",
        "call FreeTensor before the next AllocTensor, or increase `num` in InitBuffer.",
        note="no free buffer",
        related_note="previous use of the buffer",
        instruction=report.instruction,
        buffer_count=buffer_count,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.QUEUE_OVERFLOW)
def describe_queue_overflow(report: DecodedReport, depth: int) -> Message:
    return Message(
        "queue-overflow",
        "EnQue exceeds the depth of {buffer}: `depth` is {depth}, and the queue is full",
        "call DeQue first, or increase `depth` in the declaration of the queue.",
        note="the queue is full",
        related_note="this buffer is still in the queue",
        instruction=report.instruction,
        buffer=report.buffer,
        depth=depth,
    )


@FAULTS.register(Fault.QUEUE_UNDERFLOW)
def describe_queue_underflow(report: DecodedReport) -> Message:
    return Message(
        "queue-underflow",
        "DeQue is called on {buffer}, which is empty",
        "each DeQue requires an earlier EnQue on the same queue.",
        instruction=report.instruction,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.DOUBLE_DEQUEUE)
def describe_double_dequeue(report: DecodedReport) -> Message:
    return Message(
        "double-dequeue",
        "DeQue is called on {buffer}, which is empty; with `depth` 1, it returns the previous buffer without "
        "synchronization",
        "reuse the tensor from the previous DeQue, or call EnQue between the two calls.",
        related_note="previous DeQue",
        instruction=report.instruction,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.BUFFER_NEVER_DEQUEUED)
def describe_buffer_never_dequeued(report: DecodedReport) -> Message:
    return Message(
        "buffer-never-dequeued",
        "a buffer of {buffer} is enqueued but never dequeued, so no instruction waits for its flag",
        "call DeQue before you use or free the buffer.",
        instruction=report.instruction,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.QUEUE_NOT_INITIALIZED)
def describe_queue_not_initialized(report: DecodedReport) -> Message:
    return Message(
        "queue-not-initialized",
        "{instruction} is called on a queue that is not initialized",
        "call InitBuffer on the queue first, and again after each Reset.",
        instruction=report.instruction,
    )


@FAULTS.register(Fault.TENSOR_NOT_FROM_QUEUE)
def describe_tensor_not_from_queue(report: DecodedReport) -> Message:
    return Message(
        "tensor-not-from-queue",
        "the tensor passed to {instruction} was not allocated by a queue",
        "pass a tensor from AllocTensor or DeQue; synchronize a TBuf tensor with SetFlag and WaitFlag.",
        instruction=report.instruction,
    )


@FAULTS.register(Fault.BUFFER_ALREADY_FREED)
def describe_buffer_already_freed(report: DecodedReport) -> Message:
    return Message(
        "buffer-already-freed",
        "the tensor passed to {instruction} is a buffer of {buffer} that is already free",
        "call FreeTensor once, after the last use of the buffer.",
        related_note="freed here",
        instruction=report.instruction,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.DOUBLE_ENQUEUE)
def describe_double_enqueue(report: DecodedReport) -> Message:
    return Message(
        "double-enqueue",
        "the tensor passed to EnQue is a buffer of {buffer} that is already in a queue",
        "call DeQue before the next EnQue of this buffer.",
        related_note="enqueued here",
        instruction=report.instruction,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.UNSUPPORTED_QUEUE_POSITION)
def describe_unsupported_queue_position(report: DecodedReport, source: int, target: int) -> Message:
    positions = "at {source}" if source == target else "from {source} to {target}"
    return Message(
        "unsupported-queue-position",
        "the simulator does not support a queue " + positions,
        instruction=report.instruction,
        source=TPosition(source).name,
        target=TPosition(target).name,
    )


@FAULTS.register(Fault.POOL_NOT_INITIALIZED)
def describe_pool_not_initialized(report: DecodedReport) -> Message:
    return Message(
        "pool-not-initialized",
        "{instruction} uses a TBufPool that is not initialized",
        "call InitBufPool first.",
        instruction=report.instruction,
    )


@FAULTS.register(Fault.TOO_MANY_BUFFERS)
def describe_too_many_buffers(report: DecodedReport, max_count: int) -> Message:
    return Message(
        "too-many-buffers",
        "{instruction} exceeds the maximum of {max_count} buffers",
        "call InitBuffer once for each queue or TBuf, outside loops.",
        instruction=report.instruction,
        max_count=max_count,
    )


@FAULTS.register(Fault.RESERVED_UB_IN_USE)
def describe_reserved_ub_in_use(report: DecodedReport, reserved_offset: int) -> Message:
    return Message(
        "reserved-ub-in-use",
        "{instruction} uses the last 8 KiB of UB as temporary space, but {buffer} has data in that range",
        "allocate all buffers below byte {reserved_offset} of UB.",
        instruction=report.instruction,
        buffer=report.buffer,
        reserved_offset=reserved_offset,
    )
