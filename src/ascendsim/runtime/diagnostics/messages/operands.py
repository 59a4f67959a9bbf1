"""Messages about tensor operands: allocation, memory type, alignment and overlap."""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings.message import Message
from ascendsim.isa.enums import Hardware
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()


@FAULTS.register(Fault.TENSOR_NOT_ALLOCATED)
def describe_tensor_not_allocated(report: DecodedReport, operand_offset: int) -> Message:
    return Message(
        "tensor-not-allocated",
        "`{operand}` of {instruction} is not allocated",
        "call AllocTensor, or InitBuffer and Get, or SetGlobalBuffer with a pointer that is not null.",
        instruction=report.instruction,
        operand=report.get_operand_name(operand_offset),
    )


@FAULTS.register(Fault.ACCUMULATOR_NOT_ALLOCATED)
def describe_accumulator_not_allocated(report: DecodedReport, operand_offset: int) -> Message:
    return Message(
        "accumulator-not-allocated",
        "`{operand}` of {instruction} is not allocated, so its address is undefined; the simulator assumes address "
        "0 of L0C",
        "call AllocTensor, or InitBuffer and Get.",
        instruction=report.instruction,
        operand=report.get_operand_name(operand_offset),
    )


@FAULTS.register(Fault.TENSOR_SIZE_NOT_SET)
def describe_tensor_size_not_set(report: DecodedReport) -> Message:
    return Message(
        "tensor-size-not-set",
        "GetSize is called on a GlobalTensor whose size is not set; the result is undefined on hardware",
        "pass the number of elements to SetGlobalBuffer.",
        instruction=report.instruction,
    )


@FAULTS.register(Fault.READ_ONLY_WRITE)
def describe_read_only_write(report: DecodedReport) -> Message:
    return Message(
        "read-only-write",
        "{instruction} writes {buffer}, which is read-only",
        "pass a writable array.",
        instruction=report.instruction,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.INACCESSIBLE_MEMORY)
def describe_inaccessible_memory(report: DecodedReport, operand_offset: int, memory: int) -> Message:
    if report.core_type == "vector":
        hint = (
            "{memory} is accessible only on a cube core (AIC): declare the kernel __cube__, or declare it "
            "__mix__(1, 2) and use `if ASCEND_IS_AIC`."
        )
    else:
        hint = (
            "UB is accessible only on a vector core (AIV): declare the kernel __mix__(1, 2) and use `if ASCEND_IS_AIV`."
        )
    return Message(
        "inaccessible-memory",
        "`{operand}` of {instruction} is in {memory}, which {instruction} cannot access on a {core_type} core",
        hint,
        instruction=report.instruction,
        memory=Hardware(memory).name,
        operand=report.get_operand_name(operand_offset),
        core_type=report.core_type,
    )


@FAULTS.register(Fault.INVALID_OPERAND_MEMORY)
def describe_invalid_operand_memory(
    report: DecodedReport, operand_offset: int, memory: int, allowed_mask: int
) -> Message:
    return Message(
        "invalid-operand-memory",
        "`{operand}` of {instruction} must be in {expected_memory}, but is in {memory}",
        instruction=report.instruction,
        memory=Hardware(memory).name,
        expected_memory=" or ".join(allowed.name for allowed in Hardware if allowed_mask & (1 << allowed)),
        operand=report.get_operand_name(operand_offset),
    )


@FAULTS.register(Fault.UNSUPPORTED_COPY_PATH)
def describe_unsupported_copy_path(report: DecodedReport, source: int, destination: int) -> Message:
    return Message(
        "unsupported-copy-path",
        "the simulator does not support {instruction} from {source} to {destination} on a {core_type} core",
        instruction=report.instruction,
        source=Hardware(source).name,
        destination=Hardware(destination).name,
        core_type=report.core_type,
    )


@FAULTS.register(Fault.MISALIGNED_ADDRESS)
def describe_misaligned_address(
    report: DecodedReport, operand_offset: int, start_offset: int, alignment_bytes: int
) -> Message:
    hint = "use offsets and row lengths in {memory} that are multiples of {alignment_bytes} B."
    if report.memory == "UB":
        hint += " DataCopyPad can pad each row during the copy."
    return Message(
        "misaligned-address",
        "`{operand}` of {instruction} must be {alignment_bytes}-byte aligned, but starts at byte {start_offset} of "
        "{buffer}",
        hint,
        instruction=report.instruction,
        memory=report.memory,
        operand=report.get_operand_name(operand_offset),
        alignment_bytes=alignment_bytes,
        start_offset=start_offset,
        buffer=report.buffer,
    )


@FAULTS.register(Fault.MISALIGNED_OFFSET)
def describe_misaligned_offset(report: DecodedReport, alignment_bytes: int) -> Message:
    return Message(
        "misaligned-offset",
        "each offset of {instruction} must be a multiple of {alignment_bytes}, but at least one is not",
        "specify offsets in bytes, not in elements.",
        instruction=report.instruction,
        alignment_bytes=alignment_bytes,
    )


@FAULTS.register(Fault.SIZE_ROUNDED_DOWN)
def describe_size_rounded_down(
    report: DecodedReport, size_bytes: int, processed_bytes: int, alignment_bytes: int
) -> Message:
    return Message(
        "size-rounded-down",
        "the size of {instruction} must be a multiple of {alignment_bytes} B, got {size_bytes} B; only the first "
        "{processed_bytes} B are processed",
        "increase the count to a multiple of {alignment_bytes} B, or copy the exact length with DataCopyPad.",
        instruction=report.instruction,
        alignment_bytes=alignment_bytes,
        size_bytes=size_bytes,
        processed_bytes=processed_bytes,
    )


@FAULTS.register(Fault.PARTIAL_OVERLAP)
def describe_partial_overlap(report: DecodedReport, operand_offset: int) -> Message:
    return Message(
        "partial-overlap",
        "the destination of {instruction} partially overlaps `{operand}` within one repeat, in {buffer}",
        "use the same address and element size for both operands, or use a separate buffer.",
        instruction=report.instruction,
        operand=report.get_operand_name(operand_offset),
        buffer=report.buffer,
    )


@FAULTS.register(Fault.READ_AFTER_WRITE_OVERLAP)
def describe_read_after_write_overlap(report: DecodedReport, operand_offset: int) -> Message:
    return Message(
        "read-after-write-overlap",
        "{instruction} reads bytes of `{operand}` that the same call has already overwritten, in {buffer}",
        "write to a separate buffer, or split the call and insert PipeBarrier<PIPE_V> between the parts.",
        instruction=report.instruction,
        operand=report.get_operand_name(operand_offset),
        buffer=report.buffer,
    )


@FAULTS.register(Fault.ACCUMULATION_IN_SRC0)
def describe_accumulation_in_src0(report: DecodedReport) -> Message:
    return Message(
        "accumulation-in-src0",
        "{instruction} accumulates across repeats in `src0`, but the hardware guarantees this only for `src1`",
        "swap `src0` and `src1`.",
        instruction=report.instruction,
    )


@FAULTS.register(Fault.FORBIDDEN_OVERLAP)
def describe_forbidden_overlap(report: DecodedReport) -> Message:
    return Message(
        "forbidden-overlap",
        "the destination of {instruction} must not overlap a source, but they overlap in {buffer}",
        "write to a separate buffer.",
        instruction=report.instruction,
        buffer=report.buffer,
    )
