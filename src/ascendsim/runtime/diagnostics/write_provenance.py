"""Finds the core and source line that wrote a byte of global memory, from the access histories of a launch."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from ascendsim.engine.checker import spans
from ascendsim.engine.state import ALLOCATION_SHIFT, LOG_COUNT, Access, AccessType, Span
from ascendsim.findings import Location, read_source_line
from ascendsim.jit.loader import get_native_function
from ascendsim.runtime.kernel import create_locations
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.scheduler import Scheduler
from ascendsim.runtime.simulator import get_simulator

_WRITE_LOG_INDEXES = range(1, LOG_COUNT, 2)


@dataclass(frozen=True)
class Writer:
    """A call that wrote a byte of global memory."""

    cores: str  # such as "core 3"; several cores are listed only if they use atomics or synchronize
    call: str
    locations: tuple[Location, ...]

    def __str__(self) -> str:
        lines = [f"{location.label}  {read_source_line(location.file, location.line)}" for location in self.locations]
        innermost, *callers = lines or [self.call]
        return "\n      from ".join([f"  --> {innermost}   written by {self.cores}", *callers])


class WriteLog:
    """A copy of the global memory writes of one launch. The engine frees its own logs when the launch ends."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._regions = scheduler.regions
        self._ops = scheduler.ops
        self._geometry = scheduler.geometry
        self._locate_sites = scheduler.kernel.resolve_sites
        self._logs: list[tuple[int, int, bytes]] = []  # block, entry count, entries
        for block in range(min(scheduler.launch.next_block, scheduler.launch.block_count)):
            history = scheduler.block_states[block].history
            for log in (history.logs[index] for index in _WRITE_LOG_INDEXES):
                if log.count:
                    entries = ctypes.string_at(cast(int, log.entries), log.count * ctypes.sizeof(Access))
                    self._logs.append((block, log.count, entries))

    def _get_checker_address(self, host_address: int) -> int | None:
        for index, region in enumerate(self._regions):
            if 0 <= host_address - region.start < region.allocation.size:
                return ((index + 1) << ALLOCATION_SHIFT) + host_address - region.start
        return None

    def _find_accesses(self, address: int) -> Iterator[tuple[int, Access]]:
        """Yield the block and the access of each write to the checker address `address`."""
        byte = Span(start=address, end=address + 1, run_bytes=1, run_count=1, group_count=1)
        find_common_byte = get_native_function(spans.find_common_byte)
        for block, entry_count, entries in self._logs:
            for access in (Access * entry_count).from_buffer_copy(entries):
                is_candidate = (
                    access.access_type != AccessType.UNFLUSHED_STORE and access.span.start <= address < access.span.end
                )
                if is_candidate and find_common_byte(ctypes.addressof(byte), ctypes.addressof(access.span)) == address:
                    yield block, access

    def find_writers(self, host_address: int) -> list[Writer] | None:
        """Return the calls that wrote `host_address`, latest first, or None if the launch did not map that address."""
        address = self._get_checker_address(host_address)
        if address is None:
            return None
        blocks_by_call: dict[tuple[int, int], set[int]] = {}
        for block, access in sorted(
            self._find_accesses(address), key=lambda item: (-item[1].round_index, -item[1].epoch)
        ):
            blocks_by_call.setdefault((access.site, access.op), set()).add(block)
        frames = self._locate_sites(site for site, _ in blocks_by_call)
        return [
            Writer(
                self._geometry.format_cores(blocks),
                self._ops[op].instruction.name,
                tuple(create_locations(frames[site])),
            )
            for (site, op), blocks in blocks_by_call.items()
        ]


class _WriteRecorder(LaunchObserver):
    def __init__(self) -> None:
        self.write_logs: list[WriteLog] = []

    def inspect_launch(self, scheduler: Scheduler) -> None:
        self.write_logs.append(WriteLog(scheduler))


@contextmanager
def record_writes() -> Iterator[list[WriteLog]]:
    """Yield a list that receives one `WriteLog` for each launch in the `with` block."""
    recorder = _WriteRecorder()
    with get_simulator().observe(recorder):
        yield recorder.write_logs
