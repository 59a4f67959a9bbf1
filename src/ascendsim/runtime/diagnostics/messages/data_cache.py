"""Messages about the coherence of the scalar unit's data cache."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings.message import Message
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.message_table import MessageTable
from ascendsim.runtime.diagnostics.messages.races import describe_cross_core_conflict

FAULTS = MessageTable[Fault]()


@FAULTS.register(Fault.FALSE_SHARING)
def describe_false_sharing(report: DecodedReport) -> Message:
    return describe_cross_core_conflict(
        report,
        "false-sharing",
        "{core} and {previous_core} write different bytes of one 64-byte cache line of {buffer} (at byte {offset}), "
        "but the writeback of a scalar store overwrites the whole line",
        "give each core separate 64-byte cache lines, or write the values to UB and copy them with DataCopyPad.",
    )


@FAULTS.register(Fault.UNFLUSHED_STORE)
def describe_unflushed_store(report: DecodedReport) -> Message:
    return describe_cross_core_conflict(
        report,
        "unflushed-store",
        "a scalar store to byte {offset} of {buffer} is still in the data cache when another core accesses that byte",
        "call DataCacheCleanAndInvalid on the cache line after the store and before the synchronization; SyncAll and "
        "cross-core flags do not flush the data cache.",
    )


@FAULTS.register(Fault.STALE_READ_ACROSS_CORES)
def describe_stale_read_across_cores(report: DecodedReport) -> Message:
    return describe_cross_core_conflict(
        report,
        "stale-read-across-cores",
        "{previous_instruction} on {previous_core} reads a stale cached value of byte {offset} of {buffer}: {core} "
        "wrote that byte after it was cached",
        "call DataCacheCleanAndInvalid on the cache line before the read.",
    )


@FAULTS.register(Fault.STALE_READ_AFTER_COPY)
def describe_stale_read_after_copy(report: DecodedReport) -> Message:
    return Message(
        "stale-read-after-copy",
        "{instruction} reads a stale cached value of byte {offset} of {buffer}: {previous_instruction} wrote that "
        "byte after it was cached",
        "copy instructions bypass the data cache: call DataCacheCleanAndInvalid on the cache line before the read.",
        note="reads the stale value",
        related_note="writes global memory",
        instruction=report.instruction,
        offset=report.offset,
        buffer=report.buffer,
        previous_instruction=report.previous_instruction,
    )


@FAULTS.register(Fault.COPY_READS_UNFLUSHED_STORE)
def describe_copy_reads_unflushed_store(report: DecodedReport) -> Message:
    return Message(
        "copy-reads-unflushed-store",
        "{instruction} reads bytes of {buffer} whose new value is still in the data cache (cache line at byte "
        "{offset})",
        "copy instructions bypass the data cache: call DataCacheCleanAndInvalid on the cache line between the store"
        " and the copy.",
        note="reads the stale value",
        related_note="writes the data cache",
        instruction=report.instruction,
        buffer=report.buffer,
        offset=report.offset,
    )


@FAULTS.register(Fault.WRITEBACK_OVERWRITES_COPY)
def describe_writeback_overwrites_copy(report: DecodedReport) -> Message:
    return Message(
        "writeback-overwrites-copy",
        "the writeback of a dirty cache line of {buffer} (at byte {offset}) will overwrite the result of a copy",
        "call DataCacheCleanAndInvalid on the cache line between the two calls.",
        instruction=report.instruction,
        buffer=report.buffer,
        offset=report.offset,
    )
