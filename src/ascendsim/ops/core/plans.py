"""Phase 1 of an operator call: plans the launches and the workspace from the arguments' shapes and dtypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ascendsim.chips import Chip
from ascendsim.ops.core import contracts, programs, values
from ascendsim.ops.core.aicpu import HostTask
from ascendsim.ops.core.kernels import KernelTask, TiledTask
from ascendsim.ops.core.status import Status, check_argument
from ascendsim.ops.core.tensors import Shape, Tensor, get_contiguous_strides
from ascendsim.ops.core.types import Number, Type
from ascendsim.ops.core.values import Value
from ascendsim.ops.core.vector_builder import UnsupportedTypeError
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.memory import Region
from ascendsim.support.rounding import round_up

WORKSPACE = "workspace"  # the name under which the workspace address is bound
WORKSPACE_ALIGNMENT_BYTES = 512
SPLIT_ROW_LANES = 64  # the row length into which a long contiguous reduced axis is split
MIN_SPLIT_AXIS_LENGTH = 8 * SPLIT_ROW_LANES


class Task(Protocol):
    """One launch of a plan."""

    def run(self, addresses: dict[str, int], regions: list[Region]) -> LaunchResult:
        """Run with the address of each tensor name. The launch may access only `regions`."""


@dataclass(frozen=True)
class Output:
    """An output parameter. `tensor` is None if the caller requests a new array."""

    name: str = ""
    tensor: Tensor | None = None

    @property
    def dtype(self) -> Type | None:
        return self.tensor.dtype if self.tensor else None


class Plan:
    """The outputs, tasks and workspace size of one operator call. The operator's definition adds them."""

    def __init__(self, name: str, chip: Chip, inputs: Sequence[Tensor] = (), l2: str = "cold") -> None:
        self.name = name
        self.chip = chip
        self.inputs = inputs
        self.l2 = l2
        self.tasks: list[Task] = []
        self.outputs: dict[str, Tensor] = {}
        self.workspace_size = 0
        self.supports_in_place = True  # an input and an output may be the same view

    def output(
        self,
        out: Output,
        shape: Shape,
        dtype: Type,
        allowed: Sequence[Type] | None = None,
        status: int = Status.ERR_PARAM_INVALID,
    ) -> Tensor:
        """Register `out` and return its tensor. If the caller passed none, describe a new one of `shape` and `dtype`.

        The dtype must be in `allowed`, which defaults to `dtype` alone. A wrong shape raises an error with `status`.
        """
        tensor = out.tensor or Tensor(out.name, dtype, shape, self._choose_output_strides(shape))
        contracts.typed(allowed or [dtype], tensor)
        contracts.check_shape(tensor, shape, status)
        contracts.check_rank(tensor)
        message = f"{tensor} must not have overlapping elements, got the strides {list(tensor.strides)}"
        check_argument(not tensor.has_internal_overlap, message)
        self.outputs[out.name] = tensor
        return tensor

    def _choose_output_strides(self, shape: Shape) -> Shape:
        """Return column-major strides if all inputs have them, as NumPy does, and row-major strides otherwise."""
        input_layouts = {(tensor.shape, tensor.strides) for tensor in self.inputs}
        column_major = get_contiguous_strides(shape[::-1])[::-1]
        if input_layouts == {(shape, column_major)} and 0 not in shape:
            return column_major
        return get_contiguous_strides(shape)

    def workspace(self, shape: Shape, dtype: Type) -> Tensor:
        """Allocate a contiguous tensor in the workspace."""
        tensor = Tensor(WORKSPACE, dtype, shape, get_contiguous_strides(shape), self.workspace_size)
        self._reserve_workspace(tensor, 1)
        return tensor

    def _reserve_workspace(self, tensor: Tensor, copy_count: int) -> None:
        """Extend the workspace to hold `copy_count` consecutive copies of `tensor`, its last allocation."""
        self.workspace_size = tensor.offset + round_up(copy_count * len(tensor.byte_range), WORKSPACE_ALIGNMENT_BYTES)

    def dense(self, tensor: Tensor, dtype: Type | None = None) -> Tensor:
        """Return `tensor` if it is contiguous and has `dtype`, and otherwise a converted copy in the workspace."""
        dtype = tensor.dtype if dtype is None else dtype
        if tensor.is_contiguous and tensor.dtype == dtype:
            return tensor
        copy = self.workspace(tensor.shape, dtype)
        self.assign(copy, values.load(tensor))
        return copy

    def launch(self, kernel: Any, blocks: int, *arguments: Any, **options: Any) -> None:
        """Add a launch of `kernel` with the `options` of `asc.launch`. Tensors are passed to it as global addresses."""
        self.tasks.append(KernelTask(self.name, kernel, blocks, arguments, options))
        self.supports_in_place = False

    def fill(self, tensor: Tensor, number: Number) -> None:
        """Set every element of `tensor` to `number`."""
        self.assign(tensor, values.create_constant(number, tensor.dtype))

    def assign(self, tensor: Tensor, value: Value, reduced_axes: Shape = ()) -> None:
        """Store `value` in `tensor`, converted to its dtype. All reductions in `value` are along `reduced_axes`."""
        self.assign_all({tensor: value}, reduced_axes)

    def assign_all(self, results: dict[Tensor, Value], reduced_axes: Shape = ()) -> None:
        """Store several values, as `assign` does. If the vector unit lacks a dtype, the AI CPU computes all of them."""
        results = {tensor: value.to(tensor.dtype) for tensor, value in results.items()}
        shape = contracts.broadcast(*results, *values.collect_loaded_tensors(results.values()))
        if 0 in shape:
            return
        task_count = len(self.tasks)
        workspace_size = self.workspace_size
        try:
            self._add_vector_tasks(results, shape, reduced_axes)
        except UnsupportedTypeError:
            del self.tasks[task_count:]
            self.workspace_size = workspace_size
            self.tasks.append(HostTask(self.name, results, shape, reduced_axes))

    def _add_program(self, program: programs.TiledProgram | None) -> programs.TiledProgram:
        if program is None:
            raise MemoryError(f"no tile of {self.name} fits in UB")
        self.tasks.append(TiledTask(self.name, program, min(program.tile_count, self.chip.vector_cores)))
        return program

    def _add_vector_tasks(self, results: dict[Tensor, Value], shape: Shape, reduced_axes: Shape) -> None:
        """Add one launch if a tile can cover `reduced_axes`. Otherwise compute each reduction in a separate pass."""
        if program := programs.build_program(results, shape, reduced_axes, self.chip):
            self._add_program(program)
            return
        roots = list(results.values())
        while reductions := [node for node in values.collect_nodes(roots) if node.operation in values.REDUCTIONS]:
            reduction = reductions[0]
            result = self.workspace(contracts.get_reduced_shape(shape, reduced_axes), reduction.dtype)
            self._add_reduction(result, reduction, shape, reduced_axes)
            roots = values.replace_nodes(roots, {reduction: values.load(result)})
        for result_shape in dict.fromkeys(tensor.shape for tensor in results):
            group = {tensor: root for tensor, root in zip(results, roots, strict=True) if tensor.shape == result_shape}
            self._add_program(programs.build_program(group, result_shape, (), self.chip))

    def _add_reduction(self, result: Tensor, node: Value, shape: Shape, reduced_axes: Shape) -> None:
        """Compute the reduction `node` into `result`. Partial results go to the workspace and are reduced again."""
        if (axis := _find_axis_to_split(node, shape, reduced_axes)) is not None:
            partials = self._add_split_reduction(node, shape, reduced_axes, axis)
            reduced_axes = (axis,)
        else:
            program = programs.build_program({result: node}, shape, reduced_axes, self.chip, full_reduction=False)
            if program and program.partial_count == 1:
                self._add_program(program)
                return
            first = self.workspace(result.shape, node.dtype)
            program = programs.build_program({first: node}, shape, reduced_axes, self.chip, full_reduction=False)
            partial_count = self._add_program(program).partial_count
            self._reserve_workspace(first, partial_count)
            partials = first.view((partial_count, *first.shape), (first.size, *first.strides))
            result = result.unsqueeze((0,))
            reduced_axes = (0,)
        next_node = Value(node.operation, node.dtype, (values.load(partials),))
        self._add_reduction(result, next_node, partials.shape, reduced_axes)

    def _add_split_reduction(self, node: Value, shape: Shape, reduced_axes: Shape, axis: int) -> Tensor:
        """Split `axis` into rows of `SPLIT_ROW_LANES` and reduce across the rows, which needs no transpose.

        Return the partial results. Those of the incomplete last row follow the others along `axis`.
        """
        full_row_count, tail_length = divmod(shape[axis], SPLIT_ROW_LANES)
        partial_shape = list(contracts.get_reduced_shape(shape, reduced_axes))
        partial_shape[axis] = SPLIT_ROW_LANES + tail_length
        partials = self.workspace(tuple(partial_shape), node.dtype)
        split_reduced_axes = tuple(other + 1 if other > axis else other for other in reduced_axes)
        loads = {load: load.tensor.broadcast_to(shape) for load in values.collect_nodes([node]) if load.tensor}
        segments = [(0, full_row_count, SPLIT_ROW_LANES, 0)]
        if tail_length:
            segments.append((full_row_count * SPLIT_ROW_LANES, 1, tail_length, SPLIT_ROW_LANES))
        for source_start, row_count, row_length, result_start in segments:
            split_loads = {
                load: values.load(tensor.split_axis(axis, source_start, row_count, row_length))
                for load, tensor in loads.items()
            }
            (split_node,) = values.replace_nodes([node], split_loads)
            split_shape = (*shape[:axis], row_count, row_length, *shape[axis + 1 :])
            result = partials.split_axis(axis, result_start, 1, row_length)
            self._add_reduction(result, split_node, split_shape, split_reduced_axes)
        return partials


def _find_axis_to_split(node: Value, shape: Shape, reduced_axes: Shape) -> int | None:
    """Return the axis with the smallest stride in the largest source of `node`, if it is reduced and long."""
    largest = max(values.collect_loaded_tensors([node]), key=lambda tensor: len(tensor.byte_range))
    strides = largest.broadcast_to(shape).strides
    varying_axes = [axis for axis, stride in enumerate(strides) if stride]
    axis = min(varying_axes, key=lambda axis: abs(strides[axis]), default=None)
    return axis if axis is not None and axis in reduced_axes and shape[axis] >= MIN_SPLIT_AXIS_LENGTH else None


def plan_copy(source: Tensor, target: Tensor, chip: Chip) -> list[Task]:
    """Return the tasks that copy `source` to `target`."""
    plan = Plan("Copy", chip)
    plan.assign(target, values.load(source))
    return plan.tasks
