"""Lowers expressions to the vector instructions for one tile."""

from collections.abc import Callable
from typing import Any

from ascendsim import asc
from ascendsim.ops.core import inner_reduction, types
from ascendsim.ops.core.assembler import Register
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.tiling import TileLayout
from ascendsim.ops.core.types import BOOL, F32, I32, Number
from ascendsim.ops.core.values import REDUCTIONS, Value
from ascendsim.ops.core.vector_builder import UnsupportedTypeError, VectorBuilder

type InstructionMap = dict[str, Callable[..., Any]]
_UNARY: InstructionMap = {"absolute": asc.abs, "exp": asc.exp, "log": asc.ln, "sqrt": asc.sqrt}
_BINARY: InstructionMap = {
    "add": asc.add,
    "subtract": asc.sub,
    "multiply": asc.mul,
    "divide": asc.div,
    "maximum": asc.max,
    "minimum": asc.min,
}
_WITH_SCALAR: InstructionMap = {"add": asc.adds, "multiply": asc.muls, "maximum": asc.maxs, "minimum": asc.mins}
_LOGIC: InstructionMap = {"logical_and": asc.bitwise_and, "logical_or": asc.bitwise_or, "logical_not": asc.bitwise_not}
_COMPARISONS = {"equal": asc.CMPMODE.EQ, "less": asc.CMPMODE.LT, "less_equal": asc.CMPMODE.LE}
_FLOAT_ONLY = ("divide", "exp", "log", "sqrt")


class Lowering:
    """Emits each node of an expression once to `builder`. `inputs` holds the register of each loaded tensor.

    Raises `UnsupportedTypeError` for a node that has no instruction for its dtype.
    """

    def __init__(self, builder: VectorBuilder, layout: TileLayout, inputs: dict[Tensor, Register]) -> None:
        self._builder = builder
        self._layout = layout
        self._inputs = inputs
        self._registers: dict[Value, Register] = {}
        self._masks: dict[Register, Register] = {}

    def lower_for_store(self, value: Value, lane_count: int) -> Register:
        """Compute `value` in its memory representation, in which a Boolean is a byte and not a mask bit."""
        register = self._broadcast_value(value, lane_count)
        return self._builder.expand_mask(register, BOOL) if register.is_mask else register

    def _get_register(self, value: Value) -> Register:
        if value not in self._registers:
            self._registers[value] = self._inputs[value.tensor] if value.tensor else self._lower_node(value)
        return self._registers[value]

    def _get_mask(self, register: Register) -> Register:
        if register not in self._masks:
            self._masks[register] = self._builder.convert_to_mask(register)
        return self._masks[register]

    def _broadcast_value(self, value: Value, lane_count: int) -> Register:
        """Compute `value`, and broadcast it to `lane_count` lanes if it is a constant or a single row."""
        if value.operation != "constant":
            register = self._get_register(value)
            if self._layout.inner_alignment and register.lane_count != lane_count:
                return inner_reduction.broadcast_to_rows(self._builder, register, self._layout)
            return self._builder.repeat_row(register, lane_count)
        dtype = types.get_compute_type(value.dtype)
        if dtype not in (F32, I32):
            raise UnsupportedTypeError
        number = float(value.number.real) if dtype == F32 else int(value.number.real)
        return self._builder.convert_dtype(self._builder.fill_register(number, dtype, lane_count), value.dtype)

    def _get_lane_count(self, *sources: Value) -> int:
        """Return the size of one row if all `sources` are constants or reduced values, and otherwise of the tile."""
        lane_counts = (self._get_register(source).lane_count for source in sources if source.operation != "constant")
        return max(lane_counts, default=self._layout.result_layout.lane_count)

    def _broadcast_operands(self, *sources: Value) -> list[Register]:
        lane_count = self._get_lane_count(*sources)
        return [self._broadcast_value(source, lane_count) for source in sources]

    def _lower_node(self, value: Value) -> Register:
        builder = self._builder
        operation = value.operation
        sources = value.sources
        if operation == "cast":
            return builder.convert_dtype(self._get_register(sources[0]), value.dtype)
        if operation in _LOGIC:
            return builder.combine_masks(_LOGIC[operation], *map(self._get_mask, self._broadcast_operands(*sources)))
        dtype = sources[-1].dtype
        if dtype != F32 and (dtype != I32 or operation in _FLOAT_ONLY):
            raise UnsupportedTypeError
        if operation in REDUCTIONS:
            tile = self._broadcast_value(sources[0], self._layout.lane_count)
            if self._layout.inner_alignment:
                return inner_reduction.reduce_rows(builder, operation, tile, self._layout)
            return builder.reduce_columns(_BINARY[REDUCTIONS[operation]], tile, self._layout.pitch)
        if operation == "where":
            condition, if_true, if_false = self._broadcast_operands(*sources)
            return builder.select_by_mask(self._get_mask(condition), if_true, if_false)
        if operation in _COMPARISONS:
            return self._lower_comparison(operation, *sources)
        if len(sources) == 1:
            return self._lower_unary(operation, *self._broadcast_operands(*sources))
        return self._lower_binary(value)

    def _lower_unary(self, operation: str, source: Register) -> Register:
        if operation == "negative":
            return self._builder.apply_elementwise(asc.muls, source, -1)
        if operation == "absolute" and source.dtype == I32:
            return self._builder.apply_elementwise(asc.max, source, self._lower_unary("negative", source))
        return self._builder.apply_elementwise(_UNARY[operation], source)

    def _lower_binary(self, value: Value) -> Register:
        left, right = value.sources
        if value.operation in _WITH_SCALAR:  # these operations are commutative
            for operand, other in ((left, right), (right, left)):
                if other.operation == "constant":
                    (register,) = self._broadcast_operands(operand)
                    return self._builder.apply_elementwise(_WITH_SCALAR[value.operation], register, other.number)
        return self._builder.apply_elementwise(_BINARY[value.operation], *self._broadcast_operands(left, right))

    def _lower_comparison(self, operation: str, left: Value, right: Value) -> Register:
        builder = self._builder
        if left.dtype == I32 and operation != "equal":  # Compare tests integers only for equality
            first, second = self._broadcast_operands(left, right)
            minimum = builder.apply_elementwise(asc.min, first, second)
            if operation == "less_equal":
                return builder.compare_lanes(asc.CMPMODE.EQ, minimum, first)
            return builder.combine_masks(asc.bitwise_not, builder.compare_lanes(asc.CMPMODE.EQ, minimum, second))
        lane_count = self._get_lane_count(left, right)
        other: Register | Number = (
            right.number if right.operation == "constant" else self._broadcast_value(right, lane_count)
        )
        return builder.compare_lanes(_COMPARISONS[operation], self._broadcast_value(left, lane_count), other)
