"""Call sites of Python kernels. A site is an integer that identifies a source line and its caller's line."""

import threading
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FrameType

from ascendsim.runtime.kernel import Frame

PACKAGE_PREFIX = f"{Path(__file__).parent.parent}/"
# Findings omit the frames of the kernel language and of the runtime.
_INTERNAL_PREFIXES = (f"{PACKAGE_PREFIX}asc/", f"{PACKAGE_PREFIX}runtime/")

_site_by_key: dict[tuple[int, int], int] = {}
_frames_by_site: list[list[Frame]] = [[]]  # site 0 means no site
_live_code_objects: list[CodeType] = []  # prevents the reuse of an address that is part of a key
_lock = threading.Lock()


def get_site(frame: FrameType) -> int:
    """Return the site of the call that `frame` is executing, and register it if it is new."""
    # A code object contains its bytecode, so its address plus a bytecode offset identifies one call.
    caller = frame.f_back or frame
    key = id(frame.f_code) + frame.f_lasti, id(caller.f_code) + caller.f_lasti
    if key not in _site_by_key:
        lines = [(frame.f_code.co_filename, frame.f_lineno), (caller.f_code.co_filename, caller.f_lineno)]
        user_lines = [(file, line) for file, line in lines if not file.startswith(_INTERNAL_PREFIXES)]
        with _lock:
            _live_code_objects.extend((frame.f_code, caller.f_code))
            _frames_by_site.append(user_lines or lines[:1])
            _site_by_key[key] = len(_frames_by_site) - 1
    return _site_by_key[key]


def get_user_site(frame: FrameType) -> int:
    """Return the site of `frame` or of its nearest caller that is outside the kernel language and the runtime."""
    while frame.f_back and frame.f_code.co_filename.startswith(_INTERNAL_PREFIXES):
        frame = frame.f_back
    return get_site(frame)


def locate_sites(sites: Iterable[int]) -> dict[int, list[Frame]]:
    """Return the source lines of each of `sites`, innermost first."""
    return {site: _frames_by_site[site] for site in sites}
