"""Matches the arguments of a Python call to an operator's definition."""

import numbers
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendsim.host_api.datatypes import ND, NZ, DataType, get_data_type, is_plain_format
from ascendsim.projects.arrays import Array, Formatted
from ascendsim.projects.definitions import Attribute, OperatorDefinition, TensorParameter, TensorType, TypeCombination
from ascendsim.projects.launch_plan import format_tensor_type, make_unsupported_types_error
from ascendsim.runtime import memory
from ascendsim.support.errors import ArgumentError

# The costs of passing an array without an explicit format in a format other than ND.
_PLAIN_FORMAT_COST = 1
_FRACTAL_NZ_COST = 2
_OTHER_FORMAT_COST = 8


@dataclass(frozen=True)
class TensorArgument:
    """One tensor as the caller passed it."""

    value: Any
    array: Array
    dtype: DataType | None  # None for Python numbers and lists of them, which convert to the operator's type
    format: str | None = None
    logical_shape: tuple[int, ...] | None = None  # if `array` is already packed

    def __str__(self) -> str:
        if self.dtype is None:
            return f"Python {self.array.dtype.name.rstrip('64')}"
        return format_tensor_type(self.dtype, self.format or ND)

    def _compute_format_cost(self, format_name: str) -> int | None:
        if self.format is not None:
            is_compatible = self.format == format_name or (format_name == ND and is_plain_format(self.format))
            return 0 if is_compatible else None
        if format_name == ND:
            return 0
        if is_plain_format(format_name):
            return _PLAIN_FORMAT_COST
        return _FRACTAL_NZ_COST if format_name == NZ else _OTHER_FORMAT_COST

    def _compute_dtype_cost(self, dtype: DataType) -> int | None:
        """Python numbers prefer an integer type if they are integers, and else a float of at least 32 bits."""
        if self.dtype is not None:
            return 0 if self.dtype is dtype else None
        if dtype.numpy is None or dtype is DataType.COMPLEX32:
            return None
        has_floats = self.array.dtype.kind == "f"
        if dtype.is_integer_type or dtype is DataType.BOOL:
            is_exact = not has_floats and np.array_equal(self.convert_to(dtype), self.array)
            return 0 if is_exact or not self.array.size else None
        cost = 0 if has_floats else 1
        return cost + 1 if dtype.bits < 32 else cost

    def compute_conversion_cost(self, tensor_type: TensorType) -> int | None:
        """Rank the conversion to `tensor_type`: 0 for an exact match, and None if it is impossible."""
        if (format_cost := self._compute_format_cost(tensor_type.format)) is None:
            return None
        dtype_cost = self._compute_dtype_cost(tensor_type.dtype)
        return None if dtype_cost is None else format_cost + dtype_cost

    def convert_to(self, dtype: DataType) -> Array:
        """Return Python numbers as an array of `dtype`, and an array unchanged."""
        return self.array if self.dtype is not None else self.array.astype(dtype.numpy)


type ArgumentLists = list[list[TensorArgument]]  # for each input or output, in the definition's order


def _parse_tensor(value: Any, name: str, is_written: bool) -> TensorArgument:
    format_name = None
    logical_shape = None
    if isinstance(value, Formatted):
        format_name = value.format
        logical_shape = value.shape
        value = value.array
    is_numpy_scalar = isinstance(value, np.generic)
    if not is_written and not is_numpy_scalar and isinstance(value, int | float | list | tuple):
        try:
            array = np.asarray(value)
        except ValueError:  # a ragged list
            array = np.asarray(None)
        if array.dtype.kind not in "biuf":
            raise ArgumentError(f"`{name}` must be an array, a number or a list of numbers")
        return TensorArgument(value, array, None, format_name, logical_shape)
    array = np.asarray(value) if is_numpy_scalar else memory.view_as_array(value, f"`{name}`")
    if is_written and (is_numpy_scalar or not array.flags.writeable):
        raise ArgumentError(f"`{name}` is an output and must be writable, got a read-only value")
    return TensorArgument(value, array, get_data_type(array, name), format_name, logical_shape)


def _parse_tensors(parameter: TensorParameter, value: Any, is_written: bool) -> list[TensorArgument]:
    if value is None:
        return []
    items = value if parameter.dynamic and isinstance(value, list | tuple) else [value]
    return [_parse_tensor(item, parameter.name, is_written) for item in items]


def _convert_attribute(type_name: str, value: Any) -> Any:
    """Convert `value` to the attribute type `type_name`, or raise TypeError or ValueError."""
    if type_name.startswith("List") and not isinstance(value, str):
        return [_convert_attribute(type_name.removeprefix("List"), item) for item in value]
    if type_name == "Int" and -(2**63) <= operator.index(value) < 2**63:
        return operator.index(value)
    if type_name == "Float" and isinstance(value, numbers.Real):
        return float(value)
    if type_name == "Bool" and value in (False, True):
        return bool(value)
    if type_name == "String" and isinstance(value, str):
        return value
    raise TypeError


def resolve_attribute_value(attribute: Attribute, value: Any) -> Any:
    """Return `value` converted to the type of `attribute`, or the default if `value` is None."""
    if value is None:
        if attribute.default is None:
            raise ArgumentError(f"the attribute `{attribute.name}` has no default, and must be given")
        return attribute.default
    try:
        return _convert_attribute(attribute.type, value)
    except TypeError, ValueError:
        raise ArgumentError(
            f"the attribute `{attribute.name}` must be of type {attribute.type}, got {value!r}"
        ) from None


def parse_inputs_and_attributes(
    definition: OperatorDefinition, positional: Sequence[Any], keywords: dict[str, Any]
) -> tuple[ArgumentLists, dict[str, Any]]:
    """Return the tensors of each input, and the value of each attribute."""
    input_names = [parameter.name for parameter in definition.inputs]
    if len(positional) > len(input_names):
        raise ArgumentError(
            f"{definition.name} takes {len(input_names)} inputs ({', '.join(input_names)}), got {len(positional)}; "
            "attributes are given by keyword"
        )
    attributes = {attribute.name: attribute for attribute in definition.attributes}
    for name in keywords.keys() - attributes.keys() - set(input_names[len(positional) :]):
        if name in input_names:
            raise ArgumentError(f"the input `{name}` of {definition.name} is given twice")
        raise ArgumentError(f"{definition.name} has no attribute `{name}`; it has {', '.join(attributes) or 'none'}")
    values = keywords | dict(zip(input_names, positional, strict=False))
    output_names = {output.name for output in definition.outputs}
    inputs = []
    for parameter in definition.inputs:
        value = values.get(parameter.name)
        if value is None and not (parameter.optional or parameter.dynamic):
            raise ArgumentError(
                f"{definition.name} requires the input `{parameter.name}`; its inputs are {', '.join(input_names)}"
            )
        inputs.append(_parse_tensors(parameter, value, is_written=parameter.name in output_names))
    return inputs, {name: resolve_attribute_value(item, keywords.get(name)) for name, item in attributes.items()}


def _index_output_values(definition: OperatorDefinition, out: Any) -> dict[int, Any]:
    """Return the values in `out` by output index. It has one for every output, or for those that are not in place."""
    if out is None:
        return {}
    outputs = definition.outputs
    separate_indexes = [index for index, output in enumerate(outputs) if definition.find_in_place_input(output) is None]
    has_single_list = len(separate_indexes) == 1 and outputs[separate_indexes[0]].dynamic
    is_sequence = isinstance(out, tuple) or (isinstance(out, list) and not has_single_list)
    values = list(out) if is_sequence else [out]
    if len(values) == len(outputs):
        return dict(enumerate(values))
    if len(values) == len(separate_indexes):
        return dict(zip(separate_indexes, values, strict=True))
    names = ", ".join(output.name for output in outputs)
    raise ArgumentError(f"{definition.name} has {len(outputs)} outputs ({names}), got {len(values)} in out=")


def parse_outputs(definition: OperatorDefinition, out: Any, inputs: ArgumentLists) -> ArgumentLists:
    """Return the tensors of each output: its input's if it is in place, and none if it has to be allocated."""
    values = _index_output_values(definition, out)
    outputs = []
    for index, output in enumerate(definition.outputs):
        tensors = _parse_tensors(output, values.get(index), is_written=True)
        if (input_index := definition.find_in_place_input(output)) is not None:
            input_tensors = inputs[input_index]
            if tensors and [id(tensor.value) for tensor in tensors] != [id(tensor.value) for tensor in input_tensors]:
                raise ArgumentError(
                    f"{definition.name} changes `{output.name}` in place, so out= cannot name another array"
                )
            tensors = input_tensors
        outputs.append(tensors)
    return outputs


def find_best_combinations(
    definition: OperatorDefinition, inputs: ArgumentLists, outputs: ArgumentLists
) -> list[TypeCombination]:
    """Return the legal combinations with the lowest total conversion cost."""
    candidates: list[tuple[int, TypeCombination]] = []
    for combination in definition.combinations:
        pairs = zip((*combination.inputs, *combination.outputs), (*inputs, *outputs), strict=True)
        costs = [tensor.compute_conversion_cost(tensor_type) for tensor_type, tensors in pairs for tensor in tensors]
        if None not in costs:
            candidates.append((sum(filter(None, costs)), combination))
    if not candidates:
        raise make_unsupported_types_error(definition, [*inputs, *outputs])
    lowest_cost = min(cost for cost, _ in candidates)
    return [combination for cost, combination in candidates if cost == lowest_cost]
