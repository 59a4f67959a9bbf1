"""The high-level SoftMax APIs."""

from collections.abc import Iterator
from dataclasses import replace

from ascendsim.isa.composite import (
    INTERPRETER_HANDLER,
    SCRATCH,
    UNSUPPORTED_KEYWORD,
    define_api,
    derived_param,
    external_struct_param,
    make_overload,
    make_scratch_overloads,
)
from ascendsim.isa.definitions import (
    Overload,
    Param,
    T,
    U,
    bool_param,
    int_param,
    local_param,
    same_types,
    scalar_param,
)
from ascendsim.isa.dtypes import F16
from ascendsim.isa.high_level.common import (
    BASIC_BLOCK_TEMPLATE,
    DST,
    FLOAT_TYPES,
    REUSE_TEMPLATE,
    SRC,
    constant_params,
    derive_from_struct,
    ignored_flags,
    make_tensor_params,
)

_NZ = bool_param("isDataFormatNZ", "nz", False)
_CONFIG = derive_from_struct("SoftmaxConfig", "config", "SOFTMAX_DEFAULT_CFG")
_PACKED = derived_param("config.mode", "packed")
_TILING = derive_from_struct("SoftMaxTiling", "tiling")
_SIZES = ("srcM", "srcK", "oriSrcK")
_NO_MODE = derived_param("config.mode", UNSUPPORTED_KEYWORD)


def _make_shape_params(config: str) -> tuple[Param, ...]:
    sizes = tuple(f"::ascendsim::shape_of($, srcTensor, {config}).{size}" for size in _SIZES)
    return derive_from_struct("SoftMaxShapeInfo", "info", "{}", shape=sizes)


_SHAPE = _make_shape_params("{}")
_CONSTANT_SHAPE = _make_shape_params("config")
_UPDATE = bool_param("isUpdate", "update", False)


def _make_mixed_precision_overloads(template: tuple[Param, ...], *params: Param) -> Iterator[Overload]:
    """Yield the overloads with `params`, and those with the data in half and the sums and maxima in float."""
    yield from make_scratch_overloads(template, *params)
    mixed = []
    for param in params:
        is_statistic = param.field.endswith(("sums", "maxima"))
        mixed.append(replace(param, type="float" if is_statistic else "half") if param.type == "T" else param)
    yield from make_scratch_overloads(template, *mixed)


_STATISTICS = make_tensor_params("sums maxima")
_FLASH = (*_STATISTICS, SRC, *make_tensor_params("exp_max in_sums in_maxima"), SCRATCH, *_TILING)
_FLASH_V2 = (T, _UPDATE, *BASIC_BLOCK_TEMPLATE[1:], _NZ, *_CONFIG)
_GRAD = (DST, local_param("gradTensor", "grad"), SRC, SCRATCH, *_TILING)

INSTRUCTIONS = [
    define_api(
        "SoftMax",
        "softmaxes.softmax",
        FLOAT_TYPES,
        _make_mixed_precision_overloads(
            (*BASIC_BLOCK_TEMPLATE, _NZ, *_CONFIG),
            DST,
            *_STATISTICS,
            SRC,
            SCRATCH,
            *_TILING,
            *_CONSTANT_SHAPE,
            _NO_MODE,
        ),
        make_scratch_overloads((*BASIC_BLOCK_TEMPLATE, *_CONFIG), DST, SRC, SCRATCH, *_TILING, *_CONSTANT_SHAPE),
    ),
    define_api(
        "LogSoftMax",
        "softmaxes.softmax",
        FLOAT_TYPES,
        make_overload(
            (*REUSE_TEMPLATE, _NZ),
            DST,
            *_STATISTICS,
            SRC,
            SCRATCH,
            *derive_from_struct("LogSoftMaxTiling", "tiling"),
            *_SHAPE,
            *constant_params(logarithm=True),
        ),
    ),
    define_api(
        "SimpleSoftMax",
        "softmaxes.simple_softmax",
        FLOAT_TYPES,
        _make_mixed_precision_overloads(
            (*BASIC_BLOCK_TEMPLATE, _NZ, *_CONFIG),
            DST,
            *_STATISTICS,
            SRC,
            SCRATCH,
            *_TILING,
            *_CONSTANT_SHAPE,
            _NO_MODE,
        ),
    ),
    define_api(
        "SoftmaxFlash",
        "softmaxes.softmax_flash_v2",
        FLOAT_TYPES,
        _make_mixed_precision_overloads(
            BASIC_BLOCK_TEMPLATE, DST, *_FLASH, _UPDATE, *_SHAPE, *constant_params(divides=True)
        ),
    ),
    define_api(
        "SoftmaxFlashV2",
        "softmaxes.softmax_flash_v2",
        FLOAT_TYPES,
        _make_mixed_precision_overloads(_FLASH_V2, DST, *_FLASH, *_CONSTANT_SHAPE, _PACKED),
        make_scratch_overloads(_FLASH_V2, DST, local_param("reduce_max"), *_FLASH, *_CONSTANT_SHAPE, _PACKED),
    ),
    define_api(
        "SoftmaxFlashV3",
        "softmaxes.softmax_flash_v3",
        same_types(F16),
        make_scratch_overloads(
            (T, U, _UPDATE, *BASIC_BLOCK_TEMPLATE[1:], *ignored_flags("isDataFormatNZ"), *_CONFIG),
            DST,
            *make_tensor_params("means sums maxima", "U"),
            SRC,
            local_param("exp_max"),
            *make_tensor_params("in_means in_sums in_maxima", "U"),
            SCRATCH,
            *_TILING,
            external_struct_param(
                "params",
                "SoftMaxParams",
                *(int_param(size, f"shape.{index}") for index, size in enumerate(_SIZES)),
                int_param("loopCnt", "loop_count"),
                int_param("splitMeanCnt", "parts"),
                scalar_param("alpha", "float", "alpha"),
            ),
        ),
    ),
    define_api(
        "SoftmaxGrad",
        "softmaxes.softmax_grad",
        FLOAT_TYPES,
        make_scratch_overloads((*REUSE_TEMPLATE, _NZ), *_GRAD, bool_param("isFront", "front", False), *_SHAPE),
    ),
    define_api(
        "SoftmaxGradFront",
        "softmaxes.softmax_grad",
        FLOAT_TYPES,
        make_scratch_overloads((T, *ignored_flags("isBasicBlock"), _NZ), *_GRAD, *_SHAPE, *constant_params(front=True)),
    ),
    define_api(
        "AdjustSoftMaxRes",
        "softmaxes.adjust_softmax_res",
        FLOAT_TYPES,
        make_overload(
            (
                T,
                U,
                bool_param("isDataFormatNZ", UNSUPPORTED_KEYWORD, False),
                int_param("stepSizeMode", "packed", default=0),
            ),
            DST,
            local_param("maxima", type="U"),
            int_param("from", "wanted"),
            scalar_param("to", field="to"),
            *derive_from_struct("SoftMaxShapeInfo", "info", shape=("$.srcM", "$.srcK")),
            return_type="bool",
        ),
        handler=INTERPRETER_HANDLER,
    ),
]
