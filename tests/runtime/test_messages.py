"""Every fault has a message that can be formatted, and whose identifier is in the catalog."""

import pytest

from ascendsim.chips.architecture import get_architecture
from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.engine.state import Report
from ascendsim.findings.catalog import list_finding_types
from ascendsim.isa.definitions import int_param
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Pipe
from ascendsim.runtime.diagnostics.fault_messages import RULE_FAULTS, describe_report
from ascendsim.runtime.diagnostics.messages import cross_core_sync, host_calls


class StubReport:
    """Has the attributes of a DecodedReport. The braces check that source text is never used as a template."""

    instruction = "Add"
    previous_instruction = "DataCopy"
    pipe = Pipe.V
    previous_pipe = Pipe.MTE2
    access_type = "read"
    previous_access_type = "write"
    core = "core 0"
    previous_core = "core 1"
    core_type = "vector"
    core_state = None
    architecture = get_architecture()
    memory = "UB"
    buffer = "buffer `{x}`"
    origin_buffer = "buffer `{y}`"
    offset = 64
    allocation_bytes = 4096

    def __init__(self, fault, first_value):
        self.fault = fault
        self.raw = Report(fault=fault, values=(first_value, 1, 1))

    def get_operand_name(self, record_offset):
        return "dst"

    def get_limited_parameter(self, word_index):
        return int_param("repeatTimes", "repeats", (0, 255))


def describe_engine_fault(fault):
    if isinstance(fault, Rule):
        return describe_report(StubReport(Fault.INVALID_ARGUMENTS, fault))
    return describe_report(StubReport(fault, 8))


ENGINE_FAULTS = [*(fault for fault in Fault if fault not in RULE_FAULTS), *Rule]
RUNTIME_MESSAGES = [
    host_calls.describe_invalid_mode("Cast", DType.FLOAT32, DType.FLOAT32, "CAST_NONE", ["CAST_RINT"]),
    host_calls.describe_invalid_type("Add", DType.FLOAT32, DType.FLOAT32, []),
    host_calls.describe_failed_assertion("a{0} > 1", "{detail}"),
    host_calls.describe_trap(),
    host_calls.describe_unknown_variant("Add"),
    host_calls.describe_dump_out_of_bounds(64, 32),
    cross_core_sync.describe_deadlock([("core 0", cross_core_sync.POLLED_VALUE)], "core 1", 1, 48),
    cross_core_sync.describe_too_many_cores(256),
    cross_core_sync.describe_small_workspace("SyncAll", 32),
    cross_core_sync.describe_nonzero_workspace("SyncAll"),
    cross_core_sync.describe_missing_core_type("cube"),
    cross_core_sync.describe_invalid_flag_pipe(Pipe.S),
    cross_core_sync.describe_invalid_flag_mode(1, True),
    cross_core_sync.describe_flag_overflow(3, 15),
]


@pytest.mark.parametrize("fault", ENGINE_FAULTS, ids=[fault.name for fault in ENGINE_FAULTS])
def test_fault_has_a_message_with_the_matching_identifier(fault):
    message = describe_engine_fault(fault)
    assert message.identifier == fault.name.lower().replace("_", "-")
    assert message.fields["instruction"] == "Add"


def test_each_message_has_a_distinct_identifier_from_the_catalog():
    identifiers = [message.identifier for message in [*map(describe_engine_fault, ENGINE_FAULTS), *RUNTIME_MESSAGES]]
    assert len(set(identifiers)) == len(identifiers)
    assert set(identifiers) <= {item.identifier for item in list_finding_types()}


def test_braces_in_a_field_are_printed_unchanged():
    message = host_calls.describe_failed_assertion("a{0} > 1", "{detail}")
    assert message.text == "the assertion `a{0} > 1` failed: {detail}"
