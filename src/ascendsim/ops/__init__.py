"""The operator library. `ops.name(...)` runs an operator on arrays and returns its outputs.

An omitted output is allocated as a new NumPy array. `dir(ops)` lists the operators.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from ascendsim.ops.core import definitions, python_api
lazy from ascendsim.runtime.kernel import LaunchResult


@contextmanager
def recording() -> Iterator[list[LaunchResult]]:
    """Collect the launches that operators make inside the `with` block, with their findings and profiles."""
    launches: list[LaunchResult] = []
    token = python_api.RECORDINGS.set((*python_api.RECORDINGS.get(), launches))
    try:
        yield launches
    finally:
        python_api.RECORDINGS.reset(token)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_") or name not in definitions.get_operators():
        raise AttributeError(f"there is no operator {name!r}; dir(ascendsim.ops) lists the operators")
    function = python_api.create_single_call(definitions.get_operators()[name])
    globals()[name] = function
    return function


def __dir__() -> list[str]:
    return sorted([*definitions.get_operators(), "recording"])
