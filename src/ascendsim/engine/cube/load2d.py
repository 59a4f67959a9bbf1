"""Loads of whole fractals into L1, L0A and L0B, fills of those memories, and the conversion of a half bias to float."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, get_pass_offset
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.codegen.element_math import decode_half
from ascendsim.engine.cube.fractal_transpose import count_fractals_per_square, transpose_square
from ascendsim.engine.cube.operand_checks import (
    IN_BIAS,
    IN_GM,
    IN_L0A,
    IN_L0B,
    IN_L1,
    get_operand_memory,
    require_memory,
)
from ascendsim.engine.dma.data_copy import copy_rows, load_rows, reset_operands
from ascendsim.engine.memory.local_memory import (
    check_local_access,
    check_local_rows,
    get_next_span,
    require_initialized,
)
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_OFFSET, SPARSE_INDEXES_OFFSET, AccessType, Core
from ascendsim.isa.cube import FRACTAL_BYTES, Load2DRecord
from ascendsim.isa.data_copy import BIAS_BLOCK_BYTES, CopyRecord
from ascendsim.isa.enums import Hardware, Pipe, TPosition
from ascendsim.isa.records import DATA_BLOCK_BYTES, Operand, Record
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import bits_of_float, load16, store32


@always_inline
def _get_unit_size(core: Core, tensor: Operand) -> int:
    """Return the unit of alignment and lengths in the memory of `tensor`, in bytes."""
    return DATA_BLOCK_BYTES if get_operand_memory(core, tensor) == Hardware.L1 else FRACTAL_BYTES


def _load_from_global(core: Core, record: Load2DRecord) -> None:
    """Load fractals from global memory. A span has no negative stride, so descending repeats are separate transfers."""
    src_stride = record.src_stride * FRACTAL_BYTES
    dst_stride = (1 + record.dst_gap) * FRACTAL_BYTES
    transfer_count = record.repeats if record.is_descending else 1
    fractal_count = 1 if record.is_descending else record.repeats
    record.src0.address += record.start_index * FRACTAL_BYTES
    for _ in range(transfer_count):
        reset_operands(core)
        destination = check_local_rows(
            core,
            record.dst,
            AccessType.WRITE,
            _get_unit_size(core, record.dst),
            FRACTAL_BYTES,
            fractal_count,
            dst_stride,
        )
        if core.stopped == 0:
            load_rows(core, destination, record.src0, FRACTAL_BYTES, fractal_count, dst_stride, src_stride)
        end_passes(core)
        record.dst.address += dst_stride
        record.src0.address -= src_stride


def _load_from_l1(core: Core, record: Load2DRecord, fractal_count: int, transpose_bits: int) -> None:
    """Load `fractal_count` fractals per repeat from L1.

    Unless `transpose_bits` is 0, transpose them as one square matrix of elements of that width.
    """
    size = fractal_count * FRACTAL_BYTES
    dst_stride = (1 + record.dst_gap) * FRACTAL_BYTES
    fractal_stride = (1 + record.fractal_gap) * FRACTAL_BYTES
    src_stride = record.src_stride * size
    first_offset = (record.repeats - 1) * src_stride if record.is_descending else 0
    record.src0.address += record.start_index * size - first_offset
    source = (
        check_local_rows(core, record.src0, AccessType.READ, DATA_BLOCK_BYTES, size, record.repeats, src_stride)
        + first_offset
    )
    set_run(get_next_span(core), record.dst.address, FRACTAL_BYTES)
    repeat_span(get_next_span(core), fractal_count, fractal_stride)
    repeat_span(get_next_span(core), record.repeats, dst_stride)
    destination = check_local_access(core, record.dst, AccessType.WRITE, FRACTAL_BYTES)
    if core.stopped:
        return
    src_stride = -src_stride if record.is_descending else src_stride
    pass_count = begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        if transpose_bits == 0:
            copy_rows(
                destination + shadow_offset,
                source + shadow_offset,
                FRACTAL_BYTES,
                record.repeats,
                dst_stride,
                src_stride,
            )
        else:
            for step in range(record.repeats):
                transpose_square(
                    destination + shadow_offset + step * dst_stride,
                    source + shadow_offset + step * src_stride,
                    fractal_stride,
                    transpose_bits,
                )
    end_passes(core)


@exported
def execute_load2d(core: Core, record: Load2DRecord) -> None:
    """Execute LoadData with LoadData2DParams."""
    is_global = record.src0.position == TPosition.GM
    bits = core.variant.dst_bits
    require_memory(core, record.src0, IN_GM | IN_L1)
    require_memory(core, record.dst, IN_L0A | IN_L0B | (IN_L1 if is_global else 0))
    if record.transposes and (is_global or bits != 16):
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_LOAD2D_TRANSPOSE, 0, 0)
    if core.stopped or record.repeats == 0:
        return
    begin_instruction(core, Pipe.MTE2 if is_global else Pipe.MTE1)
    if is_global:
        _load_from_global(core, record)
    else:
        record.fractal_gap = 0
        _load_from_l1(core, record, 1, bits if record.transposes else 0)


@exported
def reject_later_architecture(core: Core, record: Record) -> None:
    """Report a LoadData overload that only later architectures support."""
    report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.REQUIRES_NEWER_CHIP, 0, 0)


@exported
def execute_load_with_transpose(core: Core, record: Load2DRecord) -> None:
    """Execute LoadDataWithTranspose."""
    bits = core.variant.dst_bits
    require_memory(core, record.src0, IN_L1)
    require_memory(core, record.dst, IN_L0B if bits == 4 else IN_L0A | IN_L0B)
    if core.stopped == 0 and record.repeats != 0:
        begin_instruction(core, Pipe.MTE1)
        _load_from_l1(core, record, count_fractals_per_square(bits), bits)


@exported
def execute_sparse_load(core: Core, record: Load2DRecord) -> None:
    """Execute LoadDataWithSparse. B holds two of every four values, and src1 has a 2-bit index for each."""
    require_memory(core, record.src0, IN_L1)
    require_memory(core, record.src1, IN_L1)
    require_memory(core, record.dst, IN_L0B)
    if core.stopped or record.repeats == 0:
        return
    begin_instruction(core, Pipe.MTE1)
    size = record.repeats * FRACTAL_BYTES // 4
    record.src1.address += record.start_index * FRACTAL_BYTES // 4
    indexes = check_local_rows(core, record.src1, AccessType.READ, DATA_BLOCK_BYTES, size, 1, 0)
    require_initialized(core, Fault.UNINITIALIZED_ADDRESS)
    record.src_stride = 1
    record.dst_gap = 0
    record.fractal_gap = 0
    record.is_descending = 0
    _load_from_l1(core, record, 1, 0)
    if core.stopped == 0:
        copy_rows(core.arena + SPARSE_INDEXES_OFFSET + record.dst.address // 4, indexes, size, 1, 0, 0)


@exported
def execute_fill(core: Core, record: CopyRecord) -> None:
    """Execute Fill in L1, L0A or L0B."""
    require_memory(core, record.dst, IN_L1 | IN_L0A | IN_L0B)
    if core.stopped or record.rows == 0 or record.length == 0:
        return
    unit_bytes = _get_unit_size(core, record.dst)
    size = record.length * unit_bytes
    stride = (record.length + record.dst_gap) * unit_bytes
    word = record.value if core.variant.dst_bits == 32 else (record.value & 0xFFFF) * 0x10001
    begin_instruction(core, Pipe.MTE2 if unit_bytes == DATA_BLOCK_BYTES else Pipe.MTE1)
    destination = check_local_rows(core, record.dst, AccessType.WRITE, unit_bytes, size, record.rows, stride)
    for row in range(0 if core.stopped else record.rows):
        for index in range(size >> 2):
            store32(destination + row * stride, index, word)
    end_passes(core)


@exported
def execute_bias_conversion(core: Core, record: CopyRecord) -> None:
    """Execute DataCopy from half in L1 to float in the bias table."""
    require_memory(core, record.src0, IN_L1)
    require_memory(core, record.dst, IN_BIAS)
    if core.stopped or record.rows == 0 or record.length == 0:
        return
    size = record.length * BIAS_BLOCK_BYTES
    src_stride = size + record.src_gap * DATA_BLOCK_BYTES
    dst_stride = 2 * size + record.dst_gap * BIAS_BLOCK_BYTES
    begin_instruction(core, Pipe.MTE1)
    source = check_local_rows(core, record.src0, AccessType.READ, DATA_BLOCK_BYTES, size, record.rows, src_stride)
    destination = check_local_rows(
        core, record.dst, AccessType.WRITE, BIAS_BLOCK_BYTES, 2 * size, record.rows, dst_stride
    )
    if core.stopped:
        return
    has_shadow = begin_passes(core) > 1
    for row in range(record.rows):
        for index in range(size >> 1):
            store32(
                destination + row * dst_stride,
                index,
                bits_of_float(decode_half(load16(source + row * src_stride, index))),
            )
            if has_shadow:
                shadow = load16(source + SHADOW_OFFSET + row * src_stride, index)
                store32(destination + SHADOW_OFFSET + row * dst_stride, index, -1 if shadow else 0)
    end_passes(core)
