"""The cost of collectives between Ascend chips.

The values in `Architecture.interconnect` are those of the Atlas 800 profiles in Ascend/msmodeling. They are not
measurements.
"""

from typing import NamedTuple

from ascendsim.chips import Chip
from ascendsim.plan.dimensions import K
from ascendsim.plan.operations import CollectiveOp, OperationCost
from ascendsim.support.rounding import ceil_div


class InterconnectLevel(NamedTuple):
    """One level of a hierarchical collective: the chips of a server, or the servers."""

    description: str
    member_count: int
    gb_s: float
    latency_us: float


def _get_levels(chip: Chip, chip_count: int) -> list[InterconnectLevel]:
    """Return the levels that connect `chip_count` chips, innermost first."""
    links = chip.architecture.interconnect
    mesh_size = chip.series.mesh_size
    if mesh_size is None:
        return [InterconnectLevel("chips on an HCCS switch", chip_count, links.hccs_gb_s, links.hccs_latency_us)]
    server_count = ceil_div(chip_count, mesh_size)
    mesh_chips = ceil_div(chip_count, server_count)
    mesh_gb_s = links.hccs_gb_s * (mesh_chips - 1) / (mesh_size - 1)  # a smaller group uses only some of the links
    levels = [InterconnectLevel("chips in an HCCS mesh", mesh_chips, mesh_gb_s, links.hccs_latency_us)]
    if server_count > 1:
        levels.append(
            InterconnectLevel("servers on a network", server_count, links.network_gb_s, links.network_latency_us)
        )
    return levels


def plan_collective(op: CollectiveOp, chip: Chip) -> OperationCost:
    """Return the cost of `op`. At each level, an all-gather sends every shard once, and an all-reduce twice."""
    links = chip.architecture.interconnect
    passes = 2 if op.is_reduction else 1
    shard_bytes = float(op.moved_bytes)
    transfer_us = 0.0
    latency_us = float(links.startup_us)
    for level in _get_levels(chip, op.chip_count):
        shard_bytes /= level.member_count
        transfer_us += passes * shard_bytes * (level.member_count - 1) / (level.gb_s * links.efficiency * K)
        latency_us += passes * (level.member_count - 1) * level.latency_us
    total_us = transfer_us + latency_us
    bound = "link" if transfer_us > latency_us else "latency"
    return OperationCost(total_us, transfer_us * links.efficiency / total_us, bound, {"chips": op.chip_count})


def describe_links(chip: Chip, chip_count: int) -> str:
    """Describe the links between `chip_count` chips, for the assumptions of a plan."""
    if chip_count == 1:
        return "No link is used."
    links = chip.architecture.interconnect
    levels = ", and ".join(
        f"{level.member_count} {level.description} at {level.gb_s:g} GB/s" for level in _get_levels(chip, chip_count)
    )
    return f"{levels}, with {links.efficiency:.0%} efficiency. A collective takes {links.startup_us:g} us to start."
