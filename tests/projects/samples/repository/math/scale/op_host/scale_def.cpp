// y = x * factor + OFFSET, or its absolute value
#include "register/op_def_registry.h"

namespace ops {
struct Scale : OpDef {
    explicit Scale(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND}).AutoContiguous();
        Output("y").ParamType(REQUIRED).Follow("x", FollowType::DTYPE);
        Attr("factor").AttrType(REQUIRED).Float();
        Attr("absolute").AttrType(OPTIONAL).Bool(false);
        AICore().AddConfig("ascend910b");
    }
};
OP_ADD(Scale);
}
