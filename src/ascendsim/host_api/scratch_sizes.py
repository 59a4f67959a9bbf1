"""The Get...TmpSize functions of the high-level vector API.

They return the scratch sizes that the implementations in `asc.adv` need, which differ from CANN's.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ascendsim.host_api.exported_functions import ExportTable, HostApiError
from ascendsim.host_api.parameter_lists import (
    BASIC_BLOCK,
    PLATFORM,
    REUSE_SOURCE,
    SHAPE,
    SHAPE_AND_SIZE,
    SHAPE_AND_TWO_SIZES,
    TOP_K_SHAPE,
    TWO_SHAPES,
)
from ascendsim.isa.high_level.math_functions import UNARY_NAMES
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES
from ascendsim.support.rounding import round_up

type Shape = list[int]
type SizeFunction = Callable[[Shape], ScratchSizes]

EXPORTS = ExportTable("AscendC")
ELEMENTWISE_BYTES = 4 * REPEAT_BYTES  # enough to evaluate any formula on a few data blocks at a time
FLOAT_BYTES = 4
SORT_PAIR_BYTES = 8  # a score and an index
_OUTPUTS = "uint32_t& most, uint32_t& least"  # the maximum and minimum sizes
# The FORM in GetNAMEFORMTmpSize. "Max" and "Min" return one size, and the others store both.
_SEPARATE_FORMS = ("Max", "Min")
_ALL_FORMS = ("MaxMin", *_SEPARATE_FORMS)
_UNQUALIFIED_FORM = ("",)


class ScratchSizes(NamedTuple):
    """The range of useful sizes of sharedTmpBuffer, in bytes."""

    maximum: int  # a larger buffer is no faster
    minimum: int  # a smaller buffer is an error


def _make_fixed_sizes(size: int) -> ScratchSizes:
    return ScratchSizes(size, size)


def _store_sizes(outputs: list[Any], sizes: ScratchSizes) -> None:
    maximum_output, minimum_output = outputs
    maximum_output.value = sizes.maximum
    minimum_output.value = sizes.minimum


def _export_size_queries(
    compute_sizes: SizeFunction,
    names: str,
    parameters: str,
    forms: tuple[str, ...] = ("MaxMin",),
    trailing_parameters: str = "",
) -> None:
    """Export GetNAMEFORMTmpSize for each of the space-separated `names` and each of `forms`.

    `parameters` precede the two outputs, and `trailing_parameters`, which starts with a comma, follows them.
    """

    def get_sizes(shape: Shape, outputs: list[Any]) -> bool:
        _store_sizes(outputs, compute_sizes(shape))
        return True

    getters = {"Max": lambda shape: compute_sizes(shape).maximum, "Min": lambda shape: compute_sizes(shape).minimum}
    for name in names.split():
        for form in forms:
            if form in getters:
                EXPORTS.add_function(f"uint32_t Get{name}{form}TmpSize({parameters})", getters[form])
            else:
                prototype = f"bool Get{name}{form}TmpSize({parameters}, {_OUTPUTS}{trailing_parameters})"
                EXPORTS.add_function(prototype, get_sizes)


def round_to_blocks(size: int) -> int:
    """Round `size`, in bytes, up to whole data blocks."""
    return round_up(size, DATA_BLOCK_BYTES)


def flatten_to_matrix(shape: Shape) -> tuple[int, int]:
    """Return the row count and the column count of `shape`, whose last axis is the columns."""
    if not shape:
        raise HostApiError("requires a shape with at least one dimension, got []")
    return math.prod(shape[:-1]), shape[-1]


def _compute_elementwise_sizes(shape: Shape) -> ScratchSizes:
    return ScratchSizes(max(round_to_blocks(2 * math.prod(shape)), ELEMENTWISE_BYTES), ELEMENTWISE_BYTES)


def _compute_zero_sizes(shape: Shape) -> ScratchSizes:
    return _make_fixed_sizes(0)


def _compute_partial_sum_bytes(column_count: int) -> int:
    """Return the bytes for the intermediate results of reducing one row of `column_count` elements."""
    return round_to_blocks(column_count // 16 + FLOAT_BYTES) + 2 * DATA_BLOCK_BYTES


def make_row_size_function(row_copy_count: int, rank: int | None = None) -> SizeFunction:
    """Return the size function of an API that holds `row_copy_count` float32 copies of a row, and its statistics.

    Only the first `rank` dimensions of the shape count; the default is all.
    """

    def compute_sizes(shape: Shape) -> ScratchSizes:
        row_count, column_count = flatten_to_matrix(shape[:rank])
        row_bytes = row_copy_count * round_to_blocks(FLOAT_BYTES * column_count)
        minimum = row_bytes + 2 * REPEAT_BYTES + _compute_partial_sum_bytes(column_count)
        return ScratchSizes(max(row_count * row_bytes, minimum), minimum)

    return compute_sizes


def _compute_reduction_sizes(shape: Shape) -> ScratchSizes:
    row_count, column_count = flatten_to_matrix(shape)
    row_bytes = _compute_partial_sum_bytes(column_count)
    return ScratchSizes(row_count * row_bytes, row_bytes)


def compute_group_norm_sizes(shape: Shape) -> ScratchSizes:
    """Return the sizes for GroupNorm on the `shape` [N, C, H, W]."""
    row_sizes = make_row_size_function(2)([*shape[1:2], round_to_blocks(math.prod(shape[2:]))])
    statistics_bytes = 2 * round_to_blocks(FLOAT_BYTES * math.prod(shape[1:2]))
    return ScratchSizes(row_sizes.maximum + statistics_bytes, row_sizes.minimum + statistics_bytes)


def compute_batch_norm_sizes(shape: Shape) -> ScratchSizes:
    """Return the sizes for BatchNorm on the `shape` [B, S, H]."""
    return ScratchSizes(8 * FLOAT_BYTES * math.prod(shape[1:]) + 2 * ELEMENTWISE_BYTES, 2 * ELEMENTWISE_BYTES)


def _compute_cumsum_sizes(shape: Shape) -> ScratchSizes:
    _, column_count = flatten_to_matrix(shape)
    return _make_fixed_sizes(16 * FLOAT_BYTES * column_count + ELEMENTWISE_BYTES)


def _make_staging_size_function(element_bytes: int) -> SizeFunction:
    """Return the size function of an API that holds `element_bytes` for every element of the shape."""
    return lambda shape: _make_fixed_sizes(round_to_blocks(element_bytes * math.prod(shape)) + ELEMENTWISE_BYTES)


def _compute_dequant_sizes(shape: Shape) -> ScratchSizes:
    return _make_staging_size_function(FLOAT_BYTES)(shape[-1:])


_ELEMENTWISE_NAMES = f"{' '.join(name for name in UNARY_NAMES if name != 'Round')} Axpy Exp Fmod Xor Sigmoid GeGLU"
_SELECT_PARAMETERS = (
    f"{SHAPE}, const ge::Shape& other, uint32_t size, const ge::Shape& mask, uint32_t maskSize, bool reuse"
)
_ANTI_QUANT_PARAMETERS = f"{SHAPE}, const ge::Shape& scales, bool isTranspose, ge::DataType input, ge::DataType output"
_REDUCE_PARAMETERS = f"{SHAPE}, ge::DataType type, ReducePattern pattern, bool isSrcInnerPad, {REUSE_SOURCE}"
_RSTD_OPTIONS = f"{REUSE_SOURCE}, bool isComputeRstd, bool isOnlyOutput"

_export_size_queries(_compute_elementwise_sizes, f"{_ELEMENTWISE_NAMES} ReGlu", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}")
_export_size_queries(_compute_elementwise_sizes, "Round", f"{PLATFORM}, {SHAPE_AND_SIZE}, {REUSE_SOURCE}")
_export_size_queries(_compute_elementwise_sizes, "DropOut", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}", _ALL_FORMS)
_export_size_queries(_compute_elementwise_sizes, "Gelu", SHAPE_AND_SIZE, _ALL_FORMS)
_export_size_queries(_compute_elementwise_sizes, "SwiGLU", SHAPE_AND_SIZE, trailing_parameters=f", {REUSE_SOURCE}")
_export_size_queries(
    _compute_elementwise_sizes,
    "Power",
    f"{SHAPE}, const ge::Shape& other, bool isInteger, uint32_t size, {REUSE_SOURCE}",
)
_export_size_queries(_compute_elementwise_sizes, "AscendQuant Pad", SHAPE_AND_SIZE)
_export_size_queries(_compute_elementwise_sizes, "UnPad", f"{PLATFORM}, {SHAPE_AND_SIZE}")
_export_size_queries(_compute_elementwise_sizes, "Transpose ConfusionTranspose", f"{SHAPE_AND_SIZE}, uint32_t kind")
_export_size_queries(_compute_elementwise_sizes, "Select SelectWithBytesMask", _SELECT_PARAMETERS, _ALL_FORMS)
_export_size_queries(_compute_elementwise_sizes, "AscendAntiQuant", _ANTI_QUANT_PARAMETERS, _ALL_FORMS)
_export_size_queries(
    _compute_elementwise_sizes, "WelfordUpdate", f"{SHAPE_AND_TWO_SIZES}, {REUSE_SOURCE}, bool isInplace"
)
_export_size_queries(
    _compute_elementwise_sizes,
    "TransData",
    f"{PLATFORM}, {SHAPE}, const ge::Shape& other, ge::DataType type, const TransDataConfig& config",
)
_export_size_queries(_compute_zero_sizes, "Log Log10 Clamp", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}")
_export_size_queries(_compute_zero_sizes, "Silu Swish", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}", _UNQUALIFIED_FORM)
_export_size_queries(_compute_dequant_sizes, "AscendDequant", SHAPE_AND_SIZE)
_export_size_queries(
    _make_staging_size_function(2),
    "BroadCast",
    f"{PLATFORM}, {SHAPE}, const ge::Shape& other, uint32_t size, {REUSE_SOURCE}",
)
_export_size_queries(
    _make_staging_size_function(SORT_PAIR_BYTES),
    "Sort",
    f"{SHAPE}, ge::DataType values, ge::DataType indexes, {REUSE_SOURCE}, const SortConfig& config",
)
_export_size_queries(_compute_cumsum_sizes, "CumSum", f"{SHAPE_AND_SIZE}, bool isLastAxis, {REUSE_SOURCE}")
_export_size_queries(
    _compute_reduction_sizes, "ReduceSum ReduceMean ReduceMax ReduceMin ReduceAny ReduceAll", _REDUCE_PARAMETERS
)
_export_size_queries(lambda shape: _make_fixed_sizes(2 * ELEMENTWISE_BYTES), "ReduceProd", _REDUCE_PARAMETERS)
_export_size_queries(
    lambda shape: make_row_size_function(3)([math.prod(shape)]), "ReduceXorSum", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}"
)
_export_size_queries(compute_group_norm_sizes, "GroupNorm", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}, uint32_t groups")
_export_size_queries(
    compute_batch_norm_sizes,
    "BatchNorm",
    f"{TWO_SHAPES}, uint32_t size, {REUSE_SOURCE}",
    trailing_parameters=f", {BASIC_BLOCK}",
)
_export_size_queries(
    make_row_size_function(1), "SoftMax LogSoftMax", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}", _SEPARATE_FORMS
)
_export_size_queries(
    make_row_size_function(1), "SoftMaxFlash", f"{SHAPE_AND_SIZE}, bool isUpdate, {REUSE_SOURCE}", _SEPARATE_FORMS
)
_export_size_queries(
    make_row_size_function(1),
    "SoftMaxFlashV2",
    f"{SHAPE_AND_TWO_SIZES}, bool isUpdate, {BASIC_BLOCK}, bool isFlashOutputBrc = false",
    _SEPARATE_FORMS,
)
_export_size_queries(
    make_row_size_function(2),
    "SoftMaxFlashV3",
    SHAPE_AND_TWO_SIZES,
    trailing_parameters=f", bool isUpdate, {BASIC_BLOCK}",
)
_export_size_queries(
    make_row_size_function(3), "SoftMaxGrad", f"{SHAPE_AND_SIZE}, bool isFront, {REUSE_SOURCE}", _SEPARATE_FORMS
)
_export_size_queries(make_row_size_function(2), "RmsNorm", SHAPE_AND_SIZE, trailing_parameters=f", {BASIC_BLOCK}")
_export_size_queries(make_row_size_function(2), "DeepNorm", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}, bool isBasicBlock")
_export_size_queries(make_row_size_function(2), "LayerNorm", f"{SHAPE_AND_SIZE}, {_RSTD_OPTIONS}")
_export_size_queries(make_row_size_function(2), "Normalize", f"{SHAPE_AND_TWO_SIZES}, {_RSTD_OPTIONS}")
_export_size_queries(make_row_size_function(2, 3), "LayerNorm LayerNormGradBeta", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}")
_export_size_queries(make_row_size_function(4, 3), "LayerNormGrad", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}")
_export_size_queries(make_row_size_function(4), "WelfordFinalize", f"{SHAPE_AND_SIZE}, {REUSE_SOURCE}")


@EXPORTS.export_as(f"void GetSumMaxMinTmpSize(uint32_t n, uint32_t size, {REUSE_SOURCE}, {_OUTPUTS})")
def _get_sum_sizes(n: int, outputs: list[Any]) -> None:
    _store_sizes(outputs, _make_fixed_sizes(_compute_partial_sum_bytes(n)))


@EXPORTS.export_as(
    f"void GetMeanMaxMinTmpSize(uint32_t n, uint32_t size, uint32_t wideSize, {REUSE_SOURCE}, {_OUTPUTS})"
)
def _get_mean_sizes(n: int, size: int, wide_size: int, outputs: list[Any]) -> None:
    row_copy_count = 1 if wide_size > size else 0
    _store_sizes(outputs, _make_fixed_sizes(make_row_size_function(row_copy_count)([n]).minimum))


@EXPORTS.export_as(*(f"void Get{name}MaxMinTmpSize({_OUTPUTS})" for name in ("Arange", "ArithProgression")))
def _get_zero_sizes(outputs: list[Any]) -> None:
    _store_sizes(outputs, _make_fixed_sizes(0))


@EXPORTS.export_as(
    *(
        f"void Get{name}TmpBufferFactorSize(uint32_t size, uint32_t& copies, uint32_t& extra)"
        for name in f"{_ELEMENTWISE_NAMES} SwiGLU".split()
    )
)
def _get_buffer_factors(copies: Any, extra: Any) -> None:
    copies.value = 1
    extra.value = ELEMENTWISE_BYTES


@EXPORTS.export_as(f"uint32_t GetConcatTmpSize({PLATFORM}, uint32_t count, uint32_t size)")
def _get_concat_size() -> int:
    return 0


@EXPORTS.export_as(f"uint32_t GetSortTmpSize({PLATFORM}, uint32_t count, uint32_t size)")
def _get_sort_size(count: int) -> int:
    return SORT_PAIR_BYTES * round_to_blocks(count)


@EXPORTS.export_as(
    f"""bool GetTopKMaxMinTmpSize({TOP_K_SHAPE}, {REUSE_SOURCE}, bool isInitIndex, TopKMode mode, bool isLargest,
        uint32_t size, {_OUTPUTS})"""
)
def _get_top_k_sizes(inner: int, outer: int, mode: int, outputs: list[Any]) -> bool:
    """The scratch holds scores, indexes and sorted pairs. `mode` is nonzero for TOPK_NSMALL."""
    if mode:  # all rows at once
        size = (2 * FLOAT_BYTES + SORT_PAIR_BYTES) * inner * outer
    else:  # one row at a time, with a second array of pairs for merging
        size = (2 * FLOAT_BYTES + 2 * SORT_PAIR_BYTES) * inner + FLOAT_BYTES * outer
    _store_sizes(outputs, _make_fixed_sizes(round_to_blocks(size) + ELEMENTWISE_BYTES))
    return True
