"""Matrix multiplication on the cube cores."""

import itertools
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, override

import numpy as np

from ascendsim import asc
from ascendsim.asc.adv.matmul import Matmul, MatmulConfig, MatmulType
from ascendsim.asc.adv.python_calls import trace_and_replay
from ascendsim.isa.matmul import CubeFormat
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.ops.core import contracts, types
from ascendsim.ops.core.definitions import NEW, Int8, Operator, Output, operator
from ascendsim.ops.core.plans import Plan
from ascendsim.ops.core.python_api import Array, create_single_call
from ascendsim.ops.core.status import Error, Status
from ascendsim.ops.core.tensors import Shape, Tensor
from ascendsim.ops.core.types import BF16, F16, F32, FLOATS, I8, I32, Type
from ascendsim.ops.core.values import load
from ascendsim.plan import gemm_planner
from ascendsim.runtime.kernel import CUBE_ONLY
from ascendsim.support.rounding import ceil_div
from ascendsim.tiling import rules, split_k
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space, Target
from ascendsim.tiling.sizes import iterate_chunks

MIN_SPLIT_K_SPEEDUP = 1.02
# With this many multiplications per base block of C, host threads gain more than the GIL costs them.
MIN_THREADED_BLOCK_MULTIPLICATIONS = 1 << 22


class CubeMathType(IntEnum):
    """The values of `cubeMathType`, which selects the precision for float32 inputs."""

    KEEP_DTYPE = 0
    ALLOW_FP32_DOWN_PRECISION = 1
    USE_FP16 = 2
    USE_HF32 = 3


class MatrixLayout(NamedTuple):
    """The layout of a batch of matrices in global memory. `pitch` and `batch_strides` are in elements."""

    transposed: bool
    pitch: int
    batch_strides: Shape

    def get_offset(self, batch_index: Sequence[int], row: int, column: int) -> int:
        matrix_offset = column * self.pitch + row if self.transposed else row * self.pitch + column
        return matrix_offset + int(math.sumprod(batch_index, self.batch_strides))


class _ZeroOverheadMatmul(Matmul):
    """Models a handwritten kernel: its predicted time excludes the scalar overhead of the Ascend C Matmul API."""

    @override
    def _get_scalar_cycles(self) -> tuple[int, int]:
        return 0, 0


def matmul_kernel(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    c: asc.GlobalAddress,
    tiling: CubeTiling,
    a_layout: MatrixLayout,
    b_layout: MatrixLayout,
    batch_shape: Shape,
    hf32: bool,
) -> None:
    """Kernel: distribute the single-core tiles of all matrices round-robin. Each split of K writes a separate C."""
    asc.TPipe()
    a_type, b_type, c_type = (
        MatmulType(asc.TPosition.GM, CubeFormat.ND, address.dtype, is_trans=True) for address in (a, b, c)
    )
    config = MatmulConfig(do_multi_data_load=True, intrinsics_check=True, en_unit_flag=True)
    cube = _ZeroOverheadMatmul(a_type, b_type, c_type, matmul_config=config)
    cube.init(tiling)
    cube.set_hf32(hf32)
    cube.set_org_shape(a_layout.pitch, b_layout.pitch, a_layout.pitch, b_layout.pitch, tiling.n)
    k_chunks = iterate_chunks(tiling.k_a, tiling.single_core_k)
    m_chunks = iterate_chunks(tiling.m, tiling.single_core_m)
    n_chunks = iterate_chunks(tiling.n, tiling.single_core_n)
    tiles = list(itertools.product(k_chunks, m_chunks, n_chunks))
    batch_size = math.prod(batch_shape)
    for task in range(asc.get_block_idx(), batch_size * len(tiles), asc.get_block_num()):
        matrix_index, tile_index = divmod(task, len(tiles))
        batch_index = [*map(int, np.unravel_index(matrix_index, batch_shape))]
        (k_start, k), (row, m), (column, n) = tiles[tile_index]
        cube.set_tail(m, n, k)
        cube.set_tensor_a(asc.GlobalTensor(a + a_layout.get_offset(batch_index, row, k_start)), a_layout.transposed)
        cube.set_tensor_b(asc.GlobalTensor(b + b_layout.get_offset(batch_index, k_start, column)), b_layout.transposed)
        output_index = k_start // tiling.single_core_k * batch_size + matrix_index
        cube.iterate_all(asc.GlobalTensor(c + (output_index * tiling.m + row) * tiling.n + column))
    cube.end()


@trace_and_replay
def _sum_chunk(
    partials: asc.GlobalTensor,
    c: asc.GlobalTensor,
    accumulator: asc.LocalTensor,
    result: asc.LocalTensor,
    element_count: int,
    split_count: int,
    chunk_size: int,
    count: int,
) -> None:
    """Load `count` elements of each partial result into `accumulator`, add them, and store the sum in `c`."""
    source_gap = accumulator.count_bytes(element_count - count)
    destination_gap = accumulator.count_bytes(chunk_size - count) // DATA_BLOCK_BYTES
    params = asc.DataCopyExtParams(split_count, accumulator.count_bytes(count), source_gap, destination_gap, 0)
    asc.data_copy_pad(accumulator, partials, params, asc.DataCopyPadExtParams())
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    for split_index in range(1, split_count):
        asc.add(accumulator, accumulator, accumulator[split_index * chunk_size], count)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
    if c.dtype is not partials.dtype:
        asc.cast(result, accumulator, asc.RoundMode.CAST_RINT, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy_pad(c, result, asc.DataCopyExtParams(1, result.count_bytes(count)))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def sum_kernel(
    partials: asc.GlobalAddress, c: asc.GlobalAddress, element_count: int, split_count: int, chunk_size: int
) -> None:
    """Kernel: add the partial results of a split-K matmul in a fixed order, `chunk_size` elements at a time."""
    accumulator = asc.LocalTensor(partials.dtype, asc.TPosition.VECCALC, 0, split_count * chunk_size)
    result = accumulator
    if c.dtype is not partials.dtype:
        result = asc.LocalTensor(c.dtype, asc.TPosition.VECCALC, accumulator.high, chunk_size)
    for start in range(asc.get_block_idx() * chunk_size, element_count, asc.get_block_num() * chunk_size):
        tensors = asc.GlobalTensor(partials + start), asc.GlobalTensor(c + start), accumulator, result
        _sum_chunk(*tensors, element_count, split_count, chunk_size, min(chunk_size, element_count - start))


def _prepare_input(
    plan: Plan, tensor: Tensor, dtype: Type, batch_shape: Shape, is_b: bool
) -> tuple[Tensor, MatrixLayout]:
    """Return an input that the cube can read, and its layout.

    `tensor` is copied unless it has `dtype` and contiguous rows or columns. A vector is read along K.
    """
    row_count, column_count = tensor.shape[-2:]
    row_stride, column_stride = tensor.strides[-2:]
    is_row_major = (column_stride == 1 or column_count == 1) and (row_stride >= column_count or row_count == 1)
    is_column_major = row_stride == 1 and column_stride >= row_count
    if is_b and column_count == 1 and (row_stride == 1 or row_count == 1):
        is_row_major = False
        is_column_major = True
        column_stride = row_count
    if tensor.dtype != dtype or not (is_row_major or is_column_major):
        return _prepare_input(plan, plan.dense(tensor, dtype), dtype, batch_shape, is_b)
    if not is_row_major:
        pitch = column_stride
    elif row_count > 1:
        pitch = row_stride
    else:
        pitch = column_count
    batch_strides = tensor.broadcast_to((*batch_shape, row_count, column_count)).strides[:-2]
    return tensor, MatrixLayout(not is_row_major, pitch, batch_strides)


def _choose_tiling(gemm: Gemm, machine: Target) -> CubeTiling:
    """Return the fastest tiling. Split-K needs a workspace and a second launch, so it must be clearly faster."""
    ranked = gemm_planner.find_fastest_tilings(gemm, machine)
    max_time_us = MIN_SPLIT_K_SPEEDUP * ranked[0].estimate.total_us
    tilings = (candidate.tiling for candidate in ranked if candidate.estimate.total_us <= max_time_us)
    return min(tilings, key=lambda tiling: tiling.single_core_k < gemm.shape.k)


def _add_launches(
    plan: Plan,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    dtype: Type,
    batch_shape: Shape,
    hf32: bool,
    tiling: CubeTiling | None = None,
) -> None:
    """Add the launches for `c = a @ b`, with inputs converted to `dtype`. By default the planner chooses `tiling`."""
    m, k = a.shape[-2:]
    n = b.shape[-1]
    if b.rank == 2 and a.is_contiguous:  # merge the batch into M
        m = a.size // k
        batch_shape = ()
        a = a.view((m, k), (k, 1))
    a, a_layout = _prepare_input(plan, a, dtype, batch_shape, is_b=False)
    b, b_layout = _prepare_input(plan, b, dtype, batch_shape, is_b=True)
    input_bits = 8 * dtype.itemsize
    operands = Operand(input_bits, not a_layout.transposed), Operand(input_bits, b_layout.transposed)
    batch_size = math.prod(batch_shape)
    machine = Target(plan.chip.name, plan.l2 == "warm")
    gemm = Gemm(Axes(m, n, k), *operands, 8 * c.dtype.itemsize, batch=batch_size)
    if tiling and (violation := rules.find_violation(tiling, gemm, Space.of(plan.chip))):
        raise Error(Status.ERR_PARAM_INVALID, f"`tiling` is invalid: {violation}")
    tiling = tiling or _choose_tiling(gemm, machine)
    split_count = ceil_div(k, tiling.single_core_k)
    block_count = min(plan.chip.cube_cores, batch_size * max(tiling.used_core_num, 1))
    target = plan.workspace((split_count, c.size), F32 if dtype in FLOATS else I32) if split_count > 1 else c
    threaded = tiling.base_m * tiling.base_n * tiling.single_core_k >= MIN_THREADED_BLOCK_MULTIPLICATIONS
    arguments = (a, b, target, tiling, a_layout, b_layout, batch_shape, hf32)
    plan.launch(matmul_kernel, block_count, *arguments, cores=CUBE_ONLY, threaded=threaded)
    if split_count > 1:
        block_count, chunk_size = map(int, split_k.plan_reduction(gemm, split_count, machine))
        plan.launch(sum_kernel, block_count, target, c, c.size, split_count, chunk_size)


def with_tiling(a: Array, b: Array, tiling: CubeTiling) -> Array:
    """Compute a @ b with `tiling`, such as another candidate of a plan. int8 inputs give an int32 result."""

    def multiply_with_tiling(plan: Plan, a: Tensor, b: Tensor, out: Output = NEW) -> None:
        contracts.typed((*FLOATS, I8), a, b)
        batch_shape = a.shape[:-2]
        shapes = (*batch_shape, tiling.m, tiling.k_a), (*batch_shape, tiling.k_b, tiling.n)
        contracts.check_argument(
            (a.shape, b.shape) == shapes and a.dtype == b.dtype,
            f"{a} and {b} must have the same dtype, and the shapes of `tiling`: {shapes}",
        )
        plan.inputs = ()  # otherwise column-major inputs would give a column-major C
        c = plan.output(out, (*batch_shape, tiling.m, tiling.n), I32 if a.dtype == I8 else a.dtype)
        _add_launches(plan, a, b, c, a.dtype, batch_shape, hf32=False, tiling=tiling)

    result: Array = create_single_call(Operator("Matmul", "", multiply_with_tiling))(a, b)
    return result


def _plan_matmul(plan: Plan, self: Tensor, mat2: Tensor, out: Output, math_type: int) -> None:
    """Check the arguments that all matmul operators share, and plan `out = self @ mat2`."""
    contracts.typed(FLOATS, self, mat2)
    contracts.check_argument(math_type in list(CubeMathType), f"`cube_math_type` must be from 0 to 3, got {math_type}")
    contracts.check_argument(
        (self.dtype == BF16) == (mat2.dtype == BF16), f"both inputs or neither must be bfloat16, got {self} and {mat2}"
    )
    a = self if self.rank > 1 else self.unsqueeze((0,))
    b = mat2 if mat2.rank > 1 else mat2.unsqueeze((1,))
    contracts.check_argument(a.shape[-1] == b.shape[-2], f"{self} and {mat2} must have equal inner sizes")
    batch_shape = contracts.broadcast(*(tensor.view(tensor.shape[:-2], tensor.strides[:-2]) for tensor in (a, b)))
    shape = batch_shape
    if self.rank > 1:
        shape += (a.shape[-2],)
    if mat2.rank > 1:
        shape += (b.shape[-1],)
    promoted = types.promote_types(self.dtype, mat2.dtype)
    result = plan.output(out, shape, promoted, FLOATS)
    if result.size == 0 or a.size == 0:
        plan.fill(result, 0)
        return
    dtype = F16 if promoted == F32 and math_type == CubeMathType.USE_FP16 else promoted
    hf32 = dtype == F32 and math_type != CubeMathType.KEEP_DTYPE
    target = result if result.is_contiguous else plan.workspace(shape, result.dtype)
    _add_launches(plan, a, b, target, dtype, batch_shape, hf32)
    if target is not result:
        plan.assign(result, load(target))


@operator("Matmul")
def matmul(plan: Plan, self: Tensor, mat2: Tensor, out: Output = NEW, cube_math_type: Int8 = 0) -> None:
    """Compute self @ mat2 as torch.matmul does: batch axes broadcast, and a 1-D input is a row or column vector."""
    contracts.check_rank(self, mat2, max_rank=6)
    contracts.check_argument(self.rank > 0 and mat2.rank > 0, f"{self} and {mat2} must each have at least 1 dimension")
    _plan_matmul(plan, self, mat2, out, cube_math_type)


@operator("Mm")
def mm(plan: Plan, self: Tensor, mat2: Tensor, out: Output = NEW, cube_math_type: Int8 = 0) -> None:
    """Multiply two matrices."""
    contracts.check_argument(self.rank == mat2.rank == 2, f"{self} and {mat2} must each have 2 dimensions")
    _plan_matmul(plan, self, mat2, out, cube_math_type)


@operator("BatchMatMul", header="batch_matmul")
def batch_matmul(plan: Plan, self: Tensor, mat2: Tensor, out: Output = NEW, cube_math_type: Int8 = 0) -> None:
    """Multiply two batches of matrices. A batch of size 1 is broadcast."""
    contracts.check_argument(self.rank == mat2.rank == 3, f"{self} and {mat2} must each have 3 dimensions")
    _plan_matmul(plan, self, mat2, out, cube_math_type)
