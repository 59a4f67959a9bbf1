// Adds a definition's configuration to every SoC of one architecture.
#pragma once
#include "register/op_def_registry.h"
#include "util/op_const_def.h"

namespace opbase {

struct ArchConfigHelper {
    static void AddConfigByArch(ops::OpAICoreDef& aicore, NpuArch arch, const ops::OpAICoreConfig& aicoreConfig = {})
    {
        aicore.LogCall("AddConfigByArch", arch, aicoreConfig.call_log.c_str());
    }
};

}  // namespace opbase
