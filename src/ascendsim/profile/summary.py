"""Builds the analysis of a profile as plain data, for the JSON output and for the terminal and HTML views."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ascendsim.profile import core_load, roofline
from ascendsim.profile.advice import Advice, advise
from ascendsim.profile.model import PIPES, Core, Kernel, KernelCollection

type Json = dict[str, Any]

_CORE_METRICS = (*core_load.METRICS, "simt_per_cycle", "duration_us")


def _get_metrics(core: Core) -> Json:
    return {name: getattr(core, name) for name in _CORE_METRICS}


def _subtract_metrics(value: float | None, other: float | None) -> float | None:
    return None if value is None or other is None else value - other


def _summarize_cores(kernel: Kernel, baseline: Kernel | None) -> list[Json]:
    baseline_loads = core_load.compute_core_loads(baseline) if baseline else []
    baseline_metrics = {(load.core_id, load.name): _get_metrics(load.core) for load in baseline_loads}
    entries = []
    for load in core_load.compute_core_loads(kernel):
        core = load.core
        entry = {"core_id": load.core_id, "name": load.name, "block": core.block, "kind": core.kind}
        entry |= _get_metrics(core) | {"levels": load.levels, "deviations": load.deviations, "busy": core.busy}
        if baseline:
            previous = baseline_metrics.get((load.core_id, load.name))
            entry["baseline"] = previous
            entry["diff"] = previous and {
                name: _subtract_metrics(getattr(core, name), previous[name]) for name in _CORE_METRICS
            }
        entries.append(entry)
    return entries


def compute_pipe_utilization(kernel: Kernel) -> dict[str, dict[str, float]]:
    """Return, for each core type and pipe, the fraction of the cores' time in which the pipe is busy."""
    timed_cores = [core for core in kernel.cores or kernel.mean_cores if core.cycles]
    utilization = {}
    for core_type, cores in core_load.group_by_core_type(timed_cores).items():
        fractions = {}
        for pipe in PIPES:
            if measured := [core for core in cores if pipe in core.busy]:
                fractions[pipe] = sum(core.busy[pipe] for core in measured) / sum(core.cycles or 0 for core in measured)
        if fractions:
            utilization[core_type] = fractions
    return utilization


def _summarize_advice(advice: Advice) -> Json:
    locations = list(dict.fromkeys((line.file, line.line) for line in advice.lines))
    short_locations = ", ".join(f"{file.rpartition('/')[2]}:{line}" for file, line in locations)
    return {
        "kind": advice.kind,
        "message": f"{advice.message} ({short_locations})" if locations else advice.message,
        "speedup": round(advice.speedup, 3),
        "evidence": advice.evidence,
        "hint": advice.hint,
        "locations": [{"file": file, "line": line} for file, line in locations],
    }


def summarize_kernel(kernel: Kernel, baseline: Kernel | None = None) -> Json:
    """Return the analysis of one launch, with the differences from `baseline` if there is one."""
    entry: Json = {
        "name": kernel.name,
        "soc": kernel.soc,
        "op_type": kernel.op_type,
        "duration_us": kernel.duration_us,
        "predicted": kernel.predicted,
        "blocks": kernel.blocks,
        "frequency_mhz": kernel.frequency_mhz,
        "cores": _summarize_cores(kernel, baseline),
        "advice": [_summarize_advice(advice) for advice in advise(kernel)],
        "pipes": compute_pipe_utilization(kernel),
        "roofs": [dataclasses.asdict(roof) | {"reached": roof.efficiency} for roof in roofline.get_roofs(kernel)],
        "lines": [dict(vars(line)) for line in sorted(kernel.lines, key=lambda line: -line.cycles)],
        "notes": kernel.notes,
    }
    if baseline:
        entry["baseline"] = summarize_kernel(baseline)
        entry["diff"] = {"duration_us": _subtract_metrics(kernel.duration_us, baseline.duration_us)}
    return entry


def match_baselines(kernels: Sequence[Kernel], baseline: KernelCollection | None) -> list[Kernel | None]:
    """Match the nth launch of each kernel name with the nth launch of that name in `baseline`.

    If both profiles have a single launch, those match regardless of their names.
    """
    candidates = baseline.kernels if baseline else []
    if len(kernels) == len(candidates) == 1:
        return [candidates[0]]
    unmatched: dict[str, list[Kernel]] = {}
    for candidate in reversed(candidates):
        unmatched.setdefault(candidate.name, []).append(candidate)
    return [stack.pop() if (stack := unmatched.get(kernel.name)) else None for kernel in kernels]


def summarize_profile(profile: KernelCollection, baseline: KernelCollection | None = None) -> Json:
    """Return the analysis of all launches in `profile`."""
    pairs = zip(profile.kernels, match_baselines(profile.kernels, baseline), strict=True)
    return {"kernels": [summarize_kernel(kernel, baseline_kernel) for kernel, baseline_kernel in pairs]}
