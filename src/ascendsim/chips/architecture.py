"""The facts that all chips of one NPU architecture share. Each architecture is a file in `families/`.

Pipes, memories and positions are given by their names in Ascend C. `isa.topology` converts them to enumerations.
"""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendsim.chips.arena import ArenaLayout, compute_arena_layout
from ascendsim.support import cache
from ascendsim.support.errors import InputError

DEFAULT_VERSION = 2201
# For each local memory, the attribute of `Chip` that holds its size.
SIZE_ATTRIBUTES = {
    "UB": "ub_bytes",
    "L1": "l1_bytes",
    "L0A": "l0a_bytes",
    "L0B": "l0b_bytes",
    "L0C": "l0c_bytes",
    "BIAS": "bias_bytes",
    "FIXBUF": "fixpipe_bytes",
}
_DIRECTORY = Path(__file__).parent / "families"

# The sections are plain classes: creating a dataclass for each would add several milliseconds to every start.


class _Section:
    """A read-only table of an architecture's file. Its keys are the annotations of the subclass."""

    def __init__(self, **values: object) -> None:
        section = type(self)
        declared = section.__annotations__.keys()
        missing = [key for key in declared if key not in values and not hasattr(section, key)]
        unknown = sorted(values.keys() - declared)
        if missing or unknown:
            raise ValueError(f"{section.__name__} has missing keys {missing} and unknown keys {unknown}")
        vars(self).update(values)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__}.{name} is read-only")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class CompilerSettings(_Section):
    """How CANN's compiler identifies the architecture."""

    target: str  # the value of --npu-arch
    device_macros: Sequence[str]  # defined for every core type, as NAME or NAME=VALUE
    has_simt: bool
    has_vector_registers: bool


class SourceFilters(_Section):
    """Regular expressions that match the source files of other architectures."""

    excluded_path_pattern: str  # searched for in a path relative to an operator's directory
    unsupported_include_pattern: str  # searched for in the name of a missing header


class Series(_Section):
    """A product line, under the name that operator definitions and build files use."""

    name: str
    product: str
    short_soc_version: str
    default_part: str
    mesh_size: int | None = None  # chips in one server's full HCCS mesh; None if all chips are on an HCCS switch


class CoreType(_Section):
    """The vector core (AIV) or the cube core (AIC)."""

    macros: Sequence[str]  # defined only in code for this core type
    pipes: Sequence[str]
    memories: Sequence[str]  # local memories, in their order in the arena
    auto_sync_pairs: Sequence[Sequence[str]]  # pairs of pipes that the compiler's auto-sync orders, in both directions


class Routes(_Section):
    """The data paths between memories."""

    copies: Sequence[Sequence[str]]  # source memory, destination memory, pipe
    queues: Sequence[Sequence[str]]  # source, destination and buffer positions, then producer and consumer pipes


class WarningRules(_Section):
    """The cases in which a fault is a warning and not an error."""

    same_pipe_race_pipes: Sequence[str]  # a race between two instructions of one of these pipes
    same_pipe_race_memories: Sequence[str]  # a race within any one pipe, in one of these memories
    unallocated_overrun_memories: Sequence[str]  # an access past a buffer's end that reaches no other buffer
    cross_core_fill_instructions: Sequence[str]  # one call that writes the same constant from every core


class BankGeometry(_Section):
    """The banks of UB. Consecutive data blocks are in consecutive groups."""

    group_count: int
    bank_stride_bytes: int  # from an address to the same row of the next bank in its group


class Interconnect(_Section):
    """The links between chips."""

    startup_us: float  # of one collective
    efficiency: float  # the fraction of a link's bandwidth that a collective reaches
    hccs_gb_s: float  # out of one chip, over all its links
    hccs_latency_us: float
    network_gb_s: float  # between servers
    network_latency_us: float


class HeaderConstants(_Section):
    """Values that C++ code and profilers see, other than the memory sizes of `Chip`."""

    soc_version: str  # the member of platform_ascendc::SocVersion
    profiler_soc: str  # the `soc` field of a profile for MindStudio Insight
    reserved_ub_bytes: int  # TMP_UB_SIZE
    reserved_l1_bytes: int  # what TOTAL_L1_SIZE excludes
    cache_line_bytes: int
    system_workspace_bytes: int
    vector_register_bytes: int
    byte_alias_types: Sequence[str]  # element types of later architectures, which are aliases of uint8_t


@dataclass(frozen=True, eq=False, repr=False)
class Architecture:
    """One NPU architecture. Instances compare and hash by identity; `get_architecture` returns one for each version."""

    version: int  # the value of __NPU_ARCH__
    cache_key: str  # changes with any value below
    chip_defaults: Mapping[str, int]
    compiler: CompilerSettings
    sources: SourceFilters
    series: Mapping[str, Series]
    vector_core: CoreType
    cube_core: CoreType
    positions: Mapping[str, Sequence[str]]  # for each memory, the TPosition values that are in it
    routes: Routes
    warnings: WarningRules
    banks: BankGeometry
    interconnect: Interconnect
    headers: HeaderConstants

    def __repr__(self) -> str:
        return f"Architecture({self.version})"

    @property
    def local_bytes(self) -> int:
        """The total size of the local memories of the core type that has the most."""
        return max(
            sum(self.chip_defaults[SIZE_ATTRIBUTES[memory]] for memory in core_type.memories)
            for core_type in (self.vector_core, self.cube_core)
        )


def parse_architecture(text: str) -> Architecture:
    """Build an architecture from the TOML `text` of its file."""
    tables = tomllib.loads(text)
    return Architecture(
        version=tables["version"],
        cache_key=cache.compute_digest(text),
        chip_defaults=tables["chip"],
        compiler=CompilerSettings(**tables["compiler"]),
        sources=SourceFilters(**tables["sources"]),
        series={name: Series(name=name, **values) for name, values in tables["series"].items()},
        vector_core=CoreType(**tables["vector_core"]),
        cube_core=CoreType(**tables["cube_core"]),
        positions=tables["positions"],
        routes=Routes(**tables["routes"]),
        warnings=WarningRules(**tables["warnings"]),
        banks=BankGeometry(**tables["banks"]),
        interconnect=Interconnect(**tables["interconnect"]),
        headers=HeaderConstants(**tables["headers"]),
    )


def list_versions() -> list[int]:
    """Return the version of every architecture, in ascending order."""
    return sorted(int(path.stem) for path in _DIRECTORY.glob("*.toml"))


@functools.cache
def _load_architecture(version: int) -> Architecture:
    path = _DIRECTORY / f"{version}.toml"
    if not path.exists():
        raise InputError(f"the architecture version must be one of {list_versions()}, got {version!r}")
    return parse_architecture(path.read_text())


def get_architecture(version: int = DEFAULT_VERSION) -> Architecture:
    """Return the architecture whose `__NPU_ARCH__` is `version`."""
    return _load_architecture(version)


def compute_shared_arena_layout(architectures: Sequence[Architecture]) -> ArenaLayout:
    """Return one arena layout that fits all `architectures`, so that its offsets are constants in compiled code."""
    return compute_arena_layout(
        max(architecture.local_bytes for architecture in architectures),
        max(architecture.chip_defaults["l0b_bytes"] for architecture in architectures),
    )
