"""The peak rates of a chip, and the position of a kernel on the roofline that they define."""

import functools

from ascendsim import chips
from ascendsim.chips import costs
from ascendsim.profile.core_load import group_by_core_type
from ascendsim.profile.model import Core, Kernel, Roof

# For 16-bit elements: a cube core does 16 x 16 x 16 multiply-adds per cycle, and a vector core processes 256 bytes.
_OPERATIONS_PER_CYCLE = {"cube": 2 * 16**3, "vector": 128}
_CACHE_LINE_BYTES = 512


@functools.cache
def _get_chips_by_name() -> dict[str, chips.Chip]:
    return {name.lower(): chips.get(name) for name in chips.list_part_names()}


def find_chip(kernel: Kernel) -> chips.Chip | None:
    """Return the chip that `kernel.soc` names, or None if it is missing or unknown."""
    return _get_chips_by_name().get((kernel.soc or "").lower())


def get_core_count(kernel: Kernel, core_type: str, used_count: int) -> int | None:
    """Return the chip's number of cores of `core_type`, or None for an unknown chip.

    If the profile names no chip, assume the smallest one that has the kernel's frequency and `used_count` cores.
    """
    if kernel.soc:
        candidates = [chip] if (chip := find_chip(kernel)) else []
    else:
        all_chips = list(_get_chips_by_name().values())
        candidates = [chip for chip in all_chips if chip.frequency_mhz == kernel.frequency_mhz] or all_chips
    counts = [chip.cube_cores if core_type == "cube" else chip.vector_cores for chip in candidates]
    return min((count for count in counts if count >= used_count), default=max(counts, default=None))


def _estimate_missed_bytes(kernel: Kernel, core: Core) -> float:
    """Estimate the bytes that miss L2. The timing model counts cache lines, and a chip counts equal-sized requests."""
    if kernel.predicted and core.l2_misses is not None:
        return min(core.l2_misses * _CACHE_LINE_BYTES, core.bytes or 0)
    return 0 if core.l2_hit_rate is None else (core.bytes or 0) * max(1 - core.l2_hit_rate / 100, 0)


def _estimate_hbm_read_bytes(kernel: Kernel, core: Core) -> float:
    """Return a lower bound on the HBM traffic. A write that misses may remain in L2 until after the kernel."""
    written_bytes = (core.bytes or 0) / 2 if core.written_bytes is None else core.written_bytes
    return max(_estimate_missed_bytes(kernel, core) - written_bytes, 0)


def estimate_memory_bound_us(kernel: Kernel) -> float:
    """Return the minimum time in which L2 and HBM can serve the traffic of all cores, or 0 for an unknown chip."""
    if not (chip := find_chip(kernel)):
        return 0
    chip_costs = costs.get_costs(chip.name)
    l2_bytes = sum(core.bytes or 0 for core in kernel.cores)
    hbm_bytes = sum(_estimate_hbm_read_bytes(kernel, core) for core in kernel.cores)
    return max(l2_bytes / chip_costs.l2_tb_s, hbm_bytes / chip_costs.hbm_tb_s) / 1e6


def get_roofs(kernel: Kernel) -> list[Roof]:
    """Return the roofs that msprof recorded, or else derive an L2 roof and an HBM roof for each core type."""
    chip = find_chip(kernel)
    if kernel.roofs or not chip or not kernel.duration_us:
        return kernel.roofs
    chip_costs = costs.get_costs(chip.name)
    memories = (
        ("L2", chip_costs.l2_tb_s, sum(core.bytes or 0 for core in kernel.cores)),
        ("HBM", chip_costs.hbm_tb_s, sum(_estimate_missed_bytes(kernel, core) for core in kernel.cores)),
    )
    frequency_mhz = kernel.frequency_mhz or chip.frequency_mhz
    roofs = []
    for core_type, cores in group_by_core_type(kernel.cores).items():
        operation_count = sum(core.operations or 0 for core in cores)
        core_count = chip.cube_cores if core_type == "cube" else chip.vector_cores
        peak_tops = core_count * _OPERATIONS_PER_CYCLE.get(core_type, 0) * frequency_mhz / 1e6
        tops = operation_count / kernel.duration_us / 1e6
        for memory, bandwidth_tbps, traffic_bytes in memories:
            if operation_count and peak_tops and traffic_bytes > 0:
                roofs.append(Roof(core_type, memory, peak_tops, bandwidth_tbps, operation_count / traffic_bytes, tops))
    return roofs
