"""The host state of a running program: its contexts, streams, memory and launches."""

import bisect
import ctypes
import itertools
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ascendsim.acl.constants import Status
from ascendsim.findings import FieldValue, Finding, FindingKind, Location, Severity
from ascendsim.loader.library import CapturedKernel, Library
from ascendsim.runtime import launch, memory
from ascendsim.runtime.device import Device
from ascendsim.runtime.kernel import LaunchResult, create_locations
from ascendsim.runtime.kernel_output import LIBC
from ascendsim.runtime.simulator import get_simulator
from ascendsim.runtime.streams import DeviceStream, MemoryAccess, StreamTask, StreamTimeline

# Handles look like aligned pointers, and are never reused.
_FIRST_HANDLE = 0xAC1000
_HANDLE_STRIDE = 16
_HOST_RACE_HINT = "call aclrtSynchronizeStream first: copies and frees do not wait for any stream."
_STREAM_RACE_HINT = "order the streams with aclrtRecordEvent and aclrtStreamWaitEvent, or use one stream."


class SessionObserver(Protocol):
    """Receives the findings and launches of a session."""

    def report_finding(self, finding: Finding, /) -> None: ...
    def report_launch_start(self, kernel_name: str, /) -> None: ...
    def report_launch_result(self, result: LaunchResult, /) -> None: ...


class AclError(Exception):
    """Ends an ACL call with `status`, and leaves `message` for aclGetRecentErrMsg."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message


class RelatedSite(NamedTuple):
    """A second source location of a finding. It is omitted if `site` is 0."""

    site: int
    note: str


@dataclass(eq=False)
class Context:
    """An aclrtContext."""

    default_stream: DeviceStream = field(default_factory=DeviceStream)
    streams: list[DeviceStream] = field(default_factory=list)


class ThreadState:
    """What ACL keeps for each host thread."""

    def __init__(self) -> None:
        self.context_handle = 0
        self.error_messages: list[str] = []  # the most recent first
        self.last_status: int = Status.SUCCESS
        self.message_buffer: Any = None  # keeps the last result of aclGetRecentErrMsg alive


class Heap:
    """The live allocations of one memory, sorted by address."""

    def __init__(self) -> None:
        self.regions: list[memory.Region] = []
        self.free_sites: dict[int, int] = {}  # by the address of a freed allocation

    @property
    def allocated_bytes(self) -> int:
        """The total size of the allocations, with their padding."""
        return sum(region.allocation.padded_size for region in self.regions)

    def add_region(self, region: memory.Region) -> None:
        self.free_sites.pop(region.start, None)
        bisect.insort(self.regions, region, key=lambda other: other.start)

    def find_region(self, address: int) -> memory.Region | None:
        """Return the allocation that contains `address`, or None."""
        index = bisect.bisect_right(self.regions, address, key=lambda region: region.start)
        return self.regions[index - 1] if index and self.regions[index - 1].contains_address(address) else None


class Session:
    """The state of one program. A call holds `lock` from its start to its end."""

    def __init__(self, library: Library, device: Device, observer: SessionObserver) -> None:
        self.library = library
        self.device = device
        self.observer = observer
        self.lock = threading.RLock()
        self.call_name = ""  # of the call in progress
        self.call_site = 0
        self.timeline = StreamTimeline()
        self.device_heap = Heap()
        self.host_heap = Heap()  # from aclrtMallocHost
        self.handles: dict[int, Any] = {}
        self.is_initialized = False
        self.is_finalized = False
        self.device_reference_count = 0
        self.default_context_handle = 0
        self.graph_by_stream: dict[int, Any] = {}  # by the handle of each stream that is being captured
        self.kernel_mode = 0  # the last argument of SetKernelMode
        self._thread_states: defaultdict[int, ThreadState] = defaultdict(ThreadState)
        self._handle_counter = itertools.count(_FIRST_HANDLE, _HANDLE_STRIDE)
        self._c_strings: dict[str, Any] = {}
        self._printed_messages: set[str] = set()

    @property
    def thread_state(self) -> ThreadState:
        """The state of the calling thread.

        A `threading.local` would not work: Python discards its state for a C++ thread whenever a callback returns.
        """
        return self._thread_states[threading.get_native_id()]

    def intern_c_string(self, value: str) -> int:
        """Return the address of `value` as a C string that lives as long as the session."""
        return ctypes.addressof(self._c_strings.setdefault(value, ctypes.create_string_buffer(value.encode())))

    # Diagnostics

    def get_locations(self, related: RelatedSite | None = None) -> tuple[Location, ...]:
        """Return the source locations of the call in progress, and then those of `related`."""
        sites = [RelatedSite(self.call_site, "")]
        if related and related.site:
            sites.append(related)
        frames = self.library.locate_sites(site for site, _ in sites)
        return tuple(location for site, note in sites for location in create_locations(frames[site], note))

    def report_finding(
        self,
        kind: FindingKind,
        identifier: str,
        message: str,
        hint: str = "",
        related: RelatedSite | None = None,
        severity: Severity = Severity.ERROR,
        /,
        **fields: FieldValue,
    ) -> None:
        """Report a finding at the call in progress. Its field `call` defaults to the name of that call."""
        source_locations = self.get_locations(related)
        fields = {"call": self.call_name, **fields}
        self.observer.report_finding(
            Finding(kind, severity, message, hint, source_locations, identifier=identifier, fields=fields)
        )

    def reject_call(
        self,
        status: int,
        kind: FindingKind,
        identifier: str,
        message: str,
        hint: str = "",
        related: RelatedSite | None = None,
        /,
        **fields: FieldValue,
    ) -> AclError:
        """Return the error to raise for `status`. If checks are on, also report it, as few programs test the status."""
        if self.device.check:
            self.report_finding(kind, identifier, message, hint, related, **fields)
        return AclError(status, message)

    def print_once(self, message: str) -> None:
        """Print `message`, which is not a finding, to standard error, unless it was printed before."""
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            LIBC.fflush(None)
            # A single write does not interleave with the supervisor's output.
            print(f"ascendsim: {message}\n", end="", file=sys.stderr, flush=True)

    # Handles

    def create_handle(self, value: Any) -> int:
        handle = next(self._handle_counter)
        self.handles[handle] = value
        return handle

    def get_object[T](self, handle: int, object_type: type[T]) -> T:
        """Return the live object of `object_type` that `handle` refers to, or reject the call."""
        if isinstance(value := self.handles.get(handle), object_type):
            return value
        type_name = object_type.__name__.lower()
        message = f"{self.call_name}: the {type_name} has been destroyed, or was never created"
        raise self.reject_call(
            Status.ERROR_RT_INVALID_HANDLE, FindingKind.API_MISUSE, "invalid-handle", message, handle_type=type_name
        )

    def get_context(self) -> Context:
        """Return the current context of the calling thread, or reject the call."""
        if isinstance(context := self.handles.get(self.thread_state.context_handle), Context):
            return context
        status = Status.ERROR_RT_CONTEXT_NULL
        message = f"{self.call_name} is called on a thread that has no current context ({status})"
        hint = "call aclrtSetDevice or aclrtSetCurrentContext on each thread that uses the device."
        raise self.reject_call(status, FindingKind.API_MISUSE, "no-current-context", message, hint, status=status.value)

    def get_stream(self, handle: int) -> DeviceStream:
        """Return the stream for `handle`. A null handle is the default stream of the current context."""
        context = self.get_context()
        return self.get_object(handle, DeviceStream) if handle else context.default_stream

    # Ordering

    def wait_for_streams(self, *streams: DeviceStream) -> None:
        for stream in streams:
            self.timeline.synchronize_host(stream.vector_clock)

    def wait_for_context(self, context: Context) -> None:
        self.wait_for_streams(context.default_stream, *context.streams)

    def check_access_order(self, access: MemoryAccess, stream: DeviceStream | None, is_free: bool = False) -> None:
        """Report each unfinished task that races with `access`. `stream` is None for an access by the host."""
        if not self.device.check:
            return
        for task, previous_access in self.timeline.find_conflicts(access, stream):
            access_type = "write" if access.is_write else "read"
            if is_free:
                access_type = "free"
            activity = "writing" if previous_access.is_write else "reading"
            message = f"{self.call_name} {access_type}s memory that {task.name} may still be {activity}"
            fields = {
                "access_type": access_type,
                "previous_call": task.name,
                "previous_access_type": "write" if previous_access.is_write else "read",
            }
            if stream:
                # Only the bounds of a kernel's accesses are recorded, and the two may be interleaved without overlap.
                message += " on another stream"
                related = RelatedSite(task.site, "queued here")
                self.report_finding(
                    FindingKind.RACE,
                    "cross-stream-race",
                    message,
                    _STREAM_RACE_HINT,
                    related,
                    Severity.WARNING,
                    **fields,
                )
            else:
                related = RelatedSite(task.site, "queued here, and not synchronized")
                self.report_finding(FindingKind.RACE, "host-stream-race", message, _HOST_RACE_HINT, related, **fields)

    def enqueue_task(self, stream: DeviceStream, name: str, accesses: list[MemoryAccess]) -> StreamTask:
        """Check `accesses` for races, and record them as the next task of `stream`."""
        for access in accesses:
            self.check_access_order(access, stream)
        return self.timeline.enqueue_task(stream, name, self.call_site, accesses)

    # Launches

    def name_regions(self, pointers: dict[str, int]) -> None:
        """Name each device allocation, for findings, after the parameter in `pointers` that points into it."""
        for region in self.device_heap.regions:
            region.name = f"an allocation of {region.allocation.size} B"
        for name, pointer in pointers.items():
            if argument_region := self.device_heap.find_region(pointer):
                argument_region.name = f"`{name}`"

    def launch_kernel(self, kernel_address: int, block_count: int, stream: DeviceStream) -> None:
        """Launch the CapturedKernel at `kernel_address` on `stream`."""
        if not 1 <= block_count <= launch.MAX_BLOCK_COUNT:
            message = f"{self.call_name} must have from 1 to {launch.MAX_BLOCK_COUNT} blocks, got {block_count}"
            fields = {"block_count": block_count, "max_block_count": launch.MAX_BLOCK_COUNT}
            self.report_finding(FindingKind.BAD_PARAMETER, "invalid-block-count", message, **fields)
            return
        captured = CapturedKernel.from_address(kernel_address)
        self.name_regions(dict(zip(captured.parameters.decode().split(","), captured.pointers, strict=False)))
        kernel = self.library.create_kernel(captured)
        regions = self.device_heap.regions
        self.run_launch(stream, kernel.name, lambda: get_simulator().launch(kernel, block_count, regions, self.device))

    def run_launch(self, stream: DeviceStream, name: str, execute_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Call `execute_launch` now, and record its memory accesses as an unfinished task `name` of `stream`."""
        self.observer.report_launch_start(name)
        result = execute_launch()
        self.observer.report_launch_result(result)
        stream.failed |= result.aborted
        accesses = [
            MemoryAccess(region, offsets, is_write)
            for region, read_offsets, written_offsets in result.footprints
            for offsets, is_write in ((read_offsets, False), (written_offsets, True))
            if offsets
        ]
        self.enqueue_task(stream, name, accesses)
        return result
