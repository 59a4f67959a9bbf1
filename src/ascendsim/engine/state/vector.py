"""The working values of a vector instruction."""

from ascendsim.support.struct_layout import Struct, define_layout


@define_layout
class LaneShape(Struct):
    """The lanes and repeats that a vector instruction processes."""

    lane_count: int  # in a full repeat
    # The mask enables the first `prefix_count` lanes. It is 0 for any other mask, which is then in `mask_low` and
    # `mask_high`. It may exceed `lane_count` if all operands are contiguous.
    prefix_count: int
    mask_low: int
    mask_high: int
    first_repeat: int
    repeat_count: int
    tail_count: int  # the lanes of a final partial repeat, which is executed separately


@define_layout
class OperandStream(Struct):
    """An operand's host address, its element width in bits, and its strides in bytes."""

    address: int
    bits: int
    block_stride: int
    repeat_stride: int


@define_layout
class LoopArguments(Struct):
    """The arguments of an element loop, which processes `row_count` rows of `element_count` contiguous elements.

    `dst` and the sources `a`, `b` and `c` are host addresses. Their strides are the bytes from one row to the next.
    """

    dst: int
    a: int
    b: int
    c: int
    dst_stride: int
    a_stride: int
    b_stride: int
    c_stride: int
    row_count: int
    element_count: int
    scalar: int  # the bits of the instruction's scalar argument
    scale: int  # the bits of the dequantization scale
    index: int  # of the first element within the instruction
    index_stride: int
