"""Messages about parameter values that are invalid, or that the simulator does not support."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.findings import FieldValue
from ascendsim.findings.message import Message
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.message_table import MessageTable

FAULTS = MessageTable[Fault]()
RULES = MessageTable[Rule]()

_BIT_FIELD_MAXIMUMS = (0xFF, 0xFFF, 0xFFFF)


@FAULTS.register(Fault.PARAMETER_OUT_OF_RANGE)
def describe_parameter_out_of_range(report: DecodedReport, word_index: int, value: int) -> Message:
    parameter = report.get_limited_parameter(word_index)
    assert parameter.limit is not None
    minimum, maximum = parameter.limit
    text = "`{parameter}` of {instruction} must be from {minimum} to {maximum}, got {value}"
    fields: dict[str, FieldValue] = {
        "instruction": report.instruction,
        "parameter": parameter.name,
        "value": value,
        "minimum": minimum,
        "maximum": maximum,
    }
    if minimum == 0 and maximum in _BIT_FIELD_MAXIMUMS:
        text += "; the hardware would truncate it to {truncated_value}"
        fields["truncated_value"] = value & maximum
    hint = "split the call into several calls whose values are in range."
    return Message("parameter-out-of-range", text, hint, note="", related_note="", **fields)


@FAULTS.register(Fault.MASK_TOO_LONG)
def describe_mask_too_long(report: DecodedReport, mask: int, max_mask: int) -> Message:
    return Message(
        "mask-too-long",
        "`mask` of {instruction} must be at most {max_mask}, got {mask}; each repeat processes only {max_mask} "
        "elements",
        "use more repeats, or the overload that takes an element count.",
        instruction=report.instruction,
        max_mask=max_mask,
        mask=mask,
    )


@FAULTS.register(Fault.PROFILE_TOO_LONG)
def describe_profile_too_long(report: DecodedReport, max_instruction_count: int) -> Message:
    return Message(
        "profile-too-long",
        "the launch is too long to profile: the maximum is {max_instruction_count:,} instructions",
        "profile a smaller shape, or run this shape without profiling.",
        instruction=report.instruction,
        max_instruction_count=max_instruction_count,
    )


@RULES.register(Rule.ZERO_BLOCK_STRIDE)
def describe_zero_block_stride(report: DecodedReport) -> Message:
    return Message(
        "zero-block-stride",
        "`dstBlkStride` of {instruction} must not be 0; the result is undefined",
        instruction=report.instruction,
    )


@RULES.register(Rule.ODD_INT4_COUNT)
def describe_odd_int4_count(report: DecodedReport) -> Message:
    return Message(
        "odd-int4-count",
        "the count or mask of {instruction} must select both int4 elements of each byte",
        instruction=report.instruction,
    )


@RULES.register(Rule.INVALID_SELECT_MODE)
def describe_invalid_select_mode(report: DecodedReport) -> Message:
    return Message(
        "invalid-select-mode",
        "`src1` of {instruction} must be a scalar in VSEL_TENSOR_SCALAR_MODE, and a tensor in the other modes",
        instruction=report.instruction,
    )


@RULES.register(Rule.INVALID_VALID_BIT)
def describe_invalid_valid_bit(report: DecodedReport, value: int) -> Message:
    return Message(
        "invalid-valid-bit",
        "`validBit` of {instruction} must be 3, 7 or 15, got {value}",
        instruction=report.instruction,
        value=value,
    )


@RULES.register(Rule.INVALID_SLICE)
def describe_invalid_slice(report: DecodedReport, dimension: int) -> Message:
    return Message(
        "invalid-slice",
        "the source and destination SliceInfo of {instruction} are invalid or do not match in dimension {dimension}",
        instruction=report.instruction,
        dimension=dimension,
    )


@RULES.register(Rule.INVALID_PADDING)
def describe_invalid_padding(report: DecodedReport, left_bytes: int, right_bytes: int) -> Message:
    return Message(
        "invalid-padding",
        "`leftPadding` and `rightPadding` of {instruction} must each be at most 32 B, and `paddingValue` must be 0 "
        "for 64-bit types; got {left_bytes} B on the left and {right_bytes} B on the right",
        instruction=report.instruction,
        left_bytes=left_bytes,
        right_bytes=right_bytes,
    )


@RULES.register(Rule.INVALID_D_VALUE)
def describe_invalid_d_value(report: DecodedReport, value: int) -> Message:
    return Message(
        "invalid-d-value",
        "`dValue` of {instruction} must be a multiple of 16, got {value}",
        instruction=report.instruction,
        value=value,
    )


@RULES.register(Rule.INVALID_PLANE_SIZE)
def describe_invalid_plane_size(report: DecodedReport, value: int) -> Message:
    return Message(
        "invalid-plane-size",
        "`hSize` * `wSize` of {instruction} must be at most 4095 and fill whole 32-byte data blocks, got {value}",
        instruction=report.instruction,
        value=value,
    )


@RULES.register(Rule.INVALID_TRANSPOSE_TYPE)
def describe_invalid_transpose_type(report: DecodedReport, value: int) -> Message:
    return Message(
        "invalid-transpose-type",
        "{instruction} does not support `transposeType` {value} for this element type on this chip",
        instruction=report.instruction,
        value=value,
    )


@RULES.register(Rule.UNSUPPORTED_PARTIAL_REPEAT)
def describe_unsupported_partial_repeat(report: DecodedReport, tail_count: int) -> Message:
    return Message(
        "unsupported-partial-repeat",
        "the simulator does not support {instruction} with strides and a count that ends inside a data block or "
        "repeat ({tail_count} remaining elements)",
        instruction=report.instruction,
        tail_count=tail_count,
    )


@RULES.register(Rule.UNSUPPORTED_REPEAT_COUNT)
def describe_unsupported_repeat_count(report: DecodedReport, repeat_count: int) -> Message:
    return Message(
        "unsupported-repeat-count",
        "the simulator does not support {instruction} with {repeat_count} repeats of this size",
        instruction=report.instruction,
        repeat_count=repeat_count,
    )


@RULES.register(Rule.SIGN_MODE_MISMATCH)
def describe_sign_mode_mismatch(report: DecodedReport) -> Message:
    return Message(
        "sign-mode-mismatch",
        "the signedness of the destination of {instruction} must match `signMode` of SetDeqScale",
        instruction=report.instruction,
    )


@RULES.register(Rule.SHIFT_TOO_LARGE)
def describe_shift_too_large(report: DecodedReport, shift_bits: int, element_bits: int) -> Message:
    return Message(
        "shift-too-large",
        "the shift of {instruction} must be at most the element width of {element_bits} bits, got {shift_bits}",
        instruction=report.instruction,
        element_bits=element_bits,
        shift_bits=shift_bits,
    )


@RULES.register(Rule.INVALID_LOAD2D_TRANSPOSE)
def describe_invalid_load2d_transpose(report: DecodedReport) -> Message:
    return Message(
        "invalid-load2d-transpose",
        "`ifTranspose` of {instruction} is valid only for 16-bit types with a source in L1",
        "use LoadDataWithTranspose for other types.",
        instruction=report.instruction,
    )


@RULES.register(Rule.INVALID_LOAD3D_TRANSPOSE)
def describe_invalid_load3d_transpose(report: DecodedReport) -> Message:
    return Message(
        "invalid-load3d-transpose",
        "the 3D form of {instruction} cannot transpose int8 or int4; a load to L0B always transposes",
        instruction=report.instruction,
    )


@RULES.register(Rule.INVALID_K_START)
def describe_invalid_k_start(report: DecodedReport, value: int, multiple: int) -> Message:
    return Message(
        "invalid-k-start",
        "`kStartPt` of {instruction} must be a multiple of {multiple}, got {value}",
        instruction=report.instruction,
        multiple=multiple,
        value=value,
    )


@RULES.register(Rule.UNSUPPORTED_CHANNEL_SIZE)
def describe_unsupported_channel_size(report: DecodedReport, channel_size: int, multiple: int) -> Message:
    return Message(
        "unsupported-channel-size",
        "the simulator does not support {instruction} with `enSmallK`, or with a `channelSize` that is not a "
        "multiple of {multiple}; `channelSize` is {channel_size}",
        instruction=report.instruction,
        multiple=multiple,
        channel_size=channel_size,
    )


@RULES.register(Rule.UNSUPPORTED_LOAD_REPEAT)
def describe_unsupported_load_repeat(report: DecodedReport, value: int) -> Message:
    return Message(
        "unsupported-load-repeat",
        "the simulator supports {instruction} only with `repeatTime` 1, got {value}",
        instruction=report.instruction,
        value=value,
    )


@RULES.register(Rule.INVALID_UNIT_FLAG)
def describe_invalid_unit_flag(report: DecodedReport, value: int) -> Message:
    return Message(
        "invalid-unit-flag",
        "`unitFlag` of {instruction} must be 0, 2 or 3, got {value}",
        instruction=report.instruction,
        value=value,
    )


@RULES.register(Rule.INVALID_CHANNEL_SPLIT)
def describe_invalid_channel_split(report: DecodedReport) -> Message:
    return Message(
        "invalid-channel-split",
        "`isChannelSplit` of {instruction} is valid only for a float destination in the NZ format",
        instruction=report.instruction,
    )


@RULES.register(Rule.INVALID_N_SIZE)
def describe_invalid_n_size(report: DecodedReport, value: int, multiple: int) -> Message:
    return Message(
        "invalid-n-size",
        "`nSize` of {instruction} must be a multiple of {multiple} for the NZ format, got {value}",
        instruction=report.instruction,
        multiple=multiple,
        value=value,
    )


@RULES.register(Rule.FIXPIPE_EXCEEDS_L0C)
def describe_fixpipe_exceeds_l0c(report: DecodedReport, row_count: int, column_count: int) -> Message:
    return Message(
        "fixpipe-exceeds-l0c",
        "`mSize` x `nSize` of {instruction} must fit in L0C, got {row_count} x {column_count}",
        instruction=report.instruction,
        row_count=row_count,
        column_count=column_count,
    )


@RULES.register(Rule.MISSING_QUANTIZATION_SCALES)
def describe_missing_quantization_scales(report: DecodedReport) -> Message:
    return Message(
        "missing-quantization-scales",
        "{instruction} uses per-channel quantization, but no scale tensor is set",
        "pass `cbufWorkspace`, or call SetFixPipeConfig first.",
        instruction=report.instruction,
    )


@RULES.register(Rule.MISSING_NZ2ND_CONFIG)
def describe_missing_nz2nd_config(report: DecodedReport) -> Message:
    return Message(
        "missing-nz2nd-config",
        "`nz2ndEn` of {instruction} is true, but SetFixpipeNz2ndFlag has not been called",
        instruction=report.instruction,
    )


@RULES.register(Rule.REQUIRES_NEWER_CHIP)
def describe_requires_newer_chip(report: DecodedReport) -> Message:
    return Message(
        "requires-newer-chip",
        "this overload of {instruction} is available only on newer chips",
        instruction=report.instruction,
    )


@RULES.register(Rule.REQUIRES_VECTOR_CORE)
def describe_requires_vector_core(report: DecodedReport) -> Message:
    return Message(
        "requires-vector-core",
        "{instruction} writes global memory through UB, so it has no effect on a cube core",
        instruction=report.instruction,
    )


@RULES.register(Rule.UNSUPPORTED_CUBE_SATURATION)
def describe_unsupported_cube_saturation(report: DecodedReport) -> Message:
    return Message(
        "unsupported-cube-saturation",
        "the simulator does not support {instruction} with floating-point saturation enabled",
        instruction=report.instruction,
    )
