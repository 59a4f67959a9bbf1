"""The backend for Ascend chips."""

from dataclasses import asdict

from ascendsim import chips
from ascendsim.chips import costs
from ascendsim.plan.backends.ascend.attention import plan_attention
from ascendsim.plan.backends.ascend.collectives import describe_links, plan_collective
from ascendsim.plan.backends.ascend.vector_ops import plan_vector_op
from ascendsim.plan.dimensions import MB
from ascendsim.plan.gemm_planner import gemm
from ascendsim.plan.operations import BITS, AttentionOp, CollectiveOp, MatmulOp, Operation, OperationCost, VectorOp


class AscendBackend:
    """Plans operations for the Ascend chip named `soc`."""

    def __init__(self, soc: str) -> None:
        self.chip = chips.get(soc)
        self.costs = costs.get_costs(self.chip.name)
        self.name = self.chip.name
        self.memory_bytes = self.chip.hbm_bytes

    def plan_operation(self, operation: Operation, fused: VectorOp | None = None) -> OperationCost:
        """Return the cost of the fastest tiling of `operation`. `fused` runs as a separate kernel."""
        if fused:
            cost = self.plan_operation(operation)
            total_us = cost.time_us + self.plan_operation(fused).time_us
            return cost._replace(time_us=total_us, utilization=cost.utilization * cost.time_us / total_us)
        match operation:
            case MatmulOp():
                return self._plan_matmul(operation)
            case VectorOp():
                return plan_vector_op(operation, self.chip, self.costs)
            case AttentionOp():
                return plan_attention(operation, self.chip, self.costs)
            case CollectiveOp():
                return plan_collective(operation, self.chip)

    def _plan_matmul(self, op: MatmulOp) -> OperationCost:
        # Only the width of a storage type matters, so fp8 and fp4 are planned as integers.
        weight_bits = BITS[op.weight_dtype]
        weight_dtype = f"int{weight_bits}" if weight_bits < BITS[op.dtype] else None
        plan = gemm(
            op.m, op.k, op.n, op.dtype, transpose_b=True, soc=self.name, batch=op.batch, weight_dtype=weight_dtype
        )
        return OperationCost(plan.predicted_us, plan.utilisation, plan.bound, asdict(plan.tiling))

    def describe_assumptions(self, tp: int) -> dict[str, str]:
        """Return the assumptions of the cost model by topic, for a group of `tp` chips."""
        chip = self.chip
        return {
            "Chip": f"{chip.cube_cores} cube and {chip.vector_cores} vector cores at {chip.frequency_mhz} MHz, "
            f"{chip.l2_bytes // MB} MiB of L2 at {self.costs.l2_tb_s} TB/s, and HBM at {self.costs.hbm_tb_s} TB/s.",
            "Kernels": "Each operator's time includes its launch. Kernels run consecutively, with no host time.",
            "Products": "Each matmul is planned by `plan gemm`, with transposed weights and a cold L2.",
            "Vector operators": "They compute in float32, and read and write at HBM bandwidth.",
            "Attention": "Scores pass between the cube and vector cores through L2. Masked tiles are skipped.",
            "Links": describe_links(chip, tp),
        }
