"""The description of a core type, which `engine.core_descriptions` builds from a chip."""

from typing import Annotated

from ascendsim.isa.enums import PIPE_COUNT, POSITION_COUNT, Hardware
from ascendsim.support.struct_layout import Array, Struct, define_layout

MEMORY_COUNT = int(Hardware.MAX) + 1


@define_layout
class LocalMemory(Struct):
    """The memory behind a TPosition."""

    hardware: int  # a Hardware
    base: int  # its offset in the arena
    size: int  # in bytes; 0 if the core type has no such memory


@define_layout
class QueueRoute(Struct):
    """The position of a queue's buffers, and the event that its EnQue sets."""

    position: int
    event: int  # INVALID_INDEX if no queue connects the two positions


@define_layout
class CoreDescription(Struct):
    """The memories, routes and pipes of a core type. Both route tables are indexed by source, then destination."""

    memories: Annotated[Array[LocalMemory], POSITION_COUNT]
    copy_pipes: Annotated[Array[int], MEMORY_COUNT * MEMORY_COUNT]  # INVALID_INDEX if there is no such copy
    queue_routes: Annotated[Array[QueueRoute], POSITION_COUNT * POSITION_COUNT]
    pipe_mask: int  # a bit for each pipe that the core type has
    auto_sync_pipes: Annotated[
        Array[int], PIPE_COUNT
    ]  # for each pipe, a bit for each pipe that auto-sync orders it with
