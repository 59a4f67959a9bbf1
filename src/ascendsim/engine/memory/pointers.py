"""Arrays that a kernel declares in UB. A pointer into UB is a host address, so the kernel can also dereference it."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.memory.buffer_allocator import create_static_buffer
from ascendsim.engine.memory.local_memory import extend_poison
from ascendsim.engine.state import INVALID_ADDRESS, INVALID_INDEX, MAX_STATIC_BUFFER_COUNT, Core
from ascendsim.engine.state.addresses import ADDRESS32_MASK, align_to_data_block
from ascendsim.isa.buffers import BufferRecord
from ascendsim.isa.enums import TPosition
from ascendsim.jit.attributes import exported


@exported
def declare_local_array(core: Core, record: BufferRecord) -> None:
    """Return the host address of the `__ubuf__` array whose declaration ID is `record.queue`.

    Each declaration has one address. Arrays are static buffers, allocated downward from the end of UB so that they
    stay clear of a TPipe's buffers.
    """
    memory = core.description.memories[TPosition.VECCALC]
    size = align_to_data_block(record.size)
    lowest_start = memory.size
    for index in range(min(core.state.static_buffer_count, MAX_STATIC_BUFFER_COUNT)):
        buffer = core.static_buffers[index]
        if buffer.declaration_id == record.queue and buffer.size == size:
            record.value = core.arena + memory.base + buffer.start
            return
        if buffer.declaration_id != INVALID_INDEX:
            lowest_start = min(lowest_start, buffer.start)
    if core.state.static_buffer_count >= MAX_STATIC_BUFFER_COUNT:
        report_fatal(core, Fault.TOO_MANY_BUFFERS, INVALID_ADDRESS, MAX_STATIC_BUFFER_COUNT, 0, 0)
    elif size > lowest_start:
        required_bytes = memory.size - lowest_start + size
        report_fatal(core, Fault.OUT_OF_LOCAL_MEMORY, INVALID_ADDRESS, required_bytes, memory.size, TPosition.VECCALC)
    else:
        record.source = TPosition.VECCALC
        record.start = lowest_start - size
        create_static_buffer(core, record)
        core.static_buffers[core.state.static_buffer_count - 1].declaration_id = record.queue
        extend_poison(core, memory, memory.size)
        core.checker.has_raw_pointer = 1
        record.value = core.arena + memory.base + lowest_start - size


@exported
def convert_pointer_to_tensor(core: Core, record: BufferRecord) -> None:
    """Return a tensor at the pointer `record.start`, with the bounds of the array that contains it, or else of UB.

    The pointer is a host address, a host address truncated to 32 bits, or an offset from the start of UB.
    """
    memory = core.description.memories[TPosition.VECCALC]
    tensor = record.dst
    tensor.address = record.start - core.arena - memory.base
    if 0 <= record.start <= memory.size:
        tensor.address = record.start
    elif 0 <= record.start <= ADDRESS32_MASK:
        tensor.address &= ADDRESS32_MASK
    tensor.low = 0
    tensor.high = memory.size
    tensor.position = TPosition.VECCALC
    for index in range(min(core.state.static_buffer_count, MAX_STATIC_BUFFER_COUNT)):
        buffer = core.static_buffers[index]
        if buffer.declaration_id != INVALID_INDEX and 0 <= tensor.address - buffer.start < buffer.size:
            tensor.low = buffer.start
            tensor.high = buffer.start + buffer.size
