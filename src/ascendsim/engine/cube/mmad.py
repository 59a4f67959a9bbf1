"""Mmad. Like the hardware, it computes exactly k steps, for whole fractals of rows and columns.

Uninitialized padding therefore affects only the accumulators in its own row or column.
"""

from ascendsim.engine.checker.shadow_memory import (
    INITIALIZED,
    UNINITIALIZED,
    end_passes,
    fill_shadow,
    get_origin_id,
    get_uninitialized_byte_mask,
    is_range_initialized,
)
from ascendsim.engine.checker.vector_clock import begin_instruction
from ascendsim.engine.cube.mmad_microkernels import (
    PANEL_STEP_BYTES,
    accumulate_floats,
    accumulate_integers,
    round_to_hf32,
    widen_fractal,
    widen_sparse_fractal,
)
from ascendsim.engine.cube.operand_checks import (
    IN_BIAS,
    IN_L0A,
    IN_L0B,
    IN_L0C,
    get_operand_memory,
    reject_saturation,
    require_accumulator,
    require_memory,
)
from ascendsim.engine.dma.data_copy import copy_rows
from ascendsim.engine.memory.local_memory import check_local_rows
from ascendsim.engine.state import (
    SCRATCH_OFFSET,
    SHADOW_OFFSET,
    SHADOW_STATES_OFFSET,
    SPARSE_INDEXES_OFFSET,
    AccessType,
    Core,
    MmadOperands,
)
from ascendsim.engine.sync.unit_flags import wait_for_unit_flags
from ascendsim.isa.cube import ACCUMULATOR_FRACTAL_BYTES, ACCUMULATOR_ROW_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, MmadRecord
from ascendsim.isa.data_copy import BIAS_BLOCK_BYTES
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Hardware, Pipe, Register, TPosition
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline, cold, exported
from ascendsim.jit.primitives import load8, load32, memset, store32

# Scratch memory holds all panels of A (at most eight times the size of L0A), one panel of B, and temporary data.
A_PANELS_OFFSET = SCRATCH_OFFSET
B_PANEL_OFFSET = SCRATCH_OFFSET + (576 << 10)
TEMPORARY_OFFSET = SCRATCH_OFFSET + (896 << 10)
MIN_ORDERED_FRACTALS = 10  # the hardware orders an Mmad with at least this many accumulator fractals without a barrier


def _compute_geometry(core: Core, record: MmadRecord, is_sparse: int) -> MmadOperands:
    """Compute the fractal counts and strides of the matmul in `record`."""
    matmul = core.cube.mmad
    elements_per_block = 8 * DATA_BLOCK_BYTES // core.variant.src_bits
    matmul.is_sparse = is_sparse
    matmul.is_single_row = record.m == 1 and not is_sparse
    matmul.m_fractals = (record.m + FRACTAL_ROWS - 1) // FRACTAL_ROWS
    matmul.n_fractals = (record.n + FRACTAL_ROWS - 1) // FRACTAL_ROWS
    matmul.k_fractals = (record.k + elements_per_block - 1) // elements_per_block
    padded_depth = matmul.k_fractals + (matmul.k_fractals & 1 if record.aligns_k and elements_per_block == 8 else 0)
    matmul.a_stride = padded_depth * FRACTAL_BYTES
    matmul.panel_bytes = matmul.k_fractals * elements_per_block * PANEL_STEP_BYTES
    matmul.a_step = DATA_BLOCK_BYTES if matmul.is_single_row else FRACTAL_BYTES
    matmul.b_k_fractals = (matmul.k_fractals + 1) // 2 if is_sparse else matmul.k_fractals
    matmul.row_count = 1 if matmul.is_single_row else matmul.m_fractals * FRACTAL_ROWS
    return matmul


def _check_operands(core: Core, record: MmadRecord, matmul: MmadOperands) -> None:
    """Check the accesses to A, B, the bias and the accumulators, and store their host addresses in `matmul`."""
    panel_stride = matmul.m_fractals * ACCUMULATOR_FRACTAL_BYTES
    size = matmul.row_count * ACCUMULATOR_ROW_BYTES
    wait_for_unit_flags(core, record.unit_flag, record.dst.address, panel_stride * matmul.n_fractals, 1, 0)
    matmul.a = check_local_rows(
        core,
        record.src0,
        AccessType.READ,
        FRACTAL_BYTES,
        matmul.k_fractals * matmul.a_step,
        matmul.m_fractals,
        matmul.a_stride,
    )
    matmul.b = check_local_rows(
        core, record.src1, AccessType.READ, FRACTAL_BYTES, matmul.b_k_fractals * matmul.n_fractals * FRACTAL_BYTES, 1, 0
    )
    matmul.bias = 0
    if record.from_bias and not record.from_zero:
        matmul.bias = check_local_rows(
            core, record.src2, AccessType.READ, BIAS_BLOCK_BYTES, matmul.n_fractals * ACCUMULATOR_ROW_BYTES, 1, 0
        )
    matmul.accumulator = check_local_rows(
        core, record.dst, AccessType.WRITE, ACCUMULATOR_FRACTAL_BYTES, size, matmul.n_fractals, panel_stride
    )
    if (
        core.is_checked
        and core.stopped == 0
        and core.instruction.origin_id == 0
        and not (record.from_zero or record.from_bias)
    ):
        span = core.instruction.spans[core.instruction.span_count - 1]
        if not is_range_initialized(core, span.start, span.end):
            core.instruction.origin_id = get_origin_id(core, span)


def _initialize_accumulators(record: MmadRecord, matmul: MmadOperands, panel: int, shadow_offset: int) -> int:
    """Initialize one panel of accumulators to zero or to the bias, if `record` requires it. Return its address."""
    accumulators = matmul.accumulator + shadow_offset + panel * matmul.m_fractals * ACCUMULATOR_FRACTAL_BYTES
    if record.from_zero:
        memset(accumulators, 0, matmul.row_count * ACCUMULATOR_ROW_BYTES)
    elif matmul.bias:
        copy_rows(
            accumulators,
            matmul.bias + shadow_offset + panel * ACCUMULATOR_ROW_BYTES,
            ACCUMULATOR_ROW_BYTES,
            matmul.row_count,
            ACCUMULATOR_ROW_BYTES,
            0,
        )
    return accumulators


def _widen_panel(core: Core, record: MmadRecord, panel: int, source: int, stride: int) -> None:
    """Convert 16 rows of A or 16 columns of B, in fractals `stride` bytes apart, to float32 at `panel`."""
    matmul = core.cube.mmad
    dtype = record.src0.dtype
    size = matmul.panel_bytes // matmul.k_fractals
    for step in range(matmul.k_fractals):
        widen_fractal(panel + step * size, source + step * stride, dtype, core.arena + TEMPORARY_OFFSET)
    if dtype == DType.FLOAT32 and core.state.registers[Register.HF32]:
        round_to_hf32(panel, record.k, core.state.registers[Register.HF32_ROUNDING])


def _widen_sparse_panel(core: Core, record: MmadRecord, matmul: MmadOperands, panel: int) -> None:
    for step in range(matmul.b_k_fractals):
        offset = (step * matmul.n_fractals + panel) * FRACTAL_BYTES
        indexes = core.arena + SPARSE_INDEXES_OFFSET + (record.src1.address + offset) // 4
        widen_sparse_fractal(
            core.arena + B_PANEL_OFFSET + step * 2 * DATA_BLOCK_BYTES * PANEL_STEP_BYTES, matmul.b + offset, indexes
        )


def _multiply_panels(core: Core, record: MmadRecord, matmul: MmadOperands) -> None:
    """Run the value pass: widen all of A once, then multiply it by each panel of B."""
    a_panels = core.arena + A_PANELS_OFFSET
    b_panel = core.arena + B_PANEL_OFFSET
    for row in range(matmul.m_fractals):
        _widen_panel(core, record, a_panels + row * matmul.panel_bytes, matmul.a + row * matmul.a_stride, matmul.a_step)
    for panel in range(matmul.n_fractals):
        if matmul.is_sparse:
            _widen_sparse_panel(core, record, matmul, panel)
        else:
            _widen_panel(core, record, b_panel, matmul.b + panel * FRACTAL_BYTES, matmul.n_fractals * FRACTAL_BYTES)
        accumulators = _initialize_accumulators(record, matmul, panel, 0)
        for row in range(matmul.m_fractals):
            fractal = accumulators + row * ACCUMULATOR_FRACTAL_BYTES
            a_panel = a_panels + row * matmul.panel_bytes
            if record.dst.dtype == DType.INT32:
                accumulate_integers(fractal, a_panel, b_panel, record.k, matmul.is_single_row)
            else:
                accumulate_floats(fractal, a_panel, b_panel, record.k, matmul.is_single_row)


def _find_uninitialized_rows(core: Core, fractal: int, row_count: int, stride: int, size: int) -> int:
    """Return a bit for each row of a sequence of fractals that has an uninitialized byte in its first `size` bytes."""
    row_mask = 0
    for step in range((size + DATA_BLOCK_BYTES - 1) >> 5):
        start = fractal + step * stride - core.arena
        byte_mask = (1 << min(size - step * DATA_BLOCK_BYTES, DATA_BLOCK_BYTES)) - 1
        for row in range(0 if is_range_initialized(core, start, start + row_count * DATA_BLOCK_BYTES) else row_count):
            block = (start >> 5) + row
            shadow_state = load8(core.arena + SHADOW_STATES_OFFSET, block)
            if shadow_state != INITIALIZED and row_mask >> row & 1 == 0:
                is_untouched = shadow_state == UNINITIALIZED and not core.checker.has_raw_pointer
                if is_untouched or get_uninitialized_byte_mask(core, block) & byte_mask != 0:
                    row_mask |= 1 << row
    return row_mask


@cold
def _propagate_shadow(core: Core, record: MmadRecord, matmul: MmadOperands) -> None:
    """Run the shadow pass. An accumulator is uninitialized if its initial value, row of A or column of B is."""
    size = (record.k * core.variant.src_bits + 7) >> 3
    row_count = min(matmul.row_count, FRACTAL_ROWS)
    for index in range(2, core.instruction.span_count):  # the bias and the accumulators
        fill_shadow(core, core.instruction.spans[index])
    for row in range(matmul.m_fractals):
        row_mask = _find_uninitialized_rows(core, matmul.a + row * matmul.a_stride, row_count, matmul.a_step, size)
        store32(core.arena + TEMPORARY_OFFSET, row, row_mask)
    for panel in range(matmul.n_fractals):
        shadow = _initialize_accumulators(record, matmul, panel, SHADOW_OFFSET)
        b_size = (size + 1) >> 1 if matmul.is_sparse else size
        column_mask = _find_uninitialized_rows(
            core, matmul.b + panel * FRACTAL_BYTES, FRACTAL_ROWS, matmul.n_fractals * FRACTAL_BYTES, b_size
        )
        for row in range(matmul.row_count):
            if load32(core.arena + TEMPORARY_OFFSET, row >> 4) >> (row & 15) & 1:
                memset(shadow + row * ACCUMULATOR_ROW_BYTES, 0xFF, ACCUMULATOR_ROW_BYTES)
            elif column_mask != 0:
                for column in range(FRACTAL_ROWS):
                    if column_mask >> column & 1:
                        store32(shadow + row * ACCUMULATOR_ROW_BYTES, column, -1)


@always_inline
def _order_issued_mmads(core: Core) -> None:
    """Order all issued Mmad instructions before the next one, as a barrier on the M pipe would."""
    core.checker.clocks[Pipe.M].epochs[Pipe.M] = core.checker.issued.epochs[Pipe.M]


def _run_mmad(core: Core, record: MmadRecord, is_sparse: int) -> None:
    """Validate `record`, check its operands and multiply them."""
    require_accumulator(core, record.dst)
    require_memory(core, record.src0, IN_L0A)
    require_memory(core, record.src1, IN_L0B)
    if record.dst.dtype == DType.FLOAT32:
        reject_saturation(core)
    if record.has_bias:
        require_memory(core, record.src2, IN_BIAS | IN_L0C)
        record.from_bias = get_operand_memory(core, record.src2) == Hardware.BIAS
    else:
        record.src2.position = TPosition.C2
        record.src2.address = 0
        record.src2.low = 0
        record.src2.high = core.description.memories[TPosition.C2].size
    record.from_zero = record.from_zero and not record.accumulates
    if core.stopped or record.m * record.n * record.k == 0:
        return
    matmul = _compute_geometry(core, record, is_sparse)
    is_ordered = matmul.m_fractals * matmul.n_fractals >= MIN_ORDERED_FRACTALS
    if is_ordered:
        _order_issued_mmads(core)
    begin_instruction(core, Pipe.M)
    _check_operands(core, record, matmul)
    if core.stopped == 0:
        if core.instruction.origin_id != 0:
            _propagate_shadow(core, record, matmul)
        _multiply_panels(core, record, matmul)
        end_passes(core)
    if is_ordered:
        _order_issued_mmads(core)


@exported
def execute_mmad(core: Core, record: MmadRecord) -> None:
    """Execute Mmad."""
    _run_mmad(core, record, 0)


@exported
def execute_sparse_mmad(core: Core, record: MmadRecord) -> None:
    """Execute MmadWithSparse."""
    _run_mmad(core, record, 1)
