"""Reads the case files that operator projects already have: ATK's JSON and ops-test-kit's CSV."""

from pathlib import Path

from ascendsim.host_api.architectures import OTHER_CHIPS
from ascendsim.projects.definitions import OperatorDefinition
from ascendsim.support.errors import InputError
from ascendsim.testing.case_files import atk, ops_test_kit
from ascendsim.testing.case_files.common import CaseVariants, Signatures


def read_case_file(path: Path, definition: OperatorDefinition, signatures: Signatures) -> list[CaseVariants]:
    """Return the cases at `path` for the operator `definition`. The file's suffix selects the format."""
    if path.suffix.lower() == ".json":
        cases = atk.read_cases(path, definition, signatures)
    elif path.suffix.lower() == ".csv":
        cases = list(map(CaseVariants, ops_test_kit.read_cases(path, definition)))
    else:
        raise InputError(f"a case file must end in .py, .json (ATK) or .csv (ops-test-kit), got {path}")
    if OTHER_CHIPS.search(path.parent.name):
        for case, _ in cases:
            case.failure_note = f"the case is in {path.parent.name}/, so it was written for another chip's kernel"
            case.may_be_rejected = True
    return cases
