"""Advice rules for the pipes of the critical core: missing overlap, wasted cycles and saturation."""

import math
from collections.abc import Iterator
from operator import attrgetter

from ascendsim.profile.advice.common import IMPROVEMENT_STEP, MIN_REPORTED_SPEEDUP, Advice, LineMetric, find_hot_lines
from ascendsim.profile.model import Core, Kernel, Line
from ascendsim.profile.speedup_model import SpeedupModel

SMALL_COPY_BYTES = 2048
LARGE_COPY_BYTES = 16384
MIN_SATURATED_UTILIZATION = 0.7
_COPY_PIPES = ("MTE2", "MTE3")
# For each pipe: a description of its work, and the hint for when it is saturated.
_PIPE_TEXTS = {
    "S": ("scalar work", "Move work out of scalar code, or issue fewer and larger instructions."),
    "V": ("vector arithmetic", "Use fewer or fused vector instructions, or a narrower data type."),
    "M": ("matrix multiplication", "Only less padding or a narrower data type can reduce this time."),
    "MTE1": ("loads from L1", "Use larger base tiles, so that each operand is loaded less often."),
    "MTE2": ("loads from global memory", "Load less: reuse data on the chip, fuse kernels, or tile for L2."),
    "MTE3": ("stores to global memory", "Store less: fuse kernels, or write a narrower data type."),
    "FIX": ("stores of matmul results", "Accumulate longer in L0C, or write a narrower data type."),
}
# For each kind of advice about wasted cycles: a description of the cause, and the hint.
_WASTE_TEXTS = {
    "bank-conflicts": (
        "UB bank conflicts",
        "Offset the two sources by 256 bytes modulo 512, and pad rows whose stride is a multiple of 512 bytes.",
    ),
    "small-copies": (
        "the fixed costs of small copies",
        "Copy at least 16 KiB per instruction: use larger tiles, or one strided copy instead of a loop.",
    ),
    "misaligned-copies": (
        "copies that use only part of a cache line",
        "Make the address and the length of each row in global memory multiples of 512 bytes.",
    ),
    "scalar-loops": (
        "scalar loops",
        "Replace GetValue and SetValue loops with vector instructions, and move address calculations out of inner "
        "loops.",
    ),
}

type FractionByPipe = dict[str, float]


def _describe_utilization(model: SpeedupModel, core: Core) -> str:
    ranked = sorted(model.get_utilization(core).items(), key=lambda item: -item[1])
    pipes = ", ".join(f"{pipe} {fraction:.0%}" for pipe, fraction in ranked)
    return f"pipe utilization of the busiest {core.kind} core: {pipes}"


def _check_double_buffering(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report loads, computation and stores that run sequentially."""
    utilization = model.get_utilization(core)
    stages = [pipe for pipe, fraction in utilization.items() if pipe != "S" and fraction >= 0.05]
    if len(stages) < 2 or model.estimate_serial_fraction() < 0.25 or sum(utilization.values()) < 0.6:
        return
    busiest = max(utilization.values())
    lines = find_hot_lines(model.kernel, lambda line: line.cycles if line.pipe in stages and line.pipe != "V" else 0)
    calls_per_core = max((line.calls for line in lines), default=0) / len(model.cores_by_type[core.kind])
    tile_count = calls_per_core or (core.copies or 16) / 2
    # The load of the first tile and the store of the last tile cannot overlap with other work.
    speedup = model.estimate_scaled_speedup(busiest + (1 - busiest) / max(tile_count, 1))
    if speedup >= MIN_REPORTED_SPEEDUP:
        message = f"{', '.join(stages)} run sequentially: the busiest pipe is active {busiest:.0%} of the time"
        hint = "Give each queue two buffers, InitBuffer(queue, 2, bytes), and remove barriers between the stages."
        yield Advice("double-buffering", message, speedup, [_describe_utilization(model, core)], hint, lines)


def _check_cube_vector_overlap(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report cube and vector cores of a mixed kernel that wait for each other.

    The pipes of one core are assumed not to overlap, which underestimates the speedup.
    """
    activity = {
        other.kind: sum(model.get_utilization(other).values()) * model.get_time_us(other) / model.get_time_us(core)
        for other in model.busiest_cores
    }
    fractions = activity.values()
    if len(fractions) < 2 or min(fractions) < 0.15 or sum(fractions) < 0.7 or max(fractions) > 0.85:
        return
    if (speedup := model.estimate_scaled_speedup(max(fractions))) >= MIN_REPORTED_SPEEDUP:
        details = " and ".join(f"{name} cores are active at most {fraction:.0%}" for name, fraction in activity.items())
        message = f"the cores wait for each other: {details} of the time"
        evidence = [_describe_utilization(model, other) for other in model.busiest_cores]
        hint = "Pipeline two tiles, so that the cube core processes one while the vector cores process the other."
        yield Advice("double-buffering", message, speedup, evidence, hint)


def _compute_wasted_fractions(kernel: Kernel, get_wasted_cycles: LineMetric) -> FractionByPipe:
    """Return the wasted fraction of each pipe's busy cycles. Pipes without waste are omitted."""
    busy_cycles: dict[str, float] = {}
    wasted_cycles: dict[str, float] = {}
    for line in kernel.lines:
        if not line.waits:
            busy_cycles[line.pipe] = busy_cycles.get(line.pipe, 0) + line.cycles
            wasted_cycles[line.pipe] = wasted_cycles.get(line.pipe, 0) + get_wasted_cycles(line)
    for pipe in busy_cycles:  # some scalar work is not attributed to any line
        busy_cycles[pipe] = max(busy_cycles[pipe], sum(core.busy.get(pipe, 0) for core in kernel.cores))
    return {
        pipe: wasted_cycles[pipe] / cycles for pipe, cycles in busy_cycles.items() if cycles and wasted_cycles[pipe]
    }


def _report_waste(
    model: SpeedupModel,
    advice_kind: str,
    wasted: FractionByPipe,
    get_wasted_cycles: LineMetric,
    indirect_savings: FractionByPipe | None = None,
) -> Iterator[Advice]:
    """Report a fix that removes `wasted` from the work of each pipe, and `indirect_savings` as a side effect."""
    assert model.critical_core
    cause, hint = _WASTE_TEXTS[advice_kind]
    details = [f"{min(fraction, 1):.0%} of {pipe}'s time" for pipe, fraction in wasted.items() if fraction >= 0.02]
    if not details:
        return
    speedup = model.estimate_speedup_without((indirect_savings or {}) | wasted)
    if speedup >= MIN_REPORTED_SPEEDUP:
        qualifier = "" if model.kernel.predicted else "about "
        message = f"{cause} take {qualifier}{' and '.join(details)}"
        evidence = [_describe_utilization(model, model.critical_core)]
        yield Advice(advice_kind, message, speedup, evidence, hint, find_hot_lines(model.kernel, get_wasted_cycles))


def _check_bank_conflicts(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report UB bank conflicts, from the source lines or else from the counter of `core`."""
    get_wasted_cycles = attrgetter("bank_conflict_cycles")
    wasted = _compute_wasted_fractions(model.kernel, get_wasted_cycles)
    if not wasted and core.bank_conflict_cycles and (vector_cycles := core.busy.get("V")):
        wasted = {"V": core.bank_conflict_cycles / vector_cycles}
    return _report_waste(model, "bank-conflicts", wasted, get_wasted_cycles)


def _get_element_access_cycles(line: Line) -> float:
    return line.cycles if line.instruction in ("GetValue", "SetValue") else 0


def _check_small_copies(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report copies whose fixed cost dominates. The estimate assumes copies of `LARGE_COPY_BYTES`."""
    kernel = model.kernel
    get_wasted_cycles = attrgetter("small_copy_cycles")
    wasted = _compute_wasted_fractions(kernel, get_wasted_cycles)
    mean_copy_bytes = core.bytes / core.copies if core.bytes and core.copies else math.inf
    removed_call_fraction = max(1 - mean_copy_bytes / LARGE_COPY_BYTES, 0)
    copy_cycles = sum(core.busy.get(pipe, 0) for pipe in _COPY_PIPES)
    if mean_copy_bytes < SMALL_COPY_BYTES and copy_cycles and core.kind == "vector" and not kernel.predicted:
        transfer_cycles = (core.bytes or 0) / model.costs.core_bytes_per_cycle
        wasted = dict.fromkeys(_COPY_PIPES, max(1 - transfer_cycles / copy_cycles, 0) * removed_call_fraction)

    def get_saved_startup_cycles(line: Line) -> float:
        if line.pipe != "V":
            return 0
        return removed_call_fraction * min(line.calls * model.costs.vector_call_cycles, line.cycles)

    # With larger tiles, the scalar unit also issues fewer calls, and the vector unit starts fewer.
    indirect_savings = _compute_wasted_fractions(kernel, get_saved_startup_cycles)
    if kernel.predicted:
        element_access_fraction = _compute_wasted_fractions(kernel, _get_element_access_cycles).get("S", 0)
        indirect_savings["S"] = removed_call_fraction * (1 - element_access_fraction)
    for advice in _report_waste(model, "small-copies", wasted, get_wasted_cycles, indirect_savings):
        if math.isfinite(mean_copy_bytes):
            advice.evidence.insert(0, f"the mean copy size is {mean_copy_bytes:,.0f} bytes")
        yield advice


def _check_misaligned_copies(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report copies of partial cache lines. Only a simulated profile records them."""
    get_wasted_cycles = attrgetter("misaligned_cycles")
    wasted = _compute_wasted_fractions(model.kernel, get_wasted_cycles)
    return _report_waste(model, "misaligned-copies", wasted, get_wasted_cycles)


def _check_scalar_loops(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report time in GetValue and SetValue, or a scalar pipe that dominates the hardware counters."""
    wasted = _compute_wasted_fractions(model.kernel, _get_element_access_cycles)
    utilization = model.get_utilization(core)
    scalar = utilization.pop("S", 0)
    busiest_other = max(utilization.values(), default=0)
    # Counters do not identify scalar instructions, so assume that a dominant scalar pipe can drop to the next pipe.
    has_line_details = model.kernel.lines and core.copies is not None
    if not wasted and scalar >= max(0.6, 1.5 * busiest_other) and not has_line_details:
        wasted = {"S": 1 - max(busiest_other / scalar, 0.1)}
    return _report_waste(model, "scalar-loops", wasted, _get_element_access_cycles)


def _check_saturated_pipe(model: SpeedupModel, core: Core) -> Iterator[Advice]:
    """Report a pipe that is busy for most of the kernel."""
    pipe, fraction = max(model.get_utilization(core).items(), key=lambda item: item[1])
    if fraction >= MIN_SATURATED_UTILIZATION and pipe in _PIPE_TEXTS:
        description, hint = _PIPE_TEXTS[pipe]
        speedup = model.duration_us / (model.duration_us - IMPROVEMENT_STEP * fraction * model.makespan_us)
        message = (
            f"{pipe} ({description}) bounds the kernel, busy {fraction:.0%} of the time; "
            f"the speedup is for {IMPROVEMENT_STEP:.0%} less work"
        )
        lines = find_hot_lines(model.kernel, lambda line: line.cycles if line.pipe == pipe else 0)
        yield Advice("pipe-bound", message, speedup, [_describe_utilization(model, core)], hint, lines)


# Each rule takes the model and its critical core. Advice with equal speedups keeps this order.
RULES = (
    _check_scalar_loops,
    _check_small_copies,
    _check_misaligned_copies,
    _check_bank_conflicts,
    _check_double_buffering,
    _check_cube_vector_overlap,
    _check_saturated_pipe,
)
