"""Selects the message function of an engine report, and calls it with the report's values."""

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.findings.message import Message
from ascendsim.runtime.diagnostics.decoded_report import DecodedReport
from ascendsim.runtime.diagnostics.messages import (
    bounds,
    data_cache,
    flags,
    operands,
    parameters,
    queues,
    races,
    uninitialized,
)

_SUBJECTS = (races, data_cache, flags, queues, operands, bounds, uninitialized, parameters)

RULE_FAULTS = (Fault.INVALID_ARGUMENTS, Fault.UNSUPPORTED_ARGUMENTS)
FAULT_FUNCTIONS = {fault: function for subject in _SUBJECTS for fault, function in subject.FAULTS.functions.items()}
RULE_FUNCTIONS = parameters.RULES.functions


def describe_report(report: DecodedReport) -> Message:
    """Return the message of `report`."""
    if report.fault in RULE_FAULTS:
        function = RULE_FUNCTIONS[Rule(report.raw.values[0])]
        first_index = 1
    else:
        function = FAULT_FUNCTIONS[report.fault]
        first_index = 0
    value_count = function.__code__.co_argcount - 1
    return function(report, *(report.raw.values[first_index + index] for index in range(value_count)))
