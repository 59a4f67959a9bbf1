"""Runs one task of `test` or `tune` in a supervised child of a worker, so that a crash or a hang affects no other task.

The process that forks loads the simulator once and runs none of the user's code, so each child starts quickly and from
the same state. A dedicated worker forks directly. Other workers have threads, so they use a fork server.
"""

import faulthandler
import functools
import importlib
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import IO, Any

lazy import cloudpickle

from ascendsim.findings import Finding
from ascendsim.projects.third_party import THIRD_PARTY_VARIABLE, resolve_third_party_directory
from ascendsim.runtime.device import Device
from ascendsim.supervisor import fork_server, monitor, startup
from ascendsim.supervisor.reporter import Reporter
from ascendsim.support import cache
from ascendsim.support.auto_sync import AutoSyncSetting
from ascendsim.support.errors import InputError
lazy from ascendsim.projects.cmake.operator_cmake import CMAKE_ARGS_VARIABLE
lazy from ascendsim.supervisor.preload import preload_simulator

DEFAULT_TIMEOUT_SECONDS = 120.0
MAX_OUTPUT_BYTES = 4000
_dedicated_worker_pid: int | None = None


@functools.cache
def get_simulator_version() -> str:
    """Return a digest of ascendsim's source files."""
    return cache.compute_source_digest(*(f"**/*.{suffix}" for suffix in ("py", "h", "j2", "cpp", "toml")))


def mark_dedicated_worker() -> None:
    """Record that this process runs only ascendsim's tasks, on its main thread, so that it may fork."""
    global _dedicated_worker_pid
    _dedicated_worker_pid = os.getpid()


def read_forwarded_variables(third_party: str | os.PathLike[str] | None = None) -> dict[str, str]:
    """Return the environment variables that a worker takes from the caller. `third_party` overrides its variable."""
    return {
        THIRD_PARTY_VARIABLE: str(resolve_third_party_directory(third_party) or ""),
        CMAKE_ARGS_VARIABLE: os.environ.get(CMAKE_ARGS_VARIABLE, ""),
    }


@dataclass(frozen=True)
class WorkerSettings:
    """The state of the caller's process that a worker reproduces."""

    device: Device
    timeout: float = DEFAULT_TIMEOUT_SECONDS  # in seconds, for each candidate or case, without its builds
    working_directory: str = field(default_factory=os.getcwd)
    search_path: tuple[str, ...] = field(default_factory=lambda: tuple(map(os.path.abspath, sys.path)))
    version: str = field(default_factory=get_simulator_version)
    environment: dict[str, str] = field(default_factory=read_forwarded_variables)

    def __post_init__(self) -> None:
        if not 0 < self.timeout < 1e9:
            raise InputError(f"`timeout` must be a positive number of seconds below 1e9, got {self.timeout}")


@dataclass
class ProcessResult:
    """What a worker's child reported and printed."""

    exit_status: int = 0
    findings: list[Finding] = field(default_factory=list)
    launches: list[dict[str, Any]] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)  # the arguments of `Reporter.send_result`
    error_message: str = ""  # of the InputError that ended the child
    output: str = ""  # the last MAX_OUTPUT_BYTES of standard output and standard error
    auto_sync: dict[str, AutoSyncSetting] = field(default_factory=dict)  # by operator


def run_isolated(
    work: Callable[[Reporter], None],
    settings: WorkerSettings,
    preload_modules: Sequence[str] = (),
    preload_torch: bool = False,
) -> ProcessResult:
    """Run `work` in a supervised child. It calls `Reporter.restart_clock` when the timeout should begin.

    `preload_modules` are the full names of modules that `work` needs. They are imported once for all children, and so
    is PyTorch if `preload_torch` is set and it is installed.
    """
    module_names = tuple(preload_modules)
    if _dedicated_worker_pid == os.getpid() and threading.active_count() == 1:
        return _run_in_child(work, settings, module_names, preload_torch, None)
    # Unpickling may import the user's modules, so it happens in the child.
    pickled_work = functools.partial(_run_pickled, cloudpickle.dumps(work))
    try:
        return fork_server.call_in_server(
            functools.partial(_run_in_child, pickled_work, settings, module_names, preload_torch)
        )
    except fork_server.ServerLostError as error:
        return ProcessResult(2, error_message=str(error))


def _run_pickled(pickled_work: bytes, reporter: Reporter) -> None:
    pickle.loads(pickled_work)(reporter)


def _redirect_streams(output: IO[bytes]) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    sys.stdout = sys.stderr = os.fdopen(1, "w", 1, "utf-8", "backslashreplace", closefd=False)
    faulthandler.disable()


def _apply_settings(settings: WorkerSettings) -> None:
    if settings.version != get_simulator_version():
        raise InputError("a worker has a different version of ascendsim than the process that submitted the task")
    try:
        os.chdir(settings.working_directory)
    except OSError:
        raise InputError(
            f"a worker cannot access {settings.working_directory}; workers need the same files at the same paths"
        ) from None
    os.environ.update(settings.environment)
    sys.path[:] = dict.fromkeys([*settings.search_path, *sys.path])
    sys.dont_write_bytecode = True  # stale bytecode would hide an edit of the same length within the same second


def _read_tail(output: IO[bytes]) -> str:
    size_bytes = output.seek(0, os.SEEK_END)
    output.seek(max(0, size_bytes - MAX_OUTPUT_BYTES))
    return output.read().decode(errors="replace")


def _run_in_child(
    work: Callable[[Reporter], None],
    settings: WorkerSettings,
    preload_modules: tuple[str, ...],
    preload_torch: bool,
    client: Connection | None,
) -> ProcessResult:
    """Fork from this process. `client` is the connection of a fork server to the worker that it serves."""
    get_simulator_version()  # cached for all children
    preload_simulator(settings.device.profile, preload_modules)
    if preload_torch:
        with suppress(ImportError):
            importlib.import_module("torch")
    with tempfile.TemporaryFile() as output:

        def run_work(reporter: Reporter) -> None:
            _redirect_streams(output)
            _apply_settings(settings)
            startup.report_builds(reporter)
            startup.report_auto_sync(reporter)
            with settings.device:
                work(reporter)

        try:
            run = monitor.run_supervised(run_work, settings.timeout, quiet=True, client=client)
            findings = list(run.findings.values())
            result = ProcessResult(run.exit_status, findings, run.launches, run.results, auto_sync=run.auto_sync)
        except InputError as error:
            result = ProcessResult(2, error_message=str(error))
        result.output = _read_tail(output)
    return result
