"""Merges the findings of a launch that refer to the same source lines."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace

from ascendsim.findings import Finding, FindingKind


def merge_duplicates(findings: Iterable[tuple[Finding, Hashable]]) -> list[Finding]:
    """Return the first finding for each key, with the total numbers of occurrences and cores.

    Each finding is paired with its reporter. The findings of one reporter can describe the same blocks, so only the
    largest core count of each reporter is added.
    """
    first_by_key: dict[object, Finding] = {}
    counts: Counter[object] = Counter()
    core_counts: dict[object, dict[Hashable, int]] = {}
    for finding, reporter in findings:
        key = finding.key
        first_by_key.setdefault(key, finding)
        counts[key] += finding.count
        by_reporter = core_counts.setdefault(key, {})
        by_reporter[reporter] = max(by_reporter.get(reporter, 0), finding.cores)
    return [
        replace(finding, cores=sum(core_counts[key].values()), count=counts[key])
        for key, finding in first_by_key.items()
    ]


def _get_source_lines(finding: Finding) -> object:
    _kind, _severity, source_lines = finding.key
    return source_lines


def _is_implied_by_race(finding: Finding) -> bool:
    return finding.kind is FindingKind.CACHE_LINE or (finding.kind is FindingKind.RACE and not finding.is_error)


def remove_implied_findings(findings: list[Finding]) -> list[Finding]:
    """Remove the cache line findings and race warnings whose source lines also have a race error."""
    race_errors = (
        item for item in findings if item.is_error and item.kind in (FindingKind.RACE, FindingKind.CROSS_CORE_RACE)
    )
    racing_lines = {_get_source_lines(finding) for finding in race_errors}
    return [item for item in findings if not (_is_implied_by_race(item) and _get_source_lines(item) in racing_lines)]
