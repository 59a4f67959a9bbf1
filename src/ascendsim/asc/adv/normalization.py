"""Normalization APIs and their gradients. Unless stated otherwise, statistics have one element for each row."""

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
from ascendsim.asc.adv.formulas import (
    Expression,
    has_sign_bit,
    load_matrix,
    load_packed_per_row,
    load_per_column,
    load_per_row,
    load_scalar_block,
    make_column_index,
    make_constant,
    row_sum,
    select_where,
    sqrt,
)
from ascendsim.asc.adv.padded_rows import PaddedShape, evaluate_rows, load_rows
from ascendsim.asc.adv.reduction import accumulate_rows
from ascendsim.asc.adv.views import View
from ascendsim.isa.records import REPEAT_BYTES


def _compute_row_mean(x: Expression, shape: PaddedShape) -> Expression:
    _, _, columns = shape
    return row_sum(x, columns) * (1 / columns)


def _compute_rstd(variance: Expression, epsilon: float) -> Expression:
    """Return the reciprocal standard deviation."""
    return 1 / sqrt(variance + epsilon)


def _apply_affine(x: Expression, gamma: LocalTensor | None, beta: LocalTensor | None) -> Expression:
    """Return `x * gamma + beta`, with one element of each for every column. Either may be omitted."""
    if gamma is not None:
        x = x * load_per_column(gamma).as_float32
    if beta is not None:
        x = x + load_per_column(beta).as_float32
    return x


@vector_api
def rms_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: float,
    shape: PaddedShape,
    temp_buffer: TempBuffer = None,
) -> None:
    """Divide each row by its root mean square, and multiply it by `gamma`."""
    x = load_rows(src, shape)
    y = _apply_affine(x * _compute_rstd(_compute_row_mean(x * x, shape), epsilon), gamma, None)
    evaluate_rows(temp_buffer, shape, dst, y)


@vector_api
def layer_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: float,
    shape: PaddedShape,
    means: LocalTensor | None = None,
    variances: LocalTensor | None = None,
    rstds: LocalTensor | None = None,
    temp_buffer: TempBuffer = None,
    residual: LocalTensor | None = None,
    alpha: float = 1.0,
    no_gamma: bool = False,
    no_beta: bool = False,
) -> None:
    """Normalize each row, and optionally store its statistics.

    With `residual`, this is DeepNorm, whose input is `src * alpha + residual`.
    """
    x = load_rows(src, shape)
    if residual is not None:
        x = x * alpha + load_rows(residual, shape)
    mean = _compute_row_mean(x, shape)
    centered = x - mean
    variance = _compute_row_mean(centered * centered, shape)
    rstd = _compute_rstd(variance, epsilon)
    y = _apply_affine(centered * rstd, None if no_gamma else gamma, None if no_beta else beta)
    statistics = [
        store_per_row(tensor, statistic, packed=True)
        for tensor, statistic in ((means, mean), (variances, variance), (rstds, rstd))
        if tensor is not None
    ]
    evaluate_rows(temp_buffer, shape, dst, y, *statistics)


def _evaluate_matrix_mean(x: Expression, shape: PaddedShape, scratch: ScratchAllocator) -> Expression:
    """Compute the mean of all valid elements of `x` into a data block, which stays allocated in `scratch`."""
    rows, _, columns = shape
    mean = scratch.allocate_tensor(get_elements_per_block(float32), float32)
    temporaries = ScratchAllocator(scratch)
    row_means = temporaries.allocate_tensor(rows, float32)
    evaluate_formulas(temporaries, rows, columns, store_per_row(row_means, _compute_row_mean(x, shape), packed=True))
    evaluate_formulas(temporaries, 1, rows, store_per_row(mean, row_sum(load_matrix(row_means), rows) * (1 / rows)))
    return load_scalar_block(mean)


@vector_api
def group_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: float,
    shape: PaddedShape,
    channels: int,
    groups: int,
    means: LocalTensor,
    variances: LocalTensor,
    temp_buffer: TempBuffer = None,
) -> None:
    """Normalize each group of channels. A row is one channel of one image.

    `gamma` and `beta` have one element for each channel, and the statistics have one for each image and group.
    """
    message = f"the group count must be a positive divisor of the channel count ({channels}), got {groups}"
    check_argument(0 < groups <= channels and channels % groups == 0, message)
    rows, width, columns = shape
    group_rows = channels // groups
    group_shape = group_rows, width, columns
    for group, row in enumerate(range(0, rows, group_rows)):
        scratch = ScratchAllocator(temp_buffer)
        x = load_rows(src[row * width], group_shape)
        mean = _evaluate_matrix_mean(x, group_shape, scratch)
        centered = x - mean
        variance = _evaluate_matrix_mean(centered * centered, group_shape, scratch)
        mean_output = store_per_row(means[group], mean, packed=True)
        variance_output = store_per_row(variances[group], variance, packed=True)
        evaluate_formulas(scratch, 1, 1, mean_output, variance_output)
        scale, shift = (load_packed_per_row(tensor, row % channels).as_float32 for tensor in (gamma, beta))
        y = centered * (_compute_rstd(variance, epsilon) * scale) + shift
        evaluate_formulas(scratch, group_rows, width, store_matrix(dst[row * width], y, width))


@vector_api
def batch_norm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: float,
    rows: int,
    width: int,
    means: LocalTensor,
    variances: LocalTensor,
    temp_buffer: TempBuffer = None,
) -> None:
    """Normalize each column. The statistics are per column and, as in CANN, `gamma` and `beta` are per row."""
    check_nonempty_shape(rows, width)
    check_block_aligned(width, src.dtype)
    scale, shift = (load_per_row(tensor, packed=True).as_float32 for tensor in (gamma, beta))
    # One float32 row of a chunk takes an eighth of the scratch space, in whole repeats.
    chunk_repeats = max(ScratchAllocator(temp_buffer).free_bytes // (8 * REPEAT_BYTES), 1)
    chunk_columns = chunk_repeats * REPEAT_BYTES // float32.sizeof()
    for column in range(0, width, chunk_columns):
        scratch = ScratchAllocator(temp_buffer)
        count = min(chunk_columns, width - column)
        mean = scratch.allocate_tensor(count, float32)
        variance = scratch.allocate_tensor(count, float32)
        samples = [load_matrix(src[row * width + column]).as_float32 for row in range(rows)]
        accumulate_rows(scratch, count, [x * (1 / rows) for x in samples], {rows - 1: mean})
        deviations = [x - load_matrix(mean) for x in samples]
        accumulate_rows(scratch, count, [d * d * (1 / rows) for d in deviations], {rows - 1: variance})
        mean_output = store_matrix(means[column], load_matrix(mean))
        variance_output = store_matrix(variances[column], load_matrix(variance))
        evaluate_formulas(scratch, 1, count, mean_output, variance_output)
        centered = load_matrix(src[column], width).as_float32 - load_per_column(mean)
        y = centered * _compute_rstd(load_per_column(variance), epsilon)
        evaluate_formulas(scratch, rows, count, store_matrix(dst[column], y * scale + shift, width))


@vector_api
def normalize(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: float,
    shape: PaddedShape,
    means: LocalTensor,
    variances: LocalTensor,
    rstds: LocalTensor,
    temp_buffer: TempBuffer = None,
    no_gamma: bool = False,
    no_beta: bool = False,
) -> None:
    """Normalize each row with the inputs `means` and `variances`, and store the reciprocal deviations in `rstds`."""
    rstd = _compute_rstd(load_per_row(variances, packed=True), epsilon)
    centered = load_rows(src, shape) - load_per_row(means, packed=True)
    y = _apply_affine(centered * rstd, None if no_gamma else gamma, None if no_beta else beta)
    evaluate_rows(temp_buffer, shape, dst, y, store_per_row(rstds, rstd, packed=True))


@vector_api
def layer_norm_grad(
    dst: LocalTensor,
    normalised: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    variances: LocalTensor,
    means: LocalTensor,
    gamma: LocalTensor,
    epsilon: float,
    shape: PaddedShape,
    temp_buffer: TempBuffer = None,
) -> None:
    """Store the gradient of `src` in `dst`, and the normalized input for `layer_norm_grad_beta` in `normalised`."""
    _, width, _ = shape
    rstd = _compute_rstd(load_per_row(variances, packed=True).as_float32, epsilon)
    y = (load_rows(src, shape) - load_per_row(means, packed=True).as_float32) * rstd
    dy = _apply_affine(load_rows(grad, shape), gamma, None)
    slope = _compute_row_mean(dy * y, shape)
    intercept = _compute_row_mean(dy, shape) - slope * _compute_row_mean(y, shape)
    dx = (dy - intercept - y * slope) * rstd
    evaluate_rows(temp_buffer, shape, dst, dx, store_matrix(normalised, y, width))


@vector_api
def layer_norm_grad_beta(
    dst: LocalTensor,
    d_beta: LocalTensor,
    normalised: LocalTensor,
    src: LocalTensor,
    shape: PaddedShape,
    temp_buffer: TempBuffer = None,
) -> None:
    """Store the gradients of gamma and beta in `dst` and `d_beta`. `src` is the gradient of the output."""
    rows, width, _ = shape
    dy_rows = [load_matrix(src[row * width]).as_float32 for row in range(rows)]
    y_rows = [load_matrix(normalised[row * width]).as_float32 for row in range(rows)]
    accumulate_rows(temp_buffer, width, [dy * y for dy, y in zip(dy_rows, y_rows, strict=True)], {rows - 1: dst})
    accumulate_rows(temp_buffer, width, dy_rows, {rows - 1: d_beta})


@vector_api
def welford_update(
    dst: LocalTensor,
    squares: LocalTensor,
    in_means: LocalTensor,
    in_squares: LocalTensor,
    src: LocalTensor,
    length: int,
    count: int,
    reciprocal: float,
    keeps_rest: bool = False,
    temp_buffer: TempBuffer = None,
) -> None:
    """Apply one step of Welford's algorithm to the first `count` of `length` elements.

    `dst` receives the running means, and `squares` the sums of squared deviations. `reciprocal` is 1 divided by the
    number of steps so far. With `keeps_rest`, the other elements are copied from the inputs.
    """
    if keeps_rest and count < length:
        views.copy_matrix(View(dst), View(in_means), 1, length)
        views.copy_matrix(View(squares), View(in_squares), 1, length)
    x = load_matrix(src).as_float32
    delta = x - load_matrix(in_means)
    mean = delta * reciprocal + load_matrix(in_means)
    square_sum = (x - mean) * delta + load_matrix(in_squares)
    evaluate_formulas(temp_buffer, 1, count, store_matrix(dst, mean), store_matrix(squares, square_sum))


@vector_api
def welford_finalize(
    dst: LocalTensor,
    variance: LocalTensor,
    src: LocalTensor,
    in_squares: LocalTensor,
    length: int,
    rounds: int,
    length_reciprocal: float,
    reciprocal: float,
    counts: LocalTensor | None = None,
    head_count: int = 0,
    head_length: int = 0,
    tail_count: int = 0,
    tail_length: int = 0,
    temp_buffer: TempBuffer = None,
) -> None:
    """Combine the running means `src` and the sums `in_squares` into one mean, `dst`, and one `variance`.

    Each element has had `rounds` updates, unless `counts` or a nonzero `tail_length` specifies its update count.
    """
    means = load_matrix(src)
    if counts is not None:
        weights = load_matrix(counts).as_float32
    elif tail_length:
        is_head = has_sign_bit(make_column_index() - head_length)
        weights = select_where(is_head, make_constant(head_count), make_constant(tail_count))
    else:
        weights = make_constant(rounds)
    if counts is None and not tail_length:
        mean = row_sum(means, length) * length_reciprocal
    else:
        mean = row_sum(means * weights, length) * reciprocal
    centered = means - mean
    total_variance = row_sum(centered * centered * weights + load_matrix(in_squares), length) * reciprocal
    outputs = store_per_row(dst, mean, packed=True), store_per_row(variance, total_variance, packed=True)
    evaluate_formulas(temp_buffer, 1, length, *outputs)
