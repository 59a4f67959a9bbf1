"""Maps the name of a call from C++ to the exported function that implements it.

The name is `tiling.GROUP.INDEX`, and the functions of a group are declared in ascendsim/tiling_GROUP.h.
"""

from collections.abc import Callable

# A program imports only the groups that it calls.
lazy from ascendsim.host_api import matmul, platform, scratch_sizes, vector_tilings
lazy from ascendsim.host_api.exported_functions import ExportedFunction, ExportTable

CALL_PREFIX = "tiling."
EXPORT_TABLE_GETTERS: dict[str, Callable[[], ExportTable]] = {
    "platform": lambda: platform.EXPORTS,
    "vector": lambda: scratch_sizes.EXPORTS,
    "shapes": lambda: vector_tilings.EXPORTS,
    "matmul": lambda: matmul.EXPORTS,
}


def get_exported_function(call_name: str) -> ExportedFunction:
    group, index = call_name.removeprefix(CALL_PREFIX).split(".")
    return EXPORT_TABLE_GETTERS[group]().functions[int(index)]
