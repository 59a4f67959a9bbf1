"""The state of the scalar unit's data cache."""

from ascendsim.jit.attributes import always_inline
from ascendsim.support.struct_layout import Struct, define_layout

CACHE_LINE_SHIFT = 6
CACHE_LINE_BYTES = 1 << CACHE_LINE_SHIFT
CACHE_LINE_COUNT = 512


@define_layout
class CacheLineState(Struct):
    """A line of the data cache. The engine writes values through to memory, so a line holds no data."""

    address: int  # a checker address, or 0 if the line is empty
    load_round: int  # the scheduler round whose data the line holds
    dirty_mask: int  # a bit for each byte that has been stored and not flushed
    store_site: int
    store_op: int
    stale_mask: int  # a bit for each byte that a copy has overwritten in global memory
    copy_site: int
    copy_op: int


@always_inline
def get_line_start(address: int) -> int:
    """Round `address` down to the start of a cache line."""
    return address & -CACHE_LINE_BYTES


@always_inline
def get_line_end(end: int) -> int:
    """Round the exclusive `end` of a range up to the end of a cache line."""
    return (end + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES
