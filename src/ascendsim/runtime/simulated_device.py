"""`SimulatedDevice`: the memory of simulated cores, and the host threads that run them."""

import ctypes
import queue
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from ascendsim.engine.state import ARENA, Core
from ascendsim.runtime.memory import map_zero_pages

if TYPE_CHECKING:
    from ascendsim.runtime.scheduler import Scheduler

STACK_BYTES = 64 << 20
_CORE_OFFSET = ARENA.size_bytes + 4096  # an unused page separates a core's struct from its arena


def _create_core() -> Core:
    """Create a core and its arena, which holds its local memories, in one mapping."""
    pages = map_zero_pages(_CORE_OFFSET + ctypes.sizeof(Core))
    core = Core.from_buffer(pages, _CORE_OFFSET)
    core.arena = ctypes.addressof(pages)
    return core


class HostThread:
    """A daemon thread with a large stack, which runs submitted jobs in order."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        previous_stack_bytes = threading.stack_size(STACK_BYTES)
        self.thread = threading.Thread(target=self._run_jobs, name="ascendsim core", daemon=True)
        self.thread.start()
        threading.stack_size(previous_stack_bytes)

    def _run_jobs(self) -> None:
        while True:
            try:
                self._jobs.get()()  # a local variable would keep the finished launch and its arrays alive
                self._outcomes.put(None)
            except BaseException as error:
                self._outcomes.put(error)

    def submit_job(self, job: Callable[[], None]) -> None:
        """Queue `job`, and return immediately."""
        self._jobs.put(job)

    def wait_for_job(self, timeout: float | None = None) -> None:
        """Wait for the oldest job to end, and raise its exception. Raise `queue.Empty` after `timeout` seconds."""
        if error := self._outcomes.get(timeout=timeout):
            raise error


class SimulatedDevice:
    """The cores and host threads of one device, kept between launches. One launch at a time holds `lock`."""

    def __init__(self) -> None:
        # The launch in progress, preceded by any that an interrupt could not stop.
        self.launches: list[Scheduler] = []
        self.reset_resources()

    def reset_resources(self) -> None:
        """Abandon the lock, cores and threads, so that the next launch uses new ones."""
        self.lock = threading.Lock()
        self._cores: list[Core] = []
        self._threads: list[HostThread] = []

    def get_cores(self, count: int) -> list[Core]:
        """Return `count` cores, which are created on first use."""
        self._cores.extend(_create_core() for _ in range(count - len(self._cores)))
        return self._cores[:count]

    def get_threads(self, count: int) -> list[HostThread]:
        """Return `count` threads, which are started on first use."""
        self._threads.extend(HostThread() for _ in range(count - len(self._threads)))
        return self._threads[:count]
