"""Reads input files within a size limit, and reports errors with the path and the position of their cause."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ascendsim.support.errors import InputError

MAX_INPUT_BYTES = 1 << 30  # of one text file or one block


class _FileError(InputError):
    """An error whose message already contains the path."""


@contextmanager
def prefix_errors_with_path(path: Path) -> Iterator[None]:
    """Raise each InputError or OSError as an InputError that names `path`. In nested uses, the innermost path wins."""
    try:
        yield
    except _FileError:
        raise
    except InputError as error:
        raise _FileError(f"{path}: {error}") from None
    except OSError as error:
        raise _FileError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def prefix_errors(position: str) -> Iterator[None]:
    """Prefix the message of each InputError with `position`, such as a line number."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{position}: {error}") from None


def get_file_size(path: Path) -> int:
    """Return the size in bytes. Raise InputError unless `path` is a regular, nonempty file."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("not a regular file")
    if not size:
        raise InputError("the file is empty")
    return size


def read_bytes(path: Path) -> bytes:
    """Read a file of at most `MAX_INPUT_BYTES`."""
    if (size := get_file_size(path)) > MAX_INPUT_BYTES:
        raise InputError(f"the file has {size:,} bytes; the limit is {MAX_INPUT_BYTES:,}")
    return path.read_bytes()


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32 text, with or without a byte order mark."""
    try:
        return data.decode(json.detect_encoding(data)).encode(errors="replace").decode()
    except UnicodeDecodeError as error:
        raise InputError(f"offset {error.start} is not {error.encoding} text; save the file as UTF-8") from None


def decode_json(data: bytes, schema: Any) -> Any:
    """Decode JSON and validate it against `schema`, a type that msgspec supports."""
    try:
        return msgspec.json.decode(decode_text(data), type=schema)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    except msgspec.DecodeError as error:
        # msgspec has no exception type for truncated input, and its message for that case has no offset.
        if "truncated" in str(error):
            raise InputError(f"the JSON is truncated: it stops at offset {len(data)}") from None
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a profile") from None
