"""The duration, in cycles, of the current instruction if it does not access global memory."""

from ascendsim.engine.state import Core
from ascendsim.engine.vector.lanes import BLOCK_BITS, get_lanes_per_repeat
from ascendsim.isa.cube import FRACTAL_ROWS, MmadRecord
from ascendsim.isa.enums import MaskMode, Register
from ascendsim.isa.records import REPEAT_BYTES, MaskForm, Operand, Record, VectorRecord
from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import address_of, leading_zeros, struct_at, trailing_zeros
from ascendsim.timing.banks import ABSENT_OPERAND, get_repeat_ticks, pack_bank_layout
from ascendsim.timing.state import TICKS_PER_CYCLE, CostClass, InstructionCost, Recording, TimingParameters


@always_inline
def _get_element_count(core: Core, record: VectorRecord) -> int:
    """Return the number of elements of the call, or 0 if it has a mask and a repeat count instead."""
    if record.form == MaskForm.COUNT and record.sets_mask:
        return record.mask
    is_counter = core.state.registers[Register.MASK_MODE] == MaskMode.COUNTER
    return core.state.registers[Register.MASK_LOW] & 0xFFFFFFFF if is_counter else 0


@always_inline
def _get_mask_length(core: Core) -> int:
    """Return the index of the highest lane that the mask register enables, plus 1."""
    high = core.state.registers[Register.MASK_HIGH]
    return 128 - leading_zeros(high) if high != 0 else 64 - leading_zeros(core.state.registers[Register.MASK_LOW])


@always_inline
def _get_operand_layout(parameters: TimingParameters, record: VectorRecord, tensor: Operand, is_banked: bool) -> int:
    if not is_banked:
        return ABSENT_OPERAND
    if record.form == MaskForm.COUNT:
        return pack_bank_layout(parameters, tensor.address, 1, 8)  # contiguous
    return pack_bank_layout(parameters, tensor.address, tensor.block_stride, tensor.repeat_stride)


@always_inline
def _compute_bank_ticks(
    parameters: TimingParameters, cost: InstructionCost, record: VectorRecord, block_count: int, repeat_count: int
) -> int:
    dst = _get_operand_layout(parameters, record, record.dst, cost.banked_result_count != 0)
    src0 = _get_operand_layout(parameters, record, record.src0, cost.banked_source_count > 0)
    reads_src1 = cost.banked_source_count > 1 and record.src1.address != record.src0.address
    src1 = _get_operand_layout(parameters, record, record.src1, reads_src1)
    return get_repeat_ticks(parameters, dst, src0, src1, block_count, repeat_count)


def compute_vector_cycles(core: Core, parameters: TimingParameters, cost: InstructionCost, recording: Recording) -> int:
    """Return the cycles of a vector instruction, and add its operations and bank conflicts to `recording.totals`."""
    record = struct_at(VectorRecord, address_of(core))
    bits = max(8, max(core.variant.dst_bits, core.variant.src_bits))
    repeat_cycles = cost.wide_repeat_cycles if bits > 16 else cost.narrow_repeat_cycles
    if not cost.has_mask:
        written_repeats = (recording.local_written_bytes + REPEAT_BYTES - 1) // REPEAT_BYTES
        return parameters.vector_call_cycles + written_repeats * repeat_cycles
    lane_count = get_lanes_per_repeat(bits)
    element_count = _get_element_count(core, record)
    repeat_count = (element_count + lane_count - 1) >> trailing_zeros(lane_count)
    if element_count == 0:
        repeat_count = 1 if record.form == MaskForm.COUNT else record.repeats
    active_lane_count = min(element_count if element_count > 0 else _get_mask_length(core), lane_count)
    conflict_cycles = 0
    if repeat_count > 0 and active_lane_count > 0 and cost.banked_source_count + cost.banked_result_count > 0:
        block_count = (active_lane_count * bits + BLOCK_BITS - 1) >> trailing_zeros(BLOCK_BITS)
        ticks = _compute_bank_ticks(parameters, cost, record, block_count, repeat_count)
        conflict_cycles = max(0, ticks - repeat_cycles * TICKS_PER_CYCLE) * repeat_count // TICKS_PER_CYCLE
    if cost.cost_class != CostClass.VECTOR_MOVE:
        recording.totals.operation_count += element_count if element_count > 0 else active_lane_count * repeat_count
    recording.totals.conflict_cycles += conflict_cycles
    return parameters.vector_call_cycles + repeat_count * repeat_cycles + conflict_cycles


@always_inline
def _count_fractals(size: int, fractal_size: int) -> int:
    return (size + fractal_size - 1) // fractal_size


def compute_mmad_cycles(core: Core, parameters: TimingParameters, recording: Recording) -> int:
    """Return the cycles of an Mmad, and add its operations to `recording.totals`.

    The cube multiplies one pair of fractals in each cycle. In float32 without HF32, a pair takes two cycles.
    """
    record = struct_at(MmadRecord, address_of(core))
    bits = core.variant.src_bits
    pair_count = (
        _count_fractals(record.m, FRACTAL_ROWS)
        * _count_fractals(record.n, FRACTAL_ROWS)
        * _count_fractals(record.k * bits, BLOCK_BITS)
    )
    recording.totals.operation_count += 2 * record.m * record.n * record.k
    is_full_float32 = bits == 32 and not core.state.registers[Register.HF32]
    return parameters.mmad_call_cycles + (2 * pair_count if is_full_float32 else pair_count)


def compute_local_copy_cycles(core: Core, parameters: TimingParameters, recording: Recording) -> int:
    """Return the cycles of a copy between local memories, at the bandwidth of its destination."""
    record = struct_at(Record, address_of(core))
    bytes_per_cycle = max(parameters.local_bytes_per_cycle[core.description.memories[record.dst.position].hardware], 1)
    return parameters.load_call_cycles + (recording.local_written_bytes + bytes_per_cycle - 1) // bytes_per_cycle
