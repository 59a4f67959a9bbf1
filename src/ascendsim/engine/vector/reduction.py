"""Reductions of each pair, data block or repeat, and of a whole tensor."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, find_uninitialized_block, get_pass_offset
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.dma.data_copy import copy_rows
from ascendsim.engine.memory.local_memory import check_local_access, check_local_rows, get_next_span
from ascendsim.engine.scalar.element_access import read_element, write_element
from ascendsim.engine.scalar.special_registers import UNINITIALIZED_BLOCK_SHIFT, make_low_mask
from ascendsim.engine.state import INVALID_ADDRESS, AccessType, Core
from ascendsim.engine.vector.lanes import (
    advance_to_tail,
    begin_vector_instruction,
    bind_scratch_stream,
    check_lane_access,
    check_temporary_buffer,
    clear_stream,
    get_active_lane_mask,
    get_lane_end,
    get_lanes_per_repeat,
    get_scratch_address,
    is_contiguous,
)
from ascendsim.engine.vector.tree_reduction import (
    PARTIALS_SLOT,
    STAGING_SLOT,
    find_first_index,
    find_first_lane,
    reduce_levels,
    reduce_values,
    replaces_extremum,
    saturate_halves,
    stage_source,
    sum_in_order,
)
from ascendsim.isa.enums import ReduceOrder, ReduceType, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES, MaskForm
from ascendsim.isa.reduction import ReduceRecord
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import memmove, store32, trailing_zeros


def _begin_reduction(core: Core, record: ReduceRecord) -> None:
    lanes = get_lanes_per_repeat(core.variant.src_bits)
    begin_vector_instruction(core, record, lanes, is_contiguous(record, record.src0, core.variant.src_bits, lanes))
    clear_stream(core.instruction.b)
    clear_stream(core.instruction.c)


def _check_source(core: Core, record: ReduceRecord) -> int:
    """Check the read of the source. Return the number of hardware repeats, even if the shape has merged them."""
    check_lane_access(core, record.src0, core.instruction.a, core.variant.src_bits, AccessType.READ)
    return bind_scratch_stream(core, core.instruction.dst, STAGING_SLOT, core.variant.src_bits)


def _get_register_taint(core: Core) -> int:
    """Return the high bits that mark a register's value as computed from uninitialized bytes of the source."""
    return (find_uninitialized_block(core, core.instruction.spans[0]) + 1) << UNINITIALIZED_BLOCK_SHIFT


@always_inline
def _get_result_size(order: int, bits: int) -> int:
    if order == ReduceOrder.ORDER_ONLY_INDEX:
        return 4
    return bits >> 3 if order == ReduceOrder.ORDER_ONLY_VALUE else bits >> 2


@always_inline
def _store_result(address: int, order: int, bits: int, value: int, index: int) -> None:
    """Store `value`, `index` or both at `address`, in the layout that the ReduceOrder `order` specifies."""
    if order == ReduceOrder.ORDER_ONLY_INDEX:
        store32(address, 0, index)
    elif order == ReduceOrder.ORDER_ONLY_VALUE:
        write_element(address, bits, 0, value)
    else:
        swapped = order == ReduceOrder.ORDER_INDEX_VALUE
        write_element(address, bits, 0, index if swapped else value)
        write_element(address + (bits >> 3), bits, 0, value if swapped else index)


def _store_extremum_shadows(
    core: Core, results: int, repeat_count: int, destination: int, stride: int, order: int
) -> int:
    """Store the shadow of each repeat's extremum. Return the taint of the extremum of all repeats."""
    bits = core.instruction.a.bits
    any_shadow = 0
    for row in range(repeat_count):
        shadow = read_element(results + (row * bits >> 3), bits, 0)
        _store_result(destination + row * stride, order, bits, shadow, -1 if shadow else 0)
        any_shadow |= shadow
    return _get_register_taint(core) if any_shadow else 0


def _store_extrema(
    core: Core, record: ReduceRecord, staged: int, results: int, repeat_count: int, destination: int
) -> None:
    """Store each repeat's extremum, and keep the extremum of all repeats and its index in their registers."""
    bits = core.instruction.a.bits
    registers = core.state.registers
    first = core.instruction.shape.first_repeat
    stride = record.dst.repeat_stride * _get_result_size(record.order, bits)
    for row in range(repeat_count):
        result = results + (row * bits >> 3)
        value = read_element(result, bits, 0)
        lane = 0
        is_best = first + row == 0 or replaces_extremum(record.mode, value, registers[Register.REDUCE_EXTREMUM], bits)
        if is_best or record.order != ReduceOrder.ORDER_ONLY_VALUE:
            lane = find_first_lane(core, staged + row * REPEAT_BYTES, value)
        saturate_halves(core, result, 1)
        value = read_element(result, bits, 0)
        if is_best:
            registers[Register.REDUCE_EXTREMUM] = value
            registers[Register.REDUCE_EXTREMUM_INDEX] = (first + row) * core.instruction.shape.lane_count + lane
        _store_result(destination + row * stride, record.order, bits, value, lane)


def _reduce_repeats(core: Core, record: ReduceRecord) -> None:
    """Reduce each repeat to one result."""
    repeat_count = _check_source(core, record)
    shape = core.instruction.shape
    is_sum = record.mode == ReduceType.SUM
    order = ReduceOrder.ORDER_ONLY_VALUE if is_sum else record.order
    size = _get_result_size(order, core.instruction.a.bits)
    stride = record.dst.repeat_stride * size
    taint = 0
    set_run(get_next_span(core), record.dst.address + shape.first_repeat * stride, size)
    repeat_span(get_next_span(core), repeat_count, stride)
    destination = check_local_access(core, record.dst, AccessType.WRITE, size)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        staged = stage_source(core, record.mode, repeat_count, shadow_offset)
        results = reduce_levels(
            core, record.mode, staged, repeat_count, trailing_zeros(shape.lane_count), shadow_offset
        )
        if is_sum:
            copy_rows(destination + shadow_offset, results, size, repeat_count, stride, size)
        elif shadow_offset:
            taint = _store_extremum_shadows(core, results, repeat_count, destination + shadow_offset, stride, order)
        else:
            _store_extrema(core, record, staged, results, repeat_count, destination)
            core.state.registers[Register.REDUCE_EXTREMUM] |= taint


def _get_active_group_mask(core: Core, group_size: int) -> int:
    """Return a bit for each group of `group_size` lanes that has an active lane."""
    group_mask = 0
    for group in range(core.instruction.shape.lane_count // group_size):
        is_active = get_active_lane_mask(core.instruction.shape, group * group_size) & make_low_mask(group_size) != 0
        group_mask |= (1 if is_active else 0) << group
    return group_mask


def _check_result_columns(
    core: Core, record: ReduceRecord, start: int, column_mask: int, row_count: int, stride: int
) -> None:
    """Check each result column separately. A span cannot mask rows that are not whole data blocks apart."""
    element_bytes = core.instruction.a.bits >> 3
    while column_mask != 0:
        set_run(get_next_span(core), start + trailing_zeros(column_mask) * element_bytes, element_bytes)
        repeat_span(get_next_span(core), row_count, stride)
        check_local_access(core, record.dst, AccessType.WRITE, element_bytes)
        column_mask &= column_mask - 1


def _check_results(
    core: Core, record: ReduceRecord, start: int, size: int, column_mask: int, row_count: int, result_stride: int
) -> None:
    """Check the write of the results. `column_mask` selects results in each row, or is 0 for all `size` bytes."""
    span = get_next_span(core)
    stride = record.dst.repeat_stride * result_stride
    if column_mask != 0 and result_stride < DATA_BLOCK_BYTES and start % result_stride == 0:
        _check_result_columns(core, record, start, column_mask, row_count, stride)
        return
    set_run(span, start, size)
    if column_mask != 0:
        span.run_count = (size + DATA_BLOCK_BYTES - 1) >> 5
        span.run_stride = DATA_BLOCK_BYTES
        span.run_bytes = DATA_BLOCK_BYTES
        span.lane_bits = core.instruction.a.bits
        span.mask_low = column_mask
    repeat_span(span, row_count, stride)
    check_local_access(core, record.dst, AccessType.WRITE, min(result_stride, DATA_BLOCK_BYTES))


def _reduce_groups(core: Core, record: ReduceRecord) -> None:
    """Reduce each pair or data block to one result. The result of a group with no active lane is not written."""
    repeat_count = _check_source(core, record)
    shape = core.instruction.shape
    element_bytes = core.variant.src_bits >> 3
    group_size = 2 if record.group == 0 else shape.lane_count >> 3
    group_count = shape.lane_count // group_size
    result_count = (get_lane_end(shape) + group_size - 1) // group_size
    # If the source is contiguous, `result_count` covers all repeats, and the last repeat may have fewer results.
    row_bytes = min(result_count, group_count) * element_bytes
    tail_bytes = result_count % group_count * element_bytes if result_count > group_count else 0
    full_rows = repeat_count - 1 if tail_bytes > 0 else repeat_count
    result_stride = group_count * element_bytes
    stride = record.dst.repeat_stride * group_count * element_bytes
    start = record.dst.address + shape.first_repeat * stride
    column_mask = _get_active_group_mask(core, group_size) if shape.prefix_count == 0 else 0
    _check_results(core, record, start, row_bytes, column_mask, full_rows, result_stride)
    if tail_bytes > 0:
        set_run(get_next_span(core), start + full_rows * stride, tail_bytes)
        check_local_access(core, record.dst, AccessType.WRITE, 1)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        destination = core.arena + start + shadow_offset
        staged = stage_source(core, record.mode, repeat_count, shadow_offset)
        results = reduce_levels(
            core, record.mode, staged, repeat_count * group_count, trailing_zeros(group_size), shadow_offset
        )
        saturate_halves(core, results, 0 if shadow_offset else repeat_count * group_count)
        if column_mask:
            _scatter_results(destination, results, column_mask, element_bytes, repeat_count, stride, result_stride)
        else:
            copy_rows(destination, results, row_bytes, full_rows, stride, result_stride)
            memmove(destination + full_rows * stride, results + full_rows * result_stride, tail_bytes)


def _scatter_results(
    destination: int,
    results: int,
    column_mask: int,
    element_bytes: int,
    row_count: int,
    stride: int,
    result_stride: int,
) -> None:
    """Copy the results that `column_mask` selects in each row."""
    while column_mask != 0:
        offset = trailing_zeros(column_mask) * element_bytes
        copy_rows(destination + offset, results + offset, element_bytes, row_count, stride, result_stride)
        column_mask &= column_mask - 1


@exported
def execute_group_reduction(core: Core, record: ReduceRecord) -> None:
    """Execute a reduction with one result for each pair, data block or repeat."""
    _begin_reduction(core, record)
    while core.instruction.shape.repeat_count > 0 and core.stopped == 0:
        if record.group == REPEAT_BYTES:
            _reduce_repeats(core, record)
        else:
            _reduce_groups(core, record)
        end_passes(core)
        advance_to_tail(core)


def _reduce_all_repeats(core: Core, record: ReduceRecord, staged: int, repeat_count: int, shadow_offset: int) -> int:
    """Return the result of all repeats, and leave that of each repeat in `PARTIALS_SLOT`.

    A sum in the count form adds the repeats in order. Every other reduction uses a tree.
    """
    partials = get_scratch_address(core, PARTIALS_SLOT)
    results = reduce_levels(
        core, record.mode, staged, repeat_count, trailing_zeros(core.instruction.shape.lane_count), shadow_offset
    )
    memmove(partials, results, repeat_count * core.instruction.a.bits >> 3)
    if shadow_offset == 0:
        saturate_halves(core, partials, repeat_count)
        if record.form == MaskForm.COUNT and record.mode == ReduceType.SUM:
            return sum_in_order(core, partials, repeat_count)
    return reduce_values(core, record.mode, partials, repeat_count, shadow_offset)


def _find_extremum_index(core: Core, record: ReduceRecord, staged: int, repeat_count: int, extremum: int) -> int:
    """Return the index of `extremum` in the source, in elements."""
    bits = core.instruction.a.bits
    row = find_first_index(get_scratch_address(core, PARTIALS_SLOT), repeat_count, extremum, bits)
    values = staged + row * REPEAT_BYTES
    lanes = core.instruction.shape.lane_count
    unsaturated = read_element(reduce_levels(core, record.mode, values, 1, trailing_zeros(lanes), 0), bits, 0)
    return row * record.src0.repeat_stride * (lanes >> 3) + find_first_lane(core, values, unsaturated)


@exported
def execute_tensor_reduction(core: Core, record: ReduceRecord) -> None:
    """Execute ReduceSum, ReduceMax or ReduceMin, which reduce the whole tensor to one result."""
    record.src0.block_stride = 1
    _begin_reduction(core, record)
    if core.instruction.shape.tail_count > 0:
        report_fatal(
            core,
            Fault.UNSUPPORTED_ARGUMENTS,
            INVALID_ADDRESS,
            Rule.UNSUPPORTED_PARTIAL_REPEAT,
            core.instruction.shape.tail_count,
            0,
        )
    if core.instruction.shape.repeat_count == 0 or core.stopped:
        return
    repeat_count = _check_source(core, record)
    bits = core.instruction.a.bits
    is_sum = record.mode == ReduceType.SUM
    with_index = not is_sum and record.with_index != 0
    order = ReduceOrder.ORDER_VALUE_INDEX if with_index else ReduceOrder.ORDER_ONLY_VALUE
    if not (is_sum and record.form == MaskForm.COUNT):
        # The vendor's routine stores each repeat's result there.
        check_temporary_buffer(core, record.src1, repeat_count * (bits >> 3) * (1 if is_sum else 2))
    size = _get_result_size(order, bits)
    taint = 0
    destination = check_local_rows(core, record.dst, AccessType.WRITE, size, size, 1, 0)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        staged = stage_source(core, record.mode, repeat_count, shadow_offset)
        value = _reduce_all_repeats(core, record, staged, repeat_count, shadow_offset)
        if shadow_offset:
            taint = _get_register_taint(core) if value else 0
            index = -1 if value else 0
        else:
            index = _find_extremum_index(core, record, staged, repeat_count, value) if with_index else 0
        _store_result(destination + shadow_offset, order, bits, value, index)
        core.state.registers[Register.REDUCE_SUM if is_sum else Register.REDUCE_EXTREMUM] = value | taint
    end_passes(core)
