"""Resolves the numbers in an engine report to names: instructions, pipes, cores, memories and buffers."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ascendsim.chips.architecture import Architecture
from ascendsim.engine import dispatch_table
from ascendsim.engine.checker.faults import Fault
from ascendsim.engine.state import (
    ALLOCATION_SHIFT,
    INVALID_INDEX,
    OFFSET_MASK,
    AccessType,
    Buffer,
    Core,
    CoreDescription,
    Queue,
    Report,
)
from ascendsim.findings import read_source_line
from ascendsim.isa.definitions import Param
from ascendsim.isa.enums import Hardware, Pipe, TPosition
from ascendsim.isa.table import Op
from ascendsim.runtime.kernel import Frame
from ascendsim.runtime.launch_geometry import LaunchGeometry
from ascendsim.runtime.memory import Region
from ascendsim.support.struct_layout import WORD_BYTES, get_word_index

# Matches the variable in `InitBuffer(name, ...)`, `name = ...`, `LocalTensor<T> name(...)` and `__ubuf__ T name[...]`.
_BUFFER_VARIABLE = re.compile(
    r"(?i)init_?buf(?:fer|_?pool)\s*\(\s*(?:\w+=)?([^,()]+)|([\w.\[\]>-]+)\s*=[^=]|>\s+(\w+)\s*[({]"
    r"|__ubuf__[\w\s:]+?(\w+)\s*\["
)


class LaunchSymbols(NamedTuple):
    """The data of a launch that gives names to instructions, block indexes, addresses and call sites."""

    architecture: Architecture
    ops: Sequence[Op]
    geometry: LaunchGeometry
    regions: Sequence[Region]
    get_machine: Callable[[int], CoreDescription]
    frames: Mapping[int, list[Frame]]


def get_access_type(use: int) -> str:
    """Return "read" or "write" for a `Use`."""
    return "write" if use >= AccessType.WRITE else "read"


def _is_global_address(address: int) -> bool:
    return address >> ALLOCATION_SHIFT > 0


def get_live_queues(report: Report, core: Core | None) -> list[Queue]:
    """Return the initialized queues of `core`, or an empty list if it has started another block since the fault."""
    if core is None or core.index != report.last_block:
        return []
    queues = (core.queues[index] for index in range(core.state.queue_count))
    return [queue for queue in queues if queue.pool != INVALID_INDEX and queue.buffer_count]


def list_sites(report: Report, core: Core | None) -> Iterator[int]:
    """Yield each call site whose source location is needed to decode `report`."""
    yield report.current_access.site
    yield report.previous_access.site
    yield report.buffer.site
    yield report.related_buffer.site
    if report.fault == Fault.OUT_OF_LOCAL_MEMORY:
        yield from (queue.buffers[0].site for queue in get_live_queues(report, core))


class DecodedReport:
    """A view of the report `raw`. `core_state` is the core that made it, or None for a fault across cores."""

    def __init__(self, raw: Report, core_state: Core | None, symbols: LaunchSymbols) -> None:
        self.raw = raw
        self.core_state = core_state
        self._symbols = symbols
        self._memories = symbols.get_machine(raw.block).memories
        self.architecture = symbols.architecture
        self.fault = Fault(raw.fault)
        self.instruction = symbols.ops[raw.current_access.op].name
        self.previous_instruction = symbols.ops[raw.previous_access.op].name
        self.pipe = Pipe(raw.current_access.pipe)
        self.previous_pipe = Pipe(raw.previous_access.pipe)
        self.access_type = get_access_type(raw.current_access.access_type)
        self.previous_access_type = get_access_type(raw.previous_access.access_type)
        self.core = symbols.geometry.format_cores([raw.block])
        self.previous_core = symbols.geometry.format_cores([raw.previous_block])
        self.core_type = "cube" if symbols.geometry.is_cube(raw.block) else "vector"

    @property
    def memory(self) -> str:
        """The memory that contains the fault address, such as "UB" or "global memory"."""
        return self._get_memory_name(self.raw.address)

    @property
    def buffer(self) -> str:
        """The allocation or buffer that contains the fault address; the memory if no buffer contains it."""
        return self._get_container_name(self.raw.address, self.raw.buffer)

    @property
    def origin_buffer(self) -> str:
        """The buffer from which uninitialized data was first read."""
        return self._get_container_name(self.raw.origin_address, self.raw.related_buffer)

    @property
    def offset(self) -> int:
        """The fault address, in bytes from the start of `buffer`."""
        address = self.raw.address
        if _is_global_address(address):
            return address & OFFSET_MASK
        if self.raw.buffer.size:
            return address - self._memories[self.raw.buffer.position].base - self.raw.buffer.start
        bases = (self._memories[position].base for position in TPosition)
        return address - max(base for base in bases if base <= max(address, 0))

    @property
    def allocation_bytes(self) -> int:
        """The size of the global memory allocation that contains the fault address."""
        return self._get_region(self.raw.address).allocation.size

    def get_operand_name(self, record_offset: int) -> str:
        """Return the name of the tensor parameter at byte `record_offset` of the instruction's record."""
        instruction, overload = self._symbols.ops[self.raw.current_access.op]
        for parameter in overload.list_record_params():
            if get_word_index(instruction.record, parameter.field) * WORD_BYTES == record_offset:
                return parameter.name
        return "a tensor"

    def get_limited_parameter(self, word_index: int) -> Param:
        """Return the range-checked parameter in word `word_index` of the instruction's record."""
        return dict(dispatch_table.list_limited_parameters(self._symbols.ops[self.raw.current_access.op]))[word_index]

    def get_variable_name(self, site: int) -> str:
        """Return the quoted name of the variable that is initialized at `site`, or else its line number."""
        frames = self._symbols.frames.get(site)
        if not frames:
            return ""
        file, line = frames[0]
        if match := _BUFFER_VARIABLE.search(read_source_line(file, line)):
            return f"`{next(filter(None, match.groups())).strip().removeprefix('this->')}`"
        return f"from line {line}"

    def get_buffer_name(self, buffer: Buffer) -> str:
        """Return a name such as "queue `inputs`" or "buffer from line 12"."""
        return f"{'buffer' if buffer.event == INVALID_INDEX else 'queue'} {self.get_variable_name(buffer.site)}".strip()

    def _get_region(self, address: int) -> Region:
        return self._symbols.regions[(address >> ALLOCATION_SHIFT) - 1]

    def _get_memory_name(self, address: int) -> str:
        if _is_global_address(address):
            return "global memory"
        for memory in (self._memories[position] for position in TPosition):
            if 0 <= address - memory.base < memory.size:
                return Hardware(memory.hardware).name
        return "local memory"

    def _get_container_name(self, address: int, buffer: Buffer) -> str:
        if _is_global_address(address):
            return self._get_region(address).name
        return self.get_buffer_name(buffer) if buffer.size else self._get_memory_name(address)
