"""Execution of matmul tasks on a cube core: its buffer layout and contents, which all its Matmul objects share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ascendsim import asc
from ascendsim.asc import LocalTensor, TPosition
from ascendsim.asc.adv.matmul import steps
from ascendsim.asc.adv.matmul.errors import report_error
from ascendsim.asc.adv.matmul.steps import CubeFlags, EventFlag, MmadStep, OperandFeed, StoreStep
from ascendsim.asc.adv.matmul.tasks import ACCUMULATOR_DTYPES, BaseBlock, MatmulInput, MatmulOutput, MatmulTask
from ascendsim.asc.calls import op
from ascendsim.asc.core_context import CoreStopped, get_issuer
from ascendsim.isa.buffers import PIPE_POOL
from ascendsim.isa.enums import EVENT_ID_COUNT
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.support.rounding import ceil_div, round_up
from ascendsim.tiling.problem import FRACTAL_ROWS, SCALE_BYTES, Space
from ascendsim.tiling.rules import get_panel_bytes

_ATOMIC_SETTERS = {1: asc.set_atomic_add, 2: asc.set_atomic_max, 3: asc.set_atomic_min}  # by `enAtomic`


class _L1Operand(NamedTuple):
    """A task's A or B, and its buffers in L1. Each buffer holds one panel, which is a group of base blocks."""

    source: MatmulInput
    outer: int  # the matrix's extent along M or N
    base_outer: int
    panel_outer: int
    panel_k: int
    buffers: tuple[tuple[int, EventFlag], ...]  # the address of each, and the flag that shows that it is free


@dataclass
class _L1Contents:
    """What the L1 buffers of A or B currently hold."""

    panel_key: tuple[object, int, int] | None = None  # the task's token, and the start along M or N and along K
    first_buffer: int = 0  # the index of the buffer that holds the first panel
    fetched_count: int = 0  # the buffers are used round-robin, so this determines the next one
    is_acquired: bool = False  # the previous block did not release the buffers


def _assign_l1_buffers(
    source: MatmulInput,
    *,
    outer: int,
    base_outer: int,
    base_k: int,
    step_outer: int,
    step_k: int,
    depth: int,
    address: int,
    flags: Sequence[EventFlag],
) -> _L1Operand:
    """Divide `depth` base blocks of L1 at `address` into buffers for panels of `step_outer` by `step_k` base blocks."""
    if source.copy_callback:  # it copies one base block at a time
        step_outer = 1
        step_k = 1
        depth = min(depth, 2)
    blocks_per_panel = step_outer * step_k
    buffer_bytes = get_panel_bytes(source.layout.operand, base_outer, base_k, blocks_per_panel)
    buffers = tuple((address + index * buffer_bytes, flags[index]) for index in range(depth // blocks_per_panel))
    return _L1Operand(source, outer, base_outer, base_outer * step_outer, base_k * step_k, buffers)


def _plan_feed(
    operand: _L1Operand,
    contents: _L1Contents,
    task: MatmulTask,
    block: BaseBlock,
    start: int,
    length: int,
    next_start: int | None,
) -> OperandFeed:
    """Decide how `operand` reaches L0 for `block`, and update `contents`.

    `start` and `length` are the block's range along M or N. `next_start` is the start of this call's next block, if
    there is one; the buffers stay acquired if that block uses the same panels.
    """
    panel_start = start - start % operand.panel_outer
    buffer_count = len(operand.buffers)
    panel_count = ceil_div(block.k, operand.panel_k)
    can_reuse = panel_count <= buffer_count
    panel_key = (task.token, panel_start, block.k_start) if can_reuse else None
    needs_fetch = not can_reuse or panel_key != contents.panel_key
    if needs_fetch:
        contents.panel_key = panel_key
        contents.first_buffer = contents.fetched_count % buffer_count
        contents.fetched_count += panel_count
    needs_acquire = not contents.is_acquired
    contents.is_acquired = (
        can_reuse and next_start is not None and panel_start <= next_start < panel_start + operand.panel_outer
    )
    source = operand.source

    def copy_panel(panel: LocalTensor, k_start: int, k: int) -> None:
        assert source.copy_callback
        block_index = start // operand.base_outer, (block.k_start + k_start) // operand.panel_k
        source.copy_callback(panel, source.tensor, block_index, (length, k))

    panel_outer = min(operand.panel_outer, operand.outer - panel_start)
    buffers = operand.buffers[contents.first_buffer :] + operand.buffers[: contents.first_buffer]
    needs_release = not contents.is_acquired
    copy_callback = copy_panel if source.copy_callback else None
    return OperandFeed(
        source.layout,
        panel_outer,
        operand.panel_k,
        start - panel_start,
        length,
        buffers,
        needs_fetch,
        needs_acquire,
        needs_release,
        copy_callback,
    )


class _UnitFlagState:
    """Tracks the unit flags of L0C, which order Mmad and Fixpipe without events.

    A result that is not stored in full leaves flags set. From then on, events are used instead.
    """

    def __init__(self, flags: CubeFlags) -> None:
        self._flags = flags
        self._filled_fractal_columns = 0
        self._is_disabled = False
        self._is_store_pending = False

    def wait_for_store(self) -> None:
        """Make later Mmads wait for the last store, if only unit flags ordered it."""
        if self._is_store_pending:
            self._flags.store_done.set_and_wait()
        self._is_store_pending = False

    def begin_matmul(self, is_requested: bool, columns: int) -> bool:
        """Return whether the next block, which has `columns` columns, sets the unit flags."""
        if self._filled_fractal_columns:
            self._is_disabled = True
        self._filled_fractal_columns = ceil_div(columns, FRACTAL_ROWS) if is_requested and not self._is_disabled else 0
        if not self._filled_fractal_columns:
            self.wait_for_store()
        return self._filled_fractal_columns > 0

    def begin_store(self, columns: int) -> bool:
        """Return whether the next store, which has `columns` columns, clears the unit flags."""
        self._is_store_pending = self._filled_fractal_columns == ceil_div(columns, FRACTAL_ROWS)
        if self._filled_fractal_columns and not self._is_store_pending:
            self._is_disabled = True
            self._flags.mmad_done.set_and_wait()
        self._filled_fractal_columns = 0
        return self._is_store_pending


def _exempt_from_leak_check(flag: EventFlag) -> None:
    """Allow `flag` to be still set when the kernel ends."""
    word_index, bit_index = divmod(flag.event * EVENT_ID_COUNT + flag.event_id, 64)
    get_issuer().core.state.exempt_flags[word_index] |= 1 << bit_index


@contextmanager
def _use_atomic_mode(output: MatmulOutput) -> Iterator[None]:
    if output.atomic_mode:
        _ATOMIC_SETTERS[output.atomic_mode](output.tensor.dtype)
    yield
    if output.atomic_mode:
        asc.set_atomic_none()


class CubeExecutor:
    """Issues the instructions of matmul tasks on one cube core."""

    def __init__(self, capacities: Space) -> None:
        self._flags = CubeFlags.allocate_events()
        self._unit_flags = _UnitFlagState(self._flags)
        self._l0a = LocalTensor(asc.uint8, TPosition.A2, 0, capacities.l0a)
        self._l0b = LocalTensor(asc.uint8, TPosition.B2, 0, capacities.l0b)
        self._l0c = LocalTensor(asc.uint8, TPosition.CO1, 0, capacities.l0c)
        self._bias_table = LocalTensor(asc.uint8, TPosition.C2, 0, capacities.bias)
        self._l1 = LocalTensor(asc.uint8, TPosition.A1, 0, 0)
        self._a_contents = _L1Contents()
        self._b_contents = _L1Contents()
        self._mmad_count = 0  # the L0 buffers are used round-robin, so this determines the next pair
        self._has_started = False
        self._active_token: object = None  # of the task in progress
        self._l0c_contents: tuple[object, BaseBlock] | None = None  # the task's token, and the block
        for flag in self._flags.buffer_flags:  # a kernel may end in the middle of a task
            _exempt_from_leak_check(flag)

    def _reserve_l1(self, size_bytes: int) -> None:
        """Allocate L1 from the kernel's TPipe. The current allocation is extended if it is still the last one."""
        start = self._l1.low
        end = self._l1.high
        free_start = asc.pop_stack_buffer(asc.uint8, TPosition.A1).address
        was_reset = free_start < end
        if was_reset or (free_start > end and size_bytes > end - start):
            start = free_start
            end = free_start
        if size_bytes > end - start:
            op.InitBuffer(PIPE_POOL, TPosition.A1, size_bytes - (end - start))
            self._l1 = LocalTensor(asc.uint8, TPosition.A1, start, size_bytes)
            self._a_contents = _L1Contents()
            self._b_contents = _L1Contents()

    def _assign_buffers(self, task: MatmulTask) -> None:
        """Lay out L0A, L0B and L1 for `task`. L1 holds A, then B, then the bias and the quantization scales."""
        tiling = task.tiling
        gemm = task.gemm
        b_address = get_panel_bytes(gemm.a, tiling.base_m, tiling.base_k, tiling.depth_a1)
        self._bias_address = b_address + get_panel_bytes(gemm.b, tiling.base_n, tiling.base_k, tiling.depth_b1)
        self._a = _assign_l1_buffers(
            task.a,
            outer=gemm.shape.m,
            base_outer=tiling.base_m,
            base_k=tiling.base_k,
            step_outer=tiling.step_m,
            step_k=tiling.step_k_a,
            depth=tiling.depth_a1,
            address=0,
            flags=self._flags.a1_free,
        )
        self._b = _assign_l1_buffers(
            task.b,
            outer=gemm.shape.n,
            base_outer=tiling.base_n,
            base_k=tiling.base_k,
            step_outer=tiling.step_n,
            step_k=tiling.step_k_b,
            depth=tiling.depth_b1,
            address=b_address,
            flags=self._flags.b1_free,
        )
        self._l0_buffers = tuple(
            (index * self._l0a.high // 2, index * self._l0b.high // 2, self._flags.l0_free[index])
            for index in range(min(tiling.db_l0a, tiling.db_l0b))
        )
        self._reserve_l1(self._bias_address + gemm.get_bias_and_scale_bytes(tiling.base_n))

    @contextmanager
    def _activate_task(self, task: MatmulTask) -> Iterator[None]:
        """Start or continue `task`, with its HF32 mode enabled in the context."""
        if task.startup_cycles and not self._has_started:
            op.Spend(task.startup_cycles)
        self._has_started = True
        if self._active_token is not task.token:
            self.suspend_task()
            steps.release_buffers(self._flags)
        self._active_token = task.token
        self._assign_buffers(task)
        if task.hf32_trans_mode is not None:
            asc.set_hf32_mode(True)
            asc.set_hf32_trans_mode(bool(task.hf32_trans_mode))
        yield
        if task.hf32_trans_mode is not None:
            asc.set_hf32_mode(False)

    def suspend_task(self) -> None:
        """Wait for all buffer flags. They stay set between the blocks of a task, so that its loads can run ahead."""
        if self._active_token:
            steps.acquire_buffers(self._flags)
        self._active_token = None

    def _get_accumulator(self, task: MatmulTask, buffer_index: int = 0) -> LocalTensor:
        return self._l0c[buffer_index * self._l0c.high // 2].reinterpret_cast(ACCUMULATOR_DTYPES[task.a.tensor.dtype])

    def _issue_matmul(
        self,
        task: MatmulTask,
        block: BaseBlock,
        next_block: BaseBlock | None,
        accumulator: LocalTensor,
        accumulates: bool,
    ) -> None:
        next_row = None
        next_column = None
        if next_block and next_block.k_start == block.k_start:
            next_row = next_block.row
            next_column = next_block.column
        a = _plan_feed(self._a, self._a_contents, task, block, block.row, block.m, next_row)
        b = _plan_feed(self._b, self._b_contents, task, block, block.column, block.n, next_column)
        base_k = task.tiling.base_k
        first_l0 = self._mmad_count % len(self._l0_buffers)
        self._mmad_count += ceil_div(block.k, base_k)
        l0_buffers = self._l0_buffers[first_l0:] + self._l0_buffers[:first_l0]
        padded_n = round_up(block.n, task.gemm.b.outer_alignment)
        uses_unit_flags = self._unit_flags.begin_matmul(task.uses_unit_flags and not accumulates, padded_n)
        step = MmadStep(
            a, b, block.k, base_k, l0_buffers, accumulates, self._bias_address, self._flags, uses_unit_flags,
            task.cycles_per_mmad,
        )  # fmt: skip
        panel_row = block.row - a.block_start
        panel_column = block.column - b.block_start
        # The user's C++ callbacks cannot be traced.
        issue_block = steps.issue_block_matmul if a.copy_callback or b.copy_callback else steps.replay_block_matmul
        issue_block(
            task.a.tensor[a.layout.get_offset(panel_row, block.k_start)],
            task.b.tensor[b.layout.get_offset(panel_column, block.k_start)],
            task.b.sparse_indexes and task.b.sparse_indexes[panel_column * steps.SPARSE_INDEX_ROW_BYTES],
            task.bias[block.column] if task.bias and block.k_start == 0 else None,
            accumulator,
            self._l1,
            self._l0a,
            self._l0b,
            self._bias_table,
            step,
        )

    def _issue_store(
        self,
        task: MatmulTask,
        block: BaseBlock,
        accumulator: LocalTensor,
        output: MatmulOutput,
        waits_for_previous: bool,
        waits_for_itself: bool,
    ) -> None:
        if output.is_nz:
            n = block.n
            offset = block.column * output.pitch + block.row * output.column_multiple
            dst_stride = (
                (output.pitch or block.m) * output.column_multiple * output.tensor.dtype.bits // 8 // DATA_BLOCK_BYTES
            )
        else:
            n = round_up(block.n, output.column_multiple)
            offset = block.row * output.pitch + block.column
            dst_stride = output.pitch or n
        l1_end = self._bias_address + task.gemm.get_bias_and_scale_bytes(task.tiling.base_n)
        scales_address = l1_end - round_up(n, 32) * SCALE_BYTES
        is_channel_split = output.is_nz and output.column_multiple < FRACTAL_ROWS
        uses_unit_flags = self._unit_flags.begin_store(n)
        step = StoreStep(
            block.m, n, dst_stride, output.is_nz, is_channel_split, output.quant_mode, output.scale, scales_address,
            waits_for_previous, waits_for_itself, self._flags, uses_unit_flags,
        )  # fmt: skip
        scales = output.scales and output.scales[block.column]
        steps.store_block(output.tensor[offset if output.pitch else 0], accumulator, scales, self._l1, step)

    def copy_to_l1(self, record: bytes) -> None:
        """Execute a copy that a vector core has encoded, after the earlier matmuls and before the later ones."""
        issuer = get_issuer()
        self.suspend_task()
        self._flags.bias_free.set_and_wait()  # orders MTE2 after MTE1
        issuer.record[:] = record
        if issuer.execute(issuer.address):
            raise CoreStopped
        self._flags.l1_ready.set_and_wait()

    def compute_block(
        self, task: MatmulTask, block: BaseBlock, accumulates: bool, accumulator: LocalTensor | None = None
    ) -> None:
        """Compute `block` into L0C, or into the kernel's own `accumulator`. With `accumulates`, add to its contents."""
        with self._activate_task(task):
            if accumulator:  # the kernel stores the result itself, and would not clear unit flags
                task = task._replace(uses_unit_flags=False)
            self._issue_matmul(task, block, None, accumulator or self._get_accumulator(task), accumulates)
        self._l0c_contents = task.token, block
        is_last_block = (block.row + block.m, block.column + block.n) == task.gemm.shape[:2]
        if is_last_block:
            self.suspend_task()

    def store_block(self, task: MatmulTask, block: BaseBlock, output: MatmulOutput) -> None:
        """Store the result of `compute_block`."""
        if self._l0c_contents != (task.token, block):
            message = "GetTensorC reads a result in L0C that another matmul has overwritten"
            report_error(
                "matmul-result-overwritten",
                message,
                "Matmul objects share L0C; call GetTensorC before the next Iterate.",
            )
        if output.scales and not task.gemm.has_column_scales:
            report_error(
                "matmul-quantization-set-late", "SetQuantVector is called after Iterate", "call SetQuantVector first."
            )
        self._assign_buffers(task)
        with _use_atomic_mode(output):
            accumulator = self._get_accumulator(task)
            self._issue_store(task, block, accumulator, output, waits_for_previous=False, waits_for_itself=True)

    def compute_and_store(self, task: MatmulTask, blocks: Sequence[BaseBlock], output: MatmulOutput) -> None:
        """Compute and store each of `blocks`. With two L0C buffers, a store overlaps the next block's computation."""
        buffer_count = task.tiling.db_l0c
        self._l0c_contents = None
        with self._activate_task(task), _use_atomic_mode(output):
            for index, (block, next_block) in enumerate(zip(blocks, [*blocks[1:], None], strict=False)):
                accumulator = self._get_accumulator(task, index % buffer_count)
                self._issue_matmul(task, block, next_block, accumulator, accumulates=False)
                waits_for_previous = buffer_count > 1 and index > 0
                waits_for_itself = buffer_count == 1 or not next_block
                self._issue_store(task, block, accumulator, output, waits_for_previous, waits_for_itself)
            self._unit_flags.wait_for_store()
        self.suspend_task()
