// Abs and Neg have the names of built-in operators, but different results.
#include "log/log.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tiling(gert::TilingContext* context)
{
    const int64_t count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    OP_CHECK_IF(count > 6, OP_LOGE(context, "%ld elements are too many", count), return ge::GRAPH_FAILED);
    context->SetBlockDim(1);
    return context->GetRawTilingData()->Append(std::array{float(count), *context->GetAttrs()->GetFloat(0)});
}

struct Abs : ops::OpDef {  // y = x + extra
    explicit Abs(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").Follow("x");
        Attr("extra").Float();
        AICore().SetTiling(Tiling).AddConfig("ascend910b");
    }
};
struct Neg : Abs { using Abs::Abs; };
struct Shift : ops::OpDef {  // y = amount + extra
    explicit Shift(const char* name) : OpDef(name)
    {
        Input("amount").DataType({ge::DT_FLOAT}).Scalar().To(ge::DT_FLOAT);
        Output("y").DataType({ge::DT_FLOAT});
        Attr("extra").Float();
        AICore().SetTiling(Tiling).AddConfig("ascend910b");
    }
};
OP_ADD(Shift);
OP_ADD(Abs);
OP_ADD(Neg);
