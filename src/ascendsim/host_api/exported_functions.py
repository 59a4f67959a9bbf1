"""Exports Python functions to C++ under given prototypes. The generated header passes every argument by address."""

import ctypes
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendsim.chips import Chip
from ascendsim.isa import tilings

MAX_DIMENSION_COUNT = 25


class HostApiError(Exception):
    """An exported function rejects its arguments. The message is a predicate that follows the function's name."""


class Shape(ctypes.Structure):
    """The layout of ge::Shape in graph/tensor.h."""

    _fields_ = [("count", ctypes.c_int64), ("dims", ctypes.c_int64 * MAX_DIMENSION_COUNT)]


# The layout of each parameter type, other than the tiling structs.
_C_TYPES: dict[str, Any] = {
    **tilings.C_TYPES,
    "Shape": Shape,
    **dict.fromkeys(("DataType", "ReducePattern", "TopKMode"), ctypes.c_int32),
    **dict.fromkeys(("PlatformAscendC", "SortConfig", "TransDataConfig"), ctypes.c_char),  # no function reads these
}


class ExportedParameter(NamedTuple):
    """A parameter of a C++ prototype."""

    type_name: str  # without its namespace
    name: str
    is_output: bool

    def read_argument(self, address: int) -> Any:
        """Return the argument at `address`.

        It is a list for a shape, the ctypes object itself for an output or a struct, and otherwise a number.
        """
        c_type = (
            tilings.get_ctypes_struct(self.type_name) if self.type_name in tilings.STRUCTS else _C_TYPES[self.type_name]
        )
        value: Any = c_type.from_address(address)
        if c_type is Shape:
            return value.dims[: value.count]
        return value if self.is_output or isinstance(value, ctypes.Structure) else value.value


def _parse_parameter(declaration: str) -> ExportedParameter:
    *_, type_name, name = re.findall(r"\w+", declaration.partition("=")[0])
    return ExportedParameter(type_name, name, "&" in declaration and "const" not in declaration)


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


@dataclass(frozen=True)
class ExportedFunction:
    """A C++ prototype and its implementation.

    `body` names the parameters that it uses, in snake case. It may also take `chip`, and `outputs`, which lists the
    arguments of the output parameters. It returns an integer or None.
    """

    return_type: str
    name: str
    parameter_list: str
    body: Callable[..., Any]

    @functools.cached_property
    def parameters(self) -> list[ExportedParameter]:
        return [_parse_parameter(declaration) for declaration in self.parameter_list.split(",") if declaration]

    @functools.cached_property
    def _body_parameter_names(self) -> set[str]:
        return set(inspect.signature(self.body).parameters)

    def invoke(self, chip: Chip, addresses: Any) -> int:
        """Call the body for `chip` with the arguments at `addresses`. Invalid arguments raise HostApiError."""
        arguments: dict[str, Any] = {"chip": chip, "outputs": []}
        for index, parameter in enumerate(self.parameters):
            value = parameter.read_argument(addresses[index])
            arguments[_to_snake_case(parameter.name)] = value
            if parameter.is_output:
                arguments["outputs"].append(value)
        used_arguments = {name: value for name, value in arguments.items() if name in self._body_parameter_names}
        return int(self.body(**used_arguments) or 0)


class ExportTable:
    """The functions of one generated header, in the C++ `namespace`. A call identifies a function by its index."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.functions: list[ExportedFunction] = []

    def add_function(self, prototype: str, body: Callable[..., Any]) -> None:
        head, parameter_list = " ".join(prototype.split()).removesuffix(")").split("(", 1)
        return_type, _, name = head.rpartition(" ")
        self.functions.append(ExportedFunction(return_type, name, parameter_list, body))

    def export_as[F: Callable[..., Any]](self, *prototypes: str) -> Callable[[F], F]:
        """Return a decorator that adds its function under each of `prototypes`."""

        def register(body: F) -> F:
            for prototype in prototypes:
                self.add_function(prototype, body)
            return body

        return register
