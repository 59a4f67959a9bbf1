"""Renders the generated toolkit headers, and forwarding headers for the other names that projects include."""

from collections.abc import Callable
from types import SimpleNamespace

from ascendsim.host_api.architectures import ARCHITECTURES
from ascendsim.host_api.datatypes import FORMAT_CODES, DataType

_CONTEXT_HEADERS = """infer_shape_context infer_datatype_context infer_shape_range_context tiling_parse_context
    kernel_context extended_kernel_context compute_node_info tiling_data shape storage_shape storage_format
    runtime_attrs kernel_run_context base_type continuous_vector range runtime_tensor tiling_context"""
_ATVOSS_HEADERS = (
    "elewise/elewise_tiling",
    "elewise/elewise_base_struct",
    "broadcast/broadcast_tiling",
    "reduce/reduce_tiling",
    "reduce/reduce_tiling_data",
)
# These are found with and without op_common/, op_host/ or both before them.
_COMMON_ALIASES_BY_HEADER = {
    "log/log.h": "log/log.h",
    "log/error_code.h": "log/error_code.h",
    "util/math_util.h": "util/math_util.h",
    "utils/extern_math_util.h": "util/extern_math_util.h",
    "util/op_arch_helper.h": "util/op_arch_helper.h",
    "util/op_const_def.h": "util/op_const_def.h",
    "util/const_util.h": "util/const_util.h",
    "util/opbase_export.h": "util/opbase_export.h",
    "util/platform_util.h": "util/platform_util.h",
    "util/shape_util.h": """util/shape_util.h infershape_elewise_util.h infershape_broadcast_util.h
        infershape_reduce_util.h""",
    "util/fp16.h": "util/fp16.h util/bfloat16.h",
    "op_host/tiling_base_util.h": "tiling_base_util.h",
    "op_host/tiling_base_class.h": "tiling_base_class.h",
    **{f"atvoss/{name}.h": f"atvoss/{name}.h" for name in _ATVOSS_HEADERS},
    "op_kernel/math_util.h": "op_kernel/math_util.h",
    "op_kernel/platform_util.h": "op_kernel/platform_util.h",
}
_ALIASES_BY_HEADER = {
    "exe_graph/runtime/tiling_context.h": " ".join(
        f"{top}runtime/{name}.h" for name in _CONTEXT_HEADERS.split() for top in ("exe_graph/", "")
    ),
    "register/op_def_registry.h": "register/op_def.h register/op_config_registry.h register/op_check.h",
    "register/op_impl_registry.h": "register/op_impl_kernel_registry.h register/device_op_impl_registry.h",
    "graph/types.h": "graph/utils/type_utils.h graph/ge_error_codes.h graph/error_codes.h graph/ascend_string.h",
    "graph/operator.h": "graph/graph.h graph/operator_factory.h graph/inference_context.h",
    "platform/platform_info.h": "platform/platform_info_def.h",
    "runtime/rt_external_base.h": "runtime/base.h runtime/runtime/base.h",
    "acl/acl.h": "acl/acl_base_rt.h",
    "tiling/tiling_api.h": """lib/tiling_api.h tiling/matrix/bmm_tiling.h tiling/matrix/matmul_tiling.h
        tiling/softmax/softmax_tiling.h tiling/sort/sort_tiling_intf.h tiling/matmul/matmul_tiling_base.h
        tiling/matmul/matmul_tilingdata.h""",
    "toolchain/slog.h": """slog.h dlog_pub.h alog_pub.h err_msg.h base/err_mgr.h
        base/dlog_pub.h base/alog_pub.h base/err_msg.h base/log_types.h
        toolchain/log_types.h""",
    "ascendc/host_api/tiling/template_argument.h": "tiling/template_argument.h utils/tiling/template_argument.h",
}
# The release that the version headers report. Repositories guard their uses of later interfaces with it.
TOOLKIT_VERSION = (9, 0, 0)
_VERSIONED_COMPONENTS = ("metadef", "asc_devkit", "ge-compiler", "cann", "runtime", "opbase")
_INVALID_PROPERTY_DESCRIPTIONS = {
    "VALUE": "value",
    "DTYPE": "type",
    "FORMAT": "format",
    "SHAPE": "shape",
    "SHAPEDIM": "rank",
    "SHAPESIZE": "size",
    "STRIDE": "stride",
    "LISTSIZE": "length",
    "TENSORNUM": "number of tensors",
}


def _render_invalid_argument_macros() -> str:
    """Render the macros OP_LOGE_FOR_INVALID_*."""
    separators = {"": ", where it should be ", "_WITH_REASON": "; ", "S_WITH_REASON": "; "}
    return "".join(
        f"#define OP_LOGE_FOR_INVALID_{property_name}{suffix}(op, name, actual, ...) "
        f'ASCENDSIM_INVALID("{description}", name, actual, "{separator}", __VA_ARGS__)\n'
        for property_name, description in _INVALID_PROPERTY_DESCRIPTIONS.items()
        for suffix, separator in separators.items()
    )


def _render_version_header(component: str) -> str:
    """Render version/`component`_version.h."""
    major, minor, patch = TOOLKIT_VERSION
    values = {
        "MAJOR": major,
        "MINOR": minor,
        "PATCH": patch,
        "VERSION_NUM": major * 10_000_000 + minor * 100_000 + patch * 1_000,
        "VERSION_STR": f'"{major}.{minor}.{patch}"',
    }
    prefix = component.replace("-", "_").upper()
    return "".join(f"#define {prefix}_{name} {value}\n" for name, value in values.items())


def _render_architecture_enum() -> str:
    """Render platform/soc_spec.h."""
    enumerators = "".join(f"DAV_{number} = {number}, " for number in ARCHITECTURES)
    return f"#pragma once\n#include <cstdint>\nenum class NpuArch : uint32_t {{ {enumerators}DAV_RESV = 0xFFFF }};\n"


def _render_constant_aliases() -> str:
    """Render util/op_const_def.h, which repeats the architectures and element types in Ops::Base."""
    lines = [
        "#pragma once",
        '#include "graph/types.h"',
        '#include "platform/soc_spec.h"',
        "namespace Ops::Base {",
        *(f"constexpr NpuArch DAV_{name} = NpuArch::DAV_{name};" for name in (*ARCHITECTURES, "RESV")),
        *(f"using ge::DT_{dtype.name};" for dtype in DataType),
        "}\n",
    ]
    return "\n".join(lines)


def render_toolkit_headers(render: Callable[..., str]) -> dict[str, str]:
    """Return the text of each header, by include name. `render` renders a template, given its name and variables."""
    formats = [SimpleNamespace(name=name, value=value) for name, value in FORMAT_CODES.items()]
    variants = {"ascendsim/graph_enums.h": "host", "graph/c_types.h": "c", "ascendsim/kernel_enums.h": "kernel"}
    prefixes = ("", "op_common/", "op_host/", "op_common/op_host/")
    return {
        **{
            name: render("graph_enums", spelling=variant, types=list(DataType), formats=formats)
            for name, variant in variants.items()
        },
        "ascendsim/log_invalid.h": _render_invalid_argument_macros(),
        **{name: f"#include <{header}>\n" for header, names in _ALIASES_BY_HEADER.items() for name in names.split()},
        **{
            prefix + name: f"#include <{header}>\n"
            for header, names in _COMMON_ALIASES_BY_HEADER.items()
            for name in names.split()
            for prefix in prefixes
        },
        "util/op_const_def.h": _render_constant_aliases(),
        "platform/soc_spec.h": _render_architecture_enum(),
        **{f"version/{name}_version.h": _render_version_header(name) for name in _VERSIONED_COMPONENTS},
    }
