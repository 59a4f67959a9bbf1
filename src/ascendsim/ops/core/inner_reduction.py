"""Reduction and broadcast for tiles in the inner-reduction layout, where each row is reduced to one result.

Both operations use the remainder of the destination buffer as scratch space.
"""

from ascendsim import asc
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import ScratchAllocator, vector_api
from ascendsim.asc.adv.views import View
from ascendsim.isa.enums import ReduceType
from ascendsim.ops.core.assembler import Register, create_register
from ascendsim.ops.core.tiling import BLOCK_LANES, TileLayout
from ascendsim.ops.core.types import F32
from ascendsim.ops.core.vector_builder import VectorBuilder


@vector_api
def _reduce_rows(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    reduce_type: int,
    row_count: int,
    row_length: int,
    pitch: int,
    scratch_offset: int,
) -> None:
    scratch = ScratchAllocator(dst[scratch_offset:])
    views.reduce_rows(ReduceType(reduce_type), View(dst, 1), View(src, pitch), row_count, row_length, scratch)


@vector_api
def _broadcast_to_rows(dst: asc.LocalTensor, src: asc.LocalTensor, row_count: int, pitch: int) -> None:
    blocks = dst[row_count * pitch :]
    views.broadcast_to_blocks(blocks, src, 0, row_count)
    views.copy_matrix(View(dst, pitch), views.view_block_rows(blocks), row_count, pitch)


def reduce_rows(builder: VectorBuilder, operation: str, source: Register, layout: TileLayout) -> Register:
    """Reduce each row of `source` to one lane. `operation` is a key of `values.REDUCTIONS`."""
    row_count = layout.result_count
    row_length = layout.reduction_size
    lane_count = layout.result_layout.lane_count
    scratch_lane_count = row_count * views.get_reduction_scratch_bytes(row_length, asc.float32) // F32.itemsize
    result = create_register(F32, lane_count + scratch_lane_count)
    reduce_type = ReduceType[operation.upper()]
    builder.emit_call(_reduce_rows, result, source, reduce_type, row_count, row_length, layout.pitch, lane_count)
    return result.slice_lanes(0, lane_count)


def broadcast_to_rows(builder: VectorBuilder, source: Register, layout: TileLayout) -> Register:
    """Broadcast each lane of `source` to one row."""
    if source.is_mask:
        return builder.convert_to_mask(broadcast_to_rows(builder, builder.expand_mask(source, F32), layout))
    result = create_register(F32, layout.lane_count + source.lane_count * BLOCK_LANES)
    builder.emit_call(_broadcast_to_rows, result, source.view(F32), layout.result_count, layout.pitch)
    return result.slice_lanes(0, layout.lane_count).view(source.dtype)
