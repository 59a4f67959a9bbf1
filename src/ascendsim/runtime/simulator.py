"""`Simulator`: the owner of the simulated devices, the linked instructions and the observers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ascendsim.chips.architecture import Architecture
from ascendsim.engine import dispatch_table as engine_dispatch_table
from ascendsim.engine.dispatch_table import DispatchTable
from ascendsim.runtime import debug_instructions, launch, memory, sync_instructions  # noqa: F401  (register handlers)
from ascendsim.runtime.device import Device
from ascendsim.runtime.host_calls import HostCallback
from ascendsim.runtime.kernel import Kernel, LaunchResult
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.scheduler import Scheduler
from ascendsim.runtime.simulated_device import SimulatedDevice


class Simulator:
    """All mutable state of a simulation.

    A launch names its device by index, but only device 0 exists. Compiled code and builds are caches of the process,
    and are shared by all simulators.
    """

    def __init__(self) -> None:
        self.devices = [SimulatedDevice()]
        self.observers: list[LaunchObserver] = []
        self.host_callback = HostCallback()
        self._dispatch_tables: dict[Architecture, DispatchTable] = {}

    @property
    def current_launch(self) -> Scheduler | None:
        """The launch in progress, or else the last one that an interrupt could not stop."""
        return next((device.launches[-1] for device in self.devices if device.launches), None)

    def add_observer(self, observer: LaunchObserver) -> None:
        """Notify `observer` of all later launches."""
        self.observers.append(observer)

    @contextmanager
    def observe(self, observer: LaunchObserver) -> Iterator[None]:
        """Notify `observer` of the launches inside the `with` block."""
        self.add_observer(observer)
        try:
            yield
        finally:
            self.observers.remove(observer)

    def get_dispatch_table(self, architecture: Architecture) -> DispatchTable:
        """Return the dispatch table of `architecture`, which is created on first use."""
        if architecture not in self._dispatch_tables:
            self._dispatch_tables[architecture] = DispatchTable(architecture)
        return self._dispatch_tables[architecture]

    def launch(
        self, kernel: Kernel, block_count: int, regions: list[memory.Region], settings: Device, device_index: int = 0
    ) -> LaunchResult:
        """Run `kernel` with `regions` as its global memory, and wait for it. Findings are returned, not raised."""
        run_launch = partial(self._run_launch, self.devices[device_index], kernel, block_count, regions, settings)
        for observer in self.observers:
            run_launch = partial(observer.wrap_launch, kernel, block_count, run_launch)
        return run_launch()

    def _run_launch(
        self, device: SimulatedDevice, kernel: Kernel, block_count: int, regions: list[memory.Region], settings: Device
    ) -> LaunchResult:
        engine_dispatch_table.preload_units(launch.COMMON_UNITS)
        constants = (memory.map_host_memory(*span, False, "the kernel's constants", None) for span in kernel.constants)
        regions = memory.merge_overlapping_regions([*regions, *constants])
        with device.lock:
            dispatch_table = self.get_dispatch_table(settings.chip.architecture)
            block_count = launch.check_block_count(block_count)
            scheduler = Scheduler(kernel, block_count, regions, settings, device, dispatch_table, self.observers)
            with self.host_callback.serve_launch(scheduler):
                return launch.run_launch(scheduler, settings)

    def reset_after_fork(self) -> None:
        """Discard the host threads, which a forked child does not have. Linked code stays valid."""
        for device in self.devices:
            device.reset_resources()


_SIMULATOR = Simulator()
os.register_at_fork(after_in_child=_SIMULATOR.reset_after_fork)


def get_simulator() -> Simulator:
    """Return the simulator that the front ends of this process use."""
    return _SIMULATOR
