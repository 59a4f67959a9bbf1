"""Formats the results of `ascendsim test` for the terminal."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

from ascendsim.supervisor.progress import format_counts
from ascendsim.testing.results import TestResult

_MAX_DETAILED_FAILURES = 3  # for each operator and cause; later failures show only their first line
_MAX_REASONS = 3
_MAX_LISTED_OPERATORS = 3  # with more operators, those whose cases were all skipped share one entry


class ResultFormatter:
    """Formats results as they arrive. Unless `verbose`, a repeated warning or error is shown only once."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._occurrences = Counter[object]()

    def _count_occurrence(self, *key: object) -> int:
        """Record one occurrence of `key`, and return the number so far."""
        self._occurrences[key] += 1
        return self._occurrences[key]

    def format_result(self, result: TestResult) -> str:
        """Return the text for `result`, which is empty if there is nothing new to show."""
        heading = f"{result.status:9} {result.operator}: {result.case}"
        details = result.details
        if result.status == "error":
            if self._count_occurrence(result.operator, details) > 1:
                return heading if self._verbose else ""
        elif result.status == "failed":
            is_repeated = self._count_occurrence(result.operator, result.failure_key) > _MAX_DETAILED_FAILURES
            if is_repeated and not self._verbose and not result.smallest:
                details = details.partition("\n")[0]
        elif not self._verbose:
            new_findings = [finding for finding in result.findings if self._count_occurrence(finding.key) == 1]
            if not new_findings:
                return ""
            details = "\n".join(map(str, new_findings))
        return f"{heading}\n{textwrap.indent(details, '  ')}" if details else heading


def _format_reasons(results: list[TestResult]) -> Iterator[str]:
    """Yield the most common messages of `results`. Messages that differ only in numbers or lists count as one."""
    groups = defaultdict[object, list[TestResult]](list)
    for result in results:
        groups[result.status, re.sub(r"\[.*?]|\d+", "", result.message)].append(result)
    for group in sorted(groups.values(), key=len, reverse=True)[:_MAX_REASONS]:
        example = group[0]
        message = " ".join(line.strip() for line in example.message.splitlines()[:2])
        yield f"  {len(group)} {example.status}: {message}"
        if example.note:
            yield f"    note: {example.note}"


def _format_counts(results: list[TestResult]) -> str:
    return format_counts(Counter(result.status for result in results))


def _format_operator_summary(operator: str, results: list[TestResult]) -> Iterator[str]:
    yield f"{operator}: {_format_counts(results)}"
    yield from dict.fromkeys(f"  {result.auto_sync}" for result in results if result.auto_sync)
    yield from _format_reasons([result for result in results if result.status in ("skipped", "unchecked")])
    if inexact_count := sum(1 for result in results if result.status == "passed" and result.mismatches):
        yield f"  {inexact_count} passed with a few elements outside the tolerance; --verbose shows them"


def format_summary(results: list[TestResult]) -> str:
    """Return the counts of `results` for each operator, with the reasons for skipped and unchecked cases."""
    results_by_operator = defaultdict[str, list[TestResult]](list)
    for result in results:
        results_by_operator[result.operator].append(result)
    operator_count = len(results_by_operator)

    lines = [""]
    skipped_results = []  # a repository often has many operators without a runnable case
    for operator, operator_results in results_by_operator.items():
        if operator_count > _MAX_LISTED_OPERATORS and all(result.status == "skipped" for result in operator_results):
            skipped_results += operator_results
        else:
            lines += _format_operator_summary(operator, operator_results)
    if skipped_results:
        lines.append(f"{len({result.operator for result in skipped_results})} more with no case to run:")
        lines += _format_reasons(skipped_results)
    if operator_count > 1:
        lines.append(f"\n{operator_count} operators: {_format_counts(results)}")
    return "\n".join(lines)
