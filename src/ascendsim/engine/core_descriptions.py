"""Builds the struct from which compiled code reads a core type's pipes, memories and routes."""

import functools

from ascendsim.chips import Chip
from ascendsim.chips.architecture import CoreType
from ascendsim.engine.state import ARENA, INVALID_INDEX, MEMORY_COUNT, CoreDescription
from ascendsim.isa.enums import POSITION_COUNT, Hardware, Pipe, encode_hard_event
from ascendsim.isa.topology import Topology, get_topology
from ascendsim.support.errors import InputError


def _set_memories(description: CoreDescription, chip: Chip, core_type: CoreType, topology: Topology) -> None:
    """Lay out the memories of `core_type` in the arena. Those of other core types get size 0."""
    extents: dict[Hardware, tuple[int, int]] = {}
    end = 0
    for name in core_type.memories:
        size_bytes = chip.get_memory_bytes(name)
        extents[Hardware[name]] = (end, size_bytes)
        end += size_bytes
    if end > ARENA.local_capacity_bytes:
        raise InputError(
            f"the local memories of {chip.name} must total at most {ARENA.local_capacity_bytes} B, got {end} B"
        )
    for position, hardware in topology.memory_by_position.items():
        memory = description.memories[position]
        memory.hardware = hardware
        memory.base, memory.size = extents.get(hardware, (ARENA.scratch, 0))


def _set_routes(description: CoreDescription, topology: Topology) -> None:
    for index in range(MEMORY_COUNT * MEMORY_COUNT):
        description.copy_pipes[index] = INVALID_INDEX
    for (source_memory, destination_memory), pipe in topology.copy_pipes.items():
        description.copy_pipes[source_memory * MEMORY_COUNT + destination_memory] = pipe
    for index in range(POSITION_COUNT * POSITION_COUNT):
        description.queue_routes[index].event = INVALID_INDEX
    for (source, destination), path in topology.queue_paths.items():
        route = description.queue_routes[source * POSITION_COUNT + destination]
        route.position = path.position
        route.event = encode_hard_event(path.producer, path.consumer)


@functools.cache
def describe_core(chip: Chip, core_type: CoreType) -> CoreDescription:
    """Return the description of the cores of `core_type` on `chip`. It lives as long as the process."""
    topology = get_topology(chip.architecture)
    description = CoreDescription(pipe_mask=sum(1 << Pipe[name] for name in core_type.pipes))
    for first, second in core_type.auto_sync_pairs:
        description.auto_sync_pipes[Pipe[first]] |= 1 << Pipe[second]
        description.auto_sync_pipes[Pipe[second]] |= 1 << Pipe[first]
    _set_memories(description, chip, core_type, topology)
    _set_routes(description, topology)
    return description
