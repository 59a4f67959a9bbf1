"""The include paths of the Ascend C toolkit, each mapped to the ascendsim header that has its declarations.

The toolkit puts `include/`, `include/basic_api/`, `include/adv_api/` and `include/utils/` on the search path, and
keeps the `lib/` paths of earlier releases, so most headers have several names.
"""

from collections.abc import Iterator

from ascendsim.isa.high_level import math_functions

_KERNEL_HEADER = "kernel_operator.h"
_TILING_HEADER = "tiling/tiling_api.h"

# basic_api/kernel_NAME.h
_BASIC_HEADERS = """base_types basic_intf common cube_intf event log macros pop_stack_buffer prof_trace_intf tensor
    tpipe type utils vec_intf operator_intf struct_binary struct_brcb struct_data_copy struct_fixpipe struct_gather
    struct_mm struct_proposal struct_transpose struct_unary struct_vdeq"""
# basic_api/kernel_operator_NAME_intf.h
_BASIC_INTERFACES = """atomic block_sync cache common data_copy determine_compute_sync dump_tensor fixpipe limits
    list_tensor mm proposal scalar set_atomic swap_mem sys_var utils vec_bilinearinterpolation vec_binary
    vec_binary_scalar vec_brcb vec_cmpsel vec_createvecindex vec_duplicate vec_gather vec_gather_mask vec_mulcast
    vec_reduce vec_scatter vec_ternary_scalar vec_transpose vec_unary vec_vconv vec_vpadding"""
_STANDARD_LIBRARY_HEADERS = "algorithm cmath tuple type_traits utility"
# The high-level API, by directory.
_HIGH_LEVEL_HEADERS = {
    "math": f"{' '.join(math_functions.UNARY_NAMES).lower()} axpy clamp cumsum exp fmod log power xor",
    "activation": """geglu gelu logsoftmax reglu sigmoid silu simplesoftmax softmax softmaxflash softmaxflashv2
        softmaxflashv3 softmaxgrad swiglu swish""",
    "normalization": """batchnorm deepnorm groupnorm layernorm layernormgrad layernormgradbeta normalize rmsnorm
        welfordfinalize""",
    "quantization": "ascend_antiquant ascend_dequant ascend_quant",
    "reduce": "mean reduce reduce_xor_sum sum",
    "sort": "sort topk",
    "pad": "broadcast pad",
    "broadcast": "broadcast",
    "sigmoid": "sigmoid",
    "index": "arithprogression",
    "filter": "dropout",
    "select": "selectwithbytesmask",
    "transpose": "confusion_transpose transdata",
    "matrix/matmul": "matmul",
    "matmul": "bmm matmul",
}
_HIGH_LEVEL_ROOTS = ("", "lib/", "adv_api/", "tiling/")
# These take precedence over the names that the tables above generate.
_EXPLICIT_ALIASES = {
    _KERNEL_HEADER: """impl/dav_c220/kernel_operator_reg_others_impl.h utils/debug/asc_printf.h
        utils/debug/asc_assert.h utils/base/helpers.h utils/base/sys_constants.h utils/base/sys_macros.h
        adv_api/utils/init_global_memory.h lib/utils/init_global_memory.h adv_api/reduce/reduce_common.h
        lib/activation/kernel_operator_simple_softmax_intf.h lib/activation/kernel_operator_softmax_flash_intf.h
        lib/activation/kernel_operator_softmax_flashv2_intf.h lib/activation/kernel_operator_softmax_grad_intf.h""",
    "kernel_tiling/kernel_tiling.h": "adv_api/kernel_tiling.h",
    "ascendsim/matmul_names.h": """adv_api/kernel_api.h lib/matrix/matmul/tiling.h lib/matmul/tiling.h
        adv_api/matmul/tiling.h lib/matmul/matmul_config.h adv_api/matmul/matmul_config.h""",
    "ascendsim/matmul_helpers.h": """lib/matmul_intf.h lib/matmul/matmul_intf.h adv_api/matmul/matmul_intf.h
        adv_api/matmul_intf.h matmul/matmul_intf.h lib/matmul/matmul.h lib/matrix/matmul/matmul.h
        adv_api/matmul/matmul.h matmul/matmul.h lib/matmul/constant_tiling.h adv_api/matmul/constant_tiling.h
        lib/matmul/matmul_client.h adv_api/matmul/matmul_client.h""",
    _TILING_HEADER: "adv_api/tiling_api.h",
    "tiling/platform/platform_ascendc.h": "platform/platform_ascendc.h utils/tiling/platform/platform_ascendc.h",
    "acl/acl.h": "acl/acl_base.h acl/acl_rt.h",
}


def _generate_basic_aliases() -> Iterator[tuple[str, str]]:
    names = [*_BASIC_HEADERS.split(), *(f"operator_{name}_intf" for name in _BASIC_INTERFACES.split())]
    for root in ("", "basic_api/"):
        yield from ((f"{root}kernel_{name}.h", _KERNEL_HEADER) for name in names)
    for root in ("", "utils/", "lib/"):
        yield from ((f"{root}std/{name}.h", _KERNEL_HEADER) for name in _STANDARD_LIBRARY_HEADERS.split())


def _generate_high_level_aliases() -> Iterator[tuple[str, str]]:
    for root in _HIGH_LEVEL_ROOTS:
        for directory, names in _HIGH_LEVEL_HEADERS.items():
            for name in names.split():
                yield f"{root}{directory}/{name}.h", _KERNEL_HEADER
                yield f"{root}{directory}/{name}_utils.h", _KERNEL_HEADER
                yield f"{root}{directory}/kernel_operator_{name}_intf.h", _KERNEL_HEADER
                yield f"{root}{directory}/{name}_tiling.h", _TILING_HEADER


def get_header_aliases() -> dict[str, str]:
    """Return the ascendsim header that each toolkit include path forwards to."""
    return {
        **dict(_generate_basic_aliases()),
        **dict(_generate_high_level_aliases()),
        **{alias: target for target, aliases in _EXPLICIT_ALIASES.items() for alias in aliases.split()},
    }
