"""Expression graphs on matrices, built with Python's operators. Each node is normally one base instruction.

Building an expression issues nothing. `evaluator.evaluate_formulas` allocates scratch space for the nodes, and issues
them for the largest tile of the matrix that fits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from ascendsim import asc
from ascendsim.asc import DataType, LocalTensor, float32, int32
from ascendsim.asc.adv import views
from ascendsim.asc.adv.api_support import ScratchAllocator, get_elements_per_block
from ascendsim.asc.adv.views import View
from ascendsim.isa.elementwise import CASTS
from ascendsim.isa.enums import ReduceType, RoundMode
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.support.rounding import round_up

_SIGN_BIT = 31


class Extent(Enum):
    """The axes along which an expression varies, which determine how it is stored."""

    FULL = auto()
    PER_ROW = auto()  # one data block of equal elements for each row
    PER_COLUMN = auto()  # one row, broadcast to all rows


class Tile(NamedTuple):
    """The part of the matrix that is being evaluated: `rows` by `columns`, starting at (`row`, `column`)."""

    row: int
    rows: int
    column: int
    columns: int
    scratch: ScratchAllocator  # for a node's own temporaries

    def get_shape(self, extent: Extent, dtype: DataType) -> tuple[int, int]:
        """Return the rows and columns that a value of `extent` occupies for this tile."""
        if extent is Extent.PER_ROW:
            return self.rows, get_elements_per_block(dtype)
        if extent is Extent.PER_COLUMN:
            return 1, self.columns
        return self.rows, self.columns


@dataclass(frozen=True, eq=False)
class Expression:
    """A node of an expression graph. It has either `issue` or `get_view`."""

    dtype: DataType
    extent: Extent = Extent.FULL
    inputs: tuple[Expression, ...] = ()
    issue: Callable[..., None] | None = None  # takes the tile, then the views of the result and of the inputs
    get_view: Callable[[Tile], View] | None = None  # for a value that is already in a tensor
    can_run_in_place: bool = False  # the result may overwrite an input of the same size
    can_write_output: bool = False  # it may write directly to an output, although not in place
    needs_whole_rows: bool = False
    get_scratch_bytes: Callable[[int], int] = lambda rows: 0  # the size of its own temporaries

    def __add__(self, other: Any) -> Expression:
        return _apply_binary(asc.add, asc.adds, self, other)

    def __mul__(self, other: Any) -> Expression:
        return _apply_binary(asc.mul, asc.muls, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Expression:
        return self * -1

    def __sub__(self, other: Any) -> Expression:
        return _apply_instruction(asc.sub, self, other) if isinstance(other, Expression) else self + -other

    def __rsub__(self, other: float) -> Expression:
        return -self + other

    def __truediv__(self, other: Expression) -> Expression:
        return _apply_instruction(asc.div, self, other)

    def __rtruediv__(self, other: float) -> Expression:
        return make_constant(other, self.dtype, self.extent) / self

    def __abs__(self) -> Expression:
        return _apply_instruction(asc.abs, self)

    def __and__(self, other: Expression) -> Expression:
        return _apply_bitwise(asc.bitwise_and, self, other)

    def __or__(self, other: Expression) -> Expression:
        return _apply_bitwise(asc.bitwise_or, self, other)

    def __xor__(self, other: Expression) -> Expression:
        return (self | other) & ~(self & other)  # there is no Xor instruction

    def __invert__(self) -> Expression:
        return _apply_bitwise(asc.bitwise_not, self)

    def __lshift__(self, count: int) -> Expression:
        return _apply_instruction(asc.shift_left, self, scalars=(count,), reinterpret_as=int32)

    def __rshift__(self, count: int) -> Expression:
        return _apply_instruction(asc.shift_right, self, scalars=(count,), reinterpret_as=int32)

    def cast_to(self, dtype: DataType, mode: RoundMode | None = None) -> Expression:
        """Convert to `dtype`, through half or float32 if there is no direct Cast. The default `mode` is to nearest."""
        if dtype is self.dtype and mode is None:
            return self
        legal_modes = CASTS.get((dtype.isa_dtype, self.dtype.isa_dtype))
        if legal_modes is None:
            intermediate = asc.half if min(dtype.bits, self.dtype.bits) <= 8 else float32
            return self.cast_to(intermediate).cast_to(dtype, mode)
        default_mode = RoundMode.CAST_RINT if RoundMode.CAST_RINT in legal_modes else RoundMode.CAST_NONE
        return _apply_instruction(asc.cast, self, scalars=(mode or default_mode,), dtype=dtype)

    @property
    def as_float32(self) -> Expression:
        """This value converted to float32."""
        return self.cast_to(float32)


def _get_common_extent(inputs: tuple[Expression, ...]) -> Extent:
    extents = {expression.extent for expression in inputs}
    return extents.pop() if len(extents) == 1 else Extent.FULL


def _apply_instruction(
    instruction: Callable[..., Any],
    *inputs: Expression,
    scalars: tuple[Any, ...] = (),
    dtype: DataType | None = None,
    reinterpret_as: DataType | None = None,
) -> Expression:
    """Create a node for an elementwise `instruction`.

    `scalars` follow the tensors in the call. `dtype` is the result's type, by default that of the first input. With
    `reinterpret_as`, the instruction treats the bits of all operands as that type.
    """
    result_dtype = dtype or inputs[0].dtype
    extent = _get_common_extent(inputs)

    def issue_tile(tile: Tile, *operands: View) -> None:
        if reinterpret_as:
            operands = tuple(view.reinterpret_cast(reinterpret_as) for view in operands)
        views.apply_elementwise(instruction, *tile.get_shape(extent, result_dtype), operands, *scalars)

    return Expression(result_dtype, extent, inputs, issue_tile, can_run_in_place=True)


def _apply_binary(
    tensor_instruction: Callable[..., Any], scalar_instruction: Callable[..., Any], a: Expression, b: Any
) -> Expression:
    if isinstance(b, Expression):
        return _apply_instruction(tensor_instruction, a, b)
    return _apply_instruction(scalar_instruction, a, scalars=(b,))


def _apply_bitwise(instruction: Callable[..., Any], *inputs: Expression) -> Expression:
    dtype = inputs[0].dtype
    extent = _get_common_extent(inputs)

    def issue_tile(tile: Tile, *operands: View) -> None:
        views.apply_bitwise(instruction, *tile.get_shape(extent, dtype), operands)

    return Expression(dtype, extent, inputs, issue_tile, can_run_in_place=True)


exp = partial(_apply_instruction, asc.exp)
ln = partial(_apply_instruction, asc.ln)
sqrt = partial(_apply_instruction, asc.sqrt)
relu = partial(_apply_instruction, asc.relu)
maximum = partial(_apply_binary, asc.max, asc.maxs)
minimum = partial(_apply_binary, asc.min, asc.mins)


def clamp_to_range(x: Expression, low: float, high: float) -> Expression:
    """Limit `x` to the range from `low` to `high`."""
    return minimum(maximum(x, low), high)


def round_to_integer(x: Expression, mode: RoundMode) -> Expression:
    """Round a float32 value to an integer, which is still a float32."""
    return x.cast_to(float32, mode)


def make_constant(value: Any, dtype: DataType = float32, extent: Extent = Extent.FULL) -> Expression:
    """Return an expression that has `value` in every element."""

    def issue_tile(tile: Tile, result: View) -> None:
        views.apply_elementwise(asc.duplicate, *tile.get_shape(extent, dtype), (result,), value)

    return Expression(dtype, extent, (), issue_tile)


def make_column_index(dtype: DataType = float32) -> Expression:
    """Return an expression in which each element is the index of its column."""

    def issue_tile(tile: Tile, result: View) -> None:
        asc.create_vec_index(result.tensor, tile.column, tile.columns)

    return Expression(dtype, Extent.PER_COLUMN, (), issue_tile)


def load_matrix(tensor: LocalTensor, stride: int = 0) -> Expression:
    """Read a row-major matrix whose rows start `stride` elements apart."""
    return Expression(tensor.dtype, get_view=lambda tile: View(tensor, stride).offset_by(tile.row, tile.column))


def load_nz(tensor: LocalTensor, rows: int) -> Expression:
    """Read an NZ matrix that has `rows` rows, and convert it to float32."""

    def issue_tile(tile: Tile, result: View) -> None:
        first_row = tensor[tile.row * views.NZ_STRIP_COLUMNS]
        views.copy_nz_strips(result, first_row, rows, tile.rows, tile.columns, to_nz=False)

    return Expression(float32, issue=issue_tile, needs_whole_rows=True)


def load_per_column(tensor: LocalTensor) -> Expression:
    """Read one element for each column."""
    return replace(load_matrix(tensor), extent=Extent.PER_COLUMN)


def load_per_row(tensor: LocalTensor, packed: bool = False) -> Expression:
    """Read one value for each row: consecutive elements if `packed`, otherwise a data block of equal elements."""
    if packed:
        return load_packed_per_row(tensor, 0)
    return Expression(
        tensor.dtype, Extent.PER_ROW, get_view=lambda tile: views.view_block_rows(tensor).offset_by(tile.row)
    )


def load_packed_per_row(tensor: LocalTensor, first_index: int) -> Expression:
    """Read `tensor[first_index + row]` for each row. That element need not start a data block."""

    def issue_tile(tile: Tile, result: View) -> None:
        views.broadcast_to_blocks(result.tensor, tensor, first_index + tile.row, tile.rows)

    return Expression(tensor.dtype, Extent.PER_ROW, (), issue_tile)


def load_scalar_block(block: LocalTensor) -> Expression:
    """Read one value for the whole matrix from a data block of equal elements."""
    return Expression(block.dtype, Extent.PER_ROW, get_view=lambda tile: View(block, 0, is_broadcast=True))


def _reduce_each_row(reduce_type: ReduceType, x: Expression, columns: int) -> Expression:
    """Reduce the first `columns` elements of each row of `x` to a per-row value."""

    def issue_tile(tile: Tile, result: View, source: View) -> None:
        scratch = ScratchAllocator(tile.scratch)
        packed = scratch.allocate_tensor(tile.rows, x.dtype)
        views.reduce_rows(
            reduce_type, View(packed, 1), source._replace(is_broadcast=False), tile.rows, columns, scratch
        )
        views.broadcast_to_blocks(result.tensor, packed, 0, tile.rows)

    def get_scratch_bytes(rows: int) -> int:
        return round_up(rows * x.dtype.sizeof(), DATA_BLOCK_BYTES) + rows * views.get_reduction_scratch_bytes(
            columns, x.dtype
        )

    return Expression(
        x.dtype, Extent.PER_ROW, (x,), issue_tile, needs_whole_rows=True, get_scratch_bytes=get_scratch_bytes
    )


row_sum = partial(_reduce_each_row, ReduceType.SUM)
row_max = partial(_reduce_each_row, ReduceType.MAX)


# A condition is a 32-bit value with all bits set or all bits clear. Unlike Compare, it works on less than a repeat.


def has_sign_bit(x: Expression) -> Expression:
    """Return the condition that the sign bit of the 32-bit value `x` is set."""
    return x >> _SIGN_BIT


def is_zero(x: Expression) -> Expression:
    """Return the condition that the 32-bit value `x` equals zero. This includes -0.0."""
    bits = abs(x) if x.dtype is float32 else x
    decremented = _apply_instruction(asc.adds, bits, scalars=(-1,), reinterpret_as=int32)
    return has_sign_bit(decremented & ~bits)


def select_where(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    """Select `if_true` where `condition` holds, and `if_false` elsewhere."""
    return (if_true & condition) | (if_false & ~condition)


def negate_where(magnitude: Expression, condition: Expression) -> Expression:
    """Set the sign bit of the non-negative float32 `magnitude` where `condition` holds."""
    return magnitude | (condition << _SIGN_BIT)


def copy_sign(magnitude: Expression, x: Expression) -> Expression:
    """Give the non-negative float32 `magnitude` the sign of `x`."""
    return negate_where(magnitude, has_sign_bit(x))
