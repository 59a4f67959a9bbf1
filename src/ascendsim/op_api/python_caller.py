"""Calls a project's hand-written aclnn function from Python, with NumPy arrays."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import greenlet
import numpy as np

from ascendsim.acl import dispatcher
from ascendsim.acl.descriptors import CODE_BY_DTYPE, ArrayDescriptor, ScalarDescriptor, TensorDescriptor
from ascendsim.acl.session import Heap, Session, SessionObserver
from ascendsim.chips import Chip
from ascendsim.compiler import build_errors, driver
from ascendsim.findings import Finding, KernelError
from ascendsim.host_api.datatypes import FORMAT_CODES, ND
from ascendsim.loader.library import Library
from ascendsim.op_api import discovery, package_builder
from ascendsim.op_api.errors import UnsupportedLaunchError
from ascendsim.ops.core.status import Status
from ascendsim.ops.core.tensors import get_contiguous_strides
from ascendsim.projects.host_code.host_library import HostCrashError, HostError
from ascendsim.projects.kernel_code.variants import save_generated_source
from ascendsim.projects.layout import Project
from ascendsim.runtime import device, memory
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.support.errors import InputError

type _Array = np.ndarray[Any, Any]

# Exports the addresses of both phases, whose symbols may be hidden.
_PHASE_TABLE_SOURCE = """#include "acl/acl.h"
extern "C" void {name}GetWorkspaceSize(), {name}();
void (*ascendsim_phases[])() = {{{name}GetWorkspaceSize, {name}}};
"""
# Any other type that is passed by value is an integer or an enumeration.
_CTYPES_BY_NAME: dict[str, Any] = {"bool": ctypes.c_bool, "float": ctypes.c_float, "double": ctypes.c_double}
# The greenlets of calls that an exception interrupted. They are kept, since collecting one would unwind through C++.
_abandoned_greenlets: list[Any] = []


class UnsupportedCallError(InputError):
    """The function rejects these arguments, or needs something for them that is not simulated."""


@dataclass
class CallResult(SessionObserver):
    """The findings and tensors of one call, which this collects as the observer of the call's session."""

    findings: list[Finding] = field(default_factory=list)
    origins: set[str] = field(default_factory=set)  # of the kernels that ran
    _copy_by_array_id: dict[int, tuple[TensorDescriptor, memory.Region]] = field(default_factory=dict)

    def copy_to_device(self, array: _Array, heap: Heap) -> TensorDescriptor:
        """Copy `array` to a new allocation in `heap`, and return the descriptor of the copy."""
        region = memory.allocate_region(array.nbytes, "a tensor")
        heap.add_region(region)
        ctypes.memmove(region.start, array.tobytes(), array.nbytes)
        region.mark_initialized(region.start, array.nbytes)
        strides = get_contiguous_strides(array.shape)
        tensor = TensorDescriptor(
            array.shape, CODE_BY_DTYPE[array.dtype], strides, 0, FORMAT_CODES[ND], array.shape, region.start, 0
        )
        self._copy_by_array_id[id(array)] = tensor, region
        return tensor

    def read_array(self, array: _Array) -> _Array:
        """Return the device copy of the argument `array`, whose values and shape the function may have changed."""
        tensor, region = self._copy_by_array_id[id(array)]
        return np.ndarray(tensor.shape, array.dtype, region.owner[0])

    def report_finding(self, finding: Finding) -> None:
        self.findings.append(finding)

    def report_launch_start(self, kernel: str) -> None:
        """Do nothing, since the supervisor observes launches directly."""

    def report_launch_result(self, completed: LaunchResult) -> None:
        self.findings += completed.findings
        self.origins.add(completed.origin)


class _Invocation:
    """One call of both phases, in its own session. Each phase runs in a greenlet, so that it can be abandoned."""

    def __init__(self, library: Library) -> None:
        self.result = CallResult()
        self.session = Session(library, device.get_current_device(), self.result)
        self._caller = greenlet.getcurrent()
        dispatcher.dispatch_call(self.session, "aclrtSetDevice", 0, [0])
        library.attach_and_load(self._handle_host_call)

    def _handle_host_call(self, name: str, site: int, words: Any) -> int:
        """Handle a call from C++. An exception cannot propagate through C++, so it is sent to `run_phase` instead."""
        try:
            return dispatcher.dispatch_call(self.session, name, site, words)
        except BaseException as error:
            _abandoned_greenlets.append(greenlet.getcurrent())
            return int(self._caller.switch(error))  # never returns

    def _create_handle(self, type_name: str, value: Any) -> int:
        """Return the handle of a new descriptor of the C type `type_name` for `value`, or null for None."""
        if value is None:
            return 0
        session = self.session
        descriptor_kind = type_name.removeprefix("acl")
        if type_name.endswith("List"):
            handles = tuple(self._create_handle(type_name.removesuffix("List"), item) for item in value)
            return session.create_handle(ArrayDescriptor(descriptor_kind, handles))
        if type_name.endswith("Array"):
            return session.create_handle(ArrayDescriptor(descriptor_kind, tuple(np.ravel(value).tolist())))
        if value.dtype not in CODE_BY_DTYPE:
            raise UnsupportedCallError(f"the data type {value.dtype} cannot be passed to an aclnn function")
        if type_name == "aclScalar":
            return session.create_handle(ScalarDescriptor(CODE_BY_DTYPE[value.dtype], value.item()))
        return session.create_handle(self.result.copy_to_device(value, session.device_heap))

    def convert_argument(self, parameter: discovery.FunctionParameter, value: Any) -> Any:
        """Return the ctypes argument that passes `value` for `parameter`."""
        type_name = parameter.type_name
        if type_name == "char":
            return ctypes.c_char_p(None if value is None else str(value).encode())
        if type_name.startswith("acl") and type_name != "aclDataType":
            return ctypes.c_int64(self._create_handle(type_name, value))
        try:
            return _CTYPES_BY_NAME.get(type_name, ctypes.c_int64)(value)
        except TypeError:
            raise UnsupportedCallError(f"`{parameter.name}` must be of type {type_name}, got {value!r}") from None

    def run_phase(self, name: str, function: Callable[..., int], *arguments: Any) -> None:
        """Call `function`, the phase `name`. Raise if a host call raised, a finding is an error, or the status is."""
        phase = greenlet.greenlet(function)
        phase.gr_context = self._caller.gr_context
        outcome = phase.switch(*arguments)  # a status or an exception
        if isinstance(outcome, InputError) and not isinstance(outcome, build_errors.BuildError | HostCrashError):
            raise UnsupportedCallError(outcome.reason if isinstance(outcome, UnsupportedLaunchError) else str(outcome))
        if isinstance(outcome, BaseException):
            raise outcome
        if any(finding.is_error for finding in self.result.findings):
            raise KernelError(self.result.findings)
        if outcome:
            message = ": ".join([f"{name} returned {outcome}", *self.session.thread_state.error_messages[-1:]])
            if outcome in (Status.ERR_PARAM_INVALID, Status.ERR_PARAM_NULLPTR):
                raise UnsupportedCallError(message)
            raise HostError(message)


class HandWrittenFunction:
    """The aclnn function `name` of the op_api of `project`, built for `chip`."""

    def __init__(self, project: Project, name: str, chip: Chip) -> None:
        self.name = name
        self.parameters = discovery.read_signatures(project)[name]
        source = save_generated_source(_PHASE_TABLE_SOURCE.format(name=name))
        package = package_builder.build_package([project], chip, [source])
        assert package
        link_flags = [str(package.object_file)]
        build_options = driver.BuildOptions([source], link_flags=link_flags, architecture=chip.architecture)
        self._library = Library(driver.build_library(build_options))
        from ascendsim.op_api import launch_list  # noqa: F401 (registers the functions that the library calls)

    def __call__(self, arguments: Sequence[Any]) -> CallResult:
        """Run both phases with a value for each parameter, outputs included. An aclScalar is a NumPy scalar."""
        invocation = _Invocation(self._library)
        phase_table = (ctypes.c_void_p * 2).in_dll(self._library.handle, "ascendsim_phases")
        first_phase, second_phase = map(ctypes.CFUNCTYPE(ctypes.c_int32), phase_table)
        c_arguments = [
            invocation.convert_argument(parameter, value)
            for parameter, value in zip(self.parameters, arguments, strict=True)
        ]
        workspace_size = ctypes.c_uint64()
        executor = ctypes.c_void_p()
        c_arguments += [ctypes.byref(workspace_size), ctypes.byref(executor)]
        invocation.run_phase(f"{self.name}GetWorkspaceSize", first_phase, *c_arguments)

        workspace = memory.allocate_region(workspace_size.value, "`workspace`")
        invocation.session.device_heap.add_region(workspace)
        workspace_pointer = ctypes.c_void_p(workspace.start if workspace_size.value else 0)
        invocation.run_phase(self.name, second_phase, workspace_pointer, workspace_size, executor, None)
        return invocation.result
