"""Tolerances, random inputs, and the readers of ATK's JSON and ops-test-kit's CSV."""

import json

import ml_dtypes
import numpy as np
import pytest
from support import ROOT

import ascendsim
from ascendsim import Case, InputError, Output, Random, Tolerance
from ascendsim.testing import case_files, shapes
from ascendsim.testing.comparison import compare_arrays
from ascendsim.testing.references.torch_calls import NUMPY_EQUIVALENTS

EXAMPLE = ROOT / "examples" / "gated_swish"


def is_accepted(actual, expected, standard="mixed"):
    mismatch = compare_arrays("y", actual, np.asarray(expected), standard)
    return mismatch is None or mismatch.is_tolerated


@pytest.mark.parametrize(
    ("dtype", "rtol", "atol", "cap"),
    [(np.float16, 2**-9, 2**-9, 0.1), (ml_dtypes.bfloat16, 2**-6, 2**-6, 1), (np.float32, 2**-10, 2**-16, 0.01)],
)
def test_mixed_tolerance_limits_errors_outliers_and_cap(dtype, rtol, atol, cap):
    def accepts_errors(count, error, standard="mixed"):
        expected = np.ones(1000)
        expected[:count] -= error
        return is_accepted(np.ones(1000, dtype), expected, standard)

    assert accepts_errors(1000, 0.95 * (atol + rtol))
    assert not accepts_errors(1000, 1.05 * (atol + rtol))
    assert accepts_errors(10, 0.95 * cap)
    assert not accepts_errors(11, 0.95 * cap)
    assert not accepts_errors(1, 1.05 * cap)
    assert not accepts_errors(1, 1.05 * (atol + rtol), "strict")


@pytest.mark.parametrize(
    ("error_count", "multiple_of_limit", "should_pass"),
    [(100, 0.9, True), (100, 1.1, False), (1, 9, True), (1, 11, False)],
)
def test_relative_tolerance_limits_mean_and_maximum_error(error_count, multiple_of_limit, should_pass):
    expected = np.ones(100)
    expected[:error_count] += multiple_of_limit * 2**-13
    assert is_accepted(np.ones(100, np.float32), expected, "relative") == should_pass


@pytest.mark.parametrize(
    ("actual", "expected", "should_pass"),
    [
        (np.float16("nan"), np.nan, True),
        (np.float16("nan"), 1.0, False),
        (np.float16(1), np.nan, False),
        (np.float16("inf"), -np.inf, False),
        (np.float16("inf"), 1e6, True),
        (np.int64(2**60 + 1), 2**60, False),
        (np.uint8(255).view(bool), True, False),
    ],
)
def test_single_special_value_determines_the_result(actual, expected, should_pass):
    actual_array = np.zeros(1000, actual.dtype)
    actual_array.view(np.uint8)[: actual.itemsize] = 255 if actual.dtype == bool else np.frombuffer(actual, np.uint8)
    expected_array = np.zeros(1000, type(expected))
    expected_array[0] = expected
    assert is_accepted(actual_array, expected_array) == should_pass


def test_random_inputs_are_reproducible_and_within_range():
    case = Case(Random(4000, "int8", -3, 1000), Random(4000, "float16", 1, 2), Random(4000, "float16", 1, 2))
    integers, floats, other_floats = case.generate_inputs(0)
    assert (integers.min(), integers.max()) == (-3, 127)
    assert 1 <= floats.min() < 1.01 and 1.99 < floats.max() <= 2
    assert (floats == case.generate_inputs(0)[1]).all()
    assert (floats != case.generate_inputs(1)[1]).any()
    assert (floats != other_floats).any()


def test_edge_cases_change_related_dimensions_together():
    cases = shapes.generate_edge_cases([Case(Random((6, 40)), Random((1, 40)), Random(4), groups=4)])
    input_shapes = [[tensor.shape for tensor in case.inputs] for case in cases]
    assert all(second == (1, first[1]) and third == (4,) for first, second, third in input_shapes)
    assert {(0, 40), (1, 1), (1, 7), (6, 33), (1, shapes.LARGE_SIZE)} <= {first for first, _, _ in input_shapes}


def test_numpy_equivalents_agree_with_pytorch():
    torch = pytest.importorskip("torch")
    special = np.array([-np.inf, -2.5, -1, -0.0, 0, 0.5, 1, 3, np.inf, np.nan])
    for name, ufunc in NUMPY_EQUIVALENTS.items():
        values = np.arange(-4, 4) if "bitwise" in name else special
        inputs = np.meshgrid(*[values] * ufunc.nin)
        with np.errstate(all="ignore"):
            expected = getattr(torch, name.removeprefix("torch."))(*map(torch.from_numpy, inputs))
            np.testing.assert_allclose(ufunc(*inputs), expected.numpy(), 1e-12, err_msg=name)


@pytest.fixture
def read_cases(tmp_path):
    """A function that writes a case file and returns its cases for the example's kernel."""

    def read_cases(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        definition = ascendsim.load_operator(EXAMPLE).definition
        return [variants.kernel_case for variants in case_files.read_case_file(tmp_path / name, definition, {})]

    return read_cases


KERNEL_CSV = """testcase_name,input_shapes,input_dtypes,output_shapes,attributes,input_data_ranges,precision_tolerances
用例,"((2, 3), (2, 3))","('float16',)","((2, 3),)",{'beta': 0.5},"((-1, 1), (2, inf))","((0.01, 0.001),)"
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_kernel_mode_csv_is_read(read_cases, encoding, newline):
    [case] = read_cases("a b.csv", KERNEL_CSV.replace("\n", newline), encoding)
    assert case.inputs == [Random((2, 3), "float16", -1, 1), Random((2, 3), "float16", 2, np.inf, special=(np.inf,))]
    assert (case.name, case.attributes, case.out) == ("用例", {"beta": 0.5}, [Output((2, 3))])
    assert (case.tolerance, case.skip_reason) == ([Tolerance(0.01, 1e-8, 0.001)], "")


def test_aclnn_mode_csv_is_read(read_cases):
    header = "testcase_name,api_name,tensor_view_shapes,tensor_dtypes,output_tensor_indexes,tensor_view_strides\n"
    row = """a,aclnnGatedSwish,"((4,), (4,), (4,))","('bfloat16',)","(2,)",%s\n"""
    plain, strided = read_cases("a.csv", header + row % "" + row % '"((2,), (1,), (1,))"')
    assert (plain.inputs, plain.out) == ([Random(4, "bfloat16")] * 2, [Output((4,), ml_dtypes.bfloat16)])
    assert "tensor_view_strides is not supported" in strided.skip_reason


def test_non_numeric_range_skips_only_its_case(read_cases):
    assert "'identity'" in read_cases("a.csv", KERNEL_CSV.replace("(-1, 1)", "('identity',)"))[0].skip_reason


def create_atk_entry(dtype="fp16", **fields):
    normal = {"name": "nd", "mean": [3, 3], "std": [2, 2]}
    gate = {"name": "gateOptional", "type": "tensor", "dtype": dtype, "shape": [5], "range_values": normal}
    x = gate | {"name": "self", "range_values": [-1, 1]}
    beta = {"name": "beta", "type": "scalar", "dtype": "fp32", "shape": None, "range_values": 0.25}
    return {"id": 0, "inputs": [gate, x, beta], **fields}


def test_atk_arguments_are_matched_by_name_and_then_in_order(read_cases):
    entries = [
        create_atk_entry(standard={"acc": "md5"}),
        create_atk_entry("int8"),
        create_atk_entry() | {"inputs": create_atk_entry()["inputs"][:1]},
    ]
    case, other_type, missing_input = read_cases("atk.json", json.dumps(entries), "utf-8-sig")
    assert case.inputs == [Random(5, "float16", -1, 1), Random(5, "float16", mean=3, std=2)]
    assert (case.attributes, case.tolerance) == ({"beta": 0.25}, "exact")
    assert "does not list these types" in other_type.skip_reason
    assert "no value for `x`" in missing_input.skip_reason


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", KERNEL_CSV.replace("0.5", "abs(1)"), "line 2: attributes must be a Python literal"),
        ("a.csv", KERNEL_CSV.replace("input_shapes", "shapes"), "the column input_shapes"),
        ("a.json", json.dumps([create_atk_entry("fp17")]), "case 0: .*fp17"),
        ("a.csv", KERNEL_CSV + "stray text\n", "line 3: the row has only one cell"),
        ("a.json", json.dumps([create_atk_entry()]).replace("tensor", "Tensor"), r"inputs\[0\].type"),
        ("a.json", '[{"id": 0}]', "inputs"),
        ("a.txt", "", "a case file must end in"),
    ],
)
def test_malformed_case_file_is_rejected(read_cases, name, text, message):
    with pytest.raises(InputError, match=message):
        read_cases(name, text)
