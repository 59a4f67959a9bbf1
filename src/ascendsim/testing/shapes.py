"""Varies the shapes of a case, to generate edge cases and to shrink a failure.

Dimensions of the same size are assumed to be related, and change together. A size of 1 is kept, because it may be
broadcast, and so is a size that equals the value of an attribute.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from ascendsim.testing.cases import Case, Random, iterate_tensors, map_tensors
from ascendsim.testing.comparison import is_float

# Less than a data block, the core count and a repeat; both sides of powers of two; and a prime.
EDGE_SIZES = (1, 7, 31, 33, 255, 256, 257, 4099)
LARGE_SIZE = 1_000_003  # several tiles on every core, and a tail
MAX_GENERATED_ELEMENTS = 1 << 22  # in one tensor, unless the original case is larger
SHRINK_SIZES = (1, 2, 3, 5, 7, 8, *(2**power + 1 for power in range(3, 31)))
SPECIAL_VALUES = (math.inf, -math.inf, math.nan, 0.0)


def _list_variable_sizes(case: Case) -> list[int]:
    """Return the distinct sizes that may change, in the order of their first occurrence."""
    fixed = {0, 1, *(value for value in iterate_tensors(list(case.attributes.values())) if type(value) is int)}
    sizes = (size for tensor in iterate_tensors(case.inputs) for size in tensor.shape)
    return list(dict.fromkeys(size for size in sizes if size not in fixed))


def _is_random_float(tensor: Any) -> bool:
    return isinstance(tensor, Random) and is_float(tensor.dtype)


def _add_special_values(tensor: Any) -> Any:
    return replace(tensor, special=SPECIAL_VALUES) if _is_random_float(tensor) else tensor


def _count_resized_elements(case: Case, new_sizes: dict[int, int]) -> int:
    """Return the size that the largest input would have, without resizing any array."""
    shapes = (tensor.shape for tensor in iterate_tensors(case.inputs))
    return max((math.prod(new_sizes.get(size, size) for size in shape) for shape in shapes), default=0)


def _generate_variations(case: Case) -> Iterator[Case]:
    sizes = _list_variable_sizes(case)
    all_ones = dict.fromkeys(sizes, 1)
    changes = [{size: new_size} for size in sizes for new_size in EDGE_SIZES]
    changes.append(all_ones)
    if sizes:
        changes += [all_ones | {sizes[-1]: 7}, all_ones | {sizes[-1]: LARGE_SIZE}, {sizes[0]: 0}]
    for new_sizes in changes:
        if _count_resized_elements(case, new_sizes) <= max(MAX_GENERATED_ELEMENTS, case.max_element_count):
            yield case.resize_dimensions(new_sizes)
    if any(map(_is_random_float, iterate_tensors(case.inputs))):
        inputs = map_tensors(case.inputs, _add_special_values)
        yield case.copy_with(inputs=inputs, name=f"{case.label} with Inf and NaN")


def generate_edge_cases(cases: Iterable[Case]) -> list[Case]:
    """Return new variations of one case for each combination of types: the smallest that has a size to vary."""
    valid_cases = [case for case in cases if case.is_valid]
    seeds: dict[tuple[str, ...], Case] = {}
    for case in sorted(valid_cases, key=lambda case: (not _list_variable_sizes(case), case.max_element_count)):
        seeds.setdefault(case.dtype_names, case)
    variations = {repr(case): case for seed in seeds.values() for case in _generate_variations(seed)}
    existing = set(map(repr, valid_cases))
    return [case for text, case in variations.items() if text not in existing]


def shrink_case(case: Case, reproduces_failure: Callable[[Case], bool]) -> None:
    """Call `reproduces_failure` with smaller cases, and continue from each one for which it returns True.

    Sizes are tried in ascending order. Bisection would not work, because tail faults are not monotonic in the size.
    """
    current_sizes = {size: size for size in _list_variable_sizes(case)}  # by original size
    visited = {tuple(current_sizes.values())}

    def shrink_dimension(original_size: int) -> bool:
        current_size = current_sizes[original_size]
        for new_size in sorted({*SHRINK_SIZES, current_size // 2}):
            attempt = current_sizes | {original_size: new_size}
            if 0 < new_size < current_size and tuple(attempt.values()) not in visited:
                visited.add(tuple(attempt.values()))
                if reproduces_failure(case.resize_dimensions(attempt)):
                    current_sizes[original_size] = new_size
                    return True
        return False

    has_shrunk = True
    while has_shrunk:
        has_shrunk = False
        for size in list(current_sizes):
            if shrink_dimension(size):
                has_shrunk = True
