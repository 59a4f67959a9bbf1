"""The high-level quantization APIs."""

from collections.abc import Iterator
from dataclasses import replace

from ascendsim.isa.composite import (
    SCRATCH,
    define_api,
    derived_param,
    make_overload,
    make_scratch_overloads,
    with_size,
)
from ascendsim.isa.definitions import (
    COUNT_RANGE,
    Overload,
    Param,
    ParamKind,
    T,
    U,
    bool_param,
    int_param,
    local_param,
    scalar_param,
    type_pairs,
    type_param,
)
from ascendsim.isa.dtypes import BF16, F16, F32, I4, I8, I32
from ascendsim.isa.high_level.common import (
    COUNT,
    DST,
    REUSE_TEMPLATE,
    SRC,
    derive_from_struct,
    make_count_overloads,
)


def _make_quant_overloads() -> Iterator[Overload]:
    """Yield the overloads of AscendQuant: per tensor, then per channel."""
    constants = ("$.calcCount", "$.offsetCount", "$.scaleCount", "$.workLocalSize")
    config, *members = derive_from_struct("AscendQuantConfig", "config", "ASCEND_QUANT_DEFAULT_CFG", config=constants)
    template = (*REUSE_TEMPLATE, config)
    dst = replace(DST, type="int8_t")
    leading = (dst, SRC, SCRATCH, *members)
    yield from make_count_overloads(
        template, *leading, scalar_param("scale", "float", "scale"), scalar_param("offset", "float", "offset")
    )
    scale = local_param("scale")
    channels = int_param("scaleCount", "channels", COUNT_RANGE)
    for offset, counts in (
        (scalar_param("offset", field="offset"), ()),
        (local_param("offset"), (int_param("offsetCount", ""),)),
    ):
        yield from make_scratch_overloads(template, *leading, scale, offset, channels, *counts, COUNT)
        yield from make_scratch_overloads(template, dst, with_size(SRC), SCRATCH, *members, with_size(scale), offset)


def _make_dequant_overloads() -> Iterator[Overload]:
    """Yield the overloads of AscendDequant, with a scale for each column or one for the tensor."""
    mode = Param(ParamKind.ENUM, "mode", "", "DeQuantMode", "DeQuantMode::DEQUANT_WITH_SINGLE_ROW")
    template = (type_param("dstT"), type_param("scaleT"), mode)
    scales = local_param("deqScale", "scale", "scaleT")
    leading = (replace(DST, type="dstT"), replace(SRC, type="int32_t"))
    params = derive_from_struct("DequantParams", "params", shape=("$.m", "$.n", "$.calCount"))
    folds = derived_param("mode == DeQuantMode::DEQUANT_WITH_SINGLE_ROW", "folds")
    yield from make_scratch_overloads(template, *leading, scales, SCRATCH, *params, folds)
    scalar_scale = (
        scalar_param("deqScale", "scaleT", ""),
        derived_param("::ascendsim::to_bits(float(deqScale))", "scale", "float"),
    )
    yield from make_scratch_overloads(template, *leading, *scalar_scale, SCRATCH, *params, folds)
    one_row = (derived_param("1", "shape.0"), derived_param("srcTensor.GetSize()", "shape.1"))
    yield from make_scratch_overloads(
        template, *leading, scales, SCRATCH, *one_row, int_param("calCount", "shape.2"), folds
    )
    yield from make_scratch_overloads(
        template, *leading, scales, SCRATCH, *one_row, derived_param("deqScale.GetSize()", "shape.2"), folds
    )


def _make_group_params(tensor: str) -> tuple[Param, ...]:
    sizes = (
        f"::ascendsim::or_size($.{tensor}Height, {tensor}, 0)",
        f"::ascendsim::or_size($.{tensor}Width, {tensor}, 1)",
    )
    return derive_from_struct("AntiQuantShapeInfo", "info", "{}", scale_shape=sizes)


def _make_anti_quant_overloads() -> Iterator[Overload]:
    """Yield the overloads of AscendAntiQuant: with and without an offset, each per group and per tensor."""
    template = (U, T, bool_param("isTranspose", "transposed"))
    leading = (DST, with_size(replace(SRC, type="U")))
    scalars = (scalar_param("offset", field="offset"), scalar_param("scale", field="scale"))
    k = int_param("k", "k")
    no_groups = derive_from_struct("AntiQuantShapeInfo", "info", "{}")
    yield from make_scratch_overloads(
        template, *leading, local_param("offset"), local_param("scale"), SCRATCH, k, *_make_group_params("offset")
    )
    yield from make_scratch_overloads(template, *leading, *scalars, SCRATCH, k, *no_groups)
    yield make_overload(template, *leading, local_param("scale"), SCRATCH, k, *_make_group_params("scale"))
    yield make_overload(template, *leading, scalars[1], SCRATCH, k, *no_groups)


INSTRUCTIONS = [
    define_api("AscendQuant", "quantization.quant", type_pairs((I8, F16), (I8, F32)), _make_quant_overloads()),
    define_api(
        "AscendDequant",
        "quantization.dequant",
        type_pairs((F16, I32), (BF16, I32), (F32, I32)),
        _make_dequant_overloads(),
    ),
    define_api(
        "AscendAntiQuant",
        "quantization.anti_quant",
        type_pairs((F16, I8), (F16, I4), (BF16, I8), (BF16, I4)),
        _make_anti_quant_overloads(),
    ),
]
