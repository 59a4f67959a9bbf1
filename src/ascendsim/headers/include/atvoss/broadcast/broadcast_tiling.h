// Tiling that serves several chips holds this type for the Ascend 950. Its algorithms come with an opbase checkout.
#pragma once
#include "atvoss/elewise/elewise_tiling.h"

namespace Ops::Base {

struct BroadcastCompileInfo {
    bool isAscendC = false;
    uint64_t coreNum = 0, ubSize = 0;
};

}  // namespace Ops::Base
