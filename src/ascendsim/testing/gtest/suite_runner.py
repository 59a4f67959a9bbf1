"""Runs a suite of unit tests under the supervisor. If a test ends the process, the others run in a new one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from ascendsim.findings import Finding
from ascendsim.op_api.discovery import has_kernel_for
from ascendsim.projects import layout
from ascendsim.projects.host_code import host_library
from ascendsim.projects.kernel_code.kernel_options import read_kernel_options
from ascendsim.supervisor.reporter import Reporter
from ascendsim.supervisor.worker import MAX_OUTPUT_BYTES, ProcessResult, run_isolated
from ascendsim.testing.discovery import DiscoveredProject
from ascendsim.testing.gtest.events import TestEnded, TestListed, TestStarted, select_events
from ascendsim.testing.gtest.result_classifier import classify_test, has_failure
from ascendsim.testing.gtest.suite_builder import MissingLibraryError, build_suite
from ascendsim.testing.gtest.suites import UNREGISTERED_MESSAGE, Suite, find_suites
from ascendsim.testing.gtest.working_directory import ScratchDirectory
from ascendsim.testing.options import RunOptions
from ascendsim.testing.results import Job, Status, TestResult
lazy from ascendsim.testing.gtest.event_listener import run_test_program
lazy from ascendsim.testing.gtest.tiling_context_stub import register_host_functions

_TEST_NAME_FRAGMENT = re.compile(r"[\w./]*")


def _split_events_by_test(process: ProcessResult) -> Iterator[list[object]]:
    """Yield the events of each completed test, and then all remaining events.

    The events of a fixture between two tests belong to the second. The supervisor's own findings come last.
    """
    events: list[object] = []
    for event in process.results:
        events.append(event)
        if isinstance(event, TestEnded):
            yield events
            events = []
    reported_keys = {finding.key for finding in select_events(Finding, process.results)}
    yield [*events, *(finding for finding in process.findings if finding.key not in reported_keys)]


@dataclass(frozen=True)
class SuiteJob:
    """Builds `suite` and runs its tests."""

    operator: str
    suite: Suite
    options: RunOptions
    names_include_flags: bool = False  # the project builds the same tests with several sets of flags
    expected_result_count: int = 1

    def _build_and_run(self, scratch: ScratchDirectory, gtest_filter: str, reporter: Reporter) -> None:
        device = self.options.settings.device
        project = self.suite.project
        try:
            library = build_suite(self.suite, scratch, device.chip)
        except MissingLibraryError as error:
            reporter.send_result(error)
            return
        if b"FakerReset" in library.read_bytes():  # the tests use OpTilingContextBuilder, so they need the host code
            register_host_functions(host_library.load_host_library(project), device.chip)
        if not read_kernel_options(project, self.suite.operator, device.chip.series.name).auto_sync:
            device = replace(device, auto_sync=False)
        reporter.restart_clock()
        run_test_program(library, [self.suite.name, f"--gtest_filter={gtest_filter}"], scratch, device, reporter)

    def _create_suite_result(self, status: Status, message: str) -> TestResult:
        return TestResult(self.operator, f"the unit tests of {self.suite.name}", status, message)

    def _create_build_failure_result(self, status: Status, message: str) -> TestResult:
        if self.suite.is_unregistered:
            return self._create_suite_result("skipped", f"{UNREGISTERED_MESSAGE}, and {message}")
        return self._create_suite_result(status, message)

    def _create_test_result(self, name: str, events: list[object], scratch: ScratchDirectory) -> TestResult:
        status, message = classify_test(events)
        if self.names_include_flags:
            name = " ".join([name, *self.suite.flags])
        if self.suite.is_unregistered and status in ("failed", "error"):
            message = f"{message}\nnote: {UNREGISTERED_MESSAGE}".strip()
        # Keep the first finding with each key, in the order of their last occurrences.
        findings_by_key = {finding.key: finding for finding in reversed(select_events(Finding, events))}
        findings = list(reversed(findings_by_key.values()))
        start = next(iter(select_events(TestStarted, events)), None)
        end = next(iter(select_events(TestEnded, events)), None)
        log = scratch.log_file.read_bytes()[start.log_offset if start else 0 : end.log_offset if end else None]
        output = scratch.restore_paths(log[-MAX_OUTPUT_BYTES:].decode(errors="replace"))
        seconds = end.time - start.time if start and end else 0
        return TestResult(self.operator, name, status, message, findings, seconds=seconds, output=output)

    def _run_tests(self, scratch: ScratchDirectory, gtest_filter: str) -> Iterator[TestResult]:
        process = run_isolated(partial(self._build_and_run, scratch, gtest_filter), self.options.settings)
        if missing_libraries := select_events(MissingLibraryError, process.results):
            yield self._create_build_failure_result("skipped", str(missing_libraries[0]))
            return
        if process.error_message:
            yield self._create_build_failure_result("error", process.error_message)
            return
        pending_names = [event.name for event in select_events(TestListed, process.results)]
        *completed_tests, final_events = _split_events_by_test(process)
        for events in (*completed_tests, final_events):
            for start in select_events(TestStarted, events):
                pending_names.remove(start.name)
                result = self._create_test_result(start.name, events, scratch)
                result.auto_sync = process.auto_sync.get(self.suite.operator)
                yield result
        if select_events(TestStarted, final_events):  # a test ended the process
            if pending_names:
                yield from self._run_tests(scratch, ":".join(pending_names))
        elif pending_names or has_failure(final_events):
            for name in pending_names or [f"{self.suite.name}, outside its tests"]:
                yield self._create_test_result(name, final_events, scratch)
        elif not completed_tests and not self.options.name_filter:
            yield self._create_suite_result("skipped", "their sources define no test")

    def __call__(self) -> list[TestResult]:
        chip = self.options.settings.device.chip
        if self.suite.other_chips:
            message = f"CMakeLists.txt registers them only for {self.suite.other_chips}"
            return [self._create_suite_result("skipped", message)]
        if not has_kernel_for(self.suite.project, chip):
            return [self._create_suite_result("skipped", f"the operator is not defined for {chip.series.name}")]
        scratch = ScratchDirectory.for_suite(self.suite.directory, self.suite.project.root, self.suite.name)
        with scratch.create_temporarily():
            return list(self._run_tests(scratch, f"*{self.options.name_filter}*"))


def create_jobs(project: DiscoveredProject, options: RunOptions) -> list[Job]:
    """Return a job for each suite of `project`, or none if no GoogleTest name can match the name filter."""
    project_layout = layout.find_project(project.directory, options.include_dirs, tuple(options.defines.items()))
    if not _TEST_NAME_FRAGMENT.fullmatch(options.name_filter):
        return []
    suites = find_suites(project_layout, options.settings.device.chip)
    return [SuiteJob(project.name, suite, options, names_include_flags=len(suites) > 1) for suite in suites]
