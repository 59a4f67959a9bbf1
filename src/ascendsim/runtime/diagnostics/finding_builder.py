"""Builds the findings of a launch from the engine's reports and the scheduler's pending findings.

The rest of the package is imported lazily, because a launch without findings does not need it.
"""

import ctypes
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import cast

from ascendsim.engine.state import Core, Report, ReportList
from ascendsim.findings import Finding, FindingKind
from ascendsim.runtime.kernel import Frame, create_locations
from ascendsim.runtime.scheduler import PendingFinding, Scheduler
lazy from ascendsim.runtime.diagnostics.classification import classify_report
lazy from ascendsim.runtime.diagnostics.decoded_report import DecodedReport, LaunchSymbols, list_sites
lazy from ascendsim.runtime.diagnostics.deduplication import merge_duplicates, remove_implied_findings
lazy from ascendsim.runtime.diagnostics.fault_messages import describe_report


def _list_reports(reports: ReportList) -> list[Report]:
    return list((Report * reports.count).from_address(cast(int, reports.items))) if reports.count else []


def _collect_reports(scheduler: Scheduler) -> list[tuple[Report, Core | None]]:
    """Return each report with its core, in block order, followed by the reports of faults across cores."""
    reports: list[tuple[Report, Core | None]] = [
        (report, context.core) for context in scheduler.core_contexts for report in _list_reports(context.core.reports)
    ]
    reports.sort(key=lambda item: item[0].block)
    return reports + [(report, None) for report in _list_reports(scheduler.launch.reports)]


def _convert_report(report: DecodedReport, frames: Mapping[int, list[Frame]]) -> Finding:
    message = describe_report(report)
    kind, severity = classify_report(report, message.identifier)
    current = create_locations(frames.get(report.raw.current_access.site, []), message.note)
    related = create_locations(frames.get(report.raw.previous_access.site, []), message.related_note)
    return Finding(
        kind,
        severity,
        message.text,
        message.hint,
        tuple(related + current if kind is FindingKind.RACE else current + related),  # a race is shown in program order
        cores=report.raw.block_count,
        count=report.raw.count,
        identifier=message.identifier,
        fields=message.fields,
    )


def _convert_pending_finding(pending: PendingFinding, frames: Mapping[int, list[Frame]]) -> Finding:
    locations = (location for site, note in pending.sites for location in create_locations(frames.get(site, []), note))
    return replace(pending.message.create_finding(tuple(locations)), cores=len(pending.core_indexes))


def build_findings(scheduler: Scheduler) -> list[Finding]:
    """Return the findings that the launch of `scheduler` has produced so far, deduplicated, with errors first."""
    reports = _collect_reports(scheduler)
    if not reports and not scheduler.pending_findings:
        return []
    sites = {site for report, core in reports for site in list_sites(report, core)}
    sites |= {site for pending in scheduler.pending_findings for site, _ in pending.sites}
    frames = scheduler.kernel.resolve_sites(sites - {0})
    symbols = LaunchSymbols(
        scheduler.architecture,
        scheduler.ops,
        scheduler.geometry,
        scheduler.regions,
        scheduler.get_core_description,
        frames,
    )
    reported: list[tuple[Finding, Hashable]] = []
    for report, core in reports:
        reporter = None if core is None else ctypes.addressof(core)
        reported.append((_convert_report(DecodedReport(report, core, symbols), frames), reporter))
    for pending in sorted(scheduler.pending_findings, key=lambda pending: min(pending.core_indexes)):
        reported.append((_convert_pending_finding(pending, frames), min(pending.core_indexes)))
    findings = remove_implied_findings(merge_duplicates(reported))
    findings.sort(key=lambda finding: not finding.is_error)
    return [replace(item, kernel=scheduler.kernel.name, of_cores=scheduler.launch.block_count) for item in findings]
