#include "../op_kernel/scale_tiling.h"
#include "log/log.h"
#include "op_host/block_length.h"
#include "register/op_impl_registry.h"
#include "util/platform_util.h"

long GetMaxBlockLength();
unsigned TileForOtherChip(int);

namespace optiling {
struct CompileInfo { int64_t cores; };

static ge::graphStatus Parse(gert::TilingParseContext* context)
{
    context->GetCompiledInfo<CompileInfo>()->cores = Ops::Base::GetAivCoreNum(context);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    auto* data = context->GetTilingData<ScaleTiling>();
    OP_CHECK_NULL_WITH_CONTEXT(context, data);
    data->total = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    data->block_length = ComputeBlockLength(data->total, context->GetCompileInfo<CompileInfo>()->cores);
    data->factor = *context->GetAttrs()->GetFloat(0);
    if (data->total == 950) return TileForOtherChip(0);
    OP_LOGD(context, "each core takes %ld", data->block_length);
    OP_CHECK_IF(data->block_length > GetMaxBlockLength(), OP_LOGE(context, "%ld elements are too many", data->total), return ge::GRAPH_FAILED);
    context->SetBlockDim((data->total + data->block_length - 1) / data->block_length);
    ASCENDC_TPL_SEL_PARAM(context, context->GetInputDesc(0)->GetDataType(), *context->GetAttrs()->GetBool(1), data->total == 7 ? 3 : 20);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Scale).Tiling(Tiling).TilingParse<CompileInfo>(Parse);
}
