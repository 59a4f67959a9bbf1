"""Prints the summary of a profile. Strings from a file are wrapped in Text, so Rich never parses them as markup."""

import io
import statistics

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from ascendsim.profile.summary import Json
from ascendsim.support.tables import format_significant, print_table, to_plain_text

MAX_DETAILED_KERNELS = 3
MAX_LISTED_KERNELS = 15
MAX_LISTED_LINES = 5
_BAR_WIDTH = 24
_METRIC_LABELS = {
    "cycles": "cycles",
    "bytes": "bytes",
    "l2_hit_rate": "L2 hits %",
    "simt_instructions": "SIMT instructions",
}


def _format_duration(kernel: Json) -> str:
    duration = "unknown time" if kernel["duration_us"] is None else f"{format_significant(kernel['duration_us'])} us"
    return f"{duration} (predicted)" if kernel["predicted"] else duration


def _print_heading(kernel: Json, console: Console) -> None:
    details = [_format_duration(kernel), *filter(None, (kernel["soc"], kernel["op_type"]))]
    if block_count := kernel["blocks"]:
        details.append(f"{block_count} blocks" if block_count > 1 else f"{block_count} block")
    console.print(to_plain_text(kernel["name"], "bold") + to_plain_text("  " + ", ".join(details)))
    if baseline := kernel.get("baseline"):
        comparison = f"  against {baseline['name']}, {_format_duration(baseline)}"
        change_us = kernel["diff"]["duration_us"]
        if change_us and baseline["duration_us"]:
            comparison += f": {change_us:+.4g} us, {change_us / baseline['duration_us']:+.1%}"
        console.print(to_plain_text(comparison))


def _collect_samples(kernel: Json, core_type: str, metric: str) -> list[float]:
    return [core[metric] for core in kernel["cores"] if core["kind"] == core_type and core[metric] is not None]


def _print_core_load(kernel: Json, console: Console) -> None:
    baseline = kernel.get("baseline")
    has_cycles = any(core["cycles"] for core in kernel["cores"])
    labels = _METRIC_LABELS if has_cycles else {"duration_us": "us"} | _METRIC_LABELS
    rows = []
    for core_type in dict.fromkeys(core["kind"] for core in kernel["cores"]):
        for metric, label in labels.items():
            if samples := _collect_samples(kernel, core_type, metric):
                mean = statistics.fmean(samples)
                row = [
                    f"{len(samples)} {core_type}",
                    label,
                    *map(format_significant, (min(samples), mean, max(samples))),
                ]
                row.append(f"{max(samples) / mean - 1:+.1%}" if mean else "")
                if baseline:
                    row.append(format_significant(max(_collect_samples(baseline, core_type, metric), default=None)))
                rows.append(row)
    headers = "cores||>min|>mean|>max|>max vs mean"
    print_table(console, f"{headers}|>baseline max" if baseline else headers, rows)


def _print_pipe_utilization(kernel: Json, console: Console) -> None:
    baseline_pipes = kernel.get("baseline", {}).get("pipes", {})
    bar_character = "#" if console.options.ascii_only else "█"
    rows = []
    for core_type, fractions in kernel["pipes"].items():
        for pipe, fraction in fractions.items():
            baseline_fraction = baseline_pipes.get(core_type, {}).get(pipe)
            if fraction or baseline_fraction:
                row = [f"{core_type} {pipe}", f"{fraction:.0%}", bar_character * round(min(fraction, 1) * _BAR_WIDTH)]
                if baseline_pipes:
                    row.append("NA" if baseline_fraction is None else f"{baseline_fraction:.0%}")
                rows.append(row)
    print_table(console, "pipe|>busy||>baseline" if baseline_pipes else "pipe|>busy|", rows)


def _print_hot_lines(kernel: Json, console: Console) -> None:
    lines = [line for line in kernel["lines"] if not line["waits"]]
    rows = []
    for line in lines[:MAX_LISTED_LINES]:
        location = f"{line['file'].rpartition('/')[2]}:{line['line']}" if line["file"] else ""
        rows.append(
            [
                location,
                line["instruction"],
                line["pipe"],
                format_significant(line["calls"]),
                format_significant(line["cycles"]),
            ]
        )
    print_table(console, "line|instruction|pipe|>calls|>cycles, all cores", rows)


def _print_advice(kernel: Json, console: Console) -> None:
    console.print()
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    for advice in kernel["advice"]:
        grid.add_row(
            f"{advice['speedup']:.2f}x", to_plain_text(f"{advice['kind']}: ", "bold") + to_plain_text(advice["message"])
        )
        for text in (*advice["evidence"], f"help: {advice['hint']}"):
            grid.add_row("", to_plain_text(text, "dim"))
    if not kernel["advice"]:
        grid.add_row("", "no advice: these metrics indicate no possible speedup")
    for note in kernel["notes"]:
        grid.add_row("note", to_plain_text(note, "dim"))
    console.print(Padding(grid, (0, 0, 0, 2), expand=False))


def _print_overview(kernels: list[Json], console: Console) -> list[Json]:
    """Print the kernel names with the largest total time, and return the launches to print in detail."""
    launches_by_name: dict[str, list[Json]] = {}
    for kernel in sorted(kernels, key=lambda kernel: -(kernel["duration_us"] or 0)):
        launches_by_name.setdefault(kernel["name"], []).append(kernel)
    times_us = {
        name: sum(launch["duration_us"] or 0 for launch in launches) for name, launches in launches_by_name.items()
    }
    names = sorted(times_us, key=lambda name: -times_us[name])
    total_us = sum(times_us.values())
    suffix = " (predicted)" if any(kernel["predicted"] for kernel in kernels) else ""
    console.print(to_plain_text(f"{len(kernels)} launches, {format_significant(total_us)} us{suffix}", "bold"))
    rows = []
    for name in names[:MAX_LISTED_KERNELS]:
        launches = launches_by_name[name]
        advice = launches[0]["advice"]
        top_advice = f"{advice[0]['kind']} {advice[0]['speedup']:.2f}x" if advice else ""
        percentage = f"{times_us[name] / (total_us or 1):.1%}"
        rows.append([name, str(len(launches)), format_significant(times_us[name]), percentage, top_advice])
    print_table(console, "kernel|>launches|>us|>share|top advice", rows)
    longest_launches = (launches_by_name[name][0] for name in names)
    detailed = [launch for launch in longest_launches if launch["cores"] or launch["pipes"]][:MAX_DETAILED_KERNELS]
    if 0 < len(detailed) < len(kernels):
        console.print("\nThe longest launches follow. Select others with --kernel, or see all with --html or --json.")
    return detailed


def print_summary(summary: Json, console: Console) -> None:
    """Print the result of `summarize_profile`."""
    kernels = summary["kernels"]
    if isinstance(console.file, io.TextIOWrapper):  # the terminal's encoding may lack characters of a kernel name
        console.file.reconfigure(errors="replace")
    has_overview = len(kernels) > 1
    detailed = _print_overview(kernels, console) if has_overview else kernels
    for kernel in detailed:
        if has_overview:
            console.print()
        _print_heading(kernel, console)
        _print_core_load(kernel, console)
        _print_pipe_utilization(kernel, console)
        _print_hot_lines(kernel, console)
        _print_advice(kernel, console)
