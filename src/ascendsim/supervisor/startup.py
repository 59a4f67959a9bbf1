"""Starts a program or a script in a supervised child, and reports its builds to the supervisor."""

import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ascendsim.compiler import driver
from ascendsim.runtime import device as devices
from ascendsim.runtime.device import Device
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.supervisor.reporter import Reporter
from ascendsim.support import auto_sync, build_events
lazy from ascendsim.asc import script
lazy from ascendsim.runtime.scheduler import Scheduler
lazy from ascendsim.runtime.simulator import get_simulator
lazy from ascendsim.supervisor import native_program


@dataclass(frozen=True)
class _BuildReporter(build_events.BuildObserver):
    """Sends the progress of builds to the supervisor, which excludes them from the timeout."""

    reporter: Reporter

    def wrap_build(self) -> AbstractContextManager[object]:
        return self.reporter.pause_clock()

    def wrap_compilation(self, description: str, step_count: int) -> AbstractContextManager[Callable[[], None]]:
        return self.reporter.report_progress(description, step_count)


@dataclass(frozen=True)
class _AutoSyncReporter(build_events.BuildObserver):
    """Sends the auto-sync setting of each operator that is built to the supervisor."""

    reporter: Reporter
    device: Device | None

    def on_auto_sync(self, operator: str, setting: auto_sync.AutoSyncSetting) -> None:
        is_enabled = (self.device or devices.get_current_device()).auto_sync
        self.reporter.select_auto_sync(operator, setting.apply_device(is_enabled))


@dataclass(frozen=True)
class _ScriptDeviceReporter(LaunchObserver):
    """Reports a launch under a Device of the script's own that disables auto-sync."""

    reporter: Reporter

    def inspect_launch(self, scheduler: Scheduler) -> None:
        if not devices.get_current_device().auto_sync:
            self.reporter.select_auto_sync("the script's own Device", auto_sync.AutoSyncSetting().apply_device(False))


def report_builds(reporter: Reporter) -> None:
    build_events.add_observer(_BuildReporter(reporter))


def report_auto_sync(reporter: Reporter, device: Device | None = None) -> None:
    """Report the auto-sync setting of each operator that is built, on `device` or else on the current one."""
    build_events.add_observer(_AutoSyncReporter(reporter, device))


def build_and_run(build_options: driver.BuildOptions, arguments: list[str], device: Device, reporter: Reporter) -> None:
    run_program(lambda: driver.build_library(build_options), arguments, device, reporter)


def run_program(build: Callable[[], Path], arguments: list[str], device: Device, reporter: Reporter) -> None:
    """Run `main` of the library that `build` returns. `arguments` is its argv."""
    report_builds(reporter)
    with ThreadPoolExecutor(1) as executor:
        library = executor.submit(build)
        importlib.import_module("ascendsim.supervisor.native_program")  # loads the simulator while the compiler runs
    library_path = library.result()
    report_auto_sync(reporter, device)
    reporter.restart_clock()
    native_program.run_main(library_path, arguments, device, reporter)


def run_script(path: Path, arguments: list[str], device: Device, reporter: Reporter) -> None:
    """Run the Python script at `path`. `arguments` is its `sys.argv`."""
    importlib.import_module("ascendsim.asc.script")  # before the timeout starts
    report_builds(reporter)
    report_auto_sync(reporter)
    if device.auto_sync:
        get_simulator().add_observer(_ScriptDeviceReporter(reporter))
    reporter.restart_clock()
    script.run_script(path, arguments, device, reporter)
