"""The data model of a profile, whether a chip measured it or the timing model predicted it.

None always means that a metric is unknown, which differs from zero. The field names of these classes are
serialized in visualize_data.bin and in the JSON output.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# OTHER holds the events of the CANN simulator that belong to no pipe, such as instruction cache misses.
PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "OTHER")

# Every file and view of predicted metrics carries this label.
PREDICTED_LABEL = "predicted by ascendsim"

# `core` indexes Kernel.cores, `pipe` indexes PIPES, and `line` indexes Kernel.lines. Times are cycles since the launch.
EVENT_DTYPE = np.dtype([("core", "<u2"), ("pipe", "u1"), ("line", "<u4"), ("start", "<f8"), ("end", "<f8")])


@dataclass
class Core:
    """The metrics of one cube or vector core for one block."""

    block: int
    kind: str  # the core type: "cube" or "vector"
    sub_block: int = 0  # 0 or 1 for the vector cores of a mixed kernel, otherwise 0
    cycles: float | None = None
    busy: dict[str, float] = field(default_factory=dict)  # busy cycles, by the names in PIPES
    read_bytes: int | None = None  # from global memory
    written_bytes: int | None = None
    l2_hits: int | None = None
    l2_misses: int | None = None
    operations: float | None = None  # element operations; a multiply-add counts as two
    bank_conflict_cycles: float | None = None
    copies: int | None = None  # the number of instructions on MTE2 and MTE3
    simt_instructions: int | None = None
    simt_per_cycle: float | None = None
    # Some files contain only the following metrics. Otherwise they are derived from those above.
    duration_us: float | None = None
    bytes: float | None = None
    l2_hit_rate: float | None = None  # in percent

    def __post_init__(self) -> None:
        if self.bytes is None and self.read_bytes is not None and self.written_bytes is not None:
            self.bytes = self.read_bytes + self.written_bytes
        if self.l2_hit_rate is None and self.l2_hits is not None and self.l2_misses is not None:
            self.l2_hit_rate = 100 * self.l2_hits / max(self.l2_hits + self.l2_misses, 1)

    @property
    def name(self) -> str:
        return f"{self.kind}{self.sub_block}"

    @property
    def compute_pipe(self) -> str:
        return "M" if self.kind == "cube" else "V"


@dataclass
class Line:
    """One instruction at one source line, summed over all cores. `cycles` includes the three wasted cycle counts."""

    file: str
    line: int
    instruction: str
    pipe: str
    calls: int = 0
    cycles: float = 0
    bytes: int = 0
    bank_conflict_cycles: float = 0
    small_copy_cycles: float = 0
    misaligned_cycles: float = 0
    waits: bool = False  # the instruction waits for another pipe or core, so its cycles are not busy time

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""


@dataclass(eq=False)
class Timeline:
    """The start and end of each executed instruction."""

    events: NDArray[np.void]  # records of EVENT_DTYPE, in any order
    truncated: bool = False  # only the earliest instructions are recorded; the kernel's totals still include all

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Timeline):
            return NotImplemented
        return self.truncated == other.truncated and np.array_equal(self.events, other.events)


@dataclass
class Roof:
    """A kernel's point on one roofline, which the peak rate of `unit` and the bandwidth of `memory` define."""

    unit: str
    memory: str
    peak_tops: float
    bandwidth_tbps: float
    intensity: float  # operations per byte
    tops: float

    @property
    def limit_tops(self) -> float:
        return min(self.peak_tops, self.bandwidth_tbps * self.intensity)

    @property
    def efficiency(self) -> float:
        """The achieved fraction of `limit_tops`."""
        return self.tops / self.limit_tops if self.limit_tops else 0


@dataclass
class Kernel:
    """The profile of one launch."""

    name: str
    soc: str | None = None
    op_type: str | None = None  # "vector", "cube" or "mix"
    blocks: int | None = None
    frequency_mhz: float | None = None
    duration_us: float | None = None
    cores: list[Core] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    timeline: Timeline | None = None
    predicted: bool = False  # the metrics come from a model or a simulator, not from a chip
    # A whole-model profile has no `cores`, only the mean over the cores of each type.
    mean_cores: list[Core] = field(default_factory=list)
    roofs: list[Roof] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # source text, by the file names in `lines`
    notes: list[str] = field(default_factory=list)  # msprof's advice, and warnings from the readers
    local: bool = field(default=True, compare=False)  # not read from a file, so its paths belong to this machine

    def __post_init__(self) -> None:
        for core in (*self.cores, *self.mean_cores):
            if core.duration_us is None and core.cycles is not None and self.frequency_mhz:
                core.duration_us = core.cycles / self.frequency_mhz

    @property
    def mix_block_count(self) -> int | None:
        """The number of vector cores of a mixed kernel, or None for other kernels."""
        return sum(1 for core in self.cores if core.kind == "vector") if self.op_type == "mix" else None


class KernelCollection(Protocol):
    """The part of a `Profile` that the summary and the report read. `Profile` itself depends on the report."""

    @property
    def kernels(self) -> list[Kernel]:
        """The launches, in launch order."""
