"""`ascendsim analyze`."""

import json

import pytest
from profile_samples import create_occupancy, create_simulated_kernel, write_csv_files, write_json
from support import run_cli

from ascendsim.profile import Profile, write


def test_json_is_written_to_stdout_without_importing_numba(tmp_path):
    result = run_cli(
        "analyze", write_csv_files(tmp_path), "--soc", "ascend910b3", "--json", "-", env={"PYTHONVERBOSE": "1"}
    )
    (kernel,) = json.loads(result.stdout)["kernels"]
    assert [kernel[key] for key in ("name", "soc", "op_type", "duration_us")] == [
        "scale",
        "Ascend910B3",
        "vector",
        12.5,
    ]
    core = kernel["cores"][1]
    assert [core[key] for key in ("core_id", "name", "cycles", "bytes", "l2_hit_rate")] == [
        0,
        "vector1",
        9000,
        49152,
        None,
    ]
    assert [core["levels"][key] for key in ("cycles", "bytes", "l2_hit_rate")] == [3, 3, None]
    assert [advice["kind"] for advice in kernel["advice"]] == ["idle-cores", "imbalance"]
    assert "only 2 of 40" in result.stderr and "import 'numpy'" in result.stderr
    assert "import 'numba'" not in result.stderr


def test_summary_compares_with_baseline_and_escapes_kernel_names(tmp_path):
    name = "[red]add\x1b[2J核"
    before = write(Profile([create_simulated_kernel(name), create_simulated_kernel("other", blocks=1)]), tmp_path)
    after = write(
        Profile([create_simulated_kernel("new", blocks=1), create_simulated_kernel(name, overlapped=True)]), tmp_path
    )
    result = run_cli(
        "analyze",
        after,
        "--baseline",
        before,
        "--html",
        tmp_path / "a.html",
        env={"COLUMNS": "200", "PYTHONIOENCODING": "ascii"},
    )
    assert "against [red]add?[2J?, 11.73 us (predicted): -5.135 us, -43.8%" in result.stdout
    assert "(add.cpp:1" in result.stdout
    assert (tmp_path / "a.html").read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--baseline", "absent.bin"], "cannot read absent.bin"),
        (["--html", "in.json"], "would overwrite the profile"),
        (["--html", "/dev/full"], "No space left"),
        (["--kernel", "zz"], "no kernel name contains 'zz'"),
    ],
)
def test_failure_leaves_existing_files_unchanged(tmp_path, arguments, message):
    write_json(tmp_path / "in.json", create_occupancy([1, 2]))
    (tmp_path / "out.json").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run_cli("analyze", "in.json", "--json", "out.json", *arguments, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr and "Traceback" not in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
