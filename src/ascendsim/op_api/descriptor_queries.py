"""The queries about descriptors, data types and shapes that the opdev/ headers make for a hand-written op_api."""

import ctypes
import functools
import math
import os
import struct
from typing import Any

import ml_dtypes
import numpy as np

from ascendsim.acl.declarations import internal_function
from ascendsim.acl.descriptors import (
    ARRAY_ITEM_TYPES,
    CODE_BY_DTYPE,
    DTYPE_BY_CODE,
    ArrayDescriptor,
    ScalarDescriptor,
    TensorDescriptor,
    get_descriptor,
)
from ascendsim.acl.session import Session
from ascendsim.host_api.datatypes import FORMAT_NAMES, DataType, is_plain_format
from ascendsim.host_api.exported_functions import Shape
from ascendsim.op_api import executors
from ascendsim.ops.core import types
from ascendsim.ops.core.status import Error
from ascendsim.ops.core.tensors import Tensor, get_contiguous_strides
from ascendsim.projects.host_code.contexts import make_native_shape, read_native_shape
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import InputError

# opdev/common_types.h reads and writes the attributes of a TensorDescriptor by name. The keys here are optional
# attributes: until an op_api sets one, it has the value of the attribute that it maps to.
_DEFAULT_FIELDS = {"view_format": "format", "original_format": "format", "original_shape": "shape"}
_SHAPE_FIELDS = ("shape", "storage", "strides", "original_shape")  # passed as pointers to an op::Shape


def get_tensor_descriptor(session: Session, handle: int) -> TensorDescriptor:
    """Return the tensor `handle`. An invalid handle raises InputError, since the C++ caller cannot return a status."""
    tensor = session.handles.get(handle)
    if not isinstance(tensor, TensorDescriptor):
        locations = session.get_locations()
        prefix = f"{locations[0].label}: " if locations else ""
        raise InputError(f"{prefix}the op_api uses a tensor that is null or has been destroyed")
    return tensor


def get_scalar_value(session: Session, handle: int) -> Any:
    scalar = session.handles.get(handle)
    if not isinstance(scalar, ScalarDescriptor) or scalar.value is None:
        raise InputError("the op_api reads a scalar that is null, destroyed, or of an unsupported data type")
    return scalar.value


def read_shape(address: int) -> tuple[int, ...]:
    """Return the sizes in the op::Shape at `address`."""
    return read_native_shape(Shape.from_address(address))


def decode_double(word: int) -> float:
    """Reinterpret the signed 64-bit `word` as a double."""
    return float(struct.unpack("d", struct.pack("q", word))[0])


@functools.cache
def _intern_bytes(data: bytes) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(data)


def _intern_value(value: Any) -> int:
    """Return the address of a copy of the NumPy or ctypes `value`. The copy is never freed."""
    data = value.tobytes() if isinstance(value, np.ndarray | np.generic) else bytes(value)
    return ctypes.addressof(_intern_bytes(data))


@internal_function("int64_t TensorGet(aclTensor* tensor, const char* field)")
def _get_tensor_field(session: Session, handle: int, field_address: int) -> int:
    tensor = get_tensor_descriptor(session, handle)
    field = read_c_string(field_address)
    if field == "data":
        return executors.get_storage_address(tensor)
    value = getattr(tensor, field if hasattr(tensor, field) else _DEFAULT_FIELDS[field])
    return _intern_value(make_native_shape(value)) if field in _SHAPE_FIELDS else int(value)


@internal_function("void TensorSet(aclTensor* tensor, const char* field, int64_t value)")
def _set_tensor_field(session: Session, handle: int, field_address: int, value: int) -> None:
    tensor = get_tensor_descriptor(session, handle)
    field = read_c_string(field_address)
    setattr(tensor, field, read_shape(value) if field in _SHAPE_FIELDS else value)
    if field == "shape":
        tensor.strides = get_contiguous_strides(tensor.shape)


@internal_function("bool IsContiguous(aclTensor* tensor)")
def _is_contiguous(session: Session, handle: int) -> bool:
    return not handle or executors.is_contiguous(get_tensor_descriptor(session, handle))


@internal_function("bool FitsStorage(aclTensor* tensor)")
def _fits_storage(session: Session, handle: int) -> bool:
    tensor = get_tensor_descriptor(session, handle)
    # With one-byte elements, the byte range is the range of element indexes.
    element_range = Tensor("", types.U8, tensor.shape, tensor.strides, tensor.offset).byte_range
    return element_range.stop <= math.prod(tensor.storage)


@internal_function("const char* DescriptorText(void* descriptor)")
def _format_descriptor(session: Session, handle: int) -> int:
    """Return the address of a string with the shape of a tensor, the value of a scalar, or the items of an array."""
    descriptor = get_descriptor(session, handle, object, "descriptor")
    if isinstance(descriptor, TensorDescriptor):
        return session.intern_c_string(str(list(descriptor.shape)))
    if isinstance(descriptor, ScalarDescriptor):
        return session.intern_c_string(str(descriptor.value))
    return session.intern_c_string(str(list(get_descriptor(session, handle, ArrayDescriptor, "descriptor").items)))


@internal_function("uint64_t ArrayLength(void* array)")
def _get_array_length(session: Session, handle: int) -> int:
    return len(get_descriptor(session, handle, ArrayDescriptor, "array").items)


@internal_function("void* ArrayItems(void* array)")
def _get_array_items(session: Session, handle: int) -> int:
    array = get_descriptor(session, handle, ArrayDescriptor, "array")
    return _intern_value(np.array(array.items, ARRAY_ITEM_TYPES[array.type_name][1]))


@internal_function("int64_t ScalarType(aclScalar* scalar)")
def _get_scalar_dtype(session: Session, handle: int) -> int:
    return get_descriptor(session, handle, ScalarDescriptor, "scalar").dtype


@internal_function("void* ScalarAs(aclScalar* scalar, int64_t type)")
def _convert_scalar(session: Session, handle: int, dtype_code: int) -> int:
    return _intern_value(types.convert_values(get_scalar_value(session, handle), DTYPE_BY_CODE[dtype_code]))


@internal_function("bool ScalarOverflows(aclScalar* scalar, int64_t type)")
def _is_scalar_out_of_range(session: Session, handle: int, dtype_code: int) -> bool:
    """Return whether the scalar overflows the data type. Infinity and NaN fit any floating-point type."""
    value = get_scalar_value(session, handle)
    dtype = DTYPE_BY_CODE[dtype_code]
    if dtype in types.INEXACT:
        max_value = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        return any(max_value < abs(part) < math.inf for part in (value.real, value.imag))
    if dtype == types.BOOL:
        return False
    limits = np.iinfo(dtype)
    return bool(value.imag) or not limits.min <= value.real <= limits.max


@internal_function("int64_t PromoteType(int64_t first, int64_t second)")
def _promote_dtypes(session: Session, first: int, second: int) -> int:
    try:
        return (
            first
            if first == second
            else CODE_BY_DTYPE[types.promote_types(DTYPE_BY_CODE[first], DTYPE_BY_CODE[second])]
        )
    except Error, KeyError:
        return DataType.UNDEFINED


@internal_function("bool CanCast(int64_t source, int64_t target)")
def _can_cast(session: Session, source: int, target: int) -> bool:
    return source == target or (
        source in DTYPE_BY_CODE
        and target in DTYPE_BY_CODE
        and types.can_cast(DTYPE_BY_CODE[source], DTYPE_BY_CODE[target])
    )


@internal_function("bool IsSeries(const char* name)")
def _is_series(session: Session, name_address: int) -> bool:
    return session.device.chip.series.name == read_c_string(name_address)


@internal_function("bool IsPrivateFormat(int64_t format)")
def _is_private_format(session: Session, format_code: int) -> bool:
    return 0 <= format_code < len(FORMAT_NAMES) and not is_plain_format(FORMAT_NAMES[format_code])


@internal_function("Shape* BroadcastShapes(Shape* first, Shape* second)")
def _broadcast_shapes(session: Session, first_address: int, second_address: int) -> int:
    """Return the address of the broadcast shape, or null if the shapes are incompatible."""
    try:
        return _intern_value(
            make_native_shape(np.broadcast_shapes(read_shape(first_address), read_shape(second_address)))
        )
    except ValueError:
        return 0


@internal_function("Shape* DenseStrides(Shape* shape)")
def _compute_contiguous_strides(session: Session, shape_address: int) -> int:
    return _intern_value(make_native_shape(get_contiguous_strides(read_shape(shape_address))))


@internal_function("void OpApiError(const char* file, int line, const char* message)")
def _log_error(session: Session, file_address: int, line: int, message_address: int) -> None:
    """Print the message of OP_LOGE, and record it for aclGetRecentErrMsg."""
    message = read_c_string(message_address)
    session.thread_state.error_messages.insert(0, message)
    session.print_once(f"{os.path.normpath(read_c_string(file_address))}:{line}: {message}")
