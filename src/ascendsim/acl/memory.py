"""The ACL functions that allocate, copy and fill memory."""

import ctypes
import os
from functools import partial
from typing import Any

from ascendsim.acl.constants import Status
from ascendsim.acl.declarations import acl_function, to_unsigned, write_result
from ascendsim.acl.session import AclError, Heap, RelatedSite, Session
from ascendsim.findings import FieldValue, FindingKind, Severity
from ascendsim.runtime import memory
from ascendsim.runtime.streams import MemoryAccess, StreamTask

UNKNOWN_SIZE = -1  # the value of ASCENDSIM_SIZE_OF if the size of the object cannot be determined
# This limits device memory too, because every allocation is filled with poison immediately.
HOST_MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _get_free_device_bytes(session: Session) -> int:
    return session.device.chip.hbm_bytes - session.device_heap.allocated_bytes


def _allocate_in_heap(session: Session, heap: Heap, pointer: int, size: int) -> None:
    """Allocate `size` bytes in `heap`, and store their address at `pointer`."""
    if size == 0 or not pointer:
        message = f"{session.call_name}: `size` must not be 0, and the output pointer must not be null"
        raise AclError(Status.ERROR_INVALID_PARAM, message)
    limiting_memory = "the host"
    free_bytes = HOST_MEMORY_BYTES - session.device_heap.allocated_bytes - session.host_heap.allocated_bytes
    if heap is session.device_heap and (free_device_bytes := _get_free_device_bytes(session)) < free_bytes:
        limiting_memory = "the chip"
        free_bytes = free_device_bytes
    try:
        if not 0 < size <= free_bytes:
            raise MemoryError
        region = memory.allocate_region(size)
    except MemoryError, OSError:
        message = f"cannot allocate {to_unsigned(size)} B: {limiting_memory} has at most {free_bytes} B free"
        raise AclError(Status.ERROR_RT_MEMORY_ALLOCATION, message) from None
    region.site = session.call_site
    heap.add_region(region)
    write_result(pointer, region.start)


@acl_function(
    "aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy)",
    "aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy)",
    "aclrtMallocCached(void** devPtr, size_t size, aclrtMemMallocPolicy policy)",
)
def _allocate_device_memory(session: Session, pointer: int, size: int) -> None:
    session.get_context()
    _allocate_in_heap(session, session.device_heap, pointer, size)


@acl_function("aclrtMallocHost(void** hostPtr, size_t size)")
def _allocate_host_memory(session: Session, pointer: int, size: int) -> None:
    _allocate_in_heap(session, session.host_heap, pointer, size)


def _check_not_null(session: Session, address: int) -> None:
    if not address:
        raise AclError(Status.ERROR_INVALID_PARAM, f"{session.call_name}: the address must not be null")


def free_allocation(session: Session, heap: Heap, address: int, allocator_name: str) -> None:
    """Free the allocation of `heap` that starts at `address`. `allocator_name` is the function that allocates there."""
    _check_not_null(session, address)
    region = heap.find_region(address)
    if region is None or region.start != address:
        is_double_free = address in heap.free_sites
        problem = "has already been freed" if is_double_free else f"was not returned by {allocator_name}"
        raise session.reject_call(
            Status.ERROR_RT_PARAM_INVALID,
            FindingKind.API_MISUSE,
            "invalid-free",
            f"{session.call_name}: the address {problem}",
            "free each allocation once.",
            RelatedSite(heap.free_sites.get(address, 0), "freed here"),
            is_double_free=is_double_free,
        )
    session.check_access_order(MemoryAccess(region, range(region.allocation.padded_size), True), None, is_free=True)
    heap.regions.remove(region)
    heap.free_sites[address] = session.call_site


@acl_function("aclrtFree(void* devPtr)")
def _free_device_memory(session: Session, address: int) -> None:
    free_allocation(session, session.device_heap, address, "aclrtMalloc")


@acl_function("aclrtFreeHost(void* hostPtr)")
def _free_host_memory(session: Session, address: int) -> None:
    free_allocation(session, session.host_heap, address, "aclrtMallocHost")


@acl_function("aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total)")
def _get_memory_info(session: Session, attribute: int, free_pointer: int, total_pointer: int) -> None:
    write_result(free_pointer, _get_free_device_bytes(session))
    write_result(total_pointer, session.device.chip.hbm_bytes)


def _check_not_freed(session: Session, address: int, access_type: str) -> None:
    if free_site := session.device_heap.free_sites.get(address) or session.host_heap.free_sites.get(address):
        raise session.reject_call(
            Status.ERROR_RT_PARAM_INVALID,
            FindingKind.API_MISUSE,
            "use-after-free",
            f"{session.call_name} {access_type}s memory that has been freed",
            "",
            RelatedSite(free_site, "freed here"),
            access_type=access_type,
        )


def _report_overrun(
    session: Session, region: memory.Region | None, offsets: range, allocation_bytes: int, access_type: str
) -> None:
    """Reject an access outside its allocation, or only warn if it ends in the padding of device memory."""
    message = (
        f"{session.call_name} {access_type}s bytes {offsets.start} to {offsets.stop} "
        f"of an allocation of {allocation_bytes} B"
    )
    hint = "check the size, which is in bytes."
    related = RelatedSite(region.site if region else 0, "allocated here")
    fields: dict[str, FieldValue] = {
        "access_type": access_type,
        "start_offset": offsets.start,
        "end_offset": offsets.stop,
        "allocation_bytes": allocation_bytes,
    }
    if region not in session.device_heap.regions or not 0 <= offsets.stop <= memory.get_padded_size(allocation_bytes):
        raise session.reject_call(
            Status.ERROR_RT_PARAM_INVALID,
            FindingKind.OUT_OF_BOUNDS,
            "allocation-overrun",
            message,
            hint,
            related,
            **fields,
        )
    if session.device.check:
        message += ", inside the allocator's padding"
        session.report_finding(
            FindingKind.OUT_OF_BOUNDS, "allocation-padding-access", message, hint, related, Severity.WARNING, **fields
        )


def _check_access(
    session: Session, address: int, size: int, *, is_write: bool, object_bytes: int = UNKNOWN_SIZE
) -> MemoryAccess | None:
    """Check the bounds of one operand of a copy or fill, and return the access.

    The result is None for pageable host memory, which is checked only if the caller knows its size `object_bytes`.
    """
    _check_not_null(session, address)
    access_type = "write" if is_write else "read"
    region = session.device_heap.find_region(address) or session.host_heap.find_region(address)
    if region:
        offset = address - region.start
        allocation_bytes = region.allocation.size
    else:
        _check_not_freed(session, address, access_type)
        offset = 0
        allocation_bytes = object_bytes
    offsets = range(offset, offset + size)
    if allocation_bytes != UNKNOWN_SIZE and not 0 <= size <= allocation_bytes - offset:
        _report_overrun(session, region, offsets, allocation_bytes, access_type)
    return MemoryAccess(region, offsets, is_write) if region else None


def _schedule_transfer(
    session: Session, stream_handle: int | None, *operands: MemoryAccess | None
) -> StreamTask | None:
    """Check a copy or fill for races, and return its task if it is asynchronous.

    It is synchronous if `stream_handle` is None, or if one of `operands` is None, which is pageable host memory.
    """
    accesses = [access for access in operands if access]
    if stream_handle is None:
        session.get_context()
        for access in accesses:
            session.check_access_order(access, None)
        return None
    stream = session.get_stream(stream_handle)
    task = session.enqueue_task(stream, session.call_name, accesses)
    if len(accesses) == len(operands):
        return task
    session.wait_for_streams(stream)
    return None


def _mark_initialized(session: Session, address: int, size: int) -> None:
    if region := session.device_heap.find_region(address):
        region.mark_initialized(address, size)


def _check_destination_size(session: Session, count: int, destination_bytes: int) -> None:
    if to_unsigned(count) > to_unsigned(destination_bytes):
        raise session.reject_call(
            Status.ERROR_INVALID_PARAM,
            FindingKind.OUT_OF_BOUNDS,
            "copy-exceeds-destination",
            f"{session.call_name}: `count` must be at most the destination size of {destination_bytes} B, got {count}",
            "check both sizes.",
            count=count,
            destination_bytes=destination_bytes,
        )


def _copy_bytes(session: Session, dst: int, src: int, count: int) -> None:
    """Copy `count` bytes, and warn if uninitialized device memory reaches the host."""
    ctypes.memmove(dst, src, count)
    _mark_initialized(session, dst, count)
    source = None if session.device_heap.find_region(dst) else session.device_heap.find_region(src)
    if not source or not (uninitialized_bytes := source.count_uninitialized_bytes(src, count)):
        return
    # Programs that work on hardware rely on zeros in the gaps of an output, as on a device that has just started.
    if uninitialized_bytes < count:
        source.count_uninitialized_bytes(src, count, dst)
    if session.device.check:
        session.report_finding(
            FindingKind.UNINITIALIZED,
            "uninitialized-host-copy",
            f"{session.call_name} copies {count} B to the host, of which {uninitialized_bytes} B are uninitialized",
            "a device returns the previous contents; clear the output with aclrtMemset, or copy fewer bytes.",
            RelatedSite(source.site, "allocated here"),
            Severity.WARNING,
            count=count,
            uninitialized_bytes=uninitialized_bytes,
        )


def _deliver_to_host(region: memory.Region, address: int, data: Any) -> None:
    """Complete an asynchronous copy. The reference to `region` keeps the memory at `address` mapped until then."""
    ctypes.memmove(address, data, len(data))


_COPY_PARAMETERS = "void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind"


@acl_function(
    f"aclrtMemcpy({_COPY_PARAMETERS})",
    f"aclrtMemcpyAsync({_COPY_PARAMETERS}, aclrtStream stream)",
    implicit_arguments=("ASCENDSIM_SIZE_OF(dst)", "ASCENDSIM_SIZE_OF(src)"),
)
def _copy_memory(
    session: Session,
    dst_object_bytes: int,
    src_object_bytes: int,
    dst: int,
    dest_max: int,
    src: int,
    count: int,
    copy_kind: int,
    stream_handle: int | None = None,
) -> None:
    """Copy `count` bytes. The addresses determine the direction, and `copy_kind` is ignored.

    An asynchronous copy into memory from aclrtMallocHost becomes visible only when the host waits for it.
    """
    _check_destination_size(session, count, dest_max)
    if count == 0:
        return
    write = _check_access(session, dst, count, is_write=True, object_bytes=dst_object_bytes)
    read = _check_access(session, src, count, is_write=False, object_bytes=src_object_bytes)
    task = _schedule_transfer(session, stream_handle, write, read)
    if task and session.host_heap.find_region(src):
        session.timeline.run_completion_callbacks(
            task.stream.vector_clock
        )  # the source may be the result of an earlier copy
    if task and (region := session.host_heap.find_region(dst)):
        data = ctypes.create_string_buffer(count)
        _copy_bytes(session, ctypes.addressof(data), src, count)
        session.timeline.add_completion_callback(task, partial(_deliver_to_host, region, dst, data))
    else:
        _copy_bytes(session, dst, src, count)


@acl_function(
    "aclrtMemcpy2d(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height, "
    "aclrtMemcpyKind kind)"
)
def _copy_rows(session: Session, dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, height: int) -> None:
    if not 0 < width <= min(dst_pitch, src_pitch) or height <= 0:
        message = (
            "aclrtMemcpy2d: `height` must be positive and `width` from 1 to the smaller pitch, "
            f"got height={height}, width={width}, dpitch={dst_pitch}, spitch={src_pitch}"
        )
        raise AclError(Status.ERROR_INVALID_PARAM, message)
    write = _check_access(session, dst, (height - 1) * dst_pitch + width, is_write=True)
    read = _check_access(session, src, (height - 1) * src_pitch + width, is_write=False)
    _schedule_transfer(session, None, write, read)
    for row in range(height):
        ctypes.memmove(dst + row * dst_pitch, src + row * src_pitch, width)
        _mark_initialized(session, dst + row * dst_pitch, width)


_FILL_PARAMETERS = "void* devPtr, size_t maxCount, int32_t value, size_t count"


@acl_function(f"aclrtMemset({_FILL_PARAMETERS})", f"aclrtMemsetAsync({_FILL_PARAMETERS}, aclrtStream stream)")
def _fill_memory(
    session: Session, address: int, max_count: int, value: int, count: int, stream_handle: int | None = None
) -> None:
    _check_destination_size(session, count, max_count)
    _schedule_transfer(session, stream_handle, _check_access(session, address, count, is_write=True))
    ctypes.memset(address, value & 0xFF, count)
    _mark_initialized(session, address, count)
