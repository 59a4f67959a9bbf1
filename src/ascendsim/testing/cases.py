"""A case of `ascendsim test`: an operator's attributes and inputs, which are arrays or describe random ones."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ascendsim.support.errors import InputError
from ascendsim.testing.comparison import STANDARDS, Array, Tolerance, convert_to_array, get_dtype_limits, is_float

type Shape = tuple[int, ...]
type ArgumentForm = Literal["tensor", "number", "list"]

DEFAULT_MAGNITUDE = 5  # the default range is from -5 to 5, as in the cases of CANN's precision standard
SPECIAL_VALUE_STRIDE = 61  # in elements; a prime, so that special values occur in every vector lane
_MAX_PRINTED_ELEMENTS = 8
_DTYPE_ALIASES = {
    "fp16": "float16",
    "half": "float16",
    "fp32": "float32",
    "float": "float32",
    "fp64": "float64",
    "bf16": "bfloat16",
}


def parse_dtype(name: Any) -> np.dtype[Any]:
    """Return the element type for anything that NumPy accepts, or for an alias such as "fp16"."""
    try:
        dtype: np.dtype[Any] = np.dtype(_DTYPE_ALIASES.get(name, name) if isinstance(name, str) else name)
    except TypeError, ValueError, SyntaxError:
        raise InputError(f"`dtype` must be a NumPy element type, got {name!r}") from None
    return dtype


@dataclass(frozen=True)
class Random:
    """A tensor of seeded random values.

    They are uniform from `low` to `high`, both included, or normal with `mean` and `std`. By default half are uniform
    from -5 to 5 and half are standard normal. The values in `special` replace elements at regular intervals.
    """

    shape: Any
    dtype: Any = "float32"
    low: float | None = None
    high: float | None = None
    mean: float = field(default=0.0, kw_only=True)
    std: float | None = field(default=None, kw_only=True)
    special: tuple[float, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        shape = tuple(self.shape) if isinstance(self.shape, Sequence) else (self.shape,)
        if not all(isinstance(size, int | np.integer) and size >= 0 for size in shape):
            raise InputError(f"`shape` must consist of non-negative integers, got {self.shape!r}")
        if (self.low is None) != (self.high is None) or (self.low or 0) > (self.high or 0):
            raise InputError(f"`low` and `high` must both be set, with low <= high, got {self.low} and {self.high}")
        object.__setattr__(self, "shape", tuple(map(int, shape)))
        object.__setattr__(self, "dtype", parse_dtype(self.dtype))

    def __repr__(self) -> str:
        arguments = [repr(self.shape), repr(self.dtype.name)]
        for option in fields(self)[2:]:
            if (value := getattr(self, option.name)) != option.default:
                arguments.append(f"{option.name}={value!r}")
        return f"Random({', '.join(arguments)})"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def _get_limits(self) -> tuple[Any, Any]:
        if self.dtype == bool:
            return 0, 1
        limits = get_dtype_limits(self.dtype)
        return (float(limits.min), float(limits.max)) if is_float(self.dtype) else (int(limits.min), int(limits.max))

    def _sample_values(self, generator: np.random.Generator) -> Array:
        """Return flat real values in a 64-bit type, within the limits of `dtype`."""
        minimum, maximum = self._get_limits()
        if self.std is not None:
            # float64 rounds the maximum of a 64-bit integer up, beyond the range of that type.
            upper_bound = np.nextafter(float(maximum), 0) if maximum > 2**53 else maximum
            return np.clip(generator.normal(self.mean, self.std, self.size), minimum, upper_bound)
        low = -DEFAULT_MAGNITUDE if self.low is None else self.low
        high = DEFAULT_MAGNITUDE if self.high is None else self.high
        if is_float(self.dtype) and not low < high:  # one value, which may be NaN or an infinity
            return np.full(self.size, float(low))
        low, high = (min(max(0 if bound != bound else bound, minimum), maximum) for bound in (low, high))  # NaN is 0
        if not is_float(self.dtype):
            wide_dtype = np.uint64 if self.dtype == np.uint64 else np.int64
            return generator.integers(int(low), int(high), self.size, wide_dtype, endpoint=True)
        normal_generator = generator.spawn(1)[0]
        fraction = generator.random(self.size)
        values = low * (1 - fraction) + high * fraction
        if self.low is None:
            values[1::2] = normal_generator.standard_normal(self.size // 2)
        return values

    def _can_represent(self, value: float) -> bool:
        if is_float(self.dtype):
            return True
        minimum, maximum = self._get_limits()
        return bool(minimum <= value <= maximum)

    def generate_array(self, *seed: int) -> Array:
        """Return the values for `seed`. Its last item also shifts the special values, so they differ among inputs."""
        generator = np.random.default_rng(seed)
        values = self._sample_values(generator)
        if self.dtype.kind == "c":
            values = values + 1j * self._sample_values(generator)
        with np.errstate(all="ignore"):
            array = values.astype(self.dtype)
            for index, value in enumerate(self.special):
                if self._can_represent(value):
                    array[index * (seed[-1] + 1) :: SPECIAL_VALUE_STRIDE] = value
        return array.reshape(self.shape)


def map_tensors(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply `function` to each tensor in `value`, which is a tensor, None, or a nested list of those."""
    if isinstance(value, list | tuple):
        return [map_tensors(item, function) for item in value]
    return None if value is None else function(value)


def iterate_tensors(value: Any) -> Iterator[Any]:
    """Yield each item other than None in `value`, which is a single item or a nested list."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from iterate_tensors(item)
    elif value is not None:
        yield value


@dataclass(frozen=True)
class Output:
    """The shape and element type of an output. The operator infers whichever is None."""

    shape: Shape | None = None
    dtype: Any = None


class CallArgument(NamedTuple):
    """One argument of the function call that an ATK case describes."""

    keyword: str  # empty for a positional argument
    source: int | str  # the index of an input of the case, or the name of an attribute
    form: ArgumentForm = "tensor"  # how the call passes a value that the operator takes as a tensor
    dtype: Any = None  # of an aclScalar

    def get_value(self, case: Case) -> Any:
        value = case.attributes[self.source] if isinstance(self.source, str) else case.inputs[self.source]
        return value if value is None or self.dtype is None else np.array(value).astype(self.dtype)


class CaseReference(Protocol):
    """A reference that an ATK case names."""

    @property
    def needs_torch(self) -> bool: ...
    def load(self) -> None:
        """Raise InputError if the reference cannot run in this environment."""

    def prepare_case(self, case: Case) -> tuple[Case, Callable[[], Any]]:
        """Return the case to run instead of `case`, whose inputs are arrays, and a function for its outputs."""


class Case:
    """`Case(x, y, alpha=0.5)`: inputs in the definition's order or by name, and attributes by name.

    `out` describes outputs that the operator cannot infer. If `refused` is set, the case passes only if the operator
    rejects it with that text in the message. `attributes` is for attributes that have the name of a parameter here.
    """

    def __init__(
        self,
        *inputs: Any,
        name: str = "",
        out: Sequence[Output] | Output = (),
        tolerance: str | Tolerance | Sequence[Tolerance] | None = None,
        refused: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        self.inputs: list[Any] = map_tensors(inputs, convert_input)
        self.name = name
        self.tolerance = validate_tolerance(tolerance)
        self.attributes = {**(attributes or {}), **keywords}
        self.out = [out] if isinstance(out, Output) else list(out)
        if not isinstance(refused, str | None):
            raise InputError(f"`refused` must be a string that the error message contains, got {refused!r}")
        self.refused = refused
        self.reference: CaseReference | None = None
        self.uses_assets = False  # the project's ops-test-kit scripts may preprocess the inputs
        self.aclnn_function = ""  # the function that the case was written for, if any
        self.aclnn_arguments: tuple[CallArgument, ...] = ()  # empty if the case calls the kernel directly
        self.failure_note = ""  # shown unless the case passes
        self.skip_reason = ""
        self.is_generated = False
        self.may_be_rejected = False  # it was not written for this kernel, so a rejection by the tiling is no failure

    def __repr__(self) -> str:
        arguments = [repr(value) for value in map_tensors(self.inputs, _abbreviate_tensor)]
        arguments += [f"{name}={value!r}" for name, value in self.attributes.items()]
        return f"Case({', '.join(arguments)})"

    @property
    def label(self) -> str:
        """The name, or else the types, shapes and attributes."""
        tensors = [
            f"{tensor.dtype.name}{list(tensor.shape)}".replace(" ", "") for tensor in iterate_tensors(self.inputs)
        ]
        return self.name or " ".join([*tensors, *(f"{name}={value}" for name, value in self.attributes.items())])

    @property
    def is_valid(self) -> bool:
        """Whether the operator is expected to run the case."""
        return not self.skip_reason and self.refused is None

    @property
    def dtype_names(self) -> tuple[str, ...]:
        return tuple(tensor.dtype.name for tensor in iterate_tensors(self.inputs))

    @property
    def max_element_count(self) -> int:
        """The size of the largest input, or of the largest output with a known shape."""
        input_sizes = [tensor.size for tensor in iterate_tensors(self.inputs)]
        output_sizes = [math.prod(output.shape) for output in iterate_tensors(self.out) if output.shape]
        return max(input_sizes + output_sizes, default=0)

    def copy_with(self, **changes: Any) -> Case:
        """Return a shallow copy with new values for the instance attributes in `changes`."""
        assert changes.keys() <= vars(self).keys(), changes.keys()
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def generate_inputs(self, seed: int) -> list[Any]:
        """Return new arrays. Random values depend only on `seed` and their index, so a printed case reproduces them."""
        indices = itertools.count()

        def generate_input(tensor: Any) -> Any:
            return tensor.generate_array(seed, next(indices)) if isinstance(tensor, Random) else tensor.copy()

        return list(map_tensors(self.inputs, generate_input))

    def resize_dimensions(self, new_sizes: Mapping[int, int]) -> Case:
        """Return a generated case in which each dimension whose size is a key of `new_sizes` has the mapped size."""
        return self.copy_with(
            inputs=map_tensors(self.inputs, lambda tensor: _resize_tensor(tensor, new_sizes)),
            out=map_tensors(self.out, lambda output: replace(output, shape=None)),
            name="",
            is_generated=True,
            may_be_rejected=True,
        )


def _resize_tensor(tensor: Any, new_sizes: Mapping[int, int]) -> Any:
    """Resize a Random, or truncate or repeat an array along each dimension."""
    shape = [new_sizes.get(size, size) for size in tensor.shape]
    if isinstance(tensor, Random):
        return replace(tensor, shape=shape)
    if not shape:
        return tensor
    indices = [np.arange(new_size) % max(size, 1) for new_size, size in zip(shape, tensor.shape, strict=True)]
    return tensor[np.ix_(*indices)]


class _UnquotedText(str):
    def __repr__(self) -> str:
        return str(self)


def _abbreviate_tensor(tensor: Any) -> Any:
    if isinstance(tensor, Random) or tensor.size <= _MAX_PRINTED_ELEMENTS:
        return tensor
    return _UnquotedText(f"<{tensor.dtype.name} array {tensor.shape}>")


def convert_input(tensor: Any) -> Any:
    """Return `tensor` as a Random or an array. A Python number is rejected, because it has no element type."""
    if isinstance(tensor, int | float) and not isinstance(tensor, np.generic):
        raise InputError(f"an input must be an array, a Random or a scalar such as np.float32({tensor}), got {tensor}")
    return tensor if isinstance(tensor, Random) else convert_to_array(tensor, "an input")


def validate_tolerance(tolerance: Any) -> Any:
    """Return `tolerance` if it is None, a Tolerance, the name of a standard, or a list of those."""
    if not all(item in STANDARDS or isinstance(item, Tolerance) for item in iterate_tensors(tolerance)):
        raise InputError(f"`tolerance` must be a Tolerance or one of {', '.join(STANDARDS)}, got {tolerance!r}")
    return tolerance
