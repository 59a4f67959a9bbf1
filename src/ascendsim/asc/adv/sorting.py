"""Sorting in descending order, and TopK. A sorted list consists of 8-byte pairs of a score and its index."""

import math

from ascendsim import asc
from ascendsim.asc import DataType, LocalTensor
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import (
    ScratchAllocator,
    TempBuffer,
    check_argument,
    get_elements_per_block,
    vector_api,
)
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_matrix
from ascendsim.asc.adv.formulas import is_zero, load_matrix, load_per_row, make_constant, select_where
from ascendsim.asc.adv.layout_transforms import GatherLayout, gather_by_layout
from ascendsim.asc.adv.views import MAX_REPEAT_COUNT, View
from ascendsim.support.rounding import round_up

# The built-in patterns of GatherMask.
GATHER_EVEN = 1
GATHER_ODD = 2
GATHER_EVERY_FOURTH = 3

_GROUP_SIZE = 32  # the scores that one repeat of Sort32 sorts
_PAIR_BYTES = 8
_MERGE_WAYS = 4
_MAX_MERGE_PASSES = 4  # enough for 255 groups
_MAX_TOPK_WIDTH = 4096


def _get_elements_per_pair(dtype: DataType) -> int:
    return _PAIR_BYTES // dtype.sizeof()


def concat(dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> None:
    """Make `dst` an alias of `src`. This chip sorts scores directly, so they need no preprocessing."""
    dst.rebind_to(src)


def _merge_runs(dst: LocalTensor, src: LocalTensor, count: int, run_length: int) -> None:
    """Merge each four consecutive sorted runs of `run_length` pairs, in a list of `count` pairs."""
    pair_elements = _get_elements_per_pair(src.dtype)
    for start in range(0, count, _MERGE_WAYS * run_length):
        run_starts = [start + way * run_length for way in range(_MERGE_WAYS)]
        lengths = [min(max(count - run_start, 0), run_length) for run_start in run_starts]
        runs = [src[run_start * pair_elements] for run_start in run_starts if run_start < count]
        merged = dst[start * pair_elements]
        if len(runs) == 1:
            views.copy_matrix(View(merged), View(runs[0]), 1, lengths[0] * pair_elements)
            continue
        valid_bits = (1 << len(runs)) - 1
        unused = [runs[0]] * (_MERGE_WAYS - len(runs))
        asc.mrg_sort(merged, asc.MrgSortSrcList(*runs, *unused), asc.MrgSort4Info(lengths, False, valid_bits, 1))


@vector_api
def sort(
    dst: LocalTensor, src: LocalTensor, index: LocalTensor, tmp: LocalTensor, repeat_time: int, full: bool = True
) -> None:
    """Sort `repeat_time` groups of 32 scores into pairs: as one list if `full`, otherwise each group separately."""
    count = repeat_time * _GROUP_SIZE
    candidates = (_GROUP_SIZE * _MERGE_WAYS**level for level in range(_MAX_MERGE_PASSES))
    run_lengths = [length for length in candidates if full and length < count]
    # The passes alternate between the two buffers, and the last one must write `dst`.
    current, other = (tmp, dst) if len(run_lengths) % 2 else (dst, tmp)
    asc.sort32(current, src, index, repeat_time)
    for run_length in run_lengths:
        _merge_runs(other, current, count, run_length)
        current, other = other, current


def _split_pairs(scores: LocalTensor, indexes: LocalTensor, pairs: LocalTensor, count: int) -> None:
    pair_elements = _get_elements_per_pair(pairs.dtype)
    params = asc.GatherMaskParams(1, 1, 8, 0)
    score_pattern = GATHER_EVEN if pair_elements == 2 else GATHER_EVERY_FOURTH
    asc.gather_mask(scores, pairs, score_pattern, True, count * pair_elements, params)
    asc.gather_mask(indexes, pairs.reinterpret_cast(indexes.dtype), GATHER_ODD, True, count * 2, params)


@vector_api
def extract(dst: LocalTensor, dst_index: LocalTensor, src: LocalTensor, repeat_time: int) -> None:
    """Split `repeat_time` groups of 32 sorted pairs into their scores and their indexes."""
    _split_pairs(dst, dst_index, src, repeat_time * _GROUP_SIZE)


def _prepare_scores(scores: LocalTensor, src: LocalTensor, rows: int, width: int, columns: int, largest: bool) -> None:
    """Copy `src` so that the requested scores sort first and the padding last: negated unless `largest`."""
    views.apply_elementwise(asc.muls, rows, columns, (View(scores, width), View(src, width)), 1 if largest else -1)
    for column in range(columns, width, _GROUP_SIZE):
        views.fill_columns(View(scores, width), rows, column, min(column + _GROUP_SIZE, width), -math.inf)


def _select_top_of_groups(
    dst: View, dst_index: View, scores: LocalTensor, index: View, rows: int, k: int, scratch: ScratchAllocator
) -> None:
    """Select the top `k` of each prepared row of 32 scores, and store the results without padding."""
    pair_elements = _get_elements_per_pair(scores.dtype)
    pairs = scratch.allocate_tensor(rows * _GROUP_SIZE * pair_elements, scores.dtype)
    indexes = scratch.allocate_tensor(rows * _GROUP_SIZE, asc.uint32)
    views.copy_matrix(View(indexes, _GROUP_SIZE), index, rows, _GROUP_SIZE)
    for row in range(0, rows, MAX_REPEAT_COUNT):
        start = row * _GROUP_SIZE
        asc.sort32(pairs[start * pair_elements], scores[start], indexes[start], min(MAX_REPEAT_COUNT, rows - row))
    score_layout = GatherLayout((rows, _GROUP_SIZE * pair_elements), (k, pair_elements))
    gather_by_layout(dst.tensor, pairs, score_layout, scratch)
    index_layout = GatherLayout((rows, 2 * _GROUP_SIZE), (k, 2), offset=1)
    gather_by_layout(dst_index.tensor, pairs.reinterpret_cast(asc.int32), index_layout, scratch)


def _invalidate_finished_rows(
    indexes: View, finished: LocalTensor, rows: int, k: int, columns: int, scratch: ScratchAllocator
) -> None:
    """Set the indexes of each row whose element of `finished` is nonzero to `columns`."""
    flags = scratch.allocate_tensor(rows, asc.float32)
    evaluate_formulas(scratch, 1, rows, store_matrix(flags, load_matrix(finished.reinterpret_cast(asc.uint8))))
    is_active = is_zero(load_per_row(flags, packed=True))
    result = select_where(is_active, load_matrix(indexes.tensor, indexes.stride), make_constant(columns, asc.int32))
    evaluate_formulas(scratch, rows, k, store_matrix(indexes.tensor, result, indexes.stride))


@vector_api
def topk(
    dst: LocalTensor,
    dst_index: LocalTensor,
    src: LocalTensor,
    k: int,
    shape: tuple[int, int, int],
    largest: bool = True,
    src_index: LocalTensor | None = None,
    finished: LocalTensor | None = None,
    small: bool = False,
    temp_buffer: TempBuffer = None,
    has_index: bool = True,
    has_finished: bool = True,
) -> None:
    """Select the `k` largest or smallest elements of each row, with their indexes. `shape` is (outter, inner, n).

    `small` is the mode TOPK_NSMALL, for rows of 32. Otherwise each row of the results is padded to whole data blocks.
    """
    rows, width, columns = shape
    message = f"the sizes must satisfy 1 <= k <= n <= inner, got k = {k}, n = {columns} and inner = {width}"
    check_argument(1 <= k <= columns <= width, message)
    max_width = _GROUP_SIZE if small else _MAX_TOPK_WIDTH
    message = f"`inner` must be a multiple of {_GROUP_SIZE} and at most {max_width} in this mode, got {width}"
    check_argument(width % _GROUP_SIZE == 0 and width <= max_width, message)
    scratch = ScratchAllocator(temp_buffer)
    top_scores, top_indexes = (
        View(tensor, k if small else round_up(k, get_elements_per_block(tensor.dtype))) for tensor in (dst, dst_index)
    )
    if src_index is None or not has_index:
        index = View(scratch.allocate_tensor(width, asc.int32))
        asc.create_vec_index(index.tensor, 0, width)
    else:
        index = View(src_index, _GROUP_SIZE if small else 0)
    index = index.reinterpret_cast(asc.uint32)
    temporaries = ScratchAllocator(scratch)
    if small:
        scores = temporaries.allocate_tensor(rows * _GROUP_SIZE, src.dtype)
        _prepare_scores(scores, src, rows, width, columns, largest)
        _select_top_of_groups(top_scores, top_indexes, scores, index, rows, k, temporaries)
    else:
        list_elements = width * _get_elements_per_pair(src.dtype)
        pairs = temporaries.allocate_tensor(list_elements, src.dtype)
        merge_buffer = temporaries.allocate_tensor(list_elements, src.dtype)
        scores = temporaries.allocate_tensor(width, src.dtype)
        for row in range(rows):
            _prepare_scores(scores, src[row * width], 1, width, columns, largest)
            sort(pairs, scores, index.tensor, merge_buffer, width // _GROUP_SIZE)
            _split_pairs(top_scores.offset_by(row).tensor, top_indexes.offset_by(row).tensor, pairs, k)
    if not largest:
        views.apply_elementwise(asc.muls, rows, k, (top_scores, top_scores), -1)
    if finished is not None and has_finished:
        check_argument(not small, "`isHasfinish` must be false in the mode TOPK_NSMALL")
        _invalidate_finished_rows(top_indexes, finished, rows, k, columns, scratch)
