"""The layout of an arena: the host memory that holds one simulated core's local memories.

An arena holds, in order: the local memories, the sparse matrix indexes, the engine's scratch space, a shadow bit for
each bit of those three (set where it is uninitialized), and a state byte for each data block of the shadow.
"""

from typing import NamedTuple

from ascendsim.support.rounding import round_up

SCRATCH_BYTES = 1 << 20
_REGION_ALIGNMENT_BYTES = 128 << 10
_DATA_BLOCK_BYTES = 32
_L0B_BYTES_PER_INDEX_BYTE = 4


class ArenaLayout(NamedTuple):
    """The offset of each region in bytes. The local memories start at 0."""

    sparse_indexes: int
    scratch: int
    shadow: int
    shadow_states: int
    size_bytes: int

    @property
    def local_capacity_bytes(self) -> int:
        """The largest total size of one core's local memories."""
        return self.sparse_indexes


def compute_arena_layout(local_bytes: int, l0b_bytes: int) -> ArenaLayout:
    """Lay out an arena for `local_bytes` of local memories, of which L0B has `l0b_bytes`.

    Each region starts at or after the end of the previous one, so no sizes make them overlap.
    """
    sparse_indexes = round_up(local_bytes, _REGION_ALIGNMENT_BYTES)
    scratch = round_up(sparse_indexes + l0b_bytes // _L0B_BYTES_PER_INDEX_BYTE, _REGION_ALIGNMENT_BYTES)
    shadow = scratch + SCRATCH_BYTES
    shadow_states = 2 * shadow
    return ArenaLayout(sparse_indexes, scratch, shadow, shadow_states, shadow_states + shadow // _DATA_BLOCK_BYTES)
