"""The messages that a supervised child process sends to its supervisor."""

from typing import Any, NamedTuple

from ascendsim.findings import Finding, Location
from ascendsim.support.auto_sync import AutoSyncSetting


class ClockStarted(NamedTuple):
    """The timeout starts again from its full length."""


class ClockPaused(NamedTuple):
    """A build step has started. Steps may overlap, and the clock runs only while there is none."""


class ClockResumed(NamedTuple):
    """A build step has ended."""


class FindingReported(NamedTuple):
    finding: Finding


class LaunchStarted(NamedTuple):
    kernel: str


class LaunchFinished(NamedTuple):
    summary: dict[str, Any]
    profiled_kernels: list[Any]


class AutoSyncSelected(NamedTuple):
    """The setting of the operator or kernel `name`, or of the program if `name` is empty."""

    name: str
    setting: AutoSyncSetting


class ResultSent(NamedTuple):
    value: Any


class CrashLocated(NamedTuple):
    """The call stack at a fatal signal or at the timeout."""

    locations: tuple[Location, ...]


class InputRejected(NamedTuple):
    message: str


class ProgressStarted(NamedTuple):
    description: str
    step_count: int


class ProgressAdvanced(NamedTuple):
    description: str


class ProgressFinished(NamedTuple):
    description: str


type Event = (
    ClockStarted
    | ClockPaused
    | ClockResumed
    | FindingReported
    | LaunchStarted
    | LaunchFinished
    | AutoSyncSelected
    | ResultSent
    | CrashLocated
    | InputRejected
    | ProgressStarted
    | ProgressAdvanced
    | ProgressFinished
)
