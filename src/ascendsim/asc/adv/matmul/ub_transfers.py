"""Copies between UB and global memory for Matmul operands and results, because a cube core cannot access UB."""

from ascendsim import asc
from ascendsim.asc import GlobalTensor, LocalTensor
from ascendsim.asc.adv.matmul.remote import MatmulCoreState
from ascendsim.asc.adv.matmul.steps import EventFlag
from ascendsim.asc.calls import op
from ascendsim.isa.enums import HardEvent
from ascendsim.isa.records import DATA_BLOCK_BYTES


def _synchronize_pipes(event_name: str) -> None:
    event = HardEvent[event_name]
    EventFlag(event, op.FetchEventID(event)).set_and_wait()


def copy_from_ub(core_state: MatmulCoreState, key: object, tensor: LocalTensor) -> GlobalTensor:
    """Copy `tensor` to the staging buffer for `key`, and return that buffer."""
    size_bytes = tensor.end - tensor.address
    staging_buffer = core_state.get_staging_buffer(key, tensor.dtype, size_bytes)
    core_state.wait_for_request(core_state.submitted_count)  # the cube core may still be reading the previous copy
    _synchronize_pipes("V_MTE3")
    params = asc.DataCopyExtParams(1, size_bytes, 0, 0, 0)
    asc.data_copy_pad(staging_buffer.reinterpret_cast(asc.int8), tensor.reinterpret_cast(asc.int8), params)
    return staging_buffer


def copy_to_ub(dst: LocalTensor, src: GlobalTensor, row_length: int, rows: int = 1, dst_pitch: int = 0) -> None:
    """Copy `rows` contiguous rows of `src` to rows that start `dst_pitch` elements apart, ready for the vector pipe."""
    gap_blocks = dst.count_bytes(dst_pitch - row_length) // DATA_BLOCK_BYTES if rows > 1 else 0
    _synchronize_pipes("V_MTE2")
    params = asc.DataCopyExtParams(rows, dst.count_bytes(row_length), 0, gap_blocks, 0)
    asc.data_copy_pad(dst, src, params, asc.DataCopyPadExtParams(False, 0, 0, 0))
    _synchronize_pipes("MTE2_MTE3")  # the next request may overwrite `src`, so it must follow this copy
    _synchronize_pipes("MTE2_V")
