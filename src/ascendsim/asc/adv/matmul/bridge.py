"""Entry points from C++ kernels: the method calls that ascendsim/matmul.h encodes."""

import ctypes
from typing import Any

from ascendsim.asc import DataType, LocalTensor
from ascendsim.asc.adv.matmul import remote
from ascendsim.asc.adv.matmul.api import Matmul
from ascendsim.asc.adv.matmul.configs import MatmulApiStaticTiling, MatmulConfig, MatmulType
from ascendsim.asc.adv.matmul.steps import AnyTensor
from ascendsim.asc.adv.matmul.tasks import CopyCallback
from ascendsim.asc.core_context import CoreStopped, get_issuer
from ascendsim.isa.dtypes import DType
from ascendsim.tiling.cube_tiling import TILING_STRUCT, CubeTiling

# In the order in which MatmulImpl::Create sends them.
_CONFIG_OPTIONS = """en_unit_flag do_multi_data_load intrinsics_check enable_set_bias is_bias_batch is_partial_output
    is_enable_channel_split intra_block_part_sum enable_mix_dual_master enable_static_pad_zeros enable_relu
    schedule_type""".split()


def _read_words(address: int, count: int) -> list[Any]:
    return list((ctypes.c_int64 * count).from_address(address)) if count else []


def _read_matmul_type(address: int) -> MatmulType:
    position, cube_format, dtype, *options = _read_words(address, len(MatmulType._fields))
    return MatmulType(position, cube_format, DataType(dtype), *options)


def _read_tiling(address: int) -> CubeTiling:
    return CubeTiling.from_bytes(ctypes.string_at(address, TILING_STRUCT.size))


def _wrap_copy_callback(matmul: Matmul, function_address: int, context_address: int, is_k_first: bool) -> CopyCallback:
    """Wrap the user's C++ CopyA1 or CopyB1. CopyB1 takes the index and the extent along K first."""
    function = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(function_address)

    def copy_block(dst: LocalTensor, src: AnyTensor, index: tuple[int, int], extent: tuple[int, int]) -> None:
        coordinates = (*reversed(index), *reversed(extent)) if is_k_first else (*index, *extent)
        dst_words = dst.address, dst.low, dst.high, DType.INT8, dst.position
        words = context_address, *dst_words, src.address, *coordinates, matmul.user_info, matmul.user_data
        function((ctypes.c_int64 * len(words))(*words))
        if get_issuer().core.stopped:
            raise CoreStopped

    return copy_block


def _create_matmul(words: list[int]) -> int:
    """Create a Matmul from the arguments of MatmulImpl::Create, and return its handle, which is never 0."""
    type_addresses = words[:4]
    tiling_address, policy, context_address, copy_a_address, copy_b_address, *options = words[4:]
    config = MatmulConfig(**dict(zip(_CONFIG_OPTIONS, options, strict=True)))
    static_tiling = MatmulApiStaticTiling(**vars(_read_tiling(tiling_address)), cfg=config)
    matmul = Matmul(*map(_read_matmul_type, type_addresses), static_tiling, policy)
    for name, address in ("A", copy_a_address), ("B", copy_b_address):
        if address:
            matmul.copy_callbacks[name] = _wrap_copy_callback(matmul, address, context_address, is_k_first=name == "B")
    matmuls = remote.get_core_state().cxx_matmuls
    matmuls.append(matmul)
    return len(matmuls)


def call_method(handle: int, method: int, arguments: int, count: int, tensor: AnyTensor | None = None) -> int:
    """Call a method of the Matmul `handle`, or of the core's `MatmulCoreState` if `handle` is 0.

    `method` is the address of the method's name, and `arguments` the address of `count` words. `tensor`, if present,
    is the first argument. A returned tensor is converted to its address.
    """
    name = ctypes.string_at(method).decode()
    values = _read_words(arguments, count)
    core_state = remote.get_core_state()
    if name == "create":
        return _create_matmul(values)
    target = core_state.cxx_matmuls[handle - 1] if handle else core_state
    if name == "advance_into":  # Iterate with the kernel's own L0C tensor, which is always synchronous
        name = "advance"
        values = [*values, True, tensor]
    elif name == "init":
        values = [_read_tiling(address) for address in values if address]
    elif tensor is not None:
        values = [tensor, *values]
    result = getattr(target, name)(*values)
    return int(getattr(result, "address", result) or 0)
