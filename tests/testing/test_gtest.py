"""Projects' own kernel unit tests, under `ascendsim test`."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from support import ROOT, run_cli

from ascendsim import chips
from ascendsim.compiler import cxx_compiler
from ascendsim.projects import layout
from ascendsim.testing.gtest import suites

REPOSITORY = Path(__file__).with_name("gtest_repository")
PROJECT = REPOSITORY / "math" / "offset"
PREPROCESS_COMMAND = [*cxx_compiler.find_compiler().command, "-E", "-x", "c++", "-"]
needs_gtest = pytest.mark.skipif(
    subprocess.run(PREPROCESS_COMMAND, input=b"#include <gtest/gtest_prod.h>", capture_output=True).returncode != 0,
    reason="GoogleTest is not installed (libgtest-dev)",
)
# The status of each test in test_offset.cpp, and a part of its message.
EXPECTED_RESULTS = {
    "CorrectOutput": ("passed", "compared by compare_data.py"),
    "ComparisonExitsWithError": ("failed", "the comparison compare_data.py failed"),
    "ComparisonPrintsFailure": ("failed", "FAILED!"),
    "ComparesTheWrongFile": ("unchecked", "read no file that the test wrote"),
    "ComparisonIsMissing": ("failed", "missing_comparison.py does not exist"),
    "IgnoresOutput": ("unchecked", "does not check the kernel's output"),
    "Races": ("failed", ""),
    "Crashes": ("failed", ""),
    "Skips": ("skipped", "skipped on purpose"),
    "AssertionFails": ("failed", "test_offset.cpp:45"),
    "UsesHostTiling": ("passed", "2 assertions after the launch"),
    "KernelAsserts": ("failed", ""),
}


def get_modification_times():
    return {path: path.stat().st_mtime_ns for path in REPOSITORY.rglob("*")}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The JSON cases by name and the JUnit document of one run, which must not modify the repository."""
    junit_file = tmp_path_factory.mktemp("units") / "junit.xml"
    original_times = get_modification_times()
    process = run_cli("test", PROJECT, "--jobs", 1, "--json", "-", "--junit", junit_file)
    assert process.returncode == 1, process.stderr
    assert get_modification_times() == original_times
    cases = {case["case"]: case for case in json.loads(process.stdout)["cases"]}
    return SimpleNamespace(cases=cases, junit=ElementTree.parse(junit_file))


@needs_gtest
@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_status_follows_from_all_events(report, name):
    status, expected_message = EXPECTED_RESULTS[name]
    case = report.cases[f"Offset.{name}"]
    assert case["status"] == status, case
    assert expected_message in case["message"]


@needs_gtest
def test_findings_are_attributed_to_their_test(report):
    findings = {name: case["findings"] for name, case in report.cases.items() if case["findings"]}
    assert {name: [finding["identifier"] for finding in items] for name, items in findings.items()} == {
        "Offset.Races": ["data-race"],
        "Offset.Crashes": ["fatal-signal"],
        "Offset.KernelAsserts": ["assertion-failed"],
    }
    assert "no such key" in findings["Offset.KernelAsserts"][0]["fields"]["detail"]


@needs_gtest
def test_junit_lists_the_failures(report):
    failed = {case.get("name") for case in report.junit.iterfind(".//testcase[failure]")}
    assert failed == {f"Offset.{name}" for name, (status, _) in EXPECTED_RESULTS.items() if status == "failed"}


def test_missing_googletest_skips_the_suite(tmp_path):
    wrapper = tmp_path / "c++-without-gtest"
    wrapper.write_text(f"""#!/bin/sh
case "$*" in *test_offset.cpp*) echo "fatal error: gtest/gtest.h: No such file or directory" >&2; exit 1;; esac
exec {shlex.join(cxx_compiler.find_compiler().command)} "$@"
""")
    wrapper.chmod(0o755)
    process = run_cli("test", PROJECT, "-k", "Offset.", "--jobs", 1, "--json", "-", env={"CXX": str(wrapper)})
    [case] = [case for case in json.loads(process.stdout)["cases"] if case["case"] == "the unit tests of offset"]
    assert case["status"] == "skipped"
    assert "libgtest-dev" in case["message"]


@needs_gtest
def test_documented_command_passes():
    command = re.search(r"(?m)^    ascendsim (test .*)", (ROOT / "docs/guides/testing.md").read_text())[1]
    process = run_cli(*shlex.split(command), "--jobs", 1, "--json", "-", cwd=ROOT)
    results = [(case["case"], case["status"]) for case in json.loads(process.stdout)["cases"]]
    assert (process.returncode, results) == (0, [("GatedSwish.SmallTiles", "passed")])


@pytest.mark.parametrize(
    ("text", "flags", "other_chips", "is_unregistered"),
    [
        ('\ufeffAddOpTestCase(offset "ascend910B1" "-DA=1 -DB" "")\r\n', ("-DA=1", "-DB"), "", False),
        ('AddOpTestCase(offset "ascend950" "" "")', (), "ascend950", False),
        ('AddOpTestCase(offset "ascend950;Ascend910_9391" "" "")', (), "", False),
        ('if(UT_TEST_ALL)\n  # AddOpTestCase(offset "ascend910b" "-DA" "")\nendif()', ("-DA",), "", True),
        ("if(NOT OP_KERNEL_UT)\n  AddOpsTestCase(OP_NAME offset SOC_VERSION ascend910b)\nendif()", (), "", True),
        (
            "foreach(soc ascend950 ascend910b)\n"
            'AddOpsTestCase(OP_NAME offset SOC_VERSION ${soc} OTHER_COMPILE_OPTIONS "-DS=${soc}")\nendforeach()',
            ("-DS=ascend910b",),
            "",
            False,
        ),
    ],
)
def test_cmake_registration_determines_flags_and_chips(tmp_path, text, flags, other_chips, is_unregistered):
    directory = shutil.copytree(PROJECT, tmp_path / "算子 库" / "offset")
    (directory / suites.TEST_DIRECTORY / "CMakeLists.txt").write_bytes(text.encode())
    (suite,) = suites.find_suites(layout.find_project(directory), chips.get("Ascend910B1"))
    assert (suite.flags, suite.other_chips, suite.is_unregistered) == (flags, other_chips, is_unregistered)
