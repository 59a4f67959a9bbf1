"""Records a launch, replays it, and converts the result to a `Profile`."""

import ctypes
import functools
import mmap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendsim import chips
from ascendsim.chips import costs
from ascendsim.engine.state import Launch
from ascendsim.isa.enums import Pipe
from ascendsim.isa.table import Op, get_instruction_table
from ascendsim.jit import loader, units
from ascendsim.profile import model, run_profile
from ascendsim.support.struct_layout import set_pointer
from ascendsim.timing import cost_tables, memory, recorder, replay
from ascendsim.timing.state import (
    EVENTS_PER_PAGE,
    L2_LINE_BYTES,
    MAX_SITE_COUNT,
    TICKS_PER_CYCLE,
    CoreTimingState,
    CoreTotals,
    L2Line,
    Recording,
    SiteStatistics,
    TimelineSlice,
    TimingSimulation,
)
from ascendsim.timing.statistics import unpack_timeline_keys

MAX_EVENT_COUNT = 1 << 28  # in all recordings of a launch: 8 GB
MAX_SLICE_COUNT = 1 << 20  # instructions on the timeline; the totals cover all instructions

# Maps each site to its stack frames, as file and line.
type SiteResolver = Callable[[Iterable[int]], dict[int, list[tuple[str, int]]]]


@dataclass(frozen=True)
class TimingConditions:
    """The hardware settings under which a launch is timed."""

    chip: chips.Chip
    frequency_mhz: float
    is_l2_warm: bool  # L2 initially holds as much of the launch's memory as fits


_get_dtype = functools.cache(np.dtype)


def _map_zeroed_array(item_type: type, count: int) -> Any:
    """Return an array of `count` zeroed items. Pages that are never accessed use no memory."""
    return np.frombuffer(mmap.mmap(-1, count * ctypes.sizeof(item_type), mmap.MAP_PRIVATE), _get_dtype(item_type))


class Profiler:
    """Installs the recorder's hooks in `launch`, and builds the profile when the launch has ended.

    `core_types` has "vector" or "cube" for each core of a block. `physical_core_count` cores run concurrently.
    """

    def __init__(
        self, launch: Launch, conditions: TimingConditions, core_types: Sequence[str], physical_core_count: int
    ) -> None:
        self._launch = launch
        self._conditions = conditions
        self._core_types = core_types
        self._recordings = (Recording * launch.block_count)()
        simulation = TimingSimulation(
            recording_count=launch.block_count, cores_per_block=len(core_types), core_count=physical_core_count
        )
        self._simulation = simulation
        simulation.max_page_count = MAX_EVENT_COUNT // EVENTS_PER_PAGE
        parameters = cost_tables.get_timing_parameters(conditions.chip.name, conditions.frequency_mhz)
        set_pointer(simulation, "parameters", parameters)
        set_pointer(simulation, "recordings", self._recordings)
        loader.load_units([units.get_unit(recorder.record_call), units.get_unit(replay.replay_recordings)])
        hooks = launch.recorder
        hooks.on_instruction = loader.get_code_address(recorder.record_call)
        hooks.on_local_access = loader.get_code_address(recorder.record_local_access)
        hooks.on_global_access = loader.get_code_address(recorder.record_global_access)
        hooks.on_signal = loader.get_code_address(recorder.record_signal)
        hooks.state = ctypes.addressof(simulation)

    def close(self) -> None:
        """Free the recordings."""
        loader.get_native_function(replay.free_recordings)(ctypes.addressof(self._simulation))

    def build_profile(
        self, name: str, allocations: Sequence[tuple[int, int]], resolve_sites: SiteResolver
    ) -> run_profile.Profile:
        """Replay the launch, and return its profile under the kernel name `name`.

        `allocations` has the size and serial number of each. A warm L2 keeps those with the highest serial numbers.
        """
        chip = self._conditions.chip
        frequency_mhz = self._conditions.frequency_mhz
        sites, slices = self._run_replay(allocations)
        lines, line_index_by_site = _build_lines(sites, get_instruction_table(chip.architecture).ops, resolve_sites)
        is_truncated = self._simulation.slice_count > len(slices)
        timeline = model.Timeline(_build_events(slices, line_index_by_site), is_truncated)
        cores = [self._build_core(index, recording.totals) for index, recording in enumerate(self._recordings)]
        cores_per_block = len(self._core_types)
        block_count = len(cores) // cores_per_block
        kernel_type = self._core_types[0] if cores_per_block == 1 else "mix"
        concurrent_blocks = self._simulation.core_count / cores_per_block
        launch_us = costs.get_costs(chip.name).estimate_launch_us(concurrent_blocks, kernel_type)
        end_ticks = max(recording.totals.end for recording in self._recordings)
        duration_us = launch_us + end_ticks / TICKS_PER_CYCLE / frequency_mhz
        kernel = model.Kernel(
            name, chip.name, kernel_type, block_count, frequency_mhz, duration_us, cores, lines, timeline, True
        )
        return run_profile.Profile([kernel])

    def _run_replay(self, allocations: Sequence[tuple[int, int]]) -> tuple[Any, Any]:
        """Run the compiled replay, and return its arrays of `SiteStatistics` and of `TimelineSlice`."""
        simulation = self._simulation
        line_counts = (size_bytes // L2_LINE_BYTES + 1 for size_bytes, _ in allocations)
        first_lines = np.cumsum([1, *line_counts], dtype=np.int64)  # line 0 is the sentinel of the LRU list
        simulation.free_line_count = self._conditions.chip.l2_bytes // L2_LINE_BYTES
        simulation.max_slice_count = min(MAX_SLICE_COUNT, sum(recording.event_count for recording in self._recordings))
        tables = {  # by field of `simulation`
            "cores": _map_zeroed_array(ctypes.c_uint8, simulation.core_count * ctypes.sizeof(CoreTimingState)),
            "lines": np.zeros(first_lines[-1], _get_dtype(L2Line)),
            "first_lines": first_lines,
            "sites": _map_zeroed_array(SiteStatistics, MAX_SITE_COUNT),
            "site_slots": _map_zeroed_array(ctypes.c_int64, 2 * MAX_SITE_COUNT),
            "slices": np.empty(simulation.max_slice_count, _get_dtype(TimelineSlice)),
        }
        for field, table in tables.items():
            setattr(simulation, field, table.ctypes.data)
        if self._conditions.is_l2_warm:
            for index in np.argsort([serial for _, serial in allocations]):
                first, end = first_lines[index : index + 2].tolist()
                loader.get_native_function(memory.preload_lines)(ctypes.addressof(simulation), first, end)
        loader.get_native_function(replay.replay_recordings)(ctypes.addressof(simulation))
        assert simulation.ended_count == simulation.recording_count, (
            "the replay waits for a signal that no recording contains"
        )
        return tables["sites"][: simulation.site_count], tables["slices"][: simulation.slice_count]

    def _build_core(self, index: int, totals: CoreTotals) -> model.Core:
        block, index_in_block = divmod(index, len(self._core_types))
        core_type_name = self._core_types[index_in_block]
        architecture = self._conditions.chip.architecture
        core_type = architecture.vector_core if core_type_name == "vector" else architecture.cube_core
        return model.Core(
            block,
            core_type_name,
            sub_block=self._core_types[:index_in_block].count(core_type_name),
            cycles=(totals.end - totals.start) / TICKS_PER_CYCLE,
            busy={name: totals.busy_ticks[Pipe[name]] / TICKS_PER_CYCLE for name in core_type.pipes},
            read_bytes=totals.read_bytes,
            written_bytes=totals.written_bytes,
            l2_hits=totals.hit_count,
            l2_misses=totals.miss_count,
            operations=totals.operation_count,
            bank_conflict_cycles=totals.conflict_cycles,
            copies=totals.copy_count,
        )


def _build_lines(sites: Any, ops: Sequence[Op], resolve_sites: SiteResolver) -> tuple[list[model.Line], list[int]]:
    """Merge the `sites` that share a source line, instruction and pipe. Also return each site's index in the result."""
    frames = resolve_sites(sites["site"].tolist())
    lines: list[model.Line] = []
    index_by_key: dict[tuple[str, int, str, str], int] = {}
    line_index_by_site = []
    for site, op, pipe, *totals in sites.tolist():
        call_count, ticks, size_bytes, conflict_cycles, small_copy_ticks, misaligned_ticks = totals
        file, line_number = (frames.get(site) or [("", 0)])[0]
        key = file, line_number, ops[op].instruction.name, Pipe(pipe).name
        if key not in index_by_key:
            index_by_key[key] = len(lines)
            lines.append(model.Line(*key))
        line_index_by_site.append(index_by_key[key])
        line = lines[index_by_key[key]]
        line.calls += call_count
        line.cycles += ticks / TICKS_PER_CYCLE
        line.bytes += size_bytes
        line.bank_conflict_cycles += conflict_cycles
        line.small_copy_cycles += small_copy_ticks / TICKS_PER_CYCLE
        line.misaligned_cycles += misaligned_ticks / TICKS_PER_CYCLE
    return lines, line_index_by_site


def _build_events(slices: Any, line_index_by_site: list[int]) -> Any:
    """Convert the timeline `slices` to a profile's array of events, with times in cycles."""
    core_indexes, site_indexes, pipes = unpack_timeline_keys(slices["key"])
    events = np.empty(len(slices), model.EVENT_DTYPE)
    events["core"] = core_indexes
    events["pipe"] = pipes
    events["line"] = np.array(line_index_by_site, np.uint32)[site_indexes]
    events["start"] = slices["start"] / TICKS_PER_CYCLE
    events["end"] = slices["end"] / TICKS_PER_CYCLE
    return events
