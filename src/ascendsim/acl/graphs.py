"""The ACL functions that capture the work of streams into a graph, and replay it any number of times."""

import ctypes
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ascendsim.acl.constants import Status
from ascendsim.acl.declarations import (
    ACL_FUNCTIONS,
    LAUNCH_ARGUMENTS,
    LAUNCH_CALL,
    acl_function,
    execute_call,
    write_result,
)
from ascendsim.acl.session import AclError, Session
from ascendsim.acl.streams import Event
from ascendsim.findings import FindingKind
from ascendsim.loader.library import CapturedKernel
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.runtime.streams import DeviceStream

_CAPTURABLE_CALLS = (LAUNCH_CALL, "aclrtMemcpyAsync", "aclrtMemsetAsync", "aclrtRecordEvent", "aclrtStreamWaitEvent")
_HANDLE_PARAMETERS = ("stream", "event")


class CapturedCall(NamedTuple):
    """A node of a graph."""

    name: str
    site: int
    arguments: dict[str, int]  # by parameter name


@dataclass(eq=False)
class Graph:
    """An aclmdlRI: a list of calls, which a replay executes in the order of their capture."""

    origin_stream_handle: int  # the stream on which the capture began
    calls: list[CapturedCall] = field(default_factory=list)
    # The graph's own streams and events, by the handle of the program's, which may be destroyed before a replay.
    private_handles: dict[int, int] = field(default_factory=dict)
    kernels: list[CapturedKernel] = field(default_factory=list)


def _adopt_kernel(graph: Graph, kernel_address: int) -> int:
    """Move a kernel's closure into `graph`, because the next launch would free it. Return the kernel's new address."""
    original = CapturedKernel.from_address(kernel_address)
    copy = CapturedKernel.from_buffer_copy(original)
    graph.kernels.append(copy)
    original.closure = 0
    return ctypes.addressof(copy)


def _join_capture(session: Session, stream_handle: int, event_handle: int) -> None:
    """Add a stream that waits for an event to the capture that recorded the event, if there is one."""
    for graph in list(session.graph_by_stream.values()):
        if event_handle in graph.private_handles and stream_handle not in session.graph_by_stream:
            session.graph_by_stream[stream_handle] = graph
            graph.private_handles[stream_handle] = session.create_handle(DeviceStream())


def try_capture_call(session: Session, name: str, words: Any) -> bool:
    """Append the call `name` to a graph if its stream is being captured, and return whether it was appended."""
    parameter_names = LAUNCH_ARGUMENTS if name == LAUNCH_CALL else ACL_FUNCTIONS[name].arguments
    arguments = dict(zip(parameter_names, words[: len(parameter_names)], strict=True))
    if "stream" not in arguments or name == "aclmdlRICaptureEnd":
        return False
    if name == "aclrtStreamWaitEvent":
        _join_capture(session, arguments["stream"], arguments["event"])
    graph: Graph | None = session.graph_by_stream.get(arguments["stream"])
    if graph is None:
        return False
    if name not in _CAPTURABLE_CALLS:
        message = f"{name} is not supported on a stream that is being captured"
        raise session.reject_call(
            Status.ERROR_RT_FEATURE_NOT_SUPPORT, FindingKind.UNSUPPORTED, "unsupported-during-capture", message
        )
    if name == LAUNCH_CALL:
        arguments["kernel"] = _adopt_kernel(graph, arguments["kernel"])
    elif name == "aclrtRecordEvent" and arguments["event"] not in graph.private_handles:
        graph.private_handles[arguments["event"]] = session.create_handle(Event())
    graph.calls.append(CapturedCall(name, session.call_site, arguments))
    return True


@acl_function("aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode)")
def _begin_capture(session: Session, stream_handle: int) -> None:
    session.get_object(stream_handle, DeviceStream)
    session.graph_by_stream[stream_handle] = Graph(stream_handle)


@acl_function("aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI)")
def _end_capture(session: Session, stream_handle: int, pointer: int) -> None:
    graph: Graph | None = session.graph_by_stream.get(stream_handle)
    if graph is None or graph.origin_stream_handle != stream_handle:
        raise AclError(Status.ERROR_RT_PARAM_INVALID, "`stream` must be one on which a capture began")
    write_result(pointer, session.create_handle(graph))
    session.graph_by_stream = {handle: other for handle, other in session.graph_by_stream.items() if other is not graph}


@acl_function("aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream)")
def _replay_graph(session: Session, graph_handle: int, stream_handle: int) -> None:
    graph = session.get_object(graph_handle, Graph)
    handles = graph.private_handles | {graph.origin_stream_handle: stream_handle}
    for call in graph.calls:
        session.call_name = call.name
        session.call_site = call.site
        words = [handles.get(word, word) if key in _HANDLE_PARAMETERS else word for key, word in call.arguments.items()]
        execute_call(session, call.name, words)


@acl_function("aclmdlRIDestroy(aclmdlRI modelRI)")
def _destroy_graph(session: Session, graph_handle: int) -> None:
    for handle in (*session.get_object(graph_handle, Graph).private_handles.values(), graph_handle):
        del session.handles[handle]


@acl_function("aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char* path, uint32_t flags)")
def _write_graph_json(session: Session, graph_handle: int, path_address: int) -> None:
    """Write a plain list of the graph's calls, which is not CANN's format."""
    graph = session.get_object(graph_handle, Graph)
    calls = [{"call": call.name, "stream": call.arguments["stream"]} for call in graph.calls]
    if not path_address:
        raise AclError(Status.ERROR_INVALID_PARAM, "`path` must not be null")
    try:
        Path(read_c_string(path_address)).write_text(json.dumps(calls, indent=2))
    except OSError as error:
        raise AclError(Status.ERROR_INVALID_PARAM, str(error)) from None
