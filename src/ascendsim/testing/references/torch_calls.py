"""The references that an ATK case can name: a PyTorch function, or an executor that is written for ATK."""

import copy
import functools
import importlib.util
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch

from ascendsim.support.errors import InputError
from ascendsim.testing.cases import CallArgument, Case, map_tensors
from ascendsim.testing.comparison import Array, convert_to_array, widen_floats
from ascendsim.testing.references import atk_shim

TORCH_FUNCTION_PATTERN = re.compile(
    r"torch\.(?:(?:nn\.functional|linalg|special|fft|Tensor|ops\.aten)\.)?[a-z][a-z0-9_]*"
)
_SHARED_NAMES = """abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil
    cos cosh divide exp exp2 expm1 floor greater greater_equal isfinite isinf isnan less less_equal log log10 log1p log2
    logical_and logical_not logical_or logical_xor maximum minimum multiply negative not_equal pow sin sinh sqrt square
    subtract tan tanh trunc"""
# These PyTorch functions have the same semantics in NumPy, so their cases do not need PyTorch.
NUMPY_EQUIVALENTS: dict[str, np.ufunc] = {
    **{f"torch.{name}": getattr(np, name) for name in _SHARED_NAMES.split()},
    "torch.div": np.divide,
    "torch.eq": np.equal,
    "torch.ge": np.greater_equal,
    "torch.gt": np.greater,
    "torch.le": np.less_equal,
    "torch.lt": np.less,
    "torch.mul": np.multiply,
    "torch.ne": np.not_equal,
    "torch.neg": np.negative,
    "torch.sub": np.subtract,
}


def _convert_to_tensor(array: Array) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(array.copy())


def _iterate_values(
    arguments: tuple[CallArgument, ...], case: Case, convert_array: Callable[[Array], Any]
) -> Iterator[Any]:
    """Yield the value in `case` of each of `arguments`, in the form in which the reference takes it."""
    for _, source, form, _ in arguments:
        value = case.attributes[source] if isinstance(source, str) else case.inputs[source]
        if isinstance(source, str) or value is None:
            yield value
        elif form == "tensor":
            yield map_tensors(value, convert_array)
        elif form == "number":
            yield widen_floats(value).item()
        else:
            yield widen_floats(value).tolist()


def _bind_arguments(
    arguments: tuple[CallArgument, ...], case: Case, convert_array: Callable[[Array], Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the keyword arguments of the call."""
    positional = []
    keywords = {}
    for argument, value in zip(arguments, _iterate_values(arguments, case, convert_array), strict=True):
        if argument.keyword:
            keywords[argument.keyword] = value
        else:
            positional.append(value)
    return positional, keywords


def _require_torch(reference_name: str) -> None:
    if not importlib.util.find_spec("torch"):
        raise InputError(f"its reference is {reference_name}, and PyTorch is not installed")


@dataclass(frozen=True)
class TorchFunctionReference:
    """Calls the PyTorch function with the full `name`, or its NumPy equivalent, in double precision."""

    name: str
    arguments: tuple[CallArgument, ...]

    @property
    def needs_torch(self) -> bool:
        """False if NumPy has the function, and the arguments are exactly its operands, in order."""
        ufunc = NUMPY_EQUIVALENTS.get(self.name)
        if ufunc is None:
            return True
        are_tensors = all(isinstance(argument.source, int) and argument.form == "tensor" for argument in self.arguments)
        keywords = [argument.keyword for argument in self.arguments]
        return not (are_tensors and keywords in ([""] * ufunc.nin, ["input", "other"][: ufunc.nin]))

    def load(self) -> None:
        if self.needs_torch:
            _require_torch(self.name)

    def prepare_case(self, case: Case) -> tuple[Case, Callable[[], Any]]:
        return case, functools.partial(self._compute_outputs, case)

    def _compute_outputs(self, case: Case) -> Any:
        if not self.needs_torch:
            return NUMPY_EQUIVALENTS[self.name](*_iterate_values(self.arguments, case, widen_floats))
        self.load()
        function: Any = functools.reduce(getattr, self.name.split(".")[1:], torch)
        positional, keywords = _bind_arguments(
            self.arguments, case, lambda array: _convert_to_tensor(widen_floats(array))
        )
        previous_dtype = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)  # for a call without a floating-point tensor
        try:
            return function(*positional, **keywords)
        finally:
            torch.set_default_dtype(previous_dtype)


def _widen_to_float32(value: Any) -> Any:
    """Widen the 16-bit float tensors in `value`. Executors are written for PyTorch's usual types, so not to float64."""
    if isinstance(value, list | tuple):
        return type(value)(map(_widen_to_float32, value))
    return value.float() if str(getattr(value, "dtype", "")).endswith("float16") else value


@dataclass(frozen=True)
class ExecutorReference:
    """Calls the ATK executor `name`, which a Python file in `directory` registers."""

    directory: Path
    name: str
    case_id: int | str
    arguments: tuple[CallArgument, ...]
    device_executor_name: str | None = None  # of the executor that would call the aclnn function
    needs_torch = True

    def load(self) -> None:
        _require_torch("an ATK executor")
        atk_shim.get_executor_class(self.directory, self.name)

    def prepare_case(self, case: Case) -> tuple[Case, Callable[[], Any]]:
        """Return `case` as the executors modify it, for example to clamp indices, and a function for its outputs."""
        self.load()
        executor = atk_shim.create_executor(self.directory, self.name, self.case_id)
        reference_data = atk_shim.InputDataset(*_bind_arguments(self.arguments, case, _convert_to_tensor))
        executor.init_by_input_data(reference_data)
        device_data = copy.deepcopy(reference_data)
        if self.device_executor_name:
            atk_shim.apply_device_preprocessing(self.directory, self.device_executor_name, self.case_id, device_data)
        reference_data.args = _widen_to_float32(reference_data.args)
        reference_data.kwargs = {name: _widen_to_float32(value) for name, value in reference_data.kwargs.items()}
        return self._replace_arguments(case, device_data), lambda: executor(reference_data, with_output=True)

    def _replace_arguments(self, case: Case, input_data: atk_shim.InputDataset) -> Case:
        """Return `case` with the inputs and attributes in `input_data`."""
        inputs = list(case.inputs)
        attributes = dict(case.attributes)
        positional = iter(input_data.args)
        for keyword, source, form, _ in self.arguments:
            value = input_data.kwargs.get(keyword) if keyword else next(positional, None)
            if isinstance(source, str):
                attributes[source] = value
            elif form == "tensor" or value is None:
                inputs[source] = map_tensors(value, lambda tensor: convert_to_array(tensor, "an input"))
            else:
                inputs[source] = np.atleast_1d(value).astype(case.inputs[source].dtype)
        return case.copy_with(inputs=inputs, attributes=attributes)
