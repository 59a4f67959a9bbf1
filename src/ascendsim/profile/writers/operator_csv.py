"""Renders the CSV files of `msprof op`, with its columns. A missing metric is written as NA."""

import csv
import io
from collections.abc import Iterable, Iterator

from ascendsim.profile.metrics import compute_bandwidth, compute_ratio, format_metric, round_scaled
from ascendsim.profile.model import PREDICTED_LABEL, Core, Kernel
from ascendsim.profile.readers.csv_table import FORMULA_PREFIXES
from ascendsim.profile.readers.operator_csv import COLUMN_PREFIXES, PIPE_COLUMNS

type Cell = float | str | None


def _expand_columns(pattern: str, names: str) -> str:
    """Repeat the space-separated columns of `pattern` for each word of `names`, which replaces `*`."""
    return " ".join(pattern.replace("*", name) for name in names.split())


def _list_cache_columns(prefix: str) -> list[str]:
    return [
        _expand_columns(f"{prefix}_*_cache_hit {prefix}_*_cache_miss_allocate", "write r0_read r1_read"),
        _expand_columns(f"{prefix}_*_hit_rate(%)", "write read total"),
    ]


_AIC_TOTALS = "aic_time(us) aic_total_cycles"
_AIV_TOTALS = "aiv_time(us) aiv_total_cycles"
_PIPE_PATTERN = "*_time(us) *_ratio"
_COPY_PIPE_PATTERN = "*_time(us) *_ratio *_active_bw(GB/s)"
# The columns of each per-core file, as space-separated groups.
_COLUMNS = {
    "PipeUtilization": [
        _AIC_TOTALS,
        _expand_columns(_PIPE_PATTERN, "aic_cube aic_scalar aic_mte1 aic_mte2"),
        _expand_columns(_COPY_PIPE_PATTERN, "aic_mte3 aic_fixpipe"),
        "aic_icache_miss_rate",
        _AIV_TOTALS,
        _expand_columns(_PIPE_PATTERN, "aiv_vec aiv_scalar"),
        _expand_columns(_COPY_PIPE_PATTERN, "aiv_mte2 aiv_mte3"),
        "aiv_icache_miss_rate aic_mte1_active_bw(GB/s) aic_mte2_active_bw(GB/s)",
    ],
    "ArithmeticUtilization": [
        _AIC_TOTALS,
        _expand_columns("aic_cube_*", "ratio fp16_ratio int8_ratio fops"),
        _expand_columns("aic_cube_*_instr_number", "total fp int"),
        _AIV_TOTALS,
        "aiv_vec_ratio",
        _expand_columns("aiv_vec_*_ratio", "fp32 fp16 int32 int16 misc"),
        "aiv_vec_fops",
    ],
    "L2Cache": [_AIC_TOTALS, *_list_cache_columns("aic"), _AIV_TOTALS, *_list_cache_columns("aiv")],
    "Memory": [
        _AIC_TOTALS,
        _expand_columns("aic_*_read_bw(GB/s) aic_*_write_bw(GB/s)", "l1 main_mem"),
        _expand_columns("aic_*_instructions aic_*_ratio", "mte1 mte2 mte3"),
        _AIV_TOTALS,
        _expand_columns("aiv_*_bw(GB/s)", "ub_to_gm gm_to_ub main_mem_read main_mem_write"),
        _expand_columns("aiv_*_instructions aiv_*_ratio", "mte2 mte3"),
        _expand_columns("*_main_memory_datas(KB)", "read write"),
        "GM_to_L1_datas(KB) GM_to_L1_bw_usage_rate(%) L1_to_GM_datas(KB)(estimate) L1_to_GM_bw_usage_rate(%)(estimate)",
        _expand_columns("*_datas(KB) *_bw_usage_rate(%)", "L0C_to_L1 L0C_to_GM GM_to_UB UB_to_GM"),
    ],
    "MemoryL0": [
        _AIC_TOTALS,
        _expand_columns("aic_*_read_bw(GB/s) aic_*_write_bw(GB/s)", "l0a l0b"),
        _expand_columns("aic_l0c_*_bw_cube(GB/s)", "read write"),
        _AIV_TOTALS,
    ],
    "MemoryUB": [
        _AIC_TOTALS,
        _AIV_TOTALS,
        _expand_columns("aiv_ub_read_bw_*(GB/s) aiv_ub_write_bw_*(GB/s)", "vector scalar"),
    ],
    "ResourceConflictRatio": [
        _AIC_TOTALS,
        _expand_columns("aic_*_wait_ratio", "cube mte1 mte2 mte3"),
        _AIV_TOTALS,
        _expand_columns("aiv_vec_*_cflt_ratio", "total bankgroup bank resc mte"),
        _expand_columns("aiv_*_wait_ratio", "vec mte1 mte2 mte3"),
    ],
}


def _build_core_row(core: Core) -> dict[str, Cell]:
    """Return the cells of `core` for all files, by column name."""
    time_us = core.duration_us
    prefixed: dict[str, float | None] = {
        "time(us)": time_us,
        "total_cycles": round_scaled(core.cycles),
        "total_hit_rate(%)": core.l2_hit_rate,
        "cube_fops" if core.kind == "cube" else "vec_fops": core.operations,
        "vec_total_cflt_ratio": compute_ratio(core.bank_conflict_cycles, core.cycles),
        "main_mem_read_bw(GB/s)": compute_bandwidth(core.read_bytes, time_us),
        "main_mem_write_bw(GB/s)": compute_bandwidth(core.written_bytes, time_us),
    }
    for pipe, column in PIPE_COLUMNS.get(core.kind, {}).items():
        utilization = compute_ratio(core.busy.get(pipe), core.cycles)
        prefixed[f"{column}_ratio"] = utilization
        prefixed[f"{column}_time(us)"] = None if utilization is None or time_us is None else utilization * time_us
    row: dict[str, Cell] = {
        "block_id": core.block,
        "sub_block_id": core.name,
        "read_main_memory_datas(KB)": compute_ratio(core.read_bytes, 1024),
        "write_main_memory_datas(KB)": compute_ratio(core.written_bytes, 1024),
    }
    return row | {f"{COLUMN_PREFIXES.get(core.kind)}_{name}": value for name, value in prefixed.items()}


def _format_cell(value: Cell) -> str:
    """Format `value`. Text that a spreadsheet would evaluate as a formula is escaped with an apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip("'").startswith(FORMULA_PREFIXES) else value
    return format_metric(value)


def _render_table(columns: list[str], rows: Iterable[dict[str, Cell]], predicted: bool) -> str:
    """Return the CSV text. As in msprof's files, every line ends with a comma."""
    extra_headers = ["Origin", ""] if predicted else [""]
    extra_cells = [PREDICTED_LABEL, ""] if predicted else [""]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns + extra_headers)
    writer.writerows([_format_cell(row.get(name)) for name in columns] + extra_cells for row in rows)
    return output.getvalue()


def render_files(kernel: Kernel) -> Iterator[tuple[str, str]]:
    """Yield the name, without a suffix, and the text of each CSV file."""
    frequency_mhz = kernel.frequency_mhz and round(kernel.frequency_mhz)
    basic_info: dict[str, Cell] = {
        "Op Name": kernel.name,
        "Op Type": kernel.op_type,
        "Task Duration(us)": kernel.duration_us,
        "Block Dim": kernel.blocks,
        "Mix Block Dim": kernel.mix_block_count,
        "Device Id": 0,
        "Pid": None,
        "Current Freq": frequency_mhz,
        "Rated Freq": frequency_mhz,
        "SoC": kernel.soc,
    }
    yield "OpBasicInfo", _render_table(list(basic_info), [basic_info], kernel.predicted)
    if rows := [_build_core_row(core) for core in kernel.cores]:
        for name, column_groups in _COLUMNS.items():
            columns = ["block_id", "sub_block_id", *" ".join(column_groups).split()]
            yield name, _render_table(columns, rows, kernel.predicted)
