"""The operators in the two-phase form of the aclnn interface.

    size, executor = aclnn.logical_xor_get_workspace_size(a, b, out)
    aclnn.logical_xor(np.empty(size, np.uint8), size, executor)

Phase 1 checks the arguments and computes nothing. Phase 2 runs the operator and returns its launches. Both
raise `Error` for invalid arguments.
"""

from collections.abc import Callable
from typing import Any

from ascendsim.ops.core import definitions, python_api
from ascendsim.ops.core.executors import Executor as Executor
from ascendsim.ops.core.status import Error as Error
from ascendsim.ops.core.status import Status as Status

_FIRST_PHASE_SUFFIX = "_get_workspace_size"


def set_repeatable(executor: Executor) -> None:
    """Allow `executor` to run several times. Each run reads the current contents of its arrays."""
    if executor is None or executor.consumed:
        raise Error(Status.ERR_INNER_NULLPTR, "`executor` is null, or has already run")
    executor.repeatable = True


def __getattr__(name: str) -> Callable[..., Any]:
    operator = definitions.get_operators().get(name.removesuffix(_FIRST_PHASE_SUFFIX))
    if operator is None:
        raise AttributeError(f"there is no operator {name!r}; dir(ascendsim.aclnn) lists the operators")
    create_phase = (
        python_api.create_first_phase if name.endswith(_FIRST_PHASE_SUFFIX) else python_api.create_second_phase
    )
    function = create_phase(operator)
    globals()[name] = function
    return function


def __dir__() -> list[str]:
    phases = (name + suffix for name in definitions.get_operators() for suffix in ("", _FIRST_PHASE_SUFFIX))
    return sorted(["Error", "Executor", "Status", "set_repeatable", *phases])
