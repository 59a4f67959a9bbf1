"""The methods of Matmul that compute and fetch results, under pyasc's names."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ascendsim import asc
from ascendsim.asc import GlobalTensor, LocalTensor
from ascendsim.asc.adv.matmul import batches, remote, tasks, ub_transfers
from ascendsim.asc.adv.matmul.batches import Batch
from ascendsim.asc.adv.matmul.cube import CubeExecutor
from ascendsim.asc.adv.matmul.errors import (
    report_error,
    report_invalid_argument,
    report_missing_setter,
    report_unsupported,
)
from ascendsim.asc.adv.matmul.settings import MatmulSettings, matmul_api
from ascendsim.asc.adv.matmul.steps import AnyTensor
from ascendsim.asc.adv.matmul.tasks import BaseBlock, MatmulOutput, MatmulTask
from ascendsim.asc.core_context import get_issuer
from ascendsim.asc.numbers import convert_result
from ascendsim.isa.enums import Hardware, TPosition
from ascendsim.isa.matmul import ScheduleType
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.support.rounding import round_up
from ascendsim.tiling.cube_tiling import CubeTiling

_CONTIGUOUS_BLOCK = (0, 0)  # the shape for which `_create_output` stores each block at the start of the tensor


class _PendingResult(NamedTuple):
    """A result that the cube core writes to global memory, and the request that writes it."""

    request_id: int
    tensor: GlobalTensor
    element_count: int


class Matmul(MatmulSettings):
    """The high-level Matmul object. ascendsim/matmul.h calls its public methods by name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Take the `MatmulType`s `a`, `b`, `c` and `bias`, then `matmul_config` and `matmul_policy`."""
        super().__init__(*args, **kwargs)
        self._last_computed: tuple[MatmulTask, BaseBlock] | None = None  # by a synchronous Iterate
        self._pending_results: deque[_PendingResult] = deque()
        self._batch: Batch | None = None

    def _iterate_blocks(self, task: MatmulTask) -> Iterator[BaseBlock]:
        return tasks.iterate_base_blocks(task, self._policy, self._config.is_partial_output)

    def _submit_tasks(self, matmuls: list[tuple[MatmulTask, MatmulOutput]], is_shared: bool = False) -> int:
        """Submit whole `matmuls` as one request, and return its identifier."""
        work_items = [(task, list(self._iterate_blocks(task)), output) for task, output in matmuls]

        def run_tasks(executor: CubeExecutor) -> None:
            for task, blocks, output in work_items:
                executor.compute_and_store(task, blocks, output)

        return self._core_state.submit_work(run_tasks, is_shared=is_shared)

    def _create_staged_output(
        self, dst: LocalTensor, shape: tuple[int, int], atomic_mode: int, matrix_count: int = 1
    ) -> tuple[MatmulOutput, int]:
        """Return the staging buffer in global memory for results that go to `dst` in UB, and their element count."""
        if (
            get_issuer().memory_by_position[TPosition(dst.position)] is not Hardware.UB
            or not self._is_remote
            or atomic_mode
        ):
            report_unsupported("with C in local memory, except in the UB of a vector core without atomics,")
        output = self._create_output(GlobalTensor(asc.GlobalAddress(0, dst.dtype)), 0, shape)
        rows, columns = shape
        element_count = matrix_count * rows * round_up(columns, output.column_multiple)
        staging_buffer = self._core_state.get_staging_buffer("C", dst.dtype, dst.count_bytes(element_count))
        return output._replace(tensor=staging_buffer), element_count

    def _copy_result_to_ub(self, dst: LocalTensor, result: _PendingResult) -> None:
        self._core_state.wait_for_request(result.request_id)
        ub_transfers.copy_to_ub(dst, result.tensor, result.element_count)

    def _require_workspace(self, api_name: str) -> GlobalTensor:
        if self._workspace is None:
            report_missing_setter(
                "SetWorkspace", f"{api_name} requires a workspace for its results", "call SetWorkspace first."
            )
        return self._workspace

    def _submit_all_blocks(self, task: MatmulTask) -> None:
        """Start an asynchronous Iterate: submit each block as a request that writes it to the workspace."""
        workspace = self._require_workspace("Iterate<false>")
        block_elements = task.tiling.base_m * task.tiling.base_n
        for index, block in enumerate(self._iterate_blocks(task)):
            output = self._create_output(workspace[index * block_elements], 0, _CONTIGUOUS_BLOCK)
            work = partial(CubeExecutor.compute_and_store, task=task, blocks=[block], output=output)
            request_id = self._core_state.submit_work(work)
            element_count = block.m * round_up(block.n, output.column_multiple)
            self._pending_results.append(_PendingResult(request_id, output.tensor, element_count))

    def _start_iteration(self, en_partial_sum: bool, sync: bool) -> Iterator[BaseBlock]:
        """Create the task for a new series of Iterate calls, and return its blocks."""
        task = self._create_task()
        self._current_task = task
        self._pending_results.clear()
        has_several_blocks = self._shape.m > task.tiling.base_m or self._shape.n > task.tiling.base_n
        if en_partial_sum and (has_several_blocks or not sync):
            report_invalid_argument(
                "enPartialSum", "`enPartialSum` requires a synchronous Iterate and a C of one base block"
            )
        if not sync:
            self._submit_all_blocks(task)
        return self._iterate_blocks(task)

    @matmul_api
    def advance(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: LocalTensor | None = None
    ) -> bool:
        """Compute the next block of C, and return whether there was one. This is Iterate in C++."""
        if self._config.schedule_type == ScheduleType.OUTER_PRODUCT:
            report_unsupported("Iterate with OUTER_PRODUCT, which computes two blocks at once,", "use IterateAll.")
        sync = sync or not self._is_remote
        if self._remaining_blocks is None:
            self._remaining_blocks = self._start_iteration(en_partial_sum, sync)
        block = next(self._remaining_blocks, None)
        if block is None:
            self._remaining_blocks = None
            return False
        if sync:
            if (self._bias is None) != (self._current_task.bias is None):  # the bias changes the layout of L1
                self._current_task = self._create_task()
            task = self._current_task._replace(bias=self._bias)
            self._last_computed = task, block
            accumulates = bool(en_partial_sum)
            work = partial(
                CubeExecutor.compute_block, task=task, block=block, accumulates=accumulates, accumulator=local_c_matrix
            )
            self._core_state.wait_for_request(self._core_state.submit_work(work, holds_l0c=True))
        return True

    def iterate(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: LocalTensor | None = None
    ) -> Iterator[int]:
        """Compute the blocks of C one at a time, and yield the index of each."""
        index = 0
        while self.advance(en_partial_sum, sync, local_c_matrix):
            yield convert_result(index, asc.int32)
            index += 1

    @matmul_api
    def get_tensor_c(
        self, tensor: AnyTensor | None = None, en_atomic: int = 0, en_sequential_write: bool = False, sync: bool = True
    ) -> GlobalTensor | None:
        """Store the block that Iterate computed in `tensor`: at its position in C, or at the start if sequential.

        Without `tensor`, return the next block that an asynchronous Iterate has written to the workspace.
        """
        if tensor is None or self._pending_results:
            return self._fetch_pending_result(tensor)
        if self._last_computed is None:
            report_error("matmul-no-result", "GetTensorC has no result to fetch", "call Iterate first.")
        task, block = self._last_computed
        if isinstance(tensor, GlobalTensor):
            output = self._create_output(tensor, en_atomic, _CONTIGUOUS_BLOCK if en_sequential_write else None)
        else:
            output, element_count = self._create_staged_output(tensor, (block.m, block.n), en_atomic)
            output = output._replace(pitch=0)
        work = partial(CubeExecutor.store_block, task=task, block=block, output=output)
        self._core_state.wait_for_request(self._core_state.submit_work(work))
        if isinstance(tensor, LocalTensor):
            self._copy_block_to_ub(tensor, output, block, element_count, bool(en_sequential_write))
        return None

    def _fetch_pending_result(self, dst: AnyTensor | None) -> GlobalTensor | None:
        """Wait for the oldest asynchronous result, and copy it to `dst` or, if `dst` is None, return it."""
        if not self._pending_results:
            hint = "call GetTensorC once for each result of the asynchronous call."
            report_error("matmul-no-result", "GetTensorC has no result to fetch", hint)
        result = self._pending_results.popleft()
        if isinstance(dst, GlobalTensor):
            report_unsupported("GetTensorC to global memory after an asynchronous Iterate")
        if dst is None:
            self._core_state.wait_for_request(result.request_id)
            return result.tensor
        self._copy_result_to_ub(dst, result)
        return None

    def _copy_block_to_ub(
        self, dst: LocalTensor, output: MatmulOutput, block: BaseBlock, element_count: int, is_sequential: bool
    ) -> None:
        """Copy the staged `block` to its position in the matrix `dst`, or to the start of `dst` if `is_sequential`."""
        m, n, _ = self._shape
        if is_sequential or (block.m, block.n) == (m, n):
            ub_transfers.copy_to_ub(dst, output.tensor, element_count)
        elif output.is_nz:
            c0 = output.column_multiple
            strip_elements = block.m * c0
            strip_count = element_count // strip_elements
            block_start = dst[block.column * m + block.row * c0]
            ub_transfers.copy_to_ub(block_start, output.tensor, strip_elements, strip_count, m * c0)
        else:
            pitch = round_up(n, output.column_multiple)
            if dst.count_bytes(pitch) % DATA_BLOCK_BYTES:
                message = (
                    f"a row of C in UB must be a multiple of {DATA_BLOCK_BYTES} B, got {n} elements of {dst.dtype}"
                )
                report_invalid_argument("C", message, "use the format ND_ALIGN.")
            block_start = dst[block.row * pitch + block.column]
            ub_transfers.copy_to_ub(block_start, output.tensor, element_count // block.m, block.m, pitch)

    def async_get_tensor_c(self, c: LocalTensor) -> None:
        """Copy the next block to the start of `c`."""
        self.get_tensor_c(c, en_sequential_write=True)

    def wait_get_tensor_c(self) -> None:
        """Do nothing, because `async_get_tensor_c` has already synchronized its copy."""

    @matmul_api
    def iterate_all(
        self,
        tensor: AnyTensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool = False,
        wait_iterate_all: bool = False,
        fake_msg: bool = False,
    ) -> None:
        """Compute all of C into `tensor`. With `fake_msg`, only send an empty request, to match the other core's."""
        is_shared = self._types["A"].ib_share and self._types["B"].ib_share
        self._remaining_blocks = None
        if fake_msg:
            self._submit_tasks([], is_shared)
            return
        task = self._create_task()
        if self._config.is_partial_output or (en_sequential_write and len(list(self._iterate_blocks(task))) > 1):
            feature = "IterateAll with isPartialOutput, or with enSequentialWrite and several blocks,"
            report_unsupported(feature, "use Iterate.")
        if isinstance(tensor, LocalTensor):
            output, element_count = self._create_staged_output(tensor, self._shape[:2], en_atomic)
            request_id = self._submit_tasks([(task, output)])
            self._copy_result_to_ub(tensor, _PendingResult(request_id, output.tensor, element_count))
            return
        output = self._create_output(tensor, en_atomic, _CONTIGUOUS_BLOCK if en_sequential_write else None)
        request_id = self._submit_tasks([(task, output)], is_shared)
        if sync:
            self._core_state.wait_for_request(request_id)

    @matmul_api
    def wait_iterate_all(self) -> None:
        """Wait until the cube core has completed all requests of this core."""
        self._core_state.wait_for_request(self._core_state.submitted_count)

    wait_iterate_batch = wait_iterate_all

    def set_batch_num(self, batch_a: int, batch_b: int) -> None:
        """Set the matrix counts of A and B for `iterate_batch` on a cube core."""
        self._batch = Batch(int(batch_a), int(batch_b))

    def _submit_batch(self, task: MatmulTask, output: MatmulOutput, batch: Batch, batch_index: int = 0) -> int:
        matmuls = batches.split_batch(task, self._types, output, batch, batch_index, self._config.is_bias_batch)
        return self._submit_tasks(list(matmuls))

    @matmul_api
    def iterate_batch(
        self,
        tensor: AnyTensor,
        batch_a: int = 0,
        batch_b: int = 0,
        en_sequential_write: bool = False,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        en_partial_sum: bool = False,
        en_atomic: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool = False,
    ) -> None:
        """Compute one batch of matmuls into `tensor`.

        On a cube core after `set_batch_num`, the two arguments after `tensor` are `en_partial_sum` and `en_atomic`.
        """
        if self._batch and not self._is_remote:
            en_partial_sum = bool(en_partial_sum or batch_a)
            en_atomic = en_atomic or batch_b
            batch_a = self._batch.count_a
            batch_b = self._batch.count_b
        if en_partial_sum:
            report_unsupported("IterateBatch with enPartialSum")
        task = self._create_task(is_contiguous=True)
        batch = Batch(batch_a, batch_b, matrix_stride_a, matrix_stride_b)
        if isinstance(tensor, LocalTensor):
            output, element_count = self._create_staged_output(tensor, self._shape[:2], en_atomic, batch.size)
            request_id = self._submit_batch(task, output, batch)
            self._copy_result_to_ub(tensor, _PendingResult(request_id, output.tensor, element_count))
            return
        request_id = self._submit_batch(task, self._create_output(tensor, en_atomic, self._shape[:2]), batch)
        if sync:
            self._core_state.wait_for_request(request_id)

    @matmul_api
    def iterate_n_batch(
        self,
        batch_loop: int,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool = False,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool = False,
    ) -> None:
        """Compute `batch_loop` batches into the workspace."""
        task = self._create_task(is_contiguous=True)
        batch = Batch(batch_a, batch_b, matrix_stride_a, matrix_stride_b)
        output = self._create_output(self._require_workspace("IterateNBatch"), 0, self._shape[:2])
        c_layout = batches.get_output_layout(task, self._types["C"], output)
        batch_elements = batch.size * self._shape.m * round_up(self._shape.n, output.column_multiple)
        self._pending_results.clear()
        for batch_index in range(batch_loop):
            request_id = self._submit_batch(task, output, batch, batch_index)
            first_matrix = output.tensor[c_layout.get_offset(batch_index * batch.size)]
            self._pending_results.append(_PendingResult(request_id, first_matrix, batch_elements))
        if sync:
            self.wait_iterate_batch()

    def get_batch_tensor_c(self, *args: Any, tensor: Any = None, **kwargs: Any) -> GlobalTensor | None:
        """Fetch the next batch of `iterate_n_batch`. The batch counts are already known, so they are ignored."""
        dst = args[0] if args and isinstance(args[0], LocalTensor) else tensor
        return self.get_tensor_c(dst)

    @matmul_api
    def end(self) -> None:
        """End the current series of Iterate calls."""
        if self._last_computed:
            # This also unblocks the other vector core if the last result was never fetched.
            self._core_state.submit_work(CubeExecutor.suspend_task)
        self._remaining_blocks = None
        self._last_computed = None


@matmul_api
def register_matmul(
    pipe: asc.TPipe, workspace: asc.GlobalAddress, matmul: Matmul, tiling: CubeTiling | None = None
) -> None:
    """Initialize `matmul`. In a mixed kernel, a cube core serves its vector cores here and then ends the kernel."""
    core_state = remote.get_core_state()
    if not core_state.is_connected and not get_issuer().state.matmul_cube_only:
        has_served = core_state.connect(workspace.address)
        if has_served:
            raise asc.KernelExit
    if tiling or matmul._static_tiling.base_m:
        matmul.init(tiling)
