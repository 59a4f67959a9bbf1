"""Validates and writes the output files of commands."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ascendsim.support import cache
from ascendsim.support.errors import InputError

JSON_VERSION = 1
STDOUT = "-"  # the file name that selects standard output


def check_file_location(path: Path) -> None:
    """Raise InputError if `path` is a directory, or its parent directory does not exist."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a directory")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: its parent directory does not exist")


def check_output_path(option: str, target: str | None, sources: Iterable[Path]) -> None:
    """Raise InputError if `target`, the value of `option`, is not a valid file location or is one of `sources`.

    Call this before the command's work, which may take a long time.
    """
    if not target:
        return
    if target != STDOUT:
        check_file_location(Path(target))
    if any(Path(target).resolve() == source.resolve() for source in sources):
        raise InputError(f"{option} would overwrite the input file {target}")


def format_json(document: dict[str, Any]) -> str:
    """Serialize `document`, with the version of the format as its first key."""
    return json.dumps({"version": JSON_VERSION} | document, indent=2) + "\n"


def write_json(target: str, document: dict[str, Any]) -> None:
    write_text(target, format_json(document))


def write_text(target: str, text: str) -> None:
    """Write `text` to `target`, which may be `STDOUT`. A regular file is replaced atomically."""
    if target == STDOUT:
        sys.stdout.write(text)
    elif os.path.exists(target) and not os.path.isfile(target):  # a device or a pipe
        Path(target).write_text(text)
    else:
        with cache.publish_atomically(Path(target).resolve()) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
