"""The high-level normalization APIs."""

from ascendsim.isa.composite import (
    SCRATCH,
    UNSUPPORTED_KEYWORD,
    define_api,
    derived_param,
    external_struct_param,
    make_scratch_overloads,
)
from ascendsim.isa.definitions import (
    Param,
    T,
    U,
    int_param,
    local_param,
    same_types,
    scalar_param,
    type_pairs,
)
from ascendsim.isa.dtypes import F16, F32
from ascendsim.isa.high_level.common import (
    BASIC_BLOCK_TEMPLATE,
    DST,
    FLOAT_TYPES,
    REUSE_TEMPLATE,
    SRC,
    derive_from_struct,
    ignored_flags,
    make_tensor_params,
)


def _make_tiling_params(type: str) -> tuple[Param, ...]:
    return derive_from_struct(type, "tiling", shape=("$.bLength * $.sLength", "$.hLength", "$.originalHLength"))


def _make_norm_params(type: str) -> tuple[Param, ...]:
    shape = ("$.aLength", "$.rLengthWithPadding", "$.rLength")
    return derive_from_struct(type, "para", shape=shape, no_gamma="config.isNoGamma", no_beta="config.isNoBeta")


_EPSILON = scalar_param("epsilon", field="epsilon")
_NORM_OPERANDS = (
    DST,
    *make_tensor_params("means variances"),
    SRC,
    *make_tensor_params("gamma beta"),
    SCRATCH,
    _EPSILON,
)
_FLOAT_EPSILON = scalar_param("epsilon", "float", "epsilon")
_WELFORD_FINALIZE_PARAMS = external_struct_param(
    "para",
    "WelfordFinalizePara",
    int_param("abLength", "length"),
    int_param("rnLength", "rounds"),
    int_param("headCount", "head_count"),
    int_param("headCountLength", "head_length"),
    int_param("tailCount", "tail_count"),
    int_param("tailCountLength", "tail_length"),
    scalar_param("abRec", "float", "length_reciprocal"),
    scalar_param("rRec", "float", "reciprocal"),
)

INSTRUCTIONS = [
    define_api(
        "RmsNorm",
        "normalization.rms_norm",
        FLOAT_TYPES,
        make_scratch_overloads(
            (T, *ignored_flags("isBasicBlock")),
            DST,
            SRC,
            local_param("gamma"),
            SCRATCH,
            _EPSILON,
            *_make_tiling_params("RmsNormTiling"),
        ),
    ),
    define_api(
        "LayerNorm",
        "normalization.layer_norm",
        FLOAT_TYPES,
        make_scratch_overloads(REUSE_TEMPLATE, *_NORM_OPERANDS, *_make_tiling_params("LayerNormTiling")),
        make_scratch_overloads(
            (U, *REUSE_TEMPLATE, *derive_from_struct("LayerNormConfig", "config", "LNCFG_NORM")),
            DST,
            *make_tensor_params("means rstds", "float"),
            SRC,
            *make_tensor_params("gamma beta", "U"),
            _FLOAT_EPSILON,
            SCRATCH,
            *_make_norm_params("LayerNormPara"),
            *derive_from_struct("LayerNormSeparateTiling", "tiling"),
            derived_param("config.isOnlyOutput || !config.isOutputRstd", UNSUPPORTED_KEYWORD),
        ),
    ),
    define_api(
        "GroupNorm",
        "normalization.group_norm",
        FLOAT_TYPES,
        make_scratch_overloads(
            REUSE_TEMPLATE,
            *_NORM_OPERANDS,
            *derive_from_struct(
                "GroupNormTiling", "tiling", shape=("$.n * $.c", "$.hwAlignSize", "$.hw"), channels="$.c"
            ),
            derived_param("tiling.g", "groups"),
        ),
    ),
    define_api(
        "BatchNorm",
        "normalization.batch_norm",
        FLOAT_TYPES,
        make_scratch_overloads(
            BASIC_BLOCK_TEMPLATE,
            *_NORM_OPERANDS,
            *derive_from_struct("BatchNormTiling", "tiling", rows="$.originalBLength", width="$.meanVarSize"),
        ),
    ),
    define_api(
        "DeepNorm",
        "normalization.layer_norm",
        FLOAT_TYPES,
        make_scratch_overloads(
            BASIC_BLOCK_TEMPLATE,
            DST,
            *make_tensor_params("means variances"),
            SRC,
            *make_tensor_params("residual beta gamma"),
            SCRATCH,
            scalar_param("alpha", field="alpha"),
            _EPSILON,
            *_make_tiling_params("DeepNormTiling"),
        ),
    ),
    define_api(
        "Normalize",
        "normalization.normalize",
        FLOAT_TYPES,
        make_scratch_overloads(
            (U, *REUSE_TEMPLATE, *derive_from_struct("NormalizeConfig", "config", "NLCFG_NORM")),
            DST,
            *make_tensor_params("rstds means variances", "float"),
            SRC,
            *make_tensor_params("gamma beta", "U"),
            SCRATCH,
            _FLOAT_EPSILON,
            *_make_norm_params("NormalizePara"),
            derived_param("config.isOnlyOutput", UNSUPPORTED_KEYWORD),
        ),
    ),
    define_api(
        "LayerNormGrad",
        "normalization.layer_norm_grad",
        FLOAT_TYPES,
        make_scratch_overloads(
            REUSE_TEMPLATE,
            DST,
            *make_tensor_params("normalised grad"),
            SRC,
            *make_tensor_params("variances means gamma"),
            SCRATCH,
            _EPSILON,
            *_make_tiling_params("LayerNormGradTiling"),
            *derive_from_struct("LayerNormGradShapeInfo", "info", "{}", unmodeled="$.dataFormat"),
        ),
    ),
    define_api(
        "LayerNormGradBeta",
        "normalization.layer_norm_grad_beta",
        FLOAT_TYPES,
        make_scratch_overloads(
            REUSE_TEMPLATE,
            DST,
            *make_tensor_params("d_beta normalised"),
            SRC,
            SCRATCH,
            *_make_tiling_params("LayerNormGradBetaTiling"),
        ),
    ),
    define_api(
        "WelfordUpdate",
        "normalization.welford_update",
        type_pairs((F32, F16), (F32, F32)),
        make_scratch_overloads(
            (T, U, *REUSE_TEMPLATE[1:], *derive_from_struct("WelfordUpdateConfig", "config", "WFUPDATE_DEFAULT_CFG")),
            *make_tensor_params("dst squares in_means in_squares", "U"),
            SRC,
            SCRATCH,
            external_struct_param(
                "para",
                "WelfordUpdateParam",
                int_param("abLength", "length"),
                int_param("abComputeLength", "count"),
                scalar_param("nRec", "float", "reciprocal"),
            ),
            derived_param("config.isInplace", "keeps_rest"),
        ),
    ),
    define_api(
        "WelfordFinalize",
        "normalization.welford_finalize",
        same_types(F32),
        *(
            make_scratch_overloads(
                REUSE_TEMPLATE[1:],
                *make_tensor_params("dst variance src in_squares", "float"),
                *counts,
                SCRATCH,
                _WELFORD_FINALIZE_PARAMS,
            )
            for counts in ((), make_tensor_params("counts", "int32_t"))
        ),
    ),
]
