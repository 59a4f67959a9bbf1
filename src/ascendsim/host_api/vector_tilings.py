"""The tiling functions of the high-level vector API.

The implementations in `asc.adv` partition their own work, so a tiling carries only the shape.
"""

import math
from collections.abc import Callable
from typing import Any

from ascendsim.host_api.exported_functions import ExportTable, HostApiError
from ascendsim.host_api.parameter_lists import (
    BASIC_BLOCK,
    REUSE_SOURCE,
    SHAPE,
    SHAPE_AND_SIZE,
    SHAPE_AND_TWO_SIZES,
    TOP_K_SHAPE,
    TWO_SHAPES,
)
from ascendsim.host_api.scratch_sizes import Shape, flatten_to_matrix, round_to_blocks
from ascendsim.isa.records import DATA_BLOCK_BYTES, REPEAT_BYTES
from ascendsim.isa.tilings import TRANSPOSE_TILING_MAGIC

EXPORTS = ExportTable("AscendC")
_SCRATCH_SIZE = "uint32_t room"
_STRUCT_NAMESPACES = ("optiling::", "AscendC::tiling::")  # for host code and for kernels


def _export_for_both_structs(*prototypes: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Export a function under each of `prototypes`, with `@` replaced by each namespace of the tiling structs."""
    overloads = (prototype.replace("@", namespace) for prototype in prototypes for namespace in _STRUCT_NAMESPACES)
    return EXPORTS.export_as(*overloads)


def _set_existing_members(tiling: Any, **members: float) -> None:
    """Set those of `members` that the struct `tiling` has."""
    for name, value in members.items():
        if hasattr(tiling, name):
            setattr(tiling, name, value)


_SOFTMAX_OUTPUT = f"{_SCRATCH_SIZE}, @SoftMaxTiling& tiling"


@_export_for_both_structs(
    f"void SoftMaxTilingFunc({SHAPE_AND_SIZE}, {_SOFTMAX_OUTPUT})",
    f"void LogSoftMaxTilingFunc({SHAPE_AND_SIZE}, {_SCRATCH_SIZE}, @LogSoftMaxTiling& tiling)",
    f"void SoftMaxFlashTilingFunc({SHAPE_AND_SIZE}, {_SOFTMAX_OUTPUT}, bool isUpdate = false)",
    f"""void SoftMaxFlashV2TilingFunc({SHAPE_AND_TWO_SIZES}, {_SOFTMAX_OUTPUT}, bool isUpdate, {BASIC_BLOCK},
        bool isFlashOutputBrc = false)""",
    f"void SoftMaxFlashV3TilingFunc({SHAPE_AND_TWO_SIZES}, {_SOFTMAX_OUTPUT}, bool isUpdate, {BASIC_BLOCK})",
    f"void SoftMaxGradTilingFunc({SHAPE_AND_SIZE}, {_SOFTMAX_OUTPUT}, bool isFront = false)",
)
def _fill_softmax_tiling(shape: Shape, size: int, tiling: Any) -> None:
    row_count, column_count = flatten_to_matrix(shape)
    elements_per_block = DATA_BLOCK_BYTES // max(size, 1)
    widths = {"src": column_count, "split": column_count, "outMax": elements_per_block, "reduce": elements_per_block}
    for prefix, width in widths.items():
        _set_existing_members(
            tiling, **{f"{prefix}M": row_count, f"{prefix}K": width, f"{prefix}Size": row_count * width}
        )
    tiling.rangeM = 1


@_export_for_both_structs("bool IsBasicBlockInSoftMax(@SoftMaxTiling& tiling, uint32_t size = 2)")
def _is_basic_block(tiling: Any, size: int) -> bool:
    return bool(tiling.srcM % 8 == 0 and tiling.srcK % 64 == 0 and REPEAT_BYTES <= tiling.srcK * size < 2048 * size)


@_export_for_both_structs(
    *(
        f"void Get{name}({SHAPE}, {_SCRATCH_SIZE}, uint32_t size, {REUSE_SOURCE}, "
        f"@{name.partition('ND')[0]}Tiling& tiling)"
        for name in (
            "LayerNormNDTilingInfo",
            "LayerNormNDTillingInfo",
            "LayerNormGradNDTilingInfo",
            "LayerNormGradBetaNDTilingInfo",
        )
    ),
    f"""bool GetRmsNormTilingInfo({TWO_SHAPES}, {_SCRATCH_SIZE}, uint32_t size, @RmsNormTiling& tiling,
        {BASIC_BLOCK})""",
    f"""bool GetDeepNormTilingInfo({TWO_SHAPES}, {_SCRATCH_SIZE}, uint32_t size, {REUSE_SOURCE},
        bool isBasicBlock, @DeepNormTiling& tiling)""",
)
def _fill_normalization_tiling(shape: Shape, tiling: Any, original: Shape | None = None) -> bool:
    """The row length without padding is the last dimension of `original`, or else of `shape` (after [B, S, H])."""
    if len(shape) < 3:
        raise HostApiError(f"requires the shape [B, S, H], got {shape}")
    batch, sequence, width = shape[:3]
    column_count = (original or shape)[-1]
    _set_existing_members(tiling, reciprocalOfHLength=1 / max(column_count, 1), inputXSize=batch * sequence * width)
    _set_existing_members(tiling, bLength=batch, sLength=sequence, hLength=width, originalHLength=column_count)
    return True


@_export_for_both_structs(
    f"""void GetLayerNormNDTilingInfo({SHAPE}, {_SCRATCH_SIZE}, uint32_t size, {REUSE_SOURCE}, bool isComputeRstd,
        @LayerNormSeparateTiling& tiling)"""
)
def _fill_layer_norm_separate_tiling(shape: Shape, tiling: Any) -> None:
    tiling.aLength, tiling.rLength = flatten_to_matrix(shape)


@_export_for_both_structs(
    f"""void GetGroupNormNDTilingInfo({SHAPE}, {_SCRATCH_SIZE}, uint32_t size, {REUSE_SOURCE}, uint32_t groups,
        @GroupNormTiling& tiling)"""
)
def _fill_group_norm_tiling(shape: Shape, size: int, groups: int, tiling: Any) -> None:
    if len(shape) != 4 or not groups or not size:
        raise HostApiError(f"requires the shape [N, C, H, W] and a nonzero group count, got {shape} and {groups}")
    area = shape[2] * shape[3]
    depth = shape[1] // groups
    width = round_to_blocks(area * size) // size
    _set_existing_members(
        tiling, n=shape[0], c=shape[1], hw=area, g=groups, d=depth, hwAlignSize=width, dhwAlignSize=depth * width
    )


@_export_for_both_structs(
    f"""bool GetBatchNormNDTilingInfo({TWO_SHAPES}, {_SCRATCH_SIZE}, uint32_t size, {REUSE_SOURCE},
        @BatchNormTiling& tiling, {BASIC_BLOCK})"""
)
def _fill_batch_norm_tiling(shape: Shape, original: Shape, tiling: Any) -> bool:
    _set_existing_members(tiling, originalBLength=math.prod(original[:1]), meanVarSize=math.prod(shape[1:]))
    return True


@_export_for_both_structs(
    f"void PadTilingFunc({TWO_SHAPES}, {_SCRATCH_SIZE}, uint32_t size, @PadTiling& tiling)",
    f"void UnPadTilingFunc({SHAPE}, {_SCRATCH_SIZE}, uint32_t size, @UnPadTiling& tiling)",
)
def _fill_pad_tiling(shape: Shape, tiling: Any, original: Shape | None = None) -> None:
    row_count, width = flatten_to_matrix(shape)
    _set_existing_members(tiling, srcHeight=row_count, srcWidth=width, srcOriWidth=(original or shape)[-1])


@_export_for_both_structs(
    *(
        f"void Get{name}TilingInfo({SHAPE}, {_SCRATCH_SIZE}, uint32_t size, "
        f"{type_parameter}@ConfusionTransposeTiling& tiling)"
        for name, type_parameter in (
            ("Transpose", "uint32_t kind, "),
            ("ConfusionTranspose", "uint32_t kind, "),
            ("ConfusionTransposeOnly", ""),
        )
    )
)
def _fill_transpose_tiling(shape: Shape, tiling: Any) -> None:
    _set_existing_members(
        tiling, **{f"param{axis}": size for axis, size in enumerate(shape[:4])}, param4=TRANSPOSE_TILING_MAGIC
    )


@_export_for_both_structs(
    f"""bool TopKTilingFunc({TOP_K_SHAPE}, int32_t k, uint32_t size, bool isInitIndex, TopKMode mode, bool isLargest,
        @TopkTiling& tiling)"""
)
def _fill_top_k_tiling(inner: int, outer: int, tiling: Any) -> bool:
    _set_existing_members(tiling, allDataSize=inner * outer, sortRepeat=inner // DATA_BLOCK_BYTES)
    return True
