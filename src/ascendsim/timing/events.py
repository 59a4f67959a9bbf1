"""The format of a recording: the instructions of one core of one block, in issue order, at 32 bytes each.

An event holds what can be computed from its own core. The duration of a copy to or from global memory depends on all
cores, so its event holds addresses instead. Flags, queues and barriers have no events: they appear only as waits.
"""

import ctypes
from enum import IntEnum

from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import trailing_zeros
from ascendsim.support.struct_layout import Struct, define_layout

MAX_WAIT_DISTANCE = 63  # an instruction that is further back on its pipe is assumed to have ended
WAIT_OVERLAPS = 0x80  # in a wait between Mmad and Fixpipe: unit flags let the two overlap


class EventType(IntEnum):
    """The type of an event, which gives the meaning of its `amount` and `detail`."""

    LOCAL = 0  # `amount` is cycles; `detail` is the cycles of bank conflicts, or on the scalar pipe a count of calls
    CONTIGUOUS_COPY = 1  # a copy of `amount` bytes at the global address in `detail`
    SEGMENTED_COPY = 2  # a copy of the `amount` segments that precede this event
    SEGMENT = 3  # a `CopySegment`
    SIGNAL = 4  # other cores can wait for this event
    WAIT_FOR_SIGNAL = 5  # waits for the signal that is event `amount` of core `detail`


class CopyFlag(IntEnum):
    """Bit flags that describe a copy to or from global memory."""

    WRITE = 1
    BYPASS_L2 = 2
    FORMAT_CONVERSION = 4


@define_layout
class Event(Struct):
    """One entry of a recording."""

    header: int  # see `pack_header`
    site: int
    # A byte for each pipe: n waits for the n-th latest instruction of that pipe, and 0 for none.
    # The replay overwrites this word with the complement of the event's end time, which is negative.
    waits: int
    detail: int


@define_layout
class CopySegment(Struct):
    """Strided rows of `amount` bytes in global memory. It occupies the slot of one event."""

    header: int
    address: int
    inner: int  # see `pack_dimension`
    outer: int


EVENT_BYTES = ctypes.sizeof(Event)
MAX_SCALAR_CYCLES = 1023
MAX_EVENT_AMOUNT = (1 << 30) - 1


@always_inline
def pack_header(event_type: int, pipe: int, copy_flags: int, op: int, scalar_cycles: int, amount: int) -> int:
    """Pack the first word of an event. `amount` saturates at `MAX_EVENT_AMOUNT`."""
    return (
        event_type | pipe << 3 | copy_flags << 6 | op << 9 | scalar_cycles << 23 | min(amount, MAX_EVENT_AMOUNT) << 33
    )


@always_inline
def get_event_type(header: int) -> int:
    return header & 7


@always_inline
def get_pipe(header: int) -> int:
    return header >> 3 & 7


@always_inline
def get_copy_flags(header: int) -> int:
    return header >> 6 & 7


@always_inline
def get_op(header: int) -> int:
    return header >> 9 & 0x3FFF


@always_inline
def get_scalar_cycles(header: int) -> int:
    """Return the cycles that the scalar pipe spends between the previous event and the issue of this one."""
    return header >> 23 & MAX_SCALAR_CYCLES


@always_inline
def get_amount(header: int) -> int:
    return header >> 33


@always_inline
def pack_dimension(count: int, stride: int) -> int:
    """Pack one dimension of a segment: `count` in the low 24 bits, and `stride` in bytes above them."""
    return count | stride << 24


@always_inline
def get_count(dimension: int) -> int:
    return dimension & 0xFFFFFF


@always_inline
def get_stride(dimension: int) -> int:
    return dimension >> 24


@always_inline
def pack_wait(pipe: int, wait: int) -> int:
    """Return a word of waits in which the byte of `pipe` is `wait`."""
    return wait << 8 * pipe


@always_inline
def get_wait_distance(waits: int, pipe: int) -> int:
    return waits >> 8 * pipe & MAX_WAIT_DISTANCE


@always_inline
def is_overlapping_wait(waits: int, pipe: int) -> bool:
    return waits >> 8 * pipe & WAIT_OVERLAPS != 0


@always_inline
def find_first_awaited_pipe(waits: int) -> int:
    return trailing_zeros(waits) >> 3


@always_inline
def clear_wait(waits: int, pipe: int) -> int:
    return waits & ~pack_wait(pipe, 0xFF)
