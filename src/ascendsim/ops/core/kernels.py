"""The kernel that executes a tiled program, and the tasks that launch kernels."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendsim import asc
from ascendsim.asc.adv.python_calls import ReplayLoop, trace_and_replay_loop
from ascendsim.asc.tensors import create_local_tensor
from ascendsim.ops.core import types
from ascendsim.ops.core.assembler import Register, VectorCall
from ascendsim.ops.core.programs import TiledProgram, TileOperand, TileRoutine
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.tiling import TileGroup
from ascendsim.runtime import device, memory
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.memory import Region

TILING_DATA = "tiling data"  # the key of the gather tables in `addresses`
_COPY_DTYPES = {1: types.U8, 2: types.U16}


class Transfer(NamedTuple):
    """The arguments of one DataCopyPad."""

    operand_index: int
    offset: int  # in elements of the copy dtype, from the first element of the tile
    local: asc.LocalTensor
    params: asc.DataCopyExtParams


class GlobalOperand(NamedTuple):
    """An input or output in global memory."""

    name: str
    offset: int  # in bytes
    tile_strides: Shape  # in bytes
    copy_dtype: asc.DataType

    def get_tile(self, addresses: dict[str, int], tile_index: list[int]) -> asc.GlobalTensor:
        address = addresses[self.name] + self.offset + int(math.sumprod(tile_index, self.tile_strides))
        return asc.GlobalTensor(asc.GlobalAddress(address, self.copy_dtype))


class KernelStage(NamedTuple):
    """A `TileRoutine` whose registers and copies are converted to `asc` objects."""

    group: TileGroup
    table_loads: list[Transfer]
    operands: list[GlobalOperand]
    process_tiles: ReplayLoop  # takes one tile of each operand


def _process_tile(
    loads: list[Transfer], calls: list[VectorCall], stores: list[Transfer], *tiles: asc.GlobalTensor
) -> None:
    """Load, compute and store one tile. A tile fills UB, so the three steps do not overlap."""
    for load in loads:
        asc.data_copy_pad(load.local, tiles[load.operand_index][load.offset :], load.params, asc.DataCopyPadExtParams())
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    for call in calls:
        call.function(*call.arguments)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    for store in stores:
        asc.data_copy_pad(tiles[store.operand_index][store.offset :], store.local, store.params)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def tile_loop(stages: list[KernelStage], addresses: dict[str, int]) -> None:
    """Kernel: process this core's contiguous range of the tiles of all `stages`."""
    block_index = asc.get_block_idx()
    block_count = asc.get_block_num()
    tile_count = sum(stage.group.tile_count for stage in stages)
    start = tile_count * block_index // block_count
    stop = tile_count * (block_index + 1) // block_count
    for stage in stages:
        assigned_tiles = range(max(start, 0), min(stop, stage.group.tile_count))
        if assigned_tiles:
            for load in stage.table_loads:
                tables = asc.GlobalTensor(asc.GlobalAddress(addresses[TILING_DATA], asc.uint32))
                asc.data_copy_pad(load.local, tables[load.offset :], load.params, asc.DataCopyPadExtParams())
        axis = stage.group.loop_axis
        steps = [0 if axis is None else operand.tile_strides[axis] for operand in stage.operands]
        for tile_index, run_length in stage.group.iterate_runs(assigned_tiles):
            first_tiles = [operand.get_tile(addresses, tile_index) for operand in stage.operands]
            stage.process_tiles(first_tiles, steps, run_length)
        start -= stage.group.tile_count
        stop -= stage.group.tile_count


def _create_local_tensor(register: Register) -> asc.LocalTensor:
    """Create a tensor that has the bounds of the register's buffer. All cores share it, as their UB layout is equal."""
    start = register.buffer.address
    stop = start + register.buffer.size_bytes
    position = int(asc.TPosition.VECCALC)
    return create_local_tensor((start + register.offset, start, stop, position), asc.DataType(register.dtype))


def _get_copy_dtype(tensor: Tensor) -> types.Type:
    """Return the unsigned type in which elements are copied. A wider element is copied as several 32-bit words."""
    return _COPY_DTYPES.get(tensor.dtype.itemsize, types.U32)


def _iterate_transfers(operand: TileOperand, operand_index: int) -> Iterator[Transfer]:
    register = operand.register.view(_get_copy_dtype(operand.tensor))
    for copy in operand.copy_plan.list_copies():
        if operand.is_store:
            gaps = (copy.local_gap_blocks, copy.global_gap_bytes)
        else:
            gaps = (copy.global_gap_bytes, copy.local_gap_blocks)
        local = _create_local_tensor(register._replace(offset=register.offset + copy.local_offset))
        params = asc.DataCopyExtParams(copy.burst_count, copy.burst_bytes, *gaps, 0)
        yield Transfer(operand_index, copy.global_offset // register.dtype.itemsize, local, params)


def _bind_registers(call: VectorCall) -> VectorCall:
    """Replace each register in the arguments of `call` with a LocalTensor."""
    arguments = (_create_local_tensor(value) if isinstance(value, Register) else value for value in call.arguments)
    return VectorCall(call.function, tuple(arguments))


def _create_stage(
    routine: TileRoutine, tile_strides: dict[Tensor, Shape], gather_tables: list[np.ndarray[Any, Any]]
) -> KernelStage:
    """Convert `routine` to a stage, and append the tables that it needs to `gather_tables`."""
    table_loads = []
    for operand in routine.operands:
        if operand.gather_table:
            offsets = operand.build_gather_offsets()
            local = _create_local_tensor(operand.gather_table)
            start = sum(map(len, gather_tables))
            table_loads.append(Transfer(0, start, local, asc.DataCopyExtParams(1, offsets.nbytes)))
            gather_tables.append(offsets)
    tensors = [operand.tensor for operand in routine.operands]
    global_operands = [
        GlobalOperand(tensor.name, tensor.offset, tile_strides[tensor], asc.DataType(_get_copy_dtype(tensor)))
        for tensor in tensors
    ]

    def list_transfers(operands: list[TileOperand]) -> list[Transfer]:
        transfers: list[Transfer] = []
        for operand in operands:
            transfers += _iterate_transfers(operand, tensors.index(operand.tensor))
        return transfers

    loads = list_transfers(routine.loads)
    stores = list_transfers(routine.stores)
    calls = list(map(_bind_registers, routine.calls))

    @trace_and_replay_loop  # all tiles of a group execute the same instructions, so Python issues them only once
    def process_tile(*tiles: asc.GlobalTensor) -> None:
        _process_tile(loads, calls, stores, *tiles)

    return KernelStage(routine.group, table_loads, global_operands, process_tile)


def _launch_kernel(
    function: Callable[..., Any],
    block_count: int,
    arguments: list[Any],
    regions: list[Region],
    name: str,
    **options: Any,
) -> LaunchResult:
    settings = _disable_auto_sync(device.get_current_device())
    return asc.launch(function, block_count, arguments, regions, settings, name=name, **options)


@functools.cache
def _disable_auto_sync(settings: device.Device) -> device.Device:
    """Return `settings` without auto-sync. The kernels of the library contain all the barriers that they need."""
    return dataclasses.replace(settings, auto_sync=False)


class TiledTask:
    """A launch of `tile_loop` for a tiled program."""

    def __init__(self, name: str, program: TiledProgram, block_count: int) -> None:
        self.name = name
        self._program = program
        self._block_count = block_count

    @functools.cached_property
    def _stages_and_tables(self) -> tuple[list[KernelStage], np.ndarray[Any, Any] | None]:
        tables: list[np.ndarray[Any, Any]] = []
        stages = [_create_stage(routine, self._program.tile_strides, tables) for routine in self._program.routines]
        return stages, np.concatenate(tables) if tables else None

    def run(self, addresses: dict[str, int], regions: list[Region]) -> LaunchResult:
        stages, tables = self._stages_and_tables
        if tables is not None:
            table_region = memory.map_array(tables, f"the {TILING_DATA}")
            regions = [*regions, table_region]
            addresses = addresses | {TILING_DATA: table_region.start}
        return _launch_kernel(tile_loop, self._block_count, [stages, addresses], regions, self.name)


@dataclass(frozen=True)
class KernelTask:
    """A launch of a custom kernel that an operator adds with `Plan.launch`."""

    name: str
    function: Callable[..., Any]
    block_count: int
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def run(self, addresses: dict[str, int], regions: list[Region]) -> LaunchResult:
        arguments = [
            asc.GlobalAddress(addresses[argument.name] + argument.offset, asc.DataType(argument.dtype))
            if isinstance(argument, Tensor)
            else argument
            for argument in self.arguments
        ]
        return _launch_kernel(self.function, self.block_count, arguments, regions, self.name, **self.options)
