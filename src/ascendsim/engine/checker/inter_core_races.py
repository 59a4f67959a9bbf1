"""Detects races between the blocks of a launch in global memory. It runs between rounds, while no core runs.

The clocks that a block has of other blocks change only between rounds. After each round, a sweep in address order
compares the new accesses with each other, and with the older accesses that do not happen before all of them.
"""

import ctypes
from enum import IntEnum

from ascendsim.engine.checker.access_history import MAX_EPOCH
from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.checker.reports import count_block, count_report
from ascendsim.engine.checker.spans import are_interleaved, bounds_overlap, find_common_byte, get_run_start, set_run
from ascendsim.engine.checker.vector_clock import join_clocks, release_clock
from ascendsim.engine.memory.data_cache import record_dirty_lines
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    LOG_COUNT,
    MAX_SYNCED_BLOCK_COUNT,
    OFFSET_MASK,
    RELEASE_CLOCK_COUNT,
    Access,
    AccessType,
    Core,
    Launch,
    Span,
    VectorClock,
)
from ascendsim.engine.state.accesses import get_log_pipe, is_write_log
from ascendsim.engine.state.addresses import get_allocation_index
from ascendsim.engine.state.data_cache import get_line_end, get_line_start
from ascendsim.engine.sync.event_flags import drain_all_pipes
from ascendsim.isa.enums import PIPE_COUNT, Pipe
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    address_of,
    array_at,
    call_indirect,
    free,
    function_address_of,
    qsort,
    realloc,
    struct_at,
)
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout

# Counting stops here, because n cores that write one address have on the order of n squared conflicts.
_MAX_CONFLICT_COUNT = 1 << 20
_MIN_CAPACITY_INCREMENT = 256


class _Category(IntEnum):
    """The first sort key of a sweep. Atomics do not conflict with each other, and neither do reads."""

    WRITE = 0
    ATOMIC = 1
    READ = 2


@define_layout
class SweepItem(Struct):
    """The address range of an access, or of one of its runs."""

    category: int
    start: int  # for a cached store, the range is widened to whole cache lines
    end: int
    block: int
    is_new: int  # the access has not been compared in an earlier round
    next_new_index: int  # of the first new item from this item on
    access: Ref[Access]


@define_layout
class AccessSweep(Struct):
    """The working state of the sweeps of one launch."""

    items: Ref[Array[SweepItem]]
    count: int
    capacity: int
    run_count: int  # in the spans of all collected accesses
    splits_runs: int  # each run of a span is a separate item
    has_possibly_stale_reads: int
    has_polls: int
    is_acquire_pass: int  # this pass orders polling reads after the writes that they observed, and reports nothing
    conflict_count: int
    scratch_span: Span
    horizon: VectorClock  # a block's accesses up to these epochs happen before all new accesses


_ITEM_BYTES = ctypes.sizeof(SweepItem)
_CLOCK_BYTES = ctypes.sizeof(VectorClock)


@exported
def release_remote_clock(core: Core, pipe: int) -> VectorClock:
    """Return the clock that another core acquires with a signal that `core` sends on `pipe`."""
    clock = core.release_clocks[core.checker.release_count % RELEASE_CLOCK_COUNT]
    core.checker.release_count += 1
    if pipe == Pipe.ALL:
        drain_all_pipes(core)
    release_clock(core, pipe, clock)
    clock.epochs[Pipe.S] = core.checker.issued.epochs[Pipe.S]
    core.checker.scalar_epoch = core.checker.issued.epochs[Pipe.S]
    if core.checker.has_cached_lines:
        record_dirty_lines(core)
    if core.launch.recorder.on_signal:
        call_indirect(core.launch.recorder.on_signal, address_of(core), address_of(clock))
    return clock


@always_inline
def _get_remote_epoch(launch: Launch, block: int, remote_block: int, pipe: int) -> int:
    """Return the last epoch of `pipe` in `remote_block` that happens before the next instruction of `block`."""
    if max(block, remote_block) >= MAX_SYNCED_BLOCK_COUNT or address_of(launch.blocks[block].remote_clocks) == 0:
        return 0
    return launch.blocks[block].remote_clocks[remote_block].epochs[pipe]


def _is_polling_read(launch: Launch, access: Access) -> bool:
    for index in range(launch.poll_site_count):
        if launch.poll_sites[index] == access.site and access.access_type < AccessType.WRITE:
            return True
    return False


@always_inline
def _is_cached_store(access: Access) -> bool:
    return access.access_type == AccessType.CACHED_STORE or access.access_type == AccessType.UNFLUSHED_STORE


def _append_item(launch: Launch, sweep: AccessSweep, access: Access, block: int, start: int, end: int) -> None:
    if sweep.count == sweep.capacity:
        sweep.capacity = 2 * sweep.capacity + _MIN_CAPACITY_INCREMENT
        sweep.items = array_at(SweepItem, realloc(address_of(sweep.items), sweep.capacity * _ITEM_BYTES))
    item = sweep.items[sweep.count]
    sweep.count += 1
    if access.access_type < AccessType.WRITE:
        item.category = _Category.READ
    else:
        item.category = _Category.ATOMIC if access.access_type == AccessType.ATOMIC else _Category.WRITE
    item.start = get_line_start(start) if _is_cached_store(access) else start
    item.end = get_line_end(end) if _is_cached_store(access) else end
    item.block = block
    item.access = access
    item.is_new = access.epoch > launch.blocks[block].compared.epochs[access.pipe]
    if access.access_type == AccessType.POSSIBLY_STALE_READ and item.is_new:
        sweep.has_possibly_stale_reads = 1
    if access.access_type == AccessType.UNCACHED_READ or _is_polling_read(launch, access):
        sweep.has_polls = 1


def _append_access(launch: Launch, sweep: AccessSweep, access: Access, block: int) -> None:
    span = access.span
    run_count = span.run_count * span.group_count
    sweep.run_count += run_count
    if sweep.splits_runs:
        for run in range(run_count):
            start = get_run_start(span, run)
            _append_item(launch, sweep, access, block, start, start + span.run_bytes)
    else:
        _append_item(launch, sweep, access, block, span.start, span.end)


def _collect_block(launch: Launch, sweep: AccessSweep, block: int, after: VectorClock, until: VectorClock) -> None:
    """Append the accesses of `block` with epochs in (after, until], except those to unmodified allocations."""
    history = launch.blocks[block].history
    if history.log_mask == 0:
        return
    for log_index in range(LOG_COUNT):
        log = history.logs[log_index]
        pipe = get_log_pipe(log_index)
        for age in range(log.count):
            access = log.entries[log.count - 1 - age]
            if access.epoch <= after.epochs[pipe]:
                break
            allocation = launch.allocations[get_allocation_index(access.span.start)]
            if allocation.is_modified and access.epoch <= until.epochs[pipe]:
                _append_access(launch, sweep, access, block)


def _compute_horizon(launch: Launch, sweep: AccessSweep, block: int, new_count: int, started_count: int) -> None:
    """Set `sweep.horizon` for `block`, from the blocks of the first `new_count` items."""
    horizon = sweep.horizon
    # A stale read conflicts even with a write that happens before it.
    needs_all_accesses = sweep.has_possibly_stale_reads != 0 or started_count > MAX_SYNCED_BLOCK_COUNT
    for pipe in range(PIPE_COUNT):
        horizon.epochs[pipe] = 0 if needs_all_accesses else MAX_EPOCH
    if needs_all_accesses:
        return
    for index in range(new_count):
        other_block = sweep.items[index].block
        if other_block != block and (index == 0 or other_block != sweep.items[index - 1].block):
            for pipe in range(PIPE_COUNT):
                horizon.epochs[pipe] = min(horizon.epochs[pipe], _get_remote_epoch(launch, other_block, block, pipe))


def _compare_by_category_and_start(first_address: int, second_address: int) -> int:
    a = struct_at(SweepItem, first_address)
    b = struct_at(SweepItem, second_address)
    if a.category != b.category:
        return a.category - b.category
    if a.start != b.start:
        return -1 if a.start < b.start else 1
    return 0


def _collect_items(launch: Launch, sweep: AccessSweep, started_count: int, splits_runs: bool) -> None:
    """Fill `sweep` with the sorted items to compare in this round, from the first `started_count` blocks."""
    sweep.count = 0
    sweep.run_count = 0
    sweep.has_possibly_stale_reads = 0
    sweep.has_polls = 0
    sweep.splits_runs = splits_runs
    for block in range(started_count):
        _collect_block(launch, sweep, block, launch.blocks[block].compared, launch.blocks[block].issued)
    new_count = sweep.count
    if new_count > 0 and launch.round_index > 0:
        for block in range(started_count):
            _compute_horizon(launch, sweep, block, new_count, started_count)
            _collect_block(launch, sweep, block, sweep.horizon, launch.blocks[block].compared)
    qsort(address_of(sweep.items), sweep.count, _ITEM_BYTES, function_address_of(_compare_by_category_and_start))


def _find_byte_in_dirty_lines(sweep: AccessSweep, store: Span, other: Span) -> int:
    """Return the address of a byte of `other` in a cache line that `store` modifies, or INVALID_ADDRESS."""
    lines = sweep.scratch_span
    for run in range(store.run_count * store.group_count):
        start = get_run_start(store, run)
        set_run(lines, get_line_start(start), get_line_end(start + store.run_bytes) - get_line_start(start))
        if bounds_overlap(lines, other):
            address = find_common_byte(lines, other)
            if address != INVALID_ADDRESS:
                return address
    return INVALID_ADDRESS


def _report_conflict(launch: Launch, fault: int, address: int, write: SweepItem, other: SweepItem) -> None:
    report = count_report(launch.reports, fault, write.access.site, other.access.site)
    if report.count == 1:
        report.address = address
        report.block = write.block
        report.previous_block = other.block
        report.current_access = write.access
        report.previous_access = other.access
    count_block(report, write.block)
    count_block(report, other.block)


def _has_observed_store(launch: Launch, read: SweepItem, write: SweepItem) -> bool:
    """Return whether `read` is a new uncached read that executed after the scalar store `write` reached memory."""
    if read.access.access_type != AccessType.UNCACHED_READ or not read.is_new:
        return False
    if write.access.access_type < AccessType.CACHED_STORE:
        return False
    reader = launch.blocks[read.block]
    is_read_serialized = reader.serial_round == launch.round_index + 1 and read.access.epoch > reader.serial_epoch
    is_read_later = not write.is_new or (write.block < read.block and is_read_serialized)
    return is_read_later and write.access.epoch <= launch.blocks[write.block].flushed.epochs[Pipe.S]


def _acquire_writer_clocks(launch: Launch, reader_block: int, writer_block: int, is_scalar_store: bool) -> None:
    """Order `reader_block`, from the start of the round, after the block whose value it has polled."""
    remote_clocks = launch.blocks[reader_block].remote_clocks
    writer = launch.blocks[writer_block]
    if max(reader_block, writer_block) < MAX_SYNCED_BLOCK_COUNT:
        for block in range(min(launch.block_count, MAX_SYNCED_BLOCK_COUNT)):
            join_clocks(remote_clocks[block], writer.remote_clocks[block])
        join_clocks(remote_clocks[writer_block], writer.flushed if is_scalar_store else writer.issued)


def _check_pair(launch: Launch, sweep: AccessSweep, write: SweepItem, other: SweepItem) -> None:
    """Check two overlapping items of different blocks. `write` modifies memory; `other` can have any access type."""
    a = write.access
    b = other.access
    is_write_first = _get_remote_epoch(launch, other.block, write.block, a.pipe) >= a.epoch
    is_stale = b.access_type == AccessType.POSSIBLY_STALE_READ and other.is_new and a.round_index >= b.round_index
    # Two cores that poll each other's flags must both acquire, so in the acquire pass neither counts as first.
    is_other_first = (
        not sweep.is_acquire_pass and _get_remote_epoch(launch, write.block, other.block, b.pipe) >= b.epoch
    )
    if (is_write_first and not is_stale) or is_other_first:
        return
    address = find_common_byte(a.span, b.span) if bounds_overlap(a.span, b.span) else INVALID_ADDRESS
    is_synchronization = (
        address != INVALID_ADDRESS
        and (_is_polling_read(launch, b) or _has_observed_store(launch, other, write))
        and a.access_type != AccessType.UNFLUSHED_STORE
    )
    if is_synchronization and sweep.is_acquire_pass:
        _acquire_writer_clocks(launch, other.block, write.block, a.access_type >= AccessType.CACHED_STORE)
    if is_synchronization or sweep.is_acquire_pass:
        return
    fault = Fault.STALE_READ_ACROSS_CORES if is_write_first else Fault.CROSS_CORE_DATA_RACE
    if a.access_type == AccessType.UNFLUSHED_STORE or b.access_type == AccessType.UNFLUSHED_STORE:
        fault = Fault.UNFLUSHED_STORE
    if address == INVALID_ADDRESS and b.access_type >= AccessType.WRITE:
        fault = Fault.FALSE_SHARING
        if _is_cached_store(a):
            address = _find_byte_in_dirty_lines(sweep, a.span, b.span)
        elif _is_cached_store(b):
            address = _find_byte_in_dirty_lines(sweep, b.span, a.span)
    if address != INVALID_ADDRESS:
        sweep.conflict_count += 1
        if b.access_type >= AccessType.WRITE and b.site < a.site:  # both orders of two writes share one report
            write, other = other, write
        _report_conflict(launch, fault, address, write, other)


@always_inline
def _find_next_candidate(sweep: AccessSweep, item: SweepItem, index: int) -> int:
    """Return the first index from `index` on to compare with `item`. Two old items have already been compared."""
    return index if item.is_new or index >= sweep.count else sweep.items[index].next_new_index


@always_inline
def _starts_before(a: SweepItem, b: SweepItem) -> bool:
    return a.start < b.start or (a.start == b.start and a.category < b.category)


def _check_ranges(launch: Launch, sweep: AccessSweep, start: int, end: int, other_start: int, other_end: int) -> None:
    """Check each of the items [start, end) against the items of [other_start, other_end) that start within it.

    Each range holds one category, so the ranges are equal or disjoint.
    """
    items = sweep.items
    is_same_range = other_end == end
    for index in range(start, end):
        item = items[index]
        if is_same_range:
            other_start = index + 1
        else:
            while other_start < other_end and _starts_before(items[other_start], item):
                other_start += 1
        candidate = _find_next_candidate(sweep, item, other_start)
        while candidate < other_end:
            other = items[candidate]
            if other.start >= item.end or sweep.conflict_count >= _MAX_CONFLICT_COUNT:
                break
            candidate = _find_next_candidate(sweep, item, candidate + 1)
            if item.block != other.block:
                if item.category <= other.category:
                    _check_pair(launch, sweep, item, other)
                else:
                    _check_pair(launch, sweep, other, item)


def _check_categories(
    launch: Launch, sweep: AccessSweep, start: int, end: int, other_start: int, other_end: int
) -> None:
    """Check all overlapping pairs between the items [start, end) and [other_start, other_end) of two categories."""
    if start < end and other_start < other_end:
        _check_ranges(launch, sweep, start, end, other_start, other_end)
        _check_ranges(launch, sweep, other_start, other_end, start, end)


def _check_items(launch: Launch, sweep: AccessSweep, is_acquire_pass: bool) -> None:
    """Check all overlapping pairs of items whose categories can conflict."""
    sweep.is_acquire_pass = is_acquire_pass
    atomics_start = sweep.count
    reads_start = sweep.count
    next_new_index = sweep.count
    for index in range(sweep.count - 1, -1, -1):
        item = sweep.items[index]
        if item.is_new:
            next_new_index = index
        item.next_new_index = next_new_index
        if item.category >= _Category.ATOMIC:
            atomics_start = index
        if item.category >= _Category.READ:
            reads_start = index
    _check_ranges(launch, sweep, 0, atomics_start, 0, atomics_start)
    _check_categories(launch, sweep, 0, atomics_start, atomics_start, reads_start)
    _check_categories(launch, sweep, 0, atomics_start, reads_start, sweep.count)
    _check_categories(launch, sweep, atomics_start, reads_start, reads_start, sweep.count)


def _estimate_pairwise_cost(sweep: AccessSweep) -> int:
    """Return the number of steps to compare the writes as whole spans. Counting stops above `sweep.run_count`."""
    step_count = 0
    for index in range(sweep.count):
        item = sweep.items[index]
        for other_index in range(index + 1, sweep.count):
            other = sweep.items[other_index]
            if step_count > sweep.run_count or other.category != _Category.WRITE or other.start >= item.end:
                break
            a = item.access.span
            b = other.access.span
            step_count += 1 if are_interleaved(a, b) else min(a.run_count * a.group_count, b.run_count * b.group_count)
    return step_count


@exported
def check_inter_core_races(launch: Launch, sweep: AccessSweep) -> None:
    """Check the accesses of the round that has just ended, and add the conflicts to `launch.reports`."""
    started_count = min(launch.next_block, launch.block_count)
    _collect_items(launch, sweep, started_count, False)
    if _estimate_pairwise_cost(sweep) > sweep.run_count:  # many long strided writes are cheaper to sweep by runs
        _collect_items(launch, sweep, started_count, True)
    if sweep.count > 1:
        if sweep.has_polls:
            _check_items(launch, sweep, True)
        _check_items(launch, sweep, False)
    for block in range(started_count):
        launch.blocks[block].compared = launch.blocks[block].issued


@exported
def attach_remote_clocks(launch: Launch, table_address: int) -> None:
    """Point the `remote_clocks` of each block to its row in the square table of clocks at `table_address`."""
    block_count = min(launch.block_count, MAX_SYNCED_BLOCK_COUNT)
    for block in range(block_count):
        launch.blocks[block].remote_clocks = array_at(VectorClock, table_address + block * block_count * _CLOCK_BYTES)


@exported
def finalize_launch(launch: Launch, sweep: AccessSweep) -> None:
    """Store in each allocation the ranges that the launch read and wrote, and free the logs, items and reports."""
    for block in range(min(launch.next_block, launch.block_count)):
        history = launch.blocks[block].history
        if history.log_mask == 0:
            continue
        for log_index in range(LOG_COUNT):
            log = history.logs[log_index]
            for index in range(log.count):
                span = log.entries[index].span
                allocation = launch.allocations[get_allocation_index(span.start)]
                low = span.start & OFFSET_MASK
                high = span.end & OFFSET_MASK
                if is_write_log(log_index):
                    allocation.write_low = min(allocation.write_low, low) if allocation.write_high else low
                    allocation.write_high = max(allocation.write_high, high)
                else:
                    allocation.read_low = min(allocation.read_low, low) if allocation.read_high else low
                    allocation.read_high = max(allocation.read_high, high)
            free(address_of(log.entries))
    free(address_of(sweep.items))
    free(address_of(launch.reports.items))
