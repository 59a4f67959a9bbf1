"""The digest that identifies the generated headers and everything that is built with them."""

import functools

from ascendsim import isa
from ascendsim.chips.architecture import Architecture
from ascendsim.runtime import device
from ascendsim.support import cache

# The packages whose Python sources determine the headers, the rewritten code or the format of built files.
_PACKAGES = ("acl", "compiler", "headers", "host_api", "loader", "op_api", "ops", "projects")
_SOURCE_PATTERNS = (*(f"{package}/**/*.py" for package in _PACKAGES), "**/*.h", "**/*.cpp", "**/*.j2")


def get_current_architecture() -> Architecture:
    """Return the architecture of the current Device. A new thread starts with the default Device."""
    return device.get_current_device().chip.architecture


@functools.cache
def _digest_sources() -> str:
    return cache.compute_source_digest(*_SOURCE_PATTERNS)


def get_build_version(architecture: Architecture | None = None) -> str:
    """Return the part of every C++ cache key that depends on ascendsim itself and on `architecture`.

    `architecture` defaults to that of the current Device.
    """
    architecture = architecture or get_current_architecture()
    return cache.compute_digest(isa.SOURCE_DIGEST, architecture.cache_key, _digest_sources())
