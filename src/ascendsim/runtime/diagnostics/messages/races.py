"""Messages about data races between the pipes of one core, and between cores."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.state import INVALID_INDEX, Access
from ascendsim.findings import FieldValue
from ascendsim.findings.message import Message
from ascendsim.isa.enums import HardEvent, Pipe
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()

_QUEUE_FOR_PIPES = {
    frozenset((Pipe.V, Pipe.MTE3)): "a VECOUT queue",
    frozenset((Pipe.MTE2, Pipe.V)): "a VECIN queue",
    frozenset((Pipe.MTE2, Pipe.MTE3)): "a TQueBind",
}


def _get_size_bytes(access: Access) -> int:
    return access.span.run_bytes * access.span.run_count * access.span.group_count


def _get_start_offset(report: DecodedReport, access: Access) -> int:
    return access.span.start - report.raw.address + report.offset


def _get_conflict_fields(report: DecodedReport) -> dict[str, FieldValue]:
    """Return the fields of two conflicting accesses. The size of a masked access includes its inactive lanes."""
    return {
        "instruction": report.instruction,
        "access_type": report.access_type,
        "pipe": report.pipe.name,
        "size_bytes": _get_size_bytes(report.raw.current_access),
        "start_offset": _get_start_offset(report, report.raw.current_access),
        "is_masked": report.raw.current_access.span.lane_bits != 0,
        "previous_instruction": report.previous_instruction,
        "previous_access_type": report.previous_access_type,
        "previous_pipe": report.previous_pipe.name,
        "previous_size_bytes": _get_size_bytes(report.raw.previous_access),
        "previous_start_offset": _get_start_offset(report, report.raw.previous_access),
        "previous_is_masked": report.raw.previous_access.span.lane_bits != 0,
        "memory": report.memory,
        "buffer": report.buffer,
        "offset": report.offset,
    }


def _get_access_templates(report: DecodedReport) -> tuple[str, str]:
    """Return the templates that describe the bytes of the current and the previous access."""
    size = "masked lanes" if report.raw.current_access.span.lane_bits else "{size_bytes} B"
    previous_size = "masked lanes" if report.raw.previous_access.span.lane_bits else "{previous_size_bytes} B"
    return (
        "{access_type}s " + size + " of {buffer}, from byte {start_offset}",
        "{previous_access_type}s " + previous_size + " of {buffer}, from byte {previous_start_offset}",
    )


def _select_synchronization(report: DecodedReport) -> str:
    """Return the barrier or the flag pair that orders the two accesses."""
    if report.pipe is report.previous_pipe:
        return f"PipeBarrier<PIPE_{report.pipe.name}>()"
    if report.core_type == "cube" and Pipe.S in (report.pipe, report.previous_pipe):
        return "PipeBarrier<PIPE_ALL>()"
    return f"SetFlag/WaitFlag<HardEvent::{report.previous_pipe.name}_{report.pipe.name}>"


def _select_race_hint(report: DecodedReport) -> str:
    insertion = "{synchronization} between the two calls."
    pipes = (report.previous_pipe, report.pipe)
    buffer = report.raw.buffer
    needs_barrier = report.pipe is report.previous_pipe or (report.core_type == "cube" and Pipe.S in pipes)
    if needs_barrier or not buffer.size or buffer.event == INVALID_INDEX:
        return f"insert {insertion}"
    producer, consumer = (Pipe[name] for name in HardEvent(buffer.event).name.split("_"))
    if pipes == (producer, consumer):
        return f"call EnQue and DeQue on the buffer after the first call, or insert {insertion}"
    if pipes == (consumer, producer):
        return f"call FreeTensor after the first call and AllocTensor before the second, or insert {insertion}"
    queue = _QUEUE_FOR_PIPES.get(frozenset(pipes))
    alternative = f"{queue}, or " if queue else ""
    return f"this queue orders only {producer.name} and {consumer.name}. Use {alternative}{insertion}"


def _describe_pipe_race(report: DecodedReport, identifier: str, qualifier: str = "") -> Message:
    activity = "writing" if report.previous_access_type == "write" else "reading"
    access, previous_access = _get_access_templates(report)
    return Message(
        identifier,
        "{instruction} {access_type}s {memory} bytes that {previous_instruction} may still be " + activity + qualifier,
        _select_race_hint(report),
        "{pipe} pipe, " + access,
        "{previous_pipe} pipe, " + previous_access,
        synchronization=_select_synchronization(report),
        **_get_conflict_fields(report),
    )


def describe_cross_core_conflict(report: DecodedReport, identifier: str, text: str, hint: str) -> Message:
    """Return a message with the fields and notes of two conflicting accesses on different cores."""
    access, previous_access = _get_access_templates(report)
    return Message(
        identifier,
        text,
        hint,
        "{core} " + access,
        "{previous_core} " + previous_access,
        core=report.core,
        previous_core=report.previous_core,
        **_get_conflict_fields(report),
    )


@FAULTS.register(Fault.DATA_RACE)
def describe_data_race(report: DecodedReport) -> Message:
    return _describe_pipe_race(report, "data-race")


@FAULTS.register(Fault.DISTANT_DATA_RACE)
def describe_distant_data_race(report: DecodedReport) -> Message:
    return _describe_pipe_race(report, "distant-data-race", ", although more than 16 instructions separate them")


@FAULTS.register(Fault.WRITE_AFTER_READ)
def describe_write_after_read(report: DecodedReport) -> Message:
    return _describe_pipe_race(report, "write-after-read")


@FAULTS.register(Fault.SCALAR_STORE_RACE)
def describe_scalar_store_race(report: DecodedReport) -> Message:
    return _describe_pipe_race(report, "scalar-store-race", ", although a later vector instruction has finished")


@FAULTS.register(Fault.CROSS_CORE_DATA_RACE)
def describe_cross_core_data_race(report: DecodedReport) -> Message:
    if report.previous_access_type == "write":
        hint = (
            "give each core a separate address range, make both writes atomic, or insert SyncAll between them. If a "
            "length that is rounded up to 32 B reaches the range of the next core, use DataCopyPad."
        )
    else:
        hint = "insert SyncAll, or a cross-core flag on the pipe of the first access, between the two accesses."
    return describe_cross_core_conflict(
        report,
        "cross-core-data-race",
        "{instruction} on {core} writes bytes of {buffer} that {previous_instruction} on {previous_core} "
        "{previous_access_type}s, without synchronization (from byte {offset})",
        hint,
    )
