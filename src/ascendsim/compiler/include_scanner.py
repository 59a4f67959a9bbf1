"""Finds the files that sources include, without the preprocessor.

The result only selects what to build, so every branch of an `#if` is followed.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

# The first line may start with a UTF-8 byte order mark.
_INCLUDE_DIRECTIVE = re.compile(rb'(?m)^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)')


def list_included_files(sources: Iterable[Path], include_directories: Sequence[Path]) -> list[Path]:
    """Return `sources` and the files that they include, directly or indirectly.

    A header is searched for in the directory of the including file, and then in `include_directories`.
    """
    files = list(dict.fromkeys(sources))
    for file in files:  # the list grows during the loop
        for name in map(os.fsdecode, _INCLUDE_DIRECTIVE.findall(file.read_bytes())):
            candidates = (Path(os.path.normpath(directory / name)) for directory in (file.parent, *include_directories))
            path = next(filter(Path.is_file, candidates), None)
            if path and path not in files:
                files.append(path)
    return files


def list_companion_sources(
    sources: Iterable[Path], include_directories: Sequence[Path], is_eligible: Callable[[Path], bool]
) -> list[Path]:
    """Return each eligible NAME.cpp whose NAME.h is included by `sources` or by another file of the result."""
    roots = list(sources)
    companions: list[Path] = []
    while True:
        files = list_included_files([*roots, *companions], include_directories)
        candidates = dict.fromkeys(file.with_suffix(".cpp") for file in files)
        new_companions = [path for path in candidates if path not in files and path.is_file() and is_eligible(path)]
        if not new_companions:
            return companions
        companions += new_companions
