"""pyasc's signatures for the APIs that take a tiling instead of a shape."""

import dataclasses
import math
from typing import Any

from ascendsim.asc import LocalTensor
from ascendsim.asc.adv import normalization, softmaxes
from ascendsim.asc.adv.api_support import TempBuffer, create_unsupported_error
from ascendsim.asc.core_context import enter_library_call
from ascendsim.asc.signatures import to_python_name
from ascendsim.isa import tilings


def _create_tiling_class(name: str) -> Any:
    return dataclasses.make_dataclass(
        name, [(to_python_name(member), Any, 0) for member in tilings.get_member_types(name)]
    )


SoftmaxTiling = _create_tiling_class("SoftMaxTiling")
RmsNormTiling = _create_tiling_class("RmsNormTiling")


def softmax(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    tiling: Any,
    temp_buffer: TempBuffer = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
) -> None:
    """Compute SoftMax over the last axis. The shape is that of `src` or, if `src` has none, that of `tiling`."""
    with enter_library_call() as issuer:
        if data_format_nz:
            issuer.report_finding(create_unsupported_error("with `data_format_nz`").create_message("softmax"))
        *outer_sizes, width = src.shape or (tiling.src_m, tiling.src_k)
        columns = (src.get_shape_info().original_sizes or (width,))[-1]
        softmaxes.softmax(dst, src, (math.prod(outer_sizes), width, columns), sum, max, temp_buffer)


def rmsnorm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: float,
    tiling: Any,
    temp_buffer: TempBuffer = None,
    basic_block: bool = False,
) -> None:
    """Compute `rms_norm` with the shape in `tiling`."""
    shape = (tiling.b_length * tiling.s_length, tiling.h_length, tiling.original_h_length)
    normalization.rms_norm(dst, src, gamma, epsilon, shape, temp_buffer)
