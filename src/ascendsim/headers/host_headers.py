"""Generates the headers of host code from the declarations in `acl` and `host_api`."""

from collections import defaultdict

from ascendsim.acl.constants import ENUMS, Status
from ascendsim.acl.declarations import META_HEADER, RUNTIME_HEADER, AclFunction
from ascendsim.acl.dispatcher import list_public_functions
from ascendsim.acl.operators import STATUS_CODES
from ascendsim.headers.template_renderer import render_template
from ascendsim.host_api.export_registry import CALL_PREFIX, EXPORT_TABLE_GETTERS
from ascendsim.isa import tilings

_OPDEV_HEADERS = """aicpu/aicpu_task bfloat16 data_type_utils fast_vector format_utils fp16_t framework_op
    make_op_executor op_def op_dfx platform shape_utils small_vector tensor_view_utils"""
# For each header, the other include paths that forward to it.
_ACLNN_ALIASES = {
    META_HEADER: [
        *("aclnn/aclnn_base.h", "aclnn_util.h", "aclnnop/aclnn_util.h"),
        *("opdev/op_errno.h", "aclnn/opdev/op_errno.h"),
    ],
    "opdev/op_executor.h": [f"{root}opdev/{name}.h" for name in _OPDEV_HEADERS.split() for root in ("", "aclnn/")],
    "aclnn_kernels/contiguous.h": [
        f"aclnn_kernels/{name}.h" for name in ("cast", "reshape", "slice", "transdata", "transpose")
    ],
}


def render_acl_headers() -> dict[str, str]:
    """Return the headers of the ACL runtime and of the aclnn operators, by include path."""
    functions_by_header: defaultdict[str, list[AclFunction]] = defaultdict(list)
    for function in list_public_functions():
        functions_by_header[function.header].append(function)
    runtime_functions = functions_by_header.pop(RUNTIME_HEADER)
    meta_functions = functions_by_header.pop(META_HEADER)
    headers = {
        RUNTIME_HEADER: render_template("acl", Status=Status, enums=ENUMS, functions=runtime_functions),
        META_HEADER: render_template("acl_meta", status_codes=STATUS_CODES, functions=meta_functions),
        **{alias: f"#include <{target}>\n" for target, aliases in _ACLNN_ALIASES.items() for alias in aliases},
    }
    for header, functions in functions_by_header.items():
        headers[f"aclnnop/{header}"] = render_template("acl_operator", functions=functions)
        headers |= dict.fromkeys([header, f"aclnnop/level2/{header}"], f"#include <aclnnop/{header}>\n")
    return headers


def render_host_api_headers() -> dict[str, str]:
    """Return the headers of the tiling structs and of the exported functions, by include path."""
    structs = {name: tilings.get_member_types(name) for name in tilings.STRUCTS}
    headers = {
        "kernel_tiling/kernel_tiling.h": render_template("tilings", structs=structs, for_host=False),
        "ascendsim/host_tilings.h": render_template("tilings", structs=structs, for_host=True),
    }
    for group, get_table in EXPORT_TABLE_GETTERS.items():
        headers[f"ascendsim/tiling_{group}.h"] = render_template(
            "exported_functions", call_prefix=f"{CALL_PREFIX}{group}.", table=get_table()
        )
    return headers
