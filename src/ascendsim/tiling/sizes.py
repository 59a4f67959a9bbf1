"""Integer arithmetic on the sizes of a tiling."""

from collections.abc import Iterator

MAX_SIZE = 2**31 - 1  # the fields of a TCubeTiling are signed 32-bit integers


def floor_to_power_of_two(size: int) -> int:
    """Return the largest power of two that is at most `size`, or 1 if `size` is 0."""
    return 1 << max(size.bit_length() - 1, 0)


def iterate_chunks(size: int, chunk_size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and length of each chunk of `size` elements. The last may be shorter than `chunk_size`."""
    return ((start, min(chunk_size, size - start)) for start in range(0, size, chunk_size))
