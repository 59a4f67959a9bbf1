"""Runs tasks on an `Executor`: loky's worker processes, a Dask cluster, or the caller's own."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

lazy import distributed
lazy import loky

from ascendsim.runtime.device import Device
from ascendsim.supervisor.fork_server import THREAD_VARIABLES
from ascendsim.supervisor.worker import mark_dedicated_worker
from ascendsim.support.errors import InputError

CONNECT_TIMEOUT_SECONDS = 10
IDLE_TIMEOUT_SECONDS = 20  # an idle worker then ends, so that none outlives a parent that was killed
MAX_SUBMITTED_TASKS = 2000  # on an executor of unknown size
WORKER_LOST_MESSAGE = "the worker process died on every attempt; the task may need more memory than the machine has"


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    mark_dedicated_worker()


def _connect_to_dask(address: str, exit_stack: ExitStack) -> Executor:
    """Return an executor for the scheduler at `address`. Closing `exit_stack` disconnects it."""
    try:
        client_class = distributed.Client
    except ImportError:
        raise InputError("`scheduler` requires Dask: pip install 'ascendsim[dask]'") from None
    try:
        client = client_class(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot connect to a Dask scheduler at {address}: {error}") from None
    executor: Executor = exit_stack.enter_context(client).get_executor(pure=False)
    return executor


def _is_dask_worker_lost(error: BaseException | None) -> bool:
    """Return whether `error` says that a task killed its Dask workers. Dask is optional, so this does not import it."""
    return "distributed" in sys.modules and isinstance(error, distributed.KilledWorker)


class TaskPool[Task: Callable[[], Any]]:
    """Runs tasks, which are picklable callables, at most `jobs` at a time.

    They run on the Dask cluster at the address `scheduler`, on `executor`, or else on worker processes that the pool
    owns. Iteration yields each task with its result as it finishes, and tasks may be added during the iteration.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None, executor: Executor | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"`jobs` must be at least 1, got {jobs}")
        if scheduler and executor:
            raise InputError("`scheduler` and `executor` cannot be used together")
        self._scheduler_address = scheduler
        self._external_executor = executor
        self._owns_workers = not (scheduler or executor)
        self._cpu_count = Device().get_host_thread_count()
        self._job_count = jobs or (self._cpu_count if self._owns_workers else MAX_SUBMITTED_TASKS)
        self._pending: deque[Task] = deque()
        # The tasks that were running when a worker died. They are retried one at a time, to identify the cause.
        self._retries: deque[Task] = deque()
        self._running: dict[Future[Any], Task] = {}
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        if self._external_executor:
            self._executor = self._external_executor
        elif self._scheduler_address:
            self._executor = _connect_to_dask(self._scheduler_address, self._exit_stack)
        else:
            self._executor = self._start_workers()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._owns_workers:
            for future in self._running:
                future.cancel()
        self._exit_stack.close()

    def _start_workers(self) -> Executor:
        environment = {name: os.environ.get(name, str(self._threads_per_task)) for name in THREAD_VARIABLES}
        executor = loky.ProcessPoolExecutor(
            self._job_count, timeout=IDLE_TIMEOUT_SECONDS, initializer=_initialize_worker, env=environment
        )
        self._exit_stack.callback(executor.shutdown, kill_workers=True)
        return executor  # type: ignore[no-any-return]

    @property
    def _threads_per_task(self) -> int:
        return max(1, self._cpu_count // self._job_count) if self._owns_workers else 1

    def limit_threads(self, device: Device) -> Device:
        """Return `device` with the host thread count of one task, unless it sets its own."""
        return replace(device, threads=device.threads or self._threads_per_task)

    def add(self, tasks: Iterable[Task], at_front: bool = False) -> None:
        if at_front:
            self._pending.extendleft(reversed(list(tasks)))
        else:
            self._pending.extend(tasks)

    def __iter__(self) -> Iterator[tuple[Task, Any]]:
        """Yield each task with its result, which is None if the task's worker died on every attempt."""
        while self._pending or self._retries or self._running:
            try:
                self._submit_tasks()
                yield from self._collect_results()
            except BrokenExecutor:
                yield from self._restart_workers()

    def _submit_tasks(self) -> None:
        if self._retries:
            if not self._running:  # the task stays in `_retries` until it has finished
                self._running[self._executor.submit(self._retries[0])] = self._retries[0]
            return
        while self._pending and len(self._running) < self._job_count:
            future = self._executor.submit(self._pending[0])  # if this raises, the task is still pending
            self._running[future] = self._pending.popleft()

    def _collect_results(self) -> Iterator[tuple[Task, Any]]:
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            if future.cancelled():
                raise InputError("the cluster canceled a task, or its scheduler has stopped")
            result = None if _is_dask_worker_lost(future.exception()) else future.result()
            if self._retries:
                self._retries.popleft()
            yield self._running.pop(future), result

    def _restart_workers(self) -> Iterator[tuple[Task, Any]]:
        """Replace a broken executor. Schedule its tasks for a retry, or yield the task whose retry broke it."""
        if not self._owns_workers:
            raise InputError("a worker of `executor` died, and the executor accepts no more tasks")
        self._exit_stack.close()
        self._executor = self._start_workers()
        interrupted = list(self._running.values())
        self._running = {}
        if not self._retries:
            self._retries.extend(interrupted)
        elif interrupted:
            yield self._retries.popleft(), None
