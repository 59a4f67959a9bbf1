"""The test runner chooses what to do by an exception's type, whatever its message says."""

from types import SimpleNamespace

import numpy as np
import pytest

from ascendsim import Case
from ascendsim.host_api.datatypes import DataType
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter, TensorType, TypeCombination
from ascendsim.support.errors import ArgumentError, OutputRequiredError
from ascendsim.testing import references, targets

FLOAT_SLOT = TensorType(DataType.FLOAT, "ND", DataType.FLOAT)
DEFINITION = OperatorDefinition(
    "Copy", (TensorParameter("x"),), (TensorParameter("y"),), (), (TypeCombination((FLOAT_SLOT,), (FLOAT_SLOT,)),)
)
VALUES = np.ones(3, np.float32)


def run_operator_that_raises(error):
    """Run an operator that raises `error` unless it is given its output."""

    def run(x, out):
        if out[0] is None:
            raise error
        return SimpleNamespace(outputs=out, launch=SimpleNamespace(findings=[]))

    kernel = targets.KernelTarget(SimpleNamespace(definition=DEFINITION, run=run))
    return kernel.run(references.ExpectedOutputs(Case(VALUES), [VALUES]))


def compute_generated_case(tmp_path, statement):
    """Evaluate a golden function that consists of `statement`."""
    script = tmp_path / "golden.py"
    script.write_text(f'__golden__ = {{"kernel": {{"copy": "golden"}}}}\ndef golden(x):\n    {statement}\n')
    return references.Reference(DEFINITION, [script], {}).compute_expected(Case(VALUES).copy_with(is_generated=True), 0)


def test_output_required_error_retries_with_the_reference_shape():
    assert run_operator_that_raises(OutputRequiredError("no shape")).outputs[0].shape == VALUES.shape


def test_other_error_that_mentions_out_is_not_retried():
    with pytest.raises(ArgumentError):
        run_operator_that_raises(ArgumentError("timeout=0 is invalid"))


def test_golden_function_that_raises_rejects_a_generated_case(tmp_path):
    with pytest.raises(references.ReferenceFailedError, match="ZeroDivisionError"):
        compute_generated_case(tmp_path, "1 / 0")


def test_golden_function_without_a_result_leaves_the_case_unchecked(tmp_path):
    assert compute_generated_case(tmp_path, "pass").values == [None]
