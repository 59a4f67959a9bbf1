"""Suppressions: known errors that the user has listed, which are then reported as warnings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from ascendsim.findings import Finding, FindingKind, Severity
from ascendsim.support.errors import InputError


class Suppression(NamedTuple):
    """Matches the findings of `kind` in the files that match the glob `file`, at `line` or at any line."""

    kind: FindingKind
    file: str
    line: int | None

    def matches_finding(self, finding: Finding) -> bool:
        """Return whether `finding` has this kind and a matching location, other than a caller."""
        return finding.kind is self.kind and any(
            not location.is_caller and self.line in (None, location.line) and PurePath(location.file).match(self.file)
            for location in finding.locations
        )


def parse_suppression(entry: str, setting: str) -> Suppression:
    """Parse `KIND FILE[:LINE]`. `setting` names the option that contains `entry`, for the error message."""
    match = re.fullmatch(rf"({'|'.join(FindingKind)})\s+(.+?)(?::(\d+))?", entry.strip())
    if not match:
        raise InputError(f"{setting} must be KIND FILE[:LINE], got {entry!r}; the kinds are {', '.join(FindingKind)}")
    kind, file, line = match.groups()
    return Suppression(FindingKind(kind), file, int(line) if line else None)


def apply_suppressions(findings: Sequence[Finding], suppressions: Sequence[Suppression]) -> list[Finding]:
    """Return `findings`, with the severity warning for each that matches one of `suppressions`."""
    return [
        replace(finding, severity=Severity.WARNING)
        if any(suppression.matches_finding(finding) for suppression in suppressions)
        else finding
        for finding in findings
    ]
