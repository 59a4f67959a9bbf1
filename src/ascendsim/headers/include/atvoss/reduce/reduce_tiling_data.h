// The tiling data of reduction kernels for the Ascend 950, which headers that are shared between chips embed.
#pragma once
#include <cstdint>

namespace Ops::Base {

struct ReduceOpTilingData {
    uint64_t factorACntPerCore, factorATotalCnt, ubFactorA, factorRCntPerCore, factorRTotalCnt, ubFactorR;
    uint64_t groupR, outSize, basicBlock, resultBlock;
    int32_t coreNum, realCoreNum, useNddma;
    float meanVar;
    uint64_t shape[9] = {};
    int64_t stride[9] = {}, dstStride[9] = {};
    uint64_t sliceNum[9] = {}, sliceShape[9] = {}, sliceStride[9] = {};
};

}  // namespace Ops::Base
