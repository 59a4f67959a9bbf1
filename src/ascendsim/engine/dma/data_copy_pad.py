"""DataCopyPad, which copies rows of any size and pads them to whole data blocks in UB, and InitOutput."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal, report_fault
from ascendsim.engine.checker.shadow_memory import end_passes, fill_shadow, register_origin
from ascendsim.engine.checker.vector_clock import begin_instruction, order_all_pipes
from ascendsim.engine.cube.operand_checks import IN_UB, require_memory
from ascendsim.engine.dma.data_copy import begin_copy, load_rows, store_rows, transfer_rows
from ascendsim.engine.memory.local_memory import check_local_rows
from ascendsim.engine.state import INVALID_ADDRESS, POISON_BYTE, SCRATCH_OFFSET, SHADOW_OFFSET, AccessType, Core
from ascendsim.isa.data_copy import CopyRecord
from ascendsim.isa.enums import Pipe, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, Record
from ascendsim.jit.attributes import exported
from ascendsim.jit.primitives import load8, memset, shift_right_logical, store8

FILL_CHUNK_BYTES = 1 << 14


def _fill_elements(destination: int, size: int, element: int, element_bytes: int) -> None:
    """Fill `size` bytes with copies of `element`."""
    for byte in range(size):
        store8(destination, byte, shift_right_logical(element, 8 * (byte & (element_bytes - 1))))


def _write_padding(
    core: Core, record: CopyRecord, destination: int, size: int, row_address: int, element_bytes: int
) -> None:
    """Write `size` bytes of padding at `destination`, next to the row that starts at `row_address`."""
    shadow = 0
    if record.left + record.right == 0:  # the hardware repeats the row's first element
        for byte in range(size):
            store8(destination, byte, load8(row_address, (destination - row_address + byte) & (element_bytes - 1)))
    elif record.pads or core.state.registers[Register.PAD_VALUE_SET]:
        _fill_elements(
            destination, size, record.value if record.pads else core.state.registers[Register.PAD_VALUE], element_bytes
        )
    else:
        shadow = 0xFF
        memset(destination, POISON_BYTE, size)
    if core.instruction.origin_id != 0:
        memset(destination + SHADOW_OFFSET, shadow, size)


@exported
def execute_padded_load(core: Core, record: CopyRecord) -> None:
    """Execute DataCopyPad from global memory to UB. Padding without a specified value is uninitialized."""
    element_bytes = max(core.variant.dst_bits >> 3, 1)
    left_bytes = record.left * element_bytes
    size = record.length
    if max(left_bytes, record.right * element_bytes) > DATA_BLOCK_BYTES or (
        element_bytes == 8 and record.pads and record.value != 0
    ):
        report_fatal(
            core,
            Fault.INVALID_ARGUMENTS,
            INVALID_ADDRESS,
            Rule.INVALID_PADDING,
            left_bytes,
            record.right * element_bytes,
        )
    if core.state.registers[Register.IS_CUBE]:
        require_memory(core, record.dst, IN_UB)
    if core.stopped or size == 0 or record.rows == 0 or not begin_copy(core, record):
        return
    padded_size = (left_bytes + size + record.right * element_bytes + DATA_BLOCK_BYTES - 1) & -DATA_BLOCK_BYTES
    stride = padded_size + record.dst_gap * DATA_BLOCK_BYTES
    destination = check_local_rows(
        core, record.dst, AccessType.WRITE, DATA_BLOCK_BYTES, padded_size, record.rows, stride
    )
    if core.stopped == 0:
        load_rows(core, destination + left_bytes, record.src0, size, record.rows, stride, size + record.src_gap)
    if core.stopped:
        return
    has_undefined_padding = record.left + record.right != 0 and not (
        record.pads or core.state.registers[Register.PAD_VALUE_SET]
    )
    if has_undefined_padding and core.is_checked and core.instruction.origin_id == 0:
        core.instruction.origin_id = register_origin(core, destination - core.arena)
        fill_shadow(core, core.instruction.spans[0])
        for row in range(record.rows):
            memset(destination + row * stride + left_bytes + SHADOW_OFFSET, 0, size)
    if padded_size != size:
        for row in range(record.rows):
            row_address = destination + row * stride + left_bytes
            _write_padding(core, record, row_address - left_bytes, left_bytes, row_address, element_bytes)
            _write_padding(
                core, record, row_address + size, padded_size - left_bytes - size, row_address, element_bytes
            )
    end_passes(core)


@exported
def execute_unpadded_store(core: Core, record: CopyRecord) -> None:
    """Execute DataCopyPad from UB to global memory."""
    size = record.length
    if core.state.registers[Register.IS_CUBE]:
        require_memory(core, record.src0, IN_UB)
    if begin_copy(core, record):
        src_stride = ((size + DATA_BLOCK_BYTES - 1) & -DATA_BLOCK_BYTES) + record.src_gap * DATA_BLOCK_BYTES
        transfer_rows(core, record, size, record.rows, size + record.dst_gap, src_stride)


@exported
def execute_set_pad_value(core: Core, record: Record) -> None:
    """Execute SetPadValue."""
    core.state.registers[Register.PAD_VALUE] = record.value
    core.state.registers[Register.PAD_VALUE_SET] = 1


@exported
def execute_init_output(core: Core, record: CopyRecord) -> None:
    """Execute InitOutput. Like the vendor's routine, it waits for all pipes and writes through MTE3."""
    if core.state.registers[Register.IS_CUBE]:
        if core.launch.vectors_per_block == 0:
            report_fault(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.REQUIRES_VECTOR_CORE, 0, 0)
        return
    element_bytes = max(core.variant.dst_bits >> 3, 1)
    remaining_bytes = record.length * element_bytes
    _fill_elements(core.arena + SCRATCH_OFFSET, min(remaining_bytes, FILL_CHUNK_BYTES), record.value, element_bytes)
    order_all_pipes(core)
    begin_instruction(core, Pipe.MTE3)
    while remaining_bytes > 0 and core.stopped == 0:
        size = min(remaining_bytes, FILL_CHUNK_BYTES)
        store_rows(core, record.dst, core.arena + SCRATCH_OFFSET, size, remaining_bytes // size, size, 0)
        record.dst.address += remaining_bytes // size * size
        remaining_bytes %= size
    order_all_pipes(core)
