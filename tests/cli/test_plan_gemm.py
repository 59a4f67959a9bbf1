"""`ascendsim plan gemm` and its manual page."""

import json
import re
import shlex

import pytest
from support import ROOT, run_cli

from ascendsim import plan

PAGE = (ROOT / "docs" / "guides" / "plan-gemm.md").read_text()


def test_stdout_contains_only_json_and_numba_is_not_imported():
    options = "--dtype", "fp16", "--transpose-b", "--l2", "warm", "--soc", "Ascend910B3", "--batch", 2, "--exhaustive"
    result = run_cli("plan", "gemm", 100, 200, 300, *options, "--json", "-", env={"PYTHONPROFILEIMPORTTIME": "1"})
    expected = plan.gemm(100, 200, 300, "fp16", True, "Ascend910B3", "warm", 2)
    printed = json.loads(result.stdout)
    assert printed == {"version": 1} | expected.as_json()
    assert [printed["tiling"][size] for size in ("m", "k_a", "n")] == [100, 200, 300]
    assert "baseM, baseN, baseK" in result.stderr and "numba" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("0 16 16 --json plan.json", "M must be"),
        ("16 16 16 --dtype fp64 --json plan.json", "'fp64'"),
        ("16 16 16 --json absent/plan.json", "cannot write absent/plan.json"),
    ],
)
def test_invalid_input_is_reported_and_nothing_is_written(run_command, tmp_path, arguments, message):
    status, _, errors = run_command("plan", "gemm", *arguments.split())
    assert status == 2 and message in errors and not list(tmp_path.iterdir())


def test_documented_commands_and_python_run(run_command, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    results = [
        run_command(*shlex.split(arguments)) for arguments in re.findall(r"^    ascendsim (plan gemm .*)", PAGE, re.M)
    ]
    assert len(results) >= 3 and {status for status, _, _ in results} == {0}
    documented = re.search("```text\n(.*?)```", PAGE, re.S)[1]
    printed = results[0][1]
    assert re.findall("[A-Za-z]{2,}", documented) == re.findall("[A-Za-z]{2,}", printed)
    times = [float(re.search(r"Predicted time: (\S+)", text)[1]) for text in (documented, printed)]
    assert times[0] == pytest.approx(times[1], rel=0.01)
    for snippet in re.findall("```python\n(.*?)```", PAGE, re.S):
        exec(snippet, {})
