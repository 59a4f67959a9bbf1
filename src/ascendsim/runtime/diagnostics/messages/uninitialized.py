"""Messages about the use of uninitialized data."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings import FieldValue
from ascendsim.findings.message import Message
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()

_INITIALIZE_HINT = (
    "initialize those bytes or exclude them; check the counts, masks and strides of the calls that write them."
)
_COPY = "{instruction} copies {size_bytes} uninitialized bytes from {buffer} to "


def _describe_use(report: DecodedReport, identifier: str, text: str, hint: str, **fields: FieldValue) -> Message:
    """Return a message that also names the origin, which is the instruction that first read the uninitialized data."""
    has_origin = report.raw.previous_access.site != 0
    return Message(
        identifier,
        text,
        hint,
        note="",
        related_note="origin: reads uninitialized bytes of {origin_buffer}",
        instruction=report.instruction,
        buffer=report.buffer,
        offset=report.offset,
        origin_instruction=report.previous_instruction if has_origin else "",
        origin_buffer=report.origin_buffer if has_origin else "",
        **fields,
    )


@FAULTS.register(Fault.UNINITIALIZED_OUTPUT)
def describe_uninitialized_output(report: DecodedReport, size_bytes: int) -> Message:
    text = _COPY + "global memory (from byte {offset})"
    return _describe_use(report, "uninitialized-output", text, _INITIALIZE_HINT, size_bytes=size_bytes)


@FAULTS.register(Fault.UNINITIALIZED_WORKSPACE_DATA)
def describe_uninitialized_workspace_data(report: DecodedReport, size_bytes: int) -> Message:
    text = _COPY + "the workspace"
    hint = (
        "this is harmless if the bytes are padding. Their later use is checked only if the host did not initialize "
        "the workspace."
    )
    return _describe_use(report, "uninitialized-workspace-data", text, hint, size_bytes=size_bytes)


@FAULTS.register(Fault.UNINITIALIZED_BLOCK_TAIL)
def describe_uninitialized_block_tail(report: DecodedReport, size_bytes: int) -> Message:
    text = _COPY + "global memory: the end of a 32-byte data block"
    hint = "if that part of the output is used, copy the exact length with DataCopyPad."
    return _describe_use(report, "uninitialized-block-tail", text, hint, size_bytes=size_bytes)


@FAULTS.register(Fault.UNINITIALIZED_FRACTAL_PADDING)
def describe_uninitialized_fractal_padding(report: DecodedReport, size_bytes: int) -> Message:
    text = _COPY + "global memory: the padding of the last fractals"
    hint = (
        "if that part of the output is used, pass the exact `mSize` and `nSize`, or initialize the padding of the "
        "Mmad operands."
    )
    return _describe_use(report, "uninitialized-fractal-padding", text, hint, size_bytes=size_bytes)


@FAULTS.register(Fault.UNINITIALIZED_SCALAR)
def describe_uninitialized_scalar(report: DecodedReport) -> Message:
    text = "{instruction} reads uninitialized bytes of {buffer} (near byte {offset})"
    return _describe_use(report, "uninitialized-scalar", text, _INITIALIZE_HINT)


@FAULTS.register(Fault.UNINITIALIZED_ADDRESS)
def describe_uninitialized_address(report: DecodedReport) -> Message:
    text = "{instruction} uses uninitialized bytes of {buffer} as an address or control value (near byte {offset})"
    return _describe_use(report, "uninitialized-address", text, _INITIALIZE_HINT)


@FAULTS.register(Fault.UNINITIALIZED_ATOMIC_DESTINATION)
def describe_uninitialized_atomic_destination(report: DecodedReport, offset: int) -> Message:
    return Message(
        "uninitialized-atomic-destination",
        "{instruction} performs an atomic operation on byte {offset} of {buffer}, which is uninitialized",
        "initialize the output first: call aclrtMemset, or InitOutput followed by SyncAll.",
        instruction=report.instruction,
        offset=offset,
        buffer=report.buffer,
    )
