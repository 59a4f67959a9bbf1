"""The process that gdb starts. Its arguments are the program's path, followed by its `argv`."""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from ascendsim.debugger.finding_observer import FindingObserver
from ascendsim.engine import dispatch
from ascendsim.jit.loader import get_native_function
from ascendsim.loader.library import CapturedKernel
from ascendsim.runtime.device import Device
from ascendsim.runtime.kernel import Kernel, LaunchResult
from ascendsim.runtime.kernel_output import LIBC
from ascendsim.runtime.simulator import get_simulator
from ascendsim.supervisor import native_program
from ascendsim.support.struct_layout import c_callback


@c_callback(ctypes.c_int64, ctypes.c_int64)
def _execute_and_notify(core_address: int) -> int:
    """Execute the core's instruction as `dispatch.execute` does, and then notify the observers."""
    stopped = get_native_function(dispatch.execute_instruction)(core_address)
    context = get_simulator().host_callback.get_core_context(core_address)
    context.notify_instruction(context.record.site)
    return stopped


class ProgramObserver(FindingObserver):
    """Routes the instructions of C++ kernels through Python, so that gdb stops at the call that has a finding."""

    def wrap_launch(self, kernel: Kernel, block_count: int, run_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Replace the engine's entry point in the closure of a compiled kernel."""
        if kernel.body:
            CapturedKernel.from_address(kernel.closure).execute = ctypes.cast(
                _execute_and_notify, ctypes.c_void_p
            ).value
        return run_launch()

    def exit_with_error(self, message: str) -> NoReturn:
        """Print an input error, and exit with status 2."""
        print(f"error: {message}", file=sys.stderr, flush=True)
        os._exit(2)


def main(path: str, *arguments: str) -> NoReturn:
    """Run the program at `path`. The exit status is 1 if it had an error finding."""
    observer = ProgramObserver(lambda: ctypes.CDLL(path).ascendsim_pause())

    @c_callback(None, ctypes.c_int, ctypes.c_void_p)
    def override_exit_status(*_: object) -> None:
        if observer.has_errors:
            LIBC.fflush(None)
            os._exit(1)

    get_simulator().add_observer(observer)
    LIBC.on_exit(override_exit_status, None)
    device = Device(**json.loads(os.environ["ASCENDSIM_DEBUG"])["device"])
    native_program.run_main(Path(path), arguments, device, observer)


if __name__ == "__main__":
    main(*sys.argv[1:])
