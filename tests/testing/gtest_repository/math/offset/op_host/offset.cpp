// y = x + step
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(OffsetData)
TILING_DATA_FIELD_DEF(uint32_t, count);
TILING_DATA_FIELD_DEF(float, step);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Offset, OffsetData)
}

struct Offset : ops::OpDef {
    explicit Offset(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").Follow("x");
        Attr("step").Float();
        AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* context) {
            optiling::OffsetData data;
            data.set_count(context->GetInputShape(0)->GetStorageShape().GetShapeSize());
            data.set_step(*context->GetAttrs()->GetFloat(0));
            data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
            context->GetRawTilingData()->SetDataSize(data.GetDataSize());
            context->SetTilingKey(1);
            return context->SetBlockDim(1);
        });
    }
};
OP_ADD(Offset);
