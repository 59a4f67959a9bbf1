"""Estimates the speedup of a profiled kernel under a hypothetical change."""

import heapq
import math
from collections.abc import Mapping, Sequence

from ascendsim import chips
from ascendsim.chips import costs
from ascendsim.profile import core_load, roofline
from ascendsim.profile.model import Core, Kernel


def compute_makespan(block_times: Sequence[float], core_count: int | None) -> float:
    """Return the time until all blocks finish, if each starts on the first free core. None means unlimited cores."""
    end_times = list(block_times[:core_count])
    heapq.heapify(end_times)
    for time in block_times[len(end_times) :]:
        heapq.heapreplace(end_times, end_times[0] + time)
    return max(end_times)


class SpeedupModel:
    """The timing of a kernel, reduced to the quantities that advice rules need.

    Attributes:
        cores_by_type: The cores that have a known time. It is empty if there are none.
        makespan_us: The time that the cores run, which excludes the launch overhead in `duration_us`.
        memory_bound_us: The lower bound that L2 and HBM bandwidth set on the makespan.
        busiest_cores: The busiest core of each type, in order of decreasing busy time.
        critical_core: The first of `busiest_cores`, or None if the profile has no pipe times.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        chip = roofline.find_chip(kernel) or chips.get()
        self.costs = costs.get_costs(chip.name)
        self._frequency_mhz = kernel.frequency_mhz or chip.frequency_mhz
        timed = [core for core in kernel.cores or kernel.mean_cores if core.cycles is not None or core.duration_us]
        self.cores_by_type = {
            core_type: cores
            for core_type, cores in core_load.group_by_core_type(timed).items()
            if any(map(self.get_time_us, cores))
        }
        self._core_counts = {
            core_type: roofline.get_core_count(kernel, core_type, len(cores))
            for core_type, cores in self.cores_by_type.items()
        }
        self.makespans_us = {
            core_type: compute_makespan([*map(self.get_time_us, cores)], self._core_counts[core_type])
            for core_type, cores in self.cores_by_type.items()
        }
        self.makespan_us = max(self.makespans_us.values(), default=0)
        self.duration_us = max(kernel.duration_us or 0, self.makespan_us)
        self.memory_bound_us = min(roofline.estimate_memory_bound_us(kernel), self.makespan_us)
        # The cores of a mixed kernel wait for each other, so busy time identifies the bottleneck, not elapsed time.
        busiest = [
            max(cores, key=lambda core: (self.get_busy_time_us(core), self.get_time_us(core)))
            for cores in self.cores_by_type.values()
        ]
        self.busiest_cores = sorted(busiest, key=self.get_busy_time_us, reverse=True)
        self.critical_core = self.busiest_cores[0] if busiest and self.get_busy_time_us(self.busiest_cores[0]) else None

    def get_time_us(self, core: Core) -> float:
        return core.duration_us or (core.cycles or 0) / self._frequency_mhz

    def count_waves(self, core_type: str) -> int:
        """Return the number of blocks that each physical core of `core_type` runs, rounded up."""
        block_count = len(self.cores_by_type[core_type])
        return math.ceil(block_count / (self._core_counts[core_type] or block_count))

    def get_utilization(self, core: Core) -> dict[str, float]:
        """Return the fraction of the core's time in which each pipe is busy."""
        if not core.cycles:
            return {}
        # On a chip, the cube core of a mixed kernel polls for messages, and the counters record that as scalar work.
        is_polling = core.kind == "cube" and self.kernel.op_type == "mix" and not self.kernel.predicted
        excluded = ("OTHER", "S") if is_polling else ("OTHER",)
        return {pipe: min(busy / core.cycles, 1) for pipe, busy in core.busy.items() if busy and pipe not in excluded}

    def get_busy_time_us(self, core: Core) -> float:
        """Return the busy time of the core's busiest pipe."""
        return max(self.get_utilization(core).values(), default=0) * self.get_time_us(core)

    def estimate_speedup(self, makespan_us: float, extra_launch_us: float = 0) -> float:
        """Return the speedup for a new makespan. The launch overhead and the memory bound still apply."""
        duration_us = self.duration_us - self.makespan_us + max(makespan_us, self.memory_bound_us) + extra_launch_us
        return self.duration_us / max(duration_us, self.duration_us * 1e-6)

    def estimate_scaled_speedup(self, time_ratio: float) -> float:
        """Return the speedup if the critical core took `time_ratio` of its time. The other core type is unchanged."""
        assert self.critical_core
        other_busy_us = max(map(self.get_busy_time_us, self.busiest_cores[1:]), default=0)
        min_ratio = other_busy_us / self.get_time_us(self.critical_core)
        return self.estimate_speedup(self.makespan_us * min(max(time_ratio, min_ratio), 1))

    def estimate_serial_fraction(self) -> float:
        """Return 0 if the critical core's other pipes fully overlap with its busiest, and 1 if none overlap."""
        assert self.critical_core
        fractions = self.get_utilization(self.critical_core).values()
        other_pipes = sum(fractions) - max(fractions)
        return min((1 - max(fractions)) / other_pipes, 1) if other_pipes else 1

    def estimate_speedup_without(self, removed: Mapping[str, float]) -> float:
        """Return the speedup without the fraction `removed[pipe]` of each pipe's work, at the same overlap."""
        assert self.critical_core
        before = self.get_utilization(self.critical_core)
        after = [fraction * (1 - min(removed.get(pipe, 0), 1)) for pipe, fraction in before.items()]
        serial_fraction = self.estimate_serial_fraction()

        def estimate_time(fractions: Sequence[float]) -> float:
            return max(fractions) + serial_fraction * (sum(fractions) - max(fractions))

        return self.estimate_scaled_speedup(1 - estimate_time([*before.values()]) + estimate_time(after))
