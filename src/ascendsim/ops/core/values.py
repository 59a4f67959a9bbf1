"""The expression graphs in which operators are written.

An expression specifies the operations and their dtypes. `lowering` compiles it to vector instructions, and
`aicpu` evaluates it if the vector unit lacks one of its dtypes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ascendsim.ops.core import types
from ascendsim.ops.core.tensors import Tensor
from ascendsim.ops.core.types import BOOL, Number, Type

REDUCTIONS = {"sum": "add", "max": "maximum"}  # maps each reduction to its binary operation


@dataclass(frozen=True, eq=False)
class Value:
    """A node of an expression. `operation` is "load", "constant", "cast", a reduction, or a NumPy function's name."""

    operation: str
    dtype: Type
    sources: tuple[Value, ...] = ()
    tensor: Tensor | None = None  # only for "load"
    number: Number = 0  # only for "constant"

    def to(self, dtype: Type) -> Value:
        """Convert to `dtype`."""
        if dtype == self.dtype:
            return self
        return create_constant(self.number, dtype) if self.operation == "constant" else Value("cast", dtype, (self,))

    def widened(self, dtype: Type | None = None) -> Value:
        """Convert to `dtype`, and then to the dtype in which `dtype` is computed."""
        dtype = self.dtype if dtype is None else dtype
        is_lossless = self.dtype == BOOL or (self.dtype.itemsize == 1 and dtype.itemsize > 1)
        return (self if is_lossless else self.to(dtype)).to(types.get_compute_type(dtype))

    def sum(self) -> Value:
        """Sum along the `reduced_axes` of `Plan.assign`. The result is broadcast along those axes."""
        return Value("sum", self.dtype, (self,))

    def max(self) -> Value:
        """Take the maximum along the `reduced_axes` of `Plan.assign`. The result is broadcast along those axes."""
        return Value("max", self.dtype, (self,))

    def equals(self, other: Operand) -> Value:
        """Compare elementwise. `==` compares the identity of nodes, because nodes are dictionary keys."""
        return _create_node("equal", self, other, result_dtype=BOOL)

    def __add__(self, other: Operand) -> Value:
        return _create_node("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return _create_node("subtract", self, other)

    def __rsub__(self, other: Number) -> Value:
        return _create_node("subtract", other, self)

    def __mul__(self, other: Operand) -> Value:
        return _create_node("multiply", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return _create_node("divide", self, other)

    def __rtruediv__(self, other: Number) -> Value:
        return _create_node("divide", other, self)

    def __neg__(self) -> Value:
        return _create_node("negative", self)

    def __abs__(self) -> Value:
        return _create_node(
            "absolute", self, result_dtype={types.C64: types.F32, types.C128: types.F64}.get(self.dtype)
        )

    def __lt__(self, other: Operand) -> Value:
        return _create_node("less", self, other, result_dtype=BOOL)

    def __le__(self, other: Operand) -> Value:
        return _create_node("less_equal", self, other, result_dtype=BOOL)

    def __gt__(self, other: Operand) -> Value:
        return _create_node("less", other, self, result_dtype=BOOL)

    def __ge__(self, other: Operand) -> Value:
        return _create_node("less_equal", other, self, result_dtype=BOOL)

    def __and__(self, other: Value) -> Value:
        return _create_node("logical_and", self.to(BOOL), other.to(BOOL))

    def __or__(self, other: Value) -> Value:
        return _create_node("logical_or", self.to(BOOL), other.to(BOOL))

    def __invert__(self) -> Value:
        return _create_node("logical_not", self.to(BOOL))

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value before its kernel runs; use `where` to select values")

    __radd__ = __add__
    __rmul__ = __mul__


type Operand = Value | Number


def load(tensor: Tensor) -> Value:
    """Return an expression for the elements of `tensor`."""
    return Value("load", tensor.dtype, tensor=tensor)


def create_constant(number: Number, dtype: Type) -> Value:
    """Return an expression for `number`, converted to `dtype`."""
    return Value("constant", dtype, number=types.convert_values(number, dtype).item())


def _convert_operands(*operands: Operand) -> tuple[Value, ...]:
    """Check that the expressions in `operands` have one dtype, and convert the numbers to constants of that dtype."""
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Value)}
    if len(dtypes) != 1:
        raise TypeError(f"operands must have one dtype, got {sorted(map(str, dtypes))}; convert them with `widened`")
    (dtype,) = dtypes
    return tuple(operand if isinstance(operand, Value) else create_constant(operand, dtype) for operand in operands)


def _create_node(operation: str, *operands: Operand, result_dtype: Type | None = None) -> Value:
    """Apply the NumPy function named `operation`. By default, the result has the dtype of the operands."""
    sources = _convert_operands(*operands)
    return Value(operation, sources[0].dtype if result_dtype is None else result_dtype, sources)


def exp(x: Value) -> Value:
    return _create_node("exp", x)


def log(x: Value) -> Value:
    return _create_node("log", x)


def sqrt(x: Value) -> Value:
    return _create_node("sqrt", x)


def maximum(x: Operand, y: Operand) -> Value:
    return _create_node("maximum", x, y)


def minimum(x: Operand, y: Operand) -> Value:
    return _create_node("minimum", x, y)


def where(condition: Value, x: Operand, y: Operand) -> Value:
    """Select `x` where `condition` is nonzero, and `y` elsewhere."""
    branches = _convert_operands(x, y)
    return Value("where", branches[0].dtype, (condition.to(BOOL), *branches))


def evaluate_polynomial(x: Value, *coefficients: float) -> Value:
    """Evaluate a polynomial in `x` by Horner's method. `coefficients` starts with the constant term."""
    first, *rest = coefficients
    return first + x * (evaluate_polynomial(x, *rest) if len(rest) > 1 else rest[0])


def collect_nodes(roots: Iterable[Value]) -> list[Value]:
    """Return the distinct nodes that are reachable from `roots`, in topological order."""
    visited: dict[Value, None] = {}

    def visit_node(value: Value) -> None:
        if value not in visited:
            for source in value.sources:
                visit_node(source)
            visited[value] = None

    for root in roots:
        visit_node(root)
    return list(visited)


def collect_loaded_tensors(roots: Iterable[Value]) -> list[Tensor]:
    """Return the distinct tensors that the expressions `roots` load."""
    return list(dict.fromkeys(node.tensor for node in collect_nodes(roots) if node.tensor))


def replace_nodes(roots: list[Value], replacements: Mapping[Value, Value]) -> list[Value]:
    """Return a copy of `roots` with `replacements` substituted. Unaffected nodes are shared with the original."""
    new_nodes = dict(replacements)
    for node in collect_nodes(roots):
        if node not in new_nodes and any(source in new_nodes for source in node.sources):
            new_nodes[node] = Value(
                node.operation, node.dtype, tuple(new_nodes.get(source, source) for source in node.sources)
            )
    return [new_nodes.get(root, root) for root in roots]
