"""The one table of element types, from which each front end derives its own. It does not import NumPy."""

from enum import Enum, auto
from typing import NamedTuple


class Category(Enum):
    """How the bits of an element are interpreted."""

    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    COMPLEX = auto()
    QUANTIZED = auto()  # known only to the graph engine


class ElementType(NamedTuple):
    """One element type, and its name or code in each front end."""

    name: str  # in NumPy, ml_dtypes, PyTorch and pyasc, where they have the type
    category: Category
    bits: int
    cxx_name: str  # the type in a kernel
    graph_name: str  # without its prefix: DT_ in ge::DataType, ACL_ in aclDataType
    graph_code: int  # the value in both of those enumerations
    exponent_bits: int | None = None  # None unless the type is a float with fields of fixed width
    mantissa_bits: int | None = None  # without the implicit leading bit
    in_acl: bool = True  # whether aclDataType has the type
    planner_name: str | None = None  # in `ascendsim.plan`; formats of one width can share a name


ELEMENT_TYPES = (
    ElementType("bool", Category.BOOL, 8, "bool", "BOOL", 12),
    ElementType("int2", Category.SIGNED, 2, "int2_t", "INT2", 31, in_acl=False),
    ElementType("int4", Category.SIGNED, 4, "int4b_t", "INT4", 29, planner_name="int4"),
    ElementType("int8", Category.SIGNED, 8, "int8_t", "INT8", 2, planner_name="int8"),
    ElementType("int16", Category.SIGNED, 16, "int16_t", "INT16", 6),
    ElementType("int32", Category.SIGNED, 32, "int32_t", "INT32", 3),
    ElementType("int64", Category.SIGNED, 64, "int64_t", "INT64", 9),
    # CANN's build passes uint1, complex32 and complex64 to a kernel as integers.
    ElementType("uint1", Category.UNSIGNED, 1, "uint8_t", "UINT1", 30),
    ElementType("uint2", Category.UNSIGNED, 2, "uint2_t", "UINT2", 32, in_acl=False),
    ElementType("uint8", Category.UNSIGNED, 8, "uint8_t", "UINT8", 4),
    ElementType("uint16", Category.UNSIGNED, 16, "uint16_t", "UINT16", 7),
    ElementType("uint32", Category.UNSIGNED, 32, "uint32_t", "UINT32", 8),
    ElementType("uint64", Category.UNSIGNED, 64, "uint64_t", "UINT64", 10),
    ElementType("float16", Category.FLOAT, 16, "half", "FLOAT16", 1, 5, 10, planner_name="fp16"),
    ElementType("bfloat16", Category.FLOAT, 16, "bfloat16_t", "BF16", 27, 8, 7, planner_name="bf16"),
    ElementType("float32", Category.FLOAT, 32, "float", "FLOAT", 0, 8, 23, planner_name="fp32"),
    ElementType("float64", Category.FLOAT, 64, "double", "DOUBLE", 11, 11, 52),
    ElementType("hifloat8", Category.FLOAT, 8, "hifloat8_t", "HIFLOAT8", 34),
    ElementType("float8_e5m2", Category.FLOAT, 8, "float8_e5m2_t", "FLOAT8_E5M2", 35, 5, 2, planner_name="fp8"),
    ElementType("float8_e4m3fn", Category.FLOAT, 8, "float8_e4m3fn_t", "FLOAT8_E4M3FN", 36, 4, 3, planner_name="fp8"),
    ElementType("float8_e8m0", Category.FLOAT, 8, "float8_e8m0_t", "FLOAT8_E8M0", 37, 8, 0),
    ElementType("float6_e3m2", Category.FLOAT, 6, "float6_e3m2_t", "FLOAT6_E3M2", 38, 3, 2),
    ElementType("float6_e2m3", Category.FLOAT, 6, "float6_e2m3_t", "FLOAT6_E2M3", 39, 2, 3),
    ElementType("float4_e2m1", Category.FLOAT, 4, "float4_e2m1_t", "FLOAT4_E2M1", 40, 2, 1, planner_name="fp4"),
    ElementType("float4_e1m2", Category.FLOAT, 4, "float4_e1m2_t", "FLOAT4_E1M2", 41, 1, 2, planner_name="fp4"),
    ElementType("hifloat4", Category.FLOAT, 4, "hifloat4_t", "HIFLOAT4", 42, in_acl=False),
    ElementType("complex32", Category.COMPLEX, 32, "int32_t", "COMPLEX32", 33),
    ElementType("complex64", Category.COMPLEX, 64, "int64_t", "COMPLEX64", 16),
    ElementType("complex128", Category.COMPLEX, 128, "complex128_t", "COMPLEX128", 17),
    ElementType("dual_sub_int8", Category.QUANTIZED, 8, "dual_sub_int8_t", "DUAL_SUB_INT8", 14, in_acl=False),
    ElementType("dual_sub_uint8", Category.QUANTIZED, 8, "dual_sub_uint8_t", "DUAL_SUB_UINT8", 15, in_acl=False),
    ElementType("qint8", Category.QUANTIZED, 8, "qint8_t", "QINT8", 18, in_acl=False),
    ElementType("qint16", Category.QUANTIZED, 16, "qint16_t", "QINT16", 19, in_acl=False),
    ElementType("qint32", Category.QUANTIZED, 32, "qint32_t", "QINT32", 20, in_acl=False),
    ElementType("quint8", Category.QUANTIZED, 8, "quint8_t", "QUINT8", 21, in_acl=False),
    ElementType("quint16", Category.QUANTIZED, 16, "quint16_t", "QUINT16", 22, in_acl=False),
)

BY_NAME = {element_type.name: element_type for element_type in ELEMENT_TYPES}
BY_GRAPH_CODE = {element_type.graph_code: element_type for element_type in ELEMENT_TYPES}
