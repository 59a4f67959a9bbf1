"""Routes each call from a C++ program to the Python function that implements it."""

from typing import Any

from ascendsim.acl import cpu_debug, devices, graphs, memory, streams
from ascendsim.acl.declarations import ACL_FUNCTIONS, LAUNCH_CALL, NO_HEADER, AclFunction, execute_call
from ascendsim.acl.session import AclError, Session
from ascendsim.findings import FindingKind
from ascendsim.host_api.export_registry import CALL_PREFIX, get_exported_function

# The operator library and the tiling structs are imported only by a program that uses them.
lazy from ascendsim.acl import descriptors, operators
lazy from ascendsim.host_api.exported_functions import HostApiError

# Importing one of these declares its functions. They are in the order of those functions in the headers.
_RUNTIME_MODULES = (memory, devices, streams, graphs, cpu_debug)


def list_public_functions() -> list[AclFunction]:
    """Return every function that a generated header declares, in an order that does not depend on import order."""
    operators.declare_library_operators()
    module_names = [module.__name__ for module in (*_RUNTIME_MODULES, descriptors, operators)]
    functions = [function for function in list(ACL_FUNCTIONS.values()) if function.header != NO_HEADER]
    return sorted(functions, key=lambda function: module_names.index(function.body.__module__))


def _call_host_api(session: Session, name: str, words: Any) -> int:
    function = get_exported_function(name)
    try:
        return function.invoke(session.device.chip, words)
    except HostApiError as error:
        message = f"{function.name} {error}"
        session.report_finding(
            FindingKind.BAD_PARAMETER, "invalid-tiling-argument", message, call=function.name, detail=str(error)
        )
        return 0


def dispatch_call(session: Session, name: str, site: int, words: Any) -> int:
    """Execute or capture the call `name` with the 64-bit argument `words`, and return its result.

    `site` identifies the caller's source line. A failed call returns its status, or 0 if its result is not a status.
    """
    with session.lock:
        session.call_name = name
        session.call_site = site
        if name.startswith(CALL_PREFIX):
            return _call_host_api(session, name, words)
        try:
            if name != LAUNCH_CALL and name not in ACL_FUNCTIONS:
                operators.declare_library_operators()
            if session.graph_by_stream and graphs.try_capture_call(session, name, words):
                return 0
            return execute_call(session, name, words)
        except AclError as error:
            session.thread_state.error_messages.insert(0, error.message)
            session.thread_state.last_status = error.status
            return error.status if name == LAUNCH_CALL or ACL_FUNCTIONS[name].returns_status else 0
