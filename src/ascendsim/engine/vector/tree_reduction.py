"""The binary tree in which the hardware reduces adjacent elements, and the search for an extremum.

The hardware rounds at each level of the tree. `shadow_offset` is 0 in the value pass.
"""

from ascendsim.engine.dma.data_copy import copy_rows
from ascendsim.engine.scalar.element_access import read_element, write_element
from ascendsim.engine.scalar.special_registers import make_low_mask
from ascendsim.engine.state import SCRATCH_SLOT_BYTES, Core, LoopArguments
from ascendsim.engine.vector.lanes import get_active_lane_mask, get_scratch_address, run_element_loop
from ascendsim.isa.enums import ReduceType, Register, Saturation
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES
from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import (
    address_of,
    call_indirect,
    function_address_of,
    load16,
    make_range_matcher,
    store16,
    store32,
    struct_at,
    trailing_zeros,
)

# scratch slots
STAGING_SLOT = 0
LEVELS_SLOT = 1
PARTIALS_SLOT = 3
HALF_INFINITY = 0x7C00
FLOAT_INFINITY = 0x7F800000
NAN_RANK = 1 << 40
_match16 = make_range_matcher(16, 64)
_match32 = make_range_matcher(32, 64)


@always_inline
def _get_infinity_bits(bits: int) -> int:
    return FLOAT_INFINITY if bits == 32 else HALF_INFINITY


def _get_identity_bits(reduce_type: int, bits: int) -> int:
    """Return 32 bits filled with the identity element: -0 for a sum, -inf for a maximum, +inf for a minimum."""
    sign = 0 if reduce_type == ReduceType.MIN else 1 << (bits - 1)
    value = sign if reduce_type == ReduceType.SUM else sign | _get_infinity_bits(bits)
    return value if bits == 32 else value << 16 | value


def _copy_elements(address: int, _: int) -> None:
    """Copy rows, as an element loop. The scalar operand is the element size in bytes."""
    rows = struct_at(LoopArguments, address)
    copy_rows(rows.dst, rows.a, rows.element_count * rows.scalar, rows.row_count, rows.dst_stride, rows.a_stride)


def stage_source(core: Core, reduce_type: int, repeat_count: int, shadow_offset: int) -> int:
    """Return the address of the source as whole contiguous repeats, with the identity in the inactive lanes."""
    shape = core.instruction.shape
    source = core.instruction.a
    staged = core.instruction.dst.address + shadow_offset
    has_full_repeats = shape.prefix_count > 0 and shape.prefix_count & (shape.lane_count - 1) == 0
    if (
        has_full_repeats
        and source.block_stride == DATA_BLOCK_BYTES
        and (shape.repeat_count == 1 or source.repeat_stride == REPEAT_BYTES)
    ):
        return source.address + shadow_offset
    if not has_full_repeats:
        first = (repeat_count - 1) * REPEAT_BYTES if shape.prefix_count > shape.lane_count else 0
        identity = 0 if shadow_offset else _get_identity_bits(reduce_type, source.bits)
        for word in range((repeat_count * REPEAT_BYTES - first) >> 2):
            store32(staged + first, word, identity)
    core.instruction.loop_arguments.scalar = source.bits >> 3
    core.instruction.runs_by_repeat = 0
    run_element_loop(core, function_address_of(_copy_elements), shadow_offset)
    return staged


def saturate_halves(core: Core, values: int, count: int) -> None:
    """If float saturation is enabled, replace infinite halves by the largest finite half, and NaN by zero."""
    if core.instruction.a.bits == 16 and core.state.registers[Register.SATURATION] & Saturation.CLAMP_FLOATS:
        for index in range(count):
            value = load16(values, index)
            magnitude = value & 0x7FFF
            clamped = value - (1 if magnitude == HALF_INFINITY else 0)
            store16(values, index, 0 if magnitude > HALF_INFINITY else clamped)


def reduce_levels(
    core: Core, reduce_type: int, source: int, result_count: int, level_count: int, shadow_offset: int
) -> int:
    """Reduce adjacent pairs `level_count` times, and return the address of the results. Extrema are not saturated."""
    rows = core.instruction.loop_arguments
    for level in range(level_count):
        rows.a = source
        rows.dst = get_scratch_address(core, LEVELS_SLOT) + shadow_offset + (level & 1) * (SCRATCH_SLOT_BYTES >> 1)
        rows.element_count = result_count << (level_count - 1 - level)
        call_indirect(core.variant.shadow_loop if shadow_offset else core.variant.element_loop, address_of(rows), 0)
        source = rows.dst
        if reduce_type == ReduceType.SUM and shadow_offset == 0:
            saturate_halves(core, source, rows.element_count)
    return source


def reduce_values(core: Core, reduce_type: int, values: int, count: int, shadow_offset: int) -> int:
    """Return the tree reduction of `count` values. The buffer must have capacity up to the next power of two."""
    bits = core.instruction.a.bits
    level_count = 0
    while 1 << level_count < count:
        level_count += 1
    for index in range(count, 1 << level_count):
        write_element(
            values + (index * bits >> 3), bits, 0, 0 if shadow_offset else _get_identity_bits(reduce_type, bits)
        )
    return read_element(reduce_levels(core, reduce_type, values, 1, level_count, shadow_offset), bits, 0)


def sum_in_order(core: Core, values: int, count: int) -> int:
    """Return the sum of `count` values, added from first to last. They are overwritten by the running totals."""
    rows = core.instruction.loop_arguments
    element_bytes = core.instruction.a.bits >> 3
    rows.element_count = 1
    for index in range(count - 1):
        rows.a = values + index * element_bytes
        rows.dst = values + (index + 1) * element_bytes
        call_indirect(core.variant.element_loop, address_of(rows), 0)
        saturate_halves(core, rows.dst, 1)
    return read_element(values + (count - 1) * element_bytes, core.instruction.a.bits, 0)


@always_inline
def _get_rank(value: int, bits: int) -> int:
    """Return an integer that is ordered as the float `value` is. Both zeros are equal, and all NaNs are equal."""
    magnitude = value & make_low_mask(bits - 1)
    if magnitude > _get_infinity_bits(bits):
        return NAN_RANK
    return -magnitude if value >> (bits - 1) & 1 else magnitude


@always_inline
def replaces_extremum(reduce_type: int, new: int, old: int, bits: int) -> bool:
    """Return whether the later value `new` replaces the extremum `old`. The first NaN is never replaced."""
    new = _get_rank(new, bits)
    old = _get_rank(old, bits)
    return old != NAN_RANK and (new == NAN_RANK or (new > old if reduce_type == ReduceType.MAX else new < old))


def _match_lanes(values: int, target: int, bits: int) -> int:
    """Return a bit for each of 64 floats that has the same rank as `target`."""
    rank = _get_rank(target, bits)
    bit_mask = -1
    lower_bound = target
    extent = 0
    if rank == 0:
        bit_mask = make_low_mask(bits - 1)
        lower_bound = 0
    elif rank == NAN_RANK:
        bit_mask = make_low_mask(bits - 1)
        lower_bound = _get_infinity_bits(bits) + 1
        extent = make_low_mask(bits - 1)
    return (
        _match32(values, bit_mask, lower_bound, extent)
        if bits == 32
        else _match16(values, bit_mask, lower_bound, extent)
    )


def find_first_index(values: int, count: int, target: int, bits: int) -> int:
    """Return the index of the first of `count` floats that has the same rank as `target`, or 0."""
    for first in range(0, count, 64):
        matches = _match_lanes(values + (first * bits >> 3), target, bits)
        if matches != 0:
            return first + trailing_zeros(matches)
    return 0


def find_first_lane(core: Core, values: int, target: int) -> int:
    """Return the first active lane of a staged repeat that equals `target`. Inactive lanes hold infinities."""
    bits = core.instruction.a.bits
    for first in range(0, core.instruction.shape.lane_count, 64):
        matches = _match_lanes(values + (first * bits >> 3), target, bits) & get_active_lane_mask(
            core.instruction.shape, first
        )
        if matches != 0:
            return first + trailing_zeros(matches)
    return 0
