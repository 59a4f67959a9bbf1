#include "register/op_def_registry.h"

struct Cast : ops::OpDef {
    explicit Cast(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("dst_type").Int();
        AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* context) { return context->SetBlockDim(1); });
    }
};
OP_ADD(Cast);
