"""The ACL runtime and the aclnn functions, as a C++ program sees them."""

import json
import re
from pathlib import Path

import pytest
from support import SHARED, needs_shared, run_cli

PROGRAM = Path(__file__).with_name("acl_scenarios.cpp")
SOURCE = PROGRAM.read_text()


def run_scenarios(*arguments):
    """Return the exit status and the JSON report of the program."""
    process = run_cli("run", PROGRAM, "--json", "-", "--", *arguments)
    assert "finished" in process.stderr, process.stderr
    return process.returncode, json.loads(process.stdout)


def get_marks(finding):
    """Return the names after `// @` on the lines of the program that the JSON `finding` points to."""
    lines = SOURCE.split("\n")
    line_numbers = [location["line"] for location in finding["locations"] if location["file"] == str(PROGRAM)]
    return {mark for number in line_numbers for mark in lines[number - 1].partition("// @")[2].split()}


@pytest.mark.parametrize(
    "scenario", ["devices_and_contexts", "forced_reset", "memory_and_events", "descriptors", "rebinding", "graphs"]
)
def test_valid_scenario_passes_without_findings(scenario):
    exit_status, report = run_scenarios(scenario)
    assert (exit_status, report["findings"]) == (0, [])


def test_operators_accept_every_parameter_kind():
    exit_status, report = run_scenarios("operators")
    assert (exit_status, report["findings"]) == (0, [])
    kernel_names = [launch["kernel"] for launch in report["launches"]]
    assert kernel_names == ["LogicalXor", "InplaceAdd", "ReduceSum (AI CPU)", "RmsNorm"]


HOST_OVERREAD = {"access_type": "read", "start_offset": 0, "end_offset": 512, "allocation_bytes": 256}
# For each faulty scenario, the kind, identifier and some fields of its finding.
EXPECTED_FINDINGS = {
    "read_early": ("race", "host-stream-race", {"access_type": "read", "previous_access_type": "write"}),
    "free_early": (
        "race",
        "host-stream-race",
        {"access_type": "free", "previous_call": "aclnnLogicalXor", "previous_access_type": "read"},
    ),
    "two_streams": ("race", "cross-stream-race", {"previous_call": "double_values"}),
    "copy_too_much": (
        "out-of-bounds",
        "allocation-overrun",
        {"call": "aclrtMemcpy", "access_type": "write", "start_offset": 0, "end_offset": 256, "allocation_bytes": 128},
    ),
    "packed_host_buffer": ("out-of-bounds", "allocation-overrun", HOST_OVERREAD),
    "packed_vector": ("out-of-bounds", "allocation-overrun", HOST_OVERREAD),
    "double_free": ("api-misuse", "invalid-free", {"is_double_free": True}),
    "no_context": ("api-misuse", "no-current-context", {"status": 107002}),
    "view_too_large": ("out-of-bounds", "tensor-view-overrun", {"parameter": "out"}),
    "workspace_too_small": ("out-of-bounds", "workspace-too-small", {"parameter": "workspace"}),
    "executor_twice": ("api-misuse", "executor-already-freed", {"call": "aclnnLogicalXor"}),
    "host_pointer": ("api-misuse", "not-device-memory", {"parameter": "self"}),
    "uninitialized_input": ("uninitialized", "uninitialized-output", {}),
    "destroyed_event": ("api-misuse", "invalid-handle", {"handle_type": "event"}),
    "use_after_free": ("api-misuse", "use-after-free", {"access_type": "write"}),
    "fill_padding": ("out-of-bounds", "allocation-padding-access", {"end_offset": 32, "allocation_bytes": 20}),
    "count_exceeds_max": ("out-of-bounds", "copy-exceeds-destination", {"count": 32, "destination_bytes": 16}),
    "uninitialized_download": ("uninitialized", "uninitialized-host-copy", {"count": 32, "uninitialized_bytes": 24}),
    "zero_blocks": ("bad-parameter", "invalid-block-count", {"block_count": 0}),
    "synchronize_in_capture": ("unsupported", "unsupported-during-capture", {"call": "aclrtSynchronizeStream"}),
}
WARNING_SCENARIOS = {"two_streams", "fill_padding", "uninitialized_download"}


@pytest.fixture(scope="module")
def finding_by_scenario():
    exit_status, report = run_scenarios(*EXPECTED_FINDINGS)
    assert exit_status == 1
    findings = {}
    for scenario in EXPECTED_FINDINGS:
        (findings[scenario],) = (finding for finding in report["findings"] if scenario in get_marks(finding))
    return findings


@pytest.mark.parametrize("scenario", EXPECTED_FINDINGS)
def test_host_bug_is_reported_at_its_lines(finding_by_scenario, scenario):
    kind, identifier, expected_fields = EXPECTED_FINDINGS[scenario]
    finding = finding_by_scenario[scenario]
    assert (finding["kind"], finding["identifier"]) == (kind, identifier)
    assert finding["severity"] == ("warning" if scenario in WARNING_SCENARIOS else "error")
    assert {name: finding["fields"].get(name) for name in expected_fields} == expected_fields
    assert get_marks(finding) == set(re.findall(rf"// @({scenario}\w*)", SOURCE))


def test_view_overrun_gives_both_sizes(finding_by_scenario):
    assert re.findall(r"(\d+) B\b", finding_by_scenario["view_too_large"]["fields"]["detail"]) == ["1024", "16"]


def test_fixed_scenarios_have_no_findings():
    exit_status, report = run_scenarios("fixed", *EXPECTED_FINDINGS)
    assert (exit_status, report["findings"]) == (0, [])


@needs_shared
def test_documented_logical_xor_example_runs_unedited():
    process = run_cli("run", SHARED / "programs/logical_xor_example.cpp")
    assert (process.returncode, process.stderr.count("[")) == (0, 0)
    assert re.findall(r"is: (\d)\.0+", process.stdout) == list("10010000")
