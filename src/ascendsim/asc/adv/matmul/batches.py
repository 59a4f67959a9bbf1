"""Batched matmul: the offset of each matrix of a batch, for each `LayoutMode`."""

from collections.abc import Iterator
from typing import NamedTuple

from ascendsim.asc.adv.matmul.configs import MatmulType
from ascendsim.asc.adv.matmul.errors import report_invalid_argument, report_unsupported
from ascendsim.asc.adv.matmul.tasks import MatmulInput, MatmulOutput, MatmulTask
from ascendsim.isa.matmul import LayoutMode
from ascendsim.support.rounding import round_up
from ascendsim.tiling.cube_tiling import CubeTiling

_INTERLEAVED_LAYOUTS = LayoutMode.BSNGD, LayoutMode.SBNGD  # one row in memory holds a row of several matrices


class BatchLayout(NamedTuple):
    """The positions of the matrices of one operand, in elements. With a `group_stride`, they are stored in groups."""

    pitch: int
    matrix_stride: int
    group_size: int = 1
    group_stride: int = 0

    def get_offset(self, index: int) -> int:
        """Return the offset of the matrix `index`."""
        group, index_in_group = divmod(index, self.group_size) if self.group_stride else (0, index)
        return group * self.group_stride + index_in_group * self.matrix_stride


class Batch(NamedTuple):
    """The matrix counts of A and B in one batch, and their strides in elements. A stride of 0 means contiguous."""

    count_a: int
    count_b: int
    stride_a: int = 0
    stride_b: int = 0

    @property
    def size(self) -> int:
        """The number of matmuls."""
        return max(self.count_a, self.count_b)


def _get_batch_layout(
    matmul_type: MatmulType, tiling: CubeTiling, operand_name: str, pitch: int, matrix_stride: int
) -> BatchLayout:
    """Return the layout of the operand "A", "B" or "C". An interleaved layout comes only from `tiling`."""
    if matmul_type.layout not in _INTERLEAVED_LAYOUTS:
        return BatchLayout(pitch, matrix_stride)
    prefix = f"{operand_name.lower()}_layout_info"
    b, s, n, g, d = (value for name, value in vars(tiling).items() if name.startswith(prefix))
    if min(b, s, n, g, d) <= 0:
        layout_name = LayoutMode(matmul_type.layout).name
        message = f"the {layout_name} layout of {operand_name} requires positive B, S, N, G and D, got {b, s, n, g, d}"
        report_invalid_argument(
            f"{operand_name}Layout", message, f"call Set{operand_name}Layout in the tiling function."
        )
    if matmul_type.layout == LayoutMode.BSNGD:
        return BatchLayout(n * g * d, d, group_size=n * g, group_stride=s * n * g * d)
    return BatchLayout(b * n * g * d, d)


def _get_input_layout(
    task: MatmulTask, source: MatmulInput, matmul_type: MatmulType, operand_name: str, outer: int, matrix_stride: int
) -> BatchLayout:
    layout = source.layout
    rows, columns = layout.to_row_column(outer, task.gemm.shape.k)
    matrix_elements = layout.pitch * (round_up(columns, layout.operand.c0) if layout.is_nz else rows)
    return _get_batch_layout(matmul_type, task.tiling, operand_name, layout.pitch, matrix_stride or matrix_elements)


def get_output_layout(task: MatmulTask, matmul_type: MatmulType, output: MatmulOutput) -> BatchLayout:
    """Return the layout of the matrices of C."""
    m, n, _ = task.gemm.shape
    return _get_batch_layout(matmul_type, task.tiling, "C", output.pitch, m * round_up(n, output.column_multiple))


def _select_matrix(source: MatmulInput, batch_layout: BatchLayout, index: int) -> MatmulInput:
    layout = source.layout._replace(pitch=batch_layout.pitch)
    return MatmulInput(source.tensor[batch_layout.get_offset(index)], layout, source.copy_callback)


def split_batch(
    task: MatmulTask,
    types: dict[str, MatmulType],
    output: MatmulOutput,
    batch: Batch,
    batch_index: int,
    is_bias_batched: bool,
) -> Iterator[tuple[MatmulTask, MatmulOutput]]:
    """Yield the matmuls of the batch `batch_index`. Of A and B, the one with fewer matrices is broadcast."""
    tiling = task.tiling
    m, n, _ = task.gemm.shape
    if min(batch.count_a, batch.count_b) <= 0 or batch.size % batch.count_a or batch.size % batch.count_b:
        message = "`batchA` and `batchB` must be positive, and one must divide the other"
        report_invalid_argument("batchA", f"{message}, got {batch.count_a} and {batch.count_b}")
    sums_over_g = tiling.c_layout_info_g == 1 and max(tiling.a_layout_info_g, tiling.b_layout_info_g) > 1
    if types["C"].layout > LayoutMode.NORMAL and sums_over_g:
        report_unsupported("with a sum over the G axis")
    a_layout = _get_input_layout(task, task.a, types["A"], "A", m, batch.stride_a)
    b_layout = _get_input_layout(task, task.b, types["B"], "B", n, batch.stride_b)
    c_layout = get_output_layout(task, types["C"], output)
    for index in range(batch_index * batch.size, (batch_index + 1) * batch.size):
        a = _select_matrix(task.a, a_layout, index * batch.count_a // batch.size)
        b = _select_matrix(task.b, b_layout, index * batch.count_b // batch.size)
        bias = task.bias[index * n] if task.bias and is_bias_batched else task.bias
        c = output._replace(tensor=output.tensor[c_layout.get_offset(index)], pitch=c_layout.pitch)
        yield task._replace(a=a, b=b, bias=bias, token=object()), c
