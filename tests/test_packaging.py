"""The wheel and its metadata."""

import os
import subprocess
import sys
import tomllib
import zipfile

from support import ROOT, run_cli


def test_wheel_runs_the_add_example_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist() if "dist-info" not in name} == {"ascendsim"}
        archive.extractall(tmp_path / "site")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}
    package_path = subprocess.check_output(
        [sys.executable, "-c", "import ascendsim; print(ascendsim.__file__)"], **options
    )
    assert package_path.startswith(str(tmp_path))
    output = subprocess.check_output([sys.executable, "-m", "ascendsim", "run", ROOT / "examples/add.asc"], **options)
    assert output == "24576 of 24576 sums are right\n"


def test_version_option_prints_the_package_version():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run_cli("--version").stdout == f"ascendsim {declared}\n"
