"""Defines `torch.ops.NAMESPACE.NAME` as an operator project, a kernel, or a function that launches them."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

lazy import numpy as np
lazy import torch

from ascendsim.support.errors import InputError
from ascendsim.torch_shim.formats import FRACTAL_NZ, get_npu_format
lazy from ascendsim.projects.arrays import Formatted
lazy from ascendsim.projects.definitions import OperatorDefinition
lazy from ascendsim.projects.operators import Operator, load_operator
lazy from ascendsim.runtime.kernel import LaunchResult
lazy from ascendsim.torch_shim import npu_device

# The schema type for each attribute type of an operator definition.
_SCHEMA_TYPES = {
    "Bool": "bool",
    "Int": "int",
    "Float": "float",
    "String": "str",
    "ListBool": "bool[]",
    "ListInt": "int[]",
    "ListFloat": "float[]",
    "ListListInt": "int[][]",
}
_libraries: dict[str, Any] = {}  # by namespace; PyTorch removes the operators of a library that is garbage collected


def _convert_to_tensors(value: Any) -> Any:
    """Convert the arrays in `value` to tensors without a copy, and launch results to None."""
    if isinstance(value, tuple | list):
        return type(value)(map(_convert_to_tensors, value))
    if not isinstance(value, np.ndarray):
        return None if isinstance(value, LaunchResult) else value
    if value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(value)


def _attach_formats(value: Any) -> Any:
    """Wrap the tensors in `value` that `npu_format_cast` has cast to FRACTAL_NZ in `Formatted`."""
    if isinstance(value, tuple | list):
        return type(value)(map(_attach_formats, value))
    is_fractal = hasattr(value, "untyped_storage") and get_npu_format(value) == FRACTAL_NZ
    return Formatted(value, "FRACTAL_NZ") if is_fractal else value


class TorchOperator:
    """`ascendsim.load_operator` for tensors. It is built at its first call, and supports `npu_format_cast`.

    `project` is a project's directory or a loaded operator. `options` are passed to `load_operator`.
    """

    def __init__(self, project: str | os.PathLike[str] | Operator, **options: Any) -> None:
        if isinstance(project, str | os.PathLike) and not os.path.isdir(project):
            raise InputError(f"{project}: no such operator directory")
        # A test can change the working directory before the first call.
        self._project = os.path.abspath(project) if isinstance(project, str | os.PathLike) else project
        self._options = options

    @functools.cached_property
    def operator(self) -> Operator:
        """The loaded operator."""
        return load_operator(self._project, **self._options) if isinstance(self._project, str) else self._project

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        keywords = {name: _attach_formats(value) for name, value in keywords.items()}
        return _convert_to_tensors(self.operator(*_attach_formats(inputs), **keywords))


class _SchemaParameter(NamedTuple):
    type: str
    name: str
    is_optional: bool


def _list_schema_parameters(definition: OperatorDefinition) -> list[_SchemaParameter]:
    """Return the inputs of `definition`, followed by its attributes."""
    mutated_indexes = {definition.find_in_place_input(output) for output in definition.outputs}
    parameters = []
    for index, tensor in enumerate(definition.inputs):
        schema_type = f"Tensor(t{index}!)" if index in mutated_indexes else "Tensor"
        if tensor.dynamic:
            schema_type += "[]"
        parameters.append(_SchemaParameter(schema_type, tensor.name, tensor.optional))
    for attribute in definition.attributes:
        has_default = attribute.default is not None
        parameters.append(_SchemaParameter(_SCHEMA_TYPES[attribute.type], attribute.name, has_default))
    return parameters


def _format_signature(definition: OperatorDefinition) -> str:
    """Return the signature of a schema for `definition`. An attribute that is None has the definition's default."""
    parameters = _list_schema_parameters(definition)
    # Only the parameters after the last required one can be omitted.
    last_required = max((index for index, parameter in enumerate(parameters) if not parameter.is_optional), default=-1)
    declarations = []
    for index, (schema_type, name, is_optional) in enumerate(parameters):
        declaration = f"{schema_type}? {name}" if is_optional else f"{schema_type} {name}"
        declarations.append(f"{declaration}=None" if index > last_required else declaration)
    results = ("Tensor[]" if output.dynamic else "Tensor" for output in definition.outputs)
    return f"({', '.join(declarations)}) -> ({', '.join(results)})"


def _adapt_operator(operator: TorchOperator, schema: Any) -> Callable[..., Any]:
    """Return a function that passes the tensors of `schema` as inputs, in order, and the rest as attributes."""

    def call_operator(*args: Any, **kwargs: Any) -> Any:
        values = dict(zip((argument.name for argument in schema.arguments), args, strict=False)) | kwargs
        inputs = []
        attributes = {}
        for argument in schema.arguments:
            value = values[argument.name]
            if "Tensor" in str(argument.type):
                inputs.append(value)
            elif value is not None:
                attributes[argument.name] = value
        outputs = operator(*inputs, **attributes)
        return outputs if schema.returns else None

    return call_operator


def _create_implementation(function: Callable[..., Any], schema: Any) -> Callable[..., Any]:
    """Wrap `function` for PyTorch's dispatcher, which omits the arguments that equal their defaults in `schema`."""

    def call_with_defaults(*args: Any, **kwargs: Any) -> Any:
        omitted = schema.arguments[len(args) :]
        positional_defaults = [argument.default_value for argument in omitted if not argument.kwarg_only]
        keywords = {argument.name: argument.default_value for argument in omitted if argument.kwarg_only} | kwargs
        with npu_device.resume_placement():
            result = function(*args, *positional_defaults, **keywords)
        return _convert_to_tensors(result)

    return call_with_defaults


def bind(schema: str, target: Any = None) -> Any:
    """Define the operator `schema` as `target`, and return `target`. Without `target`, return a decorator.

    `target` is an operator project's directory, a loaded operator, `kernel[blocks]` or a function. `schema` is as for
    `torch.library`: "NAMESPACE::NAME(Tensor x, float alpha=1.0) -> Tensor". An operator needs only "NAMESPACE::NAME".
    """
    if target is None:
        return functools.partial(bind, schema)
    is_operator = isinstance(target, str | os.PathLike) or hasattr(type(target), "definition")
    function = TorchOperator(target) if is_operator else target
    namespace, separator, name = schema.partition("(")[0].strip().partition("::")
    if not separator:
        raise InputError(f"`schema` must have the form 'NAMESPACE::NAME(...) -> ...', got {schema!r}")
    if not callable(function):
        raise InputError(f"`target` must be an operator directory or a callable, got {target!r}")
    if "(" not in schema:
        if not isinstance(function, TorchOperator):
            raise InputError(f"{schema} requires a signature, as in '{schema}(Tensor x, Tensor(a!) y) -> ()'")
        schema += _format_signature(function.operator.definition)
    if namespace not in _libraries:
        _libraries[namespace] = torch.library.Library(namespace, "FRAGMENT")
    library = _libraries[namespace]
    try:
        parsed_schema = torch._C.parse_schema(schema)
        library.define(schema.partition("::")[2])
    except RuntimeError as error:
        raise InputError(f"cannot define {namespace}::{name}: {error}") from None
    if isinstance(function, TorchOperator):
        function = _adapt_operator(function, parsed_schema)
    library.impl(name, _create_implementation(function, parsed_schema), "CompositeExplicitAutograd")
    return target
