"""Backends, each of which chooses tilings and predicts times for one kind of chip."""

from typing import Protocol

from ascendsim.plan.operations import Operation, OperationCost, VectorOp


class Backend(Protocol):
    """The interface through which the model planner uses a chip."""

    @property
    def name(self) -> str:
        """The name of the chip, for display."""

    @property
    def memory_bytes(self) -> int | None:
        """The capacity of the device memory, or None if it is unknown."""

    def plan_operation(self, operation: Operation, fused: VectorOp | None = None) -> OperationCost:
        """Return the cost of the fastest tiling of `operation`, including `fused` on its inputs or outputs."""

    def describe_assumptions(self, tp: int) -> dict[str, str]:
        """Return the assumptions of the cost model by topic, for a group of `tp` chips."""
