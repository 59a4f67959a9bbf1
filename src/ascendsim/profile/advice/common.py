"""The result type, thresholds and source line selection that all advice rules share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ascendsim.profile.model import Kernel, Line

MIN_REPORTED_SPEEDUP = 1.03
# A hardware limit has no specific fix, so its speedup is estimated for an improvement of this fraction.
IMPROVEMENT_STEP = 0.05

type LineMetric = Callable[[Line], float]


@dataclass
class Advice:
    """One inefficiency, its evidence, a suggested fix (`hint`), and the speedup that the fix would give."""

    kind: str
    message: str
    speedup: float
    evidence: list[str]
    hint: str
    lines: list[Line] = field(default_factory=list)


def find_hot_lines(kernel: Kernel, get_weight: LineMetric) -> list[Line]:
    """Return up to three source lines with the largest weight. Each has more than 10% of the maximum weight."""
    lines = sorted((line for line in kernel.lines if line.file and not line.waits), key=get_weight, reverse=True)
    return [line for line in lines[:3] if get_weight(line) > 0.1 * get_weight(lines[0])]
