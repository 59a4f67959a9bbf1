"""Elementwise instructions. All share one handler, which calls the element loop for their semantics and types."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.operand_overlap import is_same_stream, may_repeats_overlap, resolve_operand_overlap
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes
from ascendsim.engine.checker.spans import bounds_overlap
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_OFFSET, AccessType, Core, LoopArguments, OperandStream
from ascendsim.engine.vector.contiguous_fast_path import can_use_fast_path, run_fast_path
from ascendsim.engine.vector.lanes import (
    BLOCK_BITS,
    advance_to_tail,
    begin_vector_instruction,
    check_lane_access,
    clear_stream,
    count_span_lanes,
    get_lanes_per_repeat,
    get_mask_counter,
    is_contiguous,
    run_element_loop,
    set_prefix_mask,
)
from ascendsim.engine.vector.masked_merge import run_masked_merge, should_use_masked_merge
from ascendsim.isa.enums import MaskMode, Register
from ascendsim.isa.records import DATA_BLOCK_BYTES, Operand, VectorRecord
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import load16, store16

EVEN_LANES = 0x5555555555555555


@exported
def begin_elementwise(core: Core, record: VectorRecord, source_count: int, writes_lanes: bool) -> None:
    """Begin the instruction and set its shape. `writes_lanes` is false if the result is a bit mask, as in Compare."""
    variant = core.variant
    lanes_per_repeat = get_lanes_per_repeat(max(variant.dst_bits, variant.src_bits))
    contiguous = not writes_lanes or is_contiguous(record, record.dst, variant.dst_bits, lanes_per_repeat)
    if source_count > 0:
        contiguous &= is_contiguous(record, record.src0, variant.src_bits, lanes_per_repeat)
    if source_count > 1:
        contiguous &= is_contiguous(record, record.src1, variant.src_bits, lanes_per_repeat)
    begin_vector_instruction(core, record, lanes_per_repeat, contiguous)
    clear_stream(core.instruction.a)
    clear_stream(core.instruction.b)
    clear_stream(core.instruction.c)
    core.instruction.loop_arguments.scalar = record.value
    core.instruction.loop_arguments.scale = core.state.registers[Register.DEQ_SCALE]


@always_inline
def check_sources(core: Core, record: VectorRecord, source_count: int) -> None:
    """Check the reads of the first `source_count` source operands."""
    if source_count > 0:
        check_lane_access(core, record.src0, core.instruction.a, core.variant.src_bits, AccessType.READ)
    if source_count > 1:
        check_lane_access(core, record.src1, core.instruction.b, core.variant.src_bits, AccessType.READ)


@always_inline
def _check_source_overlap(core: Core, tensor: Operand, source: OperandStream, index: int) -> None:
    """Resolve or report an overlap of the destination with `source`, which is operand `index`."""
    instruction = core.instruction
    in_place = (
        is_same_stream(instruction.dst, source, instruction.shape.repeat_count) and not instruction.runs_by_repeat
    )
    if not in_place and bounds_overlap(instruction.spans[index], instruction.spans[instruction.span_count - 1]):
        resolve_operand_overlap(core, tensor, source, index)


@always_inline
def _run_pass(core: Core, element_loop: int, shadow_offset: int) -> None:
    if should_use_masked_merge(core):
        run_masked_merge(core, element_loop, shadow_offset)
    else:
        run_element_loop(core, element_loop, shadow_offset)


@exported
def compute_destination(core: Core, record: VectorRecord, source_count: int) -> None:
    """Check the write to the destination, then run the shadow pass and the value pass. The sources are checked."""
    variant = core.variant
    dst = core.instruction.dst
    if variant.reads_dst:
        check_lane_access(core, record.dst, dst, variant.dst_bits, AccessType.READ)
    check_lane_access(core, record.dst, dst, variant.dst_bits, AccessType.WRITE)
    if (
        dst.block_stride == 0
        and core.instruction.spans[core.instruction.span_count - 1].run_bytes == DATA_BLOCK_BYTES
        and core.instruction.shape.prefix_count * dst.bits != BLOCK_BITS
    ):
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.ZERO_BLOCK_STRIDE, 0, 0)
    if core.stopped:
        return
    core.instruction.runs_by_repeat = may_repeats_overlap(core, dst)
    pass_count = begin_passes(core)
    if source_count > 0:
        _check_source_overlap(core, record.src0, core.instruction.a, 0)
    if source_count > 1:
        _check_source_overlap(core, record.src1, core.instruction.b, 1)
    if pass_count > 1:
        core.instruction.loop_arguments.scalar = 0
        _run_pass(core, variant.shadow_loop, SHADOW_OFFSET)
        core.instruction.loop_arguments.scalar = record.value
    _run_pass(core, variant.element_loop, 0)
    end_passes(core)


@cold
def _require_whole_bytes(core: Core) -> None:
    """Report a mask that selects only one of the two int4 lanes in a byte."""
    shape = core.instruction.shape
    # An even bit is set where the two lanes of a byte differ in the mask.
    split_bytes = (shape.mask_low ^ shape.mask_low >> 1) | (shape.mask_high ^ shape.mask_high >> 1)
    if (shape.prefix_count | shape.tail_count) & 1 or (
        shape.prefix_count == 0 and shape.repeat_count > 0 and split_bytes & EVEN_LANES != 0
    ):
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.ODD_INT4_COUNT, 0, 0)


@always_inline
def _compute_all_repeats(core: Core, record: VectorRecord, source_count: int) -> None:
    """Compute the whole repeats, then the partial repeat of counter mode, if there is one."""
    while core.instruction.shape.repeat_count > 0 and core.stopped == 0:
        check_sources(core, record, source_count)
        compute_destination(core, record, source_count)
        advance_to_tail(core)


@exported
def execute_elementwise(core: Core, record: VectorRecord) -> None:
    """Execute any instruction that computes each result from the same lane of its sources."""
    variant = core.variant
    has_int4 = variant.dst_bits == 4 or variant.src_bits == 4
    if not has_int4 and can_use_fast_path(core, record):
        run_fast_path(core, record)
        return
    begin_elementwise(core, record, variant.source_count, True)
    if has_int4:
        _require_whole_bytes(core)
    _compute_all_repeats(core, record, variant.source_count)


@exported
def propagate_and_shadow(rows: LoopArguments, _: int) -> None:
    """Run the shadow pass of And, in which an initialized zero bit masks an uninitialized bit.

    It reads the values of the sources, so it must run before the value pass overwrites them.
    """
    for row in range(rows.row_count):
        a = rows.a + row * rows.a_stride
        b = rows.b + row * rows.b_stride
        for i in range(rows.element_count):
            shadow_a = load16(a, i)
            shadow_b = load16(b, i)
            may_be_one = (shadow_a | load16(a - SHADOW_OFFSET, i)) & (shadow_b | load16(b - SHADOW_OFFSET, i))
            store16(rows.dst + row * rows.dst_stride, i, (shadow_a | shadow_b) & may_be_one)


@exported
def execute_shift(core: Core, record: VectorRecord) -> None:
    """Execute ShiftLeft or ShiftRight, whose shift must not exceed the element width."""
    if record.value > core.variant.dst_bits:
        report_fatal(
            core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.SHIFT_TOO_LARGE, record.value, core.variant.dst_bits
        )
    else:
        execute_elementwise(core, record)


@exported
def execute_copy(core: Core, record: VectorRecord) -> None:
    """Execute Copy. In counter mode its mask is the length of each repeat, and the repeat count still applies."""
    begin_elementwise(core, record, 1, True)
    if core.state.registers[Register.MASK_MODE] == MaskMode.COUNTER:
        count = get_mask_counter(core)
        dst = record.dst
        src = record.src0
        head_count = count_span_lanes(core.instruction.shape, count, dst.block_stride != 1 or src.block_stride != 1)
        set_prefix_mask(core.instruction.shape, head_count, record.repeats)
        _compute_all_repeats(core, record, 1)
        head_bytes = head_count * core.variant.dst_bits >> 3
        dst.address += head_bytes * dst.block_stride
        src.address += head_bytes * src.block_stride
        set_prefix_mask(core.instruction.shape, count - head_count, record.repeats)
    _compute_all_repeats(core, record, 1)
