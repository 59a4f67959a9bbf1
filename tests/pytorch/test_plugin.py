"""`pytest --ascendsim`. Each test runs pytest in a subprocess."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT
from tool_support import extract_code_blocks, run_shell, write_files

KERNELS = """import asc
import numpy as np

@asc.jit
def fill(y: asc.GlobalAddress, is_ordered: bool, start: int):
    t = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 16)
    y_gm = asc.GlobalTensor(y)
    asc.duplicate(t[start:], 1.0, 8)
    if is_ordered:
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y_gm, t, 8)

def run(is_ordered=True, start=0, size=8):
    fill[1](y := np.zeros(size, np.float32), is_ordered, start)
    return y
"""
TESTS = """import contextlib, sys
import pytest
from kernels import run

def test_racy(): run(False)
def test_correct(): assert run().all() and "torch" not in sys.modules
def test_warned(): run(size=7)
def test_stopped(): run(start=1)
def test_caught():
    with contextlib.suppress(Exception): run(False)

@pytest.fixture
def racy():
    with contextlib.suppress(Exception): run(False)
def test_fixture(racy): pass

@pytest.mark.ascendsim_expects("race")
def test_expected(): run(False)
@pytest.mark.ascendsim_expects("race")
def test_expected_but_absent(): run()
@pytest.mark.ascendsim_expects("race")
def test_expected_another(): run(start=1)
"""


def parse_outcomes(process):
    """Return the outcome of each test in the `-rA` summary of `process`, by its name without `test_`."""
    matches = re.findall(r"(?m)^(PASSED|FAILED|ERROR) \S+::test_(\w+)", process.stdout)
    return {name: outcome for outcome, name in matches}


def test_finding_is_attributed_to_test_that_caused_it(tmp_path):
    write_files(tmp_path, {"kernels.py": KERNELS, "test_it.py": TESTS})
    process = run_shell("pytest -rA --ascendsim --ascendsim-soc Ascend910B4", tmp_path)
    assert parse_outcomes(process) == {
        **dict.fromkeys(["correct", "warned", "expected"], "PASSED"),
        **dict.fromkeys(["racy", "stopped", "caught", "expected_but_absent", "expected_another"], "FAILED"),
        "fixture": "ERROR",
    }, process.stdout
    for text in "simulated Ascend910B4", "error[race]", "kernels.py:11", "test_it.py:5: in", "warning[out-of-bounds]":
        assert text in process.stdout


def test_suppressed_error_is_warning_unless_it_stops_core(tmp_path):
    settings = extract_code_blocks("pytorch.md", "ini")[0] + "    misaligned kernels.py:8\n"
    write_files(tmp_path, {"kernels.py": KERNELS, "test_it.py": TESTS, "pytest.ini": settings})
    process = run_shell("pytest -rA --ascendsim -k 'racy or stopped'", tmp_path)
    assert parse_outcomes(process) == {"racy": "PASSED", "stopped": "FAILED"}
    assert "warning[race]" in process.stdout
    process = run_shell("pytest -rA --ascendsim -k racy -o 'ascendsim_known=race kernels.py:9'", tmp_path)
    assert parse_outcomes(process) == {"racy": "FAILED"}


def test_plugin_imports_nothing_without_its_option(tmp_path):
    test = """import sys, pytest
def test_idle():
    loaded = {name for name in sys.modules if name.startswith(("ascendsim", "numpy", "torch"))}
    assert loaded == {"ascendsim", "ascendsim.pytest_plugin"}
    with pytest.raises(ImportError): import torch_npu
"""
    process = run_shell("pytest -rA", write_files(tmp_path, {"test_it.py": test}))
    assert parse_outcomes(process) == {"idle": "PASSED"}, process.stdout


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ({"torch_npu/__init__.py": ""}, "will not shadow"),
        ({"pytest.ini": "[pytest]\nascendsim_known = x y"}, "KIND FILE"),
    ],
)
def test_invalid_setup_is_usage_error(tmp_path, files, expected_message):
    process = run_shell("python -m pytest --ascendsim", write_files(tmp_path, files))
    assert process.returncode == pytest.ExitCode.USAGE_ERROR
    assert expected_message in process.stdout


requires_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch must be installed")


@requires_torch
def test_npu_backend_of_pyasc_registers_npu_device():
    code = """import torch
from ascendsim.asc.runtime import config
config.set_platform(config.Backend.NPU)
print(torch.ones(1).npu().device)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "npu:0\n"


@requires_torch
def test_pytorch_cases_pass_with_bindings_from_manual(tmp_path):
    project_binding, test, function_bindings = extract_code_blocks("pytorch.md", "python")
    write_files(
        tmp_path, {"conftest.py": project_binding + function_bindings, "test_manual.py": test, "kernels.py": KERNELS}
    )
    shutil.copy(Path(__file__).with_name("torch_cases.py"), tmp_path / "test_cases.py")
    process = run_shell(
        f"pytest -rA --ascendsim -c /dev/null --rootdir {tmp_path} --confcutdir {tmp_path} {tmp_path}", ROOT
    )
    results = parse_outcomes(process)
    assert results.pop("race_in_operator_fails") == "FAILED"
    assert "error[race]" in process.stdout
    assert set(results.values()) == {"PASSED"}, process.stdout
    assert len(results) > 10, process.stdout
