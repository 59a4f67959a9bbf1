"""A model as one chip runs it: stages of steps, each with its operation and the memory that it retains."""

import math
from typing import NamedTuple

from ascendsim.plan.models.precision import Precision
from ascendsim.plan.operations import BITS, AttentionOp, CollectiveOp, MatmulOp, Operation, VectorOp, count_bytes
from ascendsim.support.errors import InputError


class ShardingError(InputError):
    """The model cannot be divided among the requested number of chips."""


class Workload(NamedTuple):
    """The options of `plan.model` that determine the operations."""

    batch: int
    seq: int  # in decode, the context length including the new token
    phase: str
    tp: int
    precision: Precision

    @property
    def queries(self) -> int:
        """The number of tokens processed per sequence."""
        return self.seq if self.phase == "prefill" else 1

    @property
    def tokens(self) -> int:
        """The number of tokens processed for the whole batch."""
        return self.batch * self.queries


class Step(NamedTuple):
    """One operator call, and one chip's part of its weights and KV cache."""

    name: str
    operation: Operation
    parameters: int = 0
    weight_bytes: int = 0
    inactive_parameters: int = 0  # those of the experts to which a token is not routed
    cache_bytes: int = 0
    fused: VectorOp | None = None


class Stage(NamedTuple):
    """The embedding, the head, or `repeats` identical layers."""

    name: str
    repeats: int
    steps: list[Step]


class StageBuilder:
    """Collects the steps of one stage. Where a method has `rows`, 0 means one row per token."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.dtype = workload.precision.dtype
        self.steps: list[Step] = []

    def get_shard_size(self, size: int, description: str) -> int:
        """Return one chip's part of `size`. If the parts are unequal, the `ShardingError` names `description`."""
        if size % self.workload.tp:
            raise ShardingError(f"tp = {self.workload.tp} does not divide {description} ({size})")
        return size // self.workload.tp

    def update_last_step(self, **changes: object) -> None:
        """Replace fields of the most recently added step."""
        self.steps[-1] = self.steps[-1]._replace(**changes)  # type: ignore[arg-type]

    def add_vector_op(
        self, name: str, spec_name: str, width: int, parameters: int = 0, rows: int = 0, rows_per_output: int = 1
    ) -> None:
        """Add a `VectorOp` that has `parameters` unquantized weights."""
        operation = VectorOp(spec_name, rows or self.workload.tokens, width, self.dtype, rows_per_output)
        self.steps.append(Step(name, operation, parameters, count_bytes(parameters, self.dtype)))

    def add_linear(
        self,
        name: str,
        k: int,
        n: int,
        bias: bool = False,
        *,
        rows: int = 0,
        experts: tuple[int, int] | None = None,
        batch: int = 1,
        quantized: bool = True,
    ) -> None:
        """Add `batch` projections from `k` to `n` features, preceded by the quantization of their input if necessary.

        For a projection of experts, `experts` holds their total number and the number that one token uses.
        """
        rows = rows or self.workload.tokens
        precision = self.workload.precision
        if not quantized or (precision.experts_only and not experts):
            precision = Precision(self.dtype, self.dtype, self.dtype)
        if precision.matmul_dtype != self.dtype:
            self.add_vector_op(f"{name}: quantize", "quantize", k, rows=rows * batch)
        stored_count, active_count = experts or (batch, batch)
        bias_length = n if bias else 0
        parameters = k * n + bias_length
        matrix_bytes = math.ceil(k * n * (BITS[precision.weight_dtype] + precision.scale_bits) / 8)
        step = Step(
            name,
            MatmulOp(rows, k, n, precision.matmul_dtype, precision.weight_dtype, self.dtype, batch),
            parameters=stored_count * parameters,
            weight_bytes=stored_count * (matrix_bytes + count_bytes(bias_length, self.dtype)),
            inactive_parameters=(stored_count - active_count) * parameters,
        )
        self.steps.append(step)

    def add_attention(
        self, heads: int, kv_heads: int, key_width: int, value_width: int, window: int | None = None, **options: bool
    ) -> AttentionOp:
        """Add and return causal attention whose cache holds at most `window` tokens. `options` go to `AttentionOp`."""
        batch, seq, phase, *_ = self.workload
        cached_tokens = min(seq, window or seq)
        keys, causal_window = (seq, cached_tokens) if phase == "prefill" else (cached_tokens, None)
        operation = AttentionOp(
            batch, heads, kv_heads, self.workload.queries, keys, key_width, value_width, self.dtype, causal_window,
            **options,
        )  # fmt: skip
        name = f"attention, window {window}" if window else "attention"
        self.steps.append(Step(name, operation, cache_bytes=batch * cached_tokens * kv_heads * operation.bytes_per_key))
        return operation

    def add_collective(self, name: str, width: int, is_reduction: bool = True, rows: int = 0) -> None:
        """Add an all-reduce or an all-gather, if there are several chips."""
        if self.workload.tp > 1:
            operation = CollectiveOp(is_reduction, rows or self.workload.tokens, width, self.dtype, self.workload.tp)
            self.steps.append(Step(f"{name} {'all-reduce' if is_reduction else 'all-gather'}", operation))
