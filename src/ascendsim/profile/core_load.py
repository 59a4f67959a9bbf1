"""Inter-core load: compares each core with the others of its type, with the names and levels of MindStudio Insight."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ascendsim.profile.model import Core, Kernel

METRICS = ("cycles", "bytes", "l2_hit_rate", "simt_instructions")


@dataclass
class CoreLoad:
    """The load of one core relative to the cores of its type. The dictionaries have the keys of `METRICS`."""

    core_id: int
    name: str
    core: Core
    levels: dict[str, int | None] = field(default_factory=dict)
    deviations: dict[str, float | None] = field(default_factory=dict)  # from the mean, as a fraction of the mean


def compute_levels(values: Sequence[float | None]) -> list[int | None]:
    """Map `values` to levels from 0 to 9, with 5 at the mean. If all values are equal, all levels are 0.

    A level depends only on the z-score, so it does not show the size of a difference.
    """
    samples = [value for value in values if value is not None]
    if len(set(samples)) < 2 or not (sigma := statistics.stdev(samples)):
        return [None if value is None else 0 for value in values]
    mean = statistics.mean(samples)
    return [None if value is None else int(10 / (1 + math.exp(min((mean - value) / sigma, 99)))) for value in values]


def _compute_deviations(values: Sequence[float | None]) -> list[float | None]:
    mean = statistics.fmean([value for value in values if value is not None] or [0])
    if not mean:
        return [None if value is None else 0 for value in values]
    return [None if value is None else value / mean - 1 for value in values]


def _collect_samples(cores: list[Core], metric: str) -> list[float | None]:
    values = [getattr(core, metric) for core in cores]
    if metric == "cycles" and all(value is None for value in values):
        return [core.duration_us for core in cores]  # levels do not depend on the unit
    if metric == "l2_hit_rate":
        return [None if value is None else float(np.float32(value)) for value in values]  # Insight uses float32
    return [value or 0 for value in values] if metric == "simt_instructions" else values


def create_core_labeler(kernel: Kernel) -> Callable[[Core], tuple[int, str]]:
    """Return a function that gives the id and name of a core. In a vector kernel, two blocks share each core id."""
    if kernel.op_type == "vector" and not any(core.sub_block for core in kernel.cores):
        return lambda core: (core.block // 2, f"{core.kind}{core.block % 2}")
    return lambda core: (core.block, core.name)


def group_by_core_type(cores: Sequence[Core]) -> dict[str, list[Core]]:
    """Group `cores` under the keys "cube" and "vector", in order of first occurrence."""
    groups: dict[str, list[Core]] = {}
    for core in cores:
        groups.setdefault(core.kind, []).append(core)
    return groups


def compute_core_loads(kernel: Kernel) -> list[CoreLoad]:
    """Return the load of each core of `kernel`, in block order."""
    get_label = create_core_labeler(kernel)
    loads = {id(core): CoreLoad(*get_label(core), core) for core in sorted(kernel.cores, key=lambda core: core.block)}
    for cores in group_by_core_type(kernel.cores).values():
        for metric in METRICS:
            values = _collect_samples(cores, metric)
            for core, level, deviation in zip(cores, compute_levels(values), _compute_deviations(values), strict=True):
                loads[id(core)].levels[metric] = level
                loads[id(core)].deviations[metric] = deviation
    return list(loads.values())
