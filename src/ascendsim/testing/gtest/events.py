"""The events that the process of a unit test suite sends, in addition to findings and `shell.CommandResult`."""

from collections.abc import Sequence
from typing import NamedTuple

from ascendsim.findings import Location


class TestListed(NamedTuple):
    """The test `name` matches the filter. All tests are listed before the first one starts."""

    name: str


class TestStarted(NamedTuple):
    name: str
    time: float  # from time.monotonic
    log_offset: int  # the size of the log file, in bytes


class KernelLaunched(NamedTuple):
    kernel: str
    assertion_count: int  # since the start of the process


class AssertionFailure(NamedTuple):
    """A failed assertion, or GTEST_SKIP."""

    is_skip: bool
    location: Location | None
    message: str


class TestEnded(NamedTuple):
    time: float
    log_offset: int
    assertion_count: int


class InputRejected(NamedTuple):
    """The simulator cannot continue, and the process ends."""

    message: str


def select_events[Event](event_type: type[Event], events: Sequence[object]) -> list[Event]:
    return [event for event in events if isinstance(event, event_type)]
