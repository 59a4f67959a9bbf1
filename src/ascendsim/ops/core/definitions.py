"""The registry of operators. Each is defined by one function, which checks its arguments and builds a plan.

The annotations of that function determine the parameters of the Python functions and of the C functions.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any

from ascendsim.chips import Chip
from ascendsim.ops.core.executors import Executor
from ascendsim.ops.core.plans import Output as Output
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.status import Status, check_argument
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.types import Scalar, Type
from ascendsim.runtime.device import Device

Int8 = Annotated[int, "int8_t"]
NEW = Output()  # the default of an output parameter: allocate a new array
PLAN_CACHE_SIZE = 256  # per operator


class ParameterKind(Enum):
    """The category of an operator's parameter. The value is its C type."""

    TENSOR = "const aclTensor*"
    OUTPUT = "aclTensor*"
    SCALAR = "const aclScalar*"
    INTEGER_ARRAY = "const aclIntArray*"
    DTYPE = "aclDataType"
    INTEGER = "int64_t"
    INT8 = "int8_t"
    BOOLEAN = "bool"
    DOUBLE = "double"


_PARAMETER_KINDS: dict[Any, ParameterKind] = {
    Tensor: ParameterKind.TENSOR,
    Output: ParameterKind.OUTPUT,
    Scalar: ParameterKind.SCALAR,
    Shape: ParameterKind.INTEGER_ARRAY,
    Type: ParameterKind.DTYPE,
    int: ParameterKind.INTEGER,
    Int8: ParameterKind.INT8,
    bool: ParameterKind.BOOLEAN,
    float: ParameterKind.DOUBLE,
}


@dataclass(frozen=True)
class OperatorParameter:
    """A parameter of an operator. An `optional` parameter accepts null."""

    name: str
    kind: ParameterKind
    optional: bool

    @classmethod
    def from_signature(cls, parameter: inspect.Parameter) -> OperatorParameter:
        """Classify `parameter` by its annotation."""
        for annotation, kind in _PARAMETER_KINDS.items():
            if parameter.annotation in (annotation, annotation | None):
                return cls(parameter.name, kind, parameter.annotation != annotation)
        raise TypeError(f"an operator parameter must have one of the types {list(_PARAMETER_KINDS)}, got `{parameter}`")


class Operator:
    """The operator aclnn<name>. `body` is its definition, which takes a plan and then the operator's arguments."""

    def __init__(self, name: str, header: str, body: Callable[..., None]) -> None:
        self.name = name
        self.body = body
        self.python_name = body.__name__.rstrip("_")  # a trailing underscore avoids shadowing a built-in
        self.header = header or self.python_name
        _, *parameters = inspect.signature(body).parameters.values()
        self.signature = inspect.Signature(parameters)
        self.parameters = [*map(OperatorParameter.from_signature, parameters)]
        self._get_plan = functools.lru_cache(PLAN_CACHE_SIZE)(self._build_plan)

    def _build_plan(self, chip: Chip, l2: str, scalar_key: str, *arguments: Any) -> Plan:
        """Call the definition. `scalar_key` only separates cache entries for equal scalars, such as 0.0 and -0.0."""
        plan = Plan(self.name, chip, [argument for argument in arguments if isinstance(argument, Tensor)], l2)
        self.body(plan, *arguments)
        return plan

    def create_executor(self, arguments: list[Any], device: Device) -> Executor:
        """Run phase 1. A null argument is None in `arguments`."""
        tensors = {}
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            if argument is None:
                check_argument(parameter.optional, f"`{parameter.name}` is null", Status.ERR_PARAM_NULLPTR)
            elif parameter.kind is ParameterKind.TENSOR:
                tensors[parameter.name] = argument
        scalar_key = repr([argument.value for argument in arguments if isinstance(argument, Scalar)])
        plan = self._get_plan(device.chip, device.l2, scalar_key, *arguments)
        return Executor(plan, tensors | plan.outputs)


_OPERATORS: dict[str, Operator] = {}


def _create_in_place_variant(base: Operator) -> Operator:
    """Derive aclnnInplace<name> from `base`. Its `self_ref` is both the first input and the output of `base`."""
    plan, _, *others, _ = inspect.signature(base.body).parameters.values()

    def body(plan: Plan, self_ref: Output, *arguments: Any) -> None:
        check_argument(self_ref.tensor, "`self_ref` is null", Status.ERR_PARAM_NULLPTR)
        base.body(plan, self_ref.tensor, *arguments, self_ref)

    first = inspect.Parameter("self_ref", plan.kind, annotation=Output)
    body.__name__ = f"inplace_{base.python_name}"
    body.__doc__ = f"The in-place form of `{base.python_name}`."
    vars(body)["__signature__"] = inspect.Signature([plan, first, *others])
    return Operator(f"Inplace{base.name}", base.header, body)


def operator[Body: Callable[..., None]](name: str, header: str = "", in_place: bool = False) -> Callable[[Body], Body]:
    """Register the decorated function as aclnn<name> in aclnn_<header>.h. `in_place` also adds aclnnInplace<name>.

    The Python functions, and by default the header, have the name of the decorated function.
    """

    def register_operator(body: Body) -> Body:
        base = Operator(name, header, body)
        _OPERATORS[base.python_name] = base
        if in_place:
            variant = _create_in_place_variant(base)
            _OPERATORS[variant.python_name] = variant
        return body

    return register_operator


@functools.cache
def get_operators() -> dict[str, Operator]:
    """Import every module of `ascendsim.ops`, and return the operators by their Python names."""
    package = importlib.import_module("ascendsim.ops")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
        if module.name in _OPERATORS:
            raise TypeError(f"the module ops/{module.name}.py shadows the operator `{module.name}`; rename the module")
    return _OPERATORS
