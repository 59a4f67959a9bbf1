"""Event flags and their numbering.

An *event* is the value of a HardEvent: three bits of source pipe, then three bits of target pipe. A *flag* is an event
followed by three bits of event ID. A *flag mask* is one word for one source pipe, with a bit for each of its flags.
"""

from ascendsim.engine.state.accesses import VectorClock
from ascendsim.isa.enums import EVENT_ID_COUNT, PIPE_COUNT
from ascendsim.jit.attributes import always_inline
from ascendsim.jit.primitives import trailing_zeros
from ascendsim.support.struct_layout import Struct, define_layout

_FIELD_BITS = 3
_FIELD_MASK = (1 << _FIELD_BITS) - 1
_FLAGS_PER_SOURCE = PIPE_COUNT * EVENT_ID_COUNT
FLAG_COUNT = PIPE_COUNT * _FLAGS_PER_SOURCE

assert PIPE_COUNT == EVENT_ID_COUNT == 1 << _FIELD_BITS, "a pipe and an event ID must each fill one field of a flag"


@define_layout
class EventFlag(Struct):
    """A flag that is set, and the instruction that last set it."""

    clock: VectorClock  # acquired by the instruction that waits for the flag
    set_count: int  # the number of sets that no wait has consumed
    site: int
    op: int
    is_stalled: int  # the source pipe was waiting for a flag that is not set


@define_layout
class BlockedWait(Struct):
    """A WaitFlag for a flag that is not set."""

    site: int
    op: int
    flag: int


@always_inline
def get_event_source(event: int) -> int:
    """Return the pipe that sets the flags of `event`."""
    return event >> _FIELD_BITS


@always_inline
def get_event_target(event: int) -> int:
    """Return the pipe that waits for the flags of `event`."""
    return event & _FIELD_MASK


@always_inline
def reverse_event(event: int) -> int:
    """Return the event from the target pipe of `event` to its source pipe."""
    return get_event_target(event) << _FIELD_BITS | get_event_source(event)


@always_inline
def make_flag(event: int, event_id: int) -> int:
    """Return the flag with `event` and `event_id`."""
    return event * EVENT_ID_COUNT + event_id


@always_inline
def get_flag_source(flag: int) -> int:
    """Return the pipe that sets `flag`."""
    return flag >> 2 * _FIELD_BITS


@always_inline
def get_flag_target(flag: int) -> int:
    """Return the pipe that waits for `flag`."""
    return flag >> _FIELD_BITS & _FIELD_MASK


@always_inline
def get_flag_bit(flag: int) -> int:
    """Return the bit of `flag` in the flag mask of its source pipe."""
    return 1 << (flag & (_FLAGS_PER_SOURCE - 1))


@always_inline
def get_lowest_flag(source: int, flag_mask: int) -> int:
    """Return the lowest flag in `flag_mask`, which is a nonzero mask of pipe `source`."""
    return source * _FLAGS_PER_SOURCE + trailing_zeros(flag_mask)


@always_inline
def get_event_id_mask(flag_mask: int, target: int) -> int:
    """Return a bit for the event ID of each flag in `flag_mask` that has the target pipe `target`."""
    return flag_mask >> target * EVENT_ID_COUNT & ((1 << EVENT_ID_COUNT) - 1)
