"""Base instructions on matrices of any size. Each function chooses the masks, repeat counts and strides."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ascendsim import asc
from ascendsim.asc import DataType, LocalTensor
from ascendsim.asc.adv.api_support import ScratchAllocator, get_elements_per_block, round_down
from ascendsim.isa.enums import ReduceType
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES
from ascendsim.support.rounding import ceil_div, round_up

MAX_REPEAT_COUNT = 255
MAX_REPEAT_STRIDE_BLOCKS = 255
BLOCKS_PER_REPEAT = REPEAT_BYTES // DATA_BLOCK_BYTES
NZ_STRIP_COLUMNS = 16  # an NZ matrix is a sequence of strips, each with all rows and this many columns

COMBINE_INSTRUCTIONS = {ReduceType.SUM: asc.add, ReduceType.MAX: asc.max, ReduceType.MIN: asc.min}
_WHOLE_REDUCE_INSTRUCTIONS: dict[ReduceType, Callable[..., None]] = {
    ReduceType.SUM: asc.whole_reduce_sum,
    ReduceType.MAX: asc.whole_reduce_max,
    ReduceType.MIN: asc.whole_reduce_min,
}


def get_elements_per_repeat(dtype: DataType) -> int:
    """Return the number of elements of `dtype` that one repeat of a vector instruction processes."""
    return BLOCKS_PER_REPEAT * get_elements_per_block(dtype)


class View(NamedTuple):
    """A matrix whose rows start `stride` elements apart."""

    tensor: LocalTensor
    stride: int = 0
    is_broadcast: bool = False  # each row is one data block, which is repeated across all columns

    @property
    def dtype(self) -> DataType:
        """The element type."""
        return self.tensor.dtype

    @property
    def stride_blocks(self) -> int:
        """The row stride in data blocks."""
        return self.stride // get_elements_per_block(self.dtype)

    def offset_by(self, row: int, column: int = 0) -> View:
        """Return the view that starts at (`row`, `column`)."""
        return self._replace(tensor=self.tensor[row * self.stride + (0 if self.is_broadcast else column)])

    def reinterpret_cast(self, dtype: DataType) -> View:
        """Return a view of the same bytes as `dtype`."""
        return View(self.tensor.reinterpret_cast(dtype), self.stride * self.dtype.bits // dtype.bits, self.is_broadcast)


def view_block_rows(tensor: LocalTensor) -> View:
    """Return a broadcast view in which consecutive data blocks of `tensor` are the rows."""
    return View(tensor, get_elements_per_block(tensor.dtype), is_broadcast=True)


class _VectorCall(NamedTuple):
    """The operands of one vector instruction."""

    tensors: list[LocalTensor]
    element_count: int  # in each repeat, or in total for the overload that takes a count
    repeat_count: int
    repeat_strides: list[int] | None  # None for the overload that takes a count


def _split_into_calls(views: Sequence[View], rows: int, columns: int) -> Iterator[_VectorCall]:
    """Cover a matrix with few instructions, whose repeats advance either down the rows or along one row."""
    lanes = min(get_elements_per_repeat(view.dtype) for view in views)
    has_contiguous_rows = all(not view.is_broadcast or columns <= get_elements_per_block(view.dtype) for view in views)
    if has_contiguous_rows and all(view.stride == columns for view in views):
        columns *= rows
        rows = 1

    def get_tensors(row: int, column: int) -> list[LocalTensor]:
        return [view.offset_by(row, column).tensor for view in views]

    if rows > max(columns // lanes, 1) and all(view.stride_blocks <= MAX_REPEAT_STRIDE_BLOCKS for view in views):
        row_strides = [view.stride_blocks for view in views]
        for row in range(0, rows, MAX_REPEAT_COUNT):
            repeat_count = min(MAX_REPEAT_COUNT, rows - row)
            for column in range(0, columns, lanes):
                yield _VectorCall(get_tensors(row, column), min(lanes, columns - column), repeat_count, row_strides)
        return
    column_strides = [0 if view.is_broadcast else lanes // get_elements_per_block(view.dtype) for view in views]
    for row in range(rows):
        if has_contiguous_rows:
            yield _VectorCall(get_tensors(row, 0), columns, 1, None)
            continue
        column = 0
        while column < columns:
            element_count = min(lanes, columns - column)
            repeat_count = min(max((columns - column) // lanes, 1), MAX_REPEAT_COUNT)
            yield _VectorCall(get_tensors(row, column), element_count, repeat_count, column_strides)
            column += element_count * repeat_count


def apply_elementwise(
    instruction: Callable[..., Any], rows: int, columns: int, views: Sequence[View], *scalars: Any
) -> None:
    """Apply an elementwise `instruction`. `views` starts with the destination, and `scalars` follow the tensors."""
    if not rows or not columns:
        return
    block_strides = [1, *(0 if source.is_broadcast else 1 for source in views[1:])]
    for call in _split_into_calls(views, rows, columns):
        arguments = *call.tensors, *scalars, call.element_count
        if call.repeat_strides is None:
            instruction(*arguments)
        elif len(views) == 1:
            instruction(*arguments, call.repeat_count, *block_strides, *call.repeat_strides)
        else:
            params_class: Callable[..., Any] = asc.UnaryRepeatParams if len(views) == 2 else asc.BinaryRepeatParams
            instruction(*arguments, call.repeat_count, params_class(*block_strides, *call.repeat_strides))


def apply_bitwise(instruction: Callable[..., Any], rows: int, columns: int, views: Sequence[View]) -> None:
    """Apply a bitwise `instruction` to elements of any type. The hardware supports only 16-bit elements."""
    uint16_views = [view.reinterpret_cast(asc.uint16) for view in views]
    apply_elementwise(instruction, rows, columns * views[0].dtype.bits // 16, uint16_views)


def copy_matrix(dst: View, src: View, rows: int, columns: int) -> None:
    """Copy the bits of `src` to `dst` on the vector pipe."""
    apply_bitwise(asc.bitwise_or, rows, columns, (dst, src, src))


def copy_nz_strips(nd: View, nz: LocalTensor, nz_rows: int, rows: int, columns: int, to_nz: bool) -> None:
    """Copy `rows` rows between the float32 matrix `nd` and an NZ matrix that has `nz_rows` rows in total."""
    for column in range(0, columns, NZ_STRIP_COLUMNS):
        nz_strip = View(nz[column * nz_rows], NZ_STRIP_COLUMNS)
        nd_strip = nd.offset_by(0, column)
        dst, src = (nz_strip, nd_strip) if to_nz else (nd_strip, nz_strip)
        if dst.dtype is src.dtype:
            copy_matrix(dst, src, rows, NZ_STRIP_COLUMNS)
        else:
            apply_elementwise(asc.cast, rows, NZ_STRIP_COLUMNS, (dst, src), asc.RoundMode.CAST_NONE)


def _make_lane_mask(first_lane: int, end_lane: int) -> list[int]:
    """Return the two 64-bit mask words that enable the lanes from `first_lane` up to `end_lane`."""
    high_word, low_word = divmod((1 << end_lane) - (1 << first_lane), 2**64)
    return [low_word, high_word]


def fill_columns(dst: View, rows: int, first_column: int, end_column: int, value: Any) -> None:
    """Set a range of columns to `value`. The range must fit in one repeat, and need not start on a data block."""
    if end_column <= first_column:
        return
    aligned_column = round_down(first_column, get_elements_per_block(dst.dtype))
    mask = _make_lane_mask(first_column - aligned_column, end_column - aligned_column)
    can_repeat = dst.stride_blocks <= MAX_REPEAT_STRIDE_BLOCKS
    rows_per_call = MAX_REPEAT_COUNT if can_repeat else 1
    repeat_stride = dst.stride_blocks if can_repeat else 0
    for row in range(0, rows, rows_per_call):
        repeat_count = min(rows_per_call, rows - row)
        asc.duplicate(dst.offset_by(row, aligned_column).tensor, value, mask, repeat_count, 1, repeat_stride)


def _reduce_repeats(
    reduce_type: ReduceType,
    dst: LocalTensor,
    src: LocalTensor,
    mask: int | list[int],
    repeat_count: int,
    dst_stride: int,
    src_stride_blocks: int,
) -> None:
    order = () if reduce_type is ReduceType.SUM else (asc.ReduceOrder.ORDER_ONLY_VALUE,)
    _WHOLE_REDUCE_INSTRUCTIONS[reduce_type](dst, src, mask, repeat_count, dst_stride, 1, src_stride_blocks, *order)


def get_reduction_scratch_bytes(columns: int, dtype: DataType) -> int:
    """Return the scratch space that `reduce_rows` requires for each row of `columns` elements."""
    chunk_count = ceil_div(columns, get_elements_per_repeat(dtype))
    if chunk_count <= 1:
        return 0
    return round_up(chunk_count * dtype.sizeof(), DATA_BLOCK_BYTES) + get_reduction_scratch_bytes(chunk_count, dtype)


def reduce_rows(
    reduce_type: ReduceType, dst: View, src: View, rows: int, columns: int, scratch: ScratchAllocator
) -> None:
    """Reduce each row of `src` to one element of `dst`. A row longer than a repeat is reduced in chunks."""
    lanes = get_elements_per_repeat(src.dtype)
    chunk_count = ceil_div(columns, lanes)
    if chunk_count <= 1:
        for row in range(0, rows, MAX_REPEAT_COUNT):
            repeat_count = min(MAX_REPEAT_COUNT, rows - row)
            tensors = dst.offset_by(row).tensor, src.offset_by(row).tensor
            _reduce_repeats(reduce_type, *tensors, columns, repeat_count, dst.stride, src.stride_blocks)
        return
    scratch = ScratchAllocator(scratch)
    stride = round_up(chunk_count, get_elements_per_block(src.dtype))
    partials = View(scratch.allocate_tensor(rows * stride, src.dtype), stride)
    reduced_chunks = 0
    if rows < chunk_count - 1:  # one instruction for each row is fewer than one for each chunk
        reduced_chunks = chunk_count - 1
        for row in range(rows):
            row_partials = View(partials.offset_by(row).tensor, 1)
            row_chunks = View(src.offset_by(row).tensor, lanes)
            reduce_rows(reduce_type, row_partials, row_chunks, reduced_chunks, lanes, scratch)
    for chunk in range(reduced_chunks, chunk_count):
        count = min(lanes, columns - chunk * lanes)
        reduce_rows(reduce_type, partials.offset_by(0, chunk), src.offset_by(0, chunk * lanes), rows, count, scratch)
    reduce_rows(reduce_type, dst, partials, rows, chunk_count, scratch)


def broadcast_to_blocks(dst: LocalTensor, src: LocalTensor, first_index: int, rows: int) -> None:
    """Fill data block `row` of `dst` with the float `src[first_index + row]`, for each of `rows`.

    If `rows` is at least 8, `dst` must have capacity for `rows` rounded up to a multiple of 8.
    """
    block_elements = get_elements_per_block(src.dtype)
    if rows >= BLOCKS_PER_REPEAT and first_index % block_elements == 0:
        # An even repeat count keeps the next call's 16-bit source aligned.
        rows_per_call = round_down(MAX_REPEAT_COUNT, 2) * BLOCKS_PER_REPEAT
        params = asc.BrcbRepeatParams(1, BLOCKS_PER_REPEAT)
        for row in range(0, rows, rows_per_call):
            repeat_count = ceil_div(min(rows_per_call, rows - row), BLOCKS_PER_REPEAT)
            asc.brcb(dst[row * block_elements], src[first_index + row], repeat_count, params)
        return
    if src.dtype is asc.bfloat16:
        dst = dst.reinterpret_cast(asc.half)
        src = src.reinterpret_cast(asc.half)
    for row in range(rows):  # the maximum of a single lane copies that lane, at any alignment
        block, lane = divmod(first_index + row, block_elements)
        tensors = dst[row * block_elements], src[block * block_elements]
        _reduce_repeats(ReduceType.MAX, *tensors, _make_lane_mask(lane, lane + 1), block_elements, 1, 0)
