"""Runs the `main` of a C++ program in this process. The process is supervised, so it may crash, hang or call exit."""

import ctypes
import os
import signal
import threading
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Protocol

from ascendsim.acl.dispatcher import dispatch_call
from ascendsim.acl.session import Session, SessionObserver
from ascendsim.findings import Finding, FindingKind, Location, Severity
from ascendsim.isa.table import get_instruction_table
from ascendsim.loader.library import Library
from ascendsim.runtime.core_context import CoreContext
from ascendsim.runtime.device import Device
from ascendsim.runtime.diagnostics.finding_builder import build_findings
from ascendsim.runtime.kernel import Frame, create_locations
from ascendsim.runtime.kernel_output import LIBC
from ascendsim.runtime.scheduler import Scheduler
from ascendsim.runtime.simulator import get_simulator
from ascendsim.support.errors import InputError
from ascendsim.support.struct_layout import c_callback

FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, signal.SIGTRAP)
TIMEOUT_SIGNAL = signal.SIGUSR1  # sent by the supervisor
MAX_FRAME_COUNT = 128
_signal_handlers: list[Any] = []  # keeps the C callbacks alive


class ProgramObserver(SessionObserver, Protocol):
    """Also receives the error or the crash that ends a program."""

    def exit_with_error(self, message: str) -> NoReturn: ...
    def report_crash_location(self, locations: tuple[Location, ...], /) -> None: ...


def _list_running_cores(scheduler: Scheduler) -> list[CoreContext]:
    return [core for core in scheduler.core_contexts if core.coroutine and core.pause_reason is None]


def _forward_to_worker_thread(scheduler: Scheduler, signal_number: int) -> None:
    """Send the signal to a thread that runs a core, whose stack has the kernel's frames."""
    running_cores = _list_running_cores(scheduler)
    thread_index = running_cores[0].thread_index if running_cores else 0
    signal.pthread_kill(scheduler.threads[thread_index].thread.ident or 0, signal_number)


def _capture_user_frames(library: Library, signal_number: int) -> list[Frame]:
    """Return the frames of this thread's native stack that are in `library`, innermost first."""
    stack = (ctypes.c_int64 * MAX_FRAME_COUNT)()
    depth = LIBC.backtrace(stack, MAX_FRAME_COUNT)
    addresses = [address for address in stack[:depth] if library.find_module(address)]
    if addresses and signal_number != signal.SIGABRT:
        addresses[0] += 1  # this is the interrupted instruction itself, and symbolization expects a return address
    return [frame for frames in library.symbolize_addresses(addresses) for frame in frames]


def _locate_current_instruction(library: Library, scheduler: Scheduler) -> list[Frame]:
    running_cores = _list_running_cores(scheduler)
    if not running_cores:
        return []
    site = running_cores[0].record.site
    return library.locate_sites([site])[site]


def _handle_fatal_signal(library: Library, observer: ProgramObserver, signal_number: int) -> None:
    """Report the program's location and the pending findings, and then terminate by the same signal."""
    scheduler = get_simulator().current_launch
    is_main_thread = threading.current_thread() is threading.main_thread()
    if signal_number == TIMEOUT_SIGNAL and scheduler and scheduler.threads and is_main_thread:
        _forward_to_worker_thread(scheduler, signal_number)
        return
    frames = _capture_user_frames(library, signal_number)
    if scheduler:
        scheduler.launch.stopped = 1
        if not frames:  # the thread is in the engine, which has no unwind tables
            frames = _locate_current_instruction(library, scheduler)
        scheduler.flush_output()
    observer.report_crash_location(tuple(create_locations(frames)))
    for finding in build_findings(scheduler) if scheduler else ():
        observer.report_finding(finding)
    LIBC.fflush(None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal_number])
    LIBC.signal(signal_number, None)
    signal.raise_signal(signal_number)


def install_signal_handlers(library: Library, observer: ProgramObserver) -> None:
    """Report the location in `library` of a crash or a timeout to `observer`.

    The handlers are C callbacks, because Python's own handlers run only after native code returns.
    """
    crash_lock = threading.Lock()  # never released: if several cores crash at once, only the first is reported

    @c_callback(None, ctypes.c_int)
    def handle_signal(signal_number: int) -> None:
        if signal_number == TIMEOUT_SIGNAL or crash_lock.acquire():
            _handle_fatal_signal(library, observer, signal_number)

    _signal_handlers.append(handle_signal)
    for signal_number in (*FATAL_SIGNALS, TIMEOUT_SIGNAL):
        LIBC.signal(signal_number, handle_signal)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def _report_call_outside_kernel(session: Session, op_index: int, site: int) -> None:
    name = get_instruction_table(session.device.chip.architecture).ops[op_index].name
    session.observer.report_finding(
        Finding(
            FindingKind.API_MISUSE,
            Severity.ERROR,
            f"{name} is called outside a kernel",
            "launch the kernel with <<<>>>.",
            tuple(create_locations(session.library.locate_sites([site])[site])),
            identifier="call-outside-kernel",
            fields={"instruction": name},
        )
    )


def _handle_host_call(session: Session, observer: ProgramObserver, name: str, site: int, words: Any) -> int:
    """Handle a call from the program. An exception cannot propagate through C++, so it ends the process."""
    try:
        if name == "outside_kernel":
            _report_call_outside_kernel(session, words[0], words[1])
            LIBC.exit(1)
        if name == "UseProjects":
            # This is the first call of a program that is linked with operator projects. The import declares the
            # functions that they call, and is too slow for every other program.
            from ascendsim.op_api import launch_list  # noqa: F401
        return dispatch_call(session, name, site, words)
    except InputError as error:
        observer.exit_with_error(str(error))
    except BaseException:
        observer.exit_with_error(f"internal error:\n{traceback.format_exc()}")


def run_main(path: Path, arguments: Sequence[str], device: Device, observer: ProgramObserver) -> NoReturn:
    """Load the library at `path`, call its `main` with `arguments` as argv, and exit with the result."""
    library = Library(path)
    session = Session(library, device, observer)
    install_signal_handlers(library, observer)
    library.attach_and_load(partial(_handle_host_call, session, observer))
    main = getattr(library.handle, "ascendsim_main", None) or getattr(library.handle, "main", None)
    if not main:
        raise InputError("the sources have no main function; call kernels from Python with ascendsim.load")
    argv = (ctypes.c_char_p * (len(arguments) + 1))(*map(os.fsencode, arguments))
    LIBC.exit(main(len(arguments), argv, ctypes.c_void_p.in_dll(LIBC, "environ")))
    raise AssertionError("exit returned")
