"""CANN's CPU debugging interface, which tikicpulib.h declares. It needs no device, context or stream."""

import ctypes
import mmap
from enum import IntEnum

from ascendsim.acl.declarations import internal_function, to_unsigned
from ascendsim.acl.memory import free_allocation
from ascendsim.acl.session import Session
from ascendsim.findings import FindingKind
from ascendsim.loader.library import CapturedKernel
from ascendsim.runtime import memory
from ascendsim.runtime.kernel import CUBE_ONLY, VECTOR_ONLY
from ascendsim.runtime.streams import DeviceStream

_tiling_key = ctypes.c_uint64()


class KernelMode(IntEnum):
    """The argument of SetKernelMode."""

    MIX = 0
    AIC = 1
    AIV = 2


@internal_function("void* GmAlloc(size_t size)")
def _allocate_global_memory(session: Session, size: int) -> int:
    """Allocate `size` bytes of zeros, which tests rely on. They count as initialized, as host writes are not seen."""
    capacity = session.device.chip.hbm_bytes
    if not 0 <= size <= capacity:
        size = to_unsigned(size)
        message = f"GmAlloc: `size` must be at most the chip's {capacity} B, got {size}"
        session.report_finding(
            FindingKind.CAPACITY, "out-of-device-memory", message, requested_bytes=size, capacity_bytes=capacity
        )
        return 0
    pages = memory.map_zero_pages(memory.get_padded_size(size) + mmap.PAGESIZE)
    region = memory.map_host_memory(ctypes.addressof(pages), size, True, "", pages)
    region.site = session.call_site
    session.device_heap.add_region(region)
    return region.start


@internal_function("void GmFree(void* pointer)")
def _free_global_memory(session: Session, address: int) -> None:
    free_allocation(session, session.device_heap, address, "GmAlloc")


@internal_function("void SetKernelMode(KernelMode mode)")
def _set_kernel_mode(session: Session, mode: int) -> None:
    session.kernel_mode = mode


@internal_function("uint64_t* TilingKeyAddress()")
def _get_tiling_key_address(session: Session) -> int:
    return ctypes.addressof(_tiling_key)


@internal_function("void ICPU_RUN_KF(Captured* kernel, int64_t blocks)")
def _run_kernel(session: Session, kernel_address: int, block_count: int) -> None:
    """Run a kernel on the cores that it has on a chip. The kernel mode only selects one side of a mixed kernel."""
    captured = CapturedKernel.from_address(kernel_address)
    if not captured.name:
        message = "the function of ICPU_RUN_KF is not a kernel, and calls no kernel"
        session.report_finding(FindingKind.API_MISUSE, "not-a-kernel", message, "declare the function __global__.")
        return
    if captured.cubes and captured.vectors and session.kernel_mode != KernelMode.MIX:
        captured.cubes, captured.vectors = CUBE_ONLY if session.kernel_mode == KernelMode.AIC else VECTOR_ONLY
    stream = DeviceStream()
    session.launch_kernel(kernel_address, block_count, stream)
    session.wait_for_streams(stream)
