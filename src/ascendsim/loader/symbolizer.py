"""Maps code offsets in a shared library to the user's source lines."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ascendsim.runtime.kernel import Frame
from ascendsim.support import cache

SYSTEM_DIRECTORIES = ("/usr/include/", "/usr/lib/")
_UNKNOWN_FILE = "??"


def parse_addr2line_output(output: str, hidden_prefixes: tuple[str, ...]) -> dict[int, list[Frame]]:
    """Return the frames of each offset in the `output` of `addr2line -a -i`.

    Frames without a line, and those of files that start with one of `hidden_prefixes`, are omitted.
    """
    frames_by_offset: dict[int, list[Frame]] = {}
    frames: list[Frame] = []
    for line in output.splitlines():
        if line.startswith("0x"):
            frames = []
            frames_by_offset[int(line, 16)] = frames
            continue
        file, _, line_number = line.partition(" (discriminator")[0].rpartition(":")
        file = os.path.normpath(file)
        if line_number.isdigit() and int(line_number) and not file.startswith(hidden_prefixes):
            frames.append((file, int(line_number)))
    return frames_by_offset


class Symbolizer:
    """Runs addr2line on one library, and caches the results."""

    def __init__(self, library_path: Path) -> None:
        self._library_path = library_path
        self._frames_by_offset: dict[int, list[Frame]] = {}

    def symbolize_offsets(self, offsets: Sequence[int]) -> dict[int, list[Frame]]:
        """Return the inlined frames of each of `offsets`, innermost first, without system and ascendsim headers.

        Every list is empty if no addr2line is installed.
        """
        if new_offsets := sorted(set(offsets) - self._frames_by_offset.keys()):
            self._frames_by_offset |= self._run_addr2line(new_offsets)
        return {offset: self._frames_by_offset.get(offset, []) for offset in offsets}

    def _run_addr2line(self, offsets: Sequence[int]) -> dict[int, list[Frame]]:
        tool = shutil.which("addr2line") or shutil.which("llvm-addr2line")
        if not tool:
            return {}
        result = subprocess.run([tool, "-a", "-i", "-e", self._library_path, *map(hex, offsets)], capture_output=True)
        hidden_prefixes = (str(cache.get_directory("headers")), _UNKNOWN_FILE, *SYSTEM_DIRECTORIES)
        return parse_addr2line_output(os.fsdecode(result.stdout), hidden_prefixes)
