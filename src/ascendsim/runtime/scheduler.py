"""Runs the blocks of a launch in rounds.

Each block runs in a greenlet on one host thread until it ends or pauses. A round has three phases:

1. Parallel: all runnable blocks run, on all host threads.
2. Serial: the blocks that requested serialized execution run one at a time, in core order.
3. The accesses of the blocks are compared for races, and their signals are delivered.

No result therefore depends on the number or the timing of the host threads.
"""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import greenlet
import numpy as np

from ascendsim.engine import dispatch
from ascendsim.engine.checker import inter_core_races
from ascendsim.engine.core_descriptions import describe_core
from ascendsim.engine.dispatch_table import DispatchTable
from ascendsim.engine.state import (
    MAX_POLL_SITE_COUNT,
    MAX_SYNCED_BLOCK_COUNT,
    AccessType,
    Allocation,
    BlockSummary,
    CoreDescription,
    Launch,
)
from ascendsim.findings.message import Message
from ascendsim.isa.enums import PIPE_COUNT, Pipe
from ascendsim.jit.loader import get_native_function
from ascendsim.runtime import kernel_output
from ascendsim.runtime.core_context import POLL, SERIAL_PHASE, CoreContext
from ascendsim.runtime.cross_core_sync import MAX_FLAG_COUNT, BarrierWait, ConditionWait, CrossCoreSync, Signal
from ascendsim.runtime.device import Device
from ascendsim.runtime.diagnostics.messages import cross_core_sync as sync_messages
from ascendsim.runtime.kernel import Kernel
from ascendsim.runtime.launch_geometry import LaunchGeometry
from ascendsim.runtime.memory import Region
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.simulated_device import SimulatedDevice
from ascendsim.support.struct_layout import set_pointer

# The number of times that a core may reread the same addresses, while no core makes progress, before a deadlock is
# reported. Loops that do not poll also reread cached values, so the limit for those is higher.
MAX_UNCACHED_POLL_COUNT = 1 << 20
MAX_CACHED_POLL_COUNT = 1 << 25

_WAIT_TYPES = (BarrierWait, ConditionWait)


@dataclass
class PendingFinding:
    """A finding that Python code has reported, before its call sites are resolved to source lines."""

    message: Message
    sites: list[tuple[int, str]]  # each with the note to print beside it
    core_indexes: set[int]


def _get_core_index(context: CoreContext) -> int:
    return context.core.index


class Scheduler:
    """The state and the round loop of one launch.

    The first of `threads` calls `run_rounds`. The list is empty if the kernel uses the calling thread.
    """

    def __init__(
        self,
        kernel: Kernel,
        block_count: int,
        regions: list[Region],
        settings: Device,
        simulated_device: SimulatedDevice,
        dispatch_table: DispatchTable,
        observers: Sequence[LaunchObserver],
    ) -> None:
        self.kernel = kernel
        self.regions = regions
        self.simulated_device = simulated_device
        self.dispatch_table = dispatch_table
        self.ops = dispatch_table.instructions.ops
        self.observers = tuple(observers)
        self.instruction_observers = [observer for observer in observers if observer.observes_instructions]
        self.chip = settings.chip
        self.architecture = self.chip.architecture
        self.geometry = LaunchGeometry(kernel.core_ratio, block_count)
        self._resident_block_count = self.geometry.count_resident_blocks(self.chip)
        self._is_mixed = kernel.core_ratio.is_mixed

        # `launch` points to these four, so they must live as long as it does.
        self._cube_description = describe_core(self.chip, self.architecture.cube_core)
        self._vector_description = describe_core(self.chip, self.architecture.vector_core)
        self.block_states = (BlockSummary * self.geometry.core_count)()  # by core index
        self.allocations = (Allocation * len(regions))(*(region.allocation for region in regions))
        self.launch = self._create_launch_state(settings)

        cores = simulated_device.get_cores(self._resident_block_count * kernel.core_ratio.core_count)
        for core in cores:
            set_pointer(core, "launch", self.launch)
            core.reports.count = 0
        # Block-local globals have one address in the process, so their cores cannot run in parallel.
        has_block_locals = kernel.block_local[1] or kernel.cube_block_local[1]
        thread_count = 1 if has_block_locals else min(settings.get_host_thread_count(), len(cores))
        self.threads = [] if kernel.uses_calling_thread else simulated_device.get_threads(thread_count)
        self._thread_count = max(len(self.threads), 1)
        self.core_contexts = [
            CoreContext(self, core, index % self._thread_count, ctypes.addressof(core))
            for index, core in enumerate(cores)
        ]

        clock_count = min(self.geometry.core_count, MAX_SYNCED_BLOCK_COUNT)
        self.vector_clocks = np.zeros((clock_count, clock_count, PIPE_COUNT), np.int64)  # a ClockTable for each core
        self.cross_core_sync = CrossCoreSync(self.vector_clocks)
        self.race_sweep = inter_core_races.AccessSweep()
        self.pending_findings: list[PendingFinding] = []
        self.pending_output: list[tuple[int, str]] = []  # each with the index of the core that printed it
        self.error: BaseException | None = None

    def _create_launch_state(self, settings: Device) -> Launch:
        """Create the struct that describes this launch to the engine, in which each logical core is one block."""
        kernel = self.kernel
        launch = Launch(body=kernel.body, cube_body=kernel.cube_body, closure=kernel.closure)
        launch.block_count = self.geometry.core_count
        launch.cubes_per_block, launch.vectors_per_block = kernel.core_ratio
        launch.allocation_count = len(self.regions)
        launch.is_checked = settings.check
        launch.auto_sync = settings.auto_sync
        set_pointer(launch, "entries", self.dispatch_table.entries)
        set_pointer(launch, "blocks", self.block_states)
        set_pointer(launch, "allocations", self.allocations)
        set_pointer(launch, "cube_description", self._cube_description)
        set_pointer(launch, "vector_description", self._vector_description)
        if self._is_mixed:
            set_pointer(launch, "local_operands", self.dispatch_table.local_operands)
        return launch

    def get_core_description(self, core_index: int) -> CoreDescription:
        """Return the memories and pipes of the core's type."""
        return self._cube_description if self.geometry.is_cube(core_index) else self._vector_description

    def count_accessible_bytes(self, address: int) -> int:
        """Return the bytes of global memory from `address` to the end of its allocation, or at most 0 outside one."""
        sizes = (
            allocation.start + allocation.backed_size - address
            for allocation in self.allocations
            if allocation.start <= address
        )
        return max(sizes, default=0)

    def add_finding(self, message: Message, sites: list[tuple[int, str]], core_indexes: set[int]) -> None:
        """Add a finding for the cores in `core_indexes`. Each item of `sites` is a call site and its note."""
        self.pending_findings.append(PendingFinding(message, sites, core_indexes))

    def abort_launch(self, error: BaseException) -> None:
        """Stop all cores. The launch raises the first `error` that is passed here."""
        self.error = self.error or error
        self.launch.stopped = 1

    def flush_output(self) -> None:
        """Write the text that the cores have printed, in core order."""
        if self.pending_output:
            output = self.pending_output
            self.pending_output = []
            kernel_output.write_stdout("".join(text for _, text in sorted(output, key=lambda item: item[0])))

    def run_rounds(self) -> None:
        """Run rounds until all blocks have ended. After a deadlock or an abort, resume paused blocks so they unwind."""
        get_native_function(inter_core_races.attach_remote_clocks)(
            ctypes.addressof(self.launch), self.vector_clocks.ctypes.data
        )
        runnable: list[CoreContext] = []
        self._update_block_limit()
        while True:
            has_progressed = self._run_round(runnable)
            self._update_block_limit()
            paused = sorted((context for context in self.core_contexts if context.coroutine), key=_get_core_index)
            can_start_block = self._has_startable_blocks() and len(paused) < len(self.core_contexts)
            if not paused and not can_start_block:
                return
            runnable = paused if self.launch.stopped else self._wake_cores(paused, has_progressed or can_start_block)
            if not runnable and not can_start_block:
                self._report_deadlock(paused)
                self.launch.stopped = 1
                runnable = paused
            self.launch.round_index += 1

    def _update_block_limit(self) -> None:
        """Limit the blocks that may start in the next round.

        A block of a mixed kernel needs cores of both types, so it starts only when all cores of another have ended.
        """
        launch = self.launch
        geometry = self.geometry
        launch.next_block = min(launch.next_block, launch.block_limit)
        launch.block_limit = geometry.core_count
        if self._is_mixed:
            active_blocks = {
                geometry.get_block_index(context.core.index) for context in self.core_contexts if context.coroutine
            }
            free_core_count = (self._resident_block_count - len(active_blocks)) * geometry.core_ratio.core_count
            launch.block_limit = min(geometry.core_count, launch.next_block + free_core_count)

    def _has_startable_blocks(self) -> bool:
        return self.launch.next_block < self.launch.block_limit and not self.launch.stopped

    def _run_round(self, runnable: list[CoreContext]) -> bool:
        """Resume `runnable` and start new blocks. Return whether any resumed core did more than poll."""
        worker_threads = self.threads[1:]
        for thread_index, thread in enumerate(worker_threads, 1):
            thread.submit_job(partial(self._run_parallel_phase, thread_index, runnable))
        self._run_parallel_phase(0, runnable)
        for thread in worker_threads:
            thread.wait_for_job()
        serialized = (context for context in self.core_contexts if context.pause_reason is SERIAL_PHASE)
        for context in sorted(serialized, key=_get_core_index):
            self._run_on_thread(context.thread_index, partial(self._resume_core, context))
        self.flush_output()
        for context in self.core_contexts:
            if context.pause_reason is POLL:
                self._record_poll_site(context)
        if self.launch.is_checked and self.launch.block_count > 1:
            get_native_function(inter_core_races.check_inter_core_races)(
                ctypes.addressof(self.launch), ctypes.addressof(self.race_sweep)
            )
        return any(context.pause_reason is not POLL for context in runnable) or self.launch.round_index == 0

    def _run_on_thread(self, thread_index: int, job: Callable[[], None]) -> None:
        if thread_index == 0:
            job()
        else:
            self.threads[thread_index].submit_job(job)
            self.threads[thread_index].wait_for_job()

    def _run_parallel_phase(self, thread_index: int, runnable: list[CoreContext]) -> None:
        """Resume this thread's cores in `runnable`, and then start blocks on its idle cores."""
        for context in runnable:
            if context.thread_index == thread_index:
                self._resume_core(context)
        for context in self.core_contexts[thread_index :: self._thread_count]:
            if not self._has_startable_blocks():
                break
            if context.coroutine is None:
                context.coroutine = greenlet.greenlet(partial(self._run_blocks, context))
                self._resume_core(context)

    def _resume_core(self, context: CoreContext) -> None:
        context.pause_reason = None
        context.coroutine.switch()
        if context.coroutine.dead:
            context.coroutine = None

    def _run_blocks(self, context: CoreContext) -> None:
        """Run blocks on one core until none can start, or until one that has paused ends."""
        if self.kernel.run_python_block is None:
            get_native_function(dispatch.run_blocks)(context.address)
            return
        while (
            get_native_function(dispatch.start_block)(context.address) & 1
        ):  # only bit 0 of a compiled bool is defined
            try:
                self.kernel.run_python_block(context)
            except BaseException as error:
                self.abort_launch(error)
            get_native_function(dispatch.finish_block)(context.address)
            if context.core.scheduling.has_waited:
                return

    def _wake_cores(self, paused: list[CoreContext], has_progressed: bool) -> list[CoreContext]:
        """Deliver the round's signals, and return the cores in `paused` that run in the next round."""
        for signal in self.cross_core_sync.deliver_signals():
            self._report_flag_overflow(signal)
        woken = [
            context
            for context in paused
            if isinstance(context.pause_reason, _WAIT_TYPES)
            and self.cross_core_sync.try_wake(context.core.index, context.pause_reason)
        ]
        pollers = [context for context in paused if context.pause_reason is POLL]
        return woken + _wake_pollers(pollers, has_progressed or bool(woken))

    def _record_poll_site(self, context: CoreContext) -> None:
        """Record a site that polls without the data cache. Its reads are synchronization, not races."""
        launch = self.launch
        core = context.core
        site = context.record.site
        bypasses_cache = core.scheduling.poll_access_type == AccessType.UNCACHED_READ or core.instruction.pipe != Pipe.S
        is_recorded = site in (launch.poll_sites[index] for index in range(launch.poll_site_count))
        if bypasses_cache and not is_recorded and launch.poll_site_count < MAX_POLL_SITE_COUNT:
            launch.poll_sites[launch.poll_site_count] = site
            launch.poll_site_count += 1

    def _report_flag_overflow(self, signal: Signal) -> None:
        assert signal.flag_id is not None
        message = sync_messages.describe_flag_overflow(signal.flag_id, MAX_FLAG_COUNT)
        self.add_finding(message, [(signal.site, "")], {signal.sender})

    def _report_deadlock(self, paused: list[CoreContext]) -> None:
        """Add one finding for all cores in `paused`, grouped by call site and by what they wait for."""
        geometry = self.geometry
        started_count = min(self.launch.next_block, geometry.core_count)
        if any(self.block_states[index].failed for index in range(started_count)):
            return  # they wait for a core that has stopped at a fault, which has its own finding
        cores_by_wait: dict[tuple[int, sync_messages.WaitTarget], list[int]] = {}
        for context in paused:
            target = sync_messages.POLLED_VALUE
            if isinstance(context.pause_reason, _WAIT_TYPES):
                target = self.cross_core_sync.describe_wait(context.pause_reason, geometry.format_cores)
            cores_by_wait.setdefault((context.record.site, target), []).append(context.core.index)
        blocked_cores = {context.core.index for context in paused}
        finished_cores = [index for index in range(started_count) if index not in blocked_cores]
        waits = [(site, geometry.format_cores(cores), target) for (site, target), cores in cores_by_wait.items()]
        message = sync_messages.describe_deadlock(
            [(cores, target) for _, cores, target in waits],
            finished_cores=geometry.format_cores(finished_cores) if finished_cores else "",
            unstarted_block_count=(geometry.core_count - started_count) // geometry.core_ratio.core_count,
            max_block_count=self._resident_block_count,
        )
        sites = [(site, sync_messages.format_wait_note(cores, target)) for site, cores, target in waits]
        self.add_finding(message, sites, blocked_cores)


def _wake_pollers(pollers: list[CoreContext], has_progressed: bool) -> list[CoreContext]:
    """Return the cores in `pollers` that have not reached their limit of polls without progress.

    A poller itself makes progress if it writes, or if its poll count restarts. Without progress, the number of polls
    before its next pause doubles.
    """
    for context in pollers:
        scheduling = context.core.scheduling
        if (
            scheduling.global_write_count != context.last_write_count
            or scheduling.poll_count <= context.last_poll_count
        ):
            has_progressed = True
        context.last_write_count = scheduling.global_write_count
        context.last_poll_count = scheduling.poll_count
    woken = []
    for context in pollers:
        scheduling = context.core.scheduling
        if has_progressed:
            context.poll_count_at_progress = scheduling.poll_count
        idle_poll_count = scheduling.poll_count - context.poll_count_at_progress
        scheduling.poll_threshold = scheduling.poll_count + max(idle_poll_count, dispatch.INITIAL_POLL_THRESHOLD)
        limit = (
            MAX_UNCACHED_POLL_COUNT
            if scheduling.poll_access_type == AccessType.UNCACHED_READ
            else MAX_CACHED_POLL_COUNT
        )
        if idle_poll_count < limit:
            woken.append(context)
    return woken
