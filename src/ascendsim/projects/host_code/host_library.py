"""Loads a project's host code into this process, and calls its definition, inference and tiling functions."""

import ctypes
import signal
import threading
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ascendsim import chips
from ascendsim.chips import Chip
from ascendsim.host_api import export_registry
from ascendsim.host_api.datatypes import DataType
from ascendsim.host_api.exported_functions import HostApiError, Shape
from ascendsim.loader import library
from ascendsim.projects.definitions import OperatorDefinition, list_simulated_series, parse_definition
from ascendsim.projects.host_code.contexts import CallContext, OperatorCall, TensorLists, read_native_shape
from ascendsim.projects.host_code.host_calls import HostCallHandler, host_call
from ascendsim.projects.host_code.host_linker import GUARD_SOURCE, HostLinker
from ascendsim.projects.host_code.services import ToolkitServices
from ascendsim.projects.host_code.tiling_structs import TilingStructs
from ascendsim.projects.layout import Project
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import InputError

# A role is the name under which an operator registers a function: Define, InferShape, Tiling and so on.
_DESCRIPTION_BY_ROLE = {"Define": "definition", "Tiling": "tiling function"}
_TILING_API_PREFIX = "tiling."
_STATUS_MASK = 0xFFFFFFFF  # ge::graphStatus has 32 bits, and the rest of the returned word is undefined
_lock = threading.RLock()  # host code keeps state in globals, and the guard replaces the process's signal handlers
_libraries_by_path: dict[Path, HostLibrary] = {}


class HostError(InputError):
    """A project's tiling or inference function rejected its arguments."""


class HostCrashError(InputError):
    """A function of a project's host code raised a signal or threw an exception."""


@dataclass(frozen=True)
class Tiling:
    """The results of a tiling function."""

    blocks: int
    key: int
    data: bytes
    workspace_size: int  # in bytes, including the system workspace
    needs_atomic: bool = False


class _OperatorRegistry(HostCallHandler):
    """The functions and definition records that a library registers, by operator."""

    def __init__(self) -> None:
        self.functions: dict[str, dict[str, int]] = defaultdict(dict)  # addresses, by role
        self.definition_records: dict[str, str] = {}
        self.config_records: dict[str, dict[str, str]] = defaultdict(dict)  # by series name

    @host_call("function")
    def register_function(self, operator: int, role: int, address: int) -> None:
        self.functions[read_c_string(operator)][read_c_string(role)] = address

    @host_call("define")
    def register_definition(self, operator: int, records: int) -> None:
        self.definition_records[read_c_string(operator)] = read_c_string(records)

    @host_call("configure")
    def register_config(self, operator: int, series_name: int, records: int) -> None:
        self.config_records[read_c_string(operator)][read_c_string(series_name)] = read_c_string(records)


class _Invocation(ToolkitServices):
    """One call into host code. It dispatches the calls that the host code makes to itself or to one of `handlers`."""

    def __init__(self, code: library.Library, chip: Chip, *handlers: HostCallHandler, compile_info: int = 0) -> None:
        super().__init__(chip)
        self._code = code
        self._handlers = handlers
        self._compile_info = compile_info
        self._pending_copy: tuple[int, int, int] | None = None  # destination, source and size, from SetDataPtr
        self.crash_description = ""
        self.exceptions: list[BaseException] = []

    @host_call("compile_info")
    def get_compile_info(self) -> int:
        return self._compile_info

    @host_call("keep_in")
    def defer_tiling_data_copy(self, destination: int, source: int, size_bytes: int) -> None:
        """Implement SetDataPtr: the struct at `source` is copied later, when the host code has filled it."""
        self._pending_copy = (destination, source, size_bytes)

    @host_call("save_kept")
    def flush_tiling_data(self) -> None:
        if self._pending_copy:
            ctypes.memmove(*self._pending_copy)
        self._pending_copy = None

    @host_call("threw")
    def record_exception(self, text: int) -> None:
        self.crash_description = f"threw {read_c_string(text)}"

    @host_call("crashed")
    def record_signal(self, signal_number: int, stack: int, depth: int) -> None:
        """Describe a fatal signal by the innermost line outside the guard, among the `depth` addresses at `stack`."""
        addresses = [address + 1 for address in (ctypes.c_uint64 * depth).from_address(stack)]
        frames = (frame for inlined_frames in self._code.symbolize_addresses(addresses) for frame in inlined_frames)
        location = next((f" at {file}:{line}" for file, line in frames if not file.endswith(GUARD_SOURCE.name)), "")
        cause = "integer division by zero" if signal_number == signal.SIGFPE else signal.Signals(signal_number).name
        self.crash_description = f"crashed{location} ({cause})"

    def dispatch_call(self, name: str, _caller: int, words: Any) -> int:
        """Handle the call `name` from C++. An exception cannot propagate through C++, so it is saved for later."""
        try:
            if name.startswith(_TILING_API_PREFIX):
                return self._call_tiling_api(name, words)
            for handler in (self, *self._handlers):
                if name in handler.methods_by_call_name:
                    return handler.handle_host_call(name, words)
            raise LookupError(f"host code made the call {name!r}, which has no handler in this context")
        except BaseException as error:
            self.exceptions.append(error)
            return 0

    def _call_tiling_api(self, name: str, words: Any) -> int:
        function = export_registry.get_exported_function(name)
        try:
            return function.invoke(self.chip, words)
        except HostApiError as error:
            raise HostError(f"{function.name} {error}") from None

    def make_error(self, function_description: str) -> InputError:
        """Return the error for a crash or a failure status, with all that the host code logged and printed."""
        lines = [location + message for message, location in self.errors.items()] + self.output.splitlines()
        log = "".join(f"\n  {line}" for line in lines if line.strip())
        if self.crash_description:
            return HostCrashError(f"{function_description} {self.crash_description}{log}")
        if log:
            return HostError(f"{function_description} failed:{log}")
        return HostError(f"{function_description} failed, and logged no reason")


def _has_unknown_size(shape: tuple[int, ...]) -> bool:
    return min(shape, default=0) < 0


class HostLibrary:
    """The loaded shared library at `path`, with the host code of one or more operators."""

    def __init__(self, path: Path) -> None:
        self._code = library.Library(path)
        self._registry = _OperatorRegistry()
        self._definitions: dict[tuple[str, str], OperatorDefinition] = {}  # by operator and series name
        self._compile_infos: dict[tuple[str, Chip], int] = {}
        self.tiling_structs = TilingStructs()
        self.omitted_errors: list[InputError] = []  # why sources were omitted from the library
        invocation = _Invocation(self._code, chips.get(), self._registry, self.tiling_structs)
        with library.use_host_call_handler(invocation.dispatch_call):
            self._code.load()
        self._call_guarded = self._code.handle.ascendsim_call
        self._call_guarded.argtypes = [ctypes.c_void_p]
        self._call_guarded.restype = ctypes.c_int64
        if invocation.exceptions:
            raise invocation.exceptions[0]

    @property
    def operator_names(self) -> list[str]:
        """The operators that the library defines."""
        return [name for name, functions in self._registry.functions.items() if "Define" in functions]

    def has_function(self, operator: str, role: str) -> bool:
        return role in self._registry.functions[operator]

    def make_missing_function_error(self, message: str) -> InputError:
        """Return an error with `message` and the first omitted source, which may contain the missing function."""
        if self.omitted_errors:
            message += f"\nA source was omitted, because {self.omitted_errors[0]}"
        return InputError(message)

    def _call_function(
        self, operator: str, role: str, chip: Chip, context: CallContext | None = None, check_status: bool = True
    ) -> int:
        """Call the function of `operator` for `role`. Raise if it crashes or, with `check_status`, if it fails."""
        handlers = (context, self._registry) if context else (self._registry,)
        compile_info = self._compile_infos.get((operator, chip), 0)
        invocation = _Invocation(self._code, chip, *handlers, compile_info=compile_info)
        with _lock, library.use_host_call_handler(invocation.dispatch_call):
            result = int(self._call_guarded(self._registry.functions[operator][role]))
        if invocation.exceptions:
            raise invocation.exceptions[0]
        if invocation.crash_description or (check_status and result & _STATUS_MASK):
            description = _DESCRIPTION_BY_ROLE.get(role, f"{role} function")
            raise invocation.make_error(f"the {description} of {operator}")
        invocation.flush_tiling_data()
        invocation.flush_output()
        return result

    def get_definition(self, operator: str, chip: Chip) -> OperatorDefinition:
        """Return the definition of `operator` for the series of `chip`."""
        key = (operator, chip.series.name)
        with _lock:
            if key not in self._definitions:
                self._call_function(operator, "Define", chip)
                records = self._registry.definition_records[operator]
                config_records = self._registry.config_records[operator]
                self._definitions[key] = parse_definition(operator, records, config_records, chip.series.name)
        return self._definitions[key]

    def _run_inference(self, operator: str, role: str, call: OperatorCall, chip: Chip) -> CallContext:
        context = CallContext(self.get_definition(operator, chip), call)
        self._call_function(operator, role, chip, context)
        return context

    def infer_types(self, operator: str, call: OperatorCall, chip: Chip) -> list[list[DataType]]:
        """Run InferDataType. An output that it does not set keeps the type that it has in `call`."""
        outputs = self._run_inference(operator, "InferDataType", call, chip).outputs
        return [
            [DataType(tensor.dtype) if tensor.dtype in DataType else DataType.UNDEFINED for tensor in tensors]
            for tensors in outputs
        ]

    def infer_shapes(self, operator: str, call: OperatorCall, chip: Chip) -> TensorLists:
        """Return the outputs of `call` with inferred shapes. A shape that the kernel computes gets its upper bound."""
        outputs = self._run_inference(operator, "InferShape", call, chip).outputs
        shape_lists = [[read_native_shape(tensor.origin) for tensor in tensors] for tensors in outputs]
        has_unknown_shape = any(_has_unknown_size(shape) for shapes in shape_lists for shape in shapes)
        if has_unknown_shape and self.has_function(operator, "InferShapeRange"):
            context = self._run_inference(operator, "InferShapeRange", call, chip)
            for shapes, tensors in zip(shape_lists, context.outputs, strict=True):
                for index, tensor in enumerate(tensors):
                    bounds = context.shape_ranges.get(ctypes.addressof(tensor))
                    if bounds and _has_unknown_size(shapes[index]):
                        shapes[index] = read_native_shape(Shape.from_address(bounds[1]))
        return [
            [replace(tensor, shape=shape) for tensor, shape in zip(descriptors, shapes, strict=True)]
            for descriptors, shapes in zip(call.outputs, shape_lists, strict=True)
        ]

    def run_tiling(self, operator: str, call: OperatorCall, chip: Chip, compile_info: int | None = None) -> Tiling:
        """Run the tiling function. `compile_info` is the address of a struct that replaces TilingParse's result."""
        context = CallContext(self.get_definition(operator, chip), call)
        if not self.has_function(operator, "Tiling"):
            raise self.make_missing_function_error(
                f"{operator} registers no tiling function for this chip, with IMPL_OP_OPTILING or SetTiling"
            )
        key = (operator, chip)
        with _lock:
            if compile_info is not None:
                self._compile_infos[key] = compile_info
            if self.has_function(operator, "TilingParse") and key not in self._compile_infos:
                self._compile_infos[key] = self._call_function(operator, "CompileInfo", chip, check_status=False)
                # Some of these functions fail without the JSON of another compiler, and tiling does not need them.
                self._call_function(operator, "TilingParse", chip, context, check_status=False)
        self._call_function(operator, "Tiling", chip, context)
        result = context.tiling
        if result.size > result.capacity:
            raise HostError(
                f"the tiling data of {operator} must be at most {result.capacity} B, got {result.size} B "
                "from its tiling function"
            )
        data = ctypes.string_at(result.data, result.size)
        workspace_bytes = sum(result.workspaces[: result.workspace_count])
        return Tiling(result.blocks, result.key, data, workspace_bytes, bool(result.atomic))


def _open_library(path: Path) -> HostLibrary:
    with _lock:
        if path not in _libraries_by_path:
            _libraries_by_path[path] = HostLibrary(path)
        return _libraries_by_path[path]


def _find_rejection(linker: HostLinker) -> InputError | None:
    """Return the reason why no simulated chip runs any operator of the project, if its definitions alone show one."""
    try:
        host = _open_library(linker.link_definitions())
    except InputError:
        return None
    rejections = []
    for operator in host.operator_names:
        for series in list_simulated_series():
            try:
                host.get_definition(operator, chips.get(series.default_part))
            except InputError as error:
                rejections.append(error)
            else:
                return None
    return next(iter(rejections), None)


def load_host_library(project: Project) -> HostLibrary:
    """Build and load the host code of `project`.

    Code for an operator that is not simulated often cannot be built, and the error then says what the operator is for.
    """
    linker = HostLinker(project)
    try:
        linked = linker.link_library()
    except InputError as error:
        raise _find_rejection(linker) or error from None
    host = _open_library(linked.path)
    host.omitted_errors = linked.omitted_errors
    return host
