"""The ACL functions for initialization, devices, contexts and error messages."""

import ctypes
from typing import Any

from ascendsim.acl.constants import DATA_TYPE_BYTES, DeviceAttribute, RunMode, Status
from ascendsim.acl.declarations import acl_function, write_result
from ascendsim.acl.session import AclError, Context, Session


@acl_function("aclInit(const char* configPath)")
def _initialize_runtime(session: Session) -> None:
    if session.is_initialized:
        raise AclError(Status.ERROR_REPEAT_INITIALIZE, "aclInit has already been called")
    session.is_initialized = True
    session.is_finalized = False


@acl_function("aclFinalize()")
def _finalize_runtime(session: Session) -> None:
    if session.is_finalized:
        raise AclError(Status.ERROR_REPEAT_FINALIZE, "aclFinalize has already been called")
    session.is_initialized = False
    session.is_finalized = True


def _check_device_id(device_id: int) -> None:
    if device_id != 0:
        message = f"`deviceId` must be 0, because one device is simulated, got {device_id}"
        raise AclError(Status.ERROR_RT_INVALID_DEVICEID, message)


@acl_function("aclrtSetDevice(int32_t deviceId)")
def _set_device(session: Session, device_id: int) -> None:
    _check_device_id(device_id)
    if not session.default_context_handle:
        session.default_context_handle = session.create_handle(Context())
    session.device_reference_count += 1
    session.thread_state.context_handle = session.default_context_handle


def _release_device(session: Session, device_id: int, reference_count: int) -> None:
    """Drop `reference_count` references to the device. Dropping the last one destroys the default context."""
    _check_device_id(device_id)
    session.device_reference_count = max(session.device_reference_count - reference_count, 0)
    if session.default_context_handle:
        session.wait_for_context(session.handles[session.default_context_handle])
        if session.device_reference_count == 0:
            del session.handles[session.default_context_handle]
            session.default_context_handle = 0


@acl_function("aclrtResetDevice(int32_t deviceId)")
def _reset_device(session: Session, device_id: int) -> None:
    _release_device(session, device_id, 1)


@acl_function("aclrtResetDeviceForce(int32_t deviceId)")
def _force_device_reset(session: Session, device_id: int) -> None:
    _release_device(session, device_id, session.device_reference_count)


@acl_function("aclrtGetDevice(int32_t* deviceId)")
def _get_device(session: Session, pointer: int) -> None:
    """A missing context is not a finding here, because programs call this function to test for one."""
    if session.thread_state.context_handle not in session.handles:
        raise AclError(Status.ERROR_RT_CONTEXT_NULL, "no device is set on this thread")
    write_result(pointer, 0, ctypes.c_int32)


@acl_function("aclrtGetDeviceCount(uint32_t* count)")
def _get_device_count(session: Session, pointer: int) -> None:
    write_result(pointer, 1, ctypes.c_uint32)


@acl_function("aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t* value)")
def _get_device_info(session: Session, device_id: int, attribute: int, pointer: int) -> None:
    _check_device_id(device_id)
    chip = session.device.chip
    values: dict[int, int] = {
        DeviceAttribute["DEV_ATTR_AICORE_CORE_NUM"]: chip.cube_cores,
        DeviceAttribute["DEV_ATTR_CUBE_CORE_NUM"]: chip.cube_cores,
        DeviceAttribute["DEV_ATTR_VECTOR_CORE_NUM"]: chip.vector_cores,
        DeviceAttribute["DEV_ATTR_UBUF_PER_VECTOR_CORE"]: chip.ub_bytes,
        DeviceAttribute["DEV_ATTR_NPU_ARCH"]: chip.arch,
    }
    if attribute not in values:
        raise AclError(Status.ERROR_RT_PARAM_INVALID, f"the device attribute {attribute} is not modeled")
    write_result(pointer, values[attribute])


@acl_function("aclrtGetRunMode(aclrtRunMode* runMode)")
def _get_run_mode(session: Session, pointer: int) -> None:
    write_result(pointer, RunMode["HOST"], ctypes.c_int32)


@acl_function("const char* aclrtGetSocName()")
def _get_soc_name(session: Session) -> int:
    return session.intern_c_string(session.device.chip.name)


@acl_function("size_t aclDataTypeSize(aclDataType dataType)")
def _get_data_type_size(session: Session, dtype_code: Any) -> int:
    return DATA_TYPE_BYTES.get(dtype_code, 0)


@acl_function("const char* aclGetRecentErrMsg()")
def _take_error_messages(session: Session) -> int:
    """Return and clear the error messages of this thread. The result is null if there are none."""
    state = session.thread_state
    messages = state.error_messages
    state.error_messages = []
    state.message_buffer = ctypes.create_string_buffer("\n".join(messages).encode())
    return ctypes.addressof(state.message_buffer) if messages else 0


@acl_function("aclrtGetLastError(aclrtLastErrLevel level)")
def _take_last_status(session: Session) -> int:
    status = session.thread_state.last_status
    session.thread_state.last_status = Status.SUCCESS
    return status


@acl_function("aclrtPeekAtLastError(aclrtLastErrLevel level)")
def _get_last_status(session: Session) -> int:
    return session.thread_state.last_status


@acl_function("aclrtCreateContext(aclrtContext* context, int32_t deviceId)")
def _create_context(session: Session, pointer: int, device_id: int) -> None:
    _check_device_id(device_id)
    handle = session.create_handle(Context())
    write_result(pointer, handle)
    session.thread_state.context_handle = handle


@acl_function("aclrtDestroyContext(aclrtContext context)")
def _destroy_context(session: Session, handle: int) -> None:
    if handle == session.default_context_handle:
        raise AclError(Status.ERROR_INVALID_PARAM, "only aclrtResetDevice may destroy the default context")
    session.wait_for_context(session.get_object(handle, Context))
    del session.handles[handle]
    if session.thread_state.context_handle == handle:
        session.thread_state.context_handle = session.default_context_handle


@acl_function("aclrtSetCurrentContext(aclrtContext context)")
def _set_current_context(session: Session, handle: int) -> None:
    session.get_object(handle, Context)
    session.thread_state.context_handle = handle


@acl_function("aclrtGetCurrentContext(aclrtContext* context)")
def _get_current_context(session: Session, pointer: int) -> None:
    if session.thread_state.context_handle not in session.handles:
        raise AclError(Status.ERROR_RT_CONTEXT_NULL, "this thread has no current context")
    write_result(pointer, session.thread_state.context_handle)
