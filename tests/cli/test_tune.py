"""`ascendsim tune`, and its page of the manual."""

import json
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest
from support import ROOT, run_cli

from ascendsim import InputError
from ascendsim.cli.tune import parse_search_space

PAGE = (ROOT / "docs" / "guides" / "tuning.md").read_text()
TRIAL_COMMAND, PROGRAM_COMMAND = (shlex.split(line) for line in re.findall(r"(?m)^    ascendsim (tune .*)", PAGE))


def split_without_times(text):
    """Split `text` into tokens, omitting the times, which depend on the timing model."""
    return re.sub(r"\d+\.\d\d", "", text).split()


def test_documented_trial_prints_documented_output():
    result = run_cli(*TRIAL_COMMAND, "--no-resume", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert split_without_times(result.stdout) == split_without_times(re.search("```text\n(.*?)```", PAGE, re.S)[1])


def test_documented_python_and_python_kernel_trial_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("ASCENDSIM_THREADS", "1")
    namespace = {}
    exec(re.search("```python\n(.*?)```", PAGE, re.S)[1], namespace)
    assert namespace["ranking"].best.parameters == {"tile": 512, "cores": 48}
    ranking = namespace["ascendsim"].tune("examples/tune_gelu.py", {"tile": [16384]}, resume=False)
    assert [(candidate.parameters["cores"], candidate.findings[0].kind) for candidate in ranking.dropped] == [
        (8, "capacity")
    ]


def test_interrupted_tuning_of_a_program_resumes(tmp_path):
    results = tmp_path / "results.jsonl"
    command = ["tune", "-p", "cores=0,1,2,3,4,5", "-j", "1", "--results", results, "--json", "-", *PROGRAM_COMMAND[1:]]
    with subprocess.Popen([sys.executable, "-m", "ascendsim", *command], cwd=ROOT, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (results.exists() and results.read_text().count("\n") > 1):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"the next run resumes" in process.stderr.read()
    assert process.returncode == 130
    saved_count = results.read_text().count("\n") - 1
    report = json.loads(run_cli(*command, cwd=ROOT).stdout)
    assert 0 < sum(candidate["is_reused"] for candidate in report["ranked"] + report["dropped"]) == saved_count < 8
    assert [candidate["parameters"]["cores"] for candidate in report["ranked"]] == [48, 8, 5, 4, 3, 2, 1]
    assert [candidate["findings"][0]["kind"] for candidate in report["dropped"]] == ["bad-parameter"]


def test_search_space_is_parsed_from_param_options():
    assert parse_search_space(["a=1, 2.5", "T=half,float", "s=(1,2),(3,4)", "a=0x10", "b=true"]) == {
        "a": [1, 2.5, 16],
        "T": ["half", "float"],
        "s": [(1, 2), (3, 4)],
        "b": [True],
    }
    for invalid_definition in "TILE", "TILE=1,,2", "=1":
        with pytest.raises(InputError, match="-p must be a name"):
            parse_search_space([invalid_definition])
