"""Transpose and TransDataTo5HD, which transpose data within UB."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import find_buffer, report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, get_pass_offset
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.memory.local_memory import (
    check_local_access,
    check_local_run,
    forbid_overlap,
    get_next_span,
    require_initialized,
)
from ascendsim.engine.state import INVALID_ADDRESS, AccessType, Core
from ascendsim.engine.vector.lanes import check_temporary_buffer, get_scratch_address
from ascendsim.isa.enums import Pipe, TPosition, TransposeType
from ascendsim.isa.permute import TransDataRecord, TransposeRecord
from ascendsim.isa.records import DATA_BLOCK_BYTES, TENSOR_WORDS, Operand, Record
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import (
    copy_block,
    load8,
    load16,
    load32,
    load64,
    memmove,
    store8,
    store16,
    store32,
    store64,
)

SIDE = 16
SQUARE_BYTES = SIDE * DATA_BLOCK_BYTES
MAX_PIXEL_COUNT = 4095
UNBOUNDED = 1 << 20  # beyond the end of UB


@always_inline
def _transpose_matrix(destination: int, source: int, row_count: int, column_count: int, element_bytes: int) -> None:
    """Transpose a contiguous matrix of 1-, 2- or 4-byte elements. The two addresses must not overlap."""
    for column in range(column_count):
        for row in range(row_count):
            if element_bytes == 4:
                store32(destination, column * row_count + row, load32(source, row * column_count + column))
            elif element_bytes == 2:
                store16(destination, column * row_count + row, load16(source, row * column_count + column))
            else:
                store8(destination, column * row_count + row, load8(source, row * column_count + column))


@exported
def execute_square_transpose(core: Core, record: Record) -> None:
    """Execute Transpose on a 16 x 16 matrix of 16-bit elements, possibly in place."""
    begin_instruction(core, Pipe.V)
    source = check_local_run(core, record.src0, AccessType.READ, SQUARE_BYTES)
    destination = check_local_run(core, record.dst, AccessType.WRITE, SQUARE_BYTES)
    if destination != source:
        forbid_overlap(core)
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        _transpose_matrix(get_scratch_address(core, 0), source + shadow_offset, SIDE, SIDE, 2)
        memmove(destination + shadow_offset, get_scratch_address(core, 0), SQUARE_BYTES)
    end_passes(core)


def _transpose_channels(core: Core, record: TransposeRecord, to_channels_last: bool) -> None:
    """Convert NCHW to NHWC if `to_channels_last`, else NHWC to NCHW."""
    element_bytes = core.variant.dst_bits >> 3
    pixel_count = record.height * record.width
    channels = record.channels
    size = pixel_count * channels * element_bytes
    row_count = channels if to_channels_last else pixel_count
    column_count = pixel_count if to_channels_last else channels
    if pixel_count * element_bytes % DATA_BLOCK_BYTES != 0 or pixel_count > MAX_PIXEL_COUNT:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_PLANE_SIZE, pixel_count, 0)
    if size * record.batches == 0:
        return
    begin_instruction(core, Pipe.V)
    source = check_local_run(core, record.src0, AccessType.READ, size * record.batches)
    destination = check_local_run(core, record.dst, AccessType.WRITE, size * record.batches)
    forbid_overlap(core)
    square_count = channels + 2 if to_channels_last else 2 * channels + 1
    check_temporary_buffer(core, record.src1, square_count * SQUARE_BYTES * (2 if element_bytes == 1 else 1))
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        for batch in range(record.batches):
            offset = get_pass_offset(pass_index, pass_count) + batch * size
            _transpose_matrix(destination + offset, source + offset, row_count, column_count, element_bytes)
    end_passes(core)


@exported
def execute_layout_transpose(core: Core, record: TransposeRecord) -> None:
    """Execute Transpose with TransposeParamsExt."""
    if record.layout == TransposeType.TRANSPOSE_ND2ND_B16 and core.variant.dst_bits == 16:
        execute_square_transpose(core, record)
    elif record.layout == TransposeType.TRANSPOSE_NCHW2NHWC or record.layout == TransposeType.TRANSPOSE_NHWC2NCHW:
        _transpose_channels(core, record, record.layout == TransposeType.TRANSPOSE_NCHW2NHWC)
    elif record.layout != TransposeType.TRANSPOSE_TYPE_NONE:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_TRANSPOSE_TYPE, record.layout, 0)


def _read_block_list(core: Core, record: TransDataRecord, entries: int, starts: int) -> None:
    """Store at `starts` the UB offsets of the 16 data blocks in the list `entries`."""
    for index in range(SIDE):
        if record.list_holds_tensors:
            store64(starts, index, load64(entries, index * TENSOR_WORDS))
        else:
            store64(starts, index, (load64(entries, index) - core.arena) & 0xFFFFFFFF)


def _get_constant_step(starts: int) -> int:
    """Return the constant distance between the blocks of an ascending list, or a negative value if it has none."""
    step = load64(starts, 1) - load64(starts, 0)
    for index in range(2, SIDE):
        if load64(starts, index) != load64(starts, 0) + index * step:
            return INVALID_ADDRESS
    return step if step >= 0 and step % DATA_BLOCK_BYTES == 0 else INVALID_ADDRESS


def _check_block_list(
    core: Core, record: TransDataRecord, tensor: Operand, starts: int, access_type: int, high_half: int
) -> int:
    """Check the list's blocks in every repeat. Return the host address that `starts` are relative to in repeat 0."""
    stride = tensor.repeat_stride * DATA_BLOCK_BYTES
    step = _get_constant_step(starts)
    size = DATA_BLOCK_BYTES if core.variant.dst_bits > 8 else DATA_BLOCK_BYTES // 2
    offset = stride if record.repeats == 1 else 0  # the hardware offsets a single repeat by its stride
    offset += high_half * (DATA_BLOCK_BYTES - size)
    blocks_per_span = 1 if step == INVALID_ADDRESS else SIDE
    for index in range(SIDE // blocks_per_span):
        tensor.address = load64(starts, index)
        tensor.position = TPosition.VECCALC
        buffer = find_buffer(core, tensor.address)
        is_in_buffer = buffer.size > 0 and tensor.address + (blocks_per_span - 1) * step < buffer.start + buffer.size
        tensor.low = buffer.start if is_in_buffer else 0
        tensor.high = buffer.start + buffer.size if is_in_buffer else UNBOUNDED
        span = get_next_span(core)
        set_run(span, tensor.address + offset, size)
        repeat_span(span, blocks_per_span, step)
        repeat_span(span, record.repeats, stride)
        check_local_access(
            core, tensor, access_type, size if tensor.address % DATA_BLOCK_BYTES == 0 else DATA_BLOCK_BYTES
        )
    return core.arena + offset


def _transpose_blocks(core: Core, destination: int, dst_offsets: int, source: int, src_offsets: int) -> None:
    """Transpose 16 data blocks. With 8-bit elements, read and write only half of each block."""
    gathered = get_scratch_address(core, 0)
    bits = core.variant.dst_bits
    transposed = gathered + SQUARE_BYTES
    for index in range(SIDE):
        copy_block(gathered + index * DATA_BLOCK_BYTES, source + load64(src_offsets, index))
    # Constant sizes let each of these be unrolled.
    if bits == 32:
        _transpose_matrix(transposed, gathered, SIDE, DATA_BLOCK_BYTES // 4, 4)
    elif bits == 16:
        _transpose_matrix(transposed, gathered, SIDE, DATA_BLOCK_BYTES // 2, 2)
    else:
        _transpose_matrix(transposed, gathered, SIDE, DATA_BLOCK_BYTES, 1)
    for index in range(SIDE):
        if bits == 8:
            memmove(destination + load64(dst_offsets, index), transposed + index * SIDE, SIDE)
        else:
            copy_block(destination + load64(dst_offsets, index), transposed + index * DATA_BLOCK_BYTES)


def _check_address_list(core: Core, tensor: Operand) -> int:
    """Check the read of an address list in UB, and return its host address."""
    entries = check_local_run(core, tensor, AccessType.READ, 8 * SIDE)
    require_initialized(core, Fault.UNINITIALIZED_ADDRESS)
    return entries


@exported
def execute_trans_data_to_5hd(core: Core, record: TransDataRecord) -> None:
    """Execute TransDataTo5HD."""
    if record.repeats == 0:
        return
    begin_instruction(core, Pipe.V)
    if record.dst_list == 0:
        record.dst_list = _check_address_list(core, record.src1)
        record.src_list = _check_address_list(core, record.src2)
    if core.stopped:
        return
    src_offsets = get_scratch_address(core, 1)
    dst_offsets = get_scratch_address(core, 2)
    _read_block_list(core, record, record.src_list, src_offsets)
    _read_block_list(core, record, record.dst_list, dst_offsets)
    source = _check_block_list(core, record, record.src0, src_offsets, AccessType.READ, record.src_high_half)
    destination = _check_block_list(core, record, record.dst, dst_offsets, AccessType.WRITE, record.dst_high_half)
    dst_stride = record.dst.repeat_stride * DATA_BLOCK_BYTES
    src_stride = record.src0.repeat_stride * DATA_BLOCK_BYTES
    pass_count = 0 if core.stopped else begin_passes(core)
    for pass_index in range(pass_count):
        shadow_offset = get_pass_offset(pass_index, pass_count)
        for row in range(record.repeats):
            _transpose_blocks(
                core,
                destination + shadow_offset + row * dst_stride,
                dst_offsets,
                source + shadow_offset + row * src_stride,
                src_offsets,
            )
    end_passes(core)
