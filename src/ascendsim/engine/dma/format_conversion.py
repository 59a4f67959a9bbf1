"""DataCopy with a change of layout: ND to NZ, NZ to ND, and slices of tensors."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import end_passes
from ascendsim.engine.checker.spans import repeat_span, set_run
from ascendsim.engine.dma.data_copy import (
    begin_copy,
    check_global_rows,
    load_row_with_shadow,
    reset_operands,
    transfer_rows,
)
from ascendsim.engine.memory.global_memory import are_blocks_initialized
from ascendsim.engine.memory.local_memory import check_local_access, get_next_span
from ascendsim.engine.state import INVALID_ADDRESS, SHADOW_OFFSET, AccessType, Core
from ascendsim.isa.data_copy import FormatCopyRecord, SliceInfo, SliceRecord
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import array_at, copy_block, memmove, memset, prefetch

FRACTAL_SIDE = 16  # in elements
ROWS_PER_GROUP = 4
PREFETCH_ROWS = 8  # the host's hardware prefetcher does not follow rows that are pages apart


def _check_nz_destination(core: Core, record: FormatCopyRecord, column_count: int) -> int:
    """Check the write of one NZ matrix with `column_count` columns of data blocks, and return its host address."""
    span = get_next_span(core)
    row_stride = record.nz_row_stride * DATA_BLOCK_BYTES
    column_stride = record.nz_column_stride * DATA_BLOCK_BYTES
    set_run(span, record.dst.address, DATA_BLOCK_BYTES)
    if row_stride <= column_stride:
        repeat_span(span, record.rows, row_stride)
        repeat_span(span, column_count, column_stride)
    else:
        repeat_span(span, column_count, column_stride)
        repeat_span(span, record.rows, row_stride)
    return check_local_access(core, record.dst, AccessType.WRITE, DATA_BLOCK_BYTES)


@always_inline
def _scatter_row(destination: int, source: int, size: int, stride: int, prefetch_offset: int) -> None:
    """Copy each data block of a row to its column, and pad the last block with zeros."""
    for column in range(size >> 5):
        prefetch(source + prefetch_offset + column * DATA_BLOCK_BYTES)
        copy_block(destination + column * stride, source + column * DATA_BLOCK_BYTES)
    if size & (DATA_BLOCK_BYTES - 1):
        memset(destination + (size >> 5) * stride, 0, DATA_BLOCK_BYTES)
        memmove(destination + (size >> 5) * stride, source + (size & -DATA_BLOCK_BYTES), size & (DATA_BLOCK_BYTES - 1))


@always_inline
def _scatter_row_group(destination: int, source: int, size: int, stride: int, src_stride: int) -> None:
    """Copy several rows together to fill whole host cache lines. Columns that are 4 KiB apart evict each other."""
    for column in range(size >> 5):
        for row in range(ROWS_PER_GROUP):
            prefetch(source + (row + PREFETCH_ROWS) * src_stride + column * DATA_BLOCK_BYTES)
            copy_block(
                destination + column * stride + row * DATA_BLOCK_BYTES,
                source + row * src_stride + column * DATA_BLOCK_BYTES,
            )


@cold
def _scatter_row_with_shadow(core: Core, destination: int, offset: int, size: int, stride: int) -> None:
    """Copy a row that may have uninitialized bytes, with its shadow."""
    for column in range((size + DATA_BLOCK_BYTES - 1) >> 5):
        memset(destination + column * stride, 0, DATA_BLOCK_BYTES)
        memset(destination + column * stride + SHADOW_OFFSET, 0, DATA_BLOCK_BYTES)
        load_row_with_shadow(
            core,
            destination + column * stride,
            offset + column * DATA_BLOCK_BYTES,
            min(size - column * DATA_BLOCK_BYTES, DATA_BLOCK_BYTES),
        )


def _load_matrix(core: Core, record: FormatCopyRecord, size: int, src_stride: int) -> None:
    """Convert one matrix with rows of `size` bytes from ND to NZ."""
    reset_operands(core)
    destination = _check_nz_destination(core, record, (size + DATA_BLOCK_BYTES - 1) >> 5)
    offset = 0 if core.stopped else check_global_rows(core, record.src0, AccessType.READ, size, record.rows, src_stride)
    if core.stopped:
        return
    row_stride = record.nz_row_stride * DATA_BLOCK_BYTES
    stride = record.nz_column_stride * DATA_BLOCK_BYTES
    is_initialized = True
    allocation = core.instruction.allocation
    if offset + core.instruction.global_span.end - core.instruction.global_span.start > allocation.initialized_end:
        for row in range(record.rows):
            is_initialized &= are_blocks_initialized(
                allocation, offset + row * src_stride, offset + row * src_stride + size
            )
    can_group = (
        is_initialized
        and row_stride == DATA_BLOCK_BYTES
        and stride >= record.rows * DATA_BLOCK_BYTES
        and size & (DATA_BLOCK_BYTES - 1) == 0
    )
    grouped_row_count = record.rows & -ROWS_PER_GROUP if can_group else 0
    for row in range(0, grouped_row_count, ROWS_PER_GROUP):
        _scatter_row_group(
            destination + row * DATA_BLOCK_BYTES, record.src0.address + row * src_stride, size, stride, src_stride
        )
    for row in range(grouped_row_count, record.rows):
        if is_initialized:
            _scatter_row(
                destination + row * row_stride,
                record.src0.address + row * src_stride,
                size,
                stride,
                PREFETCH_ROWS * src_stride,
            )
        else:
            _scatter_row_with_shadow(core, destination + row * row_stride, offset + row * src_stride, size, stride)
    end_passes(core)


@exported
def execute_nd_to_nz(core: Core, record: FormatCopyRecord) -> None:
    """Execute DataCopy with Nd2NzParams."""
    element_bytes = max(core.variant.dst_bits >> 3, 1)  # int4 is counted in pairs
    if record.rows == 0 or record.columns == 0 or not begin_copy(core, record):
        return
    for _ in range(record.matrices):
        _load_matrix(core, record, record.columns * element_bytes, record.nd_row_stride * element_bytes)
        record.dst.address += record.dst_matrix_stride * element_bytes
        record.src0.address += record.src_matrix_stride * element_bytes


@exported
def execute_nz_to_nd(core: Core, record: FormatCopyRecord) -> None:
    """Execute DataCopy with Nz2NdParamsFull."""
    element_bytes = core.variant.dst_bits >> 3
    dst = record.dst.address
    src = record.src0.address
    size = FRACTAL_SIDE * element_bytes
    if record.columns % FRACTAL_SIDE != 0:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_D_VALUE, record.columns, 0)
    if core.stopped or not begin_copy(core, record):
        return
    for matrix in range(record.matrices):
        for column in range(record.columns // FRACTAL_SIDE):
            record.dst.address = dst + matrix * record.dst_matrix_stride * element_bytes + column * size
            src_row = matrix * record.src_matrix_stride * FRACTAL_SIDE + column * record.nz_column_stride
            record.src0.address = src + src_row * size
            transfer_rows(core, record, size, record.rows, record.nd_row_stride * element_bytes, size)


def _count_bursts(info: SliceInfo, burst: int) -> int:
    """Return the number of bursts in one dimension of a slice, or 0 if `info` is invalid."""
    extent = info.end - info.start + 1 + info.gap
    is_valid = burst > 0 and info.gap >= 0 and 0 <= info.start <= info.end <= info.size
    return extent // (burst + info.gap) if is_valid and extent % (burst + info.gap) == 0 else 0


def _get_row_offset(slices: int, dimension_count: int, row: int) -> int:
    """Return the offset of a row of the slice, in elements."""
    infos = array_at(SliceInfo, slices)
    offset = infos[0].start
    stride = infos[0].size
    for dimension in range(1, dimension_count):
        info = infos[dimension]
        offset += (info.start + row % _count_bursts(info, 1) * (1 + info.gap)) * stride
        row //= _count_bursts(info, 1)
        stride *= info.size
    return offset


@exported
def execute_slice_copy(core: Core, record: SliceRecord) -> None:
    """Execute DataCopy with SliceInfo arrays."""
    element_bytes = max(core.variant.dst_bits >> 3, 1)
    dst = record.dst.address
    src = record.src0.address
    dst_slices = array_at(SliceInfo, record.dst_slices)
    src_slices = array_at(SliceInfo, record.src_slices)
    burst = src_slices[0].burst * DATA_BLOCK_BYTES // element_bytes
    row_count = 1
    for dimension in range(record.dimensions):
        length = burst if dimension == 0 else 1
        burst_count = _count_bursts(src_slices[dimension], length)
        if (
            burst_count == 0
            or burst_count != _count_bursts(dst_slices[dimension], length)
            or dst_slices[dimension].burst != src_slices[dimension].burst
        ):
            report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_SLICE, dimension, 0)
        row_count *= burst_count if dimension > 0 else 1
    if core.stopped or not begin_copy(core, record):
        return
    for row in range(row_count):
        record.dst.address = dst + _get_row_offset(record.dst_slices, record.dimensions, row) * element_bytes
        record.src0.address = src + _get_row_offset(record.src_slices, record.dimensions, row) * element_bytes
        dst_stride = (burst + dst_slices[0].gap) * element_bytes
        src_stride = (burst + src_slices[0].gap) * element_bytes
        transfer_rows(core, record, burst * element_bytes, _count_bursts(src_slices[0], burst), dst_stride, src_stride)
