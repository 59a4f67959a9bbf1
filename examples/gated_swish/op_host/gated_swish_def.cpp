// y = x * sigmoid(beta * x) * gate, element by element. With beta = 1 it is the activation of a SwiGLU layer.
#include "register/op_def_registry.h"

namespace ops {
class GatedSwish : public OpDef {
public:
    explicit GatedSwish(const char* name) : OpDef(name)
    {
        const std::vector<ge::DataType> types = {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16};
        const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
        this->Input("x").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
        this->Input("gate").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
        this->Output("y").ParamType(REQUIRED).DataType(types).Format(formats);
        this->Attr("beta").AttrType(OPTIONAL).Float(1.0f);
        this->AICore().AddConfig("ascend910b").AddConfig("ascend910_93");
    }
};

OP_ADD(GatedSwish);
} // namespace ops
