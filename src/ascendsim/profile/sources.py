"""Loads the source files that the lines of a profiled kernel refer to."""

import dataclasses
from pathlib import Path

from ascendsim.profile.model import Kernel

_MAX_SOURCE_BYTES = 1 << 20


def attach_sources(kernel: Kernel) -> Kernel:
    """Return `kernel` with its source text. The paths in a profile that was read from a file are never opened."""
    if not kernel.local:
        return kernel
    sources = dict(kernel.sources)
    for name in {line.file for line in kernel.lines} - set(sources):
        try:
            if (path := Path(name)).is_file() and path.stat().st_size <= _MAX_SOURCE_BYTES:
                sources[name] = path.read_text(encoding="utf-8", errors="replace")
        except OSError:
            continue  # the report shows these lines without their text
    return dataclasses.replace(kernel, sources=sources)
