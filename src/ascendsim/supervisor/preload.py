"""Loads the simulator into a process that forks, so that its children do not have to.

Importing this module imports the modules that every child needs.
"""

import fcntl
import functools
import importlib

from ascendsim import compiled_kernels  # noqa: F401
from ascendsim.asc import script  # noqa: F401
from ascendsim.compiler import core_type_inference, driver, rewriter  # noqa: F401
from ascendsim.engine import dispatch_table
from ascendsim.loader import build_version
from ascendsim.runtime import launch
from ascendsim.supervisor import (
    native_program,  # noqa: F401
    worker_observer,  # noqa: F401
)
from ascendsim.support import cache
from ascendsim.timing import PROFILING_UNITS


@functools.cache
def preload_simulator(with_profiler: bool, module_names: tuple[str, ...]) -> None:
    """Load the compiled engine, the timing model if `with_profiler`, and the modules with the full `module_names`."""
    units = list(launch.COMMON_UNITS)
    for name in module_names:
        importlib.import_module(name)
    if with_profiler:
        importlib.import_module("ascendsim.timing.profiler")
        units += PROFILING_UNITS
    build_version.get_build_version()  # computes and caches a digest
    with (cache.get_directory("engine") / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # with a cold cache, one worker compiles for all
        dispatch_table.preload_units(units)
