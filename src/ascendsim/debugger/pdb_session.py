"""Runs a Python script under pdb."""

import ast
import contextlib
import inspect
import linecache
import os
import pdb
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any, NoReturn, override

from ascendsim.asc import script
from ascendsim.debugger.finding_observer import FindingObserver
from ascendsim.runtime.device import Device
from ascendsim.runtime.simulator import get_simulator

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
PACKAGE_DIRECTORIES = {"site-packages", "dist-packages"}


def _is_visible_frame(frame: FrameType | None) -> bool:
    """Return False for the simulator's frames, and for frames of libraries that the simulator has called."""
    while frame and script.is_user_file(file := frame.f_code.co_filename):
        is_library = file.startswith((STANDARD_LIBRARY, "<")) or not PACKAGE_DIRECTORIES.isdisjoint(file.split(os.sep))
        if not is_library:
            return True
        frame = frame.f_back
    return frame is None


class ScriptDebugger(pdb.Pdb):
    """A pdb for the script at `path` that hides the simulator's frames."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._script_path = os.path.abspath(path)
        self._inspected_exceptions: list[BaseException] = []

    def wait_for_script(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Start pdb at the script's first line. This is a trace function for `sys.settrace`."""
        if frame.f_code.co_filename != self._script_path:
            return None
        print("Set breakpoints, then `continue`. The script also stops at each new error finding.")
        self.reset()
        self.botframe = frame.f_back
        sys.settrace(self.trace_dispatch)
        return self.trace_dispatch

    @override
    def stop_here(self, frame: FrameType) -> bool:
        return super().stop_here(frame) and _is_visible_frame(frame)

    @override
    def get_stack(self, f: FrameType | None, t: TracebackType | None) -> tuple[list[tuple[FrameType, int]], int]:
        stack, _ = super().get_stack(f, t)
        visible_stack = [(frame, line) for frame, line in stack if _is_visible_frame(frame)] or stack
        return visible_stack, len(visible_stack) - 1

    @override
    def lineinfo(self, identifier: str) -> Any:
        """Resolve `break NAME`. The code of a decorated function starts at its decorator, but pdb finds the `def`."""
        assert self.curframe
        if function := getattr(self.curframe.f_globals.get(identifier), "__wrapped__", None):
            code = inspect.unwrap(function).__code__
            return code.co_name, code.co_filename, code.co_firstlineno
        name, file, line = super().lineinfo(identifier)
        if file:
            for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
                if isinstance(node, ast.FunctionDef) and node.lineno == line and node.decorator_list:
                    return name, file, node.decorator_list[0].lineno
        return name, file, line

    @override
    def set_quit(self) -> NoReturn:
        sys.stdout.flush()
        os._exit(1)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Start post-mortem debugging for an exception in the `with` block, and then raise it again."""
        try:
            yield
        except Exception as error:
            sys.settrace(None)
            self.message(f"The kernel raised {type(error).__name__}: {error}")
            self._inspected_exceptions.append(error)
            self.interaction(None, error.__traceback__)
            raise

    def stop_for_finding(self) -> None:
        """Stop in the innermost user frame, whose current line is the call that caused the finding."""
        if sys.exception() in self._inspected_exceptions:
            return
        frame = sys._getframe()
        while frame.f_back and not script.is_user_file(frame.f_code.co_filename):
            frame = frame.f_back
        sys.settrace(None)
        self.interaction(frame, None)
        if self.breaks or self.stoplineno != -1:  # after `continue` without breakpoints, tracing stays disabled
            while frame.f_back:
                frame.f_trace = self.trace_dispatch
                frame = frame.f_back
            sys.settrace(self.trace_dispatch)


class ScriptObserver(FindingObserver):
    """Stops in `debugger` at each new error finding, and at each exception in a kernel."""

    def __init__(self, debugger: ScriptDebugger) -> None:
        super().__init__(debugger.stop_for_finding)
        self._debugger = debugger

    @override
    def wrap_python_block(self) -> contextlib.AbstractContextManager[None]:
        return self._debugger.stop_on_exception()


def debug_script(path: Path, arguments: list[str], device: Device) -> NoReturn:
    """Run the script at `path` under pdb, with `arguments` as the whole of `sys.argv`, and exit."""
    debugger = ScriptDebugger(path)
    observer = ScriptObserver(debugger)
    get_simulator().add_observer(observer)
    sys.settrace(debugger.wait_for_script)
    script.run_script(path, arguments, device, observer)
