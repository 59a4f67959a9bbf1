"""The tensors and attributes of one operator call, in Python and in the layouts of exe_graph/runtime/."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ascendsim.host_api.datatypes import FORMAT_CODES, ND, DataType, is_plain_format
from ascendsim.host_api.exported_functions import MAX_DIMENSION_COUNT, Shape
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter
from ascendsim.projects.host_code.host_calls import HostCallHandler, host_call
from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import ceil_div

TILING_CAPACITY_BYTES = 1 << 18
# The values of gert::TensorPlacement.
_ON_DEVICE = 0
_ON_HOST = 1
_SCALAR_ATTRIBUTE_CTYPES: dict[str, Any] = {"Bool": ctypes.c_bool, "Int": ctypes.c_int64, "Float": ctypes.c_float}
_WordPair = ctypes.c_uint64 * 2


@dataclass(frozen=True)
class TensorDescriptor:
    """The type, shape, format and device address of a tensor."""

    dtype: DataType
    shape: tuple[int, ...]
    address: int = 0
    format: str = ND
    storage_shape: tuple[int, ...] | None = None  # None if it equals `shape`
    strides: tuple[int, ...] = ()  # in elements; only for a parameter with IgnoreContiguous

    @property
    def physical_shape(self) -> tuple[int, ...]:
        """The shape of the data in memory."""
        return self.shape if self.storage_shape is None else self.storage_shape

    @property
    def nbytes(self) -> int:
        return ceil_div(math.prod(self.physical_shape) * self.dtype.bits, 8)


# The tensors of each input or output, in the definition's order: none if it is omitted, any number if it is dynamic.
type TensorLists = Sequence[Sequence[TensorDescriptor]]


@dataclass(frozen=True)
class OperatorCall:
    """The arguments of one call of an operator."""

    inputs: TensorLists
    outputs: TensorLists
    attributes: Mapping[str, Any] = field(default_factory=dict)  # an omitted attribute has its default


class NativeTensor(ctypes.Structure):
    """The layout of gert::Tensor."""

    _fields_ = [
        ("origin", Shape),
        ("storage", Shape),
        ("origin_format", ctypes.c_int32),
        ("storage_format", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("placement", ctypes.c_int32),
        ("address", ctypes.c_uint64),
        ("strides", Shape),
        ("offset", ctypes.c_int64),
    ]


class NativeTiling(ctypes.Structure):
    """The struct in which gert::TilingContext stores the results of a tiling function."""

    _fields_ = [
        ("capacity", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
        ("data", ctypes.c_uint64),
        ("key", ctypes.c_uint64),
        ("blocks", ctypes.c_uint64),
        ("atomic", ctypes.c_uint64),
        ("schedule", ctypes.c_uint64),
        ("local_memory", ctypes.c_uint64),
        ("condition", ctypes.c_uint64),
        ("workspace_count", ctypes.c_uint64),
        ("workspaces", ctypes.c_uint64 * 16),
    ]


def make_native_shape(sizes: Sequence[int]) -> Shape:
    """Return a gert::Shape with `sizes`."""
    if len(sizes) > MAX_DIMENSION_COUNT:
        raise ArgumentError(f"a tensor must have at most {MAX_DIMENSION_COUNT} dimensions, got {len(sizes)}")
    return Shape(len(sizes), tuple(sizes))


def read_native_shape(shape: Shape) -> tuple[int, ...]:
    """Return the sizes of the gert::Shape `shape`."""
    return tuple(shape.dims[: min(shape.count, MAX_DIMENSION_COUNT)])


def _make_native_tensor(tensor: TensorDescriptor, on_host: bool) -> NativeTensor:
    return NativeTensor(
        make_native_shape(tensor.shape),
        make_native_shape(tensor.physical_shape),
        FORMAT_CODES[tensor.format if is_plain_format(tensor.format) else ND],
        FORMAT_CODES[tensor.format],
        tensor.dtype,
        _ON_HOST if on_host else _ON_DEVICE,
        tensor.address,
        make_native_shape(tensor.strides),
    )


def _make_native_tensors(parameters: Sequence[TensorParameter], tensor_lists: TensorLists) -> list[list[NativeTensor]]:
    return [
        [_make_native_tensor(tensor, parameter.value_depend) for tensor in tensors]
        for parameter, tensors in zip(parameters, tensor_lists, strict=True)
    ]


class CallContext(HostCallHandler):
    """The data behind the gert context that an inference or tiling function receives.

    In the calls from C++, `direction` is 0 for inputs and 1 for outputs, and an index out of range gives null.
    """

    def __init__(self, definition: OperatorDefinition, call: OperatorCall) -> None:
        self._definition = definition
        self._buffers: list[Any] = []
        self.outputs = _make_native_tensors(definition.outputs, call.outputs)
        self._tensor_lists = (_make_native_tensors(definition.inputs, call.inputs), self.outputs)
        self._flat_tensors = [[tensor for tensors in lists for tensor in tensors] for lists in self._tensor_lists]
        self._attributes = [
            self._encode_attribute(attribute.type, call.attributes.get(attribute.name, attribute.default))
            for attribute in definition.attributes
        ]
        self.shape_ranges: dict[int, Any] = {}  # the addresses of the minimum and maximum, by the tensor's address

    @functools.cached_property
    def tiling(self) -> NativeTiling:
        """The results of the tiling function."""
        data_address = self._retain_buffer(ctypes.create_string_buffer(TILING_CAPACITY_BYTES))
        return NativeTiling(TILING_CAPACITY_BYTES, 0, data_address)

    def _retain_buffer(self, buffer: Any) -> int:
        """Keep the ctypes object `buffer` alive as long as this context, and return its address."""
        self._buffers.append(buffer)
        return ctypes.addressof(buffer)

    def _store_string(self, text: str) -> int:
        return self._retain_buffer(ctypes.create_string_buffer(text.encode()))

    def _encode_attribute(self, type_name: str, value: Any) -> Any:
        """Return `value` as a ctypes object. A list is a pair of its length and the address of its elements."""
        if type_name == "String":
            return ctypes.create_string_buffer(value.encode())
        if type_name in _SCALAR_ATTRIBUTE_CTYPES:  # padded, since some host code reads a wider type than it declares
            return (_SCALAR_ATTRIBUTE_CTYPES[type_name] * 8)(value)
        element_type = type_name.removeprefix("List")
        if element_type in _SCALAR_ATTRIBUTE_CTYPES:
            elements = (_SCALAR_ATTRIBUTE_CTYPES[element_type] * len(value))(*value)
        else:
            elements = (_WordPair * len(value))(*(self._encode_attribute(element_type, row) for row in value))
        return _WordPair(len(value), self._retain_buffer(elements))

    @host_call("node_type")
    def get_operator_name(self) -> int:
        return self._store_string(self._definition.name)

    @host_call("attribute_count")
    def count_attributes(self) -> int:
        return len(self._attributes)

    @host_call("attribute")
    def get_attribute(self, index: int) -> int:
        return ctypes.addressof(self._attributes[index]) if 0 <= index < len(self._attributes) else 0

    @host_call("tensor_count")
    def count_tensors(self, direction: int) -> int:
        return len(self._flat_tensors[direction])

    @host_call("parameter_count")
    def count_parameters(self, direction: int) -> int:
        return len(self._tensor_lists[direction])

    @host_call("tensor")
    def get_tensor(self, direction: int, parameter_index: int, index: int) -> int:
        """Return tensor `index` of one parameter, or of all parameters together if `parameter_index` is negative."""
        tensor_lists = self._tensor_lists[direction]
        if parameter_index >= len(tensor_lists):
            return 0
        tensors = self._flat_tensors[direction] if parameter_index < 0 else tensor_lists[parameter_index]
        return ctypes.addressof(tensors[index]) if 0 <= index < len(tensors) else 0

    @host_call("instances")
    def get_instance_info(self, direction: int, parameter_index: int) -> int:
        """Return the AnchorInstanceInfo of a parameter: the index of its first tensor, and its tensor count."""
        counts = [len(tensors) for tensors in self._tensor_lists[direction]]
        if not 0 <= parameter_index < len(counts):
            return 0
        return self._retain_buffer(_WordPair(sum(counts[:parameter_index]), counts[parameter_index]))

    @host_call("range")
    def get_shape_range(self, direction: int, parameter_index: int, index: int) -> int:
        """Return the ShapeRange of the tensor that `get_tensor` selects. Both bounds start as copies of the tensor."""
        if not (address := self.get_tensor(direction, parameter_index, index)):
            return 0
        if address not in self.shape_ranges:
            tensor = NativeTensor.from_address(address)
            minimum = self._retain_buffer(NativeTensor.from_buffer_copy(tensor))
            maximum = self._retain_buffer(NativeTensor.from_buffer_copy(tensor))
            self.shape_ranges[address] = _WordPair(minimum, maximum)
        return ctypes.addressof(self.shape_ranges[address])

    @host_call("describe_tensors")
    def describe_tensors(self) -> int:
        """Return a log text with the type and shape of each input and output."""
        descriptions = (
            f"{DataType(tensor.dtype)} {list(read_native_shape(tensor.storage))}"
            for tensors in self._flat_tensors
            for tensor in tensors
        )
        return self._store_string(", ".join(descriptions))

    @host_call("describe_tiling_data")
    def describe_tiling_data(self) -> int:
        """Return a log text with the tiling data in hexadecimal."""
        data = ctypes.string_at(self.tiling.data, min(self.tiling.size, self.tiling.capacity))
        return self._store_string(data.hex(" ", -4))

    @host_call("choices")
    def get_tiling_address(self) -> int:
        return ctypes.addressof(self.tiling)
