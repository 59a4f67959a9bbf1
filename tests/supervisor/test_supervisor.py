"""Supervised runs fork safely, report how a child ended, exclude builds from the timeout, and report auto-sync."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from finding_support import assert_finding
from support import ROOT, run_cli

import ascendsim
from ascendsim.supervisor.worker import MAX_OUTPUT_BYTES, WorkerSettings, run_isolated

EXAMPLE = ROOT / "examples/gated_swish"
TUNE_SCRIPT = """
import contextlib, sys
from concurrent.futures import ThreadPoolExecutor
import ascendsim

def trial(size):
    return False

if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        if sys.argv[1] == "dask":
            from distributed import LocalCluster
            cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
            options = {"scheduler": stack.enter_context(cluster).scheduler_address}
        elif sys.argv[1] == "threads":
            options = {"executor": stack.enter_context(ThreadPoolExecutor(2))}
        else:
            options = {"jobs": 1}
        ranking = ascendsim.tune(trial, {"size": [1, 2]}, resume=False, **options)
        print(*(candidate.status for candidate in ranking.dropped))
"""
CASES = """
import numpy as np
from ascendsim import Case, Random
def reference(x, gate, beta=1.0):
    return x / (1 + np.exp(-beta * x)) * gate
CASES = [Case(Random((8, 8)), Random((8, 8)))]
"""
FORK_WARNING_ENVIRONMENT = {"PYTHONWARNINGS": "always", "OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}


def run_in_child(work, timeout=60, **device_options):
    return run_isolated(work, WorkerSettings(ascendsim.Device(**device_options), timeout))


@pytest.mark.parametrize("executor", ["loky", "threads", "dask"])
def test_workers_do_not_fork_while_they_have_threads(tmp_path, executor):
    if executor == "dask":
        pytest.importorskip("distributed")
    (tmp_path / "script.py").write_text(TUNE_SCRIPT)
    command = [sys.executable, tmp_path / "script.py", executor]
    process = subprocess.run(command, env=os.environ | FORK_WARNING_ENVIRONMENT, capture_output=True, text=True)
    assert process.stdout == "wrong wrong\n", process.stderr
    assert "fork()" not in process.stderr


def test_fork_server_is_reused_and_replaced_when_it_is_lost():
    def get_server_pid():
        return run_in_child(lambda reporter: reporter.send_result(os.getppid())).results[0]

    def kill_server(reporter):
        os.kill(server_pid, signal.SIGKILL)
        time.sleep(30)

    server_pid = get_server_pid()
    assert get_server_pid() == server_pid != os.getpid()
    assert "fork server ended" in run_in_child(kill_server).error_message
    assert get_server_pid() != server_pid


def test_profiler_is_preloaded_for_a_profiling_device():
    def report_profiler(reporter):
        reporter.send_result("ascendsim.timing.profiler" in sys.modules)

    assert run_in_child(report_profiler, profile=True).results == [True]


def test_fatal_signal_becomes_a_finding():
    process = run_in_child(lambda reporter: os.kill(os.getpid(), signal.SIGTERM))
    [finding] = process.findings
    assert_finding(finding, "fatal-signal", signal="SIGTERM")
    assert process.exit_status == 1


@pytest.mark.parametrize("size_bytes", [10, 2 * MAX_OUTPUT_BYTES])
def test_only_the_end_of_the_output_is_kept(size_bytes):
    text = "x" * size_bytes + "end"
    assert run_in_child(lambda reporter: print(text)).output == f"{text}\n"[-MAX_OUTPUT_BYTES:]


def test_clock_stays_paused_until_the_last_overlapping_build_ends():
    def work(reporter):
        def build(seconds):
            with reporter.report_progress("building kernel.cpp"):
                time.sleep(seconds)

        reporter.restart_clock()
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(build, [0.1, 2]))
        reporter.send_result("built")
        time.sleep(30)

    process = run_in_child(work, timeout=1)
    assert process.results == ["built"]
    [finding] = process.findings
    assert_finding(finding, "timeout", timeout_seconds="1")


@pytest.fixture
def project(tmp_path):
    directory = shutil.copytree(EXAMPLE, tmp_path / EXAMPLE.name, ignore=shutil.ignore_patterns("tests"))
    (tmp_path / "cases.py").write_text(CASES)
    return directory


def test_slow_compiler_does_not_cause_a_timeout(project, tmp_path):
    """The first preprocessing of each file, the precompiled header and each link take longer than the timeout."""
    wrapper = tmp_path / "slow-c++"
    wrapper.write_text(f"""#!/bin/sh
case "$*" in *-shared*|*c++-header*|*ASCENDSIM_METADATA_PASS*|*-E*_def.cpp*) sleep 3.5;; esac
exec {shutil.which("g++") or "clang++"} "$@"
""")
    wrapper.chmod(0o755)
    options = ["--cases", tmp_path / "cases.py", "--timeout", 3, "--jobs", 1]
    process = run_cli("test", project, *options, env={"CXX": str(wrapper)})
    assert process.returncode == 0, process.stdout + process.stderr


def test_operator_reports_the_source_of_its_auto_sync_setting(project, tmp_path):
    (project / "op_kernel/CMakeLists.txt").write_text("\nadd_ops_compile_options(ALL OPTIONS --cce-auto-sync=on)\n")
    expected = {"enabled": True, "source": f"{project}/op_kernel/CMakeLists.txt:2"}
    options = ["--cases", tmp_path / "cases.py", "--jobs", 1, "--json", "-"]
    process = run_cli("test", project, *options, env=FORK_WARNING_ENVIRONMENT)
    assert json.loads(process.stdout)["cases"][0]["auto_sync"] == expected
    assert f"auto-sync is on, from {expected['source']}" in process.stderr
    assert "fork()" not in process.stderr
    script = tmp_path / "script.py"
    script.write_text(f"""import ascendsim, numpy as np
x = np.ones(8, np.float32)
assert ascendsim.load_operator({str(project)!r}).run(x, x).auto_sync.source == {expected["source"]!r}
""")
    process = run_cli("run", script, "--json", "-", env=FORK_WARNING_ENVIRONMENT)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["auto_sync"]["overrides"] == {"GatedSwish": expected}
    assert f"for GatedSwish, auto-sync is on, from {expected['source']}" in process.stderr
    assert "fork()" not in process.stderr


@pytest.mark.parametrize(
    ("options", "expected"), [([], "on, by default"), (["--no-auto-sync"], "off, from --no-auto-sync")]
)
def test_run_reports_the_source_of_its_auto_sync_setting(options, expected):
    process = run_cli("run", ROOT / "examples/gelu.py", *options, "--json", "-")
    assert process.stderr.startswith(f"ascendsim: auto-sync is {expected}\n")
    assert json.loads(process.stdout)["auto_sync"]["enabled"] is (not options)
