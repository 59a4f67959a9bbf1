"""CastDequant, and SetDeqScale, which sets its scale, offset and sign mode."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.codegen.quantization_word import (
    get_offset,
    get_scale,
    is_signed,
    pack_quantization_word,
    saturate_to_byte,
)
from ascendsim.engine.memory.local_memory import check_local_access, check_local_run, get_next_span, require_initialized
from ascendsim.engine.scalar.special_registers import make_low_mask
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_OFFSET, AccessType, Core
from ascendsim.engine.vector.elementwise import execute_elementwise
from ascendsim.engine.vector.lanes import (
    advance_to_tail,
    begin_vector_instruction,
    check_lane_access,
    get_active_lane_mask,
    get_lane_end,
    get_lane_offset,
    get_lanes_per_repeat,
    is_contiguous,
    is_lane_active,
)
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Pipe, Register, TPosition
from ascendsim.isa.permute import DequantRecord
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.isa.scalars import RegisterRecord
from ascendsim.jit.attributes import exported
from ascendsim.jit.primitives import (
    float_from_int32,
    int64_from_float,
    leading_zeros,
    load8,
    load16,
    load32,
    load64,
    make_load_function,
    rint,
    store8,
    store64,
)

LANES_PER_BLOCK = 16  # of int16
_load_int16 = make_load_function(16, signed=True)


@exported
def execute_set_deq_scale(core: Core, record: RegisterRecord) -> None:
    """Execute SetDeqScale with one scale, offset and sign mode for all lanes."""
    core.state.registers[Register.DEQ_SCALE] = pack_quantization_word(record.value, record.value2, record.value3)


@exported
def execute_set_deq_scale_table(core: Core, record: RegisterRecord) -> None:
    """Execute SetDeqScale with a VdeqInfo: write a word per lane to a table, and its address to the register."""
    begin_instruction(core, Pipe.S)
    destination = check_local_run(core, record.dst, AccessType.WRITE, 8 * LANES_PER_BLOCK)
    if core.stopped == 0:
        for lane in range(LANES_PER_BLOCK):
            word = pack_quantization_word(
                load32(record.value2, lane), load16(record.value3, lane), load8(record.value4, lane)
            )
            store64(destination, lane, word)
        core.state.registers[Register.DEQ_SCALE] = record.dst.address >> 5
        end_passes(core)


def _quantize_value(value: int, quantization_word: int) -> int:
    scaled = int64_from_float(rint(float_from_int32(value) * get_scale(quantization_word)))
    return saturate_to_byte(max(-256, min(255, scaled)) + get_offset(quantization_word), quantization_word)


def _check_word_table(core: Core, record: DequantRecord) -> int:
    """Check the read of the table of quantization words. The register holds its address, in data blocks."""
    table = record.src1
    table.low = (core.state.registers[Register.DEQ_SCALE] & 0x3FFF) * DATA_BLOCK_BYTES
    table.address = table.low
    table.high = table.low + 8 * LANES_PER_BLOCK
    table.position = TPosition.VECCALC
    address = check_local_run(core, table, AccessType.READ, 8 * LANES_PER_BLOCK)
    require_initialized(core, Fault.UNINITIALIZED_SCALAR)
    return address


def _check_half_blocks(core: Core, record: DequantRecord, start: int, block_count: int, lane_mask: int) -> None:
    """Check the write of `lane_mask` in one half of each block. The mask may have gaps only if `block_count` is 1."""
    span = get_next_span(core)
    size = 64 - leading_zeros(lane_mask)
    if block_count * size > 0:
        set_run(span, start + LANES_PER_BLOCK * record.high_half, size)
        if lane_mask != make_low_mask(size):
            span.start = start
            span.run_bytes = DATA_BLOCK_BYTES
            span.lane_bits = 8
            span.mask_low = lane_mask << LANES_PER_BLOCK * record.high_half
        repeat_span(span, block_count, record.dst.block_stride * DATA_BLOCK_BYTES)
        repeat_span(span, core.instruction.shape.repeat_count, record.dst.repeat_stride * DATA_BLOCK_BYTES)
        check_local_access(
            core,
            record.dst,
            AccessType.WRITE,
            LANES_PER_BLOCK if record.dst.address % DATA_BLOCK_BYTES == 0 else 2 * DATA_BLOCK_BYTES,
        )


def _check_results(core: Core, record: DequantRecord, start: int) -> None:
    """Check the write of the results: all full blocks as one span, then each partial block."""
    full_block_count = core.instruction.shape.prefix_count // LANES_PER_BLOCK
    _check_half_blocks(core, record, start, full_block_count, make_low_mask(LANES_PER_BLOCK))
    block_count = (get_lane_end(core.instruction.shape) + LANES_PER_BLOCK - 1) // LANES_PER_BLOCK
    for block in range(full_block_count, block_count):
        lane_mask = get_active_lane_mask(core.instruction.shape, block * LANES_PER_BLOCK) & make_low_mask(
            LANES_PER_BLOCK
        )
        _check_half_blocks(core, record, start + block * record.dst.block_stride * DATA_BLOCK_BYTES, 1, lane_mask)


def _cast_row(core: Core, record: DequantRecord, destination: int, values: int, table: int) -> None:
    """Run both passes on the active lanes of one repeat. The sign mode must match the destination type."""
    for lane in range(get_lane_end(core.instruction.shape)):
        if is_lane_active(core.instruction.shape, lane):
            source = values + get_lane_offset(core.instruction.a, lane)
            address = (
                destination
                + lane // LANES_PER_BLOCK * record.dst.block_stride * DATA_BLOCK_BYTES
                + lane % LANES_PER_BLOCK
            )
            quantization_word = (
                load64(table, lane % LANES_PER_BLOCK) if record.per_lane else core.state.registers[Register.DEQ_SCALE]
            )
            if is_signed(quantization_word) != (record.dst.dtype == DType.INT8):
                report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.SIGN_MODE_MISMATCH, 0, 0)
                return
            if core.instruction.origin_id != 0:
                store8(address + SHADOW_OFFSET, 0, -1 if load16(source + SHADOW_OFFSET, 0) else 0)
            store8(address, 0, _quantize_value(_load_int16(source, 0), quantization_word))


def _cast_repeats(core: Core, record: DequantRecord) -> None:
    """Convert the repeats of the current shape. Each source block fills one half of a destination block."""
    shape = core.instruction.shape
    source = core.instruction.a
    stride = record.dst.repeat_stride * DATA_BLOCK_BYTES
    table = _check_word_table(core, record) if record.per_lane else 0
    check_lane_access(core, record.src0, source, 16, AccessType.READ)
    start = record.dst.address + shape.first_repeat * stride
    _check_results(core, record, start)
    if core.stopped == 0:
        begin_passes(core)
        destination = core.arena + start + LANES_PER_BLOCK * record.high_half
        for row in range(shape.repeat_count):
            _cast_row(core, record, destination + row * stride, source.address + row * source.repeat_stride, table)
    end_passes(core)


@exported
def execute_cast_dequant(core: Core, record: DequantRecord) -> None:
    """Execute CastDequant. From int32 to half it is an ordinary elementwise instruction."""
    if core.variant.src_bits == 32:
        execute_elementwise(core, record)
        return
    lanes_per_repeat = get_lanes_per_repeat(16)
    contiguous = is_contiguous(record, record.src0, 16, lanes_per_repeat)
    contiguous &= is_contiguous(record, record.dst, 16, lanes_per_repeat)
    begin_vector_instruction(core, record, lanes_per_repeat, contiguous)
    while core.instruction.shape.repeat_count > 0 and core.stopped == 0:
        _cast_repeats(core, record)
        advance_to_tail(core)
