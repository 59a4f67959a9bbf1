"""A matmul on a tiled chip rejects the options that its model does not have."""

import pytest
from support import ROOT

from ascendsim import InputError
from ascendsim.plan.backends import tiled


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"transpose_b": True}, "transpose_b .* is not modeled"),
        ({"exhaustive": True}, "exhaustive .* applies only to Ascend chips"),
        ({"dtype": "int8", "weight_dtype": "fp16"}, "weight_dtype must not be wider"),
    ],
)
def test_unsupported_option_is_rejected_by_name(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        tiled.plan_gemm(64, 64, 64, ROOT / "examples/plan/tiled_chip.json", **options)
