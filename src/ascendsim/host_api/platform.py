"""The chip parameters that PlatformAscendC returns."""

from ascendsim.chips import Chip
from ascendsim.host_api.exported_functions import ExportTable, HostApiError
from ascendsim.support.rounding import ceil_div

EXPORTS = ExportTable("ascendsim::platform")
# The attribute of Chip for each value of CoreMemType.
_SIZE_ATTRIBUTES = (
    *("l0a_bytes", "l0b_bytes", "l0c_bytes", "l1_bytes", "l2_bytes"),
    *("ub_bytes", "hbm_bytes", "fixpipe_bytes", "bias_bytes"),
)
# The end of UB and of L1 is reserved for messages between vector and cube cores.
_MESSAGE_BYTES = 256


@EXPORTS.export_as("uint32_t cube_cores()")
def _get_cube_core_count(chip: Chip) -> int:
    return chip.cube_cores


@EXPORTS.export_as("uint32_t vector_cores()")
def _get_vector_core_count(chip: Chip) -> int:
    return chip.vector_cores


@EXPORTS.export_as("uint32_t architecture()")
def _get_architecture_version(chip: Chip) -> int:
    return chip.arch


@EXPORTS.export_as("uint64_t memory_size(int32_t memory)")
def _get_memory_size(chip: Chip, memory: int) -> int:
    """Return the size in bytes of `memory`, which is a CoreMemType."""
    if not 0 <= memory < len(_SIZE_ATTRIBUTES):
        raise HostApiError(f"requires a CoreMemType from 0 to {len(_SIZE_ATTRIBUTES) - 1}, got {memory}")
    return int(getattr(chip, _SIZE_ATTRIBUTES[memory]))


@EXPORTS.export_as("uint64_t usable_size(int32_t memory)")
def _get_usable_size(chip: Chip, memory: int) -> int:
    """Return the size in bytes of `memory` without its reserved part."""
    size = _get_memory_size(chip, memory)
    return size - _MESSAGE_BYTES if _SIZE_ATTRIBUTES[memory] in ("l1_bytes", "ub_bytes") else size


@EXPORTS.export_as("uint32_t blocks_for(uint32_t slices, uint32_t cubes, uint32_t vectors)")
def _count_blocks(slices: int, cubes: int, vectors: int) -> int:
    """Count the blocks that give each of `slices` a vector core of its own.

    The `vectors` vector cores are divided evenly among `cubes` blocks, and a block never has fewer than one.
    """
    vectors_per_block = vectors // cubes if cubes else 1
    return ceil_div(slices, max(vectors_per_block, 1))


@EXPORTS.export_as("uint64_t GetCoreMemBw(int32_t memory)")
def _reject_bandwidth_query() -> int:
    raise HostApiError("is not modeled")
