"""`CoreContext`: one simulated core during a launch, as the scheduler and the host handlers see it."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from ascendsim.engine import dispatch
from ascendsim.engine.memory import local_memory
from ascendsim.engine.state import Core, CoreDescription
from ascendsim.findings.message import Message
from ascendsim.isa.enums import TPosition
from ascendsim.isa.records import Record
from ascendsim.isa.table import Op
from ascendsim.jit.loader import get_native_function
from ascendsim.runtime.cross_core_sync import CrossCoreWait

if TYPE_CHECKING:
    from ascendsim.runtime.scheduler import Scheduler


class YieldReason(Enum):
    """Why a block is paused, if it does not wait for a signal."""

    SERIAL_PHASE = auto()  # its next operation is order-dependent, so it must run while no other core does
    POLL = auto()  # it repeatedly reads the same global memory, which another core may be about to write


SERIAL_PHASE = YieldReason.SERIAL_PHASE
POLL = YieldReason.POLL


@dataclass(eq=False)
class CoreContext:
    """A core's engine state, and the execution state of the block that it is running."""

    scheduler: Scheduler
    core: Core
    thread_index: int  # of the host thread; a greenlet cannot move between threads
    address: int  # of `core`
    coroutine: Any = None  # the greenlet, while the core has a block
    pause_reason: CrossCoreWait | YieldReason | None = None
    # Sends the current instruction, a copy into TSCM, to the cube core. Matmul sets it when this vector core connects.
    # Without a connection the cube core also runs the kernel, and issues the copy itself.
    forward_tscm_copy: Callable[[CoreContext], None] | None = None
    # For deadlock detection: the core's write count and poll count when it last paused to poll, and its poll count
    # when any core last made progress.
    last_write_count: int = 0
    last_poll_count: int = 0
    poll_count_at_progress: int = 0

    @property
    def op(self) -> Op:
        """The overload of the current instruction."""
        return self.scheduler.ops[self.core.record[0]]

    @property
    def record(self) -> Record:
        """The record of the current instruction, as the struct of its family."""
        return self.scheduler.ops[self.core.record[0]].instruction.record.from_address(self.address)

    @property
    def is_cube(self) -> bool:
        """Whether the current block runs on a cube core."""
        return self.scheduler.geometry.is_cube(self.core.index)

    @property
    def core_description(self) -> CoreDescription:
        """The memories and pipes of this core's type."""
        return self.scheduler.get_core_description(self.core.index)

    def pause_block(self, reason: CrossCoreWait | YieldReason) -> None:
        """Switch to the scheduler, and return when it resumes this block.

        All cores share one copy of the kernel's block-local globals, so this block's values are saved and restored.
        """
        get_native_function(dispatch.pause_block)(self.address)
        self.pause_reason = reason
        scheduling = self.core.scheduling
        scheduling.has_waited = 1
        scheduling.is_serialized = 0
        kernel = self.scheduler.kernel
        address, size_bytes = kernel.cube_block_local if self.is_cube else kernel.block_local
        saved_globals = ctypes.string_at(address, size_bytes) if size_bytes else None
        self.coroutine.parent.switch()
        if saved_globals:
            ctypes.memmove(address, saved_globals, size_bytes)

    def translate_address(self, position: int, address: int) -> tuple[int, int]:
        """Return the host address of `address` in the `TPosition` `position`, and the number of bytes from there on.

        The checker does not see accesses through the result.
        """
        if position == TPosition.GM:
            return address, self.scheduler.count_accessible_bytes(address)
        memory = self.core_description.memories[position]
        get_native_function(local_memory.extend_poison)(self.address, ctypes.addressof(memory), memory.size)
        return self.core.arena + memory.base + address, memory.size - address

    def report_error(self, message: Message, stop_core: bool = True) -> None:
        """Add a finding at the current instruction, and stop the core unless `stop_core` is false."""
        self.scheduler.add_finding(message, [(self.record.site, "")], {self.core.index})
        if stop_core:
            self.core.stopped |= 1

    def notify_instruction(self, site: int) -> None:
        """Tell the observers of instructions that the API call at `site` has ended."""
        for observer in self.scheduler.instruction_observers:
            observer.on_instruction(self, site)

    def write_output(self, text: str) -> None:
        """Queue `text` for standard output. The output of a round is written in core order."""
        self.scheduler.pending_output.append((self.core.index, text))
