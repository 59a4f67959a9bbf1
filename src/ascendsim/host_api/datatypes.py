"""The graph engine's element types and formats."""

import functools
from enum import IntEnum
from typing import Any

import ml_dtypes
import numpy as np

from ascendsim.chips.dtypes import BY_GRAPH_CODE, BY_NAME
from ascendsim.support.errors import ArgumentError


class DataType(IntEnum):
    """ge::DataType. The members with a literal value are not element types."""

    FLOAT = BY_NAME["float32"].graph_code
    FLOAT16 = BY_NAME["float16"].graph_code
    INT8 = BY_NAME["int8"].graph_code
    INT32 = BY_NAME["int32"].graph_code
    UINT8 = BY_NAME["uint8"].graph_code
    INT16 = BY_NAME["int16"].graph_code
    UINT16 = BY_NAME["uint16"].graph_code
    UINT32 = BY_NAME["uint32"].graph_code
    INT64 = BY_NAME["int64"].graph_code
    UINT64 = BY_NAME["uint64"].graph_code
    DOUBLE = BY_NAME["float64"].graph_code
    BOOL = BY_NAME["bool"].graph_code
    STRING = 13
    DUAL_SUB_INT8 = BY_NAME["dual_sub_int8"].graph_code
    DUAL_SUB_UINT8 = BY_NAME["dual_sub_uint8"].graph_code
    COMPLEX64 = BY_NAME["complex64"].graph_code
    COMPLEX128 = BY_NAME["complex128"].graph_code
    QINT8 = BY_NAME["qint8"].graph_code
    QINT16 = BY_NAME["qint16"].graph_code
    QINT32 = BY_NAME["qint32"].graph_code
    QUINT8 = BY_NAME["quint8"].graph_code
    QUINT16 = BY_NAME["quint16"].graph_code
    RESOURCE = 23
    STRING_REF = 24
    DUAL = 25
    VARIANT = 26
    BF16 = BY_NAME["bfloat16"].graph_code
    UNDEFINED = 28
    INT4 = BY_NAME["int4"].graph_code
    UINT1 = BY_NAME["uint1"].graph_code
    INT2 = BY_NAME["int2"].graph_code
    UINT2 = BY_NAME["uint2"].graph_code
    COMPLEX32 = BY_NAME["complex32"].graph_code
    HIFLOAT8 = BY_NAME["hifloat8"].graph_code
    FLOAT8_E5M2 = BY_NAME["float8_e5m2"].graph_code
    FLOAT8_E4M3FN = BY_NAME["float8_e4m3fn"].graph_code
    FLOAT8_E8M0 = BY_NAME["float8_e8m0"].graph_code
    FLOAT6_E3M2 = BY_NAME["float6_e3m2"].graph_code
    FLOAT6_E2M3 = BY_NAME["float6_e2m3"].graph_code
    FLOAT4_E2M1 = BY_NAME["float4_e2m1"].graph_code
    FLOAT4_E1M2 = BY_NAME["float4_e1m2"].graph_code
    HIFLOAT4 = BY_NAME["hifloat4"].graph_code
    HIFLOAT4_SCALE = 43
    MAX = 44

    def __str__(self) -> str:
        """Return NumPy's name for this type."""
        return BY_GRAPH_CODE[self].name if self in BY_GRAPH_CODE else self.name.lower()

    @functools.cached_property
    def bits(self) -> int:
        """The width of an element, or 0 for a member that is not an element type."""
        return BY_GRAPH_CODE[self].bits if self in BY_GRAPH_CODE else 0

    @property
    def is_integer_type(self) -> bool:
        """Whether the elements are integers, including quantized ones."""
        return "INT" in self.name

    @functools.cached_property
    def cxx(self) -> str:
        """The name of the C++ type."""
        return BY_GRAPH_CODE[self].cxx_name if self in BY_GRAPH_CODE else f"{self}_t"

    @functools.cached_property
    def numpy(self) -> np.dtype[Any] | None:
        """The NumPy type, or None if there is none. complex32 is a pair of float16 fields, `real` and `imag`."""
        if self is DataType.COMPLEX32:
            return np.dtype([("real", np.float16), ("imag", np.float16)])
        scalar = getattr(np, f"{self}_" if self is DataType.BOOL else str(self), getattr(ml_dtypes, str(self), None))
        return np.dtype(scalar) if self.bits and scalar else None


_BY_NUMPY = {dtype.numpy: dtype for dtype in DataType if dtype.numpy is not None}


def get_data_type(array: np.ndarray[Any, Any], name: str) -> DataType:
    """Return the element type of `array`, which is the argument `name`."""
    if array.dtype not in _BY_NUMPY:
        raise ArgumentError(f"`{name}` has the type {array.dtype}, which no operator supports")
    return _BY_NUMPY[array.dtype]


# The enumerators of ge::Format, in the order of their values.
_FORMATS = """NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 FRACTAL_DECONV_TRANSPOSE
    FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0
    BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE HASHTABLE_LOOKUP_OUTPUT
    HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC
    FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN NYUV NYUV_A NCL
    FRACTAL_Z_WINO C1HWC0 FRACTAL_NZ_C0_16 FRACTAL_NZ_C0_32 FRACTAL_NZ_C0_2 FRACTAL_NZ_C0_4 FRACTAL_NZ_C0_8 END"""
FORMAT_CODES = {name: code for code, name in enumerate(_FORMATS.split())}
FORMAT_NAMES = list(FORMAT_CODES)
ND = "ND"
NZ = "FRACTAL_NZ"


def is_plain_format(format_name: str) -> bool:
    """Check whether `format_name` only names the axes of an ordinary array."""
    return set(format_name) <= set("NCDHWL")
