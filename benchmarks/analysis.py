"""Reading, analyzing, reporting and writing profiles."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ascendsim.profile import Profile, container, read, report, write
from ascendsim.profile.model import EVENT_DTYPE, PIPES, Core, Kernel, Line, Timeline
from ascendsim.profile.writers import blocks
from benchmarks.harness import Measurement, time_best_run

_ACTIVE_PIPES = ("MTE2", "V", "MTE3")


def _make_kernel_profile(cores: int, instructions: int) -> Kernel:
    """Return a synthetic profile of `instructions` instructions, divided among `cores` cores."""
    generator = np.random.default_rng(0)
    durations = generator.integers(50, 500, (cores, instructions // cores))
    events = np.zeros(durations.shape, EVENT_DTYPE)
    events["core"] = np.arange(cores)[:, None]
    events["line"] = np.arange(durations.shape[1]) % len(_ACTIVE_PIPES)
    events["pipe"] = np.array([PIPES.index(pipe) for pipe in _ACTIVE_PIPES])[events["line"]]
    events["end"] = durations.cumsum(axis=1)
    events["start"] = events["end"] - durations
    core_profiles = [
        Core(block, "vector", 0, cycles, dict.fromkeys(_ACTIVE_PIPES, cycles // 3), 1 << 20, 1 << 19, 900, 100, 1 << 18)
        for block, cycles in enumerate(durations.sum(axis=1).tolist())
    ]
    lines = [Line("add.cpp", number, "Add", pipe, 1, 1) for number, pipe in enumerate(_ACTIVE_PIPES, 1)]
    duration = float(events["end"].max()) / 1850
    return Kernel(
        "add", "Ascend910B1", "vector", cores, 1850, duration, core_profiles, lines, Timeline(events.ravel()), True
    )


def _parse_json_blocks(path: Path) -> None:
    """Decode the JSON blocks of `path` without building a profile."""
    reader = container.BlockReader(path)
    for block_type in container.BlockType:
        if block_type in reader:
            with reader.open_block(block_type) as data:
                json.loads(data)


def run_benchmarks() -> Iterator[Measurement]:
    """Time a profile with many cores, then profiles with many instructions."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # Only CANN's blocks, as in a profile from hardware.
        binary = directory / "visualize_data.bin"
        binary.write_bytes(b"".join(blocks.render_blocks(_make_kernel_profile(1000, 3000), b"")))
        size = f"{binary.stat().st_size / 1e6:.1f} MB"
        command = [sys.executable, "-m", "ascendsim", "analyze", binary, "--html", directory / "report.html"]
        seconds = time_best_run(lambda: subprocess.run(command, check=True, capture_output=True), 3)
        yield Measurement(f"`analyze --html` on {size}, end to end", seconds, target="1 s")
        yield Measurement(
            f"read {size}",
            time_best_run(lambda: read(binary), 3),
            "json.loads alone",
            time_best_run(lambda: _parse_json_blocks(binary), 3),
        )
        for count in (100_000, 1_000_000):
            profile = Profile([_make_kernel_profile(48, count)])
            yield Measurement(
                f"report of {count:,} instructions",
                time_best_run(lambda profile=profile: report.render_report(profile), 2),
            )
            yield Measurement(
                f"directory of {count:,} instructions",
                time_best_run(lambda profile=profile: write(profile, directory), 2),
            )
