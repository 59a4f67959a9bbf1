"""The ACL functions for streams and events."""

import ctypes
import time
from dataclasses import dataclass, field

from ascendsim.acl.constants import Status
from ascendsim.acl.declarations import acl_function, write_result
from ascendsim.acl.session import AclError, Context, Session
from ascendsim.runtime.streams import DeviceStream, StreamClock


@dataclass(eq=False)
class Event:
    """An aclrtEvent."""

    vector_clock: StreamClock = field(default_factory=dict)  # of the stream, when the event was recorded
    record_time_s: float | None = None  # by the host's clock


@acl_function(
    "aclrtCreateStream(aclrtStream* stream)",
    "aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t flag)",
)
def _create_stream(session: Session, pointer: int) -> None:
    stream = DeviceStream()
    session.get_context().streams.append(stream)
    write_result(pointer, session.create_handle(stream))


@acl_function("aclrtDestroyStream(aclrtStream stream)", "aclrtDestroyStreamForce(aclrtStream stream)")
def _destroy_stream(session: Session, handle: int) -> None:
    if not handle:
        raise AclError(Status.ERROR_INVALID_PARAM, "`stream` must not be null")
    session.wait_for_streams(session.get_object(handle, DeviceStream))
    del session.handles[handle]


def _synchronize_streams(session: Session, *streams: DeviceStream) -> None:
    """Wait for `streams`, and fail if one of their kernels was aborted since the last synchronization."""
    session.wait_for_streams(*streams)
    if any(stream.failed for stream in streams):
        for stream in streams:
            stream.failed = False
        raise AclError(Status.ERROR_RT_VECTOR_CORE_EXCEPTION, "a kernel stopped at a fault; see the findings")


@acl_function(
    "aclrtSynchronizeStream(aclrtStream stream)",
    "aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout)",
)
def _synchronize_stream(session: Session, handle: int) -> None:
    _synchronize_streams(session, session.get_stream(handle))


@acl_function("aclrtSynchronizeDevice()", "aclrtSynchronizeDeviceWithTimeout(int32_t timeout)")
def _synchronize_device(session: Session) -> None:
    session.get_context()
    contexts = [value for value in session.handles.values() if isinstance(value, Context)]
    streams = [stream for context in contexts for stream in (context.default_stream, *context.streams)]
    _synchronize_streams(session, *streams)


@acl_function(
    "aclrtCreateEvent(aclrtEvent* event)",
    "aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag)",
    "aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag)",
)
def _create_event(session: Session, pointer: int) -> None:
    session.get_context()
    write_result(pointer, session.create_handle(Event()))


@acl_function("aclrtDestroyEvent(aclrtEvent event)")
def _destroy_event(session: Session, handle: int) -> None:
    session.get_object(handle, Event)
    del session.handles[handle]


@acl_function("aclrtRecordEvent(aclrtEvent event, aclrtStream stream)")
def _record_event(session: Session, event_handle: int, stream_handle: int) -> None:
    event = session.get_object(event_handle, Event)
    event.vector_clock = dict(session.get_stream(stream_handle).vector_clock)
    event.record_time_s = time.perf_counter()


@acl_function("aclrtResetEvent(aclrtEvent event, aclrtStream stream)")
def _reset_event(session: Session, handle: int) -> None:
    session.get_object(handle, Event).vector_clock = {}


@acl_function("aclrtSynchronizeEvent(aclrtEvent event)")
def _synchronize_event(session: Session, handle: int) -> None:
    session.timeline.synchronize_host(session.get_object(handle, Event).vector_clock)


@acl_function("aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)")
def _wait_for_event(session: Session, stream_handle: int, event_handle: int) -> None:
    stream = session.get_stream(stream_handle)
    session.timeline.add_stream_dependency(stream, session.get_object(event_handle, Event).vector_clock)


@acl_function("aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end)")
def _get_elapsed_time(session: Session, pointer: int, start_handle: int, end_handle: int) -> None:
    """Store the time that the simulation took on the host, which is not a prediction for the chip."""
    start_s = session.get_object(start_handle, Event).record_time_s
    end_s = session.get_object(end_handle, Event).record_time_s
    if start_s is None or end_s is None:
        raise AclError(Status.ERROR_RT_PARAM_INVALID, "`start` and `end` must both have been recorded")
    write_result(pointer, 1000 * (end_s - start_s), ctypes.c_float)
