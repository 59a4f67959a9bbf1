"""Construction, intersection and union of spans. With spans, a check costs the same for 32 bytes as for 32 KB."""

from ascendsim.engine.state import ALLOCATION_SHIFT, INVALID_ADDRESS, Span
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.jit.attributes import always_inline, exported
from ascendsim.jit.primitives import shift_right_logical, trailing_zeros

FULL_BYTE_MASK = (1 << DATA_BLOCK_BYTES) - 1  # a bit for each byte of a data block


@always_inline
def set_run(span: Span, start: int, size: int) -> None:
    """Set `span` to the `size` contiguous bytes at `start`."""
    span.start = start
    span.end = start + size
    span.run_bytes = size
    span.run_count = 1
    span.run_stride = 0
    span.group_count = 1
    span.group_stride = 0
    span.lane_bits = 0
    span.mask_low = 0
    span.mask_high = 0


@always_inline
def repeat_span(span: Span, count: int, stride: int) -> None:
    """Extend `span`, which must have one group, to `count` copies of itself that are `stride` bytes apart."""
    if count > 1 and stride > 0:
        span.end += (count - 1) * stride
        if span.run_count == 1 and span.lane_bits == 0:
            if stride <= span.run_bytes:
                span.run_bytes = span.end - span.start
            else:
                span.run_count = count
                span.run_stride = stride
        else:
            span.group_count = count
            span.group_stride = stride


@always_inline
def is_run(span: Span) -> bool:
    """Return whether `span` is one contiguous range without a mask."""
    return span.run_bytes == span.end - span.start and span.lane_bits == 0


@always_inline
def bounds_overlap(a: Span, b: Span) -> bool:
    """Return whether the address ranges of two spans overlap, regardless of their gaps."""
    return a.start < b.end and b.start < a.end


@always_inline
def get_run_start(span: Span, run: int) -> int:
    """Return the address of the run with index `run`, counted across all groups."""
    if span.group_count == 1:
        return span.start + run * span.run_stride
    return span.start + run // span.run_count * span.group_stride + run % span.run_count * span.run_stride


@always_inline
def get_group_bytes(span: Span) -> int:
    """Return the distance from the start of a group to the end of its last run."""
    return (span.run_count - 1) * span.run_stride + span.run_bytes


@exported
def get_run_byte_mask(span: Span, run: int) -> int:
    """Return a bit for each byte that the masked `span` accesses in the data block with index `run` of a group."""
    lanes_per_block = 8 * DATA_BLOCK_BYTES // span.lane_bits
    first_lane = run * lanes_per_block
    lane_mask = shift_right_logical(span.mask_low if first_lane < 64 else span.mask_high, first_lane & 63)
    lane_mask &= shift_right_logical(-1, 64 - lanes_per_block)
    lane_bytes = max(span.lane_bits >> 3, 1)
    byte_mask = 0
    while lane_mask != 0:
        byte_mask |= ((1 << lane_bytes) - 1) << (trailing_zeros(lane_mask) * span.lane_bits >> 3)
        lane_mask &= lane_mask - 1
    return byte_mask


def _find_byte_in_range(span: Span, low: int, high: int) -> int:
    """Return the address of a byte of `span` in [low, high), or INVALID_ADDRESS."""
    group = 0
    if span.group_count > 1:
        group = max(0, (low - span.start - get_group_bytes(span)) // span.group_stride + 1)
    while group < span.group_count and span.start + group * span.group_stride < high:
        group_start = span.start + group * span.group_stride
        run = max(0, (low - group_start - span.run_bytes) // span.run_stride + 1) if span.run_stride > 0 else 0
        while run < span.run_count and group_start + run * span.run_stride < high:
            run_start = group_start + run * span.run_stride
            start = max(low, run_start)
            end = min(high, run_start + span.run_bytes)
            if start < end:
                if span.lane_bits == 0:
                    return start
                byte_mask = get_run_byte_mask(span, run) >> (start - run_start) & ((1 << (end - start)) - 1)
                if byte_mask != 0:
                    return start + trailing_zeros(byte_mask)
            run += 1
        group += 1
    return INVALID_ADDRESS


def _compute_gcd(a: int, b: int) -> int:
    while b != 0:
        remainder = a % b
        a = b
        b = remainder
    return a


def _fits_in_gaps(distance: int, period: int, first_bytes: int, second_bytes: int) -> bool:
    """Return whether two ranges that start `distance` apart and repeat with `period` lie in each other's gaps."""
    return period > 0 and first_bytes <= distance % period <= period - second_bytes


def _have_disjoint_lanes(a: Span, b: Span, period: int) -> bool:
    """Return whether the groups of two masked spans are aligned modulo `period`, and their masks share no lane."""
    common_lanes = a.mask_low & b.mask_low | a.mask_high & b.mask_high
    if a.lane_bits < 8 or a.lane_bits != b.lane_bits or common_lanes != 0:
        return False
    if a.run_stride != b.run_stride or a.run_stride < DATA_BLOCK_BYTES:
        return False
    if period == 0:
        return a.start == b.start
    return (b.start - a.start) % period == 0 and max(get_group_bytes(a), get_group_bytes(b)) <= period


@exported
def are_interleaved(a: Span, b: Span) -> bool:
    """Return whether the strides and masks alone prove that two spans are disjoint."""
    distance = b.start - a.start
    group_period = _compute_gcd(a.group_stride, b.group_stride)
    run_period = _compute_gcd(group_period, _compute_gcd(a.run_stride, b.run_stride))
    return (
        _fits_in_gaps(distance, run_period, a.run_bytes, b.run_bytes)
        or _fits_in_gaps(distance, group_period, get_group_bytes(a), get_group_bytes(b))
        or _have_disjoint_lanes(a, b, group_period)
    )


@exported
def find_common_byte(a: Span, b: Span) -> int:
    """Return the address of a byte that both spans access, or INVALID_ADDRESS. Their bounds must overlap."""
    if is_run(a):
        return _find_byte_in_range(b, a.start, a.end)
    if is_run(b):
        return _find_byte_in_range(a, b.start, b.end)
    if are_interleaved(a, b):
        return INVALID_ADDRESS
    if a.run_count * a.group_count > b.run_count * b.group_count:
        a, b = b, a
    for group in range(a.group_count):
        for run in range(a.run_count):
            start = a.start + group * a.group_stride + run * a.run_stride
            if a.lane_bits == 0:
                address = _find_byte_in_range(b, start, start + a.run_bytes)
                if address != INVALID_ADDRESS:
                    return address
            elif b.start < start + DATA_BLOCK_BYTES and start < b.end:
                byte_mask = get_run_byte_mask(a, run)
                while byte_mask != 0:  # for each sequence of consecutive set bits
                    offset = trailing_zeros(byte_mask)
                    length = trailing_zeros(~(byte_mask >> offset))
                    address = _find_byte_in_range(b, start + offset, start + offset + length)
                    if address != INVALID_ADDRESS:
                        return address
                    byte_mask &= -1 << (offset + length)
    return INVALID_ADDRESS


@always_inline
def _have_same_allocation(a: Span, b: Span) -> bool:
    return (a.start ^ b.start) >> ALLOCATION_SHIFT == 0


@always_inline
def _have_same_group_shape(a: Span, b: Span) -> bool:
    # One branch for all fields is faster than a branch for each.
    run_differences = (a.run_bytes ^ b.run_bytes) | (a.run_count ^ b.run_count) | (a.run_stride ^ b.run_stride)
    mask_differences = (a.lane_bits ^ b.lane_bits) | (a.mask_low ^ b.mask_low) | (a.mask_high ^ b.mask_high)
    return run_differences | mask_differences == 0


@always_inline
def _have_same_strides(a: Span, b: Span) -> bool:
    run_differences = (a.run_count ^ b.run_count) | (a.run_stride ^ b.run_stride)
    group_differences = (a.group_count ^ b.group_count) | (a.group_stride ^ b.group_stride)
    return run_differences | group_differences == 0


@always_inline
def _count_merged_terms(count: int, stride: int, distance: int, other_count: int, other_stride: int) -> int:
    """Return the length of the union of two arithmetic progressions, or 0 if the union is not one with `stride`.

    The second progression starts `distance` after the first.
    """
    if count == 1 or distance > count * stride or (other_count > 1 and other_stride != stride):
        return 0
    steps = count if distance == count * stride else distance // stride
    return max(count, steps + other_count) if steps * stride == distance else 0


@always_inline
def merge_spans(a: Span, b: Span) -> bool:
    """Set `a` to the union of `a` and `b` and return True, if a span can represent it. `b` must not start first."""
    distance = b.start - a.start
    if distance < 0 or not _have_same_allocation(a, b):
        return False
    if is_run(a) and (b.end <= a.end or (is_run(b) and b.start <= a.end)):
        a.run_bytes = max(a.end, b.end) - a.start
    elif a.lane_bits | b.lane_bits == 0 and distance <= a.run_bytes and _have_same_strides(a, b):
        a.run_bytes = max(a.run_bytes, distance + b.run_bytes)
        if a.run_count > 1 and a.run_bytes >= a.run_stride:  # the gaps have closed, so each group becomes a run
            a.run_bytes = get_group_bytes(a)
            a.run_count = a.group_count
            a.run_stride = a.group_stride
            a.group_count = 1
            a.group_stride = 0
    elif a.group_count == 1 and b.group_count == 1 and a.lane_bits | b.lane_bits == 0 and a.run_bytes == b.run_bytes:
        count = _count_merged_terms(a.run_count, a.run_stride, distance, b.run_count, b.run_stride)
        if count == 0:
            return False
        a.run_count = count
    elif _have_same_group_shape(a, b):
        if distance != 0 or a.group_count != b.group_count or a.group_stride != b.group_stride:
            count = _count_merged_terms(a.group_count, a.group_stride, distance, b.group_count, b.group_stride)
            if count == 0:
                return False
            a.group_count = count
    else:
        return False
    a.end = max(a.end, b.end)
    return True


@always_inline
def merge_progression(a: Span, b: Span, c: Span) -> bool:
    """Set `a` to the union of three spans and return True, if they are evenly spaced single groups of one shape."""
    stride = b.start - a.start
    if stride <= 0 or c.start - b.start != stride or not _have_same_allocation(a, c):
        return False
    if a.group_count != 1 or b.group_count != 1 or c.group_count != 1:
        return False
    if not _have_same_group_shape(a, b) or not _have_same_group_shape(a, c):
        return False
    repeat_span(a, 3, stride)
    return True
