"""The checker's time and memory at ten times the usual size. Each size runs in a separate process."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import ascendsim
from benchmarks.harness import Measurement, time_best_run

DIRECTORY = Path(__file__).parent


def _time_kernel(kernel_name: str, tiles: int) -> None:
    """Print the time of `kernel_name` on `tiles` tiles, and the growth of the peak memory in KiB."""
    x, y, z = np.ones((3, tiles, 128, 64), np.float32)
    if kernel_name == "add":
        launch = partial(ascendsim.load(DIRECTORY / "add.cpp").add[48], x, y, z)
        warm_up = partial(launch, 48 * 128, 128)
        run_full_size = partial(launch, x.size, 128)
    else:
        launch = partial(ascendsim.load(DIRECTORY.parent / "examples" / "column_softmax.cpp").column_softmax[48], x, z)
        warm_up = partial(launch, 48, 128, 64)
        run_full_size = partial(launch, *x.shape)
    with ascendsim.Device(threads=1):
        warm_up()
        initial_peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(time_best_run(run_full_size, 3), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_peak_kib)


def run_benchmarks() -> Iterator[Measurement]:
    """Compare the two sizes for each kernel."""
    for kernel_name, name in ("add", "add in tiles of 128"), ("softmax", "column softmax"):
        (usual_seconds, usual_kib), (tenfold_seconds, tenfold_kib) = (
            subprocess.check_output([sys.executable, "-m", __name__, kernel_name, str(tiles)]).split()
            for tiles in (1536, 15360)
        )
        workload = f"{name}, 126 M floats; peak memory grew by {int(tenfold_kib)} KiB"
        yield Measurement(
            workload, float(tenfold_seconds), f"12.6 M floats; {int(usual_kib)} KiB", float(usual_seconds), "10"
        )


if __name__ == "__main__":
    _time_kernel(sys.argv[1], int(sys.argv[2]))
