"""Runs one candidate of `tune` on a worker, and determines its status."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ascendsim.findings import Finding, FindingKind
from ascendsim.supervisor.reporter import Reporter
from ascendsim.supervisor.worker import ProcessResult, WorkerSettings, run_isolated
from ascendsim.tuning.dependencies import DependencyTracker
from ascendsim.tuning.space import Parameters
from ascendsim.tuning.trials import PRELOAD_MODULES, ProgramTrial, Trial, TrialReturned

type Status = Literal["ok", "wrong", "findings", "crash", "timeout", "error"]


@dataclass
class Candidate:
    """The result for one choice of `parameters`. The field names are keys in the JSON output and the results file."""

    parameters: Parameters
    status: Status
    duration_us: float | None = None  # the sum over its launches, if the status is "ok"
    reason: str = ""  # why it was dropped
    findings: list[Finding] = field(default_factory=list)
    launches: list[dict[str, Any]] = field(default_factory=list)
    output: str = ""  # the end of the output of a dropped candidate
    is_reused: bool = False  # it is from the results file


class _DependencyRead(NamedTuple):
    dependency: str
    digest: str


@dataclass(frozen=True)
class CandidateTask:
    """The task that a worker runs. It returns the Candidate, and the digest of each dependency."""

    trial: Trial
    parameters: Parameters
    settings: WorkerSettings
    keep_warnings: bool

    def __call__(self) -> tuple[Candidate, dict[str, str]]:
        process = run_isolated(self._run_trial, self.settings, PRELOAD_MODULES)
        status, reason = self._classify_process(process)
        candidate = Candidate(self.parameters, status, None, reason, process.findings, process.launches)
        if status == "ok":
            candidate.duration_us = sum(launch["duration_us"] for launch in process.launches)
        else:
            candidate.output = process.output
        reads = [result for result in process.results if isinstance(result, _DependencyRead)]
        return candidate, {read.dependency: read.digest for read in reads}

    def _run_trial(self, reporter: Reporter) -> None:
        tracker = DependencyTracker(lambda name, digest: reporter.send_result(_DependencyRead(name, digest)))
        tracker.start()
        if isinstance(self.trial, ProgramTrial):
            for argument in self.trial.arguments:  # any may be a path, or have the form --option=PATH
                tracker.record_file(argument.rpartition("=")[2], "data")
        self.trial.run(self.parameters, self.settings, reporter)

    def _classify_process(self, process: ProcessResult) -> tuple[Status, str]:
        """Return the status of the candidate, and the reason for dropping it."""
        if process.error_message:
            return "error", process.error_message
        findings = [finding for finding in process.findings if finding.is_error or not self.keep_warnings]
        for finding in findings:
            if finding.kind is FindingKind.CRASH:
                return "crash", finding.message
            if finding.kind is FindingKind.TIMEOUT:
                return "timeout", finding.message
        if findings:
            finding = max(findings, key=lambda finding: finding.is_error)
            return "findings", f"{finding.severity}[{finding.kind}]: {finding.message}"
        if isinstance(self.trial, ProgramTrial):
            if process.exit_status:
                return "wrong", f"the program ended with status {process.exit_status}"
        else:
            returned = next((result for result in process.results if isinstance(result, TrialReturned)), None)
            if returned is None:
                return "crash", f"the process ended with status {process.exit_status} before the trial returned"
            if returned.failure:
                return "wrong", returned.failure
        if not process.launches:
            return "error", "no kernel was launched, so there is no time to predict"
        if not all("duration_us" in launch for launch in process.launches):
            return "error", "a launch was not profiled; select the Device outside `tune`, and not in the trial"
        return "ok", ""
