// The registry in which a repository's faker finds a tiling function. tiling_context_stub.py calls the real function,
// which is in the library of the project's host code.
#pragma once
#include "exe_graph/runtime/tiling_context.h"

namespace gert {

struct OpImplSpaceRegistryV2 {
    ge::graphStatus (*tiling)(TilingContext*) = [](TilingContext*) {
        return ge::graphStatus(ascendsim::call_host("FakerRunTiling"));
    };

    const OpImplSpaceRegistryV2* GetOpImpl(const char* op_type) const
    {
        return ascendsim::call_host("FakerHasOperator", op_type) ? this : nullptr;
    }
};

struct DefaultOpImplSpaceRegistryV2 {
    static DefaultOpImplSpaceRegistryV2 GetInstance() { return {}; }
    const OpImplSpaceRegistryV2* GetSpaceRegistry() const
    {
        static const OpImplSpaceRegistryV2 registry;
        return &registry;
    }
};

}  // namespace gert
