"""Derives the status of a unit test from all its events.

GoogleTest's own result is not sufficient, because many tests ignore the result of their comparison script.
"""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ascendsim.findings import Finding
from ascendsim.testing.gtest.events import AssertionFailure, InputRejected, KernelLaunched, TestEnded, select_events
from ascendsim.testing.gtest.shell import CommandResult
from ascendsim.testing.results import Status

MAX_QUOTED_LINES = 12
MAX_REPORTED_FAILURES = 3
_SCRIPT_NAME = re.compile(r"[\w.-]+\.py\b")
_COMPARISON_NAME = re.compile(r"compar|verif|check|cmp", re.I)
_FAILURE_OUTPUT = re.compile(
    r"(?<!\b0 )\bFAIL(ED)?\b|^\[ERROR\]|(?i:^(test )?failed\b(?!:? 0\b)|result\W+false\b)", re.M
)
_MISSING_MODULE_OUTPUT = re.compile(r"^ModuleNotFoundError: No module named '([\w.]+)'(.*)", re.M)
_MISSING_SCRIPT_OUTPUT = re.compile(r"can't open file|\bcd: ")


class Classification(NamedTuple):
    status: Status
    message: str


def _select_scripts(events: Sequence[object]) -> list[CommandResult]:
    """Return the commands that run a Python script."""
    return [result for result in select_events(CommandResult, events) if _SCRIPT_NAME.search(result.command)]


def _get_script_name(script: CommandResult) -> str:
    return str(_SCRIPT_NAME.findall(script.command)[-1])


def _quote_output(script: CommandResult) -> str:
    lines = script.output.strip().splitlines()
    if len(lines) > MAX_QUOTED_LINES:
        half = MAX_QUOTED_LINES // 2
        lines = [*lines[:half], "...", *lines[-half:]]
    return "".join(f"\n    {line}" for line in (f"$ {script.command}", *lines))


def _is_comparison(script: CommandResult) -> bool:
    return script.reads_result or (script.follows_launch and bool(_COMPARISON_NAME.search(_get_script_name(script))))


def _is_missing(script: CommandResult) -> bool:
    return script.exit_code != 0 and bool(_MISSING_SCRIPT_OUTPUT.search(script.output))


def _get_setup_error(events: Sequence[object]) -> str:
    """Return why the test could not run, for a reason that is independent of the kernel, or an empty string."""
    for script in _select_scripts(events):
        if script.exit_code and (match := _MISSING_MODULE_OUTPUT.search(script.output)):
            requirement = f"{_get_script_name(script)} needs the Python module {match[1]}{match[2]}"
            return f"{requirement}; install it for {sys.executable}"
    return "".join(event.message for event in select_events(InputRejected, events))


def _list_failures(events: Sequence[object]) -> list[str]:
    """Return a message for each failed script and assertion. A missing script fails only if it is a comparison."""
    failures = []
    for script in _select_scripts(events):
        name = _get_script_name(script)
        if _is_missing(script):
            if _is_comparison(script):
                failures.append(f"the comparison {name} does not exist:{_quote_output(script)}")
        elif script.exit_code or (_is_comparison(script) and _FAILURE_OUTPUT.search(script.output)):
            role = "comparison" if _is_comparison(script) else "data script"
            failures.append(f"the {role} {name} failed:{_quote_output(script)}")
    for assertion in select_events(AssertionFailure, events):
        if not assertion.is_skip:
            prefix = f"{assertion.location.label}: " if assertion.location else ""
            failures.append(f"{prefix}{assertion.message}")
    return failures


def _has_error_finding(events: Sequence[object]) -> bool:
    return any(finding.is_error for finding in select_events(Finding, events))


def _classify_without_failure(events: Sequence[object]) -> Classification:
    """Return "passed" only if a script or an assertion examined the kernel's output."""
    launches = select_events(KernelLaunched, events)
    if not launches:
        return Classification("unchecked", "the test launches no kernel")
    comparisons = list(filter(_is_comparison, _select_scripts(events)))
    if ineffective := [script for script in comparisons if not script.reads_result]:
        name = _get_script_name(ineffective[0])
        return Classification("unchecked", f"{name} read no file that the test wrote after the launch")
    if comparisons:
        return Classification("passed", f"compared by {_get_script_name(comparisons[0])}")
    if count := select_events(TestEnded, events)[0].assertion_count - launches[0].assertion_count:
        return Classification("passed", f"{count} {'assertions' if count > 1 else 'assertion'} after the launch")
    return Classification("unchecked", "the checker found no error, but the test does not check the kernel's output")


def has_failure(events: Sequence[object]) -> bool:
    """Return whether `events`, which need not belong to a test, include a failure or an error."""
    return bool(_get_setup_error(events) or _list_failures(events) or _has_error_finding(events))


def classify_test(events: Sequence[object]) -> Classification:
    """Return the status of the test that produced `events`."""
    if error := _get_setup_error(events):
        return Classification("error", error)
    if (failures := _list_failures(events)) or _has_error_finding(events):
        return Classification("failed", "\n".join(failures[:MAX_REPORTED_FAILURES]))
    if skips := select_events(AssertionFailure, events):
        return Classification("skipped", skips[0].message or "GTEST_SKIP")
    if not select_events(TestEnded, events):
        return Classification("failed", "the program ended during the test")
    status, message = _classify_without_failure(events)
    missing_names = dict.fromkeys(map(_get_script_name, filter(_is_missing, _select_scripts(events))))
    return Classification(status, "; ".join([message, *(f"{name} does not exist" for name in missing_names)]))
