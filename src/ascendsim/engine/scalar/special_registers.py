"""Instructions that read and set a core's special registers."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import report_fault
from ascendsim.engine.state import INVALID_ADDRESS, Core
from ascendsim.isa.enums import PIPE_COUNT, MaskMode, Register, Saturation, SaturationMode
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES, MaskForm, Record, VectorRecord
from ascendsim.isa.scalars import RegisterRecord
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import shift_right_logical

# A reduction's register holds its result in the low bits. The bits from this one on hold 0, or 1 plus the index of an
# uninitialized data block that the result depends on.
UNINITIALIZED_BLOCK_SHIFT = 32
_MERGE_COUNT_BITS = 16
_MASK_REGISTER_LANES = REPEAT_BYTES // 2


@exported
def get_register(core: Core, record: RegisterRecord) -> None:
    """Return the register `record.register`."""
    record.value = core.state.registers[record.register]


@exported
def set_register(core: Core, record: RegisterRecord) -> None:
    """Set the register `record.register` to `record.value`."""
    core.state.registers[record.register] = record.value


@exported
def ignore_instruction(core: Core, record: Record) -> None:
    """Return 0 for an instruction that has no effect on the simulated state."""
    record.value = 0


@always_inline
def make_low_mask(bit_count: int) -> int:
    """Return a word with its lowest `bit_count` bits set. `bit_count` is clamped to the range from 0 to 64."""
    return 0 if bit_count <= 0 else shift_right_logical(-1, 64 - min(bit_count, 64))


@always_inline
def reset_mask(core: Core) -> None:
    """Enable all lanes, and select the normal mask mode."""
    registers = core.state.registers
    registers[Register.MASK_LOW] = -1
    registers[Register.MASK_HIGH] = -1
    registers[Register.MASK_MODE] = MaskMode.NORMAL


@always_inline
def load_mask(core: Core, record: VectorRecord, lane_count: int, is_counter_mode: bool) -> None:
    """Set the mask register from `record`, for a repeat of `lane_count` lanes."""
    registers = core.state.registers
    if record.form == MaskForm.BITS or is_counter_mode:
        registers[Register.MASK_HIGH] = record.mask_high if record.form == MaskForm.BITS else 0
        registers[Register.MASK_LOW] = record.mask
    else:
        if core.is_checked and not 0 <= record.mask <= lane_count:
            report_fault(core, Fault.MASK_TOO_LONG, INVALID_ADDRESS, record.mask, lane_count, 0)
        enabled_count = min(record.mask, lane_count) if record.mask >= 0 else lane_count
        registers[Register.MASK_LOW] = make_low_mask(enabled_count)
        registers[Register.MASK_HIGH] = make_low_mask(enabled_count - 64)


@exported
def set_mask(core: Core, record: VectorRecord) -> None:
    """Execute SetVectorMask. Kernels pass a type of any width, so only the register's size limits the length."""
    load_mask(core, record, _MASK_REGISTER_LANES, record.form == MaskForm.LANES and record.mode == MaskMode.COUNTER)


@exported
def reset_registers(core: Core, record: Record) -> None:
    """Execute InitSocState: reset the mask, and disable atomic operations."""
    reset_mask(core)
    core.state.registers[Register.ATOMIC] = 0


@always_inline
def _get_saturation_bit(record: Record) -> int:
    """Return the register bit for `record.mode`. It is set if saturation differs from that mode's default."""
    return Saturation.CLAMP_FLOATS if record.mode == SaturationMode.FLOAT else Saturation.WRAP_CASTS


@exported
def set_saturation(core: Core, record: Record) -> None:
    """Execute SetSaturationFlag."""
    is_enabled = record.value != 0
    is_enabled_by_default = record.mode != SaturationMode.FLOAT
    if is_enabled == is_enabled_by_default:
        core.state.registers[Register.SATURATION] &= ~_get_saturation_bit(record)
    else:
        core.state.registers[Register.SATURATION] |= _get_saturation_bit(record)


@exported
def get_saturation(core: Core, record: Record) -> None:
    """Execute GetSaturationFlag."""
    is_default = core.state.registers[Register.SATURATION] & _get_saturation_bit(record) == 0
    is_enabled_by_default = record.mode != SaturationMode.FLOAT
    record.value = is_default == is_enabled_by_default


@exported
def get_reduction_result(core: Core, record: RegisterRecord) -> None:
    """Return the result of the last reduction and the index of its extreme, and report an uninitialized result."""
    contents = core.state.registers[record.register]
    record.value = contents & make_low_mask(UNINITIALIZED_BLOCK_SHIFT)
    record.value2 = core.state.registers[Register.REDUCE_EXTREMUM_INDEX]
    block_number = contents >> UNINITIALIZED_BLOCK_SHIFT
    if block_number != 0:
        report_fault(core, Fault.UNINITIALIZED_SCALAR, (block_number - 1) * DATA_BLOCK_BYTES, 0, 0, 0)


@exported
def get_merge_counts(core: Core, record: RegisterRecord) -> None:
    """Return the number of elements that the last MrgSort took from each list. The front end truncates each count."""
    counts = core.state.registers[Register.MERGE_COUNTS]
    record.value = counts
    record.value2 = counts >> _MERGE_COUNT_BITS
    record.value3 = counts >> 2 * _MERGE_COUNT_BITS
    record.value4 = counts >> 3 * _MERGE_COUNT_BITS


@exported
def count_instructions(core: Core, record: Record) -> None:
    """Execute GetSystemCycle as the number of issued instructions, which is monotonic and equal in every run."""
    record.value = 0
    for pipe in range(PIPE_COUNT):
        record.value += core.checker.issued.epochs[pipe]
