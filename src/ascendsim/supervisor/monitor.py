"""The parent's side of a supervised run: forks the child, collects its events, and enforces the timeout."""

import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from ascendsim.findings import FieldValue, Finding, FindingKind, Location, Severity
from ascendsim.supervisor import events
from ascendsim.supervisor.display import Display
from ascendsim.supervisor.reporter import Reporter
from ascendsim.support.auto_sync import AutoSyncSetting
from ascendsim.support.errors import InputError

DEFAULT_LAUNCH_TIMEOUT_SECONDS = 60  # applies if the whole program has no timeout
GRACE_PERIOD_SECONDS = 2  # from SIGUSR1, at which the child reports its call stack, to SIGKILL


@dataclass
class SupervisedRun:
    """Everything that a child reported, and its exit status, which is 1 if any finding is an error."""

    exit_status: int = 0
    findings: dict[object, Finding] = field(default_factory=dict)  # by `Finding.key`
    launches: list[dict[str, Any]] = field(default_factory=list)
    profiled_kernels: list[Any] = field(default_factory=list)  # the kernels of a Profile
    results: list[Any] = field(default_factory=list)  # the arguments of `Reporter.send_result`
    auto_sync: dict[str, AutoSyncSetting] = field(default_factory=dict)  # by operator; "" for the program's kernels


class _Supervisor:
    """Receives the events of the process `child_pid`, and stops it at the timeout."""

    def __init__(
        self, child_pid: int, connection: Connection, timeout: float | None, quiet: bool, client: Connection | None
    ) -> None:
        self._child_pid = child_pid
        self._connection = connection
        self._timeout = timeout
        self._client = client
        self._run = SupervisedRun()
        self._display = Display(quiet)
        self._running_kernel = ""
        self._error_message = ""
        self._has_timed_out = False
        self._crash_locations: tuple[Location, ...] = ()
        self._remaining_seconds: float | None = None
        self._pause_count = 0

    def _add_finding(self, finding: Finding) -> None:
        """Show the first occurrence of `finding`, and count the later ones."""
        findings = self._run.findings
        if previous := findings.get(finding.key):
            findings[finding.key] = replace(previous, count=previous.count + finding.count)
        else:
            findings[finding.key] = finding
            self._display.print_text(f"{finding}\n")

    def _set_running_kernel(self, kernel: str) -> None:
        """Record the running kernel. Without a timeout for the whole program, each launch has its own."""
        self._running_kernel = kernel
        if self._timeout is None and not self._has_timed_out:
            self._remaining_seconds = DEFAULT_LAUNCH_TIMEOUT_SECONDS if kernel else None

    def _handle_event(self, event: events.Event) -> None:
        match event:
            case events.FindingReported(finding):
                self._add_finding(finding)
            case events.ClockStarted():
                if not self._has_timed_out:
                    self._remaining_seconds = self._timeout
            case events.ClockPaused():
                self._pause_count += 1
            case events.ClockResumed():
                self._pause_count -= 1
            case events.LaunchStarted(kernel):
                self._set_running_kernel(kernel)
            case events.LaunchFinished(summary, profiled_kernels):
                self._set_running_kernel("")
                self._run.launches.append(summary)
                self._run.profiled_kernels += profiled_kernels
            case events.AutoSyncSelected(operator, setting):
                self._run.auto_sync[operator] = setting
            case events.ResultSent(value):
                self._run.results.append(value)
            case events.CrashLocated(locations):
                self._crash_locations = self._crash_locations or locations
            case events.InputRejected(message):
                self._error_message = message
            case events.ProgressStarted(description, step_count):
                self._display.start_task(description, step_count)
            case events.ProgressAdvanced(description):
                self._display.advance_task(description)
            case events.ProgressFinished(description):
                self._display.finish_task(description)

    def _handle_timeout(self) -> None:
        """Request the child's call stack at the timeout, and kill the child at the end of the grace period."""
        if self._has_timed_out:
            os.kill(self._child_pid, signal.SIGKILL)
            self._remaining_seconds = None
        else:
            os.kill(self._child_pid, signal.SIGUSR1)
            self._remaining_seconds = GRACE_PERIOD_SECONDS
            self._has_timed_out = True

    def _receive_events(self) -> None:
        """Handle events until the child closes its connection."""
        connections = [self._connection] if self._client is None else [self._connection, self._client]
        while True:
            is_paused = self._pause_count != 0 and not self._has_timed_out
            timeout = None if is_paused else self._remaining_seconds
            start_time = time.monotonic()
            ready = wait(connections, timeout) if timeout is None or timeout > 0 else []
            if not ready:
                self._handle_timeout()
                continue
            if self._client in ready:
                raise ConnectionError("the process that requested this work has ended")
            if timeout is not None:
                self._remaining_seconds = timeout - (time.monotonic() - start_time)
            try:
                message = self._connection.recv_bytes()
            except EOFError, OSError:  # the child has ended, possibly in the middle of a message
                return
            self._handle_event(pickle.loads(message))

    def _report_termination(
        self, kind: FindingKind, identifier: str, reason: str, hint: str, **fields: FieldValue
    ) -> None:
        """Add the error that ended the child. `reason` completes a sentence about the kernel or the program."""
        kernel = self._running_kernel
        message = f"{'the kernel' if kernel else 'the program'} {reason}"
        locations = self._crash_locations
        self._add_finding(
            Finding(kind, Severity.ERROR, message, hint, locations, kernel, identifier=identifier, fields=fields)
        )

    def _record_exit(self, exit_code: int) -> None:
        """Record how the child ended. A negative `exit_code` is the negated number of a signal."""
        if self._has_timed_out:
            seconds = f"{self._timeout or DEFAULT_LAUNCH_TIMEOUT_SECONDS:g}"
            reason = f"was still running after {seconds} s"
            hint = "look for an infinite loop; if the program only needs more time, increase --timeout."
            self._report_termination(FindingKind.TIMEOUT, "timeout", reason, hint, timeout_seconds=seconds)
        elif exit_code < 0 and exit_code != -signal.SIGPIPE:
            fatal_signal = signal.Signals(-exit_code)
            reason = f"was stopped by {fatal_signal.name} ({signal.strsignal(fatal_signal)})"
            hint = "check raw pointers, array indexes and divisors here." if self._crash_locations else ""
            self._report_termination(FindingKind.CRASH, "fatal-signal", reason, hint, signal=fatal_signal.name)
        else:
            self._run.exit_status = exit_code if exit_code >= 0 else 128 - exit_code

    def wait_for_child(self) -> SupervisedRun:
        """Return what the child reported, after it has ended. Raise InputError if it rejected its input."""
        try:
            self._receive_events()
        except BaseException:
            os.kill(self._child_pid, signal.SIGKILL)
            raise
        finally:
            self._display.close()
            exit_code = os.waitstatus_to_exitcode(os.waitpid(self._child_pid, 0)[1])
        if self._error_message:
            raise InputError(self._error_message)
        self._record_exit(exit_code)
        if any(finding.is_error for finding in self._run.findings.values()):
            self._run.exit_status = 1
        return self._run


def _exit_with_parent(parent_pipe: int) -> None:
    """End this process when the parent ends and so closes `parent_pipe`, to which it never writes."""
    os.read(parent_pipe, 1)
    os._exit(1)


def _run_child(work: Callable[[Reporter], None], reporter: Reporter, parent_pipe: int) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        threading.Thread(target=_exit_with_parent, args=[parent_pipe], daemon=True).start()
        work(reporter)
    except InputError as error:
        reporter.exit_with_error(str(error))
    except BaseException:
        reporter.exit_with_error(f"internal error:\n{traceback.format_exc()}")
    os._exit(0)


def run_supervised(
    work: Callable[[Reporter], None], timeout: float | None, quiet: bool = False, client: Connection | None = None
) -> SupervisedRun:
    """Run `work` in a forked child. The calling process must have no other thread.

    `work` calls `Reporter.restart_clock` when `timeout` should begin. If `quiet`, findings and progress are not
    shown. If `client` becomes readable, the child is killed and ConnectionError is raised.
    """
    receiver, sender = Pipe(duplex=False)
    parent_pipe_reader, parent_pipe_writer = os.pipe()
    child_pid = os.fork()
    if child_pid == 0:
        os.close(parent_pipe_writer)
        if client is not None:
            client.close()
        _run_child(work, Reporter(sender, quiet), parent_pipe_reader)
    sender.close()
    os.close(parent_pipe_reader)
    try:
        return _Supervisor(child_pid, receiver, timeout, quiet, client).wait_for_child()
    finally:
        receiver.close()
        os.close(parent_pipe_writer)
