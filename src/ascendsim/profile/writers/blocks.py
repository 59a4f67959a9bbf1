"""Renders the blocks of visualize_data.bin that MindStudio Insight displays, in the current format."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ascendsim import chips
from ascendsim.profile import roofline
from ascendsim.profile.advice import advise
from ascendsim.profile.container import BlockType, pack_block
from ascendsim.profile.metrics import compute_bandwidth, compute_ratio, format_metric, round_scaled, sum_metrics
from ascendsim.profile.model import PREDICTED_LABEL, Core, Kernel, Line
from ascendsim.profile.readers.hardware_blocks import PIPE_ROWS, REQUEST_BYTES
from ascendsim.profile.readers.simulator import TRACE_PIPE_NAMES

type Json = dict[str, Any]

_UNIT_NAMES = {"cube0": "Cube", "vector0": "Vector", "vector1": "Vector1"}
# Insight's identifiers of the memory paths for reads and for writes: of a whole block, and between L2 and each core.
_BLOCK_PATH_IDS = (0, 1)
_CORE_PATH_IDS = {"cube0": (2, 10), "vector0": (12, 13), "vector1": (16, 17)}
# Insight's codes for the unit of a counter.
_COUNT_UNIT = 1
_PERCENT_UNIT = 3
# Insight's codes for the type of a column.
_INTEGER_COLUMN = 1
_STRING_COLUMN = 3
_ALL_CORES = ["all cores"]


def _get_origin_labels(kernel: Kernel) -> list[str]:
    return [PREDICTED_LABEL] if kernel.predicted else []


def _group_by_block(kernel: Kernel) -> dict[int, list[Core]]:
    cores_by_block: dict[int, list[Core]] = {}
    for core in kernel.cores:
        cores_by_block.setdefault(core.block, []).append(core)
    return cores_by_block


def _get_compute_cycles(core: Core) -> float | None:
    return core.busy.get(core.compute_pipe)


def _count_requests(size_bytes: float | None) -> int | None:
    return round_scaled(size_bytes, 1 / REQUEST_BYTES)


def _build_base_block(kernel: Kernel) -> Json:
    is_mixed = kernel.op_type == "mix"
    rows = []
    for block, cores in _group_by_block(kernel).items():
        times = {core.name: format_metric(core.duration_us) for core in cores}
        values = [times.get(name, "NA") for name in _UNIT_NAMES] if is_mixed else [cores[0].kind, times[cores[0].name]]
        rows.append({"value": [str(block), *values]})
    headers = [f"{name.title()} Duration (μs)" for name in _UNIT_NAMES] if is_mixed else ["Core Type", "Duration (μs)"]
    table = {"head_name": ["Block ID", *headers], "size": [len(rows) + 1, len(headers) + 1], "row": rows}
    frequency = format_metric(round_scaled(kernel.frequency_mhz))
    return {
        "name": kernel.name,
        "soc": kernel.soc or "",
        "op_type": kernel.op_type or "",
        "block_dim": format_metric(kernel.blocks),
        "mix_block_dim": str(kernel.mix_block_count or ""),
        "duration": kernel.duration_us or 0,
        "cur_freq": frequency,
        "rated_freq": frequency,
        "device_id": "0",
        "pid": "".join(_get_origin_labels(kernel)),  # the only free-text field in Insight's first panel
        "advice": _get_origin_labels(kernel),
        "mix_block_detail" if is_mixed else "block_detail": table,
    }


def _build_counter(kernel: Kernel, core: Core, name: str, unit: int, value: float | str) -> Json:
    block_type = core.name if kernel.op_type == "mix" else core.kind
    return {"block_id": str(core.block), "block_type": block_type, "name": name, "unit": unit, "value": value}


def _build_compute_chart(kernel: Kernel) -> Json:
    rows = []
    for core in kernel.cores:
        compute_cycles = _get_compute_cycles(core)
        if (percentage := compute_ratio(compute_cycles, core.cycles, 100)) is not None:
            suffix = core.sub_block if kernel.op_type == "mix" and core.kind == "vector" else ""
            name = f"{core.kind.title()} All Active{suffix}"
            counter = _build_counter(kernel, core, name, _PERCENT_UNIT, round(percentage, 2))
            rows.append(counter | {"origin_value": compute_cycles})
    return {"advice": _get_origin_labels(kernel), "subblock_detail": rows}


def _build_compute_table(kernel: Kernel) -> Json:
    rows = []
    for core in kernel.cores:
        counters = {"Operations": core.operations}
        if core.kind == "vector":
            counters["Bank Conflict Block"] = core.bank_conflict_cycles
        for name, value in counters.items():
            if value is not None:
                rows.append(_build_counter(kernel, core, f"{core.kind.title()} {name}", _COUNT_UNIT, str(round(value))))
    return {"advice": _get_origin_labels(kernel), "subblock_detail": rows}


def _format_cache_counters(cores: Sequence[Core]) -> list[str]:
    """Return the L2 hits, misses, accesses and hit rate of all `cores`."""
    hits = sum_metrics(*(core.l2_hits for core in cores))
    misses = sum_metrics(*(core.l2_misses for core in cores))
    accesses = sum_metrics(hits, misses)
    return [format_metric(value) for value in (hits, misses, accesses, compute_ratio(hits, accesses, 100))]


def _build_memory_paths(
    path_ids: tuple[int, int], read_bytes: float | None, written_bytes: float | None, time_us: float | None
) -> list[Json]:
    """Return the entries for a read path and a write path. A path with unknown traffic is omitted."""
    return [
        {
            "memory_path": path_id,
            "request": _count_requests(size_bytes),
            "bandwidth": format_metric(compute_bandwidth(size_bytes, time_us)),
            "peak_ratio": "NA",
            "display": 1,
        }
        for path_id, size_bytes in zip(path_ids, (read_bytes, written_bytes), strict=True)
        if size_bytes is not None
    ]


def _build_memory_graph(kernel: Kernel) -> Json:
    chip = roofline.find_chip(kernel) or chips.get()
    graphs = []
    for block, cores in _group_by_block(kernel).items():
        time_us = max(core.duration_us or 0 for core in cores)
        read_bytes = sum_metrics(*(core.read_bytes for core in cores))
        written_bytes = sum_metrics(*(core.written_bytes for core in cores))
        paths = _build_memory_paths(_BLOCK_PATH_IDS, read_bytes, written_bytes, time_us)
        graph: Json = {
            "core_no": str(block),
            "op_type": kernel.op_type or "",
            "soc": chip.architecture.headers.profiler_soc,
            "advice": _get_origin_labels(kernel),
        }
        for core in cores:
            if core.name not in _UNIT_NAMES:
                continue
            paths += _build_memory_paths(
                _CORE_PATH_IDS[core.name], core.read_bytes, core.written_bytes, core.duration_us
            )
            compute_cycles = _get_compute_cycles(core)
            if (percentage := compute_ratio(compute_cycles, core.cycles, 100)) is not None:
                graph[_UNIT_NAMES[core.name]] = {
                    "cycle": round_scaled(compute_cycles),
                    "total_cycles": round_scaled(core.cycles),
                    "ratio": percentage,
                }
        cache = dict(zip(("hit", "miss", "total_request", "hit_ratio"), _format_cache_counters(cores), strict=True))
        graphs.append(graph | {"L2cache": cache, "memory_unit": paths})
    return {"core_memory_map": graphs}


def _build_table(name: str, headers: list[str], rows: dict[str, list[str]]) -> Json:
    entries = [{"name": row_name, "value": values} for row_name, values in rows.items()]
    return {"table_name": name, "header_name": ["", *headers], "size": [len(rows), len(headers)], "row": entries}


def _build_core_tables(core: Core, is_mixed: bool) -> Iterator[Json]:
    suffix = ""
    if is_mixed:
        suffix = " Cube" if core.kind == "cube" else f" Vector Core{core.sub_block}"
    traffic_rows = {
        name: [format_metric(_count_requests(size)), format_metric(compute_bandwidth(size, core.duration_us))]
        for name, size in (("Read Main Memory", core.read_bytes), ("Write Main Memory", core.written_bytes))
    }
    yield _build_table(f"GM{suffix}", ["requests", "throughput(GB/s)"], traffic_rows)
    pipe_rows = {}
    for name, pipe in PIPE_ROWS.items():
        cycles = core.busy.get(pipe)
        percentage = compute_ratio(cycles, core.cycles, 100)
        pipe_rows[name] = ["NA", format_metric(round_scaled(cycles)), "NA", format_metric(percentage)]
    yield _build_table(f"Pipe{suffix}", ["instructions", "cycle", "wait cycles", "active rate(%)"], pipe_rows)


def _build_memory_tables(kernel: Kernel) -> Json:
    entries = []
    for block, cores in _group_by_block(kernel).items():
        cache_rows = {"L2 Cache Total": _format_cache_counters(cores)}
        tables = [_build_table("Cache", ["hit", "miss", "total", "hit rate(%)"], cache_rows)]
        for core in cores:
            tables += _build_core_tables(core, kernel.op_type == "mix")
        entries.append(
            {
                "block_id": str(block),
                "table_op_type": kernel.op_type or "",
                "advice": _get_origin_labels(kernel),
                "table_detail": tables,
            }
        )
    return {"table_per_block": entries}


def _build_sub_core(core: Core) -> Json:
    entry: Json = {
        "subcore_type": core.kind,
        "subcore_id": str(core.sub_block),
        "cycles": format_metric(round_scaled(core.cycles)),
        "throughput": format_metric(round_scaled(core.bytes)),
        "L2cache_hit_rate": format_metric(core.l2_hit_rate),
    }
    if core.simt_instructions is not None:
        entry["simt_vf_instructions"] = {
            "instructions": core.simt_instructions,
            "instruction_per_cycle": core.simt_per_cycle or 0,
        }
    return entry


def _build_occupancy(kernel: Kernel) -> Json:
    items = [*_get_origin_labels(kernel), *(f"{advice.message} ({advice.speedup:.2f}x)" for advice in advise(kernel))]
    return {
        "soc": kernel.soc or "",
        "op_type": kernel.op_type or "",
        "advice": "".join(f"\t{index}) {item}.\n" for index, item in enumerate(items, 1)),
        "op_detail": [
            {"core_id": block, "core_detail": [*map(_build_sub_core, cores)]}
            for block, cores in _group_by_block(kernel).items()
        ],
    }


def _build_roofline(kernel: Kernel) -> Json:
    roofs = [
        {
            "bw": roof.bandwidth_tbps,
            "bw_name": roof.memory,
            "computility": roof.peak_tops,
            "computility_name": roof.unit.title(),
            "point": [roof.intensity, roof.tops],
            "ratio": format_metric(float(roof.efficiency)),
        }
        for roof in roofline.get_roofs(kernel)
    ]
    charts = [{"title": "HBM/L2", "rooflines": roofs}] if roofs else []
    return {"advice": "".join(_get_origin_labels(kernel)), "multiple_rooflines": charts}


def _sum_line_costs(lines: Sequence[Line]) -> Json:
    return {
        "Cycles": [round(sum(line.cycles for line in lines))],
        "Instructions Executed": [sum(line.calls for line in lines)],
    }


def _build_hot_lines(kernel: Kernel) -> Json:
    lines_by_file: dict[str, dict[int, list[Line]]] = {name: {} for name in kernel.sources}
    for line in kernel.lines:
        if line.file in lines_by_file:
            lines_by_file[line.file].setdefault(line.line, []).append(line)
    files = []
    for name, lines in lines_by_file.items():
        rows = [{"Line": number, "Address Range": []} | _sum_line_costs(lines[number]) for number in sorted(lines)]
        files.append({"Source": name, "Lines": rows})
    column_types = dict.fromkeys(("Line", "Cycles", "Instructions Executed"), _INTEGER_COLUMN)
    return {"Cores": _ALL_CORES, "Files Dtype": {"Lines": column_types}, "Files": files}


def _build_hot_instructions(kernel: Kernel) -> Json:
    suffix = " (predicted)" if kernel.predicted else ""
    rows = [
        {
            "Address": hex(4 * index),
            "AscendC Inner Code": line.location,
            "Source": line.instruction + suffix,
            "Pipe": TRACE_PIPE_NAMES.get(line.pipe, line.pipe),
            **_sum_line_costs([line]),
        }
        for index, line in enumerate(kernel.lines)
    ]
    column_types = dict.fromkeys(("Address", "AscendC Inner Code", "Source", "Pipe"), _STRING_COLUMN)
    column_types |= dict.fromkeys(("Cycles", "Instructions Executed"), _INTEGER_COLUMN)
    return {"Cores": _ALL_CORES, "Instructions Dtype": {"Instructions": column_types}, "Instructions": rows}


_KERNEL_BUILDERS = {
    BlockType.BASE: _build_base_block,
    BlockType.COMPUTE_CHART: _build_compute_chart,
    BlockType.COMPUTE_TABLE: _build_compute_table,
    BlockType.MEMORY_GRAPH: _build_memory_graph,
    BlockType.MEMORY_TABLES: _build_memory_tables,
    BlockType.OCCUPANCY: _build_occupancy,
    BlockType.ROOFLINE: _build_roofline,
}
_LINE_BUILDERS = {BlockType.LINES: _build_hot_lines, BlockType.INSTRUCTIONS: _build_hot_instructions}


def render_blocks(kernel: Kernel, trace: bytes) -> Iterator[bytes]:
    """Yield the encoded blocks. Empty blocks are omitted, because Insight rejects a file that has one."""
    builders = _KERNEL_BUILDERS | _LINE_BUILDERS if kernel.lines else _KERNEL_BUILDERS
    for block_type, build_block in builders.items():
        text = json.dumps(build_block(kernel), ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        yield pack_block(block_type, text.encode())
    for path, text in kernel.sources.items():
        if text:
            yield pack_block(BlockType.SOURCE, text.encode(), path)
    if trace:
        yield pack_block(BlockType.TRACE, trace)
