"""The user's cache directory. Entries are created by an atomic rename, so no run can see or leave a partial entry."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy import platformdirs

from ascendsim.support.errors import InputError

PACKAGE_DIRECTORY = Path(__file__).parent.parent


def get_directory(*parts: str) -> Path:
    """Return the subdirectory `parts` of the cache, and create it if necessary. ASCENDSIM_CACHE overrides the root."""
    root = os.environ.get("ASCENDSIM_CACHE") or platformdirs.user_cache_dir("ascendsim")
    path = Path(root, *parts).absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the cache directory {path}: {error.strerror}; set ASCENDSIM_CACHE") from None
    return path


def compute_digest(*parts: bytes | str) -> str:
    """Return a hexadecimal hash of the sequence `parts`."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(os.fsencode(part))
        hasher.update(b"\0")
    return hasher.hexdigest()[:24]


def compute_source_digest(*patterns: str) -> str:
    """Return a key that changes with any file of the package that matches one of `patterns`.

    A pattern that matches no file raises FileNotFoundError: after a move, it would leave stale builds in use.
    """
    paths: list[Path] = []
    for pattern in patterns:
        matches = sorted(PACKAGE_DIRECTORY.glob(pattern))
        if not matches:
            raise FileNotFoundError(f"the cache key pattern {pattern!r} matches no file in {PACKAGE_DIRECTORY}")
        paths += matches
    return compute_digest(*(path.read_bytes() for path in paths))


@contextmanager
def publish_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `target` if the `with` block succeeds."""
    try:
        temporary_directory = tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-")
    except OSError as error:
        raise InputError(f"cannot write in {target.parent}: {error.strerror}") from None
    with temporary_directory:
        temporary_path = Path(temporary_directory.name, target.name)
        yield temporary_path
        temporary_path.replace(target)
