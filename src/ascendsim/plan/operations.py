"""The operations of a model, independent of the chip that runs them.

Every operation has a `shape` for display, its `flops`, its `activation_bytes`, and `moved_bytes`: the minimum that it
reads and writes, including weights and caches.
"""

from typing import Any, NamedTuple

from ascendsim.chips.dtypes import ELEMENT_TYPES
from ascendsim.plan import gemm_planner
from ascendsim.support.rounding import ceil_div

# The types of the cube unit, followed by fp8 and fp4, which are only storage types for weights.
BITS = gemm_planner.BITS | {dtype.planner_name: dtype.bits for dtype in ELEMENT_TYPES if dtype.planner_name}


def count_bytes(element_count: int, dtype: str) -> int:
    """Return the size of `element_count` packed elements of `dtype`."""
    return ceil_div(element_count * BITS[dtype], 8)


class VectorOpSpec(NamedTuple):
    """The work that a vector operator does for each element of its output."""

    instructions: tuple[str, ...]  # on Ascend, in float32, without the casts of inputs and outputs
    flops: int  # on a tiled chip, where all arithmetic operations take the same time
    reads: float = 1
    writes: float = 1
    reductions: int = 0  # per row; a row that is reduced cannot be split between cores


_NORM = ("Mul", "Add", "Muls", "Mul")
_SIGMOID = ("Muls", "Exp", "Adds", "Div")
_GELU = ("Mul", "Mul", "Muls", "Add", *_SIGMOID)
VECTOR_OP_SPECS = {
    "copy": VectorOpSpec((), 0),
    "add": VectorOpSpec(("Add",), 1, reads=2),
    "multiply": VectorOpSpec(("Mul",), 1, reads=2),
    "weighted sum": VectorOpSpec(("Muls", "Add"), 2),
    "RMSNorm": VectorOpSpec(_NORM, 4, reductions=1),
    "add, RMSNorm": VectorOpSpec(("Add", *_NORM), 5, reads=2, writes=2, reductions=1),
    "LayerNorm": VectorOpSpec(("Add", "Adds", *_NORM, "Add"), 7, reductions=2),
    "add, LayerNorm": VectorOpSpec(("Add", "Add", "Adds", *_NORM, "Add"), 8, reads=2, writes=2, reductions=2),
    "RoPE": VectorOpSpec(("Copy", "Muls", "Mul", "Mul", "Add"), 3),
    "softmax": VectorOpSpec(("Max", "Sub", "Exp", "Add", "Muls"), 5, reductions=2),
    "soft cap": VectorOpSpec(_SIGMOID, 4),
    "quantize": VectorOpSpec(("Abs", "Max", "Muls", "Cast", "Cast"), 3, writes=0.5, reductions=1),
    "SiLU": VectorOpSpec(_SIGMOID, 4),
    "GELU": VectorOpSpec(_GELU, 8),
    "ReLU": VectorOpSpec(("Relu",), 1),
    "gated SiLU": VectorOpSpec((*_SIGMOID, "Mul"), 5, reads=2),
    "gated GELU": VectorOpSpec((*_GELU, "Mul"), 9, reads=2),
    "gated ReLU": VectorOpSpec(("Relu", "Mul"), 2, reads=2),
}


class MatmulOp(NamedTuple):
    """`batch` matmuls [m, k] x [k, n], each with its own weights."""

    m: int
    k: int
    n: int
    dtype: str
    weight_dtype: str
    output_dtype: str
    batch: int = 1

    @property
    def shape(self) -> str:
        sizes = f"{self.m} x {self.k} x {self.n}"
        return f"{self.batch} of {sizes}" if self.batch > 1 else sizes

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.k * self.n

    @property
    def activation_bytes(self) -> int:
        return self.batch * (count_bytes(self.m * self.k, self.dtype) + count_bytes(self.m * self.n, self.output_dtype))

    @property
    def moved_bytes(self) -> int:
        return self.activation_bytes + self.batch * count_bytes(self.k * self.n, self.weight_dtype)


class VectorOp(NamedTuple):
    """An elementwise or row-wise operator on `rows` x `width` elements."""

    spec_name: str  # a key of VECTOR_OP_SPECS
    rows: int
    width: int
    dtype: str
    rows_per_output: int = 1  # the number of rows that are added to form one row of the output

    @property
    def spec(self) -> VectorOpSpec:
        return VECTOR_OP_SPECS[self.spec_name]

    @property
    def element_count(self) -> int:
        return self.rows * self.width

    @property
    def shape(self) -> str:
        return f"{self.rows} x {self.width}"

    @property
    def flops(self) -> int:
        return self.spec.flops * self.element_count

    @property
    def read_bytes(self) -> int:
        return round(self.spec.reads * count_bytes(self.element_count, self.dtype))

    @property
    def written_bytes(self) -> int:
        return round(self.spec.writes * count_bytes(self.element_count, self.dtype) / self.rows_per_output)

    @property
    def moved_bytes(self) -> int:
        return self.read_bytes + self.written_bytes

    @property
    def activation_bytes(self) -> int:
        return self.moved_bytes


class AttentionOp(NamedTuple):
    """Flash attention of `queries` on `keys`, for each sequence and head."""

    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    key_width: int
    value_width: int
    dtype: str
    causal_window: int | None = None  # a query attends to this many keys, ending with its own; None means no mask
    values_in_keys: bool = False  # the values are a slice of the keys, as in a latent cache
    soft_cap: bool = False

    def count_visible_keys(self, tile_queries: int = 1) -> float:
        """Return the mean number of unmasked keys for a tile of `tile_queries` consecutive queries."""
        if self.causal_window is None:
            return self.keys
        tile_count = ceil_div(self.queries, tile_queries)
        max_keys = min(self.causal_window + tile_queries - 1, self.keys)
        ramp_tiles = max_keys // tile_queries  # each of the first tiles has `tile_queries` more keys than the previous
        ramp_keys = tile_queries * ramp_tiles * (ramp_tiles + 1) // 2
        return (ramp_keys + (tile_count - ramp_tiles) * max_keys) / tile_count

    @property
    def group_size(self) -> int:
        """The number of query heads that share one key-value head."""
        return self.heads // self.kv_heads

    @property
    def bytes_per_key(self) -> int:
        """The size of one key and its value."""
        return count_bytes(self.key_width + (0 if self.values_in_keys else self.value_width), self.dtype)

    @property
    def shape(self) -> str:
        return f"{self.batch * self.heads} of {self.queries} x {self.key_width} x {self.keys}"

    @property
    def flops(self) -> int:
        score_count = self.batch * self.heads * round(self.queries * self.count_visible_keys())
        return 2 * score_count * (self.key_width + self.value_width)

    @property
    def activation_bytes(self) -> int:
        return count_bytes(self.batch * self.heads * self.queries * (self.key_width + self.value_width), self.dtype)

    @property
    def moved_bytes(self) -> int:
        return self.activation_bytes + self.batch * self.kv_heads * self.keys * self.bytes_per_key


class CollectiveOp(NamedTuple):
    """An all-reduce or an all-gather, after which every chip has the whole tensor of `rows` x `width` elements."""

    is_reduction: bool
    rows: int
    width: int
    dtype: str
    chip_count: int

    @property
    def shape(self) -> str:
        return f"{self.rows} x {self.width}"

    @property
    def flops(self) -> int:
        return 0

    @property
    def moved_bytes(self) -> int:
        return count_bytes(self.rows * self.width, self.dtype)

    @property
    def activation_bytes(self) -> int:
        return self.moved_bytes


type Operation = MatmulOp | VectorOp | AttentionOp | CollectiveOp

OPERATOR_KINDS = {MatmulOp: "gemm", VectorOp: "vector", AttentionOp: "attention", CollectiveOp: "communication"}


class OperationCost(NamedTuple):
    """The predicted performance of an operation with the best tiling that a backend found."""

    time_us: float
    utilization: float  # the fraction of the chip's peak rate for this kind of operation
    bound: str  # the limiting resource
    tiling: dict[str, Any]


def find_bottleneck(times: dict[str, float]) -> tuple[str, float]:
    """Return the name and time of the slowest of the concurrent resources in `times`."""
    return max(times.items(), key=lambda item: item[1])
