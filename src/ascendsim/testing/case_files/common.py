"""What the readers of ATK and ops-test-kit files share.

Their cases may be for another chip, or for an aclnn function that does more than the kernel, so not all can run.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ascendsim.op_api.discovery import FunctionParameter
from ascendsim.projects.definitions import OperatorDefinition
from ascendsim.projects.layout import is_same_name
from ascendsim.testing import argument_binding
from ascendsim.testing.cases import Case, Random, iterate_tensors

type Signatures = Mapping[str, Sequence[FunctionParameter]]  # of a project's hand-written aclnn functions, by name


class CaseVariants(NamedTuple):
    """One entry of a case file, as a call of the kernel and as a call of the hand-written function that it names."""

    kernel_case: Case
    aclnn_case: Case | None = None


class UnsupportedCaseError(Exception):
    """A well-formed case cannot run on this operator. The message is the reason for skipping it."""


def to_list(value: Any) -> list[Any]:
    """Return the items of a list or tuple, no items for None, and otherwise `value` as the only item."""
    if isinstance(value, tuple | list):
        return list(value)
    return [] if value is None else [value]


def find_parameter_index(name: str, parameters: Sequence[Any]) -> int | None:
    """Return the index of the input or attribute `name`, to which aclnn may have appended Optional or Ref."""
    for alias in (name, name.removesuffix("Optional").removesuffix("Ref")):
        for index, parameter in enumerate(parameters):
            if is_same_name(parameter.name, alias):
                return index
    return None


def _parse_number(value: Any) -> Any:
    try:
        return value if value is None or isinstance(value, int) else float(value)
    except ValueError:
        raise UnsupportedCaseError(f"a range must consist of numbers, got {value!r}") from None


def create_random_tensor(shape: Any, dtype: Any, value_range: Sequence[Any]) -> Random:
    """Return a tensor for `value_range`: two bounds and any values that must occur, or one constant, or nothing.

    If one bound is None, it is the limit of `dtype`. If both are, the default distribution applies.
    """
    numbers = list(map(_parse_number, value_range)) or [None]
    low, high, *required = numbers * 2 if len(numbers) == 1 else numbers
    special = [value for value in required if value is not None]
    if low is None and high is None:
        return Random(shape, dtype, special=tuple(special))
    if low != high:
        special += [bound for bound in (low, high) if bound is not None and not math.isfinite(bound)]
    bounds = sorted([-math.inf if low is None else low, math.inf if high is None else high])
    return Random(shape, dtype, *bounds, special=tuple(special))


def _get_skip_reason(case: Case, definition: OperatorDefinition) -> str:
    inputs = zip(definition.inputs, itertools.chain(case.inputs, itertools.repeat(None)), strict=False)
    missing = [parameter.name for parameter, value in inputs if value is None and not parameter.optional]
    missing += [
        attribute.name
        for attribute in definition.attributes
        if attribute.default is None and attribute.name not in case.attributes
    ]
    if missing:
        return f"the case has no value for `{missing[0]}`"
    if len(case.inputs) > len(definition.inputs) or len(case.out) > len(definition.outputs):
        return f"the case has more tensors than {definition.name} has"
    if not any(argument_binding.find_matching_combinations(definition, case)):
        names = [*case.dtype_names, *(str(output.dtype) for output in iterate_tensors(case.out) if output.dtype)]
        return f"{definition.name} does not list these types for this chip: {', '.join(names)}"
    return ""


def create_case_or_skip(name: str, definition: OperatorDefinition, create_case: Callable[[], Case]) -> Case:
    """Return the result of `create_case` under `name`, with a skip reason if the operator cannot run it."""
    try:
        case = create_case()
    except UnsupportedCaseError as error:
        return Case(name=name).copy_with(skip_reason=str(error))
    return case.copy_with(name=name, skip_reason=_get_skip_reason(case, definition))
