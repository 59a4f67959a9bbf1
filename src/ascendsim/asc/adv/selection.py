"""Selection of elements by a mask, whose rows may be longer than the rows of the data."""

from ascendsim import asc
from ascendsim.asc import DataType, LocalTensor
from ascendsim.asc.adv.api_support import TempBuffer, check_argument, check_block_aligned, vector_api
from ascendsim.asc.adv.evaluator import evaluate_formulas, store_matrix
from ascendsim.asc.adv.formulas import Extent, is_zero, load_matrix, make_constant, select_where

# Values of DropOut's `dropOutMode`.
_BYTE_MASK_MODES = (1, 2)
_CONTIGUOUS_MASK_MODES = (2, 3)


def _check_mask_width(mask_elements: int, width: int) -> None:
    check_argument(mask_elements >= width, f"a mask row must cover the {width} elements of a row, got {mask_elements}")


@vector_api
def select(
    dst: LocalTensor,
    src0: LocalTensor | float,
    src1: LocalTensor | float,
    mask: LocalTensor,
    rows: int,
    width: int,
    mask_width: int,
    temp_buffer: TempBuffer = None,
) -> None:
    """Select `src0` where the element of `mask` is 0, and `src1` elsewhere. Either source may be a scalar."""
    _check_mask_width(mask_width, width)
    check_block_aligned(width, dst.dtype)
    check_block_aligned(mask_width, mask.dtype, "mask row")
    if_zero, if_nonzero = (
        load_matrix(src, width) if isinstance(src, LocalTensor) else make_constant(src, dst.dtype, Extent.PER_ROW)
        for src in (src0, src1)
    )
    mask_values = load_matrix(mask.reinterpret_cast(DataType(mask.dtype.isa_dtype.as_integer)), mask_width)
    result = select_where(is_zero(mask_values.as_float32), if_zero.as_float32, if_nonzero.as_float32)
    evaluate_formulas(temp_buffer, rows, width, store_matrix(dst, result, width))


@vector_api
def dropout(
    dst: LocalTensor,
    src: LocalTensor,
    mask: LocalTensor,
    keep_prob: float,
    rows: int,
    width: int,
    mask_width: int,
    mode: int = 0,
    temp_buffer: TempBuffer = None,
) -> None:
    """Compute `src * mask / keep_prob`.

    `mask` has one byte or one bit for each element, as `mode` specifies. If `mode` is 0, it has bytes if `mask_width`
    is at least `width`.
    """
    check_argument(0 < keep_prob <= 1, f"`keepProb` must be greater than 0 and at most 1, got {keep_prob}")
    is_byte_mask = mode in _BYTE_MASK_MODES if mode else mask_width >= width
    mask_elements = mask_width if is_byte_mask else 8 * mask_width
    _check_mask_width(mask_elements, width)
    if mask_elements == width or mode in _CONTIGUOUS_MASK_MODES:
        width *= rows
        rows = 1
    if is_byte_mask:
        masked = load_matrix(mask, mask_width).cast_to(src.dtype) * load_matrix(src, width)
        evaluate_formulas(temp_buffer, rows, width, store_matrix(dst, masked * (1 / keep_prob), width))
        return
    for row in range(rows):
        offset = row * width
        asc.select(dst[offset], mask[row * mask_width], src[offset], 0, asc.SELMODE.VSEL_TENSOR_SCALAR_MODE, width)
    asc.muls(dst, dst, 1 / keep_prob, rows * width)
