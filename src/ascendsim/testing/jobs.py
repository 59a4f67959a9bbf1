"""The jobs that test an operator against a reference: list its cases, run a batch of them, and shrink a failure."""

import functools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ascendsim.compiler.build_errors import BuildError
from ascendsim.findings import FindingKind
from ascendsim.op_api.discovery import has_kernel_for
from ascendsim.projects import layout
from ascendsim.supervisor.reporter import Reporter
from ascendsim.supervisor.worker import ProcessResult, run_isolated
from ascendsim.support.errors import UnsupportedChipError
from ascendsim.testing.discovery import DiscoveredProject
from ascendsim.testing.options import RunOptions
from ascendsim.testing.results import NO_CASES_MESSAGE, Job, TestResult
lazy from ascendsim.supervisor.worker_observer import observe_launches
lazy from ascendsim.testing.case_runner import CaseRunner
lazy from ascendsim.testing.references import requires_torch
lazy from ascendsim.testing.shapes import shrink_case

if TYPE_CHECKING:  # not lazy, because dataclasses evaluate their annotations
    from ascendsim.testing.cases import Case

BATCH_SECONDS = 10  # a batch then returns its results, so that its remaining cases can go to idle workers
SHRINK_SECONDS = 20

type _Work = Callable[[CaseRunner, Reporter], None]


def _load_and_run(project: DiscoveredProject, options: RunOptions, work: _Work, reporter: Reporter) -> None:
    reporter.restart_clock()
    observe_launches(reporter, options.suppressions)
    try:
        runner = CaseRunner(project, options)
    except UnsupportedChipError as error:
        reporter.send_result(error)
    else:
        work(runner, reporter)


def _run_in_child(project: DiscoveredProject, options: RunOptions, work: _Work) -> ProcessResult:
    """Load `project` in a supervised child and call `work`. For another chip's operator, the result is the error."""
    return run_isolated(
        functools.partial(_load_and_run, project, options, work),
        options.settings,
        preload_modules=["ascendsim.testing.case_runner"],
        preload_torch=options.needs_torch,
    )


def _describe_early_exit(operator: str, case_name: str, process: ProcessResult) -> TestResult:
    """Return the result for a child that ended before its work was complete."""
    if process.error_message:
        return TestResult(operator, case_name, "error", process.error_message, output=process.output)
    fatal_findings = [
        finding for finding in process.findings if finding.kind in (FindingKind.CRASH, FindingKind.TIMEOUT)
    ][-1:]
    message = "" if fatal_findings else f"the process ended with status {process.exit_status}"
    auto_sync = next(iter(process.auto_sync.values()), None)
    return TestResult(
        operator, case_name, "failed", message, fatal_findings, output=process.output, auto_sync=auto_sync
    )


def _has_finding(result: TestResult, kind: FindingKind) -> bool:
    return any(finding.kind is kind for finding in result.findings)


@dataclass(frozen=True)
class _ProjectJob:
    project: DiscoveredProject
    options: RunOptions

    @property
    def operator(self) -> str:
        return self.project.name

    @property
    def expected_result_count(self) -> int:
        return 1


@dataclass(frozen=True)
class ListingJob(_ProjectJob):
    """Builds the host code and reads the cases. Cases with the same element types share builds, and so one batch."""

    def _get_skip_reason(self) -> str:
        """Return why nothing needs to be built. A project that is tested alone is always loaded, for a full message."""
        chip = self.options.settings.device.chip
        if not self.project.is_one_of_several:
            return ""
        if not has_kernel_for(layout.find_project(self.project.directory), chip):
            return f"the operator is not defined for {chip.series.name}"
        return "" if self.project.case_files or self.options.generate else NO_CASES_MESSAGE

    @staticmethod
    def _send_cases(runner: CaseRunner, reporter: Reporter) -> None:
        reporter.send_result(runner.list_cases())

    def __call__(self) -> list[TestResult | Job]:
        if reason := self._get_skip_reason():
            return [TestResult(self.operator, "cases", "skipped", reason)]
        process = _run_in_child(self.project, self.options, self._send_cases)
        if not process.results:
            return [_describe_early_exit(self.operator, "loading", process)]
        if isinstance(process.results[0], UnsupportedChipError):
            return [TestResult(self.operator, "loading", "skipped", str(process.results[0]))]
        cases: list[Case] = process.results[0]
        needs_torch = requires_torch(cases, self.project.directory, self.project.python_file)
        options = replace(self.options, needs_torch=needs_torch)
        cases_by_dtypes: dict[tuple[str, ...], list[Case]] = {}
        skipped = []
        for case in cases:
            if case.skip_reason:
                skipped.append(
                    TestResult(self.operator, case.label, "skipped", case.skip_reason, note=case.failure_note)
                )
            else:
                cases_by_dtypes.setdefault(case.dtype_names, []).append(case)
        return [*(BatchJob(self.project, options, batch) for batch in cases_by_dtypes.values()), *skipped]


@dataclass(frozen=True)
class BatchJob(_ProjectJob):
    """Runs cases in one child, which builds each variant of the kernel once."""

    cases: list[Case]
    shrunk_failures: tuple[object, ...] = ()  # the failure keys that already have a ShrinkJob

    @property
    def expected_result_count(self) -> int:
        return len(self.cases)

    def _evaluate_cases(self, runner: CaseRunner, reporter: Reporter) -> None:
        """Send the result of each case until BATCH_SECONDS have passed, and then None."""
        elapsed_seconds = 0.0
        build_errors: list[str] = []  # since the last successful build
        for index, case in enumerate(self.cases):
            reporter.restart_clock()
            if len(build_errors) >= 2 and build_errors[-1] == build_errors[-2]:  # the error is independent of the case
                result = TestResult(self.operator, case.label, "error", build_errors[-1])
            else:
                try:
                    result = runner.evaluate_case(case)
                    build_errors.clear()
                except BuildError as error:
                    build_errors.append(str(error))
                    result = TestResult(self.operator, case.label, "error", str(error))
            reporter.send_result(result)
            if index > 0:  # the time of the first case includes the build
                elapsed_seconds += result.seconds
            if elapsed_seconds > BATCH_SECONDS:
                break
        reporter.send_result(None)

    def run_cases(self) -> list[TestResult]:
        """Return the results of the first case, and of as many more as one child completes."""
        process = _run_in_child(self.project, self.options, self._evaluate_cases)
        results: list[TestResult] = list(filter(None, process.results))
        if None in process.results:
            return results
        if process.error_message:
            return [_describe_early_exit(self.operator, case.label, process) for case in self.cases]
        interrupted = _describe_early_exit(self.operator, self.cases[len(results)].label, process)
        # An earlier case may have corrupted the process, so a crash counts only for the first case of a child.
        if not results or _has_finding(interrupted, FindingKind.TIMEOUT):
            results.append(interrupted)
        return results

    def __call__(self) -> list[TestResult | Job]:
        results = self.run_cases()
        shrunk_failures = self.shrunk_failures
        items: list[TestResult | Job] = []
        for case, result in zip(self.cases, results, strict=False):
            can_shrink = case.is_valid and result.status == "failed" and not _has_finding(result, FindingKind.TIMEOUT)
            if self.options.shrink and can_shrink and result.failure_key not in shrunk_failures:
                shrunk_failures += (result.failure_key,)
                items.append(ShrinkJob(self.project, self.options, case, result))
            else:
                items.append(result)
        remaining = self.cases[len(results) :]
        middle = len(remaining) // 2
        for half in (remaining[:middle], remaining[middle:]):
            if half:
                items.append(replace(self, cases=half, shrunk_failures=shrunk_failures))
        return items


@dataclass(frozen=True)
class ShrinkJob(_ProjectJob):
    """Adds to the failed `result` of `case` the smallest case that fails in the same way, within SHRINK_SECONDS."""

    case: Case
    result: TestResult

    def _search_smaller_cases(
        self, evaluate_case: Callable[[Case], TestResult], report_failure: Callable[[TestResult], None]
    ) -> None:
        deadline = time.monotonic() + SHRINK_SECONDS

        def reproduces_failure(case: Case) -> bool:
            if time.monotonic() < deadline:
                with suppress(BuildError):
                    result = evaluate_case(case)
                    if result.status == "failed" and result.failure_key == self.result.failure_key:
                        report_failure(replace(result, case=repr(case), note=""))
                        return True
            return False

        shrink_case(self.case, reproduces_failure)

    def _send_smaller_failures(self, runner: CaseRunner, reporter: Reporter) -> None:
        self._search_smaller_cases(runner.evaluate_case, reporter.send_result)

    def __call__(self) -> list[TestResult | Job]:
        options = replace(self.options, settings=replace(self.options.settings, timeout=SHRINK_SECONDS))
        failures: list[TestResult] = []
        if _has_finding(self.result, FindingKind.CRASH):  # each attempt may end its child, so each needs a new one
            self._search_smaller_cases(
                lambda case: BatchJob(self.project, options, [case]).run_cases()[0], failures.append
            )
        else:
            failures = _run_in_child(self.project, options, self._send_smaller_failures).results
        return [replace(self.result, smallest=failures[-1] if failures else None)]
