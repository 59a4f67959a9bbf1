"""Fixpipe: copies accumulators out of L0C, with ReLU and a cast or quantization, as rows (ND) or fractals (NZ).

A panel is 16 columns of the matrix. Each panel is converted into a staging buffer, which has the layout of the
destination without its gaps. The staging buffer is then copied to the destination.
"""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.checker.reports import report_fatal
from ascendsim.engine.checker.shadow_memory import begin_passes, end_passes, fill_shadow
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.cube.fixpipe_convert import convert_panel
from ascendsim.engine.cube.operand_checks import (
    IN_FIXBUF,
    IN_GM,
    IN_L1,
    get_operand_memory,
    reject_saturation,
    require_accumulator,
    require_memory,
)
from ascendsim.engine.dma.data_copy import (
    copy_rows,
    get_uninitialized_store_fault,
    has_global_shadow,
    reset_operands,
    store_rows,
)
from ascendsim.engine.memory.local_memory import check_local_rows, report_uninitialized, require_initialized
from ascendsim.engine.state import (
    INVALID_ADDRESS,
    INVALID_INDEX,
    SCRATCH_OFFSET,
    SHADOW_OFFSET,
    UNIT_FLAG_COUNT,
    AccessType,
    Core,
)
from ascendsim.engine.sync.unit_flags import wait_for_unit_flags
from ascendsim.isa.cube import ACCUMULATOR_FRACTAL_BYTES, ACCUMULATOR_ROW_BYTES, FRACTAL_ROWS, FixpipeRecord
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Hardware, Pipe, QuantMode_t, Register, TPosition
from ascendsim.isa.records import DATA_BLOCK_BYTES, Record
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import address_of, load32, memset, store64

# Offsets of three scratch buffers in the arena.
PANEL_OFFSET = SCRATCH_OFFSET
SCALES_OFFSET = SCRATCH_OFFSET + (128 << 10)
STAGING_OFFSET = SCRATCH_OFFSET + (256 << 10)
STAGING_BYTES = 512 << 10
PER_COLUMN_MODES = sum(1 << mode for mode in QuantMode_t if mode.name.startswith("V"))


@always_inline
def _is_per_column(mode: int) -> bool:
    """Return whether the QuantMode_t `mode` uses a separate quantization word for each column."""
    return PER_COLUMN_MODES >> mode & 1 != 0


@always_inline
def _get_group_width(record: FixpipeRecord, element_bytes: int) -> int:
    """Return how many columns are contiguous in the destination."""
    if record.row_major:
        return record.columns
    if record.splits_channels:
        return 8
    return 2 * FRACTAL_ROWS if element_bytes == 1 else FRACTAL_ROWS


def _stage_panel(core: Core, record: FixpipeRecord, panel: int, element_bytes: int, shadow_offset: int) -> None:
    """Copy the converted `panel` to its position in the staging buffer."""
    group_width = _get_group_width(record, element_bytes)
    column = panel * FRACTAL_ROWS
    end = min(column + FRACTAL_ROWS, record.columns)
    while column < end:
        first = column - column % group_width
        count = min(end - column, group_width)
        row_width = min(group_width, record.columns - first)
        destination = (
            core.arena + STAGING_OFFSET + shadow_offset + (first * record.rows + column - first) * element_bytes
        )
        source = core.arena + PANEL_OFFSET + column % FRACTAL_ROWS * element_bytes
        copy_rows(
            destination,
            source,
            count * element_bytes,
            record.rows,
            row_width * element_bytes,
            FRACTAL_ROWS * element_bytes,
        )
        column += count


def _stage_values(core: Core, record: FixpipeRecord, accumulators: int, scales: int, element_bytes: int) -> None:
    """Convert all panels into the staging buffer. `scales` is 0 unless each column has its own quantization word."""
    for panel in range((record.columns + FRACTAL_ROWS - 1) // FRACTAL_ROWS):
        panel_scales = scales + panel * FRACTAL_ROWS * 8 if scales else core.arena + SCALES_OFFSET
        convert_panel(
            record,
            core.arena + PANEL_OFFSET,
            accumulators + panel * record.src_stride * ACCUMULATOR_ROW_BYTES,
            panel_scales,
        )
        _stage_panel(core, record, panel, element_bytes, 0)


@cold
def _stage_shadow(core: Core, record: FixpipeRecord, accumulators: int, element_bytes: int) -> None:
    """Build the shadow of the staging buffer. A result is uninitialized if any bit of its accumulator is."""
    for panel in range((record.columns + FRACTAL_ROWS - 1) // FRACTAL_ROWS):
        shadow = accumulators + SHADOW_OFFSET + panel * record.src_stride * ACCUMULATOR_ROW_BYTES
        for index in range(record.rows * FRACTAL_ROWS):
            memset(
                core.arena + PANEL_OFFSET + index * element_bytes, 0xFF if load32(shadow, index) else 0, element_bytes
            )
        _stage_panel(core, record, panel, element_bytes, SHADOW_OFFSET)


@cold
def _report_uninitialized_store(core: Core, record: FixpipeRecord, accumulators: int, element_bytes: int) -> None:
    """Report uninitialized accumulators that are copied to global memory.

    Those after the first row or column of the last fractals may be padding, so they have a separate fault.
    """
    fill_shadow(core, core.instruction.spans[0])
    count = 0
    data_block = INVALID_INDEX
    first_block = INVALID_INDEX
    for column in range(record.columns):
        start = (
            accumulators
            + column // FRACTAL_ROWS * record.src_stride * ACCUMULATOR_ROW_BYTES
            + column % FRACTAL_ROWS * 4
        )
        for row in range(record.rows):
            if load32(start + SHADOW_OFFSET, row * FRACTAL_ROWS):
                count += element_bytes
                block = (start + row * ACCUMULATOR_ROW_BYTES - core.arena) >> 5
                is_padding = row > (record.rows - 1) & -FRACTAL_ROWS or column > (record.columns - 1) & -FRACTAL_ROWS
                first_block = block if first_block == INVALID_INDEX else first_block
                data_block = block if data_block == INVALID_INDEX and not is_padding else data_block
    if data_block != INVALID_INDEX:
        report_uninitialized(core, get_uninitialized_store_fault(core, record.dst), data_block, count)
    elif first_block != INVALID_INDEX:
        report_uninitialized(core, Fault.UNINITIALIZED_FRACTAL_PADDING, first_block, count)


def _store_staged_rows(core: Core, record: FixpipeRecord, staging: int, size: int, row_count: int, stride: int) -> None:
    """Copy rows from the staging buffer to the destination, in global memory or L1."""
    if size == 0 or row_count == 0 or core.stopped:
        return
    if record.dst.position == TPosition.GM:
        store_rows(core, record.dst, staging, size, row_count, stride, size)
        return
    destination = check_local_rows(core, record.dst, AccessType.WRITE, DATA_BLOCK_BYTES, size, row_count, stride)
    if core.stopped == 0:
        for pass_index in range(begin_passes(core)):
            copy_rows(
                destination + pass_index * SHADOW_OFFSET,
                staging + pass_index * SHADOW_OFFSET,
                size,
                row_count,
                stride,
                size,
            )
        end_passes(core)


def _copy_matrix(core: Core, record: FixpipeRecord, scales: int, element_bytes: int) -> None:
    """Convert and copy one matrix."""
    panel_count = (record.columns + FRACTAL_ROWS - 1) // FRACTAL_ROWS
    stride = record.src_stride * ACCUMULATOR_ROW_BYTES
    reset_operands(core)
    panel_bytes = ((record.rows + FRACTAL_ROWS - 1) & -FRACTAL_ROWS) * ACCUMULATOR_ROW_BYTES
    wait_for_unit_flags(core, record.unit_flag, record.src0.address, panel_bytes, panel_count, stride)
    accumulators = check_local_rows(
        core,
        record.src0,
        AccessType.READ,
        ACCUMULATOR_ROW_BYTES,
        record.rows * ACCUMULATOR_ROW_BYTES,
        panel_count,
        stride,
    )
    if core.stopped:
        return
    if (
        core.instruction.origin_id != 0
        and record.dst.position == TPosition.GM
        and not has_global_shadow(core, record.dst)
    ):
        _report_uninitialized_store(core, record, accumulators, element_bytes)
        core.instruction.origin_id = 0
    elif core.instruction.origin_id != 0:
        fill_shadow(core, core.instruction.spans[0])
        _stage_shadow(core, record, accumulators, element_bytes)
    _stage_values(core, record, accumulators, scales, element_bytes)
    staging = core.arena + STAGING_OFFSET
    group_width = _get_group_width(record, element_bytes)
    if record.row_major:
        _store_staged_rows(
            core, record, staging, record.columns * element_bytes, record.rows, record.dst_stride * element_bytes
        )
        return
    full_group_count = record.columns // group_width
    size = record.rows * group_width * element_bytes
    _store_staged_rows(core, record, staging, size, full_group_count, record.dst_stride * DATA_BLOCK_BYTES)
    record.dst.address += full_group_count * record.dst_stride * DATA_BLOCK_BYTES
    _store_staged_rows(
        core,
        record,
        staging + full_group_count * size,
        record.rows * (record.columns % group_width) * element_bytes,
        1,
        0,
    )


def _validate_record(core: Core, record: FixpipeRecord) -> None:
    """Validate the operands and parameters. A destination in L1 always has the NZ layout."""
    to_l1 = record.dst.position != TPosition.GM
    require_accumulator(core, record.src0)
    require_memory(core, record.dst, IN_GM if core.variant.dst_bits == 32 else IN_GM | IN_L1)
    if record.mode == QuantMode_t.F322F16 or record.mode == QuantMode_t.F322BF16:
        reject_saturation(core)
    record.row_major = record.row_major and not to_l1
    if record.splits_channels and (record.row_major or record.dst.dtype != DType.FLOAT32):
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_CHANNEL_SPLIT, 0, 0)
    n_alignment = 8 if record.splits_channels else FRACTAL_ROWS
    if not record.row_major and record.columns % n_alignment != 0:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.INVALID_N_SIZE, record.columns, n_alignment)
    if record.rows * record.columns * 4 > STAGING_BYTES:
        report_fatal(
            core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.FIXPIPE_EXCEEDS_L0C, record.rows, record.columns
        )
    if _is_per_column(record.mode) and not record.has_scales:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.MISSING_QUANTIZATION_SCALES, 0, 0)


def _copy_matrices(core: Core, record: FixpipeRecord) -> None:
    """Validate `record`, then convert and copy each of its matrices."""
    _validate_record(core, record)
    if core.stopped or record.rows * record.columns == 0:
        return
    begin_instruction(core, Pipe.FIX)
    scales = 0
    element_bytes = core.variant.dst_bits >> 3
    if _is_per_column(record.mode):
        scales = check_local_rows(core, record.src1, AccessType.READ, DATA_BLOCK_BYTES, record.columns * 8, 1, 0)
        require_initialized(core, Fault.UNINITIALIZED_SCALAR)
    for column in range(FRACTAL_ROWS):
        store64(core.arena + SCALES_OFFSET, column, record.value)
    for _ in range(record.matrices if record.row_major else min(record.matrices, 1)):
        if core.stopped == 0:
            _copy_matrix(core, record, scales, element_bytes)
        record.src0.address += record.src_matrix_stride * ACCUMULATOR_FRACTAL_BYTES
        record.dst.address += record.dst_matrix_stride * element_bytes


@always_inline
def _use_configured_scales(core: Core, record: FixpipeRecord) -> None:
    record.src1 = core.cube.scales
    record.has_scales = core.cube.scales.high != 0


@exported
def execute_fixpipe(core: Core, record: FixpipeRecord) -> None:
    """Execute Fixpipe."""
    if not record.has_scales:
        _use_configured_scales(core, record)
    elif _is_per_column(record.mode):
        require_memory(core, record.src1, IN_L1)
    _copy_matrices(core, record)


@exported
def execute_l0c_copy(core: Core, record: FixpipeRecord) -> None:
    """Execute DataCopy with DataCopyCO12DstParams, which reads the scales and matrix strides from registers."""
    cube = core.cube
    record.matrices = cube.matrix_count if record.row_major else 1
    record.src_matrix_stride = cube.src_matrix_stride
    record.dst_matrix_stride = cube.dst_matrix_stride
    record.value = core.state.registers[Register.FIXPIPE_SCALE]
    _use_configured_scales(core, record)
    if record.matrices == 0:
        report_fatal(core, Fault.INVALID_ARGUMENTS, INVALID_ADDRESS, Rule.MISSING_NZ2ND_CONFIG, 0, 0)
    _copy_matrices(core, record)


@exported
def execute_set_nz2nd_flag(core: Core, record: FixpipeRecord) -> None:
    """Execute SetFixpipeNz2ndFlag."""
    cube = core.cube
    cube.matrix_count = record.matrices
    cube.src_matrix_stride = record.src_matrix_stride
    cube.dst_matrix_stride = record.dst_matrix_stride


@exported
def execute_set_fixpipe_config(core: Core, record: Record) -> None:
    """Execute SetFixPipeConfig, which sets the table of quantization words and can clear the unit flags."""
    if record.value:
        memset(address_of(core.cube.unit_flags), 0, 8 * UNIT_FLAG_COUNT)
    else:
        require_memory(core, record.dst, IN_FIXBUF)
    if get_operand_memory(core, record.dst) == Hardware.FIXBUF:
        core.cube.scales = record.dst
