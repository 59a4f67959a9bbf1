"""Barriers and flags between the cores of a launch.

Every cross-core wait is modeled as a barrier on a channel. Generation k of the barrier completes when each sender has
sent its k-th signal. It then wakes each waiter's k-th wait, which acquires the senders' vector clocks.

A wait for a cross-core flag does not name the senders. A completed barrier for a flag therefore increments a counter on
each receiver, and a wait decrements that counter.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascendsim.runtime.diagnostics.messages import cross_core_sync as messages

# The vector clock of one core across the launch: the epochs that happen before it, indexed by core and pipe.
type ClockTable = np.ndarray[Any, np.dtype[np.int64]]

MAX_FLAG_COUNT = 15  # a cross-core flag is a four-bit counter


@dataclass
class BarrierWait:
    """A core's wait until `sender_count` signals have arrived on `channel`."""

    channel: Hashable
    sender_count: int
    waiter_count: int
    description: str
    expected_senders: Sequence[int] | None = None  # None if the instruction does not identify them
    is_exclusive: bool = False  # each signal wakes only one waiter, in order of arrival
    generation: int | None = None  # assigned at the first attempt to wake the core


@dataclass
class ConditionWait:
    """A wait for any other condition. Between rounds, `poll` returns the clock to acquire, or None to keep waiting."""

    poll: Callable[[], ClockTable | None]
    description: str | Callable[[], messages.WaitTarget]


type CrossCoreWait = BarrierWait | ConditionWait


@dataclass
class Signal:
    """The arrival of the core `sender` at the barrier on `channel`, with the clock that it releases."""

    sender: int
    channel: Hashable
    vector_clock: ClockTable
    is_exclusive: bool = False
    # The remaining fields are set only for a cross-core flag.
    flag_id: int | None = None
    site: int = 0
    setters: Sequence[int] = ()  # the cores that must all set the flag
    receivers: Sequence[int] = ()  # the cores whose counters are then incremented


@dataclass
class Barrier:
    """One generation of a channel's barrier. The clock of `first_signal` accumulates the clocks of all senders."""

    first_signal: Signal
    senders: list[int] = field(default_factory=list)
    woken_count: int = 0


class CrossCoreSync:
    """The barriers and flag counters of one launch. `vector_clocks` holds a `ClockTable` for each core."""

    def __init__(self, vector_clocks: ClockTable) -> None:
        self._vector_clocks = vector_clocks
        self._pending_signals: list[Signal] = []
        self._barriers: dict[tuple[Hashable, int], Barrier] = {}  # by channel and generation
        # The counter of each core and flag ID, as a queue with one clock for each increment.
        self._flag_counters: defaultdict[tuple[int, int], deque[ClockTable]] = defaultdict(deque)
        # By channel and core. The cores of an exclusive channel share one count, under None.
        self._signal_counts: Counter[tuple[Hashable, int | None]] = Counter()
        self._wait_counts: Counter[tuple[Hashable, int | None]] = Counter()

    def post_signal(self, signal: Signal) -> None:
        """Queue `signal` for delivery at the end of the round."""
        self._pending_signals.append(signal)

    def deliver_signals(self) -> list[Signal]:
        """Deliver the queued signals in core order, and return those that overflowed a flag's counter."""
        overflows = []
        for signal in sorted(self._pending_signals, key=lambda signal: signal.sender):
            count_key = signal.channel, None if signal.is_exclusive else signal.sender
            barrier_key = signal.channel, self._signal_counts[count_key]
            self._signal_counts[count_key] += 1
            barrier = self._barriers.get(barrier_key) or self._barriers.setdefault(barrier_key, Barrier(signal))
            joined_clock = barrier.first_signal.vector_clock
            np.maximum(joined_clock, signal.vector_clock, out=joined_clock)
            barrier.senders.append(signal.sender)
            if signal.flag_id is not None and len(barrier.senders) == len(signal.setters):
                del self._barriers[barrier_key]
                counters = [self._flag_counters[receiver, signal.flag_id] for receiver in signal.receivers]
                for counter in counters:
                    counter.append(joined_clock)
                if any(len(counter) == MAX_FLAG_COUNT + 1 for counter in counters):
                    overflows.append(signal)
        self._pending_signals.clear()
        return overflows

    def consume_flag(self, core_index: int, flag_id: int) -> ClockTable | None:
        """Decrement a core's counter for `flag_id`, and return the clock to acquire. Return None if it is 0."""
        counter = self._flag_counters[core_index, flag_id]
        return counter.popleft() if counter else None

    def list_missing_setters(self, core_index: int, flag_id: int) -> list[int]:
        """Return the cores that have not yet set a flag that other cores have already set for `core_index`."""
        for barrier in self._barriers.values():
            signal = barrier.first_signal
            if signal.flag_id == flag_id and core_index in signal.receivers:
                return [setter for setter in signal.setters if setter not in barrier.senders]
        return []

    def try_wake(self, core_index: int, wait: CrossCoreWait) -> bool:
        """Return whether `wait` is satisfied. If it is, the core acquires the senders' clock."""
        acquired = wait.poll() if isinstance(wait, ConditionWait) else self._wait_on_barrier(core_index, wait)
        if acquired is None:
            return False
        np.maximum(self._vector_clocks[core_index], acquired, out=self._vector_clocks[core_index])
        return True

    def _wait_on_barrier(self, core_index: int, wait: BarrierWait) -> ClockTable | None:
        """Return the joined clock of the barrier for `wait`, or None if some of its signals are missing."""
        if wait.generation is None:
            count_key = wait.channel, None if wait.is_exclusive else core_index
            wait.generation = self._wait_counts[count_key]
            self._wait_counts[count_key] += 1
        barrier = self._barriers.get((wait.channel, wait.generation))
        if barrier is None or len(barrier.senders) < wait.sender_count:
            return None
        barrier.woken_count += 1
        if barrier.woken_count == wait.waiter_count:
            del self._barriers[wait.channel, wait.generation]
        return barrier.first_signal.vector_clock

    def describe_wait(self, wait: CrossCoreWait, format_cores: Callable[[Iterable[int]], str]) -> messages.WaitTarget:
        """Describe what `wait` still requires, for a deadlock finding."""
        if isinstance(wait, ConditionWait):
            return messages.WaitTarget(wait.description) if isinstance(wait.description, str) else wait.description()
        barrier = self._barriers.get((wait.channel, wait.generation or 0))
        arrived = barrier.senders if barrier else []
        if wait.expected_senders is None:
            return messages.describe_wait_for_signals(wait.description, len(arrived), wait.sender_count)
        missing = [sender for sender in wait.expected_senders if sender not in arrived]
        return messages.describe_wait_for_cores(wait.description, format_cores(missing) if missing else "")
