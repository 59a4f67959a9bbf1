"""Selects the kind and severity of an engine report.

The catalog gives the defaults. `Architecture.warnings` lists the cases that occur in working CANN kernels, in which an
error becomes a warning.
"""

from ascendsim.engine.checker.faults import Fault
from ascendsim.findings import FindingKind, Severity
from ascendsim.findings.catalog import get_finding_type
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport


def is_unused_l0_overrun(report: DecodedReport) -> bool:
    """Return whether `report` is an overrun of an L0 buffer into memory that no other buffer occupies."""
    if report.fault is not Fault.BUFFER_OVERRUN or report.raw.related_buffer.size:
        return False
    return report.memory in report.architecture.warnings.unallocated_overrun_memories


def _is_redundant_initialization(report: DecodedReport) -> bool:
    """Return whether several cores execute one fill call such as InitOutput, and therefore write the same constant."""
    is_same_site = report.raw.current_access.site == report.raw.previous_access.site
    is_fill = report.instruction in report.architecture.warnings.cross_core_fill_instructions
    return report.fault is Fault.CROSS_CORE_DATA_RACE and is_same_site and is_fill


def _is_tolerated_same_pipe_race(report: DecodedReport) -> bool:
    if report.fault is not Fault.DATA_RACE or report.pipe is not report.previous_pipe:
        return False
    rules = report.architecture.warnings
    return report.pipe.name in rules.same_pipe_race_pipes or report.memory in rules.same_pipe_race_memories


def classify_report(report: DecodedReport, identifier: str) -> tuple[FindingKind, Severity]:
    """Return the kind and severity of `report`, whose finding has `identifier`."""
    finding_type = get_finding_type(identifier)
    if _is_redundant_initialization(report) or _is_tolerated_same_pipe_race(report) or is_unused_l0_overrun(report):
        return finding_type.kind, Severity.WARNING
    return finding_type.kind, finding_type.severity
