"""Reports of faults, which `runtime.diagnostics` converts to findings."""

from typing import Annotated

from ascendsim.engine.state.accesses import Access
from ascendsim.engine.state.buffers import Buffer
from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout

MAX_SYNCED_BLOCK_COUNT = 256  # the checker tracks synchronization only among blocks with a lower index
REPORT_VALUE_COUNT = 3


@define_layout
class Report(Struct):
    """The details of the first occurrence of a fault at a pair of call sites, and its number of occurrences.

    For a fault across cores, `current_access` is a write and `previous_access` is the conflicting access. For a
    blocked WaitFlag, `previous_access` is the SetFlag that was issued too late.
    """

    fault: int
    count: int
    block: int  # the block that executed `current_access`
    previous_block: int  # the block that executed `previous_access`, for a fault across cores
    block_count: int  # the number of blocks on which the fault occurred
    last_block: int
    block_bitmap: Annotated[Array[int], MAX_SYNCED_BLOCK_COUNT // 64]  # the blocks of a fault across cores
    address: int  # an offset in the arena, a checker address in global memory, or INVALID_ADDRESS
    values: Annotated[Array[int], REPORT_VALUE_COUNT]  # named by the fault's function in `diagnostics.messages`
    origin_address: int  # the arena offset from which uninitialized data was first read
    pool: int  # the handle of the pool that is out of memory
    current_access: Access
    previous_access: Access  # its site is 0 if the fault involves only one instruction
    buffer: Buffer  # contains `address`; its size is 0 if no buffer does
    related_buffer: Buffer  # contains `origin_address`, or the bytes that an overrun reaches


@define_layout
class ReportList(Struct):
    """The reports of one core, or a launch's reports of faults across cores."""

    items: Ref[Array[Report]]
    count: int
    scratch: Report  # receives the details of repeated occurrences, which are discarded
