"""Runs one prepared launch to its end, and collects its findings, profile and memory footprint."""

import ctypes
import operator
import queue
from typing import Any

from ascendsim.engine.checker import inter_core_races
from ascendsim.jit.loader import get_native_function
from ascendsim.runtime.device import Device
from ascendsim.runtime.diagnostics.finding_builder import build_findings
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.scheduler import Scheduler
from ascendsim.support.errors import ArgumentError
lazy from ascendsim.timing.profiler import Profiler, TimingConditions

MAX_BLOCK_COUNT = 65535
INTERRUPT_TIMEOUT_SECONDS = 0.5  # for a kernel to stop after Ctrl-C
# Nearly every kernel needs these compilation units, and compiling them together uses all of the host's CPUs.
COMMON_UNITS = (
    "ascendsim.engine.checker.inter_core_races",
    "ascendsim.engine.dma.data_copy",
    "ascendsim.engine.vector.elementwise",
    "ascendsim.engine.dispatch",
    "ascendsim.engine.sync.queues",
    "ascendsim.engine.memory.buffer_allocator",
)


def check_block_count(blocks: Any) -> int:
    """Return `blocks` as an int. Raise `ArgumentError` unless it is a valid number of blocks."""
    try:
        count = operator.index(blocks)
    except TypeError:
        raise ArgumentError(f"the number of blocks must be an integer, got {blocks!r}") from None
    if not 1 <= count <= MAX_BLOCK_COUNT:
        raise ArgumentError(f"the number of blocks must be from 1 to {MAX_BLOCK_COUNT}, got {count}")
    return count


def _run_interruptibly(scheduler: Scheduler) -> None:
    """Run the rounds of `scheduler`. A compiled kernel runs on other threads, so that this one can handle Ctrl-C."""
    if not scheduler.threads:
        scheduler.run_rounds()
        return
    coordinator = scheduler.threads[0]
    try:
        coordinator.submit_job(scheduler.run_rounds)
        coordinator.wait_for_job()
    except KeyboardInterrupt:
        scheduler.launch.stopped = 1
        try:
            coordinator.wait_for_job(INTERRUPT_TIMEOUT_SECONDS)
        except queue.Empty:  # the kernel loops without calling the engine, so it keeps its thread, cores and arrays
            scheduler.simulated_device.launches.append(scheduler)
            scheduler.simulated_device.reset_resources()
        raise


def _create_profiler(scheduler: Scheduler, settings: Device) -> Profiler:
    frequency_mhz = settings.frequency_mhz or settings.chip.frequency_mhz
    conditions = TimingConditions(settings.chip, frequency_mhz, settings.l2 == "warm")
    core_ratio = scheduler.kernel.core_ratio
    core_types = ["cube"] * core_ratio.cube_count + ["vector"] * core_ratio.vector_count
    return Profiler(scheduler.launch, conditions, core_types, len(scheduler.core_contexts))


def run_launch(scheduler: Scheduler, settings: Device) -> LaunchResult:
    """Run the launch of `scheduler`, and return its result. The caller holds the lock of its device."""
    kernel = scheduler.kernel
    profiler = _create_profiler(scheduler, settings) if settings.profile else None
    scheduler.simulated_device.launches.append(scheduler)
    try:
        _run_interruptibly(scheduler)
    finally:
        scheduler.simulated_device.launches.remove(scheduler)
    try:
        if scheduler.error:
            raise scheduler.error
        result = LaunchResult(kernel.name, scheduler.geometry.block_count, build_findings(scheduler))
        result.aborted = result.failed and any(block.failed for block in scheduler.block_states)
        for observer in scheduler.observers:
            observer.inspect_launch(scheduler)
        if profiler and not result.aborted and not scheduler.launch.stopped:
            region_sizes = [(region.allocation.padded_size, region.sequence_number) for region in scheduler.regions]
            result.profile = profiler.build_profile(kernel.name, region_sizes, kernel.resolve_sites)
    finally:
        if profiler:
            profiler.close()
        get_native_function(inter_core_races.finalize_launch)(
            ctypes.addressof(scheduler.launch), ctypes.addressof(scheduler.race_sweep)
        )
        scheduler.core_contexts.clear()
    for region, allocation in zip(scheduler.regions, scheduler.allocations, strict=True):
        if allocation.read_high or allocation.write_high:
            read_range = range(allocation.read_low, allocation.read_high)
            written_range = range(allocation.write_low, allocation.write_high)
            result.footprints.append((region, read_range, written_range))
    return result
