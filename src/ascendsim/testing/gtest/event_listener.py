"""Runs the program of a unit test suite in this process, and sends the supervisor what each test does, in order.

main.cpp calls the functions that are declared here.
"""

import ctypes
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ascendsim.acl.declarations import internal_function
from ascendsim.acl.session import Session
from ascendsim.findings import Finding, Location
from ascendsim.runtime.device import Device
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.kernel_output import LIBC, read_c_string
from ascendsim.supervisor import native_program
from ascendsim.supervisor.reporter import Reporter
from ascendsim.testing.gtest import events
from ascendsim.testing.gtest.shell import Shell
from ascendsim.testing.gtest.working_directory import ScratchDirectory


@dataclass
class _EventRecorder:
    """Sends findings and launches as results, so that they keep their order among the other events of a test."""

    reporter: Reporter
    scratch: ScratchDirectory
    shell: Shell
    assertion_counter: ctypes.c_int64 | None = None  # in the program's memory

    @property
    def assertion_count(self) -> int:
        return 0 if self.assertion_counter is None else self.assertion_counter.value

    def report_finding(self, finding: Finding) -> None:
        self.reporter.send_result(finding)

    def report_launch_start(self, kernel: str) -> None:
        self.shell.on_launch()
        self.reporter.report_launch_start(kernel)

    def report_launch_result(self, launch: LaunchResult) -> None:
        for finding in launch.findings:
            self.report_finding(finding)
        self.reporter.report_launch_result(launch)
        self.reporter.send_result(events.KernelLaunched(launch.kernel, self.assertion_count))

    def report_crash_location(self, locations: tuple[Location, ...]) -> None:
        self.reporter.report_crash_location(locations)

    def exit_with_error(self, message: str) -> NoReturn:
        self.reporter.send_result(events.InputRejected(message))
        os._exit(2)

    def flush_log(self) -> int:
        """Flush the C streams, and return the size of the log file in bytes."""
        LIBC.fflush(None)
        return self.scratch.log_file.stat().st_size


def _get_recorder(session: Session) -> _EventRecorder:
    assert isinstance(session.observer, _EventRecorder)
    return session.observer


def _encode_wait_status(exit_code: int) -> int:
    """Return what `system` returns. A negative `exit_code` is the negated number of a signal."""
    return exit_code << 8 if exit_code >= 0 else -exit_code


@internal_function("void UnitTestOnListed(const char* name)")
def _on_test_listed(session: Session, name: int) -> None:
    _get_recorder(session).reporter.send_result(events.TestListed(read_c_string(name)))


@internal_function("void UnitTestSetAssertionCounter(const int64_t* counter)")
def _set_assertion_counter(session: Session, address: int) -> None:
    _get_recorder(session).assertion_counter = ctypes.c_int64.from_address(address)


@internal_function("void UnitTestOnStart(const char* name)")
def _on_test_start(session: Session, name: int) -> None:
    recorder = _get_recorder(session)
    recorder.shell.on_test_start()
    recorder.reporter.restart_clock()  # each test has the full timeout
    recorder.reporter.send_result(events.TestStarted(read_c_string(name), time.monotonic(), recorder.flush_log()))


@internal_function("void UnitTestOnFailure(bool is_skip, const char* file, int line, const char* message)")
def _on_assertion_failure(session: Session, is_skip: int, file: int, line: int, message: int) -> None:
    recorder = _get_recorder(session)
    location = Location(recorder.scratch.restore_paths(read_c_string(file)), line) if file else None
    recorder.reporter.send_result(events.AssertionFailure(bool(is_skip), location, read_c_string(message).strip()))


@internal_function("void UnitTestOnEnd()")
def _on_test_end(session: Session) -> None:
    recorder = _get_recorder(session)
    recorder.reporter.send_result(events.TestEnded(time.monotonic(), recorder.flush_log(), recorder.assertion_count))


@internal_function("int UnitTestRunCommand(const char* command)")
def _run_command(session: Session, command: int) -> int:
    recorder = _get_recorder(session)
    result = recorder.shell.run(os.fsdecode(ctypes.string_at(command)))
    recorder.reporter.send_result(result)
    LIBC.fflush(None)
    os.write(1, result.output.encode())
    return _encode_wait_status(result.exit_code)


def run_test_program(
    library: Path, arguments: list[str], scratch: ScratchDirectory, device: Device, reporter: Reporter
) -> NoReturn:
    """Run `main` of `library` in `scratch`, with its output in the log file there."""
    os.chdir(scratch.working_directory)
    os.environ["PWD"] = str(scratch.working_directory)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    log_descriptor = os.open(scratch.log_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
    os.dup2(log_descriptor, 1)
    os.dup2(log_descriptor, 2)
    sys.stdout = sys.stderr = os.fdopen(log_descriptor, "w", buffering=1, encoding="utf-8")
    native_program.run_main(library, arguments, device, _EventRecorder(reporter, scratch, Shell(scratch)))
