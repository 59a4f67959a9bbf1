"""Writes a Profile in the directory layout of `msprof op`."""

import os
import re
import secrets
import string
import time
from collections import Counter
from pathlib import Path

from ascendsim.profile import native
from ascendsim.profile.model import Kernel
from ascendsim.profile.run_profile import Profile
from ascendsim.profile.sources import attach_sources
from ascendsim.profile.writers import blocks, operator_csv, trace
from ascendsim.support import cache
from ascendsim.support.errors import InputError


def write(profile: Profile, parent: str | os.PathLike[str]) -> Path:
    """Atomically create a new OPPROF directory for `profile` in `parent`, and return its path."""
    if not profile.kernels:
        raise InputError("`profile` must contain at least one kernel")
    timestamp = time.strftime("%Y%m%d%H%M%S")
    random_suffix = "".join(secrets.choice(string.ascii_uppercase) for _ in range(16))
    output_directory = Path(parent, f"OPPROF_{timestamp}_{random_suffix}")
    try:
        output_directory.parent.mkdir(parents=True, exist_ok=True)
        with cache.publish_atomically(output_directory) as temporary_directory:
            _write_launches(profile.kernels, temporary_directory, timestamp)
    except OSError as error:
        raise InputError(f"cannot write a profile in {parent}: {error.strerror}") from None
    return output_directory


def _write_launches(kernels: list[Kernel], root: Path, timestamp: str) -> None:
    """Write a single launch directly in `root`, and several launches in `root/<kernel name>/<index>/`."""
    if len(kernels) == 1:
        _write_launch(kernels[0], 0, root, "")
        return
    launch_counts = Counter[str]()
    for launch_index, kernel in enumerate(kernels):
        name = re.sub(r"[^A-Za-z0-9]+", "_", kernel.name).strip("_")[:100] or "kernel"
        key = name.lower()  # some file systems ignore case
        _write_launch(kernel, launch_index, root / name / str(launch_counts[key]), f"_{timestamp}")
        launch_counts[key] += 1


def _write_launch(kernel: Kernel, launch_index: int, directory: Path, csv_suffix: str) -> None:
    kernel = attach_sources(kernel)
    directory.mkdir(parents=True)
    for name, text in operator_csv.render_files(kernel):
        (directory / f"{name}{csv_suffix}.csv").write_text(text, encoding="utf-8", newline="")
    if trace_json := trace.render_trace(kernel):
        (directory / "trace.json").write_bytes(trace_json)
    with (directory / "visualize_data.bin").open("wb") as file:
        file.writelines(blocks.render_blocks(kernel, trace_json))
        file.writelines(native.pack_kernel(kernel, launch_index))
