"""The instruction sequences for one block of C. Each distinct step is traced once and then replayed in the engine.

"Outer" is the axis that is not K: M for A, and N for B. A panel is the group of base blocks in one L1 buffer.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ascendsim import asc
from ascendsim.asc import GlobalTensor, LocalTensor
from ascendsim.asc.adv.python_calls import trace_and_replay
from ascendsim.asc.calls import op
from ascendsim.isa.cube import FLIPS_UNIT_FLAG, KEEPS_UNIT_FLAG
from ascendsim.isa.enums import HardEvent
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.support.rounding import ceil_div, round_up
from ascendsim.tiling.problem import FRACTAL_ROWS, Operand
from ascendsim.tiling.sizes import iterate_chunks

MAX_ND_PITCH = 65535  # in elements, for the source of one ND-to-NZ copy
SPARSE_INDEX_ROW_BYTES = 8

# Consecutive Mmads on the same accumulator overlap in the cube's pipeline if they have fewer fractals than this.
_MIN_FRACTALS_WITHOUT_BARRIER = 10
# The extent along K of one fractal of a sparse B, which stores half of the values and a 2-bit index for each.
_SPARSE_FRACTAL_K = 64
_VALUES_PER_INDEX_BYTE = 4
_BIAS_BURST_BITS = 512  # the unit of a copy to the bias table

type AnyTensor = GlobalTensor | LocalTensor


class EventFlag(NamedTuple):
    """A `HardEvent` and one of its event IDs."""

    event: Any
    event_id: int

    def set_flag(self) -> None:
        """Issue SetFlag."""
        asc.set_flag(self.event, self.event_id)

    def wait_flag(self) -> None:
        """Issue WaitFlag."""
        asc.wait_flag(self.event, self.event_id)

    def set_and_wait(self) -> None:
        """Order the event's destination pipe after its source pipe."""
        self.set_flag()
        self.wait_flag()


def _allocate_flag(event_name: str) -> EventFlag:
    event = HardEvent[event_name]
    return EventFlag(event, op.AllocEventID(event))


class CubeFlags(NamedTuple):
    """The flags of a cube core. A `…_free` flag stays set while its buffer is free. The others signal new data."""

    a1_free: tuple[EventFlag, ...]
    b1_free: tuple[EventFlag, ...]
    l0_free: tuple[EventFlag, ...]
    bias_free: EventFlag  # the bias in L1
    bias_table_free: EventFlag
    l1_ready: EventFlag
    l0_ready: EventFlag
    mmad_done: EventFlag
    store_done: EventFlag
    scales_ready: EventFlag
    scales_consumed: EventFlag

    @property
    def buffer_flags(self) -> tuple[EventFlag, ...]:
        """All `…_free` flags."""
        return *self.a1_free, *self.b1_free, *self.l0_free, self.bias_free, self.bias_table_free

    @classmethod
    def allocate_events(cls) -> CubeFlags:
        """Allocate an event ID for each flag from the kernel's TPipe."""
        return cls(
            a1_free=(_allocate_flag("MTE1_MTE2"), _allocate_flag("MTE1_MTE2")),
            b1_free=(_allocate_flag("MTE1_MTE2"), _allocate_flag("MTE1_MTE2")),
            l0_free=(_allocate_flag("M_MTE1"), _allocate_flag("M_MTE1")),
            bias_free=_allocate_flag("MTE1_MTE2"),
            bias_table_free=_allocate_flag("M_MTE1"),
            l1_ready=_allocate_flag("MTE2_MTE1"),
            l0_ready=_allocate_flag("MTE1_M"),
            mmad_done=_allocate_flag("M_FIX"),
            store_done=_allocate_flag("FIX_M"),
            scales_ready=_allocate_flag("MTE2_FIX"),
            scales_consumed=_allocate_flag("FIX_MTE2"),
        )


@trace_and_replay
def release_buffers(flags: CubeFlags) -> None:
    """Mark every buffer as free."""
    for flag in flags.buffer_flags:
        flag.set_flag()


@trace_and_replay
def acquire_buffers(flags: CubeFlags) -> None:
    """Wait until every buffer is free, which clears its flag."""
    for flag in flags.buffer_flags:
        flag.wait_flag()


class MatrixLayout(NamedTuple):
    """The layout of A or B in memory."""

    operand: Operand
    is_nz: bool
    pitch: int  # in ND, the elements between rows; in NZ, the rows in a column of fractals
    sparse_index_rows: int = 0  # the padded N of a sparse B's index matrix, otherwise 0

    @classmethod
    def create_l1_layout(cls, operand: Operand, outer: int, k: int) -> MatrixLayout:
        """Return the NZ layout of a matrix of `outer` by `k` in L1."""
        return cls(
            operand, True, round_up(outer, FRACTAL_ROWS) if operand.k_major else round_up(k, operand.k_alignment)
        )

    def to_row_column(self, outer: int, k: int) -> tuple[int, int]:
        """Convert a logical position or extent to the stored row and column."""
        if self.sparse_index_rows:
            k = ceil_div(k, 2)
        return (outer, k) if self.operand.k_major else (k, outer)

    def get_offset(self, outer: int, k: int) -> int:
        """Return the element offset of a logical position. In NZ, its column must start a fractal."""
        row, column = self.to_row_column(outer, k)
        return column * self.pitch + row * self.operand.c0 if self.is_nz else row * self.pitch + column


class OperandFeed(NamedTuple):
    """How A or B reaches L0 for one block of C: in panels along K, which use the L1 buffers round-robin."""

    layout: MatrixLayout
    panel_outer: int
    panel_k: int
    block_start: int  # the block's offset within a panel, along the outer axis
    block_outer: int
    buffers: tuple[tuple[int, EventFlag], ...]  # the address and flag of each, starting with that of the first panel
    needs_fetch: bool  # false if L1 still holds the panels
    needs_acquire: bool
    needs_release: bool
    copy_callback: Callable[[LocalTensor, int, int], None] | None = None  # takes the panel, its start along K and its K


class MmadStep(NamedTuple):
    """Everything except addresses that determines the instructions for one block of C."""

    a: OperandFeed
    b: OperandFeed
    k: int
    base_k: int
    l0_buffers: tuple[tuple[int, int, EventFlag], ...]  # L0A address, L0B address and flag, starting with the next
    accumulates: bool
    bias_address: int  # in L1
    flags: CubeFlags
    uses_unit_flags: bool  # instead of an event, to order Fixpipe after Mmad
    cycles_per_mmad: int  # of the scalar pipe


def _copy_nd_to_nz(dst: LocalTensor, src: Any, rows: int, columns: int, src_pitch: int, dst_rows: int) -> None:
    """Copy an ND matrix to L1, one row at a time if `src_pitch` is too large for one instruction."""
    if src.dtype.bits == 4:
        dst = dst.reinterpret_cast(asc.int8)
        src = src.reinterpret_cast(asc.int8)
        columns = ceil_div(columns, 2)
        src_pitch //= 2
    if src_pitch <= MAX_ND_PITCH:
        asc.data_copy(dst, src, asc.Nd2NzParams(1, rows, columns, 0, src_pitch, dst_rows, 1, 0))
        return
    c0 = 8 * DATA_BLOCK_BYTES // dst.dtype.bits
    for row in range(rows):
        _copy_nd_to_nz(dst[row * c0], src[row * src_pitch], 1, columns, 1, dst_rows)


def _get_panel_indexes(panel: LocalTensor, feed: OperandFeed) -> LocalTensor:
    """Return the sparse indexes of `panel`. They are in its second half, which the values do not use."""
    return panel[round_up(feed.panel_outer, FRACTAL_ROWS) * feed.panel_k // 2].reinterpret_cast(asc.uint8)


def _fetch_indexes(panel: LocalTensor, indexes: GlobalTensor, feed: OperandFeed, k_start: int, k: int) -> None:
    burst_bytes = round_up(feed.panel_outer, FRACTAL_ROWS) * SPARSE_INDEX_ROW_BYTES
    pitch_bytes = feed.layout.sparse_index_rows * SPARSE_INDEX_ROW_BYTES
    burst_count = ceil_div(k, _SPARSE_FRACTAL_K)
    params = asc.DataCopyParams(
        burst_count, burst_bytes // DATA_BLOCK_BYTES, (pitch_bytes - burst_bytes) // DATA_BLOCK_BYTES, 0
    )
    asc.data_copy(_get_panel_indexes(panel, feed), indexes[k_start // _SPARSE_FRACTAL_K * pitch_bytes], params)


def _fetch_panel(panel: LocalTensor, source: AnyTensor, feed: OperandFeed, k_start: int, k: int) -> None:
    """Copy the panel of `k` elements from `k_start` from global memory to L1."""
    if feed.copy_callback:
        feed.copy_callback(panel, k_start, k)
        return
    layout = feed.layout
    source = source[layout.get_offset(0, k_start)]
    rows, columns = layout.to_row_column(feed.panel_outer, k)
    l1_rows = MatrixLayout.create_l1_layout(layout.operand, feed.panel_outer, k).pitch
    if layout.is_nz:
        rows = round_up(rows, FRACTAL_ROWS)
        params = asc.DataCopyParams(ceil_div(columns, layout.operand.c0), rows, layout.pitch - rows, l1_rows - rows)
        asc.data_copy(panel.reinterpret_cast(asc.int8), source.reinterpret_cast(asc.int8), params)
    else:
        _copy_nd_to_nz(panel, source, rows, columns, layout.pitch, l1_rows)


def _load_block(
    dst: LocalTensor, panel: LocalTensor, layout: MatrixLayout, feed: OperandFeed, k_start: int, k: int
) -> None:
    """Load a base block from L1 to L0A, where consecutive fractals advance along K, or L0B, where they advance along N.

    Each instruction has a fixed cost, so this uses a single one wherever the hardware allows.
    """
    operand = layout.operand
    c0 = operand.c0
    is_l0a = dst.position == asc.TPosition.A2
    outer = round_up(feed.block_outer, operand.outer_alignment)
    k_fractals = ceil_div(k, c0)
    if operand.k_major:
        load_bytes = _load_bytes_to_l0a if is_l0a else _load_bytes_to_l0b
        source = panel[layout.get_offset(0, k_start)].reinterpret_cast(asc.int8)
        load_bytes(dst.reinterpret_cast(asc.int8), source, layout.pitch, feed.block_start, outer, k_fractals)
    elif operand.bits >= 16:
        params = asc.LoadData3DParamsV2(
            l1_h=1,
            l1_w=layout.pitch,
            channel_size=feed.block_start + outer,
            k_extension=outer,
            m_extension=round_up(k, FRACTAL_ROWS),
            k_start_pt=feed.block_start,
            m_start_pt=k_start,
            en_transpose=is_l0a,
        )
        asc.load_data(dst, panel, params)
    else:  # narrow types are transposed in squares of c0 by c0 elements
        k_stride_fractals = 1 if is_l0a else outer // FRACTAL_ROWS
        outer_stride_fractals = k_fractals if is_l0a else 1
        dst_gap = c0 // FRACTAL_ROWS * outer_stride_fractals - 1
        squares = asc.LoadData2dTransposeParams(0, outer // c0, layout.pitch // c0, dst_gap, outer_stride_fractals - 1)
        for index in range(k_fractals):
            source = panel[layout.get_offset(feed.block_start, k_start + index * c0)]
            asc.load_data_with_transpose(dst[index * k_stride_fractals * FRACTAL_ROWS * c0], source, squares)


def _load_bytes_to_l0a(
    dst: LocalTensor, panel: LocalTensor, pitch: int, first_row: int, rows: int, k_fractals: int
) -> None:
    """Load `rows` of the `pitch` rows of an int8 `panel` whose rows run along K."""
    k_bytes = k_fractals * DATA_BLOCK_BYTES
    params = asc.LoadData3DParamsV2(
        l1_h=1, l1_w=pitch, channel_size=k_bytes, k_extension=k_bytes, m_extension=rows, m_start_pt=first_row
    )
    asc.load_data(dst, panel, params)


def _load_bytes_to_l0b(
    dst: LocalTensor, panel: LocalTensor, pitch: int, first_row: int, rows: int, k_fractals: int
) -> None:
    """Load B like `_load_bytes_to_l0a`. If the panel has no other rows, its fractals are already in order."""
    call_count, repeat_count = (
        (1, k_fractals * rows // FRACTAL_ROWS) if rows == pitch else (k_fractals, rows // FRACTAL_ROWS)
    )
    for index in range(call_count):
        source = panel[(index * pitch + first_row) * DATA_BLOCK_BYTES]
        asc.load_data(
            dst[index * rows * DATA_BLOCK_BYTES], source, asc.LoadData2DParams(0, repeat_count, 1, 0, 0, False, 0)
        )


def _load_sparse_block(
    dst: LocalTensor, panel: LocalTensor, layout: MatrixLayout, feed: OperandFeed, k_start: int, k: int
) -> None:
    n_fractals = ceil_div(feed.block_outer, FRACTAL_ROWS)
    indexes = _get_panel_indexes(panel, feed)
    params = asc.LoadData2DParams(repeat_times=n_fractals)
    for index in range(ceil_div(k, _SPARSE_FRACTAL_K)):
        offset = layout.get_offset(feed.block_start, (k_start + index * _SPARSE_FRACTAL_K) // 2)
        dst_fractals = dst[index * n_fractals * FRACTAL_ROWS * layout.operand.c0]
        asc.load_data_with_sparse(dst_fractals, panel[offset], indexes[offset // _VALUES_PER_INDEX_BYTE], params)


def _feed_operand(
    dst: LocalTensor,
    source: Any,
    indexes: GlobalTensor | None,
    l1: LocalTensor,
    feed: OperandFeed,
    step: MmadStep,
    k_start: int,
    k: int,
) -> None:
    """Load the base block at `k_start` into `dst` in L0. The first block of a panel also fetches the panel into L1."""
    dst = dst.reinterpret_cast(source.dtype)
    operand = feed.layout.operand
    if operand.in_l1:
        _load_block(dst, source, feed.layout, feed, k_start, k)
        return
    panel_index, k_offset = divmod(k_start, feed.panel_k)
    address, free_flag = feed.buffers[panel_index % len(feed.buffers)]
    panel_k = min(feed.panel_k, step.k - panel_index * feed.panel_k)
    panel = l1[address].reinterpret_cast(source.dtype)
    if k_offset == 0 and feed.needs_acquire:
        free_flag.wait_flag()
    if k_offset == 0 and feed.needs_fetch:
        _fetch_panel(panel, source, feed, k_start, panel_k)
        if indexes:
            _fetch_indexes(panel, indexes, feed, k_start, panel_k)
        step.flags.l1_ready.set_and_wait()
    load_block = _load_sparse_block if indexes else _load_block
    load_block(dst, panel, MatrixLayout.create_l1_layout(operand, feed.panel_outer, panel_k), feed, k_offset, k)
    if k_offset + k == panel_k and feed.needs_release:
        free_flag.set_flag()


def _load_bias(bias_table: LocalTensor, bias: AnyTensor, l1: LocalTensor, step: MmadStep) -> None:
    """Copy the block's bias through L1 to the bias table."""
    l1_bias = l1[step.bias_address].reinterpret_cast(bias.dtype)
    flags = step.flags
    n = step.b.block_outer
    flags.bias_free.wait_flag()
    _copy_nd_to_nz(l1_bias, bias, 1, n, n, 1)
    flags.l1_ready.set_and_wait()
    flags.bias_table_free.wait_flag()
    asc.data_copy(bias_table, l1_bias, asc.DataCopyParams(1, ceil_div(n * bias.dtype.bits, _BIAS_BURST_BITS), 0, 0))
    flags.bias_free.set_flag()


def _get_mmad_unit_flag(step: MmadStep, is_last: bool) -> int:
    if not step.uses_unit_flags:
        return 0
    return FLIPS_UNIT_FLAG if is_last else KEEPS_UNIT_FLAG


def issue_block_matmul(
    a: AnyTensor,
    b: AnyTensor,
    indexes: GlobalTensor | None,
    bias: AnyTensor | None,
    accumulator: LocalTensor,
    l1: LocalTensor,
    l0a: LocalTensor,
    l0b: LocalTensor,
    bias_table: LocalTensor,
    step: MmadStep,
) -> None:
    """Compute one block of C into `accumulator`, ready for Fixpipe. `a` and `b` start at their first panels."""
    a_operand = step.a.layout.operand
    b_operand = step.b.layout.operand
    flags = step.flags
    m = step.a.block_outer if step.a.block_outer > 1 else FRACTAL_ROWS  # with m = 1, Mmad reads A as a plain vector
    n = (
        step.b.block_outer
        if b_operand.outer_alignment == FRACTAL_ROWS
        else round_up(step.b.block_outer, b_operand.outer_alignment)
    )
    bias_table = bias_table.reinterpret_cast(accumulator.dtype)
    is_k_padded = a_operand.bits == 32 and not a_operand.k_major
    for index, (k_start, k) in enumerate(iterate_chunks(step.k, step.base_k)):
        a_address, b_address, free_flag = step.l0_buffers[index % len(step.l0_buffers)]
        if step.cycles_per_mmad:
            op.Spend(step.cycles_per_mmad)
        free_flag.wait_flag()
        _feed_operand(l0a[a_address], a, None, l1, step.a, step, k_start, k)
        _feed_operand(l0b[b_address], b, indexes, l1, step.b, step, k_start, k)
        is_first = index == 0 and not step.accumulates
        uses_bias = is_first and bias is not None
        if is_first and bias is not None:
            _load_bias(bias_table, bias, l1, step)
        flags.l0_ready.set_and_wait()
        params = asc.MmadParams(
            m=m,
            n=n,
            k=k,
            cmatrix_source=uses_bias,
            cmatrix_init_val=is_first and not uses_bias,
            k_direction_align=is_k_padded,
            unit_flag=_get_mmad_unit_flag(step, is_last=k_start + k == step.k),
        )
        operands = l0a[a_address].reinterpret_cast(a.dtype), l0b[b_address].reinterpret_cast(b.dtype)
        if indexes:
            asc.mmad_with_sparse(accumulator, *operands, params)
        elif uses_bias:
            asc.mmad(accumulator, *operands, bias_table, params)
        else:
            asc.mmad(accumulator, *operands, params)
        if ceil_div(m, FRACTAL_ROWS) * ceil_div(n, FRACTAL_ROWS) < _MIN_FRACTALS_WITHOUT_BARRIER:
            asc.pipe_barrier(asc.PipeID.PIPE_M)
        if uses_bias:
            flags.bias_table_free.set_flag()
        free_flag.set_flag()
    if not step.uses_unit_flags:
        flags.mmad_done.set_and_wait()


replay_block_matmul = trace_and_replay(issue_block_matmul)


class StoreStep(NamedTuple):
    """Everything except addresses that determines the instructions that store one block of C."""

    m: int
    n: int
    dst_stride: int  # as in FixpipeParamsV220
    is_nz: bool
    is_channel_split: bool
    quant_mode: str
    scale: int
    scales_address: int  # in L1
    waits_for_previous: bool  # L0C has two buffers, and the next block reuses the previous block's buffer
    waits_for_itself: bool
    flags: CubeFlags
    uses_unit_flags: bool


@trace_and_replay
def store_block(
    c: GlobalTensor, accumulator: LocalTensor, scales: GlobalTensor | None, l1: LocalTensor, step: StoreStep
) -> None:
    """Store `accumulator` to `c` with Fixpipe. `scales` has a quantization parameter for each column."""
    flags = step.flags
    config = asc.FixpipeConfig(asc.CO2Layout.NZ if step.is_nz else asc.CO2Layout.ROW_MAJOR)
    fractal_columns = FRACTAL_ROWS // 2 if step.is_channel_split else FRACTAL_ROWS
    params = asc.FixpipeParamsV220(
        n_size=round_up(step.n, fractal_columns) if step.is_nz else step.n,
        m_size=step.m,
        src_stride=round_up(step.m, FRACTAL_ROWS),
        dst_stride=step.dst_stride,
        quant_pre=asc.QuantMode_t[step.quant_mode],
        deq_scalar=step.scale,
        is_channel_split=step.is_channel_split,
        unit_flag=FLIPS_UNIT_FLAG if step.uses_unit_flags else 0,
    )
    if step.waits_for_previous:
        flags.store_done.wait_flag()
    if scales is None:
        asc.fixpipe(c, accumulator, params, config=config)
    else:
        l1_scales = l1[step.scales_address].reinterpret_cast(asc.uint32)
        _copy_nd_to_nz(l1_scales, scales.reinterpret_cast(asc.uint32), 1, 2 * step.n, 2 * step.n, 1)
        flags.scales_ready.set_and_wait()
        asc.fixpipe(c, accumulator, l1_scales.reinterpret_cast(asc.uint64), params, config=config)
        flags.scales_consumed.set_and_wait()
    if step.uses_unit_flags:
        return
    flags.store_done.set_flag()
    if step.waits_for_itself:
        flags.store_done.wait_flag()
