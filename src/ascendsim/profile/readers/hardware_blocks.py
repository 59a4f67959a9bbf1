"""Reads the blocks of visualize_data.bin that `msprof op` writes on a chip, in the formats of 2024 and later.

The field names of the structs are msprof's JSON keys.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from ascendsim.profile.container import BlockReader, BlockType
from ascendsim.profile.input_files import decode_json
from ascendsim.profile.metrics import RawMetric, parse_count, parse_identifier, parse_number, round_scaled, sum_metrics
from ascendsim.profile.model import PREDICTED_LABEL, Core, Kernel, Roof
from ascendsim.profile.readers import occupancy
from ascendsim.profile.readers.merge import add_core_details, create_core, fill_missing, merge_cores
from ascendsim.support.errors import InputError

REQUEST_BYTES = 128
PIPE_ROWS = {"MTE1": "MTE1", "MTE2": "MTE2", "MTE3": "MTE3", "FIXP": "FIX", "Scalar": "S"}
_MIXED_CORE_NAMES = ("cube0", "vector0", "vector1")
_TABLE_NAME_PATTERN = re.compile(r"(GM|HBM|Pipe|Cache)(?: (Cube|Vector)(?: Core(\d))?)?")
_CANDIDATE_FREQUENCIES_MHZ = range(800, 2001, 50)


class _Row(Struct):
    value: list[RawMetric]
    name: str = ""


class _Durations(Struct):
    row: list[_Row] = []


class _LegacyDurations(Struct):
    block_id: RawMetric
    duration: list[RawMetric]


class _BaseBlock(Struct):
    name: str = ""
    soc: str | None = None
    op_type: str | None = None
    block_dim: RawMetric = None
    duration: RawMetric = None
    cur_freq: RawMetric = None
    advice: list[str] | str | None = None
    block_detail: _Durations | list[_LegacyDurations] | None = None
    mix_block_detail: _Durations | list[_LegacyDurations] | None = None


class _UnitCycles(Struct):
    cycle: RawMetric = None
    total_cycles: RawMetric = None


class _CacheCounters(Struct):
    hit: RawMetric = None
    miss: RawMetric = None


class _MemoryGraph(Struct):
    core_no: RawMetric
    advice: list[str] = []
    Cube: _UnitCycles | None = None
    Vector: _UnitCycles | None = None
    Vector1: _UnitCycles | None = None
    L2cache: _CacheCounters | None = None


class _MemoryGraphBlock(Struct):
    core_memory_map: list[_MemoryGraph]


class _Table(Struct):
    table_name: str
    row: list[_Row] = []


class _TableGroup(Struct):
    block_id: RawMetric
    table_detail: list[_Table] = []
    advice: list[str] = []


class _MemoryTablesBlock(Struct):
    table_per_block: list[_TableGroup]


class _Counter(Struct):
    block_id: RawMetric
    block_type: str = ""
    name: str = ""
    value: RawMetric = None
    origin_value: RawMetric = None


class _CounterBlock(Struct):
    subblock_detail: list[_Counter]


class _Roof(Struct):
    bw: RawMetric
    bw_name: str
    computility: RawMetric
    point: tuple[RawMetric, RawMetric]


class _RooflineChart(Struct):
    title: str
    rooflines: list[_Roof]


class _RooflineBlock(Struct):
    multiple_rooflines: list[_RooflineChart]
    advice: str = ""


def _get_core_type(kernel: Kernel) -> str:
    """Return the core type of a kernel that is not mixed."""
    return "cube" if (kernel.op_type or "").lower() in ("cube", "aic", "aicore") else "vector"


def _parse_base_block(data: bytes) -> Kernel:
    """Return the kernel's attributes, and the duration of each core."""
    base: _BaseBlock = decode_json(data, _BaseBlock)
    kernel = Kernel(base.name, base.soc or None, base.op_type or None, parse_count(base.block_dim, "block_dim"))
    kernel.duration_us = parse_number(base.duration, "duration")
    kernel.frequency_mhz = parse_number(base.cur_freq, "cur_freq") or None
    kernel.predicted = PREDICTED_LABEL in (base.advice or ())
    is_mixed = kernel.op_type == "mix"
    detail = (base.mix_block_detail if is_mixed else None) or base.block_detail or []
    if isinstance(detail, list):
        rows = [[row.block_id, *row.duration] for row in detail]
    else:
        rows = [row.value for row in detail.row]
    for row in rows:
        if len(row) < 2:
            raise InputError(f"a row of block durations must have at least 2 values, got {len(row)}")
        block, *times = row
        core_times = zip(_MIXED_CORE_NAMES, times, strict=False) if is_mixed else [(_get_core_type(kernel), times[-1])]
        for name, time in core_times:
            core = create_core(parse_identifier(block, "Block ID"), name)
            core.duration_us = parse_number(time, f"the duration of block {block}")
            if core.duration_us is not None:
                kernel.cores.append(core)
    return kernel


def _parse_memory_graphs(data: bytes, kernel: Kernel) -> Iterator[Core]:
    """Yield the total and compute cycles of each core, and add the block's advice to `kernel.notes`."""
    for graph in decode_json(data, _MemoryGraphBlock).core_memory_map:
        block = parse_identifier(graph.core_no, "core_no")
        kernel.notes += graph.advice
        for name, unit in zip(_MIXED_CORE_NAMES, (graph.Cube, graph.Vector, graph.Vector1), strict=True):
            if unit and (kernel.op_type in ("mix", None) or name == f"{_get_core_type(kernel)}0"):
                core = create_core(block, name)
                core.cycles = parse_number(unit.total_cycles, "total_cycles")
                if (busy_cycles := parse_number(unit.cycle, "cycle")) is not None:
                    core.busy[core.compute_pipe] = busy_cycles
                if core.cycles is not None:
                    yield core


def _apply_table(core: Core, category: str, table: _Table, is_mixed: bool) -> None:
    """Copy the metrics of `table` to `core`. `category` is "Pipe", "Cache", "GM" or "HBM"."""
    rows = {row.name: row.value for row in table.row}

    def get_cell(name: str, column: int) -> int | None:
        values = rows.get(name, [])
        return parse_count(values[column], f"{name} in table {table.table_name}") if column < len(values) else None

    if category == "Pipe":
        core.busy = {pipe: cycles for name, pipe in PIPE_ROWS.items() if (cycles := get_cell(name, 1)) is not None}
        core.copies = round_scaled(sum_metrics(get_cell("MTE2", 0), get_cell("MTE3", 0)))
    elif category != "Cache":
        core.read_bytes = round_scaled(get_cell("Read Main Memory", 0), REQUEST_BYTES)
        core.written_bytes = round_scaled(get_cell("Write Main Memory", 0), REQUEST_BYTES)
    elif not is_mixed:  # the three cores of a mixed block share one cache counter
        core.l2_hits = get_cell("L2 Cache Total", 0)
        core.l2_misses = get_cell("L2 Cache Total", 1)


def _parse_memory_tables(data: bytes, kernel: Kernel) -> Iterator[Core]:
    """Yield a partial core for each table, and add the block's advice to `kernel.notes`."""
    is_mixed = kernel.op_type == "mix"
    for group in decode_json(data, _MemoryTablesBlock).table_per_block:
        kernel.notes += group.advice
        for table in group.table_detail:
            if match := _TABLE_NAME_PATTERN.fullmatch(table.table_name):
                category, core_type, sub_block = match.groups()
                if core_type or not is_mixed:
                    name = (core_type or _get_core_type(kernel)) + (sub_block or "")
                    core = create_core(parse_identifier(group.block_id, "block_id"), name)
                    _apply_table(core, category, table, is_mixed)
                    yield core


def _parse_cache_counters(data: bytes, kernel: Kernel) -> Iterator[Core]:
    """Yield the L2 counters of the memory graph, for files that have no memory tables."""
    if kernel.op_type == "mix":
        return
    for graph in decode_json(data, _MemoryGraphBlock).core_memory_map:
        if graph.L2cache:
            hits = parse_count(graph.L2cache.hit, "hit")
            misses = parse_count(graph.L2cache.miss, "miss")
            yield Core(
                parse_identifier(graph.core_no, "core_no"), _get_core_type(kernel), l2_hits=hits, l2_misses=misses
            )


def _parse_active_cycles(data: bytes, kernel: Kernel) -> Iterator[Core]:
    """Yield the busy cycles of each core's compute pipe."""
    for counter in decode_json(data, _CounterBlock).subblock_detail:
        if re.fullmatch(r"ALL_ACTIVE|(Cube|Vector) All Active\d?", counter.name):
            block = parse_identifier(counter.block_id, "block_id")
            core = create_core(block, counter.block_type or _get_core_type(kernel))
            if (busy_cycles := parse_number(counter.origin_value, counter.name)) is not None:
                core.busy[core.compute_pipe] = busy_cycles
                yield core


def _parse_bank_conflicts(data: bytes, kernel: Kernel) -> Iterator[Core]:
    """Yield the sum of the bank conflict and bank group conflict cycles of each core."""
    cycles_by_core: dict[tuple[int, str], float | None] = {}
    for counter in decode_json(data, _CounterBlock).subblock_detail:
        if counter.name in ("Vector Bank Conflict Block", "Vector Bank Group Conflict Block"):
            key = parse_identifier(counter.block_id, "block_id"), counter.block_type or _get_core_type(kernel)
            cycles_by_core[key] = sum_metrics(cycles_by_core.get(key, 0), parse_number(counter.value, counter.name))
    for key, cycles in cycles_by_core.items():
        yield dataclasses.replace(create_core(*key), bank_conflict_cycles=cycles)


def _add_roofs(data: bytes, kernel: Kernel) -> None:
    """Add the roofs and the advice of the roofline block to `kernel`. A roof with a missing value is skipped."""
    block: _RooflineBlock = decode_json(data, _RooflineBlock)
    kernel.notes.append(block.advice)
    for chart in block.multiple_rooflines:
        unit = next((unit for unit in ("cube", "vector") if unit in chart.title.lower()), "all")
        for roof in chart.rooflines:
            values = [parse_number(value, roof.bw_name) or 0 for value in (roof.computility, roof.bw, *roof.point)]
            if all(values):
                kernel.roofs.append(Roof(unit, roof.bw_name, *values))


# If several parsers give the same metric, the earliest takes precedence.
_CORE_PARSERS: list[tuple[BlockType, Callable[[bytes, Kernel], Iterator[Core]]]] = [
    (BlockType.MEMORY_GRAPH, _parse_memory_graphs),
    (BlockType.MEMORY_TABLES, _parse_memory_tables),
    (BlockType.MEMORY_GRAPH, _parse_cache_counters),
    (BlockType.COMPUTE_CHART, _parse_active_cycles),
    (BlockType.COMPUTE_TABLE, _parse_bank_conflicts),
]


def infer_frequency_mhz(cores: list[Core]) -> float | None:
    """Infer the frequency for a file that does not state it. Return None if it is ambiguous."""
    samples = [(core.duration_us, core.cycles) for core in cores if core.duration_us]
    if complete_samples := [(time_us, cycles) for time_us, cycles in samples if cycles]:
        time_us, cycles = max(complete_samples)
        return round(cycles / time_us) or None

    # The oldest files have only durations. Each is an integer cycle count divided by the frequency, as a float32.
    def is_integral(cycles: float) -> bool:
        return abs(cycles - round(cycles)) <= cycles * 2.0**-23

    matches = [
        frequency
        for frequency in _CANDIDATE_FREQUENCIES_MHZ
        if all(is_integral(time_us * frequency) for time_us, _ in samples)
    ]
    return matches[0] if len(matches) == 1 and len(samples) >= 4 else None


def read_kernel(reader: BlockReader) -> Kernel:
    """Merge all hardware blocks into one kernel. The occupancy block, if present, determines the list of cores."""
    kernel = Kernel("")
    if BlockType.BASE in reader:
        with reader.open_block(BlockType.BASE) as data:
            kernel = _parse_base_block(data)
    partial_cores = [kernel.cores]
    occupancy_cores: list[Core] = []
    if BlockType.OCCUPANCY in reader:
        with reader.open_block(BlockType.OCCUPANCY) as data:
            occupancy_kernel = occupancy.read_kernel(data)
        occupancy_cores = occupancy_kernel.cores
        kernel = fill_missing(kernel, occupancy_kernel)
    for block_type, parse_cores in _CORE_PARSERS:
        if block_type in reader:
            with reader.open_block(block_type) as data:
                partial_cores.append(list(parse_cores(data, kernel)))
    if BlockType.ROOFLINE in reader:
        with reader.open_block(BlockType.ROOFLINE) as data:
            _add_roofs(data, kernel)
    cores = merge_cores(partial_cores)
    kernel.frequency_mhz = kernel.frequency_mhz or infer_frequency_mhz(cores)
    for core in cores:
        if core.cycles is None:
            core.cycles = round_scaled(core.duration_us, kernel.frequency_mhz)
    notes = [note for note in dict.fromkeys(kernel.notes) if note and note != PREDICTED_LABEL]
    return dataclasses.replace(kernel, cores=add_core_details(occupancy_cores, cores), notes=notes)
