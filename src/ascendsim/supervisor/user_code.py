"""Runs the user's Python code, and reports its exceptions as errors in the input."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from ascendsim.findings import KernelError
from ascendsim.support.errors import InputError, UserCodeError
lazy from ascendsim.asc.script import format_user_traceback


@contextmanager
def wrap_user_errors(description: str) -> Iterator[None]:
    """Convert an exception to a UserCodeError with only the user's frames. `description` names the code."""
    try:
        yield
    except InputError, KernelError:
        raise
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"{description} failed:\n{format_user_traceback(error)}") from None


def load_python_file(path: Path) -> dict[str, Any]:
    """Run the file at `path` as a module, and return its namespace.

    The file can import modules from its own directory, and `asc` as an alias of `ascendsim.asc`.
    """
    importlib.import_module("ascendsim.asc.standin")  # installs the alias
    sys.path.insert(0, str(path.absolute().parent))
    module = ModuleType(f"<{path}>")
    sys.modules[module.__name__] = module
    module.__file__ = str(path.absolute())
    module.__spec__ = importlib.util.spec_from_file_location(module.__name__, module.__file__)  # linecache reads it
    with wrap_user_errors(str(path)):
        exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    return vars(module)
