"""aclnn, launches and copies from a C++ program under `ascendsim run`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Measurement, time_best_run


def run_benchmarks() -> Iterator[Measurement]:
    """Run program.cpp, and report the times that it prints."""
    command = [sys.executable, "-m", "ascendsim", "run", Path(__file__).with_suffix(".cpp")]
    output = subprocess.check_output(command, env=os.environ | {"ASCENDSIM_THREADS": "1"}, text=True)
    seconds = {name: float(value) for name, value in map(str.split, output.splitlines())}
    x, y = np.ones((2, 16 << 20), np.float32)
    yield Measurement("aclnnLogicalXor, eight elements, with its descriptors", seconds["small"], target="1 ms")
    yield Measurement(
        "aclnnLogicalXor, 16 M floats", seconds["large"], "NumPy", time_best_run(partial(np.logical_xor, x, y)), "5"
    )
    yield Measurement("a launch of 48 blocks, and its synchronization", seconds["launch"])
    yield Measurement(
        "64 MB allocated, copied in and out", seconds["copy"], "NumPy", time_best_run(lambda: np.copyto(x, x.copy()))
    )
