"""Units, and exact integer arithmetic on tensor dimensions. The names follow those of LLMPerf-for-TiledArch."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

from ascendsim.support.errors import ArgumentError
from ascendsim.support.rounding import ceil_div, round_up

# Binary units, for storage.
KB = 1024
MB = 1024**2
GB = 1024**3
TB = 1024**4

# Decimal units, for operation counts and rates.
K = 1000
M = 1000**2
G = 1000**3
T = 1000**4


def require_integer(value: object, name: str, minimum: int = 1) -> int:
    """Return `value` as an int. Raise an `ArgumentError` for the parameter `name` if it is not one, or is too small."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ArgumentError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    return int(value)


def min_multiple_of(num: int, factor: int = 16) -> int:
    """Return the smallest multiple of `factor` that is at least `num`."""
    return round_up(require_integer(num, "a size", 0), require_integer(factor, "factor"))


def dim_norm(dims: Iterable[int], tile_num: int = 16, *, factor: int | None = None) -> list[int]:
    """Pad each of `dims` to a multiple of `tile_num`. `factor` is another name for `tile_num`."""
    return [min_multiple_of(dim, tile_num if factor is None else factor) for dim in dims]


def block_range(dim: int, min_block: int = 1, max_block: int | None = None) -> list[int]:
    """Return the divisors of `dim` that are multiples of `min_block` and at most `max_block`, in ascending order."""
    dim = require_integer(dim, "dim")
    min_block = require_integer(min_block, "min_block")
    max_block = dim if max_block is None else require_integer(max_block, "max_block", 0)
    if dim % min_block:
        return []
    quotient = dim // min_block
    small_factors = [factor for factor in range(1, math.isqrt(quotient) + 1) if quotient % factor == 0]
    factors = {*small_factors, *(quotient // factor for factor in small_factors)}
    return sorted(min_block * factor for factor in factors if min_block * factor <= max_block)


class GemmPartition(NamedTuple):
    """The shapes of the largest part of a partitioned GEMM: [b, m, k, n], then the input, output and weight."""

    dims: list[int]
    i_shape: list[int]
    o_shape: list[int]
    w_shape: list[int]
    reduce: bool  # K is split, so the outputs of the parts must be added


def dim_analysis(optype: str, dims: Sequence[int], para_dims: Sequence[int]) -> GemmPartition:
    """Partition a GEMM of `dims`, [b, m, k, n], into `para_dims` parts along each axis."""
    if optype != "GEMM":
        raise ArgumentError(f"optype must be 'GEMM', got {optype!r}")
    if len(dims) != 4 or len(para_dims) != 4:
        raise ArgumentError(f"dims and para_dims must each have four values, [b, m, k, n], got {dims} and {para_dims}")
    sizes = []
    for axis, size, part_count in zip("bmkn", dims, para_dims, strict=True):
        if require_integer(part_count, f"para_dims along {axis}") > require_integer(size, axis):
            raise ArgumentError(f"para_dims along {axis} must be at most {axis} = {size}, got {part_count}")
        sizes.append(ceil_div(int(size), int(part_count)))
    b, m, k, n = sizes
    return GemmPartition(sizes, [b, m, k], [b, m, n], [k, n], bool(para_dims[2] > 1))


def MBytes(list0: Iterable[int] | int | None, bytes: float = 2) -> float:
    """Return the MiB of a tensor of shape `list0`, with `bytes` per element. None, 0 and [] mean no tensor."""
    shape = list0 if isinstance(list0, Iterable) else [list0 or 0]
    sizes = [require_integer(size, "a size", 0) for size in shape]
    return math.prod(sizes) * bytes / MB if sizes else 0
