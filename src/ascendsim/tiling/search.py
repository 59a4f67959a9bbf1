"""A branch-and-bound search for the legal candidate tiling with the lowest predicted time."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ascendsim.support.rounding import ceil_div
from ascendsim.tiling import candidates, cost_model, lower_bounds
from ascendsim.tiling.candidates import BlockCandidates, ShapeArrays, TilingRequest, select_tilings
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Gemm, Space, Target, Wishes
from ascendsim.tiling.rules import TilingError, compute_legal_mask, compute_memory_usage, find_violation
from ascendsim.tiling.sizes import MAX_SIZE
from ascendsim.tiling.vectorized import Numbers, count_tiles

# For an unknown kernel, the score is the predicted time multiplied by penalties.
UNEVEN_PENALTY = 1.5  # many kernels assume that all single-core shapes are equal, and all base blocks
BLOCK_COUNT_EXPONENT = 0.5  # twice as many base blocks multiply the score by 2 to this power

# The first round evaluates the candidates with the lowest bounds. Its best score prunes most of the others.
FIRST_ROUND_PARTITIONS = 12
FIRST_ROUND_BLOCKS_PER_PARTITION = 4
# The second round also takes the lowest bounds first. An exhaustive search continues beyond these limits.
SECOND_ROUND_PARTITIONS = 24
SECOND_ROUND_BLOCKS = 400
SECOND_ROUND_TILINGS = 3500

SCORE_DECIMALS = 9  # scores that agree to this many decimal digits are equal


class TimedTiling(NamedTuple):
    """A tiling and its predicted time. During the search, the fields of both are arrays."""

    tiling: CubeTiling
    estimate: cost_model.TimeEstimate


class _ScoredCandidate(NamedTuple):
    """One tiling of a group that was evaluated together. A tie in `score` goes to the lower `partition_index`."""

    score: float
    partition_index: int
    group: TimedTiling
    index_in_group: int


def _is_uneven(sizes: Iterable[Numbers], tile_sizes: ShapeArrays) -> Numbers:
    """Return whether the last tile is shorter than the other tiles along any axis."""
    by_axis = ((size > tile_size) & (size % tile_size > 0) for size, tile_size in zip(sizes, tile_sizes, strict=True))
    return functools.reduce(np.logical_or, by_axis)


def _compute_penalties(request: TilingRequest, single_core: ShapeArrays, base: ShapeArrays) -> Numbers:
    """Return the factor from time to score. An unknown kernel may rely on equal and large blocks, as CANN produces."""
    if not request.constraints.unknown_kernel:
        return 1
    block_count = math.prod(map(count_tiles, single_core, base, strict=True))
    return np.where(_is_uneven(single_core, base._replace(k=1)), UNEVEN_PENALTY, 1) * block_count**BLOCK_COUNT_EXPONENT


def _count_loaded_vectors(request: TilingRequest, single_core: ShapeArrays) -> Numbers:
    """Return the rows of A plus the columns of B that a core loads. Only a fixed base block causes repeated loads."""
    gemm, capacity, constraints, *_ = request
    base_m = constraints.base.m or single_core.m
    base_n = constraints.base.n or single_core.n
    m_blocks = ceil_div(single_core.m, base_m)
    n_blocks = ceil_div(single_core.n, base_n)
    max_resident = 8 * capacity.l1 // (2 * gemm.a.bits * single_core.k)
    is_a_resident = (base_m <= max_resident) & (bool(constraints.n_first) | (m_blocks == 1))
    is_b_resident = (base_n <= max_resident) & (not constraints.n_first or n_blocks == 1)
    return single_core.m * np.where(is_a_resident, 1, n_blocks) + single_core.n * np.where(is_b_resident, 1, m_blocks)


def _iterate_partition_groups(request: TilingRequest) -> Iterator[ShapeArrays]:
    """Yield groups of partitions in order of preference. The search uses the first group that has a legal tiling.

    An unknown kernel may rely on the partition that its author observed, so a simple rule chooses it instead of the
    predicted time: equal shapes, then the least work per core, then the least data to load, then a split of M.
    """
    gemm, _, constraints, *_ = request
    partitions = candidates.generate_partitions(request)
    if not constraints.unknown_kernel:
        yield partitions
        return
    used_cores = np.minimum(math.prod(map(ceil_div, gemm.shape, partitions, strict=True)), constraints.cores)
    # In a mixed kernel the cores are vector cores, which are launched in pairs.
    has_unpaired_core = used_cores % 2 > constraints.cores % 2
    penalties = np.where(_is_uneven(gemm.shape, partitions) | has_unpaired_core, UNEVEN_PENALTY, 1)
    work = cost_model.estimate_cube_cycles(gemm, *partitions) * penalties
    for index in np.lexsort((_count_loaded_vectors(request, partitions), partitions.k < gemm.shape.k, work)):
        yield partitions.select_candidates([index])


def _find_lowest_per_group(values: Numbers, groups: Numbers, count: int) -> Numbers:
    """Return the indexes of the `count` lowest `values` for each distinct value in `groups`."""
    order = np.lexsort((values, groups))
    rank_in_group = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[rank_in_group < count]


class _Search:
    """The state of the search over one group of partitions."""

    def __init__(self, request: TilingRequest, partitions: ShapeArrays) -> None:
        self._request = request
        self._partitions = partitions
        self._best_score = np.inf
        self._results: list[_ScoredCandidate] = []  # the best of each partition in each evaluated group

    def _generate_bounded_blocks(self, partition_indexes: Numbers) -> tuple[BlockCandidates, Numbers]:
        """Return the base blocks of the partitions at `partition_indexes`, and a lower bound on the score of each."""
        blocks = candidates.generate_blocks(self._request, self._partitions, partition_indexes)
        penalties = _compute_penalties(self._request, blocks.single_core, blocks.base)
        return blocks, lower_bounds.bound_block_us(self._request, blocks) * penalties

    def _evaluate_blocks(self, blocks: BlockCandidates, max_tilings: int | None = None) -> None:
        """Score the legal tilings of `blocks`, and record the best of each partition."""
        gemm, capacity, constraints, target, _ = self._request
        tilings, partition_indexes = candidates.generate_tilings(self._request, blocks, max_tilings)
        legal_indexes = np.flatnonzero(compute_legal_mask(tilings, gemm, capacity))
        if not len(legal_indexes):
            return
        tilings = select_tilings(tilings, legal_indexes)
        partition_indexes = partition_indexes[legal_indexes]
        group = TimedTiling(tilings, cost_model.estimate_time(tilings, gemm, target, constraints))
        single_core = ShapeArrays(tilings.single_core_m, tilings.single_core_n, tilings.single_core_k)
        base = ShapeArrays(tilings.base_m, tilings.base_n, tilings.base_k)
        penalties = _compute_penalties(self._request, single_core, base)
        scores = np.round(group.estimate.total_us * penalties, SCORE_DECIMALS)
        for index in _find_lowest_per_group(scores, partition_indexes, 1):
            self._results.append(_ScoredCandidate(scores[index], partition_indexes[index], group, index))
        self._best_score = min(self._best_score, scores.min() + 10**-SCORE_DECIMALS)

    def find_candidates(self) -> list[_ScoredCandidate]:
        """Run the search, and return the recorded candidates. The list is empty if no tiling is legal."""
        is_limited = not self._request.exhaustive
        partition_bounds = lower_bounds.bound_partition_us(self._request, self._partitions)
        order = np.argsort(partition_bounds, kind="stable")

        blocks, bounds = self._generate_bounded_blocks(order[:FIRST_ROUND_PARTITIONS])
        first_round = _find_lowest_per_group(bounds, blocks.partition_index, FIRST_ROUND_BLOCKS_PER_PARTITION)
        self._evaluate_blocks(blocks.select_candidates(first_round))
        bounds[first_round] = np.nan  # fails every comparison below, even with an infinite best score

        remaining = order[FIRST_ROUND_PARTITIONS:]
        remaining = remaining[partition_bounds[remaining] <= self._best_score]
        if is_limited:
            remaining = remaining[:SECOND_ROUND_PARTITIONS]
        if len(remaining):
            more_blocks, more_bounds = self._generate_bounded_blocks(remaining)
            blocks = blocks.concatenate_with(more_blocks)
            bounds = np.concatenate([bounds, more_bounds])

        pending = np.flatnonzero(bounds <= self._best_score)
        pending = pending[np.argsort(bounds[pending], kind="stable")]
        while len(pending):
            # The limits apply only after a legal tiling has been found.
            max_tilings = SECOND_ROUND_TILINGS if is_limited and self._results else None
            self._evaluate_blocks(blocks.select_candidates(pending[:SECOND_ROUND_BLOCKS]), max_tilings)
            if is_limited and self._results:
                break
            pending = pending[SECOND_ROUND_BLOCKS:]
            pending = pending[bounds[pending] <= self._best_score]
        return self._results


def _extract_result(candidate: _ScoredCandidate, gemm: Gemm) -> TimedTiling:
    """Convert `candidate` from arrays to Python numbers, and set the memory usage fields of its tiling."""
    tilings, estimates = candidate.group
    index = candidate.index_in_group
    tiling = CubeTiling(*map(int, vars(select_tilings(tilings, index)).values()))
    usage = compute_memory_usage(tiling, gemm)
    tiling.share_l1_size = usage.l1
    tiling.share_l0c_size = usage.l0c
    busy_us = {name: float(times[index] if np.ndim(times) else times) for name, times in estimates.busy_us.items()}
    return TimedTiling(tiling, cost_model.TimeEstimate(float(estimates.total_us[index]), busy_us))


def _explain_failure(request: TilingRequest) -> str:
    """Describe why `request` has no legal tiling."""
    smallest = candidates.find_smallest_tiling(request)
    if smallest and (violation := find_violation(smallest, request.gemm, request.capacity)):
        return violation
    return f"no partition over {request.constraints.cores} cores has the requested single-core and base sizes"


@functools.lru_cache(4096)
def rank_tilings(request: TilingRequest, max_count: int = 1) -> tuple[TimedTiling, ...]:
    """Return the best tiling, followed by the best evaluated tilings of other partitions, up to `max_count` in total.

    The results are cached, so the caller must not modify them.
    """
    m, n, k = request.gemm.shape
    batch = request.gemm.batch
    cores = request.constraints.cores
    if min(m, n, k, cores) <= 0:
        raise TilingError(f"M, N, K and the core count must be positive, got {m}, {n}, {k} and {cores}")
    if max(m, n, k, batch) > MAX_SIZE:
        raise TilingError(
            f"M, N, K and batch must be at most {MAX_SIZE} to fit a TCubeTiling, got {m}, {n}, {k} and {batch}"
        )
    for partitions in _iterate_partition_groups(request):
        if results := _Search(request, partitions).find_candidates():
            break
    else:
        raise TilingError(f"no tiling is legal for M {m}, N {n}, K {k}: {_explain_failure(request)}")
    best_by_partition: dict[int, _ScoredCandidate] = {}
    for candidate in sorted(results, key=lambda candidate: (candidate.score, candidate.partition_index)):
        best_by_partition.setdefault(candidate.partition_index, candidate)
    return tuple(_extract_result(candidate, request.gemm) for candidate in list(best_by_partition.values())[:max_count])


def tile(gemm: Gemm, space: Space, wishes: Wishes, machine: Target | None = None) -> CubeTiling:
    """Return the tiling of `gemm` with the lowest predicted time that fits in `space` and satisfies `wishes`.

    `machine` defaults to the default chip with a cold L2. Raises a `TilingError` that names the violated limit.
    """
    return replace(rank_tilings(TilingRequest(gemm, space, wishes, machine or Target()))[0].tiling)
