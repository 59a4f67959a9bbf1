"""The pyasc names that are not generated from the instruction table: printing, scalar helpers and constants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ascendsim.asc import generated
from ascendsim.asc.calls import op
from ascendsim.asc.core_context import get_issuer
from ascendsim.asc.datatypes import DataType, infer_dtype, int32, int64
from ascendsim.asc.numbers import convert_result, number
from ascendsim.asc.operands import GlobalAddress
from ascendsim.asc.tensors import GlobalTensor, LocalTensor, ShapeInfo
from ascendsim.isa.enums import CacheLine
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.runtime import kernel_output
from ascendsim.support.errors import ArgumentError, InputError

DEFAULT_C0_SIZE = DATA_BLOCK_BYTES
ONE_BLK_SIZE = DATA_BLOCK_BYTES
TOTAL_L1_SIZE = 512 * 1024 - 128
TOTAL_L0C_SIZE = 128 * 1024
_UINT64_MASK = 2**64 - 1


def property(prop: int) -> Any:
    """Return a constant such as `ONE_BLK_SIZE` as a run-time int32."""
    return convert_result(prop, int32)


def get_data_block_size_in_bytes() -> Any:
    """Return the size of a data block, which is 32 bytes."""
    return property(DATA_BLOCK_BYTES)


def ascend_is_aic() -> bool:
    """Return whether the running core is a cube core."""
    return get_issuer("ascend_is_aic").context.is_cube


def ascend_is_aiv() -> bool:
    """Return whether the running core is a vector core."""
    return not ascend_is_aic()


def static_assert(test: object, message: str | None = None) -> None:
    """Raise `AssertionError` unless `test` is true. pyasc checks this at compile time."""
    if not test:
        raise AssertionError(message or "static_assert failed")


def inline(code: str, args: Any = None, before_function: bool = False) -> NoReturn:
    """Raise `InputError`, because inline C++ is not supported."""
    raise InputError("asc.inline, which embeds C++ in a Python kernel, is not supported")


class Array(list[Any]):
    """An array on the scalar unit's stack."""

    def __init__(self, dtype: DataType, values: Sequence[Any]) -> None:
        super().__init__(number(value, dtype) for value in values)
        self.dtype = dtype

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, number(value, self.dtype))


def array(dtype: DataType, values: int | Sequence[Any], /, fill_value: float | None = None) -> Array:
    """Create an `Array` from a sequence, or with `values` elements of `fill_value`."""
    return Array(dtype, [fill_value or 0] * values if isinstance(values, int) else values)


def printf(desc: str, *params: Any) -> None:
    """Print `params` with the C format string `desc`."""
    bit_widths = [0 if isinstance(value, str) else infer_dtype(value).bits for value in params]
    values = [int(value) if isinstance(value, int) else value for value in params]
    get_issuer("printf").context.write_output(kernel_output.format_printf(desc, values, bit_widths))


def dump_tensor(
    tensor: LocalTensor | GlobalTensor, desc: int, dump_size: int, shape_info: ShapeInfo | None = None
) -> None:
    """Print the first `dump_size` elements of `tensor`, labeled with the number `desc`."""
    shape = shape_info.sizes if shape_info else ()
    op.DumpTensor(tensor, desc, dump_size, shape, len(shape))


def dump_acc_chk_point(tensor: LocalTensor | GlobalTensor, index: int, count_off: int, dump_size: int) -> None:
    """Print `dump_size` elements of `tensor` from the element `count_off`, labeled with the number `index`."""
    op.DumpTensor(tensor[count_off], index, dump_size, (), 0)


@dataclass
class VdeqInfo:
    """The dequantization parameters of 16 lanes."""

    scale: Sequence[float]
    offset: Sequence[int]
    sign_mode: Sequence[bool]


def set_deq_scale(
    *args: Any, vdeq: LocalTensor | None = None, vdeq_info: VdeqInfo | None = None, **kwargs: Any
) -> None:
    """Set the dequantization parameters from (scale), (scale, offset, sign_mode) or (vdeq, vdeq_info)."""
    match [*args, *filter(None, (vdeq, vdeq_info))]:
        case [tensor, VdeqInfo(scales, offsets, signs)]:
            lengths = len(scales), len(offsets), len(signs)
            if lengths != (16, 16, 16):
                raise ArgumentError(
                    f"`scale`, `offset` and `sign_mode` of a VdeqInfo must have 16 items, got {lengths}"
                )
            op.SetDeqScale(tensor, scales, offsets, np.array(signs, bool))
        case _:
            generated.set_deq_scale(*args, **kwargs)


def trans_data_to_5hd(dst_list: Any, src_list: Any, params: Any, dtype: DataType | None = None) -> None:
    """Transpose 16 data blocks. Each list is 16 tensors, 16 addresses, or a tensor of addresses.

    Addresses point to `dtype`: by default, the type of the tensor on which `get_phy_addr` was last called.
    """
    if isinstance(dst_list, Sequence):
        if {len(dst_list), len(src_list)} != {16}:
            raise ArgumentError(
                f"`dst_list` and `src_list` must have 16 items, got {len(dst_list)} and {len(src_list)}"
            )
        if dtype is None and isinstance(dst_list[0], LocalTensor):
            dtype = dst_list[0].dtype
    generated.trans_data_to_5hd(dst_list, src_list, params, dtype or get_issuer().state.last_addressed_dtype)


def data_cache_clean_and_invalid(entire_type: CacheLine, dcci_dst: Any = None, dst: GlobalTensor | None = None) -> None:
    """Write back and invalidate the scalar data cache. `dcci_dst` may be omitted, so `dst` may be second."""
    generated.data_cache_clean_and_invalid(entire_type, dst=dst or dcci_dst)


def read_gm_by_pass_dcache(addr: GlobalAddress) -> Any:
    """Read one element of global memory, bypassing the data cache."""
    return op.ReadGmByPassDCache(GlobalTensor(addr), 0)


def write_gm_by_pass_dcache(addr: GlobalAddress, value: float) -> None:
    """Write one element of global memory, bypassing the data cache."""
    op.WriteGmByPassDCache(GlobalTensor(addr), 0, value)


def get_gather_mask_remain_count() -> Any:
    """Return the number of elements that the last `gather_mask` selected."""
    return op.GetRsvdCnt()


@dataclass
class GroupBarrier:
    """A barrier in global memory at which `wait_size` cores wait for `arrive_size` cores."""

    group_workspace: GlobalAddress
    arrive_size: int
    wait_size: int

    def arrive(self, arrive_index: int) -> None:
        """Signal that the member `arrive_index` of the arriving group has reached the barrier."""
        op.Arrive(self.group_workspace, self.arrive_size, self.wait_size, arrive_index)

    def wait(self, wait_index: int) -> None:
        """Block the member `wait_index` of the waiting group until the whole arriving group has arrived."""
        op.Wait(self.group_workspace, self.arrive_size, self.wait_size, wait_index)


def _find_matching_bits(value: int, bit_value: int) -> int:
    """Return a mask of the bits of the 64-bit `value` that equal `bit_value`."""
    return (int(value) if bit_value else ~int(value)) & _UINT64_MASK


def scalar_count_leading_zero(value_in: int) -> Any:
    """Count the leading zero bits of the 64-bit `value_in`."""
    return convert_result(64 - _find_matching_bits(value_in, 1).bit_length(), int64)


def scalar_get_count_of_value(value_in: int, count_value: int) -> Any:
    """Count the bits of the 64-bit `value_in` that equal `count_value`."""
    return convert_result(_find_matching_bits(value_in, count_value).bit_count(), int64)


def scalar_get_sff_value(value_in: int, count_value: int) -> Any:
    """Return the index of the lowest bit of `value_in` that equals `count_value`, or -1 if there is none."""
    bits = _find_matching_bits(value_in, count_value)
    lowest_bit = bits & -bits
    return convert_result(lowest_bit.bit_length() - 1, int64)


def count_bits_cnt_same_as_sign_bit(value_in: int) -> Any:
    """Count the consecutive bits below the sign bit that equal it. Return -1 if all 64 bits are equal."""
    is_negative = int64.wrap_integer(int(value_in)) < 0
    different_bits = _find_matching_bits(value_in, 0 if is_negative else 1)
    return convert_result(63 - different_bits.bit_length() if different_bits else -1, int64)
