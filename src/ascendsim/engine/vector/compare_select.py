"""Compare and Select. Their bit masks are expanded in scratch memory to one byte per lane, for the element loops."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import find_buffer, report_fatal, report_fault
from ascendsim.engine.checker.shadow_memory import UNINITIALIZED, begin_passes, end_passes, fill_shadow, get_pass_offset
from ascendsim.engine.checker.spans import set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import check_local_access, check_local_rows, check_local_run, get_next_span
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_OFFSET, SHADOW_STATES_OFFSET, AccessType, Core
from ascendsim.engine.vector.elementwise import begin_elementwise, check_sources, compute_destination
from ascendsim.engine.vector.lanes import (
    advance_to_tail,
    bind_scratch_stream,
    get_lane_end,
    run_element_loop,
    set_prefix_mask,
)
from ascendsim.isa.enums import SELMODE, Hardware, MaskMode, Pipe, Register, TPosition
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES, MaskForm, Record, VectorRecord
from ascendsim.isa.selection import SelectRecord
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import address_of, load8, load64, memset, shift_right_logical, store8, store64

LOW_BITS = 0x0101010101010101
PACK_MULTIPLIER = 0x0102040810204080  # multiplying by it moves the low bit of each byte into the top byte
DIAGONAL = 0x8040201008040201 - 2**64  # bit n of byte n
REGISTER_BYTES = 16
RESERVED_UB_BYTES = 8192  # the vendor's Select overwrites this many bytes at the end of UB
SELECT_SLOT = 2


def _pack_flags(destination: int, flags: int, size: int) -> None:
    """Pack `8 * size` flag bytes, each 0 or 1, into `size` bytes of bits."""
    for byte in range(size):
        store8(destination, byte, shift_right_logical(load64(flags, byte) * PACK_MULTIPLIER, 56))


@always_inline
def _unpack_flags(byte: int) -> int:
    """Expand the bits of `byte` into eight bytes that are 0 or 1."""
    return shift_right_logical((byte * LOW_BITS & DIAGONAL) + 0x7F * LOW_BITS, 7) & LOW_BITS


def _compare_into(core: Core, destination: int, shadow: int, size: int, pass_count: int) -> None:
    """Compare the active lanes, and write `size` bytes of result bits to `destination` and their shadow to `shadow`."""
    shape = core.instruction.shape
    core.instruction.runs_by_repeat = 0
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        if shape.prefix_count == 0 or shape.prefix_count & (shape.lane_count - 1) != 0:
            memset(core.instruction.dst.address + shadow_offset, 0, 8 * size)
        run_element_loop(core, core.variant.shadow_loop if shadow_offset else core.variant.element_loop, shadow_offset)
        _pack_flags(shadow if shadow_offset else destination, core.instruction.dst.address + shadow_offset, size)


def _round_to_whole_repeats(core: Core, record: VectorRecord) -> None:
    """Activate whole repeats, as the hardware ignores the mask. A count is rounded down, and a counter up."""
    shape = core.instruction.shape
    count = shape.prefix_count * shape.repeat_count + shape.tail_count
    if record.form == MaskForm.COUNT:
        rounded_count = count & -shape.lane_count
        element_bytes = core.variant.src_bits >> 3
        if rounded_count < count and core.is_checked:
            report_fault(
                core,
                Fault.SIZE_ROUNDED_DOWN,
                INVALID_ADDRESS,
                count * element_bytes,
                rounded_count * element_bytes,
                REPEAT_BYTES,
            )
        set_prefix_mask(shape, rounded_count, 1)
    elif core.state.registers[Register.MASK_MODE] == MaskMode.COUNTER:
        set_prefix_mask(shape, shape.lane_count, (count + shape.lane_count - 1) // shape.lane_count)
    else:
        set_prefix_mask(shape, shape.lane_count, record.repeats)


@exported
def execute_compare(core: Core, record: VectorRecord) -> None:
    """Execute Compare or Compares with a destination tensor."""
    source_count = core.variant.source_count
    shape = core.instruction.shape
    begin_elementwise(core, record, source_count, False)
    _round_to_whole_repeats(core, record)
    size = (
        bind_scratch_stream(core, core.instruction.dst, 0, 8) * shape.lane_count >> 3 if shape.repeat_count > 0 else 0
    )
    if size > 0:
        check_sources(core, record, source_count)
        destination = check_local_run(core, record.dst, AccessType.WRITE, size)
        if core.stopped == 0:
            _compare_into(core, destination, destination + SHADOW_OFFSET, size, begin_passes(core))
            end_passes(core)


@exported
def execute_compare_to_register(core: Core, record: VectorRecord) -> None:
    """Execute Compare without a destination: the first repeat's result goes to the compare mask register."""
    begin_elementwise(core, record, 2, False)
    shape = core.instruction.shape
    register = address_of(core.state.compare_mask)
    if shape.repeat_count > 0:
        shape.prefix_count = min(shape.prefix_count, shape.lane_count)
        shape.repeat_count = 1
        bind_scratch_stream(core, core.instruction.dst, 0, 8)
        check_sources(core, record, 2)
        if core.stopped == 0:
            memset(register, 0, 2 * REGISTER_BYTES)
            _compare_into(core, register, register + REGISTER_BYTES, shape.lane_count >> 3, begin_passes(core))
            core.checker.compare_origin_id = core.instruction.origin_id


@exported
def execute_get_cmp_mask(core: Core, record: Record) -> None:
    """Execute GetCmpMask."""
    begin_instruction(core, Pipe.V)
    destination = check_local_rows(core, record.dst, AccessType.WRITE, REGISTER_BYTES, REGISTER_BYTES, 1, 0)
    if core.stopped == 0:
        core.instruction.origin_id = core.checker.compare_origin_id
        pass_count = begin_passes(core)
        for word in range(2 * pass_count):
            store64(destination + (word >> 1) * SHADOW_OFFSET, word & 1, core.state.compare_mask[word])
        end_passes(core)


def _load_compare_mask(core: Core, source: int, size: int) -> None:
    """Load `size` bytes of the operand that was checked last into the compare mask register, with their shadow."""
    memset(address_of(core.state.compare_mask), 0, 2 * REGISTER_BYTES)
    core.checker.compare_origin_id = core.instruction.origin_id
    if core.instruction.origin_id != 0:
        fill_shadow(core, core.instruction.spans[core.instruction.span_count - 1])
    for word in range(size >> 3):
        core.state.compare_mask[word] = load64(source, word)
        core.state.compare_mask[2 + word] = (
            load64(source + SHADOW_OFFSET, word) if core.instruction.origin_id != 0 else 0
        )


@exported
def execute_set_cmp_mask(core: Core, record: Record) -> None:
    """Execute SetCmpMask."""
    begin_instruction(core, Pipe.V)
    source = check_local_rows(core, record.src0, AccessType.READ, REGISTER_BYTES, REGISTER_BYTES, 1, 0)
    if core.stopped == 0:
        _load_compare_mask(core, source, REGISTER_BYTES)


def _check_reserved_ub(core: Core) -> None:
    """Report a buffer that holds data in the part of UB that Select reserves."""
    end = core.description.memories[TPosition.VECCALC].size
    for block in range((end - RESERVED_UB_BYTES) >> 5, min(end, core.checker.poisoned_bytes[Hardware.UB]) >> 5):
        if (
            load8(core.arena + SHADOW_STATES_OFFSET, block) != UNINITIALIZED
            and find_buffer(core, block * DATA_BLOCK_BYTES).size > 0
        ):
            report_fault(core, Fault.RESERVED_UB_IN_USE, block * DATA_BLOCK_BYTES, end - RESERVED_UB_BYTES, 0, 0)
            return


def _expand_selection_mask(core: Core, selection_mask: int, shadow: int, size: int, repeat_count: int) -> None:
    """Expand `size` bytes of selection bits into stream c, `repeat_count` times.

    In the shadow pass, bit 0 of a lane is its selection bit, and bit 1 is set if that is uninitialized.
    """
    for repeat_index in range(repeat_count):
        destination = core.instruction.c.address + 8 * repeat_index * size
        for byte in range(size):
            store64(destination, byte, _unpack_flags(load8(selection_mask, byte)))
        if core.instruction.origin_id != 0:
            for byte in range(size):
                store64(
                    destination + SHADOW_OFFSET,
                    byte,
                    load64(destination, byte) | _unpack_flags(load8(shadow, byte)) << 1,
                )


def _select_by_register(core: Core, record: SelectRecord) -> None:
    """Select every repeat by the compare mask register. If the call has a selection mask, load that first."""
    shape = core.instruction.shape
    register = address_of(core.state.compare_mask)
    repeat_count = bind_scratch_stream(core, core.instruction.c, SELECT_SLOT, 8)
    bytes_per_repeat = shape.lane_count >> 3
    if record.has_bits:
        source = check_local_run(
            core, record.src2, AccessType.READ, (min(get_lane_end(shape), shape.lane_count) + 7) >> 3
        )
        if core.stopped == 0:
            _load_compare_mask(core, source, bytes_per_repeat)
    core.instruction.origin_id = max(core.instruction.origin_id, core.checker.compare_origin_id)
    if core.stopped == 0:
        _expand_selection_mask(core, register, register + REGISTER_BYTES, bytes_per_repeat, repeat_count)


def _select_by_tensor(core: Core, record: SelectRecord) -> None:
    """Select each repeat by the bits that follow those of the previous repeat."""
    shape = core.instruction.shape
    span = get_next_span(core)
    bytes_per_repeat = core.instruction.shape.lane_count >> 3
    bind_scratch_stream(core, core.instruction.c, SELECT_SLOT, 8)
    size = (shape.repeat_count - 1) * bytes_per_repeat + ((get_lane_end(shape) + 7) >> 3)
    set_run(span, record.src2.address + shape.first_repeat * bytes_per_repeat, size)
    source = check_local_access(core, record.src2, AccessType.READ, 1 if shape.first_repeat > 0 else DATA_BLOCK_BYTES)
    if core.stopped == 0:
        if core.instruction.origin_id != 0:
            fill_shadow(core, span)
        _expand_selection_mask(core, source, source + SHADOW_OFFSET, size, 1)


@exported
def execute_select(core: Core, record: SelectRecord) -> None:
    """Execute Select in any of its three modes."""
    source_count = core.variant.source_count
    if (record.selection == SELMODE.VSEL_TENSOR_SCALAR_MODE) == (source_count == 2):
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_SELECT_MODE, record.selection, 0)
        return
    if source_count == 1 and not record.has_scalar:
        record.value = core.state.compare_mask[0]
    if not record.has_bits:  # in tensor-tensor mode the register holds the address of the selection mask
        selection_mask = record.src2
        size = core.description.memories[TPosition.VECCALC].size
        selection_mask.address = (core.state.compare_mask[0] - core.arena) & 0xFFFFFFFF
        selection_mask.low = 0
        selection_mask.high = size
        selection_mask.position = TPosition.VECCALC
    if record.selection != SELMODE.VSEL_CMPMASK_SPR and record.sets_mask and core.is_checked:
        _check_reserved_ub(core)
    begin_elementwise(core, record, source_count, True)
    while core.instruction.shape.repeat_count > 0 and core.stopped == 0:
        check_sources(core, record, source_count)
        if record.selection == SELMODE.VSEL_CMPMASK_SPR:
            _select_by_register(core, record)
        else:
            _select_by_tensor(core, record)
        compute_destination(core, record, source_count)
        advance_to_tail(core)
