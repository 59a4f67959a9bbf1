"""Runs a Python script in this process, with `asc` as an alias of `ascendsim.asc`, and reports its launches."""

import atexit
import importlib
import os
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType
from typing import NoReturn, Protocol

from ascendsim.asc import sites
from ascendsim.findings import Finding, KernelError, Location
from ascendsim.findings.message import Message
from ascendsim.runtime.device import Device
from ascendsim.runtime.diagnostics.finding_builder import build_findings
from ascendsim.runtime.kernel import Kernel, LaunchResult, create_locations
from ascendsim.runtime.kernel_output import LIBC
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.simulator import get_simulator
from ascendsim.support.errors import InputError

_MAX_LOCATION_COUNT = 4
# Frozen modules include runpy and importlib, and `record_encoder` generates the "<packer" functions.
_INTERNAL_FILE_PREFIXES = (sites.PACKAGE_PREFIX, "<frozen", "<packer")


class LaunchListener(Protocol):
    """Receives the events of a script: the supervisor's reporter, or a debugger."""

    def report_finding(self, finding: Finding) -> None:
        """Handle a finding of a launch that will not end."""

    def report_launch_start(self, kernel: str) -> None:
        """Handle the start of a launch."""

    def report_launch_result(self, result: LaunchResult, /) -> None:
        """Handle the end of a launch."""

    def report_crash_location(self, locations: tuple[Location, ...], /) -> None:
        """Record the user's source lines at which the process is about to exit."""


def is_user_file(file: str) -> bool:
    """Return whether `file` is outside the simulator and the import system."""
    return not file.startswith(_INTERNAL_FILE_PREFIXES)


def _get_user_locations(stack: Iterable[tuple[FrameType, int]]) -> tuple[Location, ...]:
    """Return the innermost user frames of `stack`, which is ordered innermost first."""
    frames = [(frame.f_code.co_filename, line) for frame, line in stack if is_user_file(frame.f_code.co_filename)]
    return tuple(create_locations(frames[:_MAX_LOCATION_COUNT]))


def format_user_traceback(error: BaseException) -> str:
    """Format `error` with its traceback, without the simulator's frames."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if is_user_file(frame.filename)]
    return "".join(summary.format()).rstrip()


def _flush_streams() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    LIBC.fflush(None)


def _create_exception_finding(error: Exception, kernel_name: str) -> Finding:
    text = "the kernel raised {exception_type}: {detail}"
    message = Message("kernel-exception", text, exception_type=type(error).__name__, detail=str(error))
    locations = _get_user_locations(reversed(list(traceback.walk_tb(error.__traceback__))))
    return message.create_finding(locations, kernel_name)


class LaunchReporter(LaunchObserver):
    """Reports each launch to `listener`, whether of a Python kernel, a C++ kernel or an operator."""

    def __init__(self, listener: LaunchListener) -> None:
        self._listener = listener

    def wrap_launch(self, kernel: Kernel, block_count: int, run_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Report the start and the result of the launch. An exception is reported as a finding, and also raised."""
        _flush_streams()
        self._listener.report_launch_start(kernel.name)
        result = LaunchResult(kernel.name, block_count)
        try:
            result = run_launch()
        except Exception as error:
            result.findings.append(_create_exception_finding(error, kernel.name))
            raise
        finally:
            _flush_streams()
            self._listener.report_launch_result(result)
        return result


def install_timeout_handler(listener: LaunchListener) -> None:
    """On SIGUSR1, the supervisor's signal for a timeout, report the current line and the findings so far, and exit."""

    def handle_timeout(signal_number: int, frame: FrameType | None) -> None:
        listener.report_crash_location(_get_user_locations(traceback.walk_stack(frame)))
        if scheduler := get_simulator().current_launch:
            scheduler.launch.stopped = 1
            scheduler.flush_output()
            for finding in build_findings(scheduler):
                listener.report_finding(finding)
        _flush_streams()
        os._exit(1)

    signal.signal(signal.SIGUSR1, handle_timeout)


def _run_as_main(path: Path) -> int:
    """Run the script at `path` as `__main__`, and return the exit status that Python would give."""
    try:
        runpy.run_path(os.path.abspath(path), run_name="__main__")
    except SystemExit as request:
        if isinstance(request.code, int | None):
            return request.code or 0
        print(request.code, file=sys.stderr)
    except KernelError:
        pass  # the listener has already received its findings
    except Exception as error:
        print(format_user_traceback(error), file=sys.stderr)
    else:
        return 0
    return 1


def run_script(path: Path, arguments: list[str], device: Device, listener: LaunchListener) -> NoReturn:
    """Run the script at `path` on `device`, with `arguments` as the whole of `sys.argv`, and exit with its status."""
    try:
        compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    importlib.import_module("ascendsim.asc.standin")  # installs the alias
    sys.argv = arguments
    sys.path[0] = str(path.resolve().parent)
    get_simulator().add_observer(LaunchReporter(listener))
    install_timeout_handler(listener)
    with device:
        status = _run_as_main(path)
    # `os._exit` omits these steps of a normal exit.
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    atexit._run_exitfuncs()
    _flush_streams()
    os._exit(status)
