"""The results file of `tune`, from which a later run resumes.

It is JSON Lines, and is only appended to: a header, and then a line for each result. A line has the candidate's `key`,
the digest of each dependency that it `read`, and the `result`.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ascendsim.support.errors import InputError
from ascendsim.tuning import dependencies

HEADER = {"format": "ascendsim-tune", "version": 1}


def _parse_line(line: bytes) -> dict[str, Any]:
    """Return the JSON object on `line`, or an empty one if the line is corrupt."""
    try:
        value = json.loads(line)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


class ResultCache:
    """Opens or creates the results file at `path`. Any other file is rejected, and is not modified."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries_by_key: dict[str, list[dict[str, Any]]] = {}
        self._get_digest = functools.cache(dependencies.compute_digest)
        try:
            with path.open("a+b") as file:
                file.seek(0)
                lines = file.readlines()
                if not lines:
                    file.write(f"{json.dumps(HEADER)}\n".encode())
                elif _parse_line(lines[0]) != HEADER:
                    raise InputError(f"`results` must be a new file or a version 1 results file of tune, got {path}")
                elif not lines[-1].endswith(b"\n"):  # its writer was killed
                    file.write(b"\n")
        except OSError as error:
            raise InputError(f"cannot write results to {path}: {error.strerror}") from None
        for entry in map(_parse_line, lines[1:]):
            if entry.keys() == {"key", "read", "result"}:
                self._entries_by_key.setdefault(entry["key"], []).append(entry)

    def find(self, key: str) -> dict[str, Any] | None:
        """Return the latest result for `key` whose dependencies are all unchanged."""
        for entry in reversed(self._entries_by_key.get(key, [])):
            if all(self._get_digest(dependency) == digest for dependency, digest in entry["read"].items()):
                result: dict[str, Any] = entry["result"]
                return result
        return None

    def add(self, key: str, digests: Mapping[str, str], result: dict[str, Any]) -> None:
        """Append `result`, with the `digests` of its dependencies, in a single write."""
        try:
            with self.path.open("ab", buffering=0) as file:
                file.write(f"{json.dumps({'key': key, 'read': digests, 'result': result})}\n".encode())
        except OSError as error:
            raise InputError(f"cannot write results to {self.path}: {error.strerror}") from None
