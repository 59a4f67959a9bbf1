"""The Python kernel language, with the names and launch syntax of CANN's pyasc."""

# ruff: noqa: F401, F403, I001
# mypy: implicit-reexport
# fmt: off
import importlib
from typing import Any

from ascendsim.asc.generated import *
from ascendsim.asc.generated import (
    SELMODE as SelMode, QuantMode_t as QuantModes, set_fixpipe_pre_quant_flag as set_fix_pipe_pre_quant_flag,
)
from ascendsim.asc.arguments import ConstExpr, Field, Struct, StructField
from ascendsim.asc.auto_tensor import LocalTensorAuto, static_range
from ascendsim.asc.datatypes import (
    DataType, KnownTypes, bfloat16, bool_, double, float16, float32, float64, float_, half, int4, int8, int16, int32,
    int64, int_, uint8, uint16, uint32, uint64, void,
)
from ascendsim.asc.kernels import KernelExit, jit, launch
from ascendsim.asc.numbers import RuntimeRange as range, ceildiv, number
from ascendsim.asc.operands import GlobalAddress
from ascendsim.asc.pipes import (
    LocalMemAllocator, TBuf, TBufPool, TPipe, TQue, TQueBind, get_tpipe_ptr, pop_stack_buffer,
)
from ascendsim.asc.aliases import (  # type: ignore[no-redef]  # some of these wrap a generated function
    DEFAULT_C0_SIZE, ONE_BLK_SIZE, TOTAL_L0C_SIZE, TOTAL_L1_SIZE, GroupBarrier, VdeqInfo, array, ascend_is_aic,
    ascend_is_aiv, count_bits_cnt_same_as_sign_bit, data_cache_clean_and_invalid, dump_acc_chk_point, dump_tensor,
    get_data_block_size_in_bytes, get_gather_mask_remain_count, inline, printf, property, read_gm_by_pass_dcache,
    scalar_count_leading_zero, scalar_get_count_of_value, scalar_get_sff_value, set_deq_scale, static_assert,
    trans_data_to_5hd, write_gm_by_pass_dcache,
)
from ascendsim.asc.tensors import GlobalTensor, LocalTensor, ShapeInfo, get_shape_size


def __getattr__(name: str) -> Any:
    if name in ("adv", "lib"):
        return importlib.import_module(f"{__name__}.{name}")
    if name == "sort":  # pyasc lists it among the base instructions
        return __getattr__("adv").sort
    raise AttributeError(f"ascendsim does not implement asc.{name}; docs/coverage.md lists the supported names")
