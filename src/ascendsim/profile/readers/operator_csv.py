"""Reads the CSV files of `msprof op`: OpBasicInfo, and the files that have one row per core."""

import dataclasses
import re

from ascendsim.profile.input_files import prefix_errors, prefix_errors_with_path
from ascendsim.profile.metrics import parse_identifier, round_scaled, sum_metrics
from ascendsim.profile.model import PREDICTED_LABEL, Core, Kernel
from ascendsim.profile.readers.csv_table import CsvRow, CsvTable
from ascendsim.profile.readers.hardware_blocks import infer_frequency_mhz
from ascendsim.profile.readers.merge import create_core, get_core_key, merge_cores
from ascendsim.support.errors import InputError

FILE_NAME_PATTERN = re.compile(
    r"(OpBasicInfo|PipeUtilization|ArithmeticUtilization|L2Cache|Memory|MemoryL0|MemoryUB|ResourceConflictRatio)"
    r"(_\d+)?\.csv",
    re.IGNORECASE,
)
COLUMN_PREFIXES = {"cube": "aic", "vector": "aiv"}
PIPE_COLUMNS = {
    "cube": {"M": "cube", "S": "scalar", "MTE1": "mte1", "MTE2": "mte2", "MTE3": "mte3", "FIX": "fixpipe"},
    "vector": {"V": "vec", "S": "scalar", "MTE2": "mte2", "MTE3": "mte3"},
}


def _parse_core(row: CsvRow) -> Core:
    """Parse a row of a per-core file. Metrics whose columns are in other files remain None."""
    with prefix_errors(f"line {row.line_number}"):
        core = create_core(parse_identifier(row.get_text("block_id"), "block_id"), row.get_text("sub_block_id"))
    prefix = COLUMN_PREFIXES[core.kind]

    def get_metric(name: str) -> float | None:
        return row.get_number(f"{prefix}_{name}")

    def count_cache_accesses(outcome: str) -> int | None:
        counters = (get_metric(f"{port}_cache_{outcome}") for port in ("write", "r0_read", "r1_read"))
        return round_scaled(sum_metrics(*counters))

    core.cycles = get_metric("total_cycles")
    core.duration_us = get_metric("time(us)")
    # Use the time columns: the ratio columns are relative to the core's time in some files and to the task's in others.
    frequency_mhz = core.cycles / core.duration_us if core.cycles and core.duration_us else None
    for pipe, column in PIPE_COLUMNS[core.kind].items():
        if (cycles := round_scaled(get_metric(f"{column}_time(us)"), frequency_mhz)) is not None:
            core.busy[pipe] = cycles
    core.read_bytes = round_scaled(row.get_number("read_main_memory_datas(KB)"), 1024)
    core.written_bytes = round_scaled(row.get_number("write_main_memory_datas(KB)"), 1024)
    core.l2_hits = count_cache_accesses("hit")
    core.l2_misses = count_cache_accesses("miss_allocate")
    core.l2_hit_rate = get_metric("total_hit_rate(%)")
    core.operations = get_metric("cube_fops" if core.kind == "cube" else "vec_fops")
    core.copies = round_scaled(sum_metrics(get_metric("mte2_instructions"), get_metric("mte3_instructions")))
    conflicts = sum_metrics(get_metric("vec_bankgroup_cflt_ratio"), get_metric("vec_bank_cflt_ratio"))
    core.bank_conflict_cycles = round_scaled(
        get_metric("vec_total_cflt_ratio") if conflicts is None else conflicts, core.cycles
    )
    return core


def _parse_cores(table: CsvTable, rows: list[CsvRow]) -> list[Core]:
    table.require_column("sub_block_id")
    table.require_column("aic_total_cycles", "aiv_total_cycles")
    cores: dict[tuple[int, str], Core] = {}
    for row in rows:
        core = _parse_core(row)
        if cores.setdefault(get_core_key(core), core) is not core:
            raise InputError(f"line {row.line_number}: duplicate row for block {core.block}, {core.name}")
    return list(cores.values())


def _parse_basic_info(table: CsvTable, rows: list[CsvRow]) -> Kernel:
    table.require_column("Op Name")
    table.require_column("Task Duration(us)")
    row, *extra_rows = rows
    if extra_rows:
        raise InputError(f"line {extra_rows[0].line_number}: expected 1 kernel in this file, got {len(rows)}")
    return Kernel(
        name=row.get_text("Op Name"),
        soc=row.get_optional_text("SoC"),
        op_type=(row.get_optional_text("Op Type") or "").lower() or None,
        blocks=round_scaled(row.get_number("Block Dim")),
        frequency_mhz=row.get_number("Current Freq") or None,
        duration_us=row.get_number("Task Duration(us)"),
    )


def read_kernel(tables: list[CsvTable]) -> Kernel:
    """Merge the `tables` of one launch. All per-core tables must list the same cores."""
    kernel = Kernel("")
    predicted = False
    parts: list[tuple[CsvTable, list[Core]]] = []
    for table in tables:
        with prefix_errors_with_path(table.path):
            rows = list(table.iterate_rows())
            predicted |= rows[0].get_text("Origin") == PREDICTED_LABEL
            if table.has_column("block_id"):
                parts.append((table, _parse_cores(table, rows)))
            else:
                kernel = _parse_basic_info(table, rows)
    cores = merge_cores([part for _, part in parts])
    for table, part in parts:
        if missing := {get_core_key(core) for core in cores} - {get_core_key(core) for core in part}:
            block, name = min(missing)
            with prefix_errors_with_path(table.path):
                raise InputError(f"truncated: no row for block {block}, {name}, which the other CSV files contain")
    if 0 < (listed_count := len({core.block for core in cores})) < (kernel.blocks or 0):
        kernel.notes.append(f"the files list only {listed_count} of {kernel.blocks} blocks; they may be truncated")
    core_types = {core.kind for core in cores}
    kernel.op_type = kernel.op_type or ("mix" if len(core_types) > 1 else min(core_types, default=None))
    frequency_mhz = kernel.frequency_mhz or infer_frequency_mhz(cores)
    return dataclasses.replace(kernel, cores=cores, frequency_mhz=frequency_mhz, predicted=predicted)
