"""Records: the arguments of one call, as a front end passes them to the engine.

Each family of instructions extends `Record` with its own fields. A front end writes only the fields that the overload
names, so a handler must not read others.
"""

from enum import IntEnum

from ascendsim.support.struct_layout import Struct, define_layout

RECORD_WORDS = 96
DATA_BLOCK_BYTES = 32
REPEAT_BYTES = 256


@define_layout
class Operand(Struct):
    """A tensor operand. A front end's tensor object stores the first `TENSOR_WORDS` fields."""

    address: int  # in a local memory, the offset from its start; in global memory, the host address
    low: int  # the start of its buffer; in global memory, the pointer that it was bound to
    high: int  # the end of its buffer; in global memory, the end of its declared size, or 0
    dtype: int
    position: int
    block_stride: int
    repeat_stride: int


TENSOR_WORDS = 5


@define_layout
class Record(Struct):
    """The fields that all instructions have."""

    op: int  # the overload's index in the table
    site: int  # the call's source location, in an encoding that only the front end interprets
    mode: int  # with the types of dst and src0, this selects the compiled loop
    value: int  # the bits of a scalar argument, and then of the result
    dst: Operand
    src0: Operand
    src1: Operand
    src2: Operand


class MaskForm(IntEnum):
    """How a vector call selects the elements that it operates on."""

    COUNT = 0  # the first `mask` elements, contiguous
    LANES = 1  # the first `mask` lanes of each repeat
    BITS = 2  # a bit for each lane of a repeat


@define_layout
class VectorRecord(Record):
    """A vector instruction with a mask and a repeat count."""

    form: int
    sets_mask: int  # if 0, the current value of the mask register is used
    mask: int
    mask_high: int
    repeats: int
