"""The enumerations of Ascend C, under their names there, and the simulator's pipes and special registers."""

from enum import IntEnum

EXPORTED_ENUMS: list[type[IntEnum]] = []


def export_enum[E: type[IntEnum]](enum: E) -> E:
    """Register `enum`, so that the C++ and Python front ends declare it."""
    EXPORTED_ENUMS.append(enum)
    return enum


def define_enum(name: str, members: str) -> type[IntEnum]:
    """Define and export an enumeration whose values the engine does not interpret. Spaces separate `members`."""
    return export_enum(IntEnum(name, members, start=0))  # type: ignore[return-value, type-var]


class Pipe(IntEnum):
    """A core's execution pipes, as in `pipe_t`."""

    S = 0
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    FIX = 6
    ALL = 7


PIPE_COUNT = 8
EVENT_ID_COUNT = 8


def encode_hard_event(source: Pipe, target: Pipe) -> int:
    """Return the value of the `HardEvent` from pipe `source` to pipe `target`."""
    return source * PIPE_COUNT + target


_EVENTS = {f"{a.name}_{b.name}": encode_hard_event(a, b) for a in Pipe for b in Pipe if Pipe.ALL not in (a, b)}
HardEvent: type[IntEnum] = export_enum(IntEnum("HardEvent", _EVENTS | {"MAX": 63}))  # type: ignore[assignment, type-var]


@export_enum
class Hardware(IntEnum):
    """The physical memories."""

    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    FIXBUF = 7
    MAX = 8


@export_enum
class TPosition(IntEnum):
    """The logical positions of tensors. `topology` maps each to its memory."""

    GM = 0
    A1 = 1
    A2 = 2
    B1 = 3
    B2 = 4
    C1 = 5
    C2 = 6
    CO1 = 7
    CO2 = 8
    VECIN = 9
    VECOUT = 10
    VECCALC = 11
    LCM = 11
    SPM = 12
    TSCM = 13
    C2PIPE2GM = 14
    MAX = 15  # also the position of a tensor that has no memory yet


POSITION_COUNT = int(TPosition.MAX) + 1


@export_enum
class RoundMode(IntEnum):
    """The rounding mode of a cast."""

    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


@export_enum
class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


@export_enum
class SELMODE(IntEnum):
    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


@export_enum
class ReduceType(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2


@export_enum
class ReduceOrder(IntEnum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


@export_enum
class MaskMode(IntEnum):
    NORMAL = 0
    COUNTER = 1


@export_enum
class TransposeType(IntEnum):
    """The source and destination formats of a transpose."""

    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_NZ2ND_0213 = 1
    TRANSPOSE_NZ2NZ_0213 = 2
    TRANSPOSE_NZ2NZ_012_WITH_N = 3
    TRANSPOSE_NZ2ND_012_WITH_N = 4
    TRANSPOSE_NZ2ND_012_WITHOUT_N = 5
    TRANSPOSE_NZ2NZ_012_WITHOUT_N = 6
    TRANSPOSE_ND2ND_ONLY = 7
    TRANSPOSE_ND_UB_GM = 8
    TRANSPOSE_GRAD_ND_UB_GM = 9
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12


@export_enum
class CacheLine(IntEnum):
    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


@export_enum
class SaturationMode(IntEnum):
    FLOAT = 0
    CAST = 1


@export_enum
class QuantMode_t(IntEnum):
    """The conversion that Fixpipe applies. A mode with the prefix V has a scale for each column."""

    NoQuant = 0
    F322F16 = 1
    F322BF16 = 2
    DEQF16 = 3
    VDEQF16 = 4
    QF322B8_PRE = 5
    VQF322B8_PRE = 6
    REQ8 = 7
    VREQ8 = 8
    # Modes of later chips, which shared headers refer to. No pair of types accepts them.
    QF322F16_PRE = 9
    VQF322F16_PRE = 10
    QF322BF16_PRE = 11
    VQF322BF16_PRE = 12
    QF322F32_PRE = 13
    VQF322F32_PRE = 14
    QS322BF16_PRE = 15
    VQS322BF16_PRE = 16
    QF322FP8_PRE = 17
    VQF322FP8_PRE = 18
    QF322HIF8_PRE = 19
    VQF322HIF8_PRE = 20
    QF322HIF8_PRE_HYBRID = 21
    VQF322HIF8_PRE_HYBRID = 22


@export_enum
class CO2Layout(IntEnum):
    NZ = 0
    ROW_MAJOR = 1


@export_enum
class HF32TransMode(IntEnum):
    NEAREST_EVEN = 0
    NEAREST_ZERO = 1


BlockMode = define_enum("BlockMode", "BLOCK_MODE_NORMAL BLOCK_MODE_MATRIX BLOCK_MODE_VECTOR BLOCK_MODE_SMALL_CHANNEL")
DeqScale = define_enum("DeqScale", "DEQ_NONE DEQ VDEQ DEQ8 VDEQ8 DEQ16 VDEQ16")
pad_t = define_enum("pad_t", "PAD_NONE")
HF32Mode = define_enum("HF32Mode", "DISABLE ENABLE")
FmatrixMode = define_enum("FmatrixMode", "FMATRIX_LEFT FMATRIX_RIGHT")
DcciDst = define_enum("DcciDst", "CACHELINE_ALL CACHELINE_UB CACHELINE_OUT CACHELINE_ATOMIC")
MemDsbT = define_enum("MemDsbT", "ALL DDR UB SEQ")
PipeMode = define_enum("PipeMode", "SCALAR_MODE MTE3_MODE MAX")
CacheMode = define_enum("CacheMode", "CACHE_MODE_DISABLE CACHE_MODE_NORMAL CACHE_MODE_LAST CACHE_MODE_PERSISTENT")
CacheRwMode = define_enum("CacheRwMode", "READ WRITE RW")
DataFormat = define_enum("DataFormat", "ND NZ NCHW NC1HWC0 NHWC NCDHW NDC1HWC0 FRACTAL_Z_3D")
GatherMaskMode = define_enum("GatherMaskMode", "VERSION_V1 VERSION_V2")


class Register(IntEnum):
    """A core's special registers, which persist between instructions."""

    BLOCK_INDEX = 0
    BLOCK_COUNT = 1
    SUB_BLOCK_INDEX = 2
    SUB_BLOCK_COUNT = 3
    MASK_LOW = 4
    MASK_HIGH = 5
    MASK_MODE = 6
    DEQ_SCALE = 7
    PAD_VALUE = 8
    PAD_VALUE_SET = 9
    ATOMIC = 10  # 0, or 1 + a ReduceType
    REDUCE_SUM = 11
    REDUCE_EXTREMUM = 12  # the result of the last maximum or minimum reduction
    REDUCE_EXTREMUM_INDEX = 13
    MERGE_COUNTS = 14  # four 16-bit counts of the last MrgSort
    SATURATION = 15  # Saturation flags
    WORKSPACE = 16
    SPM = 17
    LOCAL_BASE = 18  # the host address of the core's local memories
    IS_CUBE = 19
    HF32 = 20
    HF32_ROUNDING = 21
    LOAD_PADDING = 22
    LOAD_BOUNDARY = 23
    FIXPIPE_SCALE = 24
    GATHER_MASK_COUNT = 25  # the number of elements that the last GatherMask selected


REGISTER_COUNT = 32


class Saturation(IntEnum):
    """Bit flags that change the default, in which floats overflow to infinity and casts to integers saturate."""

    CLAMP_FLOATS = 1
    WRAP_CASTS = 2
