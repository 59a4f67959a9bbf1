"""The happens-before order of the host and its streams.

A task runs as soon as it is enqueued. Its accesses remain pending until the host synchronizes with it, because hardware
could still be running it. An unordered access that conflicts with a pending access is a race.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# A vector clock: for each stream, the number of its tasks that are known to have finished.
type StreamClock = dict[DeviceStream, int]


@dataclass(eq=False)
class DeviceStream:
    """An ordered queue of tasks."""

    # The tasks that finish before the next task of this stream, including all of its own.
    vector_clock: StreamClock = field(default_factory=dict)
    failed: bool = False  # a launch has aborted since the last synchronization


@dataclass(frozen=True)
class MemoryAccess:
    """A read or a write of the bytes `offsets` in `memory`."""

    memory: object
    offsets: range
    is_write: bool

    def conflicts_with(self, other: MemoryAccess) -> bool:
        """Return whether this and `other`, an access to the same memory, overlap and at least one is a write."""
        overlaps = self.offsets.start < other.offsets.stop and other.offsets.start < self.offsets.stop
        return overlaps and (self.is_write or other.is_write)


@dataclass(frozen=True)
class StreamTask:
    """A launch or a copy in a stream."""

    stream: DeviceStream
    sequence_number: int  # within the stream, from 1
    name: str
    site: int

    def happens_before(self, clock: StreamClock) -> bool:
        """Return whether this task has finished at `clock`."""
        return clock.get(self.stream, 0) >= self.sequence_number


def _join_clocks(clock: StreamClock, other: StreamClock) -> None:
    clock.update({stream: count for stream, count in other.items() if count > clock.get(stream, 0)})


class StreamTimeline:
    """The host's clock, and the tasks of all streams that the host has not synchronized with."""

    def __init__(self) -> None:
        self._host_clock: StreamClock = {}
        # For each memory, the latest task of each stream that makes each access.
        self._pending_accesses: dict[object, dict[tuple[DeviceStream, MemoryAccess], StreamTask]] = {}
        self._callbacks: list[tuple[StreamTask, Callable[[], None]]] = []

    def find_conflicts(
        self, access: MemoryAccess, stream: DeviceStream | None = None
    ) -> Iterator[tuple[StreamTask, MemoryAccess]]:
        """Yield the pending accesses that race with `access`, made by the next task of `stream` or by the host."""
        for (_, pending_access), task in self._pending_accesses.get(access.memory, {}).items():
            if access.conflicts_with(pending_access) and not (stream and task.happens_before(stream.vector_clock)):
                yield task, pending_access

    def enqueue_task(self, stream: DeviceStream, name: str, site: int, accesses: list[MemoryAccess]) -> StreamTask:
        """Append a task to `stream`, and record its `accesses` as pending."""
        stream.vector_clock[stream] = stream.vector_clock.get(stream, 0) + 1
        task = StreamTask(stream, stream.vector_clock[stream], name, site)
        for access in accesses:
            self._pending_accesses.setdefault(access.memory, {})[stream, access] = task
        return task

    def add_completion_callback(self, task: StreamTask, callback: Callable[[], None]) -> None:
        """Defer `callback`, which makes the result of `task` visible, until the host has waited for `task`."""
        self._callbacks.append((task, callback))

    def run_completion_callbacks(self, clock: StreamClock) -> None:
        """Run and remove the callbacks of the tasks that have finished at `clock`."""
        due = [callback for task, callback in self._callbacks if task.happens_before(clock)]
        self._callbacks = [(task, callback) for task, callback in self._callbacks if not task.happens_before(clock)]
        for callback in due:
            callback()

    def add_stream_dependency(self, stream: DeviceStream, clock: StreamClock) -> None:
        """Order the later tasks of `stream` after the tasks in `clock`."""
        _join_clocks(stream.vector_clock, clock)

    def synchronize_host(self, clock: StreamClock) -> None:
        """Order the host after the tasks in `clock`, run their callbacks, and discard their accesses."""
        _join_clocks(self._host_clock, clock)
        self.run_completion_callbacks(self._host_clock)
        for memory, tasks in list(self._pending_accesses.items()):
            if unfinished := {key: task for key, task in tasks.items() if not task.happens_before(self._host_clock)}:
                self._pending_accesses[memory] = unfinished
            else:
                del self._pending_accesses[memory]
