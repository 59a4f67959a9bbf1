"""Records the files and environment variables that a candidate reads, so that a stale result is never reused.

A dependency is a string, which is also stored in the results file: `file:PATH` for a file that was read, `data:PATH`
for one that a C++ program may have read, or `variable:NAME`.
"""

import hashlib
import os
import re
import sys
import sysconfig
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal

from ascendsim.headers import header_cache
from ascendsim.support import build_events, cache
lazy from ascendsim.compiler import core_type_inference

_STRING_LITERAL = re.compile(r'"([^"\n\\]{1,300})"')
_BYTECODE_PATH = re.compile(r"(.*)__pycache__/([^./]+)\.[^/]+\.pyc")  # Python's or pytest's
_STANDARD_LIBRARY_PREFIXES = (f"{sysconfig.get_path('stdlib')}/", "<frozen")
_ENVIRONMENT_ACCESSORS = ("get", "getenv", "__contains__")  # the functions between the caller and `__getitem__`


def get_installed_packages_key() -> str:
    """Return text that changes whenever a package is installed or removed. The files of packages are not tracked."""
    directories = sorted({path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)})
    return str([os.stat(directory).st_mtime_ns for directory in directories])


def compute_digest(dependency: str) -> str:
    """Return a digest of the current content of `dependency`."""
    dependency_kind, _, name = dependency.partition(":")
    if dependency_kind == "variable":
        return cache.compute_digest(repr(os.environ.get(name)))
    try:
        with open(name, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError:
        return "missing"


class DependencyTracker(build_events.BuildObserver):
    """Calls `report_dependency` with each dependency of the user's code and its digest, at the first read."""

    def __init__(self, report_dependency: Callable[[str, str], None]) -> None:
        self._report_dependency = report_dependency
        self._seen: set[str] = set()
        self._lock = threading.RLock()
        ascendsim_prefixes = f"{cache.PACKAGE_DIRECTORY}/", f"{cache.get_directory()}/"
        self._ignored_prefixes = (*_STANDARD_LIBRARY_PREFIXES, *ascendsim_prefixes, "/proc/", "/sys/", "/dev/")

    def start(self) -> None:
        """Record the modules that are already imported, and track all reads until this process ends."""
        sys.addaudithook(self._on_audit_event)
        build_events.add_observer(self)
        for module in list(sys.modules.values()):
            spec = getattr(module, "__spec__", None)
            if spec and spec.has_location and module.__name__ != "__main__":
                self.record_file(spec.origin)
        original_getitem = type(os.environ).__getitem__

        def get_and_record(environment: Any, name: str) -> Any:
            if environment is os.environ and self._is_called_by_user(sys._getframe(1)):
                self._record_dependency(f"variable:{name}")
            return original_getitem(environment, name)

        type(os.environ).__getitem__ = get_and_record  # type: ignore[method-assign]

    def _is_user_file(self, path: str) -> bool:
        return not path.startswith(self._ignored_prefixes) and "-packages/" not in path

    def _is_called_by_user(self, frame: FrameType) -> bool:
        while frame.f_back and frame.f_code.co_name in _ENVIRONMENT_ACCESSORS:
            frame = frame.f_back
        return self._is_user_file(frame.f_code.co_filename)

    def _record_dependency(self, dependency: str) -> None:
        with self._lock:
            if dependency not in self._seen:
                self._seen.add(dependency)
                self._report_dependency(dependency, compute_digest(dependency))

    def record_file(self, name: str, dependency_kind: Literal["file", "data"] = "file") -> None:
        """Record the user's file `name`, even if it does not exist: creating it could change the result."""
        path = os.path.abspath(name)
        if self._is_user_file(path) and (os.path.isfile(path) or not os.path.exists(path)):
            self._record_dependency(f"{dependency_kind}:{path}")

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0])
        flags = arguments[2]
        if flags & os.O_ACCMODE != os.O_RDONLY:  # a file that the candidate writes is not an input
            self._seen.update(f"{prefix}:{os.path.abspath(path)}" for prefix in ("file", "data"))
        elif match := _BYTECODE_PATH.fullmatch(path):
            self.record_file(f"{match[1]}{match[2]}.py")
        elif sys._getframe(1).f_code is not compute_digest.__code__:
            self.record_file(path)

    def on_preprocessed(self, output: bytes) -> None:
        """Record the sources and headers in `output`, and each file that one of its string literals names.

        The reads of a C++ program cannot be observed, so such a file is assumed to be its data.
        """
        text, source_files = core_type_inference.extract_user_text(
            os.fsdecode(output), header_cache.get_include_directory()
        )
        for file in source_files:
            self.record_file(file)
        for name in filter(os.path.isfile, set(_STRING_LITERAL.findall(text)) - set(source_files)):
            self.record_file(name, "data")
