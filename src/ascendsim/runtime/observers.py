"""The interface through which tools (the supervisor, debuggers, pytest) follow the launches of a `Simulator`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from ascendsim.runtime.kernel import Kernel, LaunchResult

if TYPE_CHECKING:
    from ascendsim.runtime.core_context import CoreContext
    from ascendsim.runtime.scheduler import Scheduler


class LaunchObserver:
    """Base class of observers. Each method does nothing until a subclass overrides it."""

    # `on_instruction` slows every instruction, so it is called only for observers that set this.
    observes_instructions = False

    def wrap_launch(self, kernel: Kernel, block_count: int, run_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Run the launch by calling `run_launch`, and return its result. The last observer added is the outermost."""
        return run_launch()

    def inspect_launch(self, scheduler: Scheduler) -> None:
        """Examine a launch that has ended, while its access history still exists."""

    def wrap_python_block(self) -> AbstractContextManager[None]:
        """Return a context manager for one block of a Python kernel. It exits while the core's memory is intact."""
        return nullcontext()

    def on_instruction(self, context: CoreContext, site: int) -> None:
        """Handle the end of the API call at `site`, while the user's call is still on the stack."""
