// The tiling data of elementwise kernels for the Ascend 950, which headers that are shared between chips embed.
#pragma once
#include <cstdint>

namespace Ops::Base {

struct EleBaseTilingData {
    int64_t dim0;
    int32_t coreNum, ubFormer;
    int64_t blockFormer, blockNum, ubLoopOfFormerBlock, ubLoopOfTailBlock, ubTailOfFormerBlock, ubTailOfTailBlock, elemNum;
    uint64_t scheMode;
};
using EleBaseTilingDataV2 = EleBaseTilingData;

}  // namespace Ops::Base
