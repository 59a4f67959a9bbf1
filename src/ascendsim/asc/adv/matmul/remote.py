"""Delivery of Matmul work to a cube core. In a mixed kernel, that core is a server for its vector cores' requests.

As on hardware, a request is ordered after the vector core's copies from UB (MTE3), and a response after Fixpipe.
"""

import ctypes
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ascendsim import asc
from ascendsim.asc import GlobalTensor, LocalTensor, TPosition
from ascendsim.asc.adv.matmul.cube import CubeExecutor
from ascendsim.asc.adv.matmul.errors import report_error, report_unsupported
from ascendsim.asc.calls import op
from ascendsim.asc.core_context import CoreStopped, Issuer, get_issuer
from ascendsim.asc.datatypes import DataType
from ascendsim.asc.tensors import create_local_tensor, create_tensor_from_operand
from ascendsim.isa.buffers import PIPE_POOL
from ascendsim.isa.enums import Pipe
from ascendsim.isa.records import RECORD_WORDS, Record
from ascendsim.runtime import sync_instructions
from ascendsim.runtime.core_context import CoreContext
from ascendsim.runtime.cross_core_sync import ClockTable
from ascendsim.runtime.memory import SYSTEM_WORKSPACE_BYTES
from ascendsim.runtime.scheduler import Scheduler
from ascendsim.support.rounding import round_up
from ascendsim.support.struct_layout import WORD_BYTES
from ascendsim.tiling.problem import Space

_WORKSPACE_ALIGNMENT_BYTES = 512

type CubeWork = Callable[[CubeExecutor], None]


class _Request(NamedTuple):
    """A message from a vector core to its cube core."""

    vector_clock: ClockTable  # of the sender
    site: int
    work: CubeWork | None  # None disconnects the sender
    holds_l0c: bool = False  # it leaves a result in L0C, so the other vector core must wait
    is_shared: bool = False  # both vector cores send it, and it is executed once


@dataclass(eq=False)
class MatmulCoreState:
    """The Matmul state of one core during a launch. ascendsim/matmul.h calls `connect` and `disconnect` by name."""

    core_index: int
    cxx_matmuls: list[object] = field(default_factory=list)  # a C++ kernel's Matmul objects, by handle - 1
    executor: CubeExecutor | None = None  # only on a cube core
    # The other fields are used only for a vector core.
    is_connected: bool = False
    requests: deque[_Request] = field(default_factory=deque)
    responses: deque[ClockTable] = field(default_factory=deque)  # the cube core's vector clock after each request
    submitted_count: int = 0
    completed_count: int = 0  # the requests for which this core has waited
    free_workspace: range = range(0)  # the unallocated addresses of its part of the system workspace
    staging_buffers: dict[object, range] = field(default_factory=dict)
    l1_by_tscm_buffer: dict[range, LocalTensor] = field(default_factory=dict)

    def _execute_work(self, work: CubeWork) -> None:
        self.executor = self.executor or CubeExecutor(get_buffer_capacities())
        work(self.executor)

    def _send_request(self, work: CubeWork | None, holds_l0c: bool = False, is_shared: bool = False) -> None:
        issuer = get_issuer()
        vector_clock = sync_instructions.release_clock(issuer.context, Pipe.MTE3)
        self.requests.append(_Request(vector_clock, issuer.site, work, holds_l0c, is_shared))

    def submit_work(self, work: CubeWork, holds_l0c: bool = False, is_shared: bool = False) -> int:
        """Send `work` to the cube core, or execute it if this is one. Return the identifier for `wait_for_request`.

        A vector core that is not connected skips `work`, because its cube core runs the same kernel.
        """
        context = get_issuer().context
        if self.is_connected:
            self._send_request(work, holds_l0c, is_shared)
            self.submitted_count += 1
        elif context.is_cube:
            self._execute_work(work)
        elif not context.scheduler.geometry.core_ratio.cube_count:
            message = "Matmul requires a cube core (AIC), but this kernel runs only on vector cores"
            report_error("matmul-requires-cube-core", message, "make it a mixed kernel.")
        return self.submitted_count

    def wait_for_request(self, request_id: int) -> None:
        """Wait until the cube core has completed the request `request_id` and all earlier ones."""

        def poll_responses() -> ClockTable | None:
            outstanding_count = request_id - self.completed_count
            if len(self.responses) < outstanding_count:
                return None
            return [self.responses.popleft() for _ in range(outstanding_count)][-1]

        if self.completed_count < request_id:
            _wait_until(poll_responses, "its cube core to finish a Matmul call")
            self.completed_count = request_id

    def get_staging_buffer(self, key: object, dtype: DataType, size_bytes: int) -> GlobalTensor:
        """Return global memory for `size_bytes` that pass between UB and the cube core. It is reused for each `key`."""
        if key not in self.staging_buffers or len(self.staging_buffers[key]) < size_bytes:
            free_bytes = len(self.free_workspace)
            if size_bytes > free_bytes:
                report_error(
                    "system-workspace-too-small",
                    "Matmul requires {required_bytes} B of system workspace for a tensor in UB, "
                    "got {available_bytes} B",
                    "pass the 16 MiB of GetSysWorkSpacePtr() to REGIST_MATMUL_OBJ.",
                    required_bytes=int(size_bytes),
                    available_bytes=free_bytes,
                )
            aligned_bytes = round_up(size_bytes, _WORKSPACE_ALIGNMENT_BYTES)
            self.staging_buffers[key] = self.free_workspace[:aligned_bytes]
            self.free_workspace = self.free_workspace[aligned_bytes:]
        return GlobalTensor(asc.GlobalAddress(self.staging_buffers[key].start, dtype))

    def map_tscm_to_l1(self, tensor: LocalTensor) -> LocalTensor:
        """Translate a vector core's TSCM `tensor` to the cube core's L1, where its buffer is allocated on first use."""
        buffer = range(tensor.low, tensor.high)

        def allocate_buffer(_: CubeExecutor) -> None:
            description = op.InitBuffer(PIPE_POOL, TPosition.A1, len(buffer))
            self.l1_by_tscm_buffer[buffer] = create_local_tensor(description, asc.uint8)

        if buffer not in self.l1_by_tscm_buffer:
            self.wait_for_request(self.submit_work(allocate_buffer))
        return self.l1_by_tscm_buffer[buffer][tensor.address - tensor.low].reinterpret_cast(tensor.dtype)

    def connect(self, workspace: int) -> bool:
        """In a mixed kernel, connect this vector core, or on a cube core serve requests until all clients finish.

        `workspace` is the address of the system workspace, or 0. Return whether this core has acted as the server.
        """
        context = get_issuer().context
        geometry = context.scheduler.geometry
        core_index = context.core.index
        if not all(geometry.core_ratio):
            return False
        if context.is_cube:
            self._serve_clients(
                [get_core_state(client) for client in geometry.get_vector_cores(geometry.get_block_index(core_index))]
            )
            return True
        bytes_per_core = (
            SYSTEM_WORKSPACE_BYTES // (geometry.block_count * geometry.core_ratio.vector_count) if workspace else 0
        )
        bytes_per_core -= bytes_per_core % _WORKSPACE_ALIGNMENT_BYTES
        start = workspace + geometry.get_index_within_type(core_index) * bytes_per_core
        context.forward_tscm_copy = _forward_tscm_copy
        self.is_connected = True
        self.free_workspace = range(start, start + bytes_per_core)
        self.staging_buffers = {}
        return False

    def disconnect(self) -> None:
        """Tell the cube core that this vector core sends no more requests."""
        if self.is_connected:
            self._send_request(None)
            self.is_connected = False

    def _serve_clients(self, clients: list[MatmulCoreState]) -> None:
        """Execute the requests of `clients` round-robin, until each has disconnected or ended."""
        issuer = get_issuer()
        scheduler = issuer.context.scheduler
        server_site = issuer.site
        l0c_owner: MatmulCoreState | None = None
        selected: list[MatmulCoreState] = []

        def poll_requests() -> ClockTable | None:
            for client in clients:
                if scheduler.block_states[client.core_index].ended and not client.requests:
                    client.requests.append(_Request(np.zeros_like(scheduler.vector_clocks[0]), server_site, work=None))
            selected[:] = _select_clients(clients, l0c_owner)
            return np.maximum.reduce([client.requests[0].vector_clock for client in selected]) if selected else None

        while clients:
            _wait_until(poll_requests, "Matmul calls from its vector cores, or their end")
            request, *_ = [client.requests.popleft() for client in selected]
            l0c_owner = selected[0] if request.holds_l0c else None
            clients.remove(selected[0])
            if request.work is None:
                continue
            clients.append(selected[0])
            issuer.site = request.site
            self._execute_work(request.work)
            issuer.site = server_site
            vector_clock = sync_instructions.release_clock(issuer.context, Pipe.FIX)
            for client in selected:
                client.responses.append(vector_clock)


def _select_clients(clients: list[MatmulCoreState], l0c_owner: MatmulCoreState | None) -> list[MatmulCoreState]:
    """Return the clients whose next request can run now: one, all (in core order) for a shared request, or none."""
    ready = [client for client in clients if client.requests and l0c_owner in (None, client)]
    for client in ready:
        if not client.requests[0].is_shared:
            return [client]
    return sorted(ready, key=lambda client: client.core_index) if ready == clients else []


def _wait_until(poll: Callable[[], ClockTable | None], description: str) -> None:
    """Block this core until `poll` returns a vector clock to acquire. `description` appears in a deadlock finding."""
    issuer = get_issuer()
    context = issuer.context
    context.record.site = issuer.site
    sync_instructions.wait_until(context, poll, description)
    if context.core.stopped or context.scheduler.launch.stopped:
        raise CoreStopped


_core_states_by_launch: WeakKeyDictionary[Scheduler, dict[int, MatmulCoreState]] = WeakKeyDictionary()


def get_core_state(core_index: int | None = None) -> MatmulCoreState:
    """Return the state of the core `core_index` in the current launch, by default that of the running core."""
    context = get_issuer("Matmul").context
    if core_index is None:
        core_index = context.core.index
    states = _core_states_by_launch.setdefault(context.scheduler, {})
    return states.get(core_index) or states.setdefault(core_index, MatmulCoreState(core_index))


def _forward_tscm_copy(context: CoreContext) -> None:
    """Send the current instruction of a vector core, a copy into TSCM, to its cube core."""
    record_bytes = bytearray(ctypes.string_at(context.address, RECORD_WORDS * WORD_BYTES))
    record: Record = Record.from_buffer(record_bytes)
    with Issuer(context, record.site):
        core_state = get_core_state()
        if not core_state.is_connected:  # it has disconnected
            return
        if record.src0.position != TPosition.GM:
            report_unsupported("with a write to TSCM other than a copy from global memory")
        l1_tensor = core_state.map_tscm_to_l1(create_tensor_from_operand(record.dst))
        record.dst.address = l1_tensor.address
        record.dst.low = l1_tensor.low
        record.dst.high = l1_tensor.high
        record.dst.position = l1_tensor.position
        core_state.submit_work(partial(CubeExecutor.copy_to_l1, record=bytes(record_bytes)))


def get_buffer_capacities() -> Space:
    """Return the buffer sizes of the current launch's chip."""
    return Space.of(get_issuer().context.scheduler.chip)
