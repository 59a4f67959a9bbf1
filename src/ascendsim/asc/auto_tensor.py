"""`LocalTensorAuto`: a tensor that pyasc's compiler allocates and synchronizes automatically."""

import math
import sys
from collections.abc import Iterable, Iterator
from types import FrameType

from ascendsim.asc.calls import op
from ascendsim.asc.core_context import get_issuer
from ascendsim.asc.datatypes import DataType
from ascendsim.asc.pipes import TPipe
from ascendsim.asc.tensors import LocalTensor, ShapeInfo
from ascendsim.isa.buffers import PIPE_POOL
from ascendsim.isa.enums import TPosition


def static_range(*bounds: int) -> Iterator[int]:
    """Iterate like `range` in a loop that pyasc unrolls.

    The index is a constant, and each iteration has its own `LocalTensorAuto` buffers.
    """
    unrolled_indexes = get_issuer("static_range").state.unrolled_indexes
    for index in range(*bounds):
        unrolled_indexes.append(index)
        try:
            yield index
        finally:
            unrolled_indexes.pop()


def _iterate_call_stack(frame: FrameType | None) -> Iterator[tuple[int, int]]:
    """Yield the code object's identity and the bytecode offset of `frame` and of each of its callers."""
    while frame:
        yield id(frame.f_code), frame.f_lasti
        frame = frame.f_back


class LocalTensorAuto(LocalTensor):
    """A UB tensor with one buffer for each call path that constructs it, however often that path runs."""

    __slots__ = ()

    def __init__(self, dtype: DataType, shape: int | Iterable[int]) -> None:
        super().__init__(dtype)
        issuer = get_issuer("LocalTensorAuto")
        state = issuer.state
        sizes = tuple(map(int, shape if isinstance(shape, Iterable) else [shape]))
        size_bytes = self.count_bytes(math.prod(sizes))
        if state.insert_sync is None:
            state.insert_sync = True
            issuer.serialize_instructions()
        if state.pipe is None:
            TPipe()
            state.is_pipe_implicit = True
        buffers = state.auto_buffers
        call_path = (*_iterate_call_stack(sys._getframe(1)), *state.unrolled_indexes)
        if call_path not in buffers or buffers[call_path][0] < size_bytes:
            buffers[call_path] = size_bytes, op.InitBuffer(PIPE_POOL, TPosition.VECCALC, size_bytes)
        self.address, self.low, self.high, self.position = buffers[call_path][1]
        self.end = self.address + size_bytes
        self.shape_info = ShapeInfo(sizes)
