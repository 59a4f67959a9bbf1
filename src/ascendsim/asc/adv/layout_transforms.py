"""Broadcast, padding, transposition and format conversion. Most use Gather with computed indexes."""

import math

from ascendsim import asc
from ascendsim.asc import LocalTensor
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import (
    ScratchAllocator,
    TempBuffer,
    check_argument,
    check_block_aligned,
    create_unsupported_error,
    get_elements_per_block,
    round_down,
    vector_api,
)
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_matrix
from ascendsim.asc.adv.formulas import (
    Expression,
    Extent,
    Tile,
    load_matrix,
    make_column_index,
    minimum,
    relu,
    round_to_integer,
)
from ascendsim.asc.adv.views import BLOCKS_PER_REPEAT, View
from ascendsim.isa.enums import DataFormat, RoundMode, TransposeType
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES
from ascendsim.support.rounding import ceil_div, round_up

C0 = views.NZ_STRIP_COLUMNS


class GatherLayout:
    """A strided mapping from each index of a contiguous result to an index of the source.

    Each of `axes`, outermost first, is (length, source stride) or (length, source stride, source length). Indexes
    beyond the source length repeat the last valid one. `offset` is added to every source index.
    """

    def __init__(self, *axes: tuple[int, ...], offset: int = 0) -> None:
        self._axes = axes
        self._offset = offset
        self.element_count = math.prod(axis[0] for axis in axes)

    def compute_source_index(self, result_index: Expression) -> Expression:
        """Map `result_index` to the source. Both are float32, in which all indexes within UB are exact."""
        total = None
        outer_index = result_index
        for axis, (length, stride, *source_length) in reversed(list(enumerate(self._axes))):
            index = outer_index
            if axis > 0:
                outer_index = round_to_integer((index + 0.5) * (1 / length), RoundMode.CAST_FLOOR)
                index = index - outer_index * length
            if source_length:
                index = minimum(index, source_length[0] - 1)
            total = index * stride if total is None else index * stride + total
        assert total
        return total + self._offset if self._offset else total


def _gather_elements(src: LocalTensor, index: Expression) -> Expression:
    """Return `src[index]` for a single row of float32 indexes."""

    def issue_tile(tile: Tile, result: View, offsets: View) -> None:
        asc.gather(result.tensor, src, offsets.tensor.reinterpret_cast(asc.uint32), 0, tile.columns)

    byte_offsets = (index * src.dtype.sizeof()).cast_to(asc.int32)
    return Expression(src.dtype, Extent.FULL, (byte_offsets,), issue_tile, can_write_output=True)


def gather_by_layout(
    dst: LocalTensor, src: LocalTensor, layout: GatherLayout, temp_buffer: TempBuffer | ScratchAllocator
) -> None:
    """Fill `dst` with the elements of `src` that `layout` selects."""
    result = _gather_elements(src, layout.compute_source_index(make_column_index()))
    evaluate_formulas(temp_buffer, 1, layout.element_count, store_matrix(dst, result))


def _broadcast_column(dst: LocalTensor, src: LocalTensor, rows: int, columns: int, scratch: ScratchAllocator) -> None:
    """Fill each row of `dst` with one element of `src`."""
    block_elements = get_elements_per_block(src.dtype)
    scratch.require_bytes(2 * REPEAT_BYTES if src.dtype.bits == 16 and rows > BLOCKS_PER_REPEAT else REPEAT_BYTES)
    batch_rows = min(round_up(rows, BLOCKS_PER_REPEAT), scratch.free_bytes // DATA_BLOCK_BYTES)
    if batch_rows < rows:  # each batch must start on a data block of `src`
        batch_rows = round_down(batch_rows, block_elements)
    blocks = scratch.allocate_tensor(batch_rows * block_elements, src.dtype)
    for row in range(0, rows, batch_rows):
        row_count = min(batch_rows, rows - row)
        views.broadcast_to_blocks(blocks, src, row, max(row_count, BLOCKS_PER_REPEAT))
        views.copy_matrix(View(dst, columns).offset_by(row), views.view_block_rows(blocks), row_count, columns)


@vector_api
def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    dst_shape: tuple[int, ...],
    src_shape: tuple[int, ...],
    temp_buffer: TempBuffer = None,
) -> None:
    """Broadcast `src` to `dst_shape`. Both shapes have the same rank, which is 1 or 2."""
    is_compatible = len(dst_shape) == len(src_shape) <= 2 and all(
        src_length in (1, dst_length) for src_length, dst_length in zip(src_shape, dst_shape, strict=True)
    )
    check_argument(is_compatible, f"`srcShape` {list(src_shape)} cannot be broadcast to `dstShape` {list(dst_shape)}")
    rows, columns = (1, *dst_shape)[-2:]
    src_rows, src_columns = (1, *src_shape)[-2:]
    scratch = ScratchAllocator(temp_buffer)
    is_aligned = columns % get_elements_per_block(src.dtype) == 0
    if src_columns == columns and (is_aligned or (src_rows == rows and src.dtype.bits > 8)):
        if src_rows == rows:
            columns *= rows
            rows = 1
        # Row 0 is written last, so that `src` may be row 0 of `dst`, which also works on the chip.
        views.copy_matrix(View(dst, columns).offset_by(1), View(src), rows - 1, columns)
        views.copy_matrix(View(dst, columns), View(src), min(rows, 1), columns)
        return
    if src_rows == rows and src.dtype.bits > 8 and (is_aligned or rows == 1):
        _broadcast_column(dst, src, rows, columns, scratch)
        return
    if src.dtype.bits == 8:  # Gather does not support 8-bit types, so convert to half and back
        src_bytes = src.reinterpret_cast(asc.uint8)
        dst = dst.reinterpret_cast(asc.uint8)
        src = scratch.allocate_tensor(src_rows * src_columns, asc.half)
        evaluate_formulas(scratch, 1, src_rows * src_columns, store_matrix(src, load_matrix(src_bytes)))
    row_stride = src_columns if src_rows > 1 else 0
    column_stride = 1 if src_columns > 1 else 0
    gather_by_layout(dst, src, GatherLayout((rows, row_stride), (columns, column_stride)), scratch)


@vector_api
def pad(
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    width: int,
    columns: int,
    left: int,
    right: int,
    value: float,
    temp_buffer: TempBuffer = None,
) -> None:
    """Add `left` and `right` elements of `value` to each row, within `width` rounded up to whole data blocks.

    The rows of `src` start `width` elements apart and have `columns` valid elements.
    """
    dst_width = round_up(width, get_elements_per_block(src.dtype))
    is_aligned = dst_width == width
    data_end = left + (columns if is_aligned else width)
    message = f"a padded row must have at most {dst_width} elements, got {data_end + right}"
    check_argument(data_end + right <= dst_width, message)
    if is_aligned:
        check_argument(left == 0, f"`leftPad` must be 0 if the rows are whole data blocks, got {left}")
        views.copy_matrix(View(dst, width), View(src, width), rows, width)
    else:
        layout = GatherLayout((rows, width), (dst_width, 1, left + width), offset=-left)
        index = abs(layout.compute_source_index(make_column_index()))  # the first row's left padding is negative
        evaluate_formulas(temp_buffer, 1, rows * dst_width, store_matrix(dst, _gather_elements(src, index)))
    views.fill_columns(View(dst, dst_width), rows, 0, left, value)
    views.fill_columns(View(dst, dst_width), rows, data_end, data_end + right, value)


@vector_api
def unpad(
    dst: LocalTensor, src: LocalTensor, rows: int, width: int, right: int, temp_buffer: TempBuffer = None
) -> None:
    """Remove the last `right` elements of each row, and store the rows contiguously."""
    check_block_aligned(width, src.dtype)
    check_argument(right < width, f"`rightPad` must be less than the row length ({width}), got {right}")
    gather_by_layout(dst, src, GatherLayout((rows, width), (width - right, 1)), temp_buffer)


def _get_nz_transpose_layout(
    transpose_type: TransposeType, batches: int, heads: int, rows: int, head_columns: int
) -> GatherLayout:
    """Return the layout for a source of the shape [B, N, S, H / N], whose last two axes are in NZ format."""
    strip_count = head_columns // C0
    strip_elements = rows * C0
    head_elements = strip_count * strip_elements
    batch_axis = batches, heads * head_elements
    head_axis = heads, head_elements
    strip_axis = strip_count, strip_elements
    row_axis = rows, C0
    lane_axis = C0, 1
    if transpose_type in (TransposeType.TRANSPOSE_NZ2ND_0213, TransposeType.TRANSPOSE_NZ2ND_012_WITHOUT_N):
        return GatherLayout(batch_axis, row_axis, head_axis, strip_axis, lane_axis)
    if transpose_type is TransposeType.TRANSPOSE_NZ2NZ_0213:
        return GatherLayout(batch_axis, row_axis, strip_axis, (round_up(heads, C0), head_elements, heads), lane_axis)
    if transpose_type is TransposeType.TRANSPOSE_NZ2ND_012_WITH_N:
        return GatherLayout(batch_axis, head_axis, row_axis, strip_axis, lane_axis)
    return GatherLayout((batches * heads * head_elements, 1))  # splitting or merging whole strips is a copy


@vector_api
def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    kind: int,
    shape: tuple[int, ...],
    temp_buffer: TempBuffer = None,
    from_host: bool = True,
) -> None:
    """Apply the `TransposeType` `kind`. `shape` is [H, W] for TRANSPOSE_ND2ND_ONLY, otherwise [B, N, S, H / N].

    `from_host` is false if a C++ caller's tiling does not come from GetTransposeTilingInfo.
    """
    if not from_host:
        raise create_unsupported_error("with a tiling that does not come from GetTransposeTilingInfo")
    check_argument(
        TransposeType.TRANSPOSE_NZ2ND_0213 <= kind <= TransposeType.TRANSPOSE_ND2ND_ONLY,
        f"`transposeType` must be from TRANSPOSE_NZ2ND_0213 to TRANSPOSE_ND2ND_ONLY, got {kind}",
    )
    if kind == TransposeType.TRANSPOSE_ND2ND_ONLY:
        layout = GatherLayout((shape[1], 1), (shape[0], shape[1]))
    elif shape[2] % C0 or shape[3] % C0:
        raise create_unsupported_error(f"with S ({shape[2]}) or H / N ({shape[3]}) not a multiple of {C0}")
    else:
        layout = _get_nz_transpose_layout(TransposeType(kind), *shape)
    check_argument(layout.element_count > 0, f"the tiling's shape must not be empty, got {list(shape)}")
    gather_by_layout(dst, src, layout, temp_buffer)


def _convert_from_ncdhw(
    dst: LocalTensor, src: LocalTensor, shape: tuple[int, ...], is_fractal: bool, temp_buffer: TempBuffer
) -> None:
    """Convert [N, C, D, H * W] to FRACTAL_Z_3D or NDC1HWC0. The batches and channels that are padding become zero."""
    batches, channels, depth, area = shape
    plane_stride = round_up(area, C0)
    channel_stride = depth * plane_stride
    result_index = make_column_index()

    def create_layout(batch_step: int, channel_step: int, depth_step: int, point_step: int) -> GatherLayout:
        """Order the result's axes. Each step is the change of the mapped index for one step along an NCDHW axis."""
        inner = [(depth, depth_step), (ceil_div(channels, C0), C0 * channel_step), (area, point_step)]
        if is_fractal:
            return GatherLayout(*inner, (round_up(batches, C0), batch_step), (C0, channel_step))
        return GatherLayout((batches, batch_step), *inner, (C0, channel_step))

    layout = create_layout(channels * channel_stride, channel_stride, plane_stride, 1)
    batch = create_layout(1, 0, 0, 0).compute_source_index(result_index)
    channel = create_layout(0, 1, 0, 0).compute_source_index(result_index)
    is_valid = minimum(relu(batches - batch), 1) * minimum(relu(channels - channel), 1)  # 1.0 or 0.0
    values = _gather_elements(src, layout.compute_source_index(result_index) * is_valid)
    valid_mask = (-is_valid).cast_to(asc.int16)
    evaluate_formulas(temp_buffer, 1, layout.element_count, store_matrix(dst, values & valid_mask))


def _convert_to_ncdhw(
    dst: LocalTensor, src: LocalTensor, shape: tuple[int, ...], is_fractal: bool, temp_buffer: TempBuffer
) -> None:
    """Convert FRACTAL_Z_3D or NDC1HWC0 to [N, C, D, H * W]."""
    batches, channels, depth, area = shape
    padded_area = round_up(area, C0)
    point_stride = round_up(batches, C0) * C0 if is_fractal else C0
    group_stride = area * point_stride
    depth_stride = ceil_div(channels, C0) * group_stride
    batch_stride = C0 if is_fractal else depth * depth_stride
    layout = GatherLayout(
        (batches, batch_stride), (channels, 1), (depth, depth_stride), (padded_area, point_stride, area)
    )
    result_index = make_column_index()
    channel = GatherLayout((batches, 0), (channels, 1), (depth * padded_area, 0)).compute_source_index(result_index)
    group = round_to_integer(channel * (1 / C0), RoundMode.CAST_FLOOR)
    # `layout` treats the channels as contiguous, but groups of C0 channels are `group_stride` apart.
    source_index = group * (group_stride - C0) + layout.compute_source_index(result_index)
    evaluate_formulas(temp_buffer, 1, layout.element_count, store_matrix(dst, _gather_elements(src, source_index)))


@vector_api
def trans_data(
    dst: LocalTensor,
    src: LocalTensor,
    src_format: int,
    dst_format: int,
    shape: tuple[int, ...],
    temp_buffer: TempBuffer = None,
) -> None:
    """Convert between NCDHW and NDC1HWC0 or FRACTAL_Z_3D.

    `shape` is [N, C, D, H, W] of the NCDHW tensor, in which each H * W plane is padded to whole data blocks.
    """
    ncdhw, fractal, ndc1hwc0 = (DataFormat[name] for name in ("NCDHW", "FRACTAL_Z_3D", "NDC1HWC0"))
    formats = {src_format, dst_format}
    merged_shape = *shape[:3], shape[3] * shape[4]
    message = f"one format must be NCDHW and the other NDC1HWC0 or FRACTAL_Z_3D, got {src_format} and {dst_format}"
    check_argument(formats in ({ncdhw, fractal}, {ncdhw, ndc1hwc0}), message)
    convert = _convert_from_ncdhw if src_format == ncdhw else _convert_to_ncdhw
    convert(dst, src, merged_shape, fractal in formats, temp_buffer)
