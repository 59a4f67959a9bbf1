"""An operator's definition, parsed from the builder calls that `OpDef` records."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendsim.chips.architecture import Series, get_architecture
from ascendsim.host_api.architectures import SOCS_BY_ARCHITECTURE
from ascendsim.host_api.datatypes import FORMAT_NAMES, ND, DataType
from ascendsim.support.errors import InputError, UnsupportedChipError

# The values of ops::Option and ops::FollowType.
_OPTIONAL, _REQUIRED, _DYNAMIC, _VIRTUAL = range(1, 5)
_FOLLOW_ALL, _FOLLOW_DTYPE, _FOLLOW_FORMAT, _FOLLOW_SHAPE = range(4)
# The builder methods that list a tensor's legal values. Each also has a form with the suffix List.
_FOLLOW_TYPE_BY_PROPERTY = {"DataType": _FOLLOW_DTYPE, "Format": _FOLLOW_FORMAT}
_DEFAULT_BY_ATTRIBUTE_TYPE = {
    "Bool": False,
    "Int": 0,
    "Float": 0.0,
    "String": "",
    **dict.fromkeys(("ListBool", "ListInt", "ListFloat", "ListListInt"), ()),
}
_SCALAR_TYPES = "uint64 int64 uint32 int32 uint16 int16 uint8 int8 float32 float16".split()  # by ops::ScalarType

type _BuilderCalls = dict[str, list[Any]]  # the last arguments of each method of one builder
type _Builders = defaultdict[str, defaultdict[str, _BuilderCalls]]  # by category ("input", "engine"...) and name


@dataclass(frozen=True)
class TensorParameter:
    """An input or an output of an operator."""

    name: str
    optional: bool = False
    dynamic: bool = False  # a list of tensors
    auto_contiguous: bool = False
    ignore_contiguous: bool = False
    value_depend: bool = False
    scalar: bool = False  # aclnn takes an aclScalar for it
    scalar_list: bool = False
    converted_to: DataType | str | None = None  # the type that aclnn gives such a scalar, or an input of that type
    shape_follows: str = ""  # the input whose shape this output has
    shape_from_kernel: bool = False  # OutputShapeDependOnCompute


@dataclass(frozen=True)
class Attribute:
    """An attribute of an operator."""

    name: str
    type: str  # the builder method: Bool, Int, Float, String, ListBool, ListInt, ListFloat or ListListInt
    optional: bool
    default: Any  # None if the caller must pass a value


class TensorType(NamedTuple):
    """The type and format of one input or output, in one legal combination."""

    dtype: DataType
    format: str
    kernel_dtype: DataType  # the type that the kernel is built for
    initial_value: bytes = b""  # the element that an output is filled with


class TypeCombination(NamedTuple):
    """One legal assignment of types and formats to all inputs and outputs."""

    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]


@dataclass(frozen=True)
class OperatorDefinition:
    """The interface of an operator, for one series of chips."""

    name: str
    inputs: tuple[TensorParameter, ...]
    outputs: tuple[TensorParameter, ...]
    attributes: tuple[Attribute, ...]
    combinations: tuple[TypeCombination, ...]
    kernel_file: str = ""
    kernel_entry: str = ""
    launches_when_empty: bool = False

    def find_in_place_input(self, output: TensorParameter) -> int | None:
        """Return the index of the input that has the name of `output`, and is therefore updated in place."""
        return next((index for index, parameter in enumerate(self.inputs) if parameter.name == output.name), None)


def _parse_records(records: str) -> tuple[_Builders, dict[str, str]]:
    """Parse one JSON record for each builder call. Also return the unparsed records of each series' config."""
    builders: _Builders = defaultdict(lambda: defaultdict(dict))
    config_records = {}
    for category, name, method, *arguments in map(json.loads, records.splitlines()):
        builders[category][name][method] = arguments
        if method == "AddConfig":
            config_records[arguments[0].lower()] = arguments[1]
        elif method == "AddConfigByArch":
            config_records |= dict.fromkeys(SOCS_BY_ARCHITECTURE.get(arguments[0], ()), arguments[1])
    return builders, config_records


def _parse_parameter(name: str, calls: _BuilderCalls) -> TensorParameter:
    (option,) = calls.get("ParamType", [_REQUIRED])
    (scalar_target,) = calls.get("To", [None])
    followed_input, follow_type = calls.get("Follow", ["", _FOLLOW_ALL])
    return TensorParameter(
        name,
        optional=option in (_OPTIONAL, _VIRTUAL),
        dynamic=option == _DYNAMIC,
        auto_contiguous="AutoContiguous" in calls,
        ignore_contiguous="IgnoreContiguous" in calls,
        value_depend="ValueDepend" in calls,
        scalar="Scalar" in calls,
        scalar_list="ScalarList" in calls,
        converted_to=DataType(scalar_target) if isinstance(scalar_target, int) else scalar_target,
        shape_follows=followed_input if follow_type in (_FOLLOW_ALL, _FOLLOW_SHAPE) else "",
        shape_from_kernel="OutputShapeDependOnCompute" in calls,
    )


def _parse_attribute(operator: str, name: str, calls: _BuilderCalls) -> Attribute:
    type_name = next((method for method in _DEFAULT_BY_ATTRIBUTE_TYPE if method in calls), None)
    if type_name is None:
        raise InputError(f"the attribute `{name}` of {operator} has no type; declare one, for example with .Int()")
    is_optional = calls.get("AttrType") == [_OPTIONAL]
    default = None
    if calls[type_name]:
        default = calls[type_name][0]
    elif is_optional:
        default = _DEFAULT_BY_ATTRIBUTE_TYPE[type_name]
    if type_name == "Bool" and default is not None:
        default = bool(default)
    return Attribute(name, type_name, is_optional, default)


def _get_listed_values(calls: _BuilderCalls, method: str) -> list[Any]:
    """Return the list that was passed to the builder method `method`, or an empty one if it was not called."""
    values: list[Any] = calls.get(method, [[]])[0]
    return values


class _Selection(NamedTuple):
    """The coordinates of one combination in a `_TypeTable`."""

    column: int
    list_indexes: Mapping[tuple[int, str], int]  # by tensor index and property, for DataTypeList and FormatList


class _TypeTable:
    """The legal types and formats of an operator's tensors.

    The lists of DataType and Format are rows of a table, and each column is one combination. Every value of a
    DataTypeList or FormatList is combined with every column, and with every value of the other such lists.
    """

    def __init__(self, operator: str, builders: _Builders) -> None:
        self._operator = operator
        self._tensors = [*builders["input"].items(), *builders["output"].items()]
        self._input_indexes = {name: index for index, name in enumerate(builders["input"])}
        rows = (_get_listed_values(calls, name) for _, calls in self._tensors for name in _FOLLOW_TYPE_BY_PROPERTY)
        self._column_count = max(map(len, rows), default=0)

    def _iterate_selections(self) -> Iterator[_Selection]:
        index_ranges = {
            (tensor_index, name): range(len(_get_listed_values(calls, f"{name}List")))
            for tensor_index, (_, calls) in enumerate(self._tensors)
            for name in _FOLLOW_TYPE_BY_PROPERTY
            if f"{name}List" in calls
        }
        for column in range(max(self._column_count, 1)):
            for indexes in itertools.product(*index_ranges.values()):
                yield _Selection(column, dict(zip(index_ranges, indexes, strict=True)))

    def _find_followed_input(self, tensor_index: int, property_name: str) -> int | None:
        """Return the index of the other input from which a tensor takes `property_name`."""
        _, calls = self._tensors[tensor_index]
        input_name, follow_type = calls.get("Follow", ["", _FOLLOW_SHAPE])
        input_index = self._input_indexes.get(input_name, tensor_index)
        follows_property = follow_type in (_FOLLOW_ALL, _FOLLOW_TYPE_BY_PROPERTY[property_name])
        return input_index if follows_property and input_index != tensor_index else None

    def _select_value(self, tensor_index: int, property_name: str, method: str, selection: _Selection) -> Any:
        """Select from the list of `method`, which is parallel to that of `property_name`. Its last value repeats."""
        _, calls = self._tensors[tensor_index]
        values = _get_listed_values(calls, method)
        index = selection.list_indexes.get((tensor_index, property_name), selection.column)
        return values[min(index, len(values) - 1)] if values else None

    def _resolve_property(self, tensor_index: int, property_name: str, selection: _Selection) -> Any:
        """Return the code of a tensor's DataType or Format, or None if the definition gives none."""
        if (input_index := self._find_followed_input(tensor_index, property_name)) is not None:
            return self._resolve_property(input_index, property_name, selection)
        if (tensor_index, property_name) in selection.list_indexes:
            return self._select_value(tensor_index, property_name, f"{property_name}List", selection)
        name, calls = self._tensors[tensor_index]
        value_count = len(_get_listed_values(calls, property_name))
        if property_name == "DataType" and value_count not in (1, self._column_count):
            raise InputError(
                f"the DataType list of `{name}` in {self._operator} must have length 1 or {self._column_count}, "
                f"like the other lists, got {value_count}"
            )
        return self._select_value(tensor_index, property_name, property_name, selection)

    def _make_tensor_type(self, tensor_index: int, selection: _Selection) -> TensorType:
        dtype = self._resolve_property(tensor_index, "DataType", selection)
        format_code = self._resolve_property(tensor_index, "Format", selection)
        kernel_dtype = self._select_value(tensor_index, "DataType", "DataTypeForBinQuery", selection)
        initial_value = b""
        if scalar := self._select_value(tensor_index, "DataType", "InitValue", selection):
            initial_value = np.array(scalar[1]).astype(_SCALAR_TYPES[scalar[0]]).tobytes()
        return TensorType(
            DataType(dtype),
            ND if format_code is None else FORMAT_NAMES[format_code],
            DataType(dtype if kernel_dtype is None else kernel_dtype),
            initial_value,
        )

    def list_combinations(self) -> tuple[TypeCombination, ...]:
        """Return the distinct combinations, in the order of the definition."""
        input_count = len(self._input_indexes)
        combinations = []
        for selection in self._iterate_selections():
            types = tuple(self._make_tensor_type(index, selection) for index in range(len(self._tensors)))
            combinations.append(TypeCombination(types[:input_count], types[input_count:]))
        return tuple(dict.fromkeys(combinations))


def list_simulated_series() -> list[Series]:
    """Return every series of chips that projects can run on."""
    return list(get_architecture().series.values())


def _check_supported(operator: str, builders: _Builders, config_records: Mapping[str, str], series_name: str) -> None:
    """Raise an error that says why `operator` cannot run on the series `series_name`, unless it can."""
    engines = builders["engine"]
    if "MC2" in engines:
        raise InputError(f"{operator} communicates between chips (HCCL), which is not simulated")
    if not config_records and engines.keys() & {"AICPU", "HostCPU"}:
        raise InputError(f"{operator} is for the AI CPU, and only AI Core kernels are simulated")
    if series_name in config_records:
        return
    simulated = list_simulated_series()
    if usable := next((series for series in simulated if series.name in config_records), None):
        hint = f'run it under Device(soc="{usable.default_part}")'
    else:
        hint = "the simulated chips are " + " and ".join(f"{series.name} ({series.product})" for series in simulated)
    defined_for = ", ".join(config_records) or "no chip"
    raise UnsupportedChipError(f"{operator} is defined for {defined_for}, and not for {series_name}; {hint}")


def _apply_config(builders: _Builders, config: _Builders) -> None:
    """Override the inputs and outputs in `builders` with those of one series' `config`."""
    for category in ("input", "output"):
        for name, overrides in config[category].items():
            calls = builders[category][name]
            for property_name in _FOLLOW_TYPE_BY_PROPERTY:
                methods = {property_name, f"{property_name}List"}
                if overrides.keys() & methods:
                    for method in methods:
                        calls.pop(method, None)
            calls |= overrides


def parse_definition(
    operator: str, records: str, registered_configs: dict[str, str], series_name: str
) -> OperatorDefinition:
    """Parse the definition of `operator` for one series, or raise an error that says why it cannot run there.

    `registered_configs` has the records of REGISTER_OP_AICORE_CONFIG by series name. AddConfig takes precedence.
    """
    builders, config_records = _parse_records(records)
    config_records = registered_configs | config_records
    _check_supported(operator, builders, config_records, series_name)
    config, _ = _parse_records(config_records[series_name])
    _apply_config(builders, config)
    settings = {key: calls["Is"][0] for key, calls in config["setting"].items()}
    return OperatorDefinition(
        operator,
        inputs=tuple(_parse_parameter(name, calls) for name, calls in builders["input"].items()),
        outputs=tuple(_parse_parameter(name, calls) for name, calls in builders["output"].items()),
        attributes=tuple(_parse_attribute(operator, name, calls) for name, calls in builders["attribute"].items()),
        combinations=_TypeTable(operator, builders).list_combinations(),
        kernel_file=settings.get("opFile.value", ""),
        kernel_entry=settings.get("opInterface.value", ""),
        launches_when_empty=builders["engine"]["AICore"].get("LaunchWithZeroEleOutputTensors") == [1],
    )
