"""An architecture's pipes, memories and routes, as the enumerations of the instruction set."""

import functools
from typing import NamedTuple

from ascendsim.chips.architecture import Architecture
from ascendsim.isa.enums import Hardware, Pipe, TPosition


class QueuePath(NamedTuple):
    """Where a queue's buffers are, and the pipes that write and read them."""

    position: TPosition
    producer: Pipe
    consumer: Pipe


class Topology(NamedTuple):
    """The memory of each position, and the legal routes by source and destination."""

    memory_by_position: dict[TPosition, Hardware]
    copy_pipes: dict[tuple[Hardware, Hardware], Pipe]
    queue_paths: dict[tuple[TPosition, TPosition], QueuePath]  # a TQue names one position twice


@functools.cache
def get_topology(architecture: Architecture) -> Topology:
    """Return the topology of `architecture`. A name that is not in an enumeration raises KeyError."""
    memory_by_position = {
        TPosition[position]: Hardware[memory]
        for memory, positions in architecture.positions.items()
        for position in positions
    }
    memory_by_position[TPosition.MAX] = Hardware.MAX
    copy_pipes = {
        (Hardware[source], Hardware[destination]): Pipe[pipe]
        for source, destination, pipe in architecture.routes.copies
    }
    queue_paths = {
        (TPosition[source], TPosition[destination]): QueuePath(TPosition[position], Pipe[producer], Pipe[consumer])
        for source, destination, position, producer, consumer in architecture.routes.queues
    }
    return Topology(memory_by_position, copy_pipes, queue_paths)
