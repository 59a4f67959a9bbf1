"""Matches the inputs, attributes and element types of a case to an operator's definition."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ascendsim.projects.definitions import OperatorDefinition, TypeCombination
from ascendsim.support.errors import InputError
from ascendsim.testing.cases import Case, Random, convert_input, iterate_tensors, map_tensors

SEED_SHAPE = (3, 40)


def bind_named_inputs(case: Case, definition: OperatorDefinition) -> Case:
    """Return `case` with the inputs that it passes by keyword moved from its attributes to their positions."""
    inputs = list(case.inputs)
    attributes = dict(case.attributes)
    for index, parameter in enumerate(definition.inputs):
        if parameter.name in attributes and index >= len(case.inputs):
            inputs += [None] * (index - len(inputs))
            inputs.append(map_tensors(attributes.pop(parameter.name), convert_input))
    return case.copy_with(inputs=inputs, attributes=attributes)


def select_keyword_arguments(
    function: Callable[..., Any], attributes: Mapping[str, Any], definition: OperatorDefinition
) -> dict[str, Any]:
    """Return those of `attributes`, and of the definition's defaults, that `function` accepts.

    A default of `function` takes precedence over the definition's, so a difference between the two fails the case.
    """
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a built-in function has no signature
        return dict(attributes)
    accepts_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    names_with_default = {name for name, parameter in parameters.items() if parameter.default is not parameter.empty}
    defaults = {
        attribute.name: attribute.default
        for attribute in definition.attributes
        if attribute.default is not None and attribute.name not in names_with_default
    }
    values = defaults | dict(attributes)
    return {name: value for name, value in values.items() if accepts_any_keyword or name in parameters}


def find_matching_combinations(definition: OperatorDefinition, case: Case) -> Iterator[TypeCombination]:
    """Yield the definition's combinations of element types that agree with every tensor of `case`."""
    for combination in definition.combinations:
        pairs = *zip(combination.inputs, case.inputs, strict=False), *zip(combination.outputs, case.out, strict=False)
        if all(
            tensor.dtype is None or np.dtype(tensor.dtype).name == str(slot.dtype)
            for slot, value in pairs
            for tensor in iterate_tensors(value)
        ):
            yield combination


def select_output_dtype(definition: OperatorDefinition, case: Case, index: int, expected: Any) -> np.dtype[Any]:
    """Return an element type that the definition allows for output `index` of `case`.

    The type of the first input is preferred, then that of the array `expected`, and then the first that is allowed.
    """
    combinations = find_matching_combinations(definition, case)
    allowed = [dtype for combination in combinations if (dtype := combination.outputs[index].dtype.numpy)]
    if not allowed:
        raise InputError(f"{definition.name} does not support the input types ({', '.join(case.dtype_names)})")
    for preferred in (*case.dtype_names[:1], getattr(expected, "dtype", None)):
        for dtype in allowed:
            if preferred is not None and dtype == preferred:
                return dtype
    return allowed[0]


def create_seed_cases(definition: OperatorDefinition) -> list[Case]:
    """Return a case for each combination of types, with all required inputs of one shape, for an operator with none."""
    if required := [attribute.name for attribute in definition.attributes if attribute.default is None]:
        reason = f"the attribute `{required[0]}` has no default, so --generate needs a case to start from"
        return [Case(name="generated").copy_with(skip_reason=reason)]
    cases: dict[tuple[str, ...], Case] = {}
    for combination in definition.combinations:
        if any(slot.dtype.numpy is None or slot.dtype.numpy.fields for slot in combination.inputs):
            continue
        inputs: list[Any] = []
        for parameter, slot in zip(definition.inputs, combination.inputs, strict=True):
            tensor = Random(SEED_SHAPE, slot.dtype.numpy)
            if parameter.optional:
                inputs.append(None)
            else:
                inputs.append([tensor, tensor] if parameter.dynamic else tensor)
        while inputs and inputs[-1] is None:
            inputs.pop()
        case = Case(*inputs).copy_with(is_generated=True, may_be_rejected=True)
        cases.setdefault(case.dtype_names, case)
    return list(cases.values())
