"""The entries of the dispatch table, which `engine.dispatch_table` fills and `engine.dispatch` reads."""

from typing import Annotated

from ascendsim.support.struct_layout import Array, Ref, Struct, define_layout

MAX_LIMIT_COUNT = 24


@define_layout
class Variant(Struct):
    """The code that executes an overload with given element types, mode and saturation flags."""

    handler: int  # 0 until the variant is linked
    element_loop: int
    shadow_loop: int  # applies the operation of `element_loop` to shadow bits
    dst_bits: int
    src_bits: int
    source_count: int
    reads_dst: int
    accumulates: int
    trace_cache: int  # the address of the TraceCache of a traced high-level call


@define_layout
class ParameterLimit(Struct):
    """The inclusive range of one word of a record."""

    word_index: int
    minimum: int
    maximum: int


@define_layout
class DispatchEntry(Struct):
    """An overload's entry in the dispatch table. `engine.variants` defines the masks and strides."""

    variants: Ref[Array[Variant]]  # 0 until the entry is opened
    dst_mask: int
    has_higher_digits: int  # the source type, the mode or the saturation flags also select the variant
    src_mask: int
    mode_mask: int
    saturation_mask: int
    mode_count: int
    src_stride: int
    mode_stride: int
    saturation_stride: int
    limit_count: int
    limits: Annotated[Array[ParameterLimit], MAX_LIMIT_COUNT]
