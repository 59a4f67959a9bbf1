"""Phase 2 of an operator call: checks the memory that is bound to a plan's tensors, and schedules its tasks."""

from dataclasses import dataclass, field, replace
from typing import Any

from ascendsim.ops.core import plans
from ascendsim.ops.core.plans import WORKSPACE, Plan, Task
from ascendsim.ops.core.status import Error, OverrunError, Status, UncheckedError
from ascendsim.ops.core.tensors import Tensor
from ascendsim.runtime import memory
from ascendsim.runtime.memory import Region


def _check_range(name: str, description: str, address: int, byte_range: range, regions: list[Region]) -> None:
    """Check that `byte_range`, relative to `address`, is inside one of `regions`."""
    if not address:
        raise UncheckedError(Status.ERR_PARAM_NULLPTR, f"{description} has a null address", tensor=name)
    region = next((region for region in regions if region.contains_address(address)), None)
    if region is None:
        message = f"{description} is not in device memory, or its memory has been freed"
        raise UncheckedError(Status.ERR_PARAM_INVALID, message, tensor=name)
    available_bytes = region.start + region.allocation.size - address
    if byte_range.stop > available_bytes or address + byte_range.start < region.start:
        message = f"{description} needs {byte_range.stop} B, and its allocation has {max(available_bytes, 0)} B"
        if address != region.start:
            message += " after that address"
        hint = "check its shape and strides against the size in bytes."
        raise OverrunError(Status.ERR_PARAM_INVALID, message, hint, name)


@dataclass(eq=False)
class Executor:
    """The result of phase 1 (`aclOpExecutor`). It runs once, unless `repeatable` is set."""

    plan: Plan
    tensors: dict[str, Tensor]
    bindings: dict[str, Any] = field(default_factory=dict, repr=False)  # the caller's arrays or descriptors, by name
    repeatable: bool = False
    consumed: bool = False

    def begin_run(self, name: str) -> None:
        """Check that this executor may run as the operator `name`, and consume it unless it is repeatable."""
        if name != self.plan.name:
            message = f"`executor` must be created for {name}, got one for {self.plan.name}"
            raise UncheckedError(Status.ERR_PARAM_INVALID, message)
        if self.consumed:
            raise UncheckedError(Status.ERR_PARAM_INVALID, "`executor` has already run, and is not repeatable")
        self.consumed = not self.repeatable

    def check_workspace(self, address: int, size: int) -> None:
        """Check the workspace address and size in bytes that the caller passed to phase 2."""
        if size and not address:
            raise Error(Status.ERR_PARAM_NULLPTR, f"`workspace` is null, but the workspace size is {size} B")
        if size < self.plan.workspace_size:
            message = f"`workspace` must have at least {self.plan.workspace_size} B for {self.plan.name}, got {size} B"
            raise OverrunError(Status.ERR_PARAM_INVALID, message, "allocate the size that phase 1 returned.")

    def check_bounds(self, addresses: dict[str, int], regions: list[Region]) -> None:
        """Check that each tensor and the workspace are inside one of the allocated `regions`."""
        for name, tensor in self.tensors.items():
            if tensor.size:
                _check_range(name, f"the view {tensor}", addresses[name], tensor.byte_range, regions)
        if self.plan.workspace_size:
            _check_range(WORKSPACE, "`workspace`", addresses[WORKSPACE], range(self.plan.workspace_size), regions)

    def _is_overwritten(self, tensor: Tensor, addresses: dict[str, int]) -> bool:
        """Return whether an output may overwrite an element of the input `tensor` before every core has read it."""
        input_address = addresses[tensor.name]
        input_range = tensor.byte_range
        for name, output in self.plan.outputs.items():
            output_range = output.byte_range
            shift = addresses[name] - input_address
            if not input_range or not output_range:
                continue
            if input_range.start < output_range.stop + shift and output_range.start + shift < input_range.stop:
                is_same_view = shift == 0 and replace(tensor, name=name) == output
                if not (is_same_view and self.plan.supports_in_place):
                    return True
        return False

    def schedule_tasks(
        self, addresses: dict[str, int], regions: list[Region]
    ) -> tuple[list[Task], dict[str, int], list[Region]]:
        """Return the tasks, with the addresses and regions to run them on.

        An input that an output would overwrite is first copied to a temporary allocation.
        """
        tasks = list(self.plan.tasks)
        addresses = dict(addresses)
        for name, tensor in self.tensors.items():
            if name in self.plan.outputs or not self._is_overwritten(tensor, addresses):
                continue
            byte_range = tensor.byte_range
            temporary = memory.allocate_region(len(byte_range), f"a copy of `{name}`")
            regions = [*regions, temporary]
            original_name = f"old {name}"
            addresses[original_name] = addresses[name]
            addresses[name] = temporary.start - byte_range.start
            target = tensor
            if tensor.has_internal_overlap:  # such a view cannot be a destination, so copy all memory that it spans
                element_count = len(byte_range) // tensor.dtype.itemsize
                target = Tensor(name, tensor.dtype, (element_count,), (1,), byte_range.start)
            tasks[:0] = plans.plan_copy(replace(target, name=original_name), target, self.plan.chip)
        return tasks, addresses, regions
