"""The options of `ascendsim test`, which every job carries to its worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ascendsim.findings.suppressions import Suppression
from ascendsim.supervisor.worker import WorkerSettings


@dataclass(frozen=True)
class RunOptions:
    """Selects which cases run, and how they are built and compared."""

    settings: WorkerSettings
    include_dirs: tuple[Path, ...] = ()
    defines: Mapping[str, object] = field(default_factory=dict)
    generate: bool = False  # add edge cases
    shrink: bool = True  # search for the smallest case with each failure
    tolerance: str | None = None  # overrides the tolerances of the case files
    seed: int = 0
    name_filter: str = ""  # only cases whose names contain this text run
    max_elements: int = 1 << 25  # a case with a larger tensor is skipped
    unit_tests: bool = True
    kernel_only: bool = False  # no case calls a hand-written aclnn function
    suppressions: tuple[Suppression, ...] = ()
    needs_torch: bool = False  # a reference uses PyTorch, so the worker imports it once for all children
