"""Advice rules for a whole launch: load imbalance, idle cores and the distance from the roofline."""

import math
import statistics
from collections.abc import Iterator, Sequence
from operator import attrgetter

from ascendsim.profile import core_load, roofline
from ascendsim.profile.advice.common import IMPROVEMENT_STEP, MIN_REPORTED_SPEEDUP, Advice, find_hot_lines
from ascendsim.profile.model import Core
from ascendsim.profile.speedup_model import SpeedupModel

MIN_IMBALANCE_RATIO = 1.05  # of the slowest core's time to the mean
SEVERE_EXCESS = 0.15  # this excess over the mean is reported even if another bottleneck hides the speedup
MAX_REPORTED_EFFICIENCY = 0.6  # of the nearest roof


def _explain_imbalance(slowest: Core, cores: Sequence[Core], excess: float) -> tuple[str, str] | None:
    """Return a cause and a hint for `slowest` exceeding the mean time by the fraction `excess`.

    The result is None if the profile has neither byte counts nor L2 hit rates.
    """
    sizes = [core.bytes for core in cores if core.bytes is not None]
    if slowest.bytes and (excess_bytes := slowest.bytes / statistics.fmean(sizes) - 1) >= excess / 2:
        cause = f"data volume explains it: that core copies {excess_bytes:.0%} more bytes than the mean"
        return cause, "Split the data evenly."
    hit_rates = [core.l2_hit_rate for core in cores if core.l2_hit_rate is not None]
    if (hit_rate := slowest.l2_hit_rate) is not None:
        mean = statistics.fmean(hit_rates)
        if mean - hit_rate >= max(5, (100 - mean) * excess / 4):
            cause = f"cache misses may explain it: its L2 hit rate is {hit_rate:.1f}%, and the mean is {mean:.1f}%"
            return cause, "Order the tiles so that every core reuses the data in L2."
    if excluded := [name for name, samples in (("data volume", sizes), ("cache misses", hit_rates)) if samples]:
        cause = f"it is not explained by {' or '.join(excluded)}"
        return cause, "Check that core for extra computation or long waits."
    return None


def _find_imbalance(model: SpeedupModel, by_busy_time: bool) -> Advice | None:
    """Compare the cores of each type by their elapsed time, or with `by_busy_time` by their busiest pipe's time."""
    get_time = model.get_busy_time_us if by_busy_time else model.get_time_us
    means = {core_type: statistics.fmean(map(get_time, cores)) for core_type, cores in model.cores_by_type.items()}
    maxima = {core_type: max(map(get_time, cores)) for core_type, cores in model.cores_by_type.items()}

    def is_imbalanced(core_type: str) -> bool:
        wave_time_us = model.makespan_us / model.count_waves(core_type)
        return maxima[core_type] >= max(MIN_IMBALANCE_RATIO * means[core_type], wave_time_us / 2)

    core_type = max(filter(is_imbalanced, means), key=lambda name: maxima[name] - means[name], default=None)
    if core_type is None:
        return None
    cores = model.cores_by_type[core_type]
    max_time_us = maxima[core_type]
    excess = max_time_us / means[core_type] - 1
    verb = "is busy" if by_busy_time else "takes"
    evidence = [f"the fastest {core_type} core {verb} {min(map(get_time, cores)) / max_time_us:.0%} of that time"]
    if idle_count := sum(1 for core in cores if get_time(core) < max_time_us / 10):
        evidence.append(f"{idle_count} of {len(cores)} cores are almost idle")

    if by_busy_time:
        balanced_us = model.makespan_us - max_time_us + means[core_type]
    else:
        balanced_by_type = {name: model.count_waves(name) * mean for name, mean in means.items()}
        balanced_us = max(balanced_by_type.values())
        if balanced_us > max(balanced_by_type[core_type], model.makespan_us / MIN_IMBALANCE_RATIO):
            evidence.append("the other core type takes as long, so the speedup is larger only if those cores wait")
    speedup = model.estimate_speedup(min(balanced_us, model.makespan_us))
    is_severe = excess >= SEVERE_EXCESS and model.count_waves(core_type) == 1
    if speedup < MIN_REPORTED_SPEEDUP and not is_severe:
        return None

    slowest = max(cores, key=get_time)
    core_id, name = core_load.create_core_labeler(model.kernel)(slowest)
    message = f"core {core_id} {name} {verb} {excess:.0%} longer than the mean {core_type} core"
    hint = "Give every core the same amount of work."
    if explanation := _explain_imbalance(slowest, cores, excess):
        cause, hint = explanation
        message += f"; {cause}"
    return Advice("imbalance", message, speedup, evidence, hint, find_hot_lines(model.kernel, attrgetter("cycles"))[:1])


def check_imbalance(model: SpeedupModel) -> Iterator[Advice]:
    """Report a core that is slower than the mean of its type."""
    advice = _find_imbalance(model, by_busy_time=False)
    # A barrier makes all cores finish together, however uneven their work is. Only a simulation can detect that case,
    # because the counters of a chip hide it too.
    if not advice and model.kernel.predicted:
        advice = _find_imbalance(model, by_busy_time=True)
    if advice:
        yield advice


def _count_used_cores(model: SpeedupModel, core_type: str) -> int:
    """Return the number of blocks that ran on cores of `core_type`, or 0 if the profile does not determine it."""
    kernel = model.kernel
    if not kernel.cores:
        return 0 if kernel.op_type == "mix" else kernel.blocks or 0
    if not (kernel.blocks or kernel.soc):
        return 0
    # A profile may list fewer cores than ran. Those from the CANN simulator often do.
    return max(sum(1 for core in kernel.cores if core.kind == core_type), kernel.blocks or 0)


def check_idle_cores(model: SpeedupModel) -> Iterator[Advice]:
    """Report a launch with fewer blocks than cores, or with a partly filled last wave."""
    kernel = model.kernel
    core_type = max(model.makespans_us, key=lambda name: model.makespans_us[name])
    used_count = _count_used_cores(model, core_type)
    if not used_count:
        return
    core_count = roofline.get_core_count(kernel, core_type, used_count)
    if not core_count or (used_count > core_count and not kernel.cores):
        return
    wave_count = math.ceil(used_count / core_count)
    balanced_us = model.makespan_us * used_count / (wave_count * core_count)
    extra_launch_us = 0.0
    if kernel.duration_us:
        extra_launch_us = max(
            model.costs.estimate_launch_us(core_count, core_type)
            - model.costs.estimate_launch_us(used_count, core_type),
            0,
        )
    speedup = model.estimate_speedup(balanced_us, extra_launch_us)
    if speedup < MIN_REPORTED_SPEEDUP:
        return
    if kernel.soc:
        evidence = [f"{kernel.soc} has {core_count} {core_type} cores"]
    else:
        evidence = [f"the profile does not name the SoC; {core_count} cores are assumed"]
    if model.memory_bound_us > balanced_us:
        evidence.append("the shared memory bandwidth limits the speedup")
    if wave_count == 1:
        message = f"only {used_count} of {core_count} {core_type} cores are used"
        hint = "Launch one block per core, and split the work among them."
    else:
        idle_count = wave_count * core_count - used_count
        message = (
            f"{used_count} blocks run in {wave_count} waves, and the last leaves {idle_count} {core_type} cores idle"
        )
        hint = "Launch as many blocks as there are cores."
    yield Advice("idle-cores", message, speedup, evidence, hint)


def check_roofline(model: SpeedupModel) -> Iterator[Advice]:
    """Report a kernel that is far below all of its roofs."""
    roof = max(roofline.get_roofs(model.kernel), key=lambda roof: roof.efficiency, default=None)
    if roof and roof.efficiency < MAX_REPORTED_EFFICIENCY:
        limit = f"{roof.memory} bandwidth" if roof.limit_tops < roof.peak_tops else f"the {roof.unit} peak"
        message = (
            f"the kernel reaches {roof.efficiency:.0%} of its nearest roof, {limit}; "
            f"the speedup is for closing {IMPROVEMENT_STEP:.0%} of the gap"
        )
        evidence = [f"{roof.tops:.3g} of {roof.limit_tops:.3g} TOPS, at {roof.intensity:.3g} operations per byte"]
        hint = "Neither bandwidth nor arithmetic is the limit: check for waits, idle cores and launch overhead."
        yield Advice("roofline", message, 1 / (1 - IMPROVEMENT_STEP * (1 - roof.efficiency)), evidence, hint)
