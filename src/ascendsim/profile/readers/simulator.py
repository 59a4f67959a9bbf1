"""Reads the output of the CANN simulator: traces, and the cycles of each instruction."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from ascendsim import chips
from ascendsim.profile.container import BlockReader, BlockType
from ascendsim.profile.input_files import decode_json, prefix_errors, prefix_errors_with_path, read_bytes
from ascendsim.profile.metrics import RawMetric, parse_number
from ascendsim.profile.model import EVENT_DTYPE, PIPES, Core, Kernel, Line, Timeline
from ascendsim.profile.readers.csv_table import CsvTable
from ascendsim.profile.readers.merge import add_core_details, fill_missing
from ascendsim.support.errors import InputError

CORE_NAME_PATTERN = re.compile(r"core(\d{1,9})\.(cube|vec)core(\d)")
TRACE_PIPE_NAMES = {
    "S": "SCALAR",
    "V": "VECTOR",
    "M": "CUBE",
    "MTE1": "MTE1",
    "MTE2": "MTE2",
    "MTE3": "MTE3",
    "FIX": "FIXP",
}
_PIPES_BY_TRACE_NAME = {name: pipe for pipe, name in TRACE_PIPE_NAMES.items()}
_PIPES_BY_TRACE_NAME |= {"SCALARLDST": "S", "VEC": "V", "FIXPIPE": "FIX"}
_WAIT_INSTRUCTION_PATTERN = re.compile(r"(set|wait)_?(flag|event)|bar(rier)?\b", re.IGNORECASE)
_STACK_FRAME_PATTERN = re.compile(r"^(.+?):(\d{1,9})(?::\d+)?\s*$", re.MULTILINE)
_TOOLKIT_PATH_PATTERN = re.compile(r"/(tikcpp|ascendc|asc)/(\w+/)*(impl|include|interface)/")
_MAX_CORE_COUNT = 1 << 16


class _EventArguments(Struct, gc=False):
    name: RawMetric = None
    code: str | None = None
    waits: bool = False


class _TraceEvent(Struct, gc=False):
    """An event in the Chrome trace format. `ph` is "X" for a complete event, and "B" or "E" for a begin or an end."""

    ph: str = ""
    name: str = ""
    pid: int | str = ""
    tid: int | str = ""
    id: int | str | None = None
    ts: RawMetric = None
    dur: RawMetric = None
    args: _EventArguments | None = None


class _TraceMetadata(Struct):
    kernel: str = ""
    soc: str | None = None
    frequency_mhz: float | None = None
    truncated: bool = False


class _Trace(Struct):
    traceEvents: list[_TraceEvent]
    otherData: _TraceMetadata = field(default_factory=_TraceMetadata)


class _Instruction(Struct):
    text: str = field(name="Source", default="")
    code: str | None = field(name="AscendC Inner Code", default=None)
    pipe: str = field(name="Pipe", default="")
    cycles: list[RawMetric] = field(name="Cycles", default_factory=list)
    calls: list[RawMetric] = field(name="Instructions Executed", default_factory=list)


class _InstructionBlock(Struct):
    Instructions: list[_Instruction]


def _parse_pipe(name: str) -> str:
    return _PIPES_BY_TRACE_NAME.get(name.strip().upper(), "OTHER")


def _create_line(call_stack: str | None, instruction: str, pipe: str) -> Line:
    """Create a line at the innermost frame outside the CANN toolkit. `call_stack` lists the innermost frame first."""
    frames = _STACK_FRAME_PATTERN.findall(call_stack or "")
    user_frames = [(file, line) for file, line in frames if not _TOOLKIT_PATH_PATTERN.search(file)]
    file, line = (user_frames or frames or [("", 0)])[0]
    return Line(file, int(line), instruction, pipe, waits=bool(_WAIT_INSTRUCTION_PATTERN.match(instruction)))


def _parse_core_name(name: str) -> Core | None:
    if not (match := CORE_NAME_PATTERN.fullmatch(name)):
        return None
    block, core_type, sub_block = match.groups()
    return Core(int(block), "cube" if core_type == "cube" else "vector", int(sub_block))


def _iterate_slices(events: list[_TraceEvent]) -> Iterator[tuple[_TraceEvent, float, float]]:
    """Yield each instruction with its start and end in microseconds. Unmatched begins and ends are skipped."""
    open_slices: dict[tuple[object, ...], list[tuple[_TraceEvent, float]]] = {}
    for index, event in enumerate(events):
        if event.ph not in ("X", "B", "E"):
            continue
        time = parse_number(event.ts, f"ts of event {index}")
        if time is None:
            raise InputError(f"event {index} has no ts")
        if event.ph == "X":
            yield event, time, time + (parse_number(event.dur, f"dur of event {index}") or 0)
        elif event.ph == "B":
            open_slices.setdefault((event.pid, event.tid, event.id), []).append((event, time))
        elif stack := open_slices.get((event.pid, event.tid, event.id)):
            begin_event, start = stack.pop()
            yield begin_event, start, max(time, start)


def _compute_union_length(events: np.ndarray) -> float:
    """Return the total time in which at least one of `events` runs."""
    events = events[np.argsort(events["start"])]
    latest_ends = np.maximum.accumulate(events["end"])
    uncovered_starts = np.maximum(events["start"], np.r_[0, latest_ends[:-1]])
    return float((latest_ends - uncovered_starts).clip(0).sum())


class _KernelBuilder:
    """Builds one kernel from a merged trace, or from one trace per core."""

    def __init__(self) -> None:
        self.metadata = _TraceMetadata()
        self.core_indices: dict[str, int] = {}
        self.line_indices: dict[tuple[str | None, str, str], int] = {}  # by call stack, instruction and pipe
        self.lines: list[Line] = []
        self.events: list[tuple[int, int, int, float, float]] = []  # the fields of EVENT_DTYPE, in microseconds

    def add_trace(self, data: bytes, directory_name: str) -> None:
        """Add the events of a trace. `directory_name` names the core if the trace does not."""
        trace = decode_json(data, _Trace | list[_TraceEvent])
        if isinstance(trace, list):
            trace = _Trace(trace)
        self.metadata = trace.otherData
        process_names = {
            event.pid: str(event.args.name)
            for event in trace.traceEvents
            if event.name == "process_name" and event.args
        }
        first_event_index = len(self.events)
        for event, start, end in _iterate_slices(trace.traceEvents):
            process = process_names.get(event.pid, str(event.pid))
            # A merged trace has one process per core. The trace of a single core has one process per pipe.
            if process in self.core_indices or CORE_NAME_PATTERN.fullmatch(process):
                core_name = process
                pipe = _parse_pipe(str(event.tid))
            else:
                core_name = directory_name
                pipe = _parse_pipe(process)
            arguments = event.args or _EventArguments()
            line_index = self.line_indices.setdefault((arguments.code, event.name, pipe), len(self.lines))
            if line_index == len(self.lines):
                self.lines.append(_create_line(arguments.code, event.name, pipe))
                self.lines[line_index].waits |= arguments.waits
            core_index = self.core_indices.setdefault(core_name, len(self.core_indices))
            self.events.append((core_index, PIPES.index(pipe), line_index, start, end))
        if all(PIPES[pipe] == "OTHER" for _, pipe, *_ in self.events[first_event_index:]):
            raise InputError(f"not a trace of a kernel: no event is on a pipe ({', '.join(TRACE_PIPE_NAMES.values())})")
        if len(self.core_indices) > _MAX_CORE_COUNT:
            raise InputError(f"the trace has {len(self.core_indices):,} cores; the limit is {_MAX_CORE_COUNT:,}")

    def build_kernel(self, frequency_mhz: float | None = None) -> Kernel:
        """Convert the events to cycles, and total them by line and by core."""
        metadata = self.metadata
        frequency_mhz = frequency_mhz or parse_number(metadata.frequency_mhz, "frequency_mhz")
        kernel = Kernel(metadata.kernel, metadata.soc, lines=self.lines, predicted=True)
        if not frequency_mhz:
            frequency_mhz = chips.get().frequency_mhz
            kernel.notes.append(f"the trace does not state a frequency, so cycles are computed at {frequency_mhz} MHz")
        kernel.frequency_mhz = frequency_mhz
        events = np.array(self.events, EVENT_DTYPE)
        start_us = events["start"].min()
        kernel.duration_us = float(events["end"].max() - start_us)
        for column in ("start", "end"):
            events[column] = (events[column] - start_us) * frequency_mhz
        call_counts = np.bincount(events["line"]).tolist()
        cycle_counts = np.bincount(events["line"], events["end"] - events["start"]).tolist()
        for line, call_count, cycles in zip(self.lines, call_counts, cycle_counts, strict=True):
            line.calls = call_count
            line.cycles = cycles
        kernel.cores = list(self._build_cores(events))
        if metadata.truncated:
            kernel.notes.append("this trace has only the first instructions; analyze its directory for the full kernel")
        # `replace` runs Kernel.__post_init__, which derives the duration of each core.
        return _set_op_type(dataclasses.replace(kernel, timeline=Timeline(events, metadata.truncated)))

    def _build_cores(self, events: np.ndarray) -> Iterator[Core]:
        """Yield each core. Its busy cycles exclude waits, and count overlapping instructions once."""
        is_work = np.array([not line.waits and line.pipe != "OTHER" for line in self.lines])
        sorted_events = events[np.argsort(events["core"], kind="stable")]
        events_by_core = np.split(sorted_events, np.bincount(events["core"]).cumsum()[:-1])
        for name, core_events in zip(self.core_indices, events_by_core, strict=True):
            work = core_events[is_work[core_events["line"]]]
            busy = {PIPES[pipe]: _compute_union_length(work[work["pipe"] == pipe]) for pipe in np.unique(work["pipe"])}
            core = _parse_core_name(name) or Core(0, "cube" if {"M", "MTE1", "FIX"} & set(busy) else "vector")
            core.cycles = round(core_events["end"].max() - core_events["start"].min())
            core.busy = busy
            yield core


def _set_op_type(kernel: Kernel) -> Kernel:
    core_types = {core.kind for core in kernel.cores}
    kernel.op_type = "mix" if len(core_types) > 1 else min(core_types, default=None)
    return kernel


def read_trace(data: bytes, directory_name: str) -> Kernel:
    """Read one trace.json. `directory_name` names the core if the trace does not."""
    builder = _KernelBuilder()
    builder.add_trace(data, directory_name)
    return builder.build_kernel()


def read_instructions(table: CsvTable) -> Kernel:
    """Read the *_instr_exe.csv of one core. It has no start times, so the core's total time remains unknown."""
    table.require_column("pipe")
    table.require_column("cycles")
    core = _parse_core_name(table.path.name.partition("_")[0]) or Core(0, "vector")
    lines: dict[tuple[str, str], Line] = {}
    for row in table.iterate_rows():
        instruction = row.get_text("instr")
        pipe = _parse_pipe(row.get_text("pipe"))
        cycles = row.get_number("cycles") or 0
        line = lines.setdefault((instruction, pipe), _create_line(None, instruction, pipe))
        line.calls += round(row.get_number("call_count") or 0)
        line.cycles += cycles
        if not line.waits and pipe != "OTHER":
            core.busy[pipe] = core.busy.get(pipe, 0) + cycles
    return _set_op_type(Kernel("", cores=[core], lines=list(lines.values()), predicted=True))


def read_core_directories(directories: list[Path]) -> Kernel:
    """Read one directory per core: its trace.json if it has one, and otherwise its instruction table."""
    builder = _KernelBuilder()
    untraced_kernels = []
    for directory in directories:
        trace_path = directory / "trace.json"
        if trace_path.exists():
            with prefix_errors_with_path(trace_path):
                builder.add_trace(read_bytes(trace_path), directory.name)
        else:
            table_path = directory / f"{directory.name}_instr_exe.csv"
            with prefix_errors_with_path(table_path):
                untraced_kernels.append(read_instructions(CsvTable(table_path)))
    kernel = builder.build_kernel() if builder.events else Kernel("", predicted=True)
    for untraced in untraced_kernels:
        kernel.cores += untraced.cores
        kernel.lines += untraced.lines
    return _set_op_type(kernel)


def _parse_instruction_block(data: bytes) -> Iterator[Line]:
    for index, entry in enumerate(decode_json(data, _InstructionBlock).Instructions):
        with prefix_errors(f"Instructions[{index}]"):
            line = _create_line(entry.code, entry.text.partition(" ")[0], _parse_pipe(entry.pipe))
            line.cycles = sum(parse_number(value, "Cycles") or 0 for value in entry.cycles)
            line.calls = round(sum(parse_number(value, "Instructions Executed") or 0 for value in entry.calls))
            yield line


def add_simulator_blocks(kernel: Kernel, reader: BlockReader) -> Kernel:
    """Return `kernel` with the source text, trace and instruction costs of a visualize_data.bin."""
    kernel.sources = reader.read_sources()
    # The CANN simulator writes no base block. The trace block of a chip holds communication and pipe samples,
    # not instructions.
    is_simulated = BlockType.BASE not in reader
    if is_simulated and BlockType.TRACE in reader:
        builder = _KernelBuilder()
        for index in range(reader.count_blocks(BlockType.TRACE)):
            with reader.open_block(BlockType.TRACE, index) as data:
                builder.add_trace(data, "")
        traced = builder.build_kernel(kernel.frequency_mhz)
        traced.cores = add_core_details(traced.cores, kernel.cores)
        return fill_missing(traced, kernel)
    if BlockType.INSTRUCTIONS in reader:
        with reader.open_block(BlockType.INSTRUCTIONS) as data:
            kernel.lines = list(_parse_instruction_block(data))
        kernel.predicted |= is_simulated
    return kernel
