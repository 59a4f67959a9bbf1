"""Numbers the variants of an overload: its combinations of element types, mode and saturation flags.

The index is a mixed-radix number with a digit for each field that the overload uses. The radixes come from the
enumerations, so a new type or mode only makes the table longer.
"""

from ascendsim.engine.state import DispatchEntry
from ascendsim.isa.dtypes import DType
from ascendsim.isa.enums import Saturation
from ascendsim.isa.records import Record
from ascendsim.jit.attributes import always_inline

DTYPE_COUNT = len(DType)
SATURATION_MASK = sum(Saturation)
# The index of every record with a type or mode out of range. This variant is never linked.
INVALID_VARIANT = 0
_ALL_BITS = -1

assert sorted(DType) == list(range(DTYPE_COUNT)), "the values of DType must be consecutive from 0"
assert (1 << len(Saturation)) - 1 == SATURATION_MASK, "the values of Saturation must be consecutive bits from bit 0"


def set_variant_radixes(
    entry: DispatchEntry, has_dst: bool, has_src: bool, mode_count: int, has_saturation: bool
) -> int:
    """Configure `entry` for `get_variant_index`, and return the length of its table of variants.

    `mode_count` is 0 for an overload without a mode. The mask of an unused field is 0, because front ends leave such
    a field uninitialized.
    """
    entry.dst_mask = _ALL_BITS if has_dst else 0
    entry.src_mask = _ALL_BITS if has_src else 0
    entry.mode_mask = _ALL_BITS if mode_count else 0
    entry.saturation_mask = SATURATION_MASK if has_saturation else 0
    entry.has_higher_digits = has_src or mode_count > 0 or has_saturation
    entry.mode_count = max(mode_count, 1)
    entry.src_stride = DTYPE_COUNT if has_dst else 1
    entry.mode_stride = entry.src_stride * (DTYPE_COUNT if has_src else 1)
    entry.saturation_stride = entry.mode_stride * entry.mode_count
    return 1 + entry.saturation_stride * (entry.saturation_mask + 1)


@always_inline
def get_variant_index(entry: DispatchEntry, record: Record, saturation: int) -> int:
    """Return the index of the variant that executes `record`, or INVALID_VARIANT. Python code can call it too."""
    dst = record.dst.dtype & entry.dst_mask
    if not 0 <= dst < DTYPE_COUNT:
        return INVALID_VARIANT
    if not entry.has_higher_digits:  # true for the cheapest instructions: flags, queues and scalar accesses
        return 1 + dst
    src = record.src0.dtype & entry.src_mask
    mode = record.mode & entry.mode_mask
    if not (0 <= src < DTYPE_COUNT and 0 <= mode < entry.mode_count):
        return INVALID_VARIANT
    flags = saturation & entry.saturation_mask
    return 1 + dst + src * entry.src_stride + mode * entry.mode_stride + flags * entry.saturation_stride
