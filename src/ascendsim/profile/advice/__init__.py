"""Optimization advice for a kernel, ranked by estimated speedup. Each estimate assumes only that one change."""

from ascendsim.profile.advice import kernel_rules, pipe_rules
from ascendsim.profile.advice.common import Advice
from ascendsim.profile.model import Kernel
from ascendsim.profile.speedup_model import SpeedupModel

__all__ = ["Advice", "advise"]


def advise(kernel: Kernel) -> list[Advice]:
    """Return the advice for `kernel`, with the largest speedup first."""
    model = SpeedupModel(kernel)
    results: list[Advice] = []
    if model.cores_by_type:
        results += kernel_rules.check_imbalance(model)
        results += kernel_rules.check_idle_cores(model)
    if model.critical_core:
        for check_rule in pipe_rules.RULES:
            results += check_rule(model, model.critical_core)
    results += kernel_rules.check_roofline(model)
    return sorted(results, key=lambda advice: -advice.speedup)
