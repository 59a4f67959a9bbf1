"""The registers and working values that only a cube core has."""

from typing import Annotated

from ascendsim.isa.records import Operand
from ascendsim.support.struct_layout import Array, Struct, define_layout

UNIT_FLAG_BYTES = 512  # the bytes of L0C that one unit flag covers
UNIT_FLAG_COUNT = 256


@define_layout
class FeatureMap(Struct):
    """The size and padding of the image that a 3D load reads."""

    height: int
    width: int
    left: int
    right: int
    top: int
    bottom: int


@define_layout
class MmadOperands(Struct):
    """The host addresses of an Mmad's operands, and its extent in fractals."""

    a: int
    b: int
    bias: int  # 0 if there is none
    accumulator: int
    m_fractals: int
    n_fractals: int
    k_fractals: int
    b_k_fractals: int  # half of `k_fractals` if B is sparse
    row_count: int  # of the accumulator
    a_stride: int  # the bytes from one row of fractals to the next
    a_step: int  # the bytes from one fractal to the next along k
    panel_bytes: int
    is_single_row: int
    is_sparse: int


@define_layout
class CubeState(Struct):
    """The state of a cube core. Each block starts with all fields 0."""

    feature_maps: Annotated[Array[FeatureMap], 2]  # of the left and the right matrix
    mmad: MmadOperands
    scales: Operand  # Fixpipe's quantization scales
    matrix_count: int  # this and the strides configure Fixpipe's conversion from NZ to ND
    src_matrix_stride: int
    dst_matrix_stride: int
    unit_flags: Annotated[Array[int], UNIT_FLAG_COUNT]  # see `engine.sync.unit_flags`
