"""The result of each case of `ascendsim test`, and its text, JSON and JUnit XML forms."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol
from xml.etree import ElementTree

import msgspec

from ascendsim.findings import Finding
from ascendsim.support.auto_sync import AutoSyncSetting

# "unchecked": the case ran without an error, but no value was compared. "error": it could not be read or built.
type Status = Literal["passed", "failed", "unchecked", "skipped", "error"]

STATUSES: tuple[Status, ...] = ("passed", "failed", "unchecked", "skipped", "error")
NO_CASES_MESSAGE = "the operator has no cases; write tests/cases.py, or use --cases or --generate"
_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped", "unchecked": "skipped"}
_INVALID_XML_CHARACTER = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass
class TestResult:
    """The result of one case or unit test. The field names are JSON keys."""

    __test__ = False  # pytest must not collect this class

    operator: str
    case: str
    status: Status
    message: str = ""
    findings: list[Finding] = field(default_factory=list)
    mismatches: list[Any] = field(default_factory=list)  # of `comparison.Mismatch`, whose module imports NumPy
    smallest: TestResult | None = None  # of the smallest case that was found to fail in the same way
    seconds: float = 0.0
    output: str = ""
    note: str = ""  # why the cause may be in the case, and not in the operator
    auto_sync: AutoSyncSetting | None = None  # None if no kernel was built

    @property
    def details(self) -> str:
        """The findings, the message, the mismatches, the smallest case and the note, as lines of text."""
        errors = [str(finding) for finding in self.findings if finding.is_error]
        warnings = [str(finding) for finding in self.findings if not finding.is_error]
        parts = [*errors, self.message, *map(str, self.mismatches), *warnings]
        if self.smallest:
            parts.append(f"smallest: {self.smallest.case}\n{textwrap.indent(self.smallest.details, '  ')}")
        if self.note:
            parts.append(f"note: {self.note}")
        return "\n".join(filter(None, parts))

    @property
    def failure_key(self) -> object:
        """A value that is equal for failures that are assumed to have the same cause."""
        for finding in self.findings:
            if finding.is_error:
                return finding.key
        return "values" if self.mismatches else re.sub(r"\d+", "", self.message)


class Job(Protocol):
    """A picklable task for a worker. It runs the user's code only through `worker.run_isolated`."""

    @property
    def operator(self) -> str: ...
    @property
    def expected_result_count(self) -> int:
        """The number of results that the job and its follow-up jobs will produce, as far as is known."""

    def __call__(self) -> Sequence[TestResult | Job]:
        """Return results, and follow-up jobs for the remaining work."""


def _count_statuses(results: Sequence[TestResult]) -> dict[str, int]:
    counts = Counter(result.status for result in results)
    return {status: counts[status] for status in STATUSES}


def convert_to_json(results: Sequence[TestResult]) -> dict[str, Any]:
    return {"summary": _count_statuses(results), "cases": msgspec.to_builtins(results)}


def _get_junit_totals(results: Sequence[TestResult]) -> dict[str, str]:
    counts = _count_statuses(results)
    return {
        "tests": str(len(results)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"] + counts["unchecked"]),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _add_junit_case(suite: ElementTree.Element, result: TestResult) -> None:
    attributes = {"classname": result.operator, "name": result.case, "time": f"{result.seconds:.3f}"}
    case = ElementTree.SubElement(suite, "testcase", attributes)
    details = result.details
    output = result.output
    if tag := _JUNIT_TAGS.get(result.status):
        ElementTree.SubElement(case, tag, message=details.partition("\n")[0]).text = details
    else:
        output += details
    if output:
        ElementTree.SubElement(case, "system-out").text = output


def format_junit(results: Sequence[TestResult]) -> str:
    """Return JUnit XML with a suite for each operator. JUnit has no "unchecked", so such a case counts as skipped."""
    root = ElementTree.Element("testsuites", {"name": "ascendsim"} | _get_junit_totals(results))
    for operator in dict.fromkeys(result.operator for result in results):
        suite_results = [result for result in results if result.operator == operator]
        suite = ElementTree.SubElement(root, "testsuite", {"name": operator} | _get_junit_totals(suite_results))
        for result in suite_results:
            _add_junit_case(suite, result)
    ElementTree.indent(root)
    text = _INVALID_XML_CHARACTER.sub("?", ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
