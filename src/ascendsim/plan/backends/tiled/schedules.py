"""The time of a schedule on a tiled chip, and the choice of the fastest schedule that fits in the SRAM."""

from typing import NamedTuple

import numpy as np

from ascendsim.plan.backends.tiled.chip import TiledChip
from ascendsim.plan.dimensions import block_range
from ascendsim.plan.operations import OperationCost, find_bottleneck
from ascendsim.tiling.rules import TilingError
from ascendsim.tiling.vectorized import Numbers

TILE_ALIGNMENT = 16  # each size of a matmul tile is padded to a multiple of this


class Schedules(NamedTuple):
    """A family of candidate schedules, as arrays that broadcast against each other."""

    tiling: dict[str, Numbers]  # the parameters to report, by JSON key
    sram_bytes: Numbers  # per core
    gemm_us: Numbers
    vector_us: Numbers
    ring_us: Numbers
    dram_bytes: Numbers
    dram_accesses: Numbers
    exposed_bytes: Numbers  # the first load and the last store, which overlap no computation


def generate_tile_sizes(size: int, alignment: int = TILE_ALIGNMENT) -> list[int]:
    """Return the candidate tile sizes for a padded `size`: its divisors, and powers of two, which leave a remainder."""
    return sorted({*block_range(size, alignment), *block_range(alignment << size.bit_length(), alignment, size)})


def make_grid(*axes: list[int]) -> tuple[Numbers, ...]:
    """Return each of `axes` along its own array dimension, as floats: the product of sizes can exceed 64 bits."""
    return np.ix_(*(np.array(axis, float) for axis in axes))


def _find_fastest_in_family(family: Schedules, chip: TiledChip, ideal_us: float) -> OperationCost | None:
    """Return the cost of the fastest schedule of `family`, or None if none fits in the SRAM."""
    dram_us = chip.estimate_dram_us(family.dram_bytes, family.dram_accesses)
    exposed_us = chip.estimate_dram_us(family.exposed_bytes, 2)
    compute_us = family.gemm_us + family.vector_us  # a core cannot do both at once
    total_us = np.maximum(exposed_us + np.maximum(compute_us, family.ring_us), dram_us)
    total_us = np.where(family.sram_bytes <= chip.sram_bytes, total_us, np.inf)
    best_index = np.unravel_index(np.argmin(total_us), total_us.shape)
    if np.isinf(total_us[best_index]):
        return None

    def select_best(values: Numbers) -> Numbers:
        return np.broadcast_to(values, total_us.shape)[best_index].item()

    parameters = family.tiling | {"sram_bytes": family.sram_bytes, "dram_bytes": family.dram_bytes}
    tiling = {key: value if isinstance(value, str) else round(select_best(value)) for key, value in parameters.items()}
    times = {"gemm_us": family.gemm_us, "vector_us": family.vector_us, "ring_us": family.ring_us, "dram_us": dram_us}
    tiling |= {key: float(select_best(value)) for key, value in times.items()}
    resource_us = {
        "compute": compute_us,
        "ring": family.ring_us,
        "dram": chip.estimate_dram_us(family.dram_bytes, 0),
        "latency": chip.estimate_dram_us(0, family.dram_accesses),
    }
    bound, _ = find_bottleneck({resource: select_best(value) for resource, value in resource_us.items()})
    best_us = select_best(total_us)
    return OperationCost(best_us, ideal_us / best_us, bound, tiling)


def choose_fastest_schedule(families: list[Schedules], chip: TiledChip, ideal_us: float) -> OperationCost:
    """Return the cost of the fastest schedule in `families`, or raise `TilingError` if none fits in the SRAM.

    `ideal_us` is the time of the computation alone, without padding or idle cores.
    """
    costs = [cost for family in families if (cost := _find_fastest_in_family(family, chip, ideal_us))]
    if not costs:
        min_bytes = min(np.min(family.sram_bytes) for family in families)
        raise TilingError(f"the smallest tiles need {min_bytes:,.0f} B of SRAM, and a core has {chip.sram_bytes:,} B")
    return min(costs, key=lambda cost: cost.time_us)
