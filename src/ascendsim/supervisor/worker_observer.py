"""Reports the launches of the user's Python code in a worker's child."""

from collections.abc import Callable, Sequence

from ascendsim.asc import script
from ascendsim.findings.suppressions import Suppression
from ascendsim.loader.library import Library
from ascendsim.runtime import kernel_output
from ascendsim.runtime.kernel import Kernel, LaunchResult
from ascendsim.runtime.simulator import get_simulator
from ascendsim.supervisor import native_program
from ascendsim.supervisor.reporter import Reporter


class _WorkerObserver(script.LaunchReporter):
    """Also locates a crash or a timeout inside a C++ kernel, and applies `suppressions` to each result."""

    def __init__(self, reporter: Reporter, suppressions: Sequence[Suppression]) -> None:
        super().__init__(reporter)
        self._reporter = reporter
        self._suppressions = suppressions

    def wrap_launch(self, kernel: Kernel, block_count: int, run_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Run the launch with C signal handlers if `kernel` is C++, and restore the Python handlers afterward."""
        if isinstance(library := getattr(kernel.resolve_sites, "__self__", None), Library):
            native_program.install_signal_handlers(library, self._reporter)
        try:
            result = super().wrap_launch(kernel, block_count, run_launch)
            result.apply_suppressions(self._suppressions)
            return result
        finally:
            for signal_number in native_program.FATAL_SIGNALS:
                kernel_output.LIBC.signal(signal_number, None)
            script.install_timeout_handler(self._reporter)


def observe_launches(reporter: Reporter, suppressions: Sequence[Suppression] = ()) -> None:
    """Send each later launch to `reporter`, and the user's source line at a crash or a timeout."""
    get_simulator().add_observer(_WorkerObserver(reporter, suppressions))
    script.install_timeout_handler(reporter)
