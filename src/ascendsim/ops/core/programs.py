"""Compiles expressions into a tiled program: the copies and vector calls for each shape of tile."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ascendsim.chips import Chip
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.ops.core import assembler, tile_copies, tiling, values
from ascendsim.ops.core.assembler import Register, VectorCall
from ascendsim.ops.core.lowering import Lowering
from ascendsim.ops.core.tensors import Shape, Tensor, get_contiguous_strides
from ascendsim.ops.core.tile_copies import CopyPlan
from ascendsim.ops.core.tiling import IterationSpace, TileGroup, TileLayout
from ascendsim.ops.core.types import F32, U32
from ascendsim.ops.core.values import Value
from ascendsim.ops.core.vector_builder import VectorBuilder
from ascendsim.support.rounding import ceil_div

MAX_LANE_COUNT = 1 << 15
SELECT_SCRATCH_BYTES = 8192  # Select uses this region at the end of UB


@dataclass(frozen=True)
class TileOperand:
    """A tile of an input or output, and the register that it is copied to or from."""

    tensor: Tensor
    layout: TileLayout
    copy_plan: CopyPlan
    register: Register
    gather_table: Register | None  # None if the tile is copied directly
    is_store: bool

    def build_gather_offsets(self) -> np.ndarray[Any, Any]:
        """Return the contents of `gather_table`: the source offset in bytes of each 16-bit or 32-bit word."""
        assert self.copy_plan.staging
        source_lanes = tile_copies.build_gather_table(self.layout, self.copy_plan.staging, self.is_store)
        item_size = self.tensor.dtype.itemsize
        return np.asarray(np.add.outer(source_lanes * max(item_size, 2), np.arange(0, item_size, 4)), U32).ravel()


@dataclass
class TileRoutine:
    """The loads, vector calls and stores that process each tile of `group`."""

    group: TileGroup
    loads: list[TileOperand] = field(default_factory=list)
    calls: list[VectorCall] = field(default_factory=list)
    stores: list[TileOperand] = field(default_factory=list)

    @property
    def operands(self) -> list[TileOperand]:
        return [*self.loads, *self.stores]

    def assign_addresses(self) -> int:
        """Assign UB addresses to all buffers, and return the peak UB usage in bytes."""
        tables = [operand.gather_table.buffer for operand in self.operands if operand.gather_table]
        inputs = [operand.register.buffer for operand in self.loads]
        outputs = [operand.register.buffer for operand in self.stores]
        return assembler.assign_addresses(self.calls, tables + inputs, tables + outputs)


@dataclass(frozen=True)
class TiledProgram:
    """The tiling data for one launch of `kernels.tile_loop`."""

    routines: list[TileRoutine]
    tile_strides: dict[Tensor, Shape]  # the distance between consecutive tiles along each axis, in bytes
    partial_count: int  # the number of tiles that contribute to each result of the reduction

    @property
    def tile_count(self) -> int:
        return sum(routine.group.tile_count for routine in self.routines)


def _create_operand(space: IterationSpace, layout: TileLayout, tensor: Tensor, is_store: bool) -> TileOperand:
    strides = space.strides[tensor]
    item_size = tensor.dtype.itemsize
    # An operand that is constant along the reduced axes needs one row. Only 32-bit rows can be broadcast in UB.
    if not any(strides[: space.reduced_rank]) and (is_store or item_size == 4):
        layout = layout.result_layout
    copy_plan = tile_copies.plan_copies(layout, space.shape, strides, item_size, is_store)
    copied_lane_count = layout.lane_count
    gather_table = None
    if copy_plan.staging:
        copied_lane_count = copy_plan.staging.lane_count
        gathered_lane_count = copied_lane_count if is_store else layout.lane_count
        gather_table = assembler.create_register(U32, gathered_lane_count * max(item_size // 4, 1))
    register = assembler.create_register(tensor.dtype, copied_lane_count)
    return TileOperand(tensor, layout, copy_plan, register, gather_table, is_store)


def _build_routine(space: IterationSpace, group: TileGroup, results: dict[Tensor, Value]) -> TileRoutine:
    routine = TileRoutine(group)
    builder = VectorBuilder()
    inputs = {}
    for tensor in values.collect_loaded_tensors(results.values()):
        operand = _create_operand(space, group.layout, tensor, is_store=False)
        register = operand.register
        if operand.gather_table:
            register = builder.gather_lanes(register, operand.gather_table, operand.layout.lane_count)
        inputs[tensor] = register
        routine.loads.append(operand)
    lowering = Lowering(builder, group.layout, inputs)
    for tensor, value in results.items():
        operand = _create_operand(space, group.layout, tensor, is_store=True)
        register = lowering.lower_for_store(value, operand.layout.lane_count)
        if operand.gather_table:
            register = builder.gather_lanes(register, operand.gather_table, operand.register.lane_count)
        routine.stores.append(replace(operand, register=register))
    routine.calls = builder.calls
    return routine


def _try_build_routines(
    space: IterationSpace, layout: TileLayout, results: dict[Tensor, Value], chip: Chip
) -> list[TileRoutine] | None:
    """Build a routine for each tile group. Return None if one of them does not fit in UB."""
    routines = []
    for group in tiling.iterate_tile_groups(space, layout):
        routine = _build_routine(space, group, results)
        if routine.assign_addresses() > chip.ub_bytes - SELECT_SCRATCH_BYTES:
            return None
        routine.calls = assembler.insert_barriers(routine.calls)
        routines.append(routine)
    return routines


def _compute_tile_strides(
    space: IterationSpace, layout: TileLayout, results: dict[Tensor, Value]
) -> tuple[dict[Tensor, Shape], int]:
    """Return `tile_strides` and `partial_count`. Partial results are consecutive in the memory of the result."""
    tile_counts = tuple(ceil_div(space.shape[axis], layout.extents[axis]) for axis in range(space.reduced_rank))
    partial_count = math.prod(tile_counts)
    tile_strides = {}
    for tensor, strides in space.strides.items():
        steps = [extent * stride for extent, stride in zip(layout.extents, strides, strict=True)]
        if tensor in results and partial_count > 1:
            steps[: space.reduced_rank] = [stride * tensor.size for stride in get_contiguous_strides(tile_counts)]
        tile_strides[tensor] = tuple(step * tensor.dtype.itemsize for step in steps)
    return tile_strides, partial_count


def build_program(
    results: dict[Tensor, Value], shape: Shape, reduced_axes: Shape, chip: Chip, full_reduction: bool = True
) -> TiledProgram | None:
    """Compile `results` with the largest tiles that fit in UB, or return None if no tile fits.

    With `full_reduction`, each tile must cover `reduced_axes`. Otherwise tiles may produce partial results.
    """
    tensors = list(dict.fromkeys([*results, *values.collect_loaded_tensors(results.values())]))
    space = IterationSpace.from_tensors(shape, reduced_axes, tensors)
    inner_alignment = 0
    if full_reduction:
        nodes = values.collect_nodes(results.values())
        if all(node.dtype == F32 for node in nodes if node.operation in values.REDUCTIONS):
            inner_alignment = tiling.get_inner_alignment(space)
        max_reduction_size = MAX_LANE_COUNT if inner_alignment else tiling.MAX_OUTER_REDUCTION_SIZE
        if math.prod(space.shape[: space.reduced_rank]) > max_reduction_size:
            return None
    max_lane_count = MAX_LANE_COUNT
    previous_layout = None
    while max_lane_count >= DATA_BLOCK_BYTES:
        layout = tiling.find_largest_tile(space, max_lane_count, full_reduction, inner_alignment)
        if layout != previous_layout and (routines := _try_build_routines(space, layout, results, chip)):
            return TiledProgram(routines, *_compute_tile_strides(space, layout, results))
        max_lane_count //= 2
        previous_layout = layout
    return None
