"""Quantization and dequantization, with a scale and an offset per tensor, per channel or per group."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ascendsim import asc
from ascendsim.asc import LocalTensor
from ascendsim.asc.adv.api_support import (
    ScratchAllocator,
    TempBuffer,
    check_argument,
    check_block_aligned,
    get_elements_per_block,
    vector_api,
)
from ascendsim.asc.adv.elementwise import resolve_count
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_matrix
from ascendsim.asc.adv.formulas import Expression, load_matrix, load_per_column, load_per_row
from ascendsim.asc.adv.sorting import GATHER_EVEN
from ascendsim.support.rounding import round_up

type TensorOrScalar = LocalTensor | float


class QuantConfig(NamedTuple):
    """The compile-time counts of `quant` (AscendQuantConfig in C++)."""

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


@vector_api
def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: TensorOrScalar,
    offset: TensorOrScalar,
    count: int | None = None,
    temp_buffer: TempBuffer = None,
    reuse_source: bool = False,
    config: tuple[int, ...] | None = None,
    channels: int | None = None,
) -> None:
    """Round `src * scale + offset` to int8. The arithmetic is in half, as on the chip.

    A complete `config` overrides `count` and `channels`.
    """
    static = QuantConfig(*(config or ()))
    if static.calc_count and static.work_local_size and (static.scale_count or not isinstance(scale, LocalTensor)):
        count = static.calc_count
        channels = static.scale_count
    count = resolve_count(src, count)
    width = resolve_count(scale, channels) if isinstance(scale, LocalTensor) else count
    if width != count:
        message = f"the element count must be a multiple of the scale count ({width}), got {count}"
        check_argument(width > 0 and count % width == 0, message)
        check_block_aligned(width, dst.dtype, "output row")
    factor, shift = (
        load_per_column(operand).cast_to(asc.half) if isinstance(operand, LocalTensor) else operand
        for operand in (scale, offset)
    )
    result = load_matrix(src, width).cast_to(asc.half) * factor + shift
    evaluate_formulas(temp_buffer, count // max(width, 1), width, store_matrix(dst, result, width))


@vector_api
def dequant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: TensorOrScalar,
    shape: tuple[int, int, int],
    folds: bool = True,
    temp_buffer: TempBuffer = None,
) -> None:
    """Multiply the int32 `src` by `scale`. `shape` is (m, n, calCount).

    With `folds`, a single row whose length is a multiple of calCount is treated as n / calCount rows.
    """
    rows, width, columns = shape
    scratch = ScratchAllocator(temp_buffer)
    check_argument(0 < columns <= width, f"`calCount` must be from 1 to `n` ({width}), got {columns}")
    check_block_aligned(width, src.dtype)
    dst_block_elements = get_elements_per_block(dst.dtype)
    if folds and rows == 1 and columns % dst_block_elements == 0 and width % columns == 0:
        rows = width // columns
        width = columns
    if isinstance(scale, LocalTensor) and scale.dtype is asc.uint64:  # the low half of each element is a float32
        halves = scale.reinterpret_cast(asc.float32)
        scale = scratch.allocate_tensor(columns, asc.float32)
        asc.gather_mask(scale, halves, GATHER_EVEN, True, 2 * columns, asc.GatherMaskParams(1, 1, 8, 0))
    factor = load_per_column(scale).as_float32 if isinstance(scale, LocalTensor) else scale
    result = load_matrix(src, width).as_float32 * factor
    evaluate_formulas(scratch, rows, columns, store_matrix(dst, result, round_up(width, dst_block_elements)))


def _load_group_factors(factors: LocalTensor, first_index: int) -> Expression:
    return load_per_column(factors[first_index])


@vector_api
def anti_quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: TensorOrScalar,
    k: int,
    offset: TensorOrScalar | None = None,
    transposed: bool = False,
    scale_shape: tuple[int, ...] = (0, 0),
    temp_buffer: TempBuffer = None,
) -> None:
    """Compute `(src + offset) * scale`.

    `src` is [K, N], or [N, K] if `transposed`. A tensor `scale` of `scale_shape` divides K into equal groups.
    """
    compute_dtype = asc.half if dst.dtype is asc.half else asc.float32

    def convert_rows(start: int, rows: int, width: int, load_factors: Callable[[LocalTensor], Expression]) -> None:
        factor, shift = (
            load_factors(operand).cast_to(compute_dtype) if isinstance(operand, LocalTensor) else operand
            for operand in (scale, offset)
        )
        x = load_matrix(src[start], width).cast_to(compute_dtype)
        if shift is not None:
            x = x + shift
        evaluate_formulas(temp_buffer, rows, width, store_matrix(dst[start], x * factor, width))

    if not isinstance(scale, LocalTensor):
        check_argument(not isinstance(offset, LocalTensor), "`offset` must be a scalar if `scale` is, got a tensor")
        convert_rows(0, 1, src.get_size(), load_per_column)  # no operand is loaded
        return
    groups = scale_shape[1] if transposed else scale_shape[0]
    message = f"K must be a positive multiple of the number of scale groups ({groups}), got {k}"
    hint = "pass an AntiQuantShapeInfo, or call SetShapeInfo on the scale tensor."
    check_argument(groups > 0 and k > 0 and k % groups == 0, message, hint)
    group_size = k // groups
    width = group_size if transposed else scale_shape[1]
    check_block_aligned(width, src.dtype)
    if transposed:
        convert_rows(0, scale_shape[0] * groups, width, partial(load_per_row, packed=True))
        return
    for group in range(groups):
        load_factors = partial(_load_group_factors, first_index=group * width)
        convert_rows(group * group_size * width, group_size, width, load_factors)
