"""Keeps one report for each fault and pair of call sites, with the details of its first occurrence and a count."""

import ctypes

from ascendsim.engine.state import (
    INVALID_INDEX,
    MAX_STATIC_BUFFER_COUNT,
    MAX_SYNCED_BLOCK_COUNT,
    SCRATCH_OFFSET,
    Buffer,
    Core,
    Report,
    ReportList,
)
from ascendsim.isa.records import Operand, Record
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, array_at, memset, realloc, struct_at

_REPORT_BYTES = ctypes.sizeof(Report)


def _has_key(report: Report, fault: int, site: int, previous_site: int) -> bool:
    return report.fault == fault and report.current_access.site == site and report.previous_access.site == previous_site


@exported
def count_report(reports: ReportList, fault: int, site: int, previous_site: int) -> Report:
    """Increment the count of the report that matches `fault`, `site` and `previous_site`, or append a new report."""
    for index in range(reports.count):
        report = reports.items[index]
        if _has_key(report, fault, site, previous_site):
            report.count += 1
            return report
    reports.items = array_at(Report, realloc(address_of(reports.items), (reports.count + 1) * _REPORT_BYTES))
    report = reports.items[reports.count]
    reports.count += 1
    memset(address_of(report), 0, _REPORT_BYTES)
    report.fault = fault
    report.count = 1
    report.current_access.site = site
    report.previous_access.site = previous_site
    return report


@exported
def count_block(report: Report, block: int) -> None:
    """Add `block` to the blocks of a fault across cores, unless it is already counted."""
    bit_index = block % MAX_SYNCED_BLOCK_COUNT
    word_index = bit_index // 64
    bit = 1 << (bit_index % 64)
    if report.block_bitmap[word_index] & bit == 0:
        report.block_bitmap[word_index] |= bit
        report.block_count += 1


@exported
@cold
def withdraw_report(reports: ReportList, fault: int, site: int, previous_site: int) -> None:
    """Decrement the count of the report that matches `fault`, `site` and `previous_site`."""
    for index in range(reports.count):
        report = reports.items[index]
        if _has_key(report, fault, site, previous_site):
            if report.count > 1:
                report.count -= 1
            elif index == reports.count - 1:
                reports.count -= 1


@always_inline
def get_operand_offset(core: Core, tensor: Operand) -> int:
    """Return the byte offset of `tensor` in the core's record, by which a report identifies the operand."""
    return address_of(tensor) - address_of(core)


def _contains_address(core: Core, buffer: Buffer, address: int) -> bool:
    return 0 <= address - core.description.memories[buffer.position].base - buffer.start < buffer.size


@exported
def find_buffer(core: Core, address: int) -> Buffer:
    """Return the newest buffer that contains the arena offset `address`, or a buffer of size 0."""
    if 0 <= address < SCRATCH_OFFSET:
        for age in range(core.state.queue_count):
            queue = core.queues[core.state.queue_count - 1 - age]
            if queue.pool == INVALID_INDEX:
                continue
            for index in range(queue.buffer_count):
                if _contains_address(core, queue.buffers[index], address):
                    return queue.buffers[index]
        for age in range(min(core.state.static_buffer_count, MAX_STATIC_BUFFER_COUNT)):
            buffer = core.static_buffers[(core.state.static_buffer_count - 1 - age) % MAX_STATIC_BUFFER_COUNT]
            if _contains_address(core, buffer, address):
                return buffer
    return core.launch.reports.scratch.buffer


@exported
@cold
def report_fault_at(
    core: Core, fault: int, address: int, site: int, op: int, previous_site: int, previous_op: int
) -> Report:
    """Count a fault of the instruction at `site`, and return the report in which the caller stores more details.

    After the first occurrence, the result is a scratch report, so that the details of the first are preserved.
    """
    report = count_report(core.reports, fault, site, previous_site)
    if report.count == 1 or report.last_block != core.index:
        report.block_count += 1
        report.last_block = core.index
    if report.count > 1:
        return core.reports.scratch
    report.block = core.index
    report.address = address
    report.current_access.op = op
    report.current_access.pipe = core.instruction.pipe
    report.previous_access.op = previous_op
    report.buffer = find_buffer(core, address)
    return report


@exported
@cold
def report_related_fault(
    core: Core, fault: int, address: int, previous_site: int, previous_op: int, value: int
) -> Report:
    """Count a fault of the current instruction that also involves the instruction at `previous_site`."""
    record = struct_at(Record, address_of(core))
    report = report_fault_at(core, fault, address, record.site, record.op, previous_site, previous_op)
    report.values[0] = value
    return report


@exported
@cold
def report_fault(core: Core, fault: int, address: int, first_value: int, second_value: int, third_value: int) -> Report:
    """Count a fault of the current instruction. Pass 0 for each value that the fault does not use."""
    report = report_related_fault(core, fault, address, 0, 0, first_value)
    report.values[1] = second_value
    report.values[2] = third_value
    return report


@exported
@cold
def report_fatal(core: Core, fault: int, address: int, first_value: int, second_value: int, third_value: int) -> Report:
    """Count a fault like `report_fault`, and stop the core. A stopped core reports no further fatal faults."""
    if core.stopped:
        return core.reports.scratch
    core.stopped = 1
    return report_fault(core, fault, address, first_value, second_value, third_value)
