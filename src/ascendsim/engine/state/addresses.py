"""The engine's two address spaces: offsets in a core's arena, and checker addresses in global memory.

A checker address holds an allocation's index plus 1 in its high bits, and an offset in its low bits. This aligns each
allocation as the device would, wherever the host placed it, and no arena offset is a checker address.
"""

from ascendsim.chips.architecture import compute_shared_arena_layout, get_architecture, list_versions
from ascendsim.chips.arena import SCRATCH_BYTES
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline

INVALID_ADDRESS = -1
INVALID_INDEX = -1  # also an absent handle, event or flag

# One layout serves every architecture, so that all share the compiled code. `chips.arena` describes the regions.
ARENA = compute_shared_arena_layout([get_architecture(version) for version in list_versions()])
SPARSE_INDEXES_OFFSET = ARENA.sparse_indexes
SCRATCH_OFFSET = ARENA.scratch
SCRATCH_SLOT_BYTES = SCRATCH_BYTES // 4
SHADOW_OFFSET = ARENA.shadow
SHADOW_STATES_OFFSET = ARENA.shadow_states
POISON_BYTE = 0xFF  # fills uninitialized memory; a NaN in every floating-point type
POISON_WORD32 = POISON_BYTE * 0x01010101
ADDRESS32_MASK = 0xFFFFFFFF  # a pointer into local memory has 32 bits on the device

ALLOCATION_SHIFT = 40
OFFSET_MASK = (1 << ALLOCATION_SHIFT) - 1

# Compiled code shifts by this, because Python's floor division of a signed value needs extra instructions.
DATA_BLOCK_SHIFT = DATA_BLOCK_BYTES.bit_length() - 1


@always_inline
def make_checker_address(allocation_index: int, offset: int) -> int:
    """Return the checker address of byte `offset` of an allocation."""
    return ((allocation_index + 1) << ALLOCATION_SHIFT) + offset


@always_inline
def get_allocation_index(address: int) -> int:
    """Return the index of the allocation of a checker address, or INVALID_INDEX for an arena offset."""
    return (address >> ALLOCATION_SHIFT) - 1


@always_inline
def count_data_blocks(size: int) -> int:
    """Return the number of data blocks that hold `size` bytes. For an end offset, this is the end block index."""
    return (size + DATA_BLOCK_BYTES - 1) >> DATA_BLOCK_SHIFT


@always_inline
def align_to_data_block(size: int) -> int:
    """Round `size` up to whole data blocks."""
    return (size + DATA_BLOCK_BYTES - 1) & -DATA_BLOCK_BYTES
