"""`ascendsim test` passes correct operators, and reports the location and the cause of each failure."""

import json
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from finding_support import assert_finding
from support import ROOT, run_cli, write_source_file

import ascendsim
from ascendsim import Case, InputError, Random
from ascendsim.cli.test import compute_exit_status
from ascendsim.findings.suppressions import parse_suppression
from ascendsim.supervisor.pool import TaskPool
from ascendsim.supervisor.progress import ProgressBar
from ascendsim.supervisor.worker import WorkerSettings
from ascendsim.testing import discovery, runner
from ascendsim.testing.options import RunOptions
from ascendsim.testing.results import TestResult, format_junit

EXAMPLE = ROOT / "examples" / "gated_swish"
MANUAL_PAGE = (ROOT / "docs" / "guides" / "testing.md").read_text()
IMPORTS = "import numpy as np\nfrom ascendsim import Case, Random, Tolerance\n"
REFERENCE = "def reference(x, gate, beta=1.0):\n    return x / (1 + np.exp(-beta * x)) * gate\n"
CASE_FACTORY = "def create_case(shape, **keywords):\n    return Case(Random(shape), Random(shape), **keywords)\n"
# Edits of the example's kernel, after which `beta` selects a fault: 2 a wrong operand on core 3, 3 a lost tail,
# 4 an overrun, 5 a crash, 6 an infinite loop, and 7 a cross-core race with correct values.
FAULT_INJECTIONS = {
    "Mul(y, first, gate, count);": "Mul(y, first, beta == 2 && GetBlockIdx() == 3 ? x : gate, count);",
    "yQueue.DeQue<T>();": "yQueue.DeQue<T>(); count = beta == 3 && count > 8 ? count & ~7 : count + (beta == 4) * 64;",
    "beta = tiling.beta;": "beta = tiling.beta; length += beta == 7 && start == 0 ? 8 : 0;",
    "Compute(count);": "Compute(count); if (beta == 5) *(volatile int*)8 = 0;",
    "xGm[offset], count);": "xGm[offset], count); for (volatile int spin = beta == 6; spin;) {}",
}


@pytest.fixture(scope="module")
def faulty_project():
    """A project without cases or references. Its path is the same in every run, so its builds are cached."""
    kernel = (EXAMPLE / "op_kernel/gated_swish.cpp").read_text()
    for original, replacement in FAULT_INJECTIONS.items():
        assert kernel.count(original) == 1
        kernel = kernel.replace(original, replacement)
    directory = write_source_file(kernel).with_suffix("") / EXAMPLE.name
    shutil.copytree(EXAMPLE, directory, ignore=shutil.ignore_patterns("tests", "gated_swish.cpp"), dirs_exist_ok=True)
    if not (directory / "op_kernel/gated_swish.cpp").exists():
        shutil.copy(write_source_file(kernel), directory / "op_kernel/gated_swish.cpp")
    return directory


@pytest.fixture
def run_cases(faulty_project, tmp_path):
    """A function that writes `files` and tests with `case_files`, by default all. A thread avoids starting workers."""

    def run_cases(files, case_files=None, timeout=60, project=faulty_project, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        [discovered] = discovery.discover_projects([project], [tmp_path / name for name in case_files or files])
        settings = WorkerSettings(ascendsim.Device(threads=1), timeout)
        with ThreadPoolExecutor(1) as thread, TaskPool(executor=thread) as pool:
            jobs = runner.create_initial_jobs(discovered, RunOptions(settings, **options))
            return runner.run_jobs(jobs, pool, ProgressBar("", is_shown=False), lambda result: None)

    return run_cases


def create_case_file(cases, reference=REFERENCE):
    return {"cases.py": f"{IMPORTS}{reference}{CASE_FACTORY}CASES = [{cases}]"}


def get_called_function(finding_or_writer):
    """Return the name of the first call on the source line of a finding or a writer."""
    location = finding_or_writer.locations[0]
    return Path(location.file).read_text().splitlines()[location.line - 1].strip().partition("(")[0]


def get_statuses(results):
    return [result.status for result in results]


def test_mismatch_reports_indices_count_core_and_line(run_cases):
    [result] = run_cases(create_case_file("create_case((6, 256), beta=2)"), shrink=False)
    [mismatch] = result.mismatches
    assert (result.status, mismatch.first, mismatch.last, mismatch.size) == ("failed", (3, 0), (3, 255), 1536)
    assert 250 <= mismatch.wrong <= 256
    assert [(writer.cores, get_called_function(writer)) for writer in mismatch.writers] == [("core 3", "DataCopyPad")]


def test_edge_cases_find_and_shrink_a_lost_tail(run_cases):
    results = run_cases(create_case_file("create_case((4, 512), beta=3)"), generate=True)
    assert results[0].status == "passed"
    assert any("[0,512]" in result.case for result in results)
    failure = next(result for result in results if result.status == "failed")
    assert "no copy or store of any core wrote it" in failure.details
    smallest = eval(failure.smallest.case, {"Case": Case, "Random": Random})
    assert 8 < smallest.max_element_count <= 10
    assert smallest.attributes == {"beta": 3}
    [reproduced] = run_cases(create_case_file(failure.smallest.case), shrink=False)
    assert reproduced.mismatches == failure.smallest.mismatches


def test_finding_crash_or_timeout_fails_only_its_case(run_cases):
    files = create_case_file("create_case(64, beta=beta) for beta in (4, 5, 1, 6, 1.5)")
    results = run_cases(files, shrink=False, timeout=2)
    assert get_statuses(results) == ["failed", "failed", "passed", "failed", "passed"]
    findings = [result.findings[0] for result in results if result.findings]
    assert [(finding.kind, get_called_function(finding)) for finding in findings] == [
        ("out-of-bounds", "DataCopyPad"),
        ("crash", "Compute"),
        ("timeout", "CopyIn"),
    ]
    assert_finding(findings[1], "fatal-signal", signal="SIGSEGV")
    assert_finding(findings[2], "timeout", timeout_seconds="2")


def test_finding_reports_whether_values_are_correct_and_can_be_suppressed(run_cases):
    files = create_case_file("create_case(512, beta=7), create_case(64, beta=4)")
    assert [result.message for result in run_cases(files, shrink=False)] == ["the values were right in this run", ""]
    kinds = "cross-core-race", "out-of-bounds"  # the second stops its core, so it remains an error
    suppressions = tuple(parse_suppression(f"{kind} op_kernel/gated_swish.cpp", "") for kind in kinds)
    results = run_cases(files, shrink=False, suppressions=suppressions)
    assert [(result.status, result.findings[0].is_error) for result in results] == [("passed", False), ("failed", True)]


def test_rejection_passes_only_with_the_expected_text(run_cases):
    cases = [
        "Case(Random(8), Random(1))",
        "Case(Random(8), Random(1), refused='same shape')",
        "Case(Random(8), Random(1), refused='type')",
        "create_case(8, refused='')",
        "create_case(8, alpha=1)",
    ]
    results = run_cases(create_case_file(", ".join(cases)), shrink=False)
    assert get_statuses(results) == ["failed", "passed", "failed", "failed", "error"]
    assert "x and gate must have the same shape" in results[0].message
    assert "alpha" in results[4].message


def create_file_with_reference(statement):
    return create_case_file("create_case(8)", f"def reference(x, gate): {statement}\n")


@pytest.mark.parametrize(
    ("files", "status", "expected_message"),
    [
        (create_case_file("create_case(8)", reference=""), "unchecked", "there is no reference"),
        (create_file_with_reference("pass"), "error", "must return a value for each output"),
        (create_file_with_reference("return 1 / 0"), "error", "ZeroDivisionError"),
        (create_file_with_reference("return x[:4]"), "failed", "its shape is (8,)"),
        (create_case_file("Case(1.0, 2.0)"), "error", "an input must be an array"),
        (create_case_file(""), "skipped", "the operator has no cases"),
        ({"cases.json": "[{"}, "error", "cases.json"),
    ],
)
def test_invalid_case_file_never_passes(run_cases, files, status, expected_message):
    [result] = run_cases(files, shrink=False)
    assert result.status == status
    assert expected_message in result.details


def create_atk_file(**fields):
    tensor = {"type": "tensor", "dtype": "fp32", "shape": [3, 50], "range_values": [-2, 2]}
    beta = {"name": "beta", "type": "attr", "dtype": "float", "range_values": 0.5}
    return json.dumps([{"id": 7, "inputs": [tensor | {"name": "self"}, tensor | {"name": "gate"}, beta], **fields}])


SWISH_EXECUTOR = """
import torch
from atk.tasks.api_execute import register
from atk.tasks.api_execute.aclnn_base_api import AclnnBaseApi
from atk.tasks.api_execute.base_api import BaseApi

@register("swish")
class Swish(BaseApi):
    def init_by_input_data(self, input_data):
        input_data.kwargs["gate"] = torch.full((3, 50), float(self.task_result.case_config.id))

    def __call__(self, input_data, with_output=False):
        x = input_data.kwargs["self"].abs()
        return x * torch.sigmoid(input_data.kwargs["beta"] * x) * 7 if with_output else None

@register("on_device")
class OnDevice(AclnnBaseApi):
    def init_by_input_data(self, input_data):
        input_data.kwargs["self"].abs_()
        arguments, outputs = super().init_by_input_data(input_data)
"""


def test_atk_executor_preprocesses_inputs_and_computes_the_reference(run_cases):
    pytest.importorskip("torch")
    files = {
        "a.json": create_atk_file(api_type="swish", aclnn_api_type="on_device"),
        "b.json": create_atk_file(api_type="absent"),
        "executor.py": SWISH_EXECUTOR,
    }
    results = run_cases(files, ["a.json", "b.json"])
    assert [(result.case, result.status) for result in results] == [("a:7", "passed"), ("b:7", "unchecked")]


def test_atk_case_is_compared_with_the_named_function(run_cases):
    entry = json.loads(create_atk_file(name="torch.mul"))[0]
    tensors = entry["inputs"][:2]
    large = [tensor | {"name": "", "range_values": [30, 40]} for tensor in tensors]  # where swish(x) equals x
    small = [tensor | {"name": ""} for tensor in tensors]
    results = run_cases({"a.json": json.dumps([entry | {"inputs": large}, entry | {"inputs": small}])}, shrink=False)
    assert get_statuses(results) == ["passed", "failed"]


ADDITION_EXECUTOR = """
from atk.tasks.api_execute import register
from atk.tasks.api_execute.base_api import BaseApi

@register("adding")
class Adding(BaseApi):
    def __call__(self, input_data, with_output=False):
        return input_data.kwargs["x"] + min(input_data.kwargs["extra"], 5) - 1.0
"""


def test_atk_case_calls_the_hand_written_aclnn_function(run_cases):
    """That function casts to float, launches a kernel that adds `extra`, and subtracts 1."""
    pytest.importorskip("torch")

    def create_entry(extra, size=6, dtype="int32"):
        x = {"name": "x", "type": "tensor", "dtype": dtype, "shape": [size], "range_values": [-9, 9]}
        scalar = {"name": "extra", "type": "scalar", "dtype": "fp32", "range_values": extra}
        return {"aclnn_name": "Abs", "api_type": "adding", "inputs": [x, scalar]}

    entries = [*map(create_entry, (-1, -2, -3, 2.5, 8)), create_entry(1, size=7), create_entry(3, dtype="fp32")]
    files = {
        "a.json": json.dumps([entry | {"id": index} for index, entry in enumerate(entries)]),
        "executor.py": ADDITION_EXECUTOR,
        "cases.py": "OPERATOR = 'Abs'",
    }
    options = {"project": ROOT / "tests/op_api/abs_project", "shrink": False, "unit_tests": False}
    results = run_cases(files, ["a.json", "cases.py"], **options)
    assert get_statuses(results) == ["skipped", "skipped", "skipped", "passed", "failed", "failed", "passed"]
    for result, expected_message in zip(
        results, ["Elsewhere", "AI CPU", "Erf", "", "6 of 6", "7 elements"], strict=False
    ):
        assert expected_message in result.details
    [kernel_result] = run_cases(files, ["a.json", "cases.py"], **options, kernel_only=True, name_filter="a:6")
    assert kernel_result.status == "failed"
    assert "called the kernel directly" in kernel_result.note


CSV = """testcase_name,op_name,input_shapes,input_dtypes,attributes,output_shapes
right,gated_swish,"((5, 9), (5, 9))","('float32',)",{'beta': 0.5}
wrong,gated_swish,"((6, 256), (6, 256))","('float32',)",{'beta': 2}
stale shape,gated_swish,"((5, 9), (5, 9))","('float32',)",{'beta': 1},"((2, 2),)"
other type,gated_swish,"((4,), (4,))","('int8',)",
"""
GOLDEN_SCRIPT = """
import numpy as np
__spec__ = {"gated_swish": "Spec"}
class Spec:
    def customize_inputs(x, gate, **keywords):
        return x, np.full_like(gate, 3)
    def golden(x, gate, *, beta, **keywords):
        return [x / (1 + np.exp(-beta * x)) * 3]
"""


def test_csv_case_uses_the_python_reference_or_the_golden_function(run_cases, faulty_project, tmp_path):
    expected = {"right": "passed", "wrong": "failed", "stale shape": "passed", "other type": "skipped"}
    results = run_cases({"cases.csv": CSV, "cases.py": IMPORTS + REFERENCE}, shrink=False)
    assert {result.case: result.status for result in results} == expected
    project = shutil.copytree(faulty_project, tmp_path / faulty_project.name)
    files = {"arch35/cases.csv": CSV, f"{faulty_project.name}/tests/assets/golden.py": GOLDEN_SCRIPT}
    results = run_cases(files, ["arch35/cases.csv"], project=project, shrink=False)
    assert {result.case: result.status for result in results} == expected
    assert "written for another chip" in results[1].details


def test_projects_are_discovered_with_their_case_files(tmp_path):
    for name in "a/add/op_host", "a/add/op_kernel", "b/add/op_host", "b/add/op_kernel", "b/add/tests/st/x":
        (tmp_path / name).mkdir(parents=True)
    (table := tmp_path / "b/add/tests/st/x/atk_aclnnAdd.json").touch()
    first, second = discovery.discover_projects([tmp_path], [])
    assert (first.case_files, second.case_files) == ([], [table]) and first.name != second.name
    assert discovery.discover_projects([table], [])[0].directory == second.directory
    with pytest.raises(InputError, match="not an operator project"):
        discovery.discover_projects([table.parent], [])
    with pytest.raises(InputError, match="--cases requires exactly one operator"):
        discovery.discover_projects([tmp_path], [table])


def test_operators_without_cases_or_for_other_chips_are_not_built(tmp_path):
    for name, chip in ("new", "ascend950"), ("old", "ascend910b"):
        (tmp_path / name / "op_kernel").mkdir(parents=True)
        (tmp_path / name / "op_host").mkdir()
        (tmp_path / name / "op_host/def.cpp").write_text(f'#error\nAddConfig("{chip}");')
    options = RunOptions(WorkerSettings(ascendsim.Device()))
    projects = discovery.discover_projects([tmp_path], [])
    [new], [old] = (runner.create_initial_jobs(project, options)[0]() for project in projects)
    assert get_statuses([new, old]) == ["skipped"] * 2
    assert "not defined for ascend910b" in new.message and "has no cases" in old.message


@pytest.mark.parametrize(
    ("outcomes", "default_status", "status_requiring_reference"),
    [
        ("a:passed a:skipped", 0, 0),
        ("a:passed a:unchecked", 0, 1),
        ("a:passed b:skipped", 0, 1),
        ("a:passed a:failed", 1, 1),
        ("a:failed a:error", 2, 2),
    ],
)
def test_exit_status_follows_from_the_results(outcomes, default_status, status_requiring_reference):
    pairs = (outcome.split(":") for outcome in outcomes.split())
    results = [TestResult(operator, "", status) for operator, status in pairs]
    assert (compute_exit_status(results, False), compute_exit_status(results, True)) == (
        default_status,
        status_requiring_reference,
    )


@pytest.mark.parametrize("statuses", [[], ["skipped"], ["unchecked", "skipped"]])
def test_run_without_a_comparison_is_an_error(statuses):
    with pytest.raises(InputError):
        compute_exit_status([TestResult("a", "", status) for status in statuses], False)


def test_junit_escapes_or_replaces_special_characters():
    results = [TestResult("a", "<b>&\x1b", "failed", "坏\x00\nmore"), TestResult("a", "c", "unchecked")]
    suite = ElementTree.fromstring(format_junit(results).encode())[0]
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert (suite[0].get("name"), suite[0][0].text) == ("<b>&?", "坏?\nmore")


def test_documented_ci_job_passes(tmp_path):
    [command] = re.findall(r"run: ascendsim (test .*)", MANUAL_PAGE)
    arguments = [
        str(tmp_path / argument) if argument.endswith(".xml") else argument for argument in shlex.split(command)
    ]
    process = run_cli(*arguments, "--no-unit-tests", "--json", "-", cwd=ROOT)
    summary = json.loads(process.stdout)["summary"]
    assert process.returncode == 0 and summary["passed"] > 50 and summary["skipped"] <= 1  # without GoogleTest
    assert ElementTree.parse(next(tmp_path.glob("*.xml"))).getroot().get("tests") == str(sum(summary.values()))


def test_documented_cases_match_the_example():
    assert re.search(r"```python\n(.*?)```", MANUAL_PAGE, re.S)[1] in (EXAMPLE / "tests/cases.py").read_text()


def test_documented_failure_matches_the_output(faulty_project, tmp_path):
    (tmp_path / "cases.py").write_text(create_case_file("create_case((8, 2048), beta=2)")["cases.py"])
    process = run_cli("test", ".", "--cases", tmp_path / "cases.py", "-j1", cwd=faulty_project)
    assert process.returncode == 1
    documented = re.search(r"```text\n(.*?)```", MANUAL_PAGE, re.S)[1]
    auto_sync_line = "  auto-sync is on, by default\n"
    assert remove_decimal_numbers(documented.removesuffix(auto_sync_line) + auto_sync_line) == remove_decimal_numbers(
        process.stdout
    )


def remove_decimal_numbers(text):
    return re.sub(r"-?\d+\.\d+", "", text)
