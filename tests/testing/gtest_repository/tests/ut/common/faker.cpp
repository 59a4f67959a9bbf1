#include "faker.h"

#include "base/registry/op_impl_space_registry_v2.h"
#include "op_tiling_context_builder.h"

std::vector<char> ComputeTilingData(const char* op, int64_t count, float attribute)
{
    gert::Tensor tensor({{count}, {count}}, {ge::FORMAT_ND, ge::FORMAT_ND, {}}, gert::kOnHost, ge::DT_FLOAT, nullptr);
    gert::OpTilingContextBuilder builder;
    auto holder = builder.OpType(op).IONum(1, 1).InputTensors({&tensor}).OutputTensors({&tensor}).AppendAttr(attribute).Build();
    gert::DefaultOpImplSpaceRegistryV2::GetInstance().GetSpaceRegistry()->GetOpImpl(op)->tiling(holder.GetContext());
    gert::TilingData* data = holder.GetContext()->GetRawTilingData();
    return {(char*)data->GetData(), (char*)data->GetData() + data->GetDataSize()};
}
