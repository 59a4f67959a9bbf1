"""A directory in the cache with the layout of the CANN toolkit, for builds that use ASCEND_HOME_PATH."""

import shlex
import sys
from pathlib import Path

from ascendsim.headers import header_cache
from ascendsim.support import cache

CMAKE_PACKAGE_DIRECTORY = Path(__file__).parent / "cmake"
HOME_NAME_PREFIX = "toolkit-"
# These need no linking: their modeled functions are in ascendsim's headers, and any other is a compile error.
LIBRARY_NAMES = """acl_rt acl_mdl acl_op_executor acl_op_compiler ascendcl ascendalog ascendc_runtime ascend_dump
    ascend_hal c_sec error_manager exe_graph graph graph_base metadef mmpa msprofiler nnopbase npu_drv opapi
    opapi_math opapi_nn platform profapi register runtime runtime_camodel tiling_api unified_dlog""".split()
_COMPILER_COMMAND = (sys.executable, "-P", "-m", "ascendsim.toolchain")
# The content of each library: a linker script that makes a link fail if it bypasses ascendsim's linker.
_LIBRARY_STUB = """ASSERT(0, "ascendsim must link this program. Use bisheng, or pass cmake the option \
-DCMAKE_PROJECT_INCLUDE=$ASC_DIR/ASCConfig.cmake");
"""


def _get_home_path() -> Path:
    """Return the path of the directory, which does not change when ascendsim is upgraded.

    It is among the cached headers, because findings omit source locations there.
    """
    return (
        cache.get_directory("headers")
        / f"{HOME_NAME_PREFIX}{cache.compute_digest(sys.executable, str(cache.PACKAGE_DIRECTORY))}"
    )


def is_in_toolkit(path: Path) -> bool:
    return path.absolute().is_relative_to(_get_home_path())


def prepare_home() -> Path:
    """Create or update the directory, and return its path."""
    home = _get_home_path()
    include_directory = header_cache.get_include_directory()
    if (home / "include").resolve() == include_directory.resolve():
        return home
    text_by_name = {f"lib64/lib{name}.so": _LIBRARY_STUB for name in LIBRARY_NAMES}
    text_by_name["bin/bisheng"] = f'#!/bin/sh\nexec {shlex.join(_COMPILER_COMMAND)} "$@"\n'
    for name, text in text_by_name.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        with cache.publish_atomically(home / name) as temporary_path:
            temporary_path.write_text(text, errors="surrogateescape")
            temporary_path.chmod(0o755)
    # The link is written last, because it marks the directory as up to date.
    with cache.publish_atomically(home / "include") as temporary_path:
        temporary_path.symlink_to(include_directory)
    return home
