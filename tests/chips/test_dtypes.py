"""The table of element types, against NumPy and ml_dtypes, and against the front ends that derive from it."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from ascendsim.acl import constants
from ascendsim.chips.dtypes import BY_GRAPH_CODE, BY_NAME, ELEMENT_TYPES, Category
from ascendsim.host_api import datatypes
from ascendsim.isa.dtypes import DType

ML_DTYPES_NAMES = {
    "float8_e8m0": "float8_e8m0fnu",
    "float6_e3m2": "float6_e3m2fn",
    "float6_e2m3": "float6_e2m3fn",
    "float4_e2m1": "float4_e2m1fn",
}
NOT_IN_ML_DTYPES = {"hifloat8", "hifloat4", "float4_e1m2"}


def list_names(*categories):
    return [item.name for item in ELEMENT_TYPES if item.category in categories and item.name not in NOT_IN_ML_DTYPES]


def test_names_and_codes_are_unique():
    assert len(BY_NAME) == len(BY_GRAPH_CODE) == len(ELEMENT_TYPES)


@pytest.mark.parametrize("name", list_names(Category.FLOAT))
def test_float_fields_match_ml_dtypes(name):
    expected = ml_dtypes.finfo(np.dtype(ML_DTYPES_NAMES.get(name, name)))
    actual = BY_NAME[name]
    assert (actual.bits, actual.exponent_bits, actual.mantissa_bits) == (expected.bits, expected.nexp, expected.nmant)


@pytest.mark.parametrize("dtype", [item for item in DType if item.category in (Category.SIGNED, Category.UNSIGNED)])
def test_integer_width_and_sign_match_ml_dtypes(dtype):
    expected = ml_dtypes.iinfo(dtype.numpy)
    assert (dtype.bits, dtype.is_signed) == (expected.bits, expected.min < 0)


def test_graph_engine_and_acl_have_every_type_of_the_table():
    for element_type in ELEMENT_TYPES:
        assert datatypes.DataType[element_type.graph_name] == element_type.graph_code
        assert (element_type.graph_name in constants.DataType.__members__) == element_type.in_acl


def test_table_imports_without_numpy():
    program = "import sys, ascendsim.chips.dtypes; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
