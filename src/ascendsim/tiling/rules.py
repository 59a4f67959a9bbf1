"""The hardware limits on a tiling. Both the search and the Matmul API of a kernel check tilings against them."""

from collections.abc import Iterator
from itertools import chain

from ascendsim.support.errors import InputError
from ascendsim.support.rounding import ceil_div
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import ACCUMULATOR_BYTES, FRACTAL_ROWS, Gemm, Operand, Space
from ascendsim.tiling.vectorized import Numbers


class TilingError(InputError):
    """A tiling violates a limit, or no tiling satisfies all the limits."""


def get_panel_bytes(operand: Operand, outer: int, k: int, depth: int) -> int:
    """Return the bytes of L1 reserved for `depth` base blocks of `operand`, each of `outer` x `k` elements."""
    return 0 if operand.in_l1 else operand.get_block_bytes(outer, k) * depth


def compute_memory_usage(tiling: CubeTiling, gemm: Gemm) -> Space:
    """Return the bytes that `tiling` uses in each memory. Its fields may be arrays of candidates."""
    m = tiling.base_m
    n = tiling.base_n
    k = tiling.base_k
    panel_bytes = get_panel_bytes(gemm.a, m, k, tiling.depth_a1) + get_panel_bytes(gemm.b, n, k, tiling.depth_b1)
    return Space(
        l1=panel_bytes + gemm.get_bias_and_scale_bytes(n),
        l0a=gemm.a.get_block_bytes(m, k) * tiling.db_l0a,
        l0b=gemm.b.get_block_bytes(n, k) * tiling.db_l0b,
        l0c=gemm.get_accumulator_bytes(m, n) * tiling.db_l0c,
        bias=n * ACCUMULATOR_BYTES if gemm.bias_bits else 0,
        ub=0,
    )


def _find_size_violations(tiling: CubeTiling, gemm: Gemm) -> Iterator[str]:
    """Yield a message for each field of `tiling` whose value is invalid for any buffer capacity."""
    sizes = {
        "singleCoreM": tiling.single_core_m, "singleCoreN": tiling.single_core_n, "singleCoreK": tiling.single_core_k,
        "baseM": tiling.base_m, "baseN": tiling.base_n, "baseK": tiling.base_k,
        "stepM": tiling.step_m, "stepN": tiling.step_n, "stepKa": tiling.step_k_a, "stepKb": tiling.step_k_b,
    }  # fmt: skip
    yield from (f"{name} must be positive, got {size}" for name, size in sizes.items() if size <= 0)
    k_alignment = gemm.alignment.k if gemm.shape.k > tiling.base_k else 1  # a block that covers K may have any length
    for name, alignment in ("baseM", FRACTAL_ROWS), ("baseN", FRACTAL_ROWS), ("baseK", k_alignment):
        if sizes[name] % alignment:
            yield f"{name} must be a multiple of {alignment}, got {sizes[name]}"
    for name, buffer_count in ("dbL0A", tiling.db_l0a), ("dbL0B", tiling.db_l0b), ("dbL0C", tiling.db_l0c):
        if buffer_count not in (1, 2):
            yield f"{name} must be 1 or 2, got {buffer_count}"
    for name, depth, outer_step, k_step in (
        ("depthA1", tiling.depth_a1, "stepM", "stepKa"),
        ("depthB1", tiling.depth_b1, "stepN", "stepKb"),
    ):
        block_count = sizes[outer_step] * sizes[k_step]
        if depth not in (block_count, 2 * block_count):
            expected = f"{outer_step} x {k_step} ({sizes[outer_step]} x {sizes[k_step]})"
            yield f"{name} must be {expected} or twice that, got {depth}"


def _find_capacity_violations(tiling: CubeTiling, gemm: Gemm, capacity: Space) -> Iterator[str]:
    """Yield a message for each memory that is too small for `tiling`."""
    m = tiling.base_m
    n = tiling.base_n
    k = tiling.base_k
    usage = compute_memory_usage(tiling, gemm)
    a_bytes = get_panel_bytes(gemm.a, m, k, tiling.depth_a1)
    b_bytes = get_panel_bytes(gemm.b, n, k, tiling.depth_b1)
    l1_contents = f"depthA1 ({a_bytes} B) + depthB1 ({b_bytes} B) + bias and scales ({usage.l1 - a_bytes - b_bytes} B)"
    for memory, contents, used_bytes, capacity_bytes in (
        ("L0A", f"baseM x baseK x dbL0A ({m} x {k} x {tiling.db_l0a})", usage.l0a, capacity.l0a),
        ("L0B", f"baseN x baseK x dbL0B ({n} x {k} x {tiling.db_l0b})", usage.l0b, capacity.l0b),
        ("L0C", f"baseM x baseN x dbL0C ({m} x {n} x {tiling.db_l0c})", usage.l0c, capacity.l0c),
        ("the bias table", f"a bias of baseN ({n})", usage.bias, capacity.bias),
        ("L1", l1_contents, usage.l1, capacity.l1),
    ):
        if used_bytes > capacity_bytes:
            yield f"{contents} takes {used_bytes} B, and {memory} has {capacity_bytes}"


def _count_panels(tiling: CubeTiling) -> tuple[int, int]:
    """Return the number of copies into L1 along K, for A and for B."""
    return (
        ceil_div(tiling.single_core_k, tiling.base_k * tiling.step_k_a),
        ceil_div(tiling.single_core_k, tiling.base_k * tiling.step_k_b),
    )


def _is_either_a_multiple(first: Numbers, second: Numbers) -> Numbers:
    return (first % second == 0) | (second % first == 0)


def _find_mdl_violations(tiling: CubeTiling) -> Iterator[str]:
    """Yield a message for each violated rule of the MDL (multiple data load) template."""
    k_blocks = ceil_div(tiling.single_core_k, tiling.base_k)
    for outer_name, outer_step, k_name, k_step in (
        ("stepM", tiling.step_m, "stepKa", tiling.step_k_a),
        ("stepN", tiling.step_n, "stepKb", tiling.step_k_b),
    ):
        if outer_step > 1 and k_step < k_blocks:
            yield (
                f"in the MDL template, {outer_name} must be 1 unless {k_name} ({k_step}) covers all {k_blocks} blocks "
                f"of K, got {outer_step}"
            )
    a_loads, b_loads = _count_panels(tiling)
    if not _is_either_a_multiple(a_loads, b_loads):
        yield (
            "in the MDL template, one operand's load count along K must be a multiple of the other's, "
            f"got {a_loads} for A and {b_loads} for B"
        )


def compute_legal_mask(candidates: CubeTiling, gemm: Gemm, capacity: Space) -> Numbers:
    """Return whether each of `candidates` is legal, provided that stepM and stepN are 1 and the depths are valid."""
    is_legal = _is_either_a_multiple(*_count_panels(candidates))
    for used_bytes, capacity_bytes in zip(compute_memory_usage(candidates, gemm), capacity, strict=True):
        is_legal &= used_bytes <= capacity_bytes
    return is_legal


def find_violation(tiling: CubeTiling, gemm: Gemm, capacity: Space, multi_load: bool = True) -> str | None:
    """Describe the first rule that `tiling` violates, if any. `multi_load` adds the rules of the MDL template."""
    # The generators run in order and on demand, so the later rules can assume positive sizes.
    violations = chain(
        _find_size_violations(tiling, gemm),
        _find_capacity_violations(tiling, gemm, capacity),
        _find_mdl_violations(tiling) if multi_load else (),
    )
    return next(violations, None)


def check_tiling(tiling: CubeTiling, gemm: Gemm, capacity: Space, multi_load: bool = True) -> None:
    """Raise `TilingError` if `tiling` violates a rule. The parameters are those of `find_violation`."""
    if message := find_violation(tiling, gemm, capacity, multi_load):
        raise TilingError(message)
