"""Running a pyasc script with `ascendsim run program.py`."""

import json
import subprocess
import sys

import pytest
from support import ROOT, run_cli

PROGRAM = """import sys
import numpy as np
import asc
import asc.lib.runtime as rt
from asc.language.core.dtype import KnownTypes
from asc.runtime import config

@asc.jit
def kernel(x: asc.GlobalAddress, case: asc.ConstExpr[str]):
    local = asc.LocalTensor(KnownTypes.float32, asc.TPosition.VECIN, 0, 8)
    asc.data_copy(local, asc.GlobalTensor(x), 8)
    if case == "race": asc.abs(local, local, 8)
    if case == "raise": x.missing
    while case == "hang": pass

config.set_platform(config.Backend.Model, config.Platform.Ascend910B4)
kernel[2, rt.current_stream()](np.zeros(8, np.float32), sys.argv[1])
print(rt.get_soc_version().value)
sys.exit(7)
"""


def run_program(tmp_path, case, *options):
    (tmp_path / "program.py").write_text(PROGRAM)
    process = run_cli("run", tmp_path / "program.py", "--json", "-", *options, "--", case)
    return process, json.loads(process.stdout)


def test_gelu_example_passes():
    process = run_cli("run", ROOT / "examples/gelu.py")
    assert (process.returncode, process.stdout) == (0, "100003 of 100003 values are right\n")


def test_script_without_findings_keeps_exit_status(tmp_path):
    process, report = run_program(tmp_path, "clean")
    assert (process.returncode, report["findings"], report["launches"]) == (7, [], [{"kernel": "kernel", "blocks": 2}])
    assert process.stderr.endswith("Ascend910B4\n")


@pytest.mark.parametrize(
    ("case", "finding_kind", "line"), [("race", "race", 12), ("raise", "crash", 13), ("hang", "timeout", 14)]
)
def test_finding_points_to_script_line(tmp_path, case, finding_kind, line):
    process, report = run_program(tmp_path, case, *(["--timeout", "3"] if case == "hang" else []))
    (finding,) = report["findings"]
    assert (process.returncode, finding["kind"], finding["kernel"]) == (1, finding_kind, "kernel")
    assert (str(tmp_path / "program.py"), line) in [
        (location["file"], location["line"]) for location in finding["locations"]
    ]
    assert ("Traceback" in process.stderr) == (case == "raise")


def test_unreadable_script_exits_with_input_error(tmp_path):
    (tmp_path / "broken.py").write_text("def (")
    for name in ("broken.py", "absent.py"):
        process = run_cli("run", tmp_path / name)
        assert process.returncode == 2
        assert name in process.stderr
        assert "Traceback" not in process.stderr


def test_importing_package_does_not_install_asc_alias():
    process = subprocess.run([sys.executable, "-c", "import ascendsim.asc, asc"], capture_output=True, text=True)
    assert "No module named 'asc'" in process.stderr
