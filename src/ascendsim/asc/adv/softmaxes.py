"""SoftMax over the rows of a matrix, its flash (online) variants and its gradient.

Sums and maxima have one data block of equal elements for each row, or one element if they are `packed`. With `nz`, the
matrices are in NZ format.
"""

import math
from dataclasses import replace

from ascendsim import asc
from ascendsim.asc import LocalTensor, float32
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import (
    ScratchAllocator,
    TempBuffer,
    check_argument,
    get_elements_per_block,
    vector_api,
)
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_per_row
from ascendsim.asc.adv.formulas import Expression, Extent, Tile, exp, ln, load_per_row, maximum, row_max, row_sum
from ascendsim.asc.adv.padded_rows import PaddedShape, evaluate_rows, load_rows
from ascendsim.asc.adv.views import BLOCKS_PER_REPEAT, View
from ascendsim.asc.calls import op
from ascendsim.asc.core_context import enter_library_call
from ascendsim.isa.records import REPEAT_BYTES

_REPEAT_FLOATS = views.get_elements_per_repeat(float32)
_SEGMENT_COUNT = BLOCKS_PER_REPEAT  # SoftmaxFlashV3 computes this many local means for each row


@vector_api
def softmax(
    dst: LocalTensor,
    src: LocalTensor,
    shape: PaddedShape,
    sums: LocalTensor | None = None,
    maxima: LocalTensor | None = None,
    temp_buffer: TempBuffer = None,
    nz: bool = False,
    logarithm: bool = False,
) -> None:
    """Compute SoftMax, and optionally store each row's sum and maximum. `logarithm` gives the base-10 LogSoftMax."""
    _, _, columns = shape
    x = load_rows(src, shape, nz)
    max_value = row_max(x, columns)
    weights = exp(x - max_value)
    total = row_sum(weights, columns)
    statistics = [
        store_per_row(tensor, statistic)
        for tensor, statistic in ((sums, total), (maxima, max_value))
        if tensor is not None
    ]
    result = weights / total
    if logarithm:
        result = ln(result) * (1 / math.log(10))
    evaluate_rows(temp_buffer, shape, dst, result, *statistics, nz=nz)


@vector_api
def simple_softmax(
    dst: LocalTensor,
    src: LocalTensor,
    shape: PaddedShape,
    sums: LocalTensor,
    maxima: LocalTensor,
    temp_buffer: TempBuffer = None,
    nz: bool = False,
) -> None:
    """Compute `exp(src - maxima) / sums` from precomputed `sums` and `maxima`."""
    weights = exp(load_rows(src, shape, nz) - load_per_row(maxima).as_float32)
    evaluate_rows(temp_buffer, shape, dst, weights / load_per_row(sums).as_float32, nz=nz)


@vector_api
def softmax_flash_v2(
    dst: LocalTensor,
    src: LocalTensor,
    shape: PaddedShape,
    sums: LocalTensor,
    maxima: LocalTensor,
    exp_max: LocalTensor,
    in_sums: LocalTensor,
    in_maxima: LocalTensor,
    update: bool = False,
    temp_buffer: TempBuffer = None,
    packed: bool = False,
    reduce_max: LocalTensor | None = None,
    divides: bool = False,
    nz: bool = False,
) -> None:
    """Compute one step of online SoftMax: `exp(src - maxima)`, with the running `sums` and `maxima`.

    With `update`, the step continues from `in_sums` and `in_maxima`. `exp_max` then receives the factor that rescales
    earlier results, and `reduce_max` the maxima of `src` alone. With `divides`, the results are divided by the sums,
    which is the first version, SoftmaxFlash.
    """
    check_argument(packed or reduce_max is None, "`outReduceMax` requires the mode SOFTMAX_OUTPUT_WITHOUT_BRC")
    _, _, columns = shape
    x = load_rows(src, shape, nz)
    local_max = row_max(x, columns)
    max_value = local_max
    if update:
        previous_max = load_per_row(in_maxima, packed).as_float32
        max_value = maximum(local_max, previous_max)
    weights = exp(x - max_value)
    total = row_sum(weights, columns)
    statistics = []
    if update:
        rescale = exp(previous_max - max_value)
        previous_total = rescale * load_per_row(in_sums, packed).as_float32
        total = previous_total + total
        statistics.append(store_per_row(exp_max, previous_total / total if divides else rescale, packed))
        if reduce_max is not None:
            statistics.append(store_per_row(reduce_max, local_max, packed))
    statistics += store_per_row(sums, total, packed), store_per_row(maxima, max_value, packed)
    evaluate_rows(temp_buffer, shape, dst, weights / total if divides else weights, *statistics, nz=nz)


def _sum_segments(x: Expression, width: int) -> Expression:
    """Return eight partial sums of each row, in the lanes of that row's data block.

    Sum `i` covers repeat `i` of the row, and data block `i` of each repeat after the eighth.
    """

    def issue_tile(tile: Tile, result: View, source: View) -> None:
        partials = View(ScratchAllocator(tile.scratch).allocate_tensor(_REPEAT_FLOATS, float32))
        strides = 1, 1, BLOCKS_PER_REPEAT
        for row in range(tile.rows):
            asc.block_reduce_sum(
                partials.tensor, source.offset_by(row).tensor, _SEGMENT_COUNT, _REPEAT_FLOATS, *strides
            )
            later_repeats = View(source.offset_by(row, _SEGMENT_COUNT * _REPEAT_FLOATS).tensor, _REPEAT_FLOATS)
            later_count = width // _REPEAT_FLOATS - _SEGMENT_COUNT
            views.apply_elementwise(asc.add, later_count, _REPEAT_FLOATS, (partials, later_repeats, partials))
            asc.block_reduce_sum(result.offset_by(row).tensor, partials.tensor, 1, _REPEAT_FLOATS, *strides)

    return Expression(
        float32, Extent.PER_ROW, (x,), issue_tile, needs_whole_rows=True, get_scratch_bytes=lambda rows: REPEAT_BYTES
    )


def _subtract_per_segment(x: Expression, shifts: Expression, width: int) -> Expression:
    """Subtract lane `i` of each row's data block in `shifts` from the `i`-th eighth of that row of `x`."""
    segment_width = width // _SEGMENT_COUNT

    def issue_tile(tile: Tile, result: View, source: View, shift_lanes: View) -> None:
        blocks = ScratchAllocator(tile.scratch).allocate_tensor(_REPEAT_FLOATS, float32)
        for row in range(tile.rows):
            views.broadcast_to_blocks(blocks, shift_lanes.offset_by(row).tensor, 0, _SEGMENT_COUNT)
            segments = [View(view.offset_by(row).tensor, segment_width) for view in (result, source)]
            views.apply_elementwise(asc.sub, _SEGMENT_COUNT, segment_width, (*segments, views.view_block_rows(blocks)))

    return replace(x - shifts, issue=issue_tile, needs_whole_rows=True, get_scratch_bytes=lambda rows: REPEAT_BYTES)


@vector_api
def softmax_flash_v3(
    dst: LocalTensor,
    src: LocalTensor,
    shape: PaddedShape,
    means: LocalTensor,
    sums: LocalTensor,
    maxima: LocalTensor,
    exp_max: LocalTensor,
    in_means: LocalTensor,
    in_sums: LocalTensor,
    in_maxima: LocalTensor,
    alpha: float,
    loop_count: int = 1,
    parts: int = _SEGMENT_COUNT,
    update: bool = False,
    temp_buffer: TempBuffer = None,
) -> None:
    """Compute one step of online SoftMax, with each of the `parts` segments of a row shifted by its local mean.

    The shift is scaled by `alpha / (1 - alpha)`. With `update`, this is step `loop_count`, which continues from
    `in_means`, `in_sums` and `in_maxima`.
    """
    x = load_rows(src, shape)
    _, width, columns = shape
    min_width = _SEGMENT_COUNT * _REPEAT_FLOATS
    message = f"the row length must be a multiple of {_REPEAT_FLOATS} and at least {min_width}, got {width}"
    check_argument(width >= min_width and width % _REPEAT_FLOATS == 0, message)
    check_argument(parts == _SEGMENT_COUNT, f"`splitMeanCnt` must be {_SEGMENT_COUNT}, got {parts}")
    check_argument(alpha != 1, "`alpha` must not be 1")
    min_loop_count = 1 if update else 0
    check_argument(loop_count >= min_loop_count, f"`loopCnt` must be at least {min_loop_count}, got {loop_count}")
    gain = alpha / (1 - alpha)
    segment_means = _sum_segments(x, width) * (_SEGMENT_COUNT / width)
    local_mean = row_sum(segment_means, _SEGMENT_COUNT) * (1 / _SEGMENT_COUNT)
    x = _subtract_per_segment(x, (local_mean - segment_means) * gain, width)
    mean = local_mean
    max_value = row_max(x, columns)
    shifted_max = max_value
    if update:
        previous_mean = load_per_row(in_means)
        mean = (previous_mean * (loop_count - 1) + local_mean) * (1 / loop_count)
        shift = (local_mean - mean) * gain
        previous_max = (previous_mean - mean) * gain + load_per_row(in_maxima)
        max_value = maximum(max_value + shift, previous_max)
        shifted_max = max_value - shift
    weights = exp(x - shifted_max)
    total = row_sum(weights, columns)
    statistics = []
    if update:
        rescale = exp(previous_max - max_value)
        total = rescale * load_per_row(in_sums) + total
        statistics.append(store_per_row(exp_max, rescale))
    statistics += store_per_row(means, mean), store_per_row(sums, total), store_per_row(maxima, max_value)
    evaluate_rows(temp_buffer, shape, dst, weights, *statistics)


@vector_api
def softmax_grad(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    shape: PaddedShape,
    front: bool = False,
    temp_buffer: TempBuffer = None,
    nz: bool = False,
) -> None:
    """Compute `(grad - sum(grad * src)) * src` for each row, or only the sum if `front`. `src` is SoftMax's output."""
    rows, width, columns = shape
    y = load_rows(src, shape, nz)
    dy = load_rows(grad, shape, nz)
    total = row_sum(y * dy, columns)
    if front:
        evaluate_formulas(temp_buffer, rows, width, store_per_row(dst, total))
    else:
        evaluate_rows(temp_buffer, shape, dst, (dy - total) * y, nz=nz)


def adjust_softmax_res(
    dst: LocalTensor, maxima: LocalTensor, wanted: int, to: float, shape: PaddedShape, packed: bool = False
) -> bool:
    """Fill each row whose maximum has the bit pattern `wanted` with `to`, and return whether there was such a row.

    This reads tensor values, so it cannot be traced and runs in Python on every call.
    """
    with enter_library_call():
        rows = int(shape[0])
        width = int(shape[1])
        max_bits = maxima.reinterpret_cast(asc.uint32 if maxima.dtype is float32 else asc.uint16)
        event_id = op.FetchEventID(asc.HardEvent.V_S)
        asc.set_flag(asc.HardEvent.V_S, event_id)
        asc.wait_flag(asc.HardEvent.V_S, event_id)
        stride = 1 if packed else get_elements_per_block(max_bits.dtype)
        pattern = max_bits.dtype.wrap_integer(int(wanted))
        matching_rows = [row for row in range(rows) if max_bits.get_value(row * stride) == pattern]
        for row in matching_rows:
            asc.duplicate(dst[row * width], to, width)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        return bool(matching_rows)
