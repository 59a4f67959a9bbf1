"""The example kernels match NumPy, and the checker detects the removal of any synchronization statement."""

import re

import numpy as np
import pytest
from support import ROOT, SHARED, collect_findings, needs_shared, run_cli, write_source_file

import ascendsim

EXAMPLES = ROOT / "examples"
_SYNC_STATEMENT = re.compile(
    r"^(\s*)((?:Order<|PipeBarrier<|SyncAll|\w+\.(?:EnQue|FreeTensor)|\w+ = \w+\.DeQue).*;)$", re.M
)


def compute_softmax(x):
    exponentials = np.exp(x - x.max(axis=1, keepdims=True).astype(np.float64))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def run_add(kernels):
    x, y, z = np.random.default_rng(1).standard_normal((3, 8 * 6 * 512), np.float32)
    return collect_findings(kernels.add[8], x, y, z), z, x + y


def run_column_softmax(kernels):
    x, y = np.random.default_rng(2).standard_normal((2, 9, 16, 72), np.float32)
    return collect_findings(kernels.column_softmax[2], x, y, *x.shape), y, compute_softmax(x)


def run_subtract_mean(kernels):
    x, y = np.random.default_rng(3).random((2, 4 * 3 * 1024), np.float32)
    return (
        collect_findings(kernels.subtract_mean[4], x, y, np.zeros(32, np.float32), 3),
        y,
        x - x.mean(dtype=np.float64),
    )


RUNNER_BY_EXAMPLE = {
    "add.asc": run_add,
    "column_softmax.cpp": run_column_softmax,
    "subtract_mean.cpp": run_subtract_mean,
}


@pytest.mark.parametrize("name", RUNNER_BY_EXAMPLE)
@pytest.mark.parametrize("auto_sync", [True, False])
def test_example_matches_numpy_without_findings(name, auto_sync):
    with ascendsim.Device(auto_sync=auto_sync):
        findings, actual, expected = RUNNER_BY_EXAMPLE[name](ascendsim.load(EXAMPLES / name))
    assert findings == []
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", RUNNER_BY_EXAMPLE)
def test_every_omitted_synchronization_is_detected(name, monkeypatch):
    """One build serves all mutants: the environment variable OMIT is the index of the statement to skip."""
    indexes = iter(range(100))
    text, statement_count = _SYNC_STATEMENT.subn(
        lambda match: f"{match[1]}if (IsEnabled({next(indexes)})) {match[2]}", (EXAMPLES / name).read_text()
    )
    kernels = ascendsim.load(
        write_source_file('#include <cstdlib>\nbool IsEnabled(int n) { return atoi(getenv("OMIT")) != n; }\n' + text)
    )
    assert statement_count >= 6
    for omitted in range(-1, statement_count):
        monkeypatch.setenv("OMIT", str(omitted))
        with ascendsim.Device(auto_sync=False):
            findings, *_ = RUNNER_BY_EXAMPLE[name](kernels)
        assert bool(findings) == (omitted >= 0), f"without statement {omitted}"


def test_add_example_runs_as_a_program():
    result = run_cli("run", EXAMPLES / "add.asc")
    assert (result.returncode, result.stdout) == (0, "24576 of 24576 sums are right\n")


@needs_shared
def test_vendor_column_softmax_matches_numpy():
    x, y = np.random.default_rng(4).standard_normal((2, 100, 37, 72), np.float32)
    launch = ascendsim.load(SHARED / "programs/column_softmax/kernel.cpp").column_softmax[48](x, y, *x.shape)
    assert launch.findings == []
    np.testing.assert_allclose(y, compute_softmax(x), rtol=1e-5)


@needs_shared
@pytest.mark.parametrize(("name", "dtype"), [("add_float", np.float32), ("add_half", np.float16)])
def test_shared_add_matches_numpy(name, dtype):
    x, y, z = np.random.default_rng(5).standard_normal((3, 100 * 256)).astype(dtype)
    assert getattr(ascendsim.load(SHARED / "programs/add.cpp"), name)[48](x, y, z, 100, 256, 2).findings == []
    np.testing.assert_array_equal(z, x + y)
