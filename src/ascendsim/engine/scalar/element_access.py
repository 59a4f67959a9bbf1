"""Scalar access to single elements of local memory, and conversion of single values."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import withdraw_report
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, get_shadow_state
from ascendsim.engine.checker.spans import set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import check_local_access, extend_poison, get_next_span, require_initialized
from ascendsim.engine.state import MAX_ORIGIN_COUNT, SCRATCH_OFFSET, SHADOW_OFFSET, AccessType, Core
from ascendsim.engine.state.addresses import DATA_BLOCK_SHIFT
from ascendsim.isa.enums import Pipe
from ascendsim.isa.records import Record
from ascendsim.isa.scalars import ElementRecord
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import (
    address_of,
    call_indirect,
    load8,
    load16,
    load32,
    load64,
    store8,
    store16,
    store32,
    store64,
)
from ascendsim.support.struct_layout import WORD_BYTES

_NIBBLE_MASK = 0xF


@always_inline
def _get_nibble_shift(index: int) -> int:
    """Return the bit position of the int4 element `index` within its byte."""
    return 4 * (index & 1)


@always_inline
def read_element(address: int, bits: int, index: int) -> int:
    """Return the element of `bits` bits at the host `address`. `index` only selects the nibble of an int4."""
    if bits == 32:
        return load32(address, 0)
    if bits == 16:
        return load16(address, 0)
    if bits == 64:
        return load64(address, 0)
    if bits == 8:
        return load8(address, 0)
    return load8(address, 0) >> _get_nibble_shift(index) & _NIBBLE_MASK


@always_inline
def write_element(address: int, bits: int, index: int, value: int) -> None:
    """Store the low `bits` bits of `value` at the host `address`. `index` only selects the nibble of an int4."""
    if bits == 32:
        store32(address, 0, value)
    elif bits == 16:
        store16(address, 0, value)
    elif bits == 64:
        store64(address, 0, value)
    elif bits == 8:
        store8(address, 0, value)
    else:
        shift = _get_nibble_shift(index)
        other_nibble = load8(address, 0) & ~(_NIBBLE_MASK << shift)
        store8(address, 0, other_nibble | (value & _NIBBLE_MASK) << shift)


@always_inline
def _check_element_access(core: Core, record: ElementRecord, access_type: int) -> int:
    """Begin a scalar access, and return the element's host address."""
    bits = core.variant.dst_bits
    begin_instruction(core, Pipe.S)
    set_run(get_next_span(core), record.dst.address + (record.index * bits >> 3), max(bits >> 3, 1))
    return check_local_access(core, record.dst, access_type, 1)


@cold
def _report_uninitialized_read(core: Core, record: ElementRecord, address: int) -> None:
    """Report the read of the element at the host `address`, and save it for `_propagate_uninitialized_value`."""
    require_initialized(core, Fault.UNINITIALIZED_SCALAR)
    state = get_shadow_state(core, (address - core.arena) >> DATA_BLOCK_SHIFT)
    read = core.checker.uninitialized_read
    read.epoch = core.checker.issued.epochs[Pipe.S]
    read.value = record.value
    read.origin_id = core.instruction.origin_id
    read.site = record.site
    read.origin_site = core.origins[state - 1].site if state <= MAX_ORIGIN_COUNT else 0


@exported
def load_local_element(core: Core, record: ElementRecord) -> None:
    """Execute LocalTensor's GetValue."""
    address = _check_element_access(core, record, AccessType.READ)
    if core.stopped == 0:
        record.value = read_element(address, core.variant.dst_bits, record.index)
        if core.instruction.origin_id != 0:
            _report_uninitialized_read(core, record, address)


@cold
def _propagate_uninitialized_value(core: Core, address: int, value: int) -> None:
    """If `value` is what the preceding instruction read, withdraw its report and mark `address` as uninitialized.

    A value that is stored unchanged has been copied, not used.
    """
    read = core.checker.uninitialized_read
    bits = core.variant.dst_bits
    if bits >= 8 and (value ^ read.value) << (64 - bits) == 0:
        withdraw_report(core.reports, Fault.UNINITIALIZED_SCALAR, read.site, read.origin_site)
        core.instruction.origin_id = read.origin_id
        begin_passes(core)
        write_element(address + SHADOW_OFFSET, bits, 0, -1)


@exported
def store_local_element(core: Core, record: ElementRecord) -> None:
    """Execute LocalTensor's SetValue."""
    address = _check_element_access(core, record, AccessType.WRITE)
    if core.stopped == 0:
        write_element(address, core.variant.dst_bits, record.index, record.value)
        read = core.checker.uninitialized_read
        if read.origin_id != 0 and read.epoch == core.checker.issued.epochs[Pipe.S] - 1:
            _propagate_uninitialized_value(core, address, record.value)
        end_passes(core)


@exported
def get_raw_pointer(core: Core, record: Record) -> None:
    """Execute GetPhyAddr: return the tensor's host address, which the kernel can dereference."""
    memory = core.description.memories[record.dst.position]
    extend_poison(core, memory, memory.size)
    core.checker.has_raw_pointer = 1
    record.value = core.arena + memory.base + record.dst.address


@exported
def convert_scalar(core: Core, record: Record) -> None:
    """Convert `record.value` with the variant's element loop."""
    arguments = core.instruction.loop_arguments
    arguments.a = core.arena + SCRATCH_OFFSET
    arguments.dst = arguments.a + WORD_BYTES
    arguments.row_count = 1
    arguments.element_count = 1
    store64(arguments.a, 0, record.value)
    call_indirect(core.variant.element_loop, address_of(arguments), 0)
    record.value = load64(arguments.dst, 0)
