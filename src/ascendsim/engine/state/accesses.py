"""Memory accesses, their histories, and the vector clocks that order them.

An *epoch* is the sequence number of an instruction on its pipe, counted from 1.
"""

from enum import IntEnum
from typing import Annotated

from ascendsim.isa.enums import PIPE_COUNT
from ascendsim.jit.attributes import always_inline
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout

LOG_COUNT = 2 * PIPE_COUNT


class AccessType(IntEnum):
    """The type of a memory access. Types from WRITE on modify memory; those from CACHED_STORE on are scalar stores."""

    READ = 0
    UNCACHED_READ = 1  # a scalar read that is certain to miss the data cache, as in a polling loop
    POSSIBLY_STALE_READ = 2  # a scalar read of a line that was cached before the core's last wait
    WRITE = 3
    ATOMIC = 4
    CACHED_STORE = 5  # a scalar write into the data cache
    UNCACHED_STORE = 6  # a scalar write that bypasses the data cache
    UNFLUSHED_STORE = 7  # stored bytes that were still in the data cache when the core signaled other cores


@define_layout
class VectorClock(Struct):
    """For each pipe, the epoch up to which its instructions are known to have finished."""

    epochs: Annotated[Array[int], PIPE_COUNT]


@define_layout
class Span(Struct):
    """The bytes of an access: `group_count` groups of `run_count` runs of `run_bytes` contiguous bytes.

    Strides are in bytes. If `lane_bits` is not 0, each run is a data block, and only the lanes in the mask count.
    """

    start: int
    end: int  # exclusive
    run_bytes: int
    run_count: int
    run_stride: int
    group_count: int
    group_stride: int
    lane_bits: int
    mask_low: int
    mask_high: int


@define_layout
class Access(Struct):
    """One memory access of an instruction, as stored in an access history."""

    span: Span
    epoch: int
    site: int
    op: int
    access_type: int
    pipe: int
    round_index: int  # the scheduler round whose data a global access observed; 0 for a local access
    vector_epoch: int  # the number of vector instructions that the core had issued


@define_layout
class AccessLog(Struct):
    """The reads or the writes of one pipe, oldest first."""

    entries: Ref[Array[Access]]
    count: int
    capacity: int
    newest_epoch: int
    low: int  # all entries are within [low, high)
    high: int


@define_layout
class AccessHistory(Struct):
    """A core's accesses to its local memories, or a block's accesses to global memory."""

    log_mask: int  # a bit for each log that has entries
    logs: Annotated[Array[AccessLog], LOG_COUNT]  # indexed by `get_log_index`


@always_inline
def get_log_index(pipe: int, access_type: int) -> int:
    """Return the index of the log that holds the accesses of `access_type` on `pipe`."""
    return 2 * pipe + (1 if access_type >= AccessType.WRITE else 0)


@always_inline
def get_log_pipe(log_index: int) -> int:
    """Return the pipe whose accesses a log holds."""
    return log_index >> 1


@always_inline
def is_write_log(log_index: int) -> bool:
    """Return whether a log holds writes."""
    return log_index & 1 != 0
