"""High-level math functions and activations."""

from ascendsim.isa.composite import SCRATCH, bind_late, define_api, make_overload, make_scratch_overloads, with_size
from ascendsim.isa.definitions import (
    Instruction,
    Param,
    T,
    U,
    int_param,
    local_param,
    same_types,
    scalar_param,
    type_pairs,
)
from ascendsim.isa.dtypes import ARITHMETIC_DTYPES, BF16, F16, F32, I16, I32, U16
from ascendsim.isa.high_level.common import (
    COUNT,
    DST,
    FLOAT_TYPES,
    REUSE_TEMPLATE,
    SRC,
    derive_from_struct,
    ignored_flags,
    make_count_overloads,
)

UNARY_NAMES = """Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Erf Erfc Floor Frac Lgamma Log2 Round Sign
    Sin Sinh Tan Tanh Trunc""".split()
_SRC0 = local_param("src0Tensor", "src0")
_SRC1 = local_param("src1Tensor", "src1")
_SCALAR = bind_late(scalar_param("scalar", field="scalar"))
_GELU_TEMPLATE = (T, *ignored_flags("highPrecision", "highPerformance"))


def _get_template(name: str) -> tuple[Param, ...]:
    """Return the template parameters of `name`. A config has an effect only on other chips."""
    if name in ("Sin", "Cos", "Power", "Fmod"):
        return (*REUSE_TEMPLATE, *derive_from_struct(f"{name}Config", "config", f"default{name}Config"))
    return REUSE_TEMPLATE


def _define_unary(name: str, body: str) -> Instruction:
    return define_api(name, body, FLOAT_TYPES, make_count_overloads(_get_template(name), DST, SRC, SCRATCH))


_BETA = scalar_param("scalarValue", "float", "scalar_value")
_GELUS = {"Gelu": "gelu", "FasterGelu": "faster_gelu", "FasterGeluV2": "faster_gelu_v2"}

INSTRUCTIONS = [
    *(_define_unary(name, f"math_functions.{name.lower()}") for name in UNARY_NAMES),
    *(
        define_api(
            name,
            f"math_functions.{name.lower()}",
            FLOAT_TYPES,
            make_overload(REUSE_TEMPLATE, DST, SRC, COUNT),
            make_overload(REUSE_TEMPLATE, DST, with_size(SRC)),
        )
        for name in ("Log", "Log10")
    ),
    define_api(
        "Exp",
        "math_functions.exp",
        FLOAT_TYPES,
        make_scratch_overloads(
            (T, int_param("taylorExpandLevel", "taylor_expand_level", (0, 255)), *REUSE_TEMPLATE[1:]),
            DST,
            SRC,
            SCRATCH,
            COUNT,
        ),
    ),
    define_api(
        "Power",
        "math_functions.power",
        same_types(F16, F32, I32),
        *(
            make_count_overloads(_get_template("Power"), DST, base, exponent, SCRATCH)
            for base, exponent in (
                (_SRC0, _SRC1),
                (_SRC0, bind_late(scalar_param("src1Scalar", field="src1"))),
                (bind_late(scalar_param("src0Scalar", field="src0")), _SRC1),
            )
        ),
    ),
    define_api(
        "Fmod",
        "math_functions.fmod",
        FLOAT_TYPES,
        make_count_overloads(_get_template("Fmod"), DST, _SRC0, _SRC1, SCRATCH),
    ),
    define_api(
        "Xor",
        "math_functions.xor",
        same_types(I16, U16),
        make_count_overloads(REUSE_TEMPLATE, DST, _SRC0, _SRC1, SCRATCH),
    ),
    define_api(
        "Axpy",
        "math_functions.axpy",
        type_pairs((F16, F16), (F32, F32), (F32, F16)),
        make_overload(
            (T, U, *REUSE_TEMPLATE[1:]),
            DST,
            local_param("srcTensor", "src", "U"),
            bind_late(scalar_param("scalarValue", "U", "scalar")),
            SCRATCH,
            COUNT,
        ),
    ),
    *(
        define_api(
            f"Clamp{end}",
            f"math_functions.clamp_{end.lower()}",
            FLOAT_TYPES,
            make_overload(
                REUSE_TEMPLATE, DST, SRC, Param(SCRATCH.kind, SCRATCH.name, "", SCRATCH.type), _SCALAR, COUNT
            ),
            make_overload(REUSE_TEMPLATE, DST, SRC, _SCALAR, COUNT),
        )
        for end in ("Max", "Min")
    ),
    define_api(
        "Arange",
        "math_functions.arange",
        same_types(*ARITHMETIC_DTYPES),
        make_overload(
            [T],
            DST,
            bind_late(scalar_param("firstValue", field="first_value")),
            bind_late(scalar_param("diffValue", field="diff_value")),
            COUNT,
        ),
        aliases=("ArithProgression",),
    ),
    _define_unary("Sigmoid", "activation.sigmoid"),
    *(
        define_api(
            name, f"activation.{body}", FLOAT_TYPES, make_scratch_overloads(_GELU_TEMPLATE, DST, SRC, SCRATCH, COUNT)
        )
        for name, body in _GELUS.items()
    ),
    define_api(
        "GeGLU", "activation.geglu", FLOAT_TYPES, make_count_overloads(REUSE_TEMPLATE, DST, _SRC0, _SRC1, SCRATCH)
    ),
    define_api(
        "ReGlu",
        "activation.reglu",
        same_types(F16, BF16, F32),
        make_scratch_overloads(REUSE_TEMPLATE, DST, _SRC0, _SRC1, SCRATCH, COUNT),
    ),
    define_api(
        "SwiGLU",
        "activation.swiglu",
        FLOAT_TYPES,
        make_count_overloads(REUSE_TEMPLATE, DST, _SRC0, _SRC1, _BETA, SCRATCH),
    ),
    define_api("Silu", "activation.silu", FLOAT_TYPES, make_overload(REUSE_TEMPLATE, DST, SRC, COUNT)),
    define_api(
        "Swish",
        "activation.swish",
        FLOAT_TYPES,
        make_overload(REUSE_TEMPLATE, DST, SRC, COUNT, scalar_param("scalarValue", field="scalar_value")),
    ),
]
