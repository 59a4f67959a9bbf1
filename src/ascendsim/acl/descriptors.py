"""The tensors, scalars, arrays and lists of the aclnn interface."""

import ctypes
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ascendsim.acl.constants import DataType
from ascendsim.acl.declarations import META_HEADER, acl_function, to_unsigned, write_result
from ascendsim.acl.session import AclError, Session
from ascendsim.findings import FindingKind
from ascendsim.ops.core import types
from ascendsim.ops.core.status import Status
from ascendsim.ops.core.tensors import Shape, get_contiguous_strides
from ascendsim.ops.core.types import Type
from ascendsim.runtime.kernel_output import LIBC

aclnn_function = partial(acl_function, header=META_HEADER)

_IRREGULAR_ACL_NAMES = {types.F32: "FLOAT", types.F64: "DOUBLE", types.BF16: "BF16"}
DTYPE_BY_CODE: dict[int, Type] = {
    DataType[_IRREGULAR_ACL_NAMES.get(dtype, dtype.name.upper())]: dtype for dtype in types.ALL
}
CODE_BY_DTYPE = {dtype: code for code, dtype in DTYPE_BY_CODE.items()}
# For each array type, the C type of its items and the type that they are read as. The items of a list are handles.
ARRAY_ITEM_TYPES = {
    "IntArray": ("int64_t", types.I64),
    "FloatArray": ("float", types.F32),
    "BoolArray": ("bool", types.BOOL),
    "TensorList": ("aclTensor* const", types.I64),
    "ScalarList": ("aclScalar* const", types.I64),
}
_LIST_TYPE_NAMES = ("TensorList", "ScalarList")
MAX_ITEM_COUNT = 1 << 20  # a larger count is taken to be uninitialized
_TENSOR_PARAMETERS = (
    "const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType, const int64_t* stride, int64_t offset, "
    "aclFormat format, const int64_t* storageDims, uint64_t storageDimsNum, void* tensorData"
)


@dataclass(eq=False)
class TensorDescriptor:
    """An aclTensor. The op_api headers access its fields by name."""

    shape: Shape
    dtype: int  # an aclDataType
    strides: Shape  # in elements
    offset: int  # in elements
    format: int
    storage: Shape
    data: int  # the device address
    site: int  # of the call that described the tensor


@dataclass(eq=False)
class ScalarDescriptor:
    """An aclScalar."""

    dtype: int  # an aclDataType
    value: Any  # None for a type that no operator supports


@dataclass(eq=False)
class ArrayDescriptor:
    """An aclIntArray, an aclTensorList or another array."""

    type_name: str  # a key of ARRAY_ITEM_TYPES
    items: tuple[Any, ...]


def _check_not_null(session: Session, pointer: int, name: str) -> None:
    if not pointer:
        raise AclError(Status.ERR_PARAM_NULLPTR, f"{session.call_name}: `{name}` is null")


def get_descriptor[T](session: Session, handle: int, descriptor_type: type[T], name: str) -> T:
    """Return the live object of `descriptor_type` for `handle`, which is the argument `name`, or reject the call."""
    _check_not_null(session, handle, name)
    if isinstance(descriptor := session.handles.get(handle), descriptor_type):
        return descriptor
    message = f"{session.call_name}: `{name}` has been destroyed, or was never created"
    raise session.reject_call(
        Status.ERR_PARAM_INVALID, FindingKind.API_MISUSE, "invalid-handle", message, parameter=name
    )


def write_output(session: Session, pointer: int, value: int, name: str, c_type: Any = ctypes.c_int64) -> None:
    """Store `value` as a `c_type` at `pointer`, which is the output parameter `name`."""
    _check_not_null(session, pointer, name)
    write_result(pointer, value, c_type)


def _read_array(session: Session, pointer: int, count: int, name: str, dtype: Type = types.I64) -> tuple[Any, ...]:
    """Return the `count` items at `pointer`, which is the argument `name`."""
    if count == 0:
        return ()
    if not pointer:
        raise AclError(Status.ERR_PARAM_NULLPTR, f"{session.call_name}: `{name}` is null, but its length is {count}")
    if not 0 < count <= MAX_ITEM_COUNT:
        message = f"the length of `{name}` must be at most {MAX_ITEM_COUNT}, got {to_unsigned(count)}"
        raise AclError(Status.ERR_PARAM_INVALID, f"{session.call_name}: {message}")
    return tuple(np.frombuffer(ctypes.string_at(pointer, count * dtype.itemsize), dtype).tolist())


def _read_tensor_descriptor(session: Session, *words: int) -> TensorDescriptor:
    """Return the tensor that `words`, the arguments for _TENSOR_PARAMETERS, describe."""
    view_dims, rank, dtype_code, stride_pointer, offset, format_code, storage_dims, storage_rank, address = words
    shape = _read_array(session, view_dims, rank, "viewDims")
    storage_shape = _read_array(session, storage_dims, storage_rank, "storageDims")
    strides = _read_array(session, stride_pointer, rank, "stride") if stride_pointer else get_contiguous_strides(shape)
    return TensorDescriptor(shape, dtype_code, strides, offset, format_code, storage_shape, address, session.call_site)


def _get_tensor(session: Session, handle: int) -> TensorDescriptor:
    return get_descriptor(session, handle, TensorDescriptor, "tensor")


@aclnn_function(f"aclTensor* aclCreateTensor({_TENSOR_PARAMETERS})")
def _create_tensor(session: Session, *words: int) -> int:
    return session.create_handle(_read_tensor_descriptor(session, *words))


@aclnn_function(f"aclInitTensor(aclTensor* tensor, {_TENSOR_PARAMETERS})")
def _initialize_tensor(session: Session, handle: int, *words: int) -> None:
    """Overwrite a tensor in place, because executors may refer to it."""
    vars(_get_tensor(session, handle)).update(vars(_read_tensor_descriptor(session, *words)))


@aclnn_function("aclScalar* aclCreateScalar(void* value, aclDataType dataType)")
def _create_scalar(session: Session, pointer: int, dtype_code: int) -> int:
    (value,) = _read_array(session, pointer, 1, "value", DTYPE_BY_CODE.get(dtype_code, types.U8))
    return session.create_handle(ScalarDescriptor(dtype_code, value if dtype_code in DTYPE_BY_CODE else None))


def _create_array(session: Session, pointer: int, count: int, *, type_name: str) -> int:
    _, item_dtype = ARRAY_ITEM_TYPES[type_name]
    return session.create_handle(ArrayDescriptor(type_name, _read_array(session, pointer, count, "value", item_dtype)))


for _type_name, (_item_type, _) in ARRAY_ITEM_TYPES.items():
    _prototype = f"acl{_type_name}* aclCreate{_type_name}(const {_item_type}* value, uint64_t size)"
    aclnn_function(_prototype, type_name=_type_name)(_create_array)


@aclnn_function(*(f"aclGet{name}Size(const acl{name}* array, uint64_t* size)" for name in ARRAY_ITEM_TYPES))
def _get_array_size(session: Session, handle: int, pointer: int) -> None:
    write_output(session, pointer, len(get_descriptor(session, handle, ArrayDescriptor, "array").items), "size")


@aclnn_function(*(f"aclDestroy{name}(const acl{name}* descriptor)" for name in ("Tensor", "Scalar", *ARRAY_ITEM_TYPES)))
def _destroy_descriptor(session: Session, handle: int) -> None:
    """Destroy a descriptor and, if it is a list, its members. A null handle is ignored."""
    if not handle:
        return
    descriptor = get_descriptor(session, handle, object, "descriptor")
    del session.handles[handle]
    if isinstance(descriptor, ArrayDescriptor) and descriptor.type_name in _LIST_TYPE_NAMES:
        for member_handle in descriptor.items:
            _destroy_descriptor(session, member_handle)


def _get_tensor_array(session: Session, handle: int, values_pointer: int, count_pointer: int, *, field: str) -> None:
    """Return a copy of the tuple `field`. The caller frees it with delete[], which calls the C library's free."""
    values = getattr(_get_tensor(session, handle), field)
    write_output(session, count_pointer, len(values), "count")
    malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", LIBC))
    address = malloc(ctypes.sizeof(ctypes.c_int64) * (len(values) + 1))  # never of size 0
    write_output(session, values_pointer, address, "values")
    (ctypes.c_int64 * len(values)).from_address(address)[:] = values


for _name, _field in (("ViewShape", "shape"), ("StorageShape", "storage"), ("ViewStrides", "strides")):
    _prototype = f"aclGet{_name}(const aclTensor* tensor, int64_t** values, uint64_t* count)"
    aclnn_function(_prototype, field=_field)(_get_tensor_array)


def _get_tensor_field(session: Session, handle: int, pointer: int, *, field: str, c_type: Any) -> None:
    write_output(session, pointer, getattr(_get_tensor(session, handle), field), "value", c_type)


for _name, _field, _cxx_type, _c_type in (
    ("ViewOffset", "offset", "int64_t", ctypes.c_int64),
    ("Format", "format", "aclFormat", ctypes.c_int32),
    ("DataType", "dtype", "aclDataType", ctypes.c_int32),
    ("RawTensorAddr", "data", "void*", ctypes.c_int64),
):
    _prototype = f"aclGet{_name}(const aclTensor* tensor, {_cxx_type}* value)"
    aclnn_function(_prototype, field=_field, c_type=_c_type)(_get_tensor_field)


@aclnn_function("aclSetRawTensorAddr(aclTensor* tensor, void* addr)")
def _set_tensor_address(session: Session, handle: int, address: int) -> None:
    _get_tensor(session, handle).data = address


@aclnn_function("aclnnInit(const char* configPath)", "aclnnFinalize()")
def _ignore_call(session: Session) -> None:
    """Do nothing: the operator library has no state outside its executors."""
