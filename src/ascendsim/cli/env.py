"""`ascendsim env`: the replacement for CANN's set_env.sh."""

import os
import shlex
import sys
from pathlib import Path

lazy from ascendsim.toolchain import toolkit


def print_environment() -> None:
    """Print the shell commands that make CMake and bisheng build for the simulator: eval "$(ascendsim env)"."""
    home = toolkit.prepare_home()
    previous_home = os.environ.get("ASCEND_HOME_PATH")
    if previous_home and not Path(previous_home).name.startswith(toolkit.HOME_NAME_PREFIX):
        print(f"ascendsim: builds in this shell will no longer use the toolkit in {previous_home}", file=sys.stderr)
    variables = {
        "ASC_DIR": toolkit.CMAKE_PACKAGE_DIRECTORY,
        "ASCENDSIM_PYTHON": sys.executable,
        "ASCEND_HOME_PATH": home,
        "ASCEND_TOOLKIT_HOME": home,
    }
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(str(value))}")
    # These are prepended, because CANN's set_env.sh may have added its own directories.
    search_paths = {"CMAKE_PREFIX_PATH": toolkit.CMAKE_PACKAGE_DIRECTORY, "PATH": home / "bin"}
    for name, directory in search_paths.items():
        if os.environ.get(name, "").split(os.pathsep)[0] != str(directory):
            print(f'export {name}={shlex.quote(str(directory))}"${{{name}:+:${name}}}"')
