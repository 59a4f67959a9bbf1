import sys

import pytest

from ascendsim.cli import main


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Return a function that runs `ascendsim` in this process, in `tmp_path`, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ascendsim", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run
