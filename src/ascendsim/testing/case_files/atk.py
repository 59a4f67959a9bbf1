"""Reads ATK's JSON: a list of calls to an aclnn function, each with the PyTorch function that it must agree with."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from ascendsim.op_api.discovery import FunctionParameter
from ascendsim.profile.input_files import decode_json, prefix_errors_with_path, read_bytes
from ascendsim.projects.definitions import OperatorDefinition
from ascendsim.support.errors import InputError
from ascendsim.testing import argument_binding
from ascendsim.testing.case_files.common import (
    CaseVariants,
    Signatures,
    UnsupportedCaseError,
    create_case_or_skip,
    create_random_tensor,
    find_parameter_index,
    to_list,
)
from ascendsim.testing.cases import ArgumentForm, CallArgument, Case, Random, parse_dtype
from ascendsim.testing.references.torch_calls import TORCH_FUNCTION_PATTERN, ExecutorReference, TorchFunctionReference

_EXACT_STANDARDS = ("md5", "equal")
_SCALAR_DTYPE_ALIASES = {"attr_bool": "bool", "float": "float64", "torch_dtype": "int"}


class _Input(msgspec.Struct):
    """The schema of a tensor, scalar or attribute in an entry."""

    type: Annotated[str, msgspec.Meta(pattern="^(tensor|scalar|attr)(s|_tuple)?$")]
    dtype: str
    name: str | None = None
    shape: list[int] | None = None
    range_values: Any = None


class _Entry(msgspec.Struct):
    """The schema of one case."""

    id: int | str
    inputs: list[_Input | list[_Input]]
    name: str | None = None  # of the PyTorch function
    aclnn_name: str | None = None
    api_type: str | None = None  # the executor that computes the reference, or "function" to call `name`
    aclnn_api_type: str | None = None  # the executor that calls the aclnn function
    standard: dict[str, Any] | None = None


class _Argument(NamedTuple):
    """An argument of an entry. `value` is a Random, a Python value, or a list of either."""

    name: str
    is_tensor: bool
    value: Any
    dtype: str

    @property
    def form(self) -> ArgumentForm:
        if self.is_tensor:
            return "tensor"
        return "list" if isinstance(self.value, list) else "number"


def _read_tensor(item: _Input, generator: np.random.Generator) -> Random | None:
    """Return the tensor that `item` describes. `generator` selects the parameters of a normal distribution."""
    values = item.range_values
    if to_list(values) == ["null"]:
        return None
    if not isinstance(values, dict):
        return create_random_tensor(item.shape or (), item.dtype, to_list(values))
    if values.get("name") != "nd":
        raise UnsupportedCaseError(f"the distribution {values.get('name')!r} is not supported")
    ranges = to_list(values["mean"]), to_list(values["std"])
    mean, std = (round(generator.uniform(min(bounds), max(bounds)), 3) for bounds in ranges)
    return Random(item.shape or (), item.dtype, mean=mean, std=std)


def _parse_scalar_dtype(name: str) -> np.dtype[Any]:
    return parse_dtype(_SCALAR_DTYPE_ALIASES.get(name, name))


def _read_scalar(item: _Input, generator: np.random.Generator) -> Any:
    """Return the value of a scalar or an attribute: its string, or a number from its range."""
    values = to_list(item.range_values)
    if not values:
        return None
    if any(isinstance(value, str) and value not in ("inf", "-inf", "nan") for value in values):
        return values[0]
    dtype = _parse_scalar_dtype(item.dtype)
    tensor = _read_tensor(msgspec.structs.replace(item, dtype=dtype.name, shape=None), generator)
    return tensor.generate_array(int(generator.integers(1 << 30))).item() if tensor else None


def _match_by_name(argument: _Argument, definition: OperatorDefinition) -> int | str | None:
    if not argument.is_tensor and (index := find_parameter_index(argument.name, definition.attributes)) is not None:
        return definition.attributes[index].name
    return find_parameter_index(argument.name, definition.inputs)


def _match_arguments(arguments: list[_Argument], definition: OperatorDefinition) -> list[int | str]:
    """Return the index of an input or the name of an attribute for each argument, matched by name and then in order."""
    name_matches = [_match_by_name(argument, definition) for argument in arguments]
    unmatched = [argument for argument, match in zip(arguments, name_matches, strict=True) if match is None]
    free_inputs = [index for index in range(len(definition.inputs)) if index not in name_matches]
    free_attributes = [attribute.name for attribute in definition.attributes if attribute.name not in name_matches]
    # The required inputs for which the case has no tensor take its first scalars.
    required_count = sum(not definition.inputs[index].optional for index in free_inputs)
    scalar_input_count = required_count - sum(argument.is_tensor for argument in unmatched)
    matches: list[int | str] = []
    for argument, match in zip(arguments, name_matches, strict=True):
        if match is not None:
            matches.append(match)
            continue
        is_input = argument.is_tensor or scalar_input_count > 0
        if is_input and free_inputs:
            matches.append(free_inputs.pop(0))
        elif not is_input and not argument.name and free_attributes:
            matches.append(free_attributes.pop(0))
        else:
            description = f"`{argument.name}`" if argument.name else "arguments"
            raise UnsupportedCaseError(f"{definition.name} has no input or attribute for the case's {description}")
        if not argument.is_tensor:
            scalar_input_count -= 1
    return matches


def _convert_to_tensor(value: Any, index: int, case: Case, definition: OperatorDefinition) -> Any:
    """Convert a number or a list for input `index` to a type that the operator lists and that represents it."""
    array = np.asarray(value)
    combinations = argument_binding.find_matching_combinations(definition, case)
    dtypes = [combination.inputs[index].dtype.numpy for combination in combinations]
    if array.dtype.kind in "bif":
        for dtype in sorted(dtypes, key=lambda dtype: dtype != np.float32):  # PyTorch's default comes first
            with np.errstate(all="ignore"):
                if dtype and ("float" in dtype.name or (array.astype(dtype) == array).all()):
                    return np.atleast_1d(array.astype(dtype))
    raise UnsupportedCaseError(f"{definition.name} lists no types for this chip that represent the case's values")


class _CaseBuilder:
    """Converts `entry` of a file in `directory` to cases. `seed` selects the values of its scalars."""

    def __init__(self, entry: _Entry, seed: int, directory: Path) -> None:
        self._entry = entry
        self._seed = seed
        self._directory = directory
        self.aclnn_function = f"aclnn{entry.aclnn_name.removeprefix('aclnn')}" if entry.aclnn_name else ""

    def _read_arguments(self) -> Iterator[_Argument]:
        generator = np.random.default_rng(self._seed)
        for item in filter(None, self._entry.inputs):
            first = item[0] if isinstance(item, list) else item
            if first.dtype == "non_param":
                continue
            is_tensor = first.type.startswith("tensor")
            read = _read_tensor if is_tensor else _read_scalar
            value = [read(element, generator) for element in item] if isinstance(item, list) else read(item, generator)
            yield _Argument(first.name or "", is_tensor, value, first.dtype)

    def _set_reference(self, case: Case, arguments: tuple[CallArgument, ...]) -> None:
        """Set the reference of `case`, which takes `arguments`, and its tolerance."""
        entry = self._entry
        if entry.api_type is not None and entry.api_type != "function":
            directory = self._directory.absolute()
            case.reference = ExecutorReference(directory, entry.api_type, entry.id, arguments, entry.aclnn_api_type)
        elif entry.name and TORCH_FUNCTION_PATTERN.fullmatch(entry.name):
            case.reference = TorchFunctionReference(entry.name, arguments)
        case.tolerance = "exact" if (entry.standard or {}).get("acc") in _EXACT_STANDARDS else None

    def build_kernel_case(self, definition: OperatorDefinition) -> Case:
        """Return a case that calls the kernel of `definition` directly."""
        arguments = list(self._read_arguments())
        matches = _match_arguments(arguments, definition)
        pairs = list(zip(arguments, matches, strict=True))
        input_count = 1 + max((match for match in matches if isinstance(match, int)), default=-1)
        case = Case(*[None] * input_count)
        # Tensors come first, because they restrict the types to which a scalar can be converted.
        for argument, match in sorted(pairs, key=lambda pair: not pair[0].is_tensor):
            if isinstance(match, str):
                case.attributes[match] = argument.value
            elif argument.value is not None and argument.is_tensor:
                case.inputs[match] = argument.value
            elif argument.value is not None:
                case.inputs[match] = _convert_to_tensor(argument.value, match, case, definition)
        self._set_reference(case, tuple(CallArgument(argument.name, match, argument.form) for argument, match in pairs))
        return case

    def build_aclnn_case(self, parameters: Sequence[FunctionParameter]) -> Case:
        """Return a case that calls the hand-written function with the signature `parameters`."""
        arguments = list(self._read_arguments())
        output_count = len(parameters) - len(arguments)
        tensor_flags = [argument.is_tensor for argument in arguments] + [True] * output_count
        if tensor_flags != [parameter.type_name.startswith("aclTensor") for parameter in parameters]:
            raise UnsupportedCaseError(f"the case's arguments do not match the parameters of {self.aclnn_function}")
        case = Case()
        for argument, parameter in zip(arguments, parameters, strict=False):
            if argument.is_tensor:
                case.aclnn_arguments += (CallArgument(argument.name, len(case.inputs)),)
                case.inputs.append(argument.value)
            else:
                dtype = _parse_scalar_dtype(argument.dtype) if parameter.type_name.startswith("aclScalar") else None
                case.aclnn_arguments += (CallArgument(argument.name, parameter.name, dtype=dtype),)
                case.attributes[parameter.name] = argument.value
        self._set_reference(case, case.aclnn_arguments)
        return case


def read_cases(path: Path, definition: OperatorDefinition, signatures: Signatures) -> list[CaseVariants]:
    """Return each entry at `path` as a call of the kernel, and of its aclnn function if that is in `signatures`."""
    cases = []
    with prefix_errors_with_path(path):
        for seed, entry in enumerate(decode_json(read_bytes(path), list[_Entry])):
            builder = _CaseBuilder(entry, seed, path.parent)
            name = f"{path.stem}:{entry.id}"
            function = builder.aclnn_function
            aclnn_case = None
            try:
                kernel_case = create_case_or_skip(name, definition, partial(builder.build_kernel_case, definition))
                if parameters := signatures.get(function):
                    with suppress(UnsupportedCaseError):
                        aclnn_case = builder.build_aclnn_case(parameters).copy_with(name=name, aclnn_function=function)
            except (InputError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"case {entry.id}: its inputs cannot be read: {error}") from None
            cases.append(CaseVariants(kernel_case.copy_with(aclnn_function=function), aclnn_case))
    return cases
