// Tiling that serves several chips holds these types for the Ascend 950. Its algorithms come with an opbase checkout.
#pragma once
#include "atvoss/elewise/elewise_tiling.h"
#include "atvoss/reduce/reduce_tiling_data.h"

namespace Ops::Base {

struct ReduceOpCompileInfo {
    uint64_t vectorCoreNum = 0, ubSize = 0, cacheLineSize = 0, ubBlockSize = 0, vRegSize = 0;
};
struct ReduceTilingKey {
    uint32_t patternID = 0, loopARCount = 0, loopInnerARCount = 0;
    bool isContiguous = true, batchInvariant = false;
};
struct ReduceOpInputParam;

}  // namespace Ops::Base
