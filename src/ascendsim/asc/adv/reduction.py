"""Reductions along one axis of a matrix, and cumulative sums."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ascendsim import asc
from ascendsim.asc import LocalTensor, float32
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import (
    ScratchAllocator,
    TempBuffer,
    check_argument,
    check_block_aligned,
    check_nonempty_shape,
    get_elements_per_block,
    vector_api,
)
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_matrix, store_per_row
from ascendsim.asc.adv.formulas import Expression, load_matrix, row_sum
from ascendsim.asc.adv.layout_transforms import GatherLayout, gather_by_layout
from ascendsim.asc.adv.views import COMBINE_INSTRUCTIONS, View
from ascendsim.isa.enums import ReduceType
from ascendsim.support.rounding import round_up

_BLOCK_FLOATS = get_elements_per_block(float32)


def _reduce_last_axis(
    reduce_type: ReduceType, dst: LocalTensor, src: View, rows: int, columns: int, temp_buffer: TempBuffer
) -> None:
    """Reduce each row to one element, in batches of as many rows as the scratch space allows."""
    scratch = ScratchAllocator(temp_buffer)
    bytes_per_row = views.get_reduction_scratch_bytes(columns, src.dtype)
    scratch.require_bytes(bytes_per_row)
    batch_rows = scratch.free_bytes // bytes_per_row if bytes_per_row else max(rows, 1)
    for row in range(0, rows, batch_rows):
        row_count = min(batch_rows, rows - row)
        views.reduce_rows(reduce_type, View(dst[row], 1), src.offset_by(row), row_count, columns, scratch)


def _reduce_first_axis(combine: Callable[..., Any], dst: LocalTensor, src: View, rows: int, columns: int) -> None:
    """Reduce each column to one element with the binary instruction `combine`."""
    views.copy_matrix(View(dst), src, 1, columns)
    views.apply_elementwise(combine, rows - 1, columns, (View(dst), src.offset_by(1), View(dst)))


def _halve_rows_in_place(reduce_type: ReduceType, src: View, rows: int, columns: int) -> int:
    """Combine the two halves of each row until a row fits in one repeat, and return the remaining length."""
    lanes = views.get_elements_per_repeat(src.dtype)
    while columns > lanes:
        half = round_up(columns, 2 * lanes) // 2
        operands = src, src.offset_by(0, half), src
        views.apply_elementwise(COMBINE_INSTRUCTIONS[reduce_type], rows, columns - half, operands)
        columns = half
    return columns


def _view_source(src: LocalTensor, rows: int, columns: int, padded: bool) -> View:
    check_nonempty_shape(rows, columns)
    if not padded and rows > 1:
        check_block_aligned(columns, src.dtype)
    return View(src, round_up(columns, get_elements_per_block(src.dtype)))


@vector_api
def reduce(
    dst: LocalTensor,
    src: LocalTensor,
    kind: int,
    rows: int,
    columns: int,
    last_axis: bool,
    padded: bool = True,
    averages: bool = False,
    temp_buffer: TempBuffer = None,
    is_reuse_source: bool = False,
) -> None:
    """Reduce along the last or the first axis with the `ReduceType` `kind`.

    With `padded`, each row of `src` is padded to whole data blocks. With `averages`, the result is divided by the
    length of the axis. With `is_reuse_source`, `src` may be overwritten.
    """
    reduce_type = ReduceType(kind)
    source = _view_source(src, rows, columns, padded)
    if last_axis:
        remaining_columns = _halve_rows_in_place(reduce_type, source, rows, columns) if is_reuse_source else columns
        _reduce_last_axis(reduce_type, dst, source, rows, remaining_columns, temp_buffer)
    else:
        _reduce_first_axis(COMBINE_INSTRUCTIONS[reduce_type], dst, source, rows, columns)
    if averages:
        axis_length, result_count = (columns, rows) if last_axis else (rows, columns)
        asc.muls(dst, dst, 1 / axis_length, result_count)


@vector_api
def reduce_prod(
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    columns: int,
    last_axis: bool,
    padded: bool = True,
    temp_buffer: TempBuffer = None,
    is_reuse_source: bool = False,
) -> None:
    """Multiply the float32 elements along the last or the first axis."""
    source = _view_source(src, rows, columns, padded)
    if not last_axis:
        _reduce_first_axis(asc.mul, dst, source, rows, columns)
        return
    # No instruction multiplies the lanes of a data block. Eight rows are reduced to one block each, then transposed.
    scratch = ScratchAllocator(temp_buffer)
    full_blocks, tail_elements = divmod(columns, _BLOCK_FLOATS)
    square_elements = _BLOCK_FLOATS * _BLOCK_FLOATS
    partials = scratch.allocate_tensor(square_elements, float32)
    transposed = scratch.allocate_tensor(square_elements, float32)
    for first_row in range(0, rows, _BLOCK_FLOATS):
        row_count = min(_BLOCK_FLOATS, rows - first_row)
        asc.duplicate(partials, 1.0, square_elements)
        for row in range(row_count):
            partial = View(partials[row * _BLOCK_FLOATS])
            blocks = View(source.offset_by(first_row + row).tensor, _BLOCK_FLOATS)
            views.apply_elementwise(asc.mul, full_blocks, _BLOCK_FLOATS, (partial, blocks, partial))
            views.apply_elementwise(asc.mul, 1, tail_elements, (partial, blocks.offset_by(full_blocks), partial))
        gather_by_layout(
            transposed, partials, GatherLayout((_BLOCK_FLOATS, 1), (_BLOCK_FLOATS, _BLOCK_FLOATS)), scratch
        )
        _reduce_first_axis(asc.mul, dst[first_row], View(transposed, _BLOCK_FLOATS), _BLOCK_FLOATS, row_count)


@vector_api
def reduce_xor_sum(
    dst: LocalTensor, src: LocalTensor, other: LocalTensor, count: int, temp_buffer: TempBuffer = None
) -> None:
    """Store the sum of `src ^ other` in `dst[0]`. The sum saturates."""
    total = row_sum((load_matrix(src) ^ load_matrix(other)).as_float32, count)
    scratch = ScratchAllocator(temp_buffer)
    block = scratch.allocate_tensor(_BLOCK_FLOATS, float32)
    evaluate_formulas(scratch, 1, count, store_per_row(block, total))
    asc.cast(dst, block, asc.RoundMode.CAST_RINT, 1)


def _check_row_shape(src: LocalTensor, width: int, columns: int) -> None:
    check_argument(0 < columns <= width, f"`n` must be from 1 to `inner` ({width}), got {columns}")
    check_block_aligned(width, src.dtype)


@vector_api
def sum(
    dst: LocalTensor, src: LocalTensor, rows: int, width: int, columns: int, temp_buffer: TempBuffer = None
) -> None:
    """Add the first `columns` elements of each row, in the type of `src`."""
    _check_row_shape(src, width, columns)
    _reduce_last_axis(ReduceType.SUM, dst, View(src, width), rows, columns, temp_buffer)


@vector_api
def mean(
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    width: int,
    columns: int,
    widens: bool = False,
    temp_buffer: TempBuffer = None,
) -> None:
    """Average the first `columns` elements of each row: in float32 if `widens`, otherwise in the type of `src`."""
    if widens:
        _check_row_shape(src, width, columns)
        result = row_sum(load_matrix(src, width).as_float32, columns) * (1 / columns)
        evaluate_formulas(temp_buffer, rows, columns, store_per_row(dst, result, packed=True))
    else:
        sum(dst, src, rows, width, columns, temp_buffer)
        asc.muls(dst, dst, 1 / columns, rows)


def accumulate_rows(
    temp_buffer: TempBuffer | ScratchAllocator,
    width: int,
    terms: Sequence[Expression],
    outputs: Mapping[int, LocalTensor],
) -> None:
    """Add the rows `terms` in float32. After term `i`, store the running total in `outputs[i]`, if present."""
    scratch = ScratchAllocator(temp_buffer)
    total = scratch.allocate_tensor(width, float32)
    for index, term in enumerate(terms):
        evaluate_formulas(scratch, 1, width, store_matrix(total, term + load_matrix(total) if index else term))
        if index in outputs:
            evaluate_formulas(scratch, 1, width, store_matrix(outputs[index], load_matrix(total)))


def _accumulate_last_axis(dst: LocalTensor, src: LocalTensor, rows: int, width: int, scratch: ScratchAllocator) -> None:
    """Compute cumulative sums. Eight rows at a time are transposed, so that each step adds one data block."""
    transposed = scratch.allocate_tensor(_BLOCK_FLOATS * width, float32)
    converted = scratch.allocate_tensor(_BLOCK_FLOATS * width, float32)
    for row in range(0, rows, _BLOCK_FLOATS):
        row_count = min(_BLOCK_FLOATS, rows - row)
        x = load_matrix(src[row * width]).as_float32
        evaluate_formulas(scratch, 1, row_count * width, store_matrix(converted, x))
        gather_by_layout(transposed, converted, GatherLayout((width, 1), (_BLOCK_FLOATS, width, row_count)), scratch)
        for column in range(1, width):
            block = transposed[column * _BLOCK_FLOATS]
            asc.add(block, block, transposed[(column - 1) * _BLOCK_FLOATS], _BLOCK_FLOATS)
        gather_by_layout(dst[row * width], transposed, GatherLayout((row_count, 1), (width, _BLOCK_FLOATS)), scratch)


@vector_api
def cumsum(
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    width: int,
    last_axis: bool = True,
    last_row: LocalTensor | None = None,
    gives_last_row: bool = True,
    temp_buffer: TempBuffer = None,
) -> None:
    """Compute cumulative sums in float32. With `gives_last_row`, also copy the last row of `dst` to `last_row`."""
    check_nonempty_shape(rows, width)
    check_block_aligned(width, src.dtype)
    if last_axis:
        _accumulate_last_axis(dst, src, rows, width, ScratchAllocator(temp_buffer))
    elif dst.dtype is float32:
        views.copy_matrix(View(dst), View(src), 1, width)
        for row in range(1, rows):
            asc.add(dst[row * width], src[row * width], dst[(row - 1) * width], width)
    else:
        terms = [load_matrix(src[row * width]).as_float32 for row in range(rows)]
        accumulate_rows(temp_buffer, width, terms, {row: dst[row * width] for row in range(rows)})
    if last_row is not None and gives_last_row:
        views.copy_matrix(View(last_row), View(dst[(rows - 1) * width]), 1, width)
