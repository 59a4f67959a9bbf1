"""Bit masks with many gaps. It is faster to compute every lane in scratch memory and merge the active lanes."""

from ascendsim.engine.scalar.element_access import write_element
from ascendsim.engine.state import Core
from ascendsim.engine.vector.lanes import bind_scratch_stream, get_lane_end, is_lane_active, run_element_loop
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import blend_block, count_ones

MERGE_SLOT = 3
MAX_DIRECT_RUNS = 4


@always_inline
def should_use_masked_merge(core: Core) -> bool:
    """Return whether a masked merge is valid, and the mask has more than `MAX_DIRECT_RUNS` runs of active lanes."""
    shape = core.instruction.shape
    if (
        shape.prefix_count > 0
        or core.instruction.runs_by_repeat
        or core.variant.reads_dst
        or min(core.instruction.dst.bits, core.variant.src_bits) < 8
    ):
        return False
    low = shape.mask_low
    high = shape.mask_high
    return count_ones(low & ~(low << 1)) + count_ones(high & ~(high << 1)) > MAX_DIRECT_RUNS


@exported
def run_masked_merge(core: Core, element_loop: int, shadow_offset: int) -> None:
    """Run `element_loop` on all lanes into scratch memory, then copy the active lanes to the destination."""
    shape = core.instruction.shape
    dst = core.instruction.dst
    destination = dst.address
    block_stride = dst.block_stride
    repeat_stride = dst.repeat_stride
    end = get_lane_end(shape)
    bind_scratch_stream(core, dst, MERGE_SLOT, dst.bits)
    shape.prefix_count = end
    run_element_loop(core, element_loop, shadow_offset)
    shape.prefix_count = 0
    results = dst.address + shadow_offset
    result_stride = dst.repeat_stride
    mask = results + shape.repeat_count * result_stride
    for lane in range(shape.lane_count):
        write_element(mask + (lane * dst.bits >> 3), dst.bits, 0, -1 if is_lane_active(shape, lane) else 0)
    for block in range((end * dst.bits + 255) >> 8):
        for row in range(shape.repeat_count):
            address = destination + shadow_offset + row * repeat_stride + block * block_stride
            blend_block(
                address, results + row * result_stride + block * DATA_BLOCK_BYTES, mask + block * DATA_BLOCK_BYTES
            )
    dst.address = destination
    dst.block_stride = block_stride
    dst.repeat_stride = repeat_stride
