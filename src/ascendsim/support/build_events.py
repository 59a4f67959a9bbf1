"""Notifies observers of the work of the C++ and JIT compilers.

Builds fill a cache that the whole process shares, and start before a `Simulator` is imported. So their observers are
registered here, and the observers of launches with the simulator.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from ascendsim.support.auto_sync import AutoSyncSetting


class BuildObserver:
    """Base class of observers. Each method does nothing until a subclass overrides it, and can run on any thread."""

    def wrap_build(self) -> AbstractContextManager[object]:
        """Return a context manager for a build step, which may only look in the cache. Steps can nest and overlap."""
        return nullcontext()

    def wrap_compilation(self, description: str, step_count: int) -> AbstractContextManager[Callable[[], None]]:
        """Return a context manager for a run of a compiler. Its value is called after each of `step_count` steps."""
        return nullcontext(lambda: None)

    def on_preprocessed(self, output: bytes) -> None:
        """Handle the `output` of one run of the C++ preprocessor."""

    def on_auto_sync(self, operator: str, setting: AutoSyncSetting) -> None:
        """Handle the auto-sync `setting` that the build files of `operator` select."""


_observers: list[BuildObserver] = []


def add_observer(observer: BuildObserver) -> None:
    """Notify `observer` of all later builds in this process, unless an equal observer is registered."""
    if observer not in _observers:
        _observers.append(observer)


@contextmanager
def pause_timeout() -> Iterator[None]:
    """Mark a build step, which a supervisor excludes from the timeout. It is also a decorator.

    No code of the user's may run inside, because an endless loop in it would never be stopped.
    """
    with ExitStack() as stack:
        for observer in _observers:
            stack.enter_context(observer.wrap_build())
        yield


@contextmanager
def track_compilation(description: str, step_count: int = 1) -> Iterator[Callable[[], None]]:
    """Mark a run of a compiler, and yield the function to call after each of its `step_count` steps."""
    with ExitStack() as stack:
        callbacks = [stack.enter_context(observer.wrap_compilation(description, step_count)) for observer in _observers]

        def advance() -> None:
            for callback in callbacks:
                callback()

        yield advance


def notify_preprocessed(output: bytes) -> None:
    for observer in _observers:
        observer.on_preprocessed(output)


def notify_auto_sync(operator: str, setting: AutoSyncSetting) -> None:
    for observer in _observers:
        observer.on_auto_sync(operator, setting)
