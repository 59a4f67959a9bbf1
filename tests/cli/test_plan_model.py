"""`ascendsim plan model`, its workbook and its manual page."""

import functools
import json
import re
import shlex
import textwrap

import openpyxl
import pytest
from model_samples import DENSE_CONFIG, MOE_CONFIG, TILED_CHIP
from support import ROOT, run_cli

from ascendsim import plan

PAGE = (ROOT / "docs" / "guides" / "plan-model.md").read_text()


@pytest.fixture
def run_plan_model(run_command, tmp_path):
    """Return a function that runs the command in a directory that contains config.json."""
    (tmp_path / "config.json").write_text(json.dumps(DENSE_CONFIG))
    return functools.partial(run_command, "plan", "model")


def test_stdout_contains_only_json_and_numba_is_not_imported(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(MOE_CONFIG), "utf-8-sig")
    options = "--batch", 3, "--seq", 50, "--phase", "decode", "--tp", 2, "--weight-dtype", "int8"
    result = run_cli("plan", "model", tmp_path, *options, "--json", "-", env={"PYTHONPROFILEIMPORTTIME": "1"})
    expected = plan.model(tmp_path, batch=3, seq=50, phase="decode", tp=2, weight_dtype="int8")
    assert json.loads(result.stdout) == {"version": 1} | expected.as_json()
    assert "expert down" in result.stderr and "all-reduce" in result.stderr and "numba" not in result.stderr


def test_workbook_stores_values_as_numbers_and_names_as_text(run_plan_model, tmp_path):
    (tmp_path / "=1+1[red].json").write_text(json.dumps(MOE_CONFIG))
    (tmp_path / "@chip.json").write_text(json.dumps(TILED_CHIP))
    status, printed, _ = run_plan_model(
        "=1+1[red].json", "--soc", "@chip.json", "-o", "plan.xlsx", "--json", "plan.json"
    )
    assert status == 0 and "=1+1[red].json" in printed
    workbook = openpyxl.load_workbook("plan.xlsx")
    planned = json.loads((tmp_path / "plan.json").read_text())
    assert workbook.sheetnames == ["Summary", "Operators", "Tilings", "Assumptions"]
    assert len(workbook["Summary"]._charts) == 1
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} == {"s", "n"}
    summary = {row[0]: row[1:3] for row in workbook["Summary"].values}
    assert summary["Model"][0] == "=1+1[red].json" and summary["Parameters"][0] == planned["parameters"]
    assert summary["Predicted time"] == (pytest.approx(planned["predicted_us"]), "us")
    headings, *rows = workbook["Operators"].values
    assert sum(row[headings.index("Total (us)")] for row in rows) == pytest.approx(planned["predicted_us"])
    assert {row[0] for row in rows} < {row[0] for row in workbook["Tilings"].values}


def test_model_that_exceeds_memory_is_planned_with_a_note(run_plan_model):
    status, printed, _ = run_plan_model(
        ".", "--phase", "decode", "--batch", "64", "--seq", "2000000", "-o", "plan.xlsx"
    )
    assert status == 0 and "note: The model does not fit" in printed
    assert "does not fit" in openpyxl.load_workbook("plan.xlsx")["Summary"]["A1"].value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.json"], "cannot read absent.json"),
        ([".", "--soc", "absent.json"], "cannot read absent.json"),
        ([".", "--json", "config.json"], "would overwrite"),
        ([".", "-o", "config.json"], "would overwrite"),
        ([".", "-o", "plan.csv", "--json", "plan.json"], "must end in .xlsx"),
        ([".", "-o", "plan.xlsx", "--json", "plan.xlsx"], "must be different files"),
        ([".", "-o", "plan.xlsx", "--json", "absent/plan.json"], "cannot write absent/plan.json"),
        ([".", "-o", "plan.xlsx", "--tp", "5"], "tp = 5"),
    ],
)
def test_invalid_input_is_reported_and_nothing_is_written(run_plan_model, tmp_path, arguments, message):
    status, _, errors = run_plan_model(*arguments)
    assert status == 2 and message in errors
    assert [json.loads(path.read_text()) for path in tmp_path.iterdir()] == [DENSE_CONFIG]


def test_documented_commands_and_python_run(run_plan_model, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    commands = re.findall(r"^    ascendsim plan model (examples.*)", PAGE, re.M)
    assert len(commands) >= 3
    assert {run_plan_model(*shlex.split(command))[0] for command in commands} == {0}
    for snippet in re.findall("```python\n(.*?)```", PAGE, re.S):
        exec(textwrap.dedent(snippet), {})
    assert (tmp_path / "decode.xlsx").exists()
