"""The high-level Matmul API. `asc.adv.matmul` implements its methods, and C++ passes the method's name."""

from enum import IntEnum

from ascendsim.isa.composite import INTERPRETER_HANDLER, define_api, make_overload
from ascendsim.isa.definitions import T, array_param, global_param, int_param, local_param
from ascendsim.isa.enums import export_enum


@export_enum
class CubeFormat(IntEnum):
    """The memory format of a matrix."""

    ND = 0
    NZ = 1
    ZN = 2
    ZZ = 3
    NN = 4
    ND_ALIGN = 5
    SCALAR = 6
    VECTOR = 7
    COLUMN_MAJOR = 8


@export_enum
class LayoutMode(IntEnum):
    """The order of the axes in a batched matmul."""

    NONE = 0
    NORMAL = 1
    BSNGD = 2
    SBNGD = 3
    BNGS1S2 = 4


@export_enum
class BatchMode(IntEnum):
    NONE = 0
    BATCH_LESS_THAN_L1 = 1
    BATCH_LARGE_THAN_L1 = 2
    SINGLE_LARGE_THAN_L1 = 3


@export_enum
class BatchOutMode(IntEnum):
    SINGLE_BATCH = 0
    MULTI_BATCH = 1
    DYNAMIC = 2


@export_enum
class IterateOrder(IntEnum):
    ORDER_M = 0
    ORDER_N = 1
    UNDEF = 2


@export_enum
class ScheduleType(IntEnum):
    INNER_PRODUCT = 0
    OUTER_PRODUCT = 1
    N_BUFFER_33 = 2


@export_enum
class MatmulConfigMode(IntEnum):
    """The template that a MatmulConfig is based on."""

    CONFIG_NORM = 0
    CONFIG_MDL = 1
    CONFIG_SPECIALMDL = 2
    CONFIG_IBSHARE = 3


_METHOD_PARAMS = (
    int_param("object", "handle"),
    array_param("method", "method", "char"),
    array_param("arguments", "arguments", "int64_t"),
    int_param("count", "count"),
)

INSTRUCTIONS = [
    define_api(
        "Matmul",
        "matmul.bridge.call_method",
        None,
        make_overload([], *_METHOD_PARAMS, return_type="int64_t"),
        make_overload([T], *_METHOD_PARAMS, global_param("tensor", "tensor"), return_type="int64_t"),
        make_overload([T], *_METHOD_PARAMS, local_param("tensor", "tensor"), return_type="int64_t"),
        is_method=True,
        handler=INTERPRETER_HANDLER,
    )
]
