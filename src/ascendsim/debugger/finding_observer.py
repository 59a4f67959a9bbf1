"""Prints findings as they occur, and stops in the debugger at each new error."""

import sys
from collections.abc import Callable, Iterable

from ascendsim.findings import Finding, Location
from ascendsim.runtime.core_context import CoreContext
from ascendsim.runtime.diagnostics.finding_builder import build_findings
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.kernel_output import LIBC
from ascendsim.runtime.observers import LaunchObserver


class FindingObserver(LaunchObserver):
    """Receives the events that the supervisor receives without a debugger.

    `stop_in_debugger` is called for each new error, while the user's call is still on the stack.
    """

    observes_instructions = True

    def __init__(self, stop_in_debugger: Callable[[], object]) -> None:
        self.has_errors = False
        self._stop_in_debugger = stop_in_debugger
        self._printed_keys: set[object] = set()
        # By core address: the numbers of its reports and of the launch's pending findings, when last examined.
        self._examined_counts: dict[int, tuple[int, int]] = {}

    def _print_new_findings(self, findings: Iterable[Finding]) -> None:
        new_findings = [finding for finding in findings if finding.key not in self._printed_keys]
        self._printed_keys.update(finding.key for finding in new_findings)
        for finding in new_findings:
            LIBC.fflush(None)
            print(f"{finding}\n", file=sys.stderr, flush=True)
        if any(finding.is_error for finding in new_findings):
            self.has_errors = True
            self._stop_in_debugger()

    def on_instruction(self, context: CoreContext, site: int) -> None:
        """Print the new errors at the line of `site`. Other findings are printed at the end of the launch."""
        scheduler = context.scheduler
        counts = context.core.reports.count, len(scheduler.pending_findings)
        if counts == self._examined_counts.get(context.address, (0, 0)):
            return
        self._examined_counts[context.address] = counts
        scheduler.flush_output()
        innermost_frames = scheduler.kernel.resolve_sites([site])[site][:1]
        self._print_new_findings(
            finding
            for finding in build_findings(scheduler)
            if finding.is_error
            and any((location.file, location.line) in innermost_frames for location in finding.locations)
        )

    def report_finding(self, finding: Finding) -> None:
        """Print a finding that is not part of a launch's result."""
        self._print_new_findings([finding])

    def report_launch_start(self, kernel: str) -> None:
        """Reset the counts of the previous launch."""
        self._examined_counts.clear()

    def report_launch_result(self, result: LaunchResult, /) -> None:
        """Print the findings in `result` that have not been printed yet."""
        self._print_new_findings(result.findings)

    def report_crash_location(self, locations: tuple[Location, ...], /) -> None:
        """Do nothing, because the debugger has already stopped at the signal."""
