// Assigns one contiguous range of elements to each core, and selects the largest tile that fits in UB.
#include <algorithm>

#include "../op_kernel/gated_swish_tiling_data.h"
#include "log/log.h"
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
constexpr uint64_t CHUNK_ELEMENTS = 256; // elements: whole 512 B lines in every type, so that no two cores write one line

static uint64_t CeilDiv(uint64_t count, uint64_t step) { return (count + step - 1) / step; }

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    OP_CHECK_IF(shape != context->GetInputShape(1)->GetStorageShape(),
                OP_LOGE(context, "x and gate must have the same shape"), return ge::GRAPH_FAILED);

    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ubBytes = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
    const uint64_t itemBytes = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
    const uint64_t bytesPerElement = 3 * BUFFERS * itemBytes + 2 * sizeof(float); // three queues, two scratch tiles

    auto* tiling = context->GetTilingData<GatedSwishTilingData>();
    tiling->total = shape.GetShapeSize();
    const uint64_t chunkCount = std::max<uint64_t>(CeilDiv(tiling->total, CHUNK_ELEMENTS), 1);
    const uint64_t chunksPerCore = CeilDiv(chunkCount, platform.GetCoreNumAiv());
    tiling->perCore = chunksPerCore * CHUNK_ELEMENTS;
    tiling->tile = std::min(ubBytes / bytesPerElement / CHUNK_ELEMENTS, chunksPerCore) * CHUNK_ELEMENTS;
    tiling->beta = *context->GetAttrs()->GetAttrPointer<float>(0);

    context->SetBlockDim(CeilDiv(chunkCount, chunksPerCore));
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(GatedSwish).Tiling(Tiling);
} // namespace optiling
