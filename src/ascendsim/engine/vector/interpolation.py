"""BilinearInterpolation: each row of results is a weighted sum of gathered repeats."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, get_pass_offset
from ascendsim.engine.codegen.element_math import decode_half, encode_half
from ascendsim.engine.memory.local_memory import check_local_access, check_local_run, get_next_span
from ascendsim.engine.state import INVALID_ADDRESS, AccessType, Core
from ascendsim.engine.vector.gather import BLOCKS_PER_REPEAT, check_gathered_blocks
from ascendsim.engine.vector.lanes import (
    begin_vector_instruction,
    check_temporary_buffer,
    get_lane_offset,
    is_lane_active,
    set_lane_span,
)
from ascendsim.isa.permute import BilinearRecord
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import exported
from ascendsim.jit.primitives import load16, load32, store16

LANES_PER_REPEAT = 128


def _compute_weighted_sum(
    core: Core, record: BilinearRecord, values: int, weights: int, row: int, lane: int, shadow_offset: int
) -> int:
    """Return one lane of a result row, rounded to half after each operation, or its shadow in the shadow pass."""
    total = 0
    for step in range(row * record.repeats, (row + 1) * record.repeats):
        block = step * BLOCKS_PER_REPEAT + (lane >> 4)
        value = load16(values + shadow_offset + load32(core.arena + record.src2.address, block), lane & 15)
        weight = load16(weights + shadow_offset, block if record.per_block else step)
        if shadow_offset:
            total |= -1 if value | weight else 0
        else:
            term = encode_half(decode_half(value) * decode_half(weight))
            total = term if step == row * record.repeats else encode_half(decode_half(total) + decode_half(term))
    return total


@exported
def execute_bilinear_interpolation(core: Core, record: BilinearRecord) -> None:
    """Execute BilinearInterpolation."""
    shape = begin_vector_instruction(core, record, LANES_PER_REPEAT, False)
    dst = core.instruction.dst
    step_count = record.repeats * record.rows
    if shape.repeat_count == 0:
        return
    values = check_gathered_blocks(core, record.src0, record.src2, step_count * BLOCKS_PER_REPEAT)
    weight_count = step_count * (BLOCKS_PER_REPEAT if record.per_block else 1)
    weights = check_local_run(core, record.src1, AccessType.READ, 2 * weight_count)
    # The vendor's routine needs a data block for each offset and each weight.
    check_temporary_buffer(core, record.temp_buffer, (step_count * BLOCKS_PER_REPEAT + weight_count) * DATA_BLOCK_BYTES)
    if 2 * record.row_offset % DATA_BLOCK_BYTES != 0:
        report_fatal(core, Fault.MISALIGNED_OFFSET, INVALID_ADDRESS, DATA_BLOCK_BYTES, 0, 0)
    dst.bits = 16
    dst.block_stride = record.dst.block_stride * DATA_BLOCK_BYTES
    dst.repeat_stride = 2 * record.row_offset
    set_lane_span(get_next_span(core), shape, dst, record.dst.address, record.rows)
    destination = check_local_access(core, record.dst, AccessType.WRITE, DATA_BLOCK_BYTES)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        for row in range(record.rows):
            for lane in range(LANES_PER_REPEAT):
                if is_lane_active(shape, lane):
                    result = _compute_weighted_sum(core, record, values, weights, row, lane, shadow_offset)
                    store16(
                        destination + shadow_offset + row * dst.repeat_stride + get_lane_offset(dst, lane), 0, result
                    )
    end_passes(core)
