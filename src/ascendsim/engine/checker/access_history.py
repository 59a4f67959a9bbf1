"""Records accesses in logs, and compacts the logs without losing anything that a later check could observe.

Two epochs of a pipe are *equivalent* if no existing clock has a value between them. No later clock can distinguish
them either, because it is a copy of an existing clock or newer than both. Compaction merges the accesses from one site
that have equivalent epochs.
"""

import ctypes

from ascendsim.engine.checker.spans import merge_progression, merge_spans
from ascendsim.engine.state import (
    INVALID_INDEX,
    LOG_COUNT,
    RELEASE_CLOCK_COUNT,
    Access,
    AccessHistory,
    AccessLog,
    AccessType,
    Core,
    Span,
)
from ascendsim.engine.state.accesses import get_log_index
from ascendsim.engine.state.flags import get_lowest_flag
from ascendsim.isa.enums import PIPE_COUNT, Pipe
from ascendsim.isa.records import Record
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, array_at, function_address_of, qsort, realloc, struct_at

PIPE_QUEUE_DEPTH = 16  # instructions of one pipe whose epochs are this close may execute concurrently
MAX_EPOCH = 1 << 62
_ACCESS_BYTES = ctypes.sizeof(Access)
_INITIAL_CAPACITY = 4
_MIN_COMPACTION_CAPACITY = 128  # a smaller log grows without compaction
_MERGE_WINDOW = 12  # compaction tries to merge an entry into this many preceding entries
_SCALAR_MERGE_WINDOW = 4  # a new scalar access is tried against this many entries


@always_inline
def _is_mergeable(entry: Access, site: int, access_type: int, round_index: int) -> bool:
    return (
        entry.site == site
        and entry.access_type == access_type
        and (access_type != AccessType.POSSIBLY_STALE_READ or entry.round_index == round_index)
    )


@always_inline
def _tighten_bound(bound: int, clock_epoch: int, epoch: int) -> int:
    """Return `clock_epoch` if it is in [epoch, bound), otherwise `bound`."""
    return clock_epoch if epoch <= clock_epoch < bound else bound


def _find_last_equivalent_epoch(core: Core, pipe: int, epoch: int, is_global: bool) -> int:
    """Return the last epoch of `pipe` that is equivalent to `epoch`."""
    if pipe != Pipe.S and epoch >= core.checker.issued.epochs[pipe] - PIPE_QUEUE_DEPTH:
        return epoch
    bound = MAX_EPOCH if pipe == Pipe.S else core.checker.issued.epochs[pipe] - PIPE_QUEUE_DEPTH - 1
    for source in range(PIPE_COUNT):
        bound = _tighten_bound(bound, core.checker.clocks[source].epochs[pipe], epoch)
        flag_mask = core.state.flags_set[source]
        while flag_mask != 0:
            bound = _tighten_bound(bound, core.flags[get_lowest_flag(source, flag_mask)].clock.epochs[pipe], epoch)
            flag_mask &= flag_mask - 1
    if is_global:
        bound = _tighten_bound(bound, core.block.compared.epochs[pipe], epoch)
        bound = _tighten_bound(bound, core.block.flushed.epochs[pipe], epoch)
        # Only the latest released clocks are kept. A merged access has the oldest epoch of its parts, so this can hide
        # a race but cannot cause a false report.
        for index in range(min(core.checker.release_count, RELEASE_CLOCK_COUNT)):
            bound = _tighten_bound(bound, core.release_clocks[index].epochs[pipe], epoch)
    return bound


@always_inline
def _keep_oldest_epochs(merged: Access, part: Access) -> None:
    merged.epoch = min(merged.epoch, part.epoch)
    merged.round_index = min(merged.round_index, part.round_index)
    merged.vector_epoch = min(merged.vector_epoch, part.vector_epoch)


def _merge_entry(log: AccessLog, entry: Access, start: int, end: int) -> int:
    """Merge `entry` into the equivalent entries [start, end) of `log`, or append it to them. Return their new end."""
    entries = log.entries
    nearest = INVALID_INDEX
    second_nearest = INVALID_INDEX
    for age in range(min(end - start, _MERGE_WINDOW)):
        index = end - 1 - age
        older = entries[index]
        if _is_mergeable(older, entry.site, entry.access_type, entry.round_index):
            if merge_spans(older.span, entry.span):
                _keep_oldest_epochs(older, entry)
                return end
            if nearest < 0:
                nearest = index
            elif second_nearest < 0:
                second_nearest = index
    if second_nearest >= 0 and merge_progression(entries[second_nearest].span, entries[nearest].span, entry.span):
        _keep_oldest_epochs(entries[second_nearest], entries[nearest])
        _keep_oldest_epochs(entries[second_nearest], entry)
        entries[nearest] = entries[end - 1]
        return end - 1
    entries[end] = entry
    return end + 1


def _compare_by_site_and_address(first_address: int, second_address: int) -> int:
    a = struct_at(Access, first_address)
    b = struct_at(Access, second_address)
    if a.site != b.site:
        return -1 if a.site < b.site else 1
    if a.access_type != b.access_type:
        return a.access_type - b.access_type
    if a.span.start != b.span.start:
        return -1 if a.span.start < b.span.start else 1
    return 0


def _compact_log(core: Core, log: AccessLog, is_global: bool, should_sort: bool) -> None:
    """Merge the entries of `log` in place. `should_sort` first sorts equivalent entries, which finds more merges."""
    output_end = 0
    start = 0
    while start < log.count:
        last_epoch = _find_last_equivalent_epoch(core, log.entries[start].pipe, log.entries[start].epoch, is_global)
        end = start + 1
        while end < log.count and log.entries[end].epoch <= last_epoch:
            end += 1
        if should_sort:
            qsort(
                address_of(log.entries[start]),
                end - start,
                _ACCESS_BYTES,
                function_address_of(_compare_by_site_and_address),
            )
        output_start = output_end
        for index in range(start, end):
            output_end = _merge_entry(log, log.entries[index], output_start, output_end)
        start = end
    log.count = output_end


@exported
@cold
def reserve_log_entry(core: Core, log: AccessLog, is_global: bool) -> None:
    """Compact the full `log`, and double its capacity if it is still at least half full."""
    if log.capacity >= _MIN_COMPACTION_CAPACITY:
        _compact_log(core, log, is_global, False)
        if 2 * log.count > log.capacity:
            _compact_log(core, log, is_global, True)
    if 2 * log.count >= log.capacity:
        log.capacity = max(_INITIAL_CAPACITY, 2 * log.capacity)
        log.entries = array_at(Access, realloc(address_of(log.entries), log.capacity * _ACCESS_BYTES))


@exported
def shrink_global_logs(core: Core) -> None:
    """Compact the logs of a block that has ended, and free their unused capacity."""
    for pipe in range(PIPE_COUNT):  # no instruction is in a pipe's queue any more, so the latest ones can be merged too
        core.checker.issued.epochs[pipe] += PIPE_QUEUE_DEPTH + 1
    for log_index in range(LOG_COUNT):
        log = core.block.history.logs[log_index]
        if log.count > 1:
            _compact_log(core, log, True, False)
            _compact_log(core, log, True, True)
            log.capacity = log.count
            log.entries = array_at(Access, realloc(address_of(log.entries), log.count * _ACCESS_BYTES))


@always_inline
def record_access(core: Core, history: AccessHistory, span: Span, access_type: int, round_index: int) -> None:
    """Append the current instruction's access to `span` to `history`."""
    record = struct_at(Record, address_of(core))
    pipe = core.instruction.pipe
    log_index = get_log_index(pipe, access_type)
    log = history.logs[log_index]
    if log.count == 0:
        history.log_mask |= 1 << log_index
        log.low = span.start
        log.high = span.end
    log.low = min(log.low, span.start)
    log.high = max(log.high, span.end)
    log.newest_epoch = core.checker.issued.epochs[pipe]
    if pipe == Pipe.S:  # the accesses of a scalar loop are merged immediately
        for age in range(min(log.count, _SCALAR_MERGE_WINDOW)):
            entry = log.entries[log.count - 1 - age]
            if (
                entry.epoch > core.checker.scalar_epoch
                and _is_mergeable(entry, record.site, access_type, round_index)
                and merge_spans(entry.span, span)
            ):
                entry.vector_epoch = core.checker.issued.epochs[Pipe.V]
                return
    if log.count == log.capacity:
        reserve_log_entry(core, log, address_of(history) != address_of(core.history))
    entry = log.entries[log.count]
    log.count += 1
    entry.span = span
    entry.epoch = log.newest_epoch
    entry.site = record.site
    entry.op = record.op
    entry.access_type = access_type
    entry.pipe = pipe
    entry.round_index = round_index
    entry.vector_epoch = core.checker.issued.epochs[Pipe.V]
