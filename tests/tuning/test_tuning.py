"""`tune` ranks correct candidates, drops faulty ones, and reuses only results that are still valid."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from finding_support import assert_finding
from support import PRELUDE, get_line_markers, write_source_file

import ascendsim
from ascendsim import InputError, asc

# A copy kernel in which `fault` selects a fault: 1 a lost tile, 2 a race, 3 a crash, and 4 an infinite loop.
COPY_SOURCE = (
    PRELUDE
    + """
KERNEL copy(GM_ADDR x, GM_ADDR y, int total, int tile, int fault) {
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float*)x);
    to.SetGlobalBuffer((__gm__ float*)y);
    TPipe pipe; TBuf<> buffer;
    pipe.InitBuffer(buffer, tile * 4);
    if (fault == 3) *(volatile int*)8 = 0; // @crash
    for (volatile int spin = fault == 4; spin;) {} // @hang
    for (int offset = GetBlockIdx() * tile; offset < total - (fault == 1 ? tile : 0); offset += GetBlockNum() * tile) {
        DataCopy(buffer.Get<float>(), from[offset], tile);
        if (fault != 2) PipeBarrier<PIPE_ALL>();
        DataCopy(to[offset], buffer.Get<float>(), tile);
        PipeBarrier<PIPE_ALL>();
    }
}
"""
)
SPACE = {"tile": [64, 512, 2048], "cores": [1, 4]}


@pytest.fixture(scope="module")
def copy_trial():
    kernel = ascendsim.load(write_source_file(COPY_SOURCE)).copy

    def trial(tile, cores, fault=0):
        # The last tile is under 1% of the elements and its values are small, so "mixed" would accept losing it.
        x = np.full(1 << 14, 0.005, np.float32)
        y = np.zeros(1 << 14, np.float32)
        kernel[cores](x, y, x.size, tile, fault)
        return y, x

    return trial


@pytest.fixture
def tune(tmp_path):
    """`ascendsim.tune` on threads, which avoids starting workers. Each candidate still has its own process."""
    with ThreadPoolExecutor(2) as threads:
        yield functools.partial(ascendsim.tune, executor=threads, results=tmp_path / "results.jsonl")


def list_durations(ranking):
    return [(candidate.parameters, candidate.duration_us) for candidate in ranking.ranked]


def list_reuse_flags(ranking):
    return [candidate.is_reused for candidate in ranking.ranked + ranking.dropped]


def test_durations_equal_those_of_profiled_launches(tune, copy_trial):
    expected = []
    for tile in SPACE["tile"]:
        for cores in SPACE["cores"]:
            x = np.ones(1 << 14, np.float32)
            with ascendsim.Device("Ascend910B4", profile=True):
                launch = ascendsim.load(write_source_file(COPY_SOURCE)).copy[cores](x, x.copy(), x.size, tile, 0)
            expected.append(({"tile": tile, "cores": cores}, launch.profile.duration_us))
    with ascendsim.Device("Ascend910B4"):
        ranking = tune(copy_trial, SPACE)
    assert list_durations(ranking) == sorted(expected, key=lambda pair: pair[1])
    assert (ranking.best.parameters["cores"], ranking.notes) == (4, [])


def test_fault_drops_only_its_candidate(tune, copy_trial):
    space = [{"tile": 64, "cores": 2, "fault": fault} for fault in (3, 4, 1, 2, 0)] + [{"tile": 64, "cores": 0}]
    with ascendsim.Device(auto_sync=False):
        ranking = tune(copy_trial, space, timeout=2)
        resumed = tune(copy_trial, space, timeout=2)
    assert [candidate.status for candidate in ranking.dropped] == ["crash", "timeout", "wrong", "findings", "error"]
    assert [candidate.parameters["fault"] for candidate in ranking.ranked] == [0]
    crashed, timed_out, wrong, racing, _ = ranking.dropped
    assert "64 of 16384 elements" in wrong.reason and "result[16320] is 0.0" in wrong.reason
    assert_finding(crashed.findings[0], "fatal-signal", signal="SIGSEGV")
    assert_finding(timed_out.findings[0], "timeout", timeout_seconds="2")
    assert_finding(racing.findings[0], "data-race")
    assert [get_line_markers(crashed.findings[0]), get_line_markers(timed_out.findings[0])] == [{"crash"}, {"hang"}]
    assert list_reuse_flags(resumed) == [True, False, True, True, True, False]
    assert resumed.dropped[3].findings == racing.findings


def test_locally_defined_python_kernel_is_tuned(tune):
    @asc.jit
    def fill(y: asc.GlobalAddress, count: int):
        target = asc.GlobalTensor()
        target.set_global_buffer(y)
        local = asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, 0, count)
        asc.duplicate(local, 1.0, count)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(target, local, count)  # // @too-many

    def trial(count, unused):
        y = np.zeros(4096, np.float32)
        fill[1](y, count)
        assert count > 8, "too few"
        return (y[:count] == 1).all()

    ranking = tune(
        trial, {"count": np.array([4096, 8, 64, 16, 8192]), "unused": ["a", "b"]}, where=lambda count: count != 16
    )
    assert [candidate.parameters["count"] for candidate in ranking.ranked] == [64, 64, 4096, 4096]
    assert ranking.dropped[0].reason.startswith("an assertion failed: too few")
    assert get_line_markers(ranking.dropped[-1].findings[0]) == {"too-many"}
    assert ranking.notes == ["unused made no difference to the predicted time"]


TRIAL_SOURCE = """
import os, numpy as np, ascendsim, sizes
SPACE = {"tile": [64, 512]}
def trial(tile):
    x = np.load("x.npy")
    y = np.zeros_like(x)
    ascendsim.load("copy.cpp").copy[sizes.CORES](x, y, x.size, tile, int(os.getenv("FAULT", 0)))
    return y, x
"""


def test_changed_dependency_invalidates_the_result(tune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "trial.py": TRIAL_SOURCE,
        "sizes.py": "CORES = 1\n",
        "copy.cpp": '#include "body.h"\n',
        "body.h": COPY_SOURCE,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    np.save("x.npy", np.ones(4096, np.float32))

    def modify_file(name):
        (tmp_path / name).write_text(files[name] + "  ")

    assert list_reuse_flags(tune("trial.py", {"tile": [64]})) == [False]
    assert list_reuse_flags(tune("trial.py")) == [False, True]
    changes = [
        *(lambda name=name: modify_file(name) for name in files),
        lambda: np.save("x.npy", np.ones(8192, np.float32)),
        lambda: monkeypatch.setenv("FAULT", "1"),
    ]
    for change in changes:
        change()
        assert list_reuse_flags(last := tune("trial.py", {"tile": [64]})) == [False]
    assert last.dropped[0].status == "wrong"
    with (tmp_path / "results.jsonl").open("a") as file:
        file.write('{"key": "cut off in mid')
    with ascendsim.Device(l2="warm"):
        assert list_reuse_flags(tune("trial.py", {"tile": [64]})) == [False]
        assert list_reuse_flags(tune("trial.py", {"tile": [64]})) == [True]
        assert list_reuse_flags(tune("trial.py", {"tile": [64]}, resume=False)) == [False]


def test_cache_key_includes_the_closure_values(tune, copy_trial):
    def create_trial(cores):
        return lambda tile: copy_trial(tile, cores)

    assert [list_reuse_flags(tune(create_trial(cores), {"tile": [64]})) for cores in (1, 2, 1)] == [
        [False],
        [False],
        [True],
    ]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"tile": 64, "cores": [1]}, "a list of values for `tile`"),
        ({"tile": [], "cores": [1]}, "no candidates"),
        ({"tiel": [64], "cores": [1]}, "does not take the space's parameters"),
        ({"tile": [object()], "cores": [1]}, "must be a number"),
    ],
)
def test_invalid_space_is_rejected(tune, copy_trial, space, message):
    with pytest.raises(InputError, match=message):
        tune(copy_trial, space)


def test_trial_without_a_launch_or_a_return_value_is_dropped(tune, copy_trial):
    def trial(launches):
        if not launches:
            return True
        copy_trial(64, 1)

    ranking = tune(trial, {"launches": [True, False]})
    assert "must return (result, expected)" in ranking.dropped[0].reason
    assert "no kernel was launched" in ranking.dropped[1].reason
    with pytest.raises(InputError, match="every candidate was dropped"):
        _ = ranking.best


def test_unrelated_results_file_is_rejected_and_unchanged(tune, copy_trial, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="`results` must be a new file"):
        tune(copy_trial, SPACE, results=notes)
    assert notes.read_text() == "mine"


def test_killed_worker_drops_only_its_candidate(copy_trial, tmp_path):
    def trial(tile):
        if tile == 8:
            os.kill(os.getppid(), signal.SIGKILL)
        return copy_trial(tile, 1)

    ranking = ascendsim.tune(trial, {"tile": [8, 64, 512]}, jobs=2, results=tmp_path / "results")
    assert [(candidate.parameters, candidate.status) for candidate in ranking.dropped] == [({"tile": 8}, "crash")]
    assert len(ranking.ranked) == 2


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_lost_dask_worker_does_not_change_the_ranking(tune, copy_trial, tmp_path):
    distributed = pytest.importorskip("distributed")
    blocked_worker_link = tmp_path / "stuck"
    results = tmp_path / "cluster.jsonl"

    def trial(tile, cores):
        if (tile, cores) == (
            512,
            4,
        ) and not blocked_worker_link.is_symlink():  # its first attempt lasts until its worker is killed
            blocked_worker_link.symlink_to(os.environ["WORKER_INDEX"])
            time.sleep(100)
        return copy_trial(tile, cores)

    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with contextlib.ExitStack() as stack:
        cluster = distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=loopback)
        address = stack.enter_context(cluster).scheduler_address
        options = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --no-nanny --nthreads 1".split()
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options]
        workers = {}
        for index in range(2):
            environment = os.environ | {"WORKER_INDEX": str(index)}
            worker = stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
            stack.callback(worker.kill)
            workers[index] = worker
        wait_until(lambda: len(cluster.scheduler.workers) == 2)

        def kill_blocked_worker():
            wait_until(lambda: blocked_worker_link.is_symlink() and len(results.read_text().splitlines()) > 1)
            workers[int(os.readlink(blocked_worker_link))].kill()

        threading.Thread(target=kill_blocked_worker, daemon=True).start()
        ranking = ascendsim.tune(trial, SPACE, scheduler=address, results=results)
        assert sorted(str(worker.poll()) for worker in workers.values()) == ["-9", "None"]
    assert len(ranking.ranked) == 6
    assert list_durations(ranking) == list_durations(tune(copy_trial, SPACE))
