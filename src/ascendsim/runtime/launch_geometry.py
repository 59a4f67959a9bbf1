"""`LaunchGeometry`: the numbering of the cores of a launch."""

import itertools
from collections.abc import Iterable, Sequence

from ascendsim.chips import Chip
from ascendsim.runtime.kernel import CoreRatio

_MAX_PRINTED_RANGES = 6


def _format_ranges(indexes: Iterable[int]) -> str:
    """Return text such as `cores 0-3, 7`."""
    ordered = sorted(indexes)
    ranges = []
    # Within a run of consecutive values, the value minus its position is constant.
    for _, pairs in itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in pairs]
        ranges.append(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}")
    if len(ranges) > _MAX_PRINTED_RANGES:
        ranges[_MAX_PRINTED_RANGES:] = ["..."]
    noun = "core" if len(ordered) == 1 else "cores"
    return f"{noun} {', '.join(ranges)}"


class LaunchGeometry:
    """The logical cores of `block_count` blocks.

    A core index counts the cores of both types, block by block. Within a block, the cube core is first.
    """

    def __init__(self, core_ratio: CoreRatio, block_count: int) -> None:
        self.core_ratio = core_ratio
        self.block_count = block_count
        self._cores_per_block = core_ratio.core_count
        self.core_count = block_count * self._cores_per_block
        self._cube_cores: Sequence[int] = ()
        self._vector_cores: Sequence[int] = range(self.core_count)
        if core_ratio.cube_count:
            self._cube_cores = range(0, self.core_count, self._cores_per_block)
            self._vector_cores = [index for index in range(self.core_count) if not self.is_cube(index)]

    def count_resident_blocks(self, chip: Chip) -> int:
        """Return the number of blocks that `chip` runs at the same time."""
        return min(self.block_count, chip.cube_cores if self.core_ratio.cube_count else chip.vector_cores)

    def get_block_index(self, core_index: int) -> int:
        """Return the index of the block that the core belongs to."""
        return core_index // self._cores_per_block

    def is_cube(self, core_index: int) -> bool:
        """Return whether the core is a cube core."""
        return core_index % self._cores_per_block < self.core_ratio.cube_count

    def get_cube_cores(self, block_index: int) -> range:
        """Return the core indexes of the block's cube cores."""
        first_core = block_index * self._cores_per_block
        return range(first_core, first_core + self.core_ratio.cube_count)

    def get_vector_cores(self, block_index: int) -> range:
        """Return the core indexes of the block's vector cores."""
        first_core = block_index * self._cores_per_block
        return range(first_core + self.core_ratio.cube_count, first_core + self._cores_per_block)

    def get_cores_of_same_type(self, core_index: int) -> Sequence[int]:
        """Return all cores that have the type of `core_index`, in the order of GetBlockIdx."""
        return self._cube_cores if self.is_cube(core_index) else self._vector_cores

    def get_index_within_type(self, core_index: int) -> int:
        """Return the value of GetBlockIdx on the core."""
        block_index = self.get_block_index(core_index)
        if self.is_cube(core_index):
            return block_index
        return core_index - (block_index + 1) * self.core_ratio.cube_count

    def format_cores(self, core_indexes: Iterable[int]) -> str:
        """Return text such as `cube core 0 and vector cores 0-1`, or `cores 0-1` if the launch has no cube cores."""
        if not self.core_ratio.cube_count:
            return _format_ranges(core_indexes)
        indexes_by_type: dict[str, list[int]] = {"cube": [], "vector": []}
        for core_index in core_indexes:
            core_type = "cube" if self.is_cube(core_index) else "vector"
            indexes_by_type[core_type].append(self.get_index_within_type(core_index))
        return " and ".join(
            f"{core_type} {_format_ranges(indexes)}" for core_type, indexes in indexes_by_type.items() if indexes
        )
