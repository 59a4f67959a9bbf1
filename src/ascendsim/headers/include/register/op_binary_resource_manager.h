// The registry of resources that a static operator library embeds. A project is built from source, so it is empty.
#pragma once
#include "graph/types.h"

namespace nnopbase {

struct OpBinaryResourceManager {
    static OpBinaryResourceManager& GetInstance()
    {
        static OpBinaryResourceManager manager;
        return manager;
    }
    // Fails, as it does for any operator that has no tuning bank in the library.
    ge::graphStatus GetOpRuntimeKB(const ge::AscendString&, std::vector<ge::AscendString>&) const { return ge::GRAPH_PARAM_INVALID; }
};

}  // namespace nnopbase
