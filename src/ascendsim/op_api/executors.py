"""An aclOpExecutor that launches the kernels of projects, with built-in copies and casts between them."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ascendsim.acl.descriptors import DTYPE_BY_CODE, TensorDescriptor
from ascendsim.chips import Chip
from ascendsim.host_api.datatypes import FORMAT_CODES, FORMAT_NAMES, ND, DataType, is_plain_format
from ascendsim.ops.core import types, values
from ascendsim.ops.core.executors import Executor
from ascendsim.ops.core.plans import WORKSPACE, Plan, Task
from ascendsim.ops.core.status import Error, Status, UncheckedError, check_argument
from ascendsim.ops.core.tensors import Shape, Tensor, get_contiguous_strides
from ascendsim.projects import launch_plan, plan_execution
from ascendsim.projects.definitions import OperatorDefinition, TensorParameter
from ascendsim.projects.host_code import contexts
from ascendsim.projects.host_code.contexts import OperatorCall
from ascendsim.projects.host_code.host_library import HostError
from ascendsim.runtime import device, memory
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import ceil_div

# The tensors of each input, or of each output, of an operator definition. An absent optional parameter has none.
type DescriptorLists = Sequence[Sequence[TensorDescriptor]]


@dataclass(eq=False)
class TensorView(TensorDescriptor):
    """A tensor that shares the storage of `base`, which is never a view itself."""

    base: TensorDescriptor


@dataclass(eq=False)
class ScratchTensor(TensorDescriptor):
    """An executor's intermediate tensor. It has its own allocation, so that out-of-bounds accesses are detected."""

    region: memory.Region | None = None

    def ensure_allocated(self) -> memory.Region:
        """Return the tensor's memory. It is allocated on first use, since shape inference may change the shape."""
        if self.region is None:
            element_count = max(math.prod(self.shape), math.prod(self.storage))
            size_bytes = ceil_div(element_count * _get_data_type(self).bits, 8)
            self.region = memory.allocate_region(size_bytes, "an intermediate tensor")
            self.data = self.region.start
        return self.region


def create_scratch_tensor(shape: Shape, dtype: int, tensor_format: int = FORMAT_CODES[ND]) -> ScratchTensor:
    return ScratchTensor(shape, dtype, get_contiguous_strides(shape), 0, tensor_format, shape, 0, 0)


def create_constant_tensor(items: Any, dtype: int) -> ScratchTensor:
    """Return a one-dimensional tensor of `items`, converted to the aclDataType `dtype`."""
    check_argument(dtype in DTYPE_BY_CODE, f"cannot convert values to the aclDataType {dtype}")
    array = np.ascontiguousarray(types.convert_values(items, DTYPE_BY_CODE[dtype]))
    tensor = create_scratch_tensor((array.size,), dtype)
    region = tensor.ensure_allocated()
    ctypes.memmove(region.start, array.ctypes.data, array.nbytes)
    region.mark_initialized(region.start, array.nbytes)
    return tensor


def create_view(tensor: TensorDescriptor, shape: Shape, offset: int) -> TensorView:
    """Return a contiguous view that starts `offset` elements into the storage of `tensor`."""
    strides = get_contiguous_strides(shape)
    return TensorView(shape, tensor.dtype, strides, offset, tensor.format, shape, 0, tensor.site, _get_base(tensor))


def _get_base(tensor: TensorDescriptor) -> TensorDescriptor:
    return tensor.base if isinstance(tensor, TensorView) else tensor


def get_storage_address(tensor: TensorDescriptor) -> int:
    """Return the address of the storage of `tensor`, without its offset. This allocates a scratch tensor."""
    base = _get_base(tensor)
    return base.ensure_allocated().start if isinstance(base, ScratchTensor) else base.data


def is_contiguous(tensor: TensorDescriptor) -> bool:
    return 0 in tensor.shape or Tensor("", types.U8, tensor.shape, tensor.strides).is_contiguous


def _get_data_type(tensor: TensorDescriptor) -> DataType:
    check_argument(tensor.dtype in set(DataType), f"a tensor's data type must be an aclDataType, got {tensor.dtype}")
    return DataType(tensor.dtype)


def _get_offset_bytes(tensor: TensorDescriptor) -> int:
    return tensor.offset * _get_data_type(tensor).bits // 8


def _to_library_tensor(name: str, tensor: TensorDescriptor) -> Tensor:
    """Describe `tensor` for the built-in library. A data type that the library lacks becomes an unsigned integer."""
    bits = _get_data_type(tensor).bits
    if bits < 8:
        size_bytes = ceil_div(math.prod(tensor.shape) * bits, 8)
        return Tensor(name, types.U8, (size_bytes,), (1,), _get_offset_bytes(tensor))
    dtype = DTYPE_BY_CODE.get(tensor.dtype, np.dtype(f"u{min(bits // 8, 8)}"))
    return Tensor(name, dtype, tensor.shape, tensor.strides, tensor.offset * dtype.itemsize)


def _to_context_tensor(tensor: TensorDescriptor, parameter: TensorParameter) -> contexts.TensorDescriptor:
    """Describe `tensor`, the argument for `parameter`, for a project's tiling and shape inference."""
    dtype = _get_data_type(tensor)
    address = get_storage_address(tensor) + _get_offset_bytes(tensor)
    format_name = FORMAT_NAMES[tensor.format] if 0 <= tensor.format < len(FORMAT_NAMES) else ND
    strides = tensor.strides if parameter.ignore_contiguous and not is_contiguous(tensor) else ()
    storage_shape = None if is_plain_format(format_name) else tensor.storage
    return contexts.TensorDescriptor(dtype, tensor.shape, address, format_name, storage_shape, strides)


def _to_context_tensors(
    parameters: Sequence[TensorParameter], arguments: DescriptorLists
) -> list[list[contexts.TensorDescriptor]]:
    return [
        [_to_context_tensor(tensor, parameter) for tensor in tensors]
        for parameter, tensors in zip(parameters, arguments, strict=True)
    ]


def create_call(
    definition: OperatorDefinition, inputs: DescriptorLists, outputs: DescriptorLists, attributes: dict[str, Any]
) -> OperatorCall:
    """Return the arguments of the operator `definition` in the form that its host code takes."""
    return OperatorCall(
        _to_context_tensors(definition.inputs, inputs), _to_context_tensors(definition.outputs, outputs), attributes
    )


class _TensorLocation(NamedTuple):
    """The position of a tensor relative to its storage, whose address may change between the two phases."""

    storage_name: str
    offset_bytes: int


def _relocate_tensors(
    arguments: Sequence[Sequence[contexts.TensorDescriptor]],
    locations: list[list[_TensorLocation]],
    addresses: dict[str, int],
) -> list[list[contexts.TensorDescriptor]]:
    """Return `arguments` at their `locations`. `addresses` has the address for each storage name."""
    return [
        [
            replace(tensor, address=addresses[location.storage_name] + location.offset_bytes)
            for tensor, location in zip(tensors, tensor_locations, strict=True)
        ]
        for tensors, tensor_locations in zip(arguments, locations, strict=True)
    ]


@dataclass(frozen=True)
class _ProjectTask:
    """One launch of a project's kernel, with the tiling that phase 1 computed."""

    plan: launch_plan.LaunchPlan
    call: OperatorCall
    origin: str  # the project's directory
    input_locations: list[list[_TensorLocation]]
    output_locations: list[list[_TensorLocation]]
    dynamic_shape_outputs: list[TensorDescriptor]  # those whose shapes the kernel computes

    def run(self, addresses: dict[str, int], regions: list[memory.Region]) -> LaunchResult:
        """Launch the kernel. `addresses` has the address of each storage, and of the workspace."""
        call = OperatorCall(
            _relocate_tensors(self.call.inputs, self.input_locations, addresses),
            _relocate_tensors(self.call.outputs, self.output_locations, addresses),
            self.call.attributes,
        )
        workspace = addresses[WORKSPACE] if self.plan.tiling.workspace_size else None
        result, shapes = plan_execution.execute_plan(self.plan, call, regions, device.get_current_device(), workspace)
        for output, shape in zip(self.dynamic_shape_outputs, shapes, strict=False):
            output.shape = shape
            output.strides = get_contiguous_strides(shape)
        result.origin = self.origin
        return result


@dataclass(eq=False)
class ProjectExecutor(Executor):
    """Records tasks in phase 1. A task refers to storage by name: a key of `bindings` or of `scratch_tensors`."""

    scratch_tensors: dict[str, ScratchTensor] = field(default_factory=dict)

    @classmethod
    def create(cls, name: str, chip: Chip) -> Self:
        """Return an empty executor for the function whose name is "aclnn" followed by `name`."""
        return cls(Plan(name, chip), {})

    def bind_tensor(self, name: str, tensor: TensorDescriptor, is_output: bool) -> None:
        """Register one of the caller's tensors as `name`. Its address is read in phase 2."""
        check_argument(
            min((*tensor.shape, *tensor.strides, tensor.offset)) >= 0,
            f"the shape, strides and offset of `{name}` must not be negative, "
            f"got {list(tensor.shape)}, {list(tensor.strides)} and {tensor.offset}",
        )
        self.bindings[name] = tensor
        self.tensors[name] = _to_library_tensor(name, tensor)
        if is_output:
            self.plan.outputs[name] = self.tensors[name]

    def _register_storage(self, tensor: TensorDescriptor) -> str:
        """Return the name of the storage of `tensor`. New storage is registered under a generated name."""
        base = _get_base(tensor)
        for name, registered in (*self.bindings.items(), *self.scratch_tensors.items()):
            if registered is base:
                return name
        name = f"tensor {len(self.bindings) + len(self.scratch_tensors)}"
        if isinstance(base, ScratchTensor):
            self.scratch_tensors[name] = base
        else:
            self.bind_tensor(name, base, is_output=False)
        return name

    def get_tensor(self, descriptor: TensorDescriptor) -> Tensor:
        """Return `descriptor` as a tensor of the built-in library, and register its storage."""
        return _to_library_tensor(self._register_storage(descriptor), descriptor)

    def add_builtin_tasks(self, name: str, build: Callable[[Plan], None]) -> None:
        """Append the tasks that `build` adds to an empty plan for the built-in operator `name`."""
        plan = Plan(name, self.plan.chip)
        build(plan)
        self.plan.tasks += plan.tasks
        self.plan.workspace_size = max(self.plan.workspace_size, plan.workspace_size)

    def add_copy(self, name: str, target: TensorDescriptor, source: TensorDescriptor) -> TensorDescriptor:
        """Append the operator `name`, which broadcasts, casts and copies `source` to `target`. Return `target`."""
        for tensor in (source, target):
            is_supported = tensor.dtype in DTYPE_BY_CODE or (
                source.dtype == target.dtype and _get_data_type(tensor).bits >= 8
            )
            check_argument(is_supported, f"the built-in {name} does not support the data type {_get_data_type(tensor)}")
        self.add_builtin_tasks(
            name, lambda plan: plan.assign(self.get_tensor(target), values.load(self.get_tensor(source)))
        )
        return target

    def make_contiguous(self, tensor: TensorDescriptor) -> TensorDescriptor:
        """Return `tensor` if it is contiguous, and otherwise a contiguous copy."""
        if is_contiguous(tensor):
            return tensor
        return self.add_copy("Contiguous", create_scratch_tensor(tensor.shape, tensor.dtype, tensor.format), tensor)

    def _prepare_argument(self, parameter: TensorParameter, tensor: TensorDescriptor) -> TensorDescriptor:
        """Return the tensor that the kernel receives, as IgnoreContiguous and AutoContiguous of `parameter` specify."""
        if parameter.ignore_contiguous or is_contiguous(tensor):
            return tensor
        if not parameter.auto_contiguous:
            message = f"`{parameter.name}` must be contiguous, got the strides {list(tensor.strides)}"
            hint = "pass a contiguous tensor, or add AutoContiguous() to its definition."
            raise UncheckedError(Status.ERR_PARAM_INVALID, message, hint, self._register_storage(tensor))
        return self.make_contiguous(tensor)

    def _prepare_arguments(
        self, definition: OperatorDefinition, inputs: DescriptorLists, outputs: DescriptorLists
    ) -> tuple[DescriptorLists, DescriptorLists]:
        """Return the inputs and outputs that the kernel receives. An in-place output shares its input's copy."""
        kernel_inputs = [
            [self._prepare_argument(parameter, tensor) for tensor in tensors]
            for parameter, tensors in zip(definition.inputs, inputs, strict=True)
        ]
        kernel_outputs = []
        for parameter, tensors in zip(definition.outputs, outputs, strict=True):
            input_index = definition.find_in_place_input(parameter)
            if input_index is not None and list(tensors) == list(inputs[input_index]):
                kernel_outputs.append(kernel_inputs[input_index])
            else:
                kernel_outputs.append([self._prepare_argument(parameter, tensor) for tensor in tensors])
        return kernel_inputs, kernel_outputs

    def _locate_tensors(self, arguments: DescriptorLists) -> list[list[_TensorLocation]]:
        return [
            [_TensorLocation(self._register_storage(tensor), _get_offset_bytes(tensor)) for tensor in tensors]
            for tensors in arguments
        ]

    def add_launch(
        self,
        planner: launch_plan.LaunchPlanner,
        inputs: DescriptorLists,
        outputs: DescriptorLists,
        attributes: dict[str, Any],
    ) -> None:
        """Run the tiling of the operator of `planner`, and append its launch and the copies of strided tensors."""
        definition = planner.get_definition(self.plan.chip)
        kernel_inputs, kernel_outputs = self._prepare_arguments(definition, inputs, outputs)
        call = create_call(definition, kernel_inputs, kernel_outputs, attributes)
        try:
            plan = planner.plan_launch(call, self.plan.chip)
        except ArgumentError as error:
            raise Error(Status.ERR_PARAM_INVALID, str(error)) from None
        except HostError as error:
            raise Error(Status.ERR_INNER_TILING_ERROR, str(error)) from None
        if plan.variant is None:  # there is nothing to launch
            return

        dynamic_shape_outputs = [
            tensors[0] for output, tensors in zip(definition.outputs, outputs, strict=True) if output.shape_from_kernel
        ]
        task = _ProjectTask(
            plan,
            call,
            str(planner.project.directory),
            self._locate_tensors(kernel_inputs),
            self._locate_tensors(kernel_outputs),
            dynamic_shape_outputs,
        )
        self.plan.tasks.append(task)
        self.plan.workspace_size = max(self.plan.workspace_size, plan.tiling.workspace_size)
        for tensors, kernel_tensors in zip(outputs, kernel_outputs, strict=True):
            for tensor, kernel_tensor in zip(tensors, kernel_tensors, strict=True):
                if kernel_tensor is not tensor:
                    self.add_copy("ViewCopy", tensor, kernel_tensor)

    def schedule_tasks(
        self, addresses: dict[str, int], regions: list[memory.Region]
    ) -> tuple[list[Task], dict[str, int], list[memory.Region]]:
        """Add the scratch tensors to `addresses` and `regions`. As on a chip, overlapping tensors are not copied."""
        scratch_regions = {name: tensor.ensure_allocated() for name, tensor in self.scratch_tensors.items()}
        scratch_addresses = {name: region.start for name, region in scratch_regions.items()}
        return self.plan.tasks, addresses | scratch_addresses, [*regions, *scratch_regions.values()]
