"""Messages about accesses outside a buffer, a local memory or a global memory allocation."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings import FieldValue
from ascendsim.findings.message import Message
from ascendsim.runtime.diagnostics.classification import is_unused_l0_overrun
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport, get_access_type
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()

_LOCAL_RANGE = "{instruction} {access_type}s bytes {start_offset} to {end_offset} of {buffer}"
_GLOBAL_RANGE = (
    "{instruction} on {core} {access_type}s bytes {start_offset} to {end_offset} of {buffer}, which has "
    "{allocation_bytes} B"
)


def _get_local_range_fields(report: DecodedReport, operand_offset: int, buffer_start: int) -> dict[str, FieldValue]:
    span = report.raw.current_access.span
    return {
        "instruction": report.instruction,
        "operand": report.get_operand_name(operand_offset),
        "access_type": report.access_type,
        "memory": report.memory,
        "buffer": report.buffer,
        "start_offset": span.start - buffer_start,
        "end_offset": span.end - buffer_start,
    }


def _describe_overrun(
    report: DecodedReport, identifier: str, hint: str, operand_offset: int, buffer_start: int, buffer_bytes: int
) -> Message:
    span = report.raw.current_access.span
    text = _LOCAL_RANGE + ", which has {buffer_bytes} B: "
    if span.start < buffer_start:
        overrun_bytes = buffer_start - span.start
        text += "{overrun_bytes} B before its start"
    else:
        overrun_bytes = span.end - buffer_start - buffer_bytes
        text += "{overrun_bytes} B past its end"
    adjacent_buffer = ""
    if report.raw.related_buffer.size:
        adjacent_buffer = report.get_buffer_name(report.raw.related_buffer)
        text += ", into {adjacent_buffer}"
    fields = _get_local_range_fields(report, operand_offset, buffer_start)
    fields |= {"buffer_bytes": buffer_bytes, "overrun_bytes": overrun_bytes, "adjacent_buffer": adjacent_buffer}
    return Message(identifier, text, hint, note="", related_note="", **fields)


def _describe_global_range(
    report: DecodedReport, identifier: str, text: str, hint: str, start_offset: int, end_offset: int, use: int
) -> Message:
    return Message(
        identifier,
        text,
        hint,
        instruction=report.instruction,
        core=report.core,
        access_type=get_access_type(use),
        buffer=report.buffer,
        start_offset=start_offset,
        end_offset=end_offset,
        allocation_bytes=report.allocation_bytes,
    )


@FAULTS.register(Fault.LOCAL_MEMORY_OVERRUN)
def describe_local_memory_overrun(
    report: DecodedReport, operand_offset: int, buffer_start: int, memory_bytes: int
) -> Message:
    text = _LOCAL_RANGE + ", outside {memory} ({memory_bytes} B)"
    hint = "check the index, count and strides of `{operand}`."
    fields = _get_local_range_fields(report, operand_offset, buffer_start)
    return Message("local-memory-overrun", text, hint, note="", related_note="", memory_bytes=memory_bytes, **fields)


@FAULTS.register(Fault.BUFFER_OVERRUN)
def describe_buffer_overrun(
    report: DecodedReport, operand_offset: int, buffer_start: int, buffer_bytes: int
) -> Message:
    hint = "increase the buffer size, or check the index, count and strides of `{operand}`."
    if is_unused_l0_overrun(report):
        hint = (
            "the cube unit accesses whole fractals. This is harmless only while no other buffer uses those bytes: "
            "increase the buffer size to a multiple of the fractal size."
        )
    return _describe_overrun(report, "buffer-overrun", hint, operand_offset, buffer_start, buffer_bytes)


@FAULTS.register(Fault.REPEAT_OVERREAD)
def describe_repeat_overread(
    report: DecodedReport, operand_offset: int, buffer_start: int, buffer_bytes: int
) -> Message:
    hint = "this is harmless only if those results are never used; increase the buffer size to a multiple of 256 B."
    return _describe_overrun(report, "repeat-overread", hint, operand_offset, buffer_start, buffer_bytes)


@FAULTS.register(Fault.ALLOCATION_OVERRUN)
def describe_allocation_overrun(report: DecodedReport, start_offset: int, end_offset: int, use: int) -> Message:
    hint = "check the offset and length on this core, especially for the last core and the last tile."
    if start_offset < 0:
        hint = "the offset is negative; if it is a product of 32-bit integers, compute it in 64 bits."
    return _describe_global_range(report, "allocation-overrun", _GLOBAL_RANGE, hint, start_offset, end_offset, use)


@FAULTS.register(Fault.ALLOCATION_PADDING_ACCESS)
def describe_allocation_padding_access(report: DecodedReport, start_offset: int, end_offset: int, use: int) -> Message:
    text = _GLOBAL_RANGE + "; the extra bytes are in the allocator's padding"
    hint = "this fails if the tensor is a view or is allocated from a pool: copy the exact length with DataCopyPad."
    return _describe_global_range(report, "allocation-padding-access", text, hint, start_offset, end_offset, use)


@FAULTS.register(Fault.GATHER_MASK_OVERRUN)
def describe_gather_mask_overrun(report: DecodedReport, overrun_bytes: int) -> Message:
    return Message(
        "gather-mask-overrun",
        "{instruction} processes whole repeats, and therefore writes {overrun_bytes} B past the end of {buffer}",
        "this is harmless only if the overwritten bytes are never used; they are now marked uninitialized. Increase"
        " the buffer size.",
        instruction=report.instruction,
        overrun_bytes=overrun_bytes,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.BRCB_OVERREAD)
def describe_brcb_overread(report: DecodedReport, overrun_bytes: int) -> Message:
    return Message(
        "brcb-overread",
        "{instruction} reads {overrun_bytes} B past the end of {buffer}",
        "this is harmless only if the resulting data blocks are never used; they are now marked uninitialized. Each"
        " repeat reads 8 elements.",
        instruction=report.instruction,
        overrun_bytes=overrun_bytes,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.INVALID_GLOBAL_ADDRESS)
def describe_invalid_global_address(report: DecodedReport, operand_offset: int, address: int) -> Message:
    return Message(
        "invalid-global-address",
        "`{operand}` of {instruction} points to {address:#x}, which is not in a device allocation",
        "pass memory from aclrtMalloc that has not been freed, and check the offset that is added to the pointer.",
        instruction=report.instruction,
        operand=report.get_operand_name(operand_offset),
        address=address,
    )
