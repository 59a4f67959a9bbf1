"""The backend for tiled chips, which are described by the hardware files of LLMPerf-for-TiledArch."""

from pathlib import Path

from ascendsim.plan.backends.tiled.attention import plan_attention
from ascendsim.plan.backends.tiled.chip import TiledChip
from ascendsim.plan.backends.tiled.matmul import plan_matmul
from ascendsim.plan.backends.tiled.vector_ops import plan_vector_op
from ascendsim.plan.config_reader import ConfigReader, ConfigSource
from ascendsim.plan.dimensions import MB, K, M, require_integer
from ascendsim.plan.gemm_planner import normalize_operand_dtypes
from ascendsim.plan.operations import AttentionOp, CollectiveOp, MatmulOp, Operation, OperationCost, VectorOp
from ascendsim.support.errors import InputError


class TiledBackend:
    """Plans operations for the tiled chip that the hardware file `source` describes."""

    memory_bytes = None  # a hardware file has no DRAM capacity

    def __init__(self, source: ConfigSource) -> None:
        config = ConfigReader.from_source(source, "the tiled chip")
        self.chip = TiledChip.from_config(config)
        self.name = Path(config.source).name

    def plan_operation(self, operation: Operation, fused: VectorOp | None = None) -> OperationCost:
        """Return the cost of the fastest schedule of `operation`. `fused` adds compute time but no memory traffic."""
        fused_us = self.chip.estimate_vector_us(fused.flops) if fused else 0.0
        match operation:
            case MatmulOp():
                return plan_matmul(operation, self.chip, fused_us)
            case VectorOp():
                return plan_vector_op(operation, self.chip)
            case AttentionOp():
                return plan_attention(operation, self.chip, fused_us)
            case CollectiveOp():
                raise InputError(
                    f"tp must be 1 because {self.name} describes no link between chips, got {operation.chip_count}"
                )

    def describe_assumptions(self, tp: int) -> dict[str, str]:
        """Return the assumptions of the cost model by topic."""
        chip = self.chip
        return {
            "Chip": f"{chip.cores} cores, each with {chip.sram_bytes / MB:g} MiB of SRAM, "
            f"{chip.gemm_flops_per_us / M:g} TFLOPS for matmuls and {chip.vector_ops_per_us / M:g} TOPS for vector "
            "operations, for every type.",
            "DRAM": f"{chip.dram_bytes_per_us / K:g} GB/s for all cores, and {chip.dram_latency_us:g} us per access. "
            "Every operator reads its inputs from DRAM and writes its outputs to DRAM.",
            "Ring": f"{chip.ring_bytes_per_us / K:g} GB/s per link, and {chip.hop_us:g} us per hop.",
            "Overlap": "Transfers overlap computation, except for an operator's first load and last store. A core's "
            "matrix and vector operations do not overlap.",
            "Products": "Matmul tiles are padded to multiples of 16. Partial sums have 4 bytes, and remain in SRAM.",
        }


def plan_gemm(
    m: int, k: int, n: int, soc: ConfigSource, dtype: str = "bf16", batch: int = 1, weight_dtype: str | None = None,
    *, transpose_b: bool = False, exhaustive: bool = False,
) -> OperationCost:  # fmt: skip
    """Plan a matmul for the tiled chip `soc`. The parameters are those of `plan.gemm`, but C has the type `dtype`.

    `transpose_b` and `exhaustive` are rejected, because this model has no layouts and no limit on its search.
    """
    sizes = (require_integer(m, "M"), require_integer(k, "K"), require_integer(n, "N"))
    dtype, weight_dtype = normalize_operand_dtypes(dtype, weight_dtype)
    backend = TiledBackend(soc)
    if transpose_b:
        raise InputError(f"transpose_b (--transpose-b) is not modeled for the tiled chip {backend.name}")
    if exhaustive:
        raise InputError(f"exhaustive (--exhaustive) applies only to Ascend chips, got the tiled chip {backend.name}")
    return backend.plan_operation(MatmulOp(*sizes, dtype, weight_dtype, dtype, require_integer(batch, "batch")))
