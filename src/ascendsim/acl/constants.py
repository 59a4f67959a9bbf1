"""The ACL runtime's return codes and enumerations. In C, each name starts with ACL_."""

from enum import IntEnum

from ascendsim.chips.dtypes import ELEMENT_TYPES


class Status(IntEnum):
    """The values of aclError."""

    SUCCESS = 0
    ERROR_NONE = 0
    ERROR_INVALID_PARAM = 100000
    ERROR_UNINITIALIZE = 100001
    ERROR_REPEAT_INITIALIZE = 100002
    ERROR_REPEAT_FINALIZE = 100037
    ERROR_RT_PARAM_INVALID = 107000
    ERROR_RT_INVALID_DEVICEID = 107001
    ERROR_RT_CONTEXT_NULL = 107002
    ERROR_RT_STREAM_CONTEXT = 107003
    ERROR_RT_INVALID_HANDLE = 107017
    ERROR_BAD_ALLOC = 200000
    ERROR_RT_FEATURE_NOT_SUPPORT = 207000
    ERROR_RT_MEMORY_ALLOCATION = 207001
    ERROR_INTERNAL_ERROR = 500000
    ERROR_FAILURE = 500001
    ERROR_RT_FAILURE = 500003
    ERROR_RT_AICORE_TIMEOUT = 507014
    ERROR_RT_AICORE_EXCEPTION = 507015
    ERROR_RT_VECTOR_CORE_TIMEOUT = 507034
    ERROR_RT_VECTOR_CORE_EXCEPTION = 507035
    ERROR_RT_STREAM_SYNC_TIMEOUT = 507046


def _define_enum(name: str, prefix: str, members: str, **unprefixed_members: int) -> type[IntEnum]:
    """Create the enumeration `name`, whose space-separated `members` start with `prefix`.

    As in C, a member is written as NAME=VALUE, or else is one more than the previous member. The first defaults to 0.
    """
    values = {}
    value = -1
    for member in members.split():
        member_name, _, explicit_value = member.partition("=")
        value = int(explicit_value, 0) if explicit_value else value + 1
        values[prefix + member_name] = value
    return IntEnum(name, values | unprefixed_members)  # type: ignore[return-value]


_ELEMENT_TYPES = [element_type for element_type in ELEMENT_TYPES if element_type.in_acl]
_TYPE_CODES = {"DT_UNDEFINED": -1, "STRING": 13} | {item.graph_name: item.graph_code for item in _ELEMENT_TYPES}
DataType = _define_enum("aclDataType", "", "", **dict(sorted(_TYPE_CODES.items(), key=lambda item: item[1])))
# Types narrower than a byte have no size.
DATA_TYPE_BYTES = {DataType(item.graph_code): item.bits // 8 for item in _ELEMENT_TYPES if item.bits >= 8}
DeviceAttribute = _define_enum(
    "aclrtDevAttr",
    "DEV_ATTR_",
    "AICORE_CORE_NUM=101 CUBE_CORE_NUM VECTOR_CORE_NUM=201 UBUF_PER_VECTOR_CORE=204 NPU_ARCH=601",
)
RunMode = _define_enum("aclrtRunMode", "", "DEVICE HOST")

# The enumerations that acl/acl.h defines.
ENUMS = [
    DataType,
    DeviceAttribute,
    RunMode,
    _define_enum(
        "aclFormat",
        "FORMAT_",
        """UNDEFINED=-1 NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1HWC0_C04=12 HWCN=16 NDHWC=27 FRACTAL_NZ=29 NCDHW NDC1HWC0=32
        NC=35 NCL=47 FRACTAL_NZ_C0_16=50 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8""",
        FRACTAL_Z_3D=33,
    ),
    _define_enum(
        "aclrtMemcpyKind",
        "MEMCPY_",
        """HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE DEFAULT HOST_TO_BUF_TO_DEVICE
        INNER_DEVICE_TO_DEVICE INTER_DEVICE_TO_DEVICE""",
    ),
    _define_enum(
        "aclrtMemMallocPolicy",
        "MEM_MALLOC_",
        "HUGE_FIRST HUGE_ONLY NORMAL_ONLY HUGE_FIRST_P2P HUGE_ONLY_P2P NORMAL_ONLY_P2P HUGE1G_ONLY HUGE1G_ONLY_P2P",
        MEM_TYPE_LOW_BAND_WIDTH=0x100,
        MEM_TYPE_HIGH_BAND_WIDTH=0x1000,
        MEM_ACCESS_USER_SPACE_READONLY=0x100000,
    ),
    _define_enum("aclrtLastErrLevel", "", "RT_THREAD_LEVEL"),
    _define_enum("aclmdlRICaptureMode", "MODEL_RI_CAPTURE_MODE_", "GLOBAL THREAD_LOCAL RELAXED"),
    _define_enum("aclrtMemAttr", "", "DDR_MEM HBM_MEM"),
]
