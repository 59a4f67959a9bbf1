"""For tests that drive other tools as a user's shell does."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT


def require_tools(*tools):
    missing = [tool for tool in tools if not shutil.which(tool)]
    return pytest.mark.skipif(bool(missing), reason=f"{' and '.join(missing)} must be installed")


def find_page(file_name):
    """Return the path of the only page named `file_name` in the repository root or under docs/."""
    (path,) = [*ROOT.glob(file_name), *(ROOT / "docs").rglob(file_name)]
    return path


def extract_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", find_page(page).read_text(), re.S)


def run_shell(script, directory, **options):
    """Run `script` with bash in `directory`. The result has standard error merged into standard output."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options |= {"cwd": directory, "env": os.environ | {"PATH": path}, "text": True}
    return subprocess.run(["bash", "-ec", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)


def run_shell_checked(script, directory):
    result = run_shell(script, directory)
    assert result.returncode == 0, result.stdout
    return result.stdout


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())
    return directory
