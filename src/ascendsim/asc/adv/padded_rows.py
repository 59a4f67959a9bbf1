"""Loads and stores of matrices with padded rows, which the SoftMax and normalization APIs share."""

from ascendsim.asc import LocalTensor
from ascendsim.asc.adv.api_support import TempBuffer, check_argument, check_block_aligned
from ascendsim.asc.adv.evaluator import FormulaOutput, evaluate_formulas, store_matrix, store_nz
from ascendsim.asc.adv.formulas import Expression, load_matrix, load_nz
from ascendsim.asc.adv.views import NZ_STRIP_COLUMNS

# (rows, width, columns): rows start `width` elements apart, and the first `columns` elements of each are valid.
type PaddedShape = tuple[int, int, int]


def load_rows(src: LocalTensor, shape: PaddedShape, nz: bool = False) -> Expression:
    """Validate `shape`, and read `src` as float32. With `nz`, `src` is in NZ format."""
    rows, width, columns = shape
    hint = "the shape comes from the call's shape argument or tiling, or otherwise from SetShapeInfo on the source."
    message = f"the number of valid elements in a row must be from 1 to the row length ({width}), got {columns}"
    check_argument(0 < columns <= width, message, hint)
    check_block_aligned(width, src.dtype)
    if not nz:
        return load_matrix(src, width).as_float32
    message = f"the row length in NZ format must be a multiple of {NZ_STRIP_COLUMNS}, got {width}"
    check_argument(width % NZ_STRIP_COLUMNS == 0, message)
    return load_nz(src, rows)


def evaluate_rows(
    temp_buffer: TempBuffer,
    shape: PaddedShape,
    dst: LocalTensor,
    result: Expression,
    *other_outputs: FormulaOutput,
    nz: bool = False,
) -> None:
    """Compute `other_outputs`, and store `result` in `dst`, including the padding of each row."""
    rows, width, _ = shape
    output = store_nz(dst, result, rows) if nz else store_matrix(dst, result, width)
    evaluate_formulas(temp_buffer, rows, width, *other_outputs, output)
