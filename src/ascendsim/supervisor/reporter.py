"""The child's side of a supervised run."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from ascendsim.findings import Finding, Location
from ascendsim.supervisor import events
from ascendsim.supervisor.display import Display
from ascendsim.support.auto_sync import DEVICE_SOURCE, AutoSyncSetting
lazy from ascendsim.runtime.kernel import LaunchResult


class Reporter:
    """Sends events to the supervisor. Each is sent at once, because the program may never return."""

    def __init__(self, connection: Connection, quiet: bool) -> None:
        self._connection = connection
        self._display = Display(quiet)
        self._auto_sync: dict[str, AutoSyncSetting] = {}
        self._pending_notes: list[str] = []
        self._lock = threading.RLock()

    def send(self, event: events.Event) -> None:
        with self._lock:
            self._connection.send(event)

    def send_result(self, value: Any) -> None:
        """Append the picklable `value` to the results that the supervisor returns."""
        self.send(events.ResultSent(value))

    def restart_clock(self) -> None:
        """Start the timeout from its full length."""
        self.send(events.ClockStarted())

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        """Exclude the time inside the block from the timeout."""
        self.send(events.ClockPaused())
        try:
            yield
        finally:
            self.send(events.ClockResumed())

    @contextmanager
    def report_progress(self, description: str, step_count: int = 1) -> Iterator[Callable[[], None]]:
        """Show the progress of a compilation, and exclude it from the timeout. Yield a function that counts a step."""
        with self.pause_clock():
            self.send(events.ProgressStarted(description, step_count))
            try:
                yield lambda: self.send(events.ProgressAdvanced(description))
            finally:
                self.send(events.ProgressFinished(description))

    def select_auto_sync(self, name: str, setting: AutoSyncSetting) -> None:
        """Report the `setting` of the operator or kernel `name`, or the program's if `name` is empty.

        It is shown before the next launch, and so before the findings that depend on it.
        """
        program_setting = self._auto_sync.get("")
        if setting.source == DEVICE_SOURCE and program_setting and not program_setting.enabled:
            setting = program_setting  # its source is the reason that the Device has auto_sync=False
        if self._auto_sync.get(name) != setting:
            self._auto_sync[name] = setting
            self._pending_notes.append(f"ascendsim: for {name}, {setting}" if name else f"ascendsim: {setting}")
            self.send(events.AutoSyncSelected(name, setting))

    def _print_pending_notes(self) -> None:
        while self._pending_notes:
            self._display.print_text(self._pending_notes.pop(0))

    def report_finding(self, finding: Finding) -> None:
        self.send(events.FindingReported(finding))

    def report_launch_start(self, kernel: str) -> None:
        self._print_pending_notes()
        self.send(events.LaunchStarted(kernel))

    def report_launch_result(self, launch: LaunchResult) -> None:
        """Report the findings, the summary and the profile of `launch`."""
        self._print_pending_notes()
        for finding in launch.findings:
            self.report_finding(finding)
        summary: dict[str, Any] = {"kernel": launch.kernel, "blocks": launch.blocks}
        if launch.origin:
            summary["origin"] = launch.origin
        if launch.profile:
            summary["duration_us"] = launch.profile.duration_us
        self.send(events.LaunchFinished(summary, launch.profile.kernels if launch.profile else []))

    def report_crash_location(self, locations: tuple[Location, ...]) -> None:
        """Report the call stack at a fatal signal or at the timeout."""
        self.send(events.CrashLocated(locations))

    def exit_with_error(self, message: str) -> NoReturn:
        """End this process. The supervisor raises an InputError with `message`."""
        self.send(events.InputRejected(message))
        os._exit(2)
