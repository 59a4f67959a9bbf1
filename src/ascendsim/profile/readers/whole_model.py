"""Reads kernel_details.csv and op_summary.csv, which have one row per launch of a model and no per-core metrics."""

from collections.abc import Iterator

from ascendsim.profile.metrics import round_scaled
from ascendsim.profile.model import Core, Kernel
from ascendsim.profile.readers.csv_table import CsvRow, CsvTable
from ascendsim.profile.readers.operator_csv import COLUMN_PREFIXES, PIPE_COLUMNS
from ascendsim.support.errors import InputError

_NAME_COLUMNS = ("Op Name", "Name")
_DURATION_COLUMNS = ("Task Duration(us)", "Duration(us)")
_OP_TYPES = {"AI_CORE": "cube", "AI_VECTOR_CORE": "vector", "MIX_AIC": "mix", "MIX_AIV": "mix"}


def _parse_mean_cores(row: CsvRow, block_count: int, task_type: str) -> Iterator[Core]:
    """Yield the mean core of each type. The file has mean times, but its cycles are sums over all cores."""
    mix_block_count = row.get_number("Mix Block Dim") or block_count
    core_counts = {
        "cube": mix_block_count if task_type == "MIX_AIV" else block_count,
        "vector": mix_block_count if task_type == "MIX_AIC" else block_count,
    }
    for core_type, prefix in COLUMN_PREFIXES.items():
        time_us = row.get_number("aicore_time(us)" if core_type == "cube" else "aiv_time(us)")
        cycles = row.get_number(f"{prefix}_total_cycles")
        if time_us and cycles:
            core = Core(0, core_type, cycles=cycles / core_counts[core_type], duration_us=time_us)
            for pipe, column in PIPE_COLUMNS[core_type].items():
                busy_us = row.get_number(f"{prefix}_{'mac' if pipe == 'M' else column}_time(us)")
                if busy_us is not None:
                    core.busy[pipe] = busy_us / time_us * cycles / core_counts[core_type]
            yield core


def _parse_kernel(row: CsvRow) -> Kernel:
    task_type = row.get_optional_text("Accelerator Core", "Task Type") or ""
    if not (name := row.get_text(*_NAME_COLUMNS)):
        raise InputError(f"line {row.line_number} has no kernel name; remove any row of totals or remarks")
    kernel = Kernel(name, op_type=_OP_TYPES.get(task_type, task_type.lower() or None))
    if not row.is_complete:
        kernel.notes.append(f"line {row.line_number} lacks a column, so its metrics are ambiguous and are ignored")
        return kernel
    kernel.duration_us = row.get_number(*_DURATION_COLUMNS)
    kernel.blocks = round_scaled(row.get_number("Block Dim")) or None
    if kernel.blocks:
        kernel.mean_cores = list(_parse_mean_cores(row, kernel.blocks, task_type))
    return kernel


def read_kernels(table: CsvTable) -> list[Kernel]:
    """Return one kernel per row of `table`."""
    table.require_column(*_NAME_COLUMNS)
    table.require_column(*_DURATION_COLUMNS)
    return [_parse_kernel(row) for row in table.iterate_rows(allow_short=True)]
