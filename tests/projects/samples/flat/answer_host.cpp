#include "register/op_def_registry.h"

namespace ops {
struct Answer : OpDef {
    explicit Answer(const char* name) : OpDef(name)
    {
        Output("y").DataType({ge::DT_INT32}).InitValue({ScalarType::INT32, 7});
        AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* context) {
            context->SetNeedAtomic(true);
            return context->SetBlockDim(1);
        });
    }
};
OP_ADD(Answer);
}
