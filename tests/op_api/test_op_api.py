"""Operator projects' aclnn functions, as C++ programs call them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, run_cli, write_source_file

TEST_DIRECTORY = Path(__file__).parent
PROJECT = TEST_DIRECTORY / "abs_project"
CUSTOM_PROJECT = TEST_DIRECTORY.parent / "projects" / "samples" / "custom"
PAGE = ROOT / "docs" / "guides" / "operator-projects.md"
BUILTIN_ORIGIN = "the built-in library"


def parse_output(text):
    """Return the status and the values that RunAndPrint printed, by name."""
    lines = re.findall(r"(?m)^([a-z -]+): ([-\d. ]+)$", text)
    return {name: list(map(float, numbers.split())) for name, numbers in lines}


@pytest.fixture(scope="module")
def project_run():
    """Run project_calls.cpp. With `--json -`, the program's output is on standard error."""
    result = run_cli("run", PROJECT / "examples/project_calls.cpp", "--json", "-", "--", 100)
    assert result.returncode == 0, result.stderr
    return result


def test_project_functions_hide_built_in_functions(project_run):
    results = parse_output(project_run.stderr)
    assert results["hand-written"] == [0, 100, 102, 104, 101, 103, 105]
    assert (results["built in"], results["generated"]) == ([0, 1, 1], [0, 1.25, 1.25])
    assert results["inner"] == [0, 3.25, 3.25]


@pytest.mark.parametrize(
    ("name", "values"), [("scalar", [100.5, *[0] * 6]), ("rearranged", [5, 5, 5, 6, 6, 6]), ("repeated", [31, 41])]
)
def test_scalar_argument_builtin_operators_and_repeated_executor_give_expected_values(project_run, name, values):
    assert parse_output(project_run.stderr)[name] == [0, *values]


def test_output_names_the_origin_of_each_kernel(project_run):
    launches = json.loads(project_run.stdout)["launches"]
    assert [launch["origin"] for launch in launches[:8]] == [
        *(BUILTIN_ORIGIN, BUILTIN_ORIGIN, str(PROJECT), BUILTIN_ORIGIN, BUILTIN_ORIGIN),
        BUILTIN_ORIGIN,
        *(str(PROJECT), str(PROJECT)),
    ]
    assert f"aclnnExp ran Exp from {BUILTIN_ORIGIN}\n" in project_run.stderr
    assert f"aclnnNeg ran absolute from {PROJECT}\n" in project_run.stderr


@pytest.mark.parametrize(
    ("name", "status", "expected_message"),
    [
        ("shape check", 161002, "aclnn_abs.cpp:33: x has the shape [2, 3], expected the shape [2]"),
        ("null", 161001, "`x` is null"),
        ("type", 161002, "Neg does not take (x: int32"),
        ("tiling", 561002, "7 elements are too many"),
    ],
)
def test_rejected_call_returns_status_and_prints_cause(project_run, name, status, expected_message):
    assert parse_output(project_run.stderr)[name] == [status]
    assert expected_message in project_run.stderr


@pytest.mark.parametrize(
    ("extra", "expected_message"),
    [(-1, "calls l0op::Elsewhere"), (-2, "launches Erf on the AI CPU"), (-3, "the operator Erf")],
)
def test_unsupported_call_in_op_api_is_named_in_the_error(extra, expected_message):
    result = run_cli("run", PROJECT / "examples/project_calls.cpp", "--", extra)
    assert (result.returncode, result.stdout) == (2, "")
    assert expected_message in result.stderr


def test_ai_cpu_launch_reports_bypassed_kernel():
    result = run_cli("run", PROJECT / "examples/project_calls.cpp", "--", -4)
    assert parse_output(result.stdout)["hand-written"] == [0, 1, 3, 5, 2, 4, 6]
    assert f"launches Abs on the AI CPU, so the kernel in {PROJECT} does not run" in result.stderr


def test_l0op_cast_launches_project_kernel():
    result = run_cli(
        "run", PROJECT / "examples/project_calls.cpp", "--project", TEST_DIRECTORY / "cast_project", "--", 100
    )
    assert parse_output(result.stdout)["hand-written"] == [0, 109, 129, 149, 119, 139, 159], result.stderr


def test_project_without_op_api_uses_that_of_its_repository(tmp_path):
    directory = shutil.copytree(PROJECT, tmp_path / "new" / "abs", ignore=shutil.ignore_patterns("op_api"))
    shutil.copytree(PROJECT / "op_api", tmp_path / "old" / "abs" / "op_api")
    (tmp_path / "build.sh").touch()
    (directory / "CMakeLists.txt").write_text("add_all_modules_sources(OPTYPE abs ACLNNTYPE aclnn_exclude)")
    result = run_cli("run", directory / "examples/project_calls.cpp", "--", 100)
    assert parse_output(result.stdout)["hand-written"] == [0, 100, 102, 104, 101, 103, 105], result.stderr


def test_generated_functions_take_each_kind_of_parameter():
    result = run_cli("run", TEST_DIRECTORY / "generated_calls.cpp", "--project", CUSTOM_PROJECT)
    assert parse_output(result.stdout) == {
        "in place": [0, 11, 7, 12, 7, 1, 2],
        "values": [0, 1, 3],
        "lists": [0, -10, 1, -5, 2],
        "workspace": [0, 5, -5, 2],
        "shape": [1],
    }, result.stderr


def test_non_contiguous_tensor_is_a_finding():
    source = write_source_file(f"""
        #include "aclnn_neg.h"
        #include "{PROJECT}/examples/call_helpers.h"
        int main() {{
            aclrtSetDevice(0);
            Tensor<> strided({{1, 7, 2, 7}}, {{2}}, {{2}}), pair({{0, 0}}, {{2}});
            aclnnNegGetWorkspaceSize(strided, 0, pair, &workspace_size, &executor);
        }}""")
    result = run_cli("run", source, "--project", PROJECT, "--json", "-")
    findings = json.loads(result.stdout)["findings"]
    assert [finding["identifier"] for finding in findings] == ["non-contiguous-tensor"], result.stderr


def test_attribute_without_aclnn_type_is_named_in_the_error():
    result = run_cli(
        "run", write_source_file("int main() { aclnnBlendGetWorkspaceSize(); }"), "--project", CUSTOM_PROJECT
    )
    assert result.returncode == 2
    assert "no type for `shifts` of Blend" in result.stderr


def test_project_for_another_chip_is_reported_and_not_used(tmp_path):
    directory = shutil.copytree(PROJECT, tmp_path / "算子 一")
    host = directory / "op_host/operators.cpp"
    host.write_text(host.read_text().replace('"ascend910b");', '"ascend950");  // AddConfig("ascend910b")'))
    (directory / "examples/main.cpp").write_text(
        '#include "aclnnop/aclnn_neg.h"\n#include "call_helpers.h"\n'
        "int main() { aclrtSetDevice(0); Tensor<> x({3}, {1});\n"
        'RunAndPrint("neg", aclnnNegGetWorkspaceSize(x, x, &workspace_size, &executor), aclnnNeg, x); }'
    )
    result = run_cli("run", directory / "examples/main.cpp")
    assert parse_output(result.stdout) == {"neg": [0, -3]}
    assert f"{directory} has no kernel for ascend910b" in result.stderr
    assert f"ran Neg from {BUILTIN_ORIGIN}" in result.stderr


def test_example_prints_documented_output():
    command, expected_error, expected_output = re.search(
        r"(?m)^    \$ ascendsim (.*)\n    (.*)\n    (.*\n)", PAGE.read_text()
    ).groups()
    result = run_cli(*shlex.split(command), cwd=ROOT)
    assert (result.returncode, result.stdout) == (0, expected_output)
    assert expected_error in result.stderr.replace(str(ROOT.resolve()), "…")


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_cmake_builds_the_example_against_a_package(tmp_path):
    script, cmake_lists = (
        re.search(f"```{language}\n(.*?)```", PAGE.read_text(), re.S)[1] for language in ("sh", "cmake")
    )
    (tmp_path / "CMakeLists.txt").write_text(cmake_lists)
    (tmp_path / "gated_swish").symlink_to(ROOT / "examples" / "gated_swish")
    shell_function = f'ascendsim() {{ {shlex.quote(sys.executable)} -m ascendsim "$@"; }}\n'
    result = subprocess.run(
        ["bash", "-ec", shell_function + script], cwd=tmp_path, capture_output=True, text=True, env=os.environ
    )
    assert result.stdout.endswith("3003 of 3003 values are right\n"), result.stderr


def test_real_package_is_not_overwritten(tmp_path):
    (tmp_path / "op_api" / "lib").mkdir(parents=True)
    result = run_cli("package", PROJECT, "-o", tmp_path)
    assert (result.returncode, (tmp_path / "op_api" / "lib").is_dir()) == (2, True)
    assert "was not written by ascendsim" in result.stderr
