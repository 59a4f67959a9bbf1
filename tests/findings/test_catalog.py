"""The identifiers of findings, and their text, JSON and stored forms."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from ascendsim.findings import Finding, FindingKind, Location, Severity
from ascendsim.findings.catalog import list_finding_types
from ascendsim.findings.message import Message

FINDING = Finding(
    FindingKind.API_MISUSE,
    Severity.ERROR,
    "the message",
    "the hint.",
    (Location("kernel.cpp", 3),),
    identifier="queue-overflow",
    fields={"depth": 1, "buffer": "queue `inputs`", "waiting_cores": ("core 0",), "is_masked": True},
)


def test_identifiers_kinds_and_severities_are_stable():
    """Add a line to identifiers.txt for a new identifier. Changing an existing line breaks users' scripts."""
    expected = Path(__file__).with_name("identifiers.txt").read_text().splitlines()
    assert [f"{item.identifier} {item.kind} {item.severity}" for item in sorted(list_finding_types())] == expected


def test_command_prints_one_table_row_for_each_identifier():
    table = subprocess.check_output([sys.executable, "-m", "ascendsim.findings.catalog"], text=True).splitlines()
    assert [row.split("`")[1] for row in table[2:]] == [item.identifier for item in list_finding_types()]
    assert "| `queue-overflow` | `api-misuse` | error | EnQue exceeds the depth of the queue. |" in table


def test_message_creates_finding_with_kind_and_severity_of_catalog():
    finding = Message("double-dequeue", "DeQue of {buffer}", buffer="`{x}`").create_finding(kernel="add")
    assert (finding.kind, finding.severity, finding.identifier) == ("api-misuse", "warning", "double-dequeue")
    assert (finding.message, finding.fields, finding.kernel) == ("DeQue of `{x}`", {"buffer": "`{x}`"}, "add")


def test_text_starts_with_the_kind_and_ends_with_the_identifier():
    lines = str(FINDING).splitlines()
    assert (lines[0], lines[-1]) == ("error[api-misuse]: the message", "  id: queue-overflow")
    assert str(replace(FINDING, identifier="")).splitlines() == lines[:-1]


def test_json_has_the_identifier_and_fields():
    assert json.loads(json.dumps(FINDING.as_json())) == {
        "kind": "api-misuse",
        "severity": "error",
        "message": "the message",
        "hint": "the hint.",
        "locations": [{"file": "kernel.cpp", "line": 3, "note": ""}],
        "kernel": "",
        "cores": 0,
        "of_cores": 0,
        "count": 1,
        "identifier": "queue-overflow",
        "fields": {"depth": 1, "buffer": "queue `inputs`", "waiting_cores": ["core 0"], "is_masked": True},
    }


def test_finding_is_hashable_and_survives_serialization():
    assert {pickle.loads(pickle.dumps(FINDING))} == {FINDING}
    assert msgspec.convert(json.loads(msgspec.json.encode(FINDING)), Finding) == FINDING


def test_stored_finding_without_identifier_and_fields_loads():
    stored = json.loads(msgspec.json.encode(FINDING))
    del stored["identifier"], stored["fields"]
    assert msgspec.convert(stored, Finding) == replace(FINDING, identifier="", fields={})
