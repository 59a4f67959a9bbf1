"""The origins of uninitialized data. An origin ID is 1 plus an index in `Core.origins`; 0 means initialized."""

from ascendsim.support.struct_layout import Struct, define_layout

MAX_ORIGIN_COUNT = 250  # an origin ID is stored as a shadow state, in one byte


@define_layout
class Origin(Struct):
    """An instruction that read uninitialized bytes, and their arena offset."""

    site: int
    op: int
    address: int


@define_layout
class UninitializedRead(Struct):
    """The latest scalar read of uninitialized local memory. `site` and `origin_site` identify its report."""

    epoch: int  # on the scalar pipe
    value: int
    origin_id: int
    site: int
    origin_site: int
