"""The include directory in the cache, which is generated once for each build version."""

import errno
import threading
from pathlib import Path

from ascendsim.chips.architecture import Architecture
from ascendsim.loader.build_version import get_build_version, get_current_architecture
from ascendsim.support import cache

# The generator imports Jinja and the whole operator library.
lazy from ascendsim.headers import generator

_generation_lock = threading.Lock()


def get_include_directory(architecture: Architecture | None = None) -> Path:
    """Return the directory with all headers for `architecture`, which defaults to that of the current Device."""
    architecture = architecture or get_current_architecture()
    directory = cache.get_directory("headers") / get_build_version(architecture)
    with _generation_lock:
        if not directory.exists():
            try:
                with cache.publish_atomically(directory) as temporary_directory:
                    generator.write_headers(temporary_directory, architecture)
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:  # which means that another process published it first
                    raise
    return directory
