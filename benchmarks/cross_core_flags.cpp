// A mixed kernel with minimal work between cross-core flags, to measure the cost of the flags.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint16_t READY = 0;
constexpr uint16_t CONSUMED = 1;

__global__ __mix__(1, 2) void exchange_tiles(__gm__ float* tiles, int rounds)
{
    GlobalTensor<float> shared;
    shared.SetGlobalBuffer(tiles);
    if ASCEND_IS_AIC {
        LocalTensor<float> tile(TPosition::A1, 0, 256);
        Fill(tile, InitConstValueParams<float>(1, 32, 0, 1.0f));
        PipeBarrier<PIPE_ALL>();
        for (int round = 0; round < rounds; ++round) {
            DataCopy(shared[GetBlockIdx() * 256], tile, 256);
            CrossCoreSetFlag<2, PIPE_MTE3>(READY);
            CrossCoreWaitFlag(CONSUMED);
        }
    } else {
        LocalTensor<float> part(TPosition::VECIN, 0, 128);
        for (int round = 0; round < rounds; ++round) {
            CrossCoreWaitFlag(READY);
            DataCopy(part, shared[GetBlockIdx() * 128], 128);
            CrossCoreSetFlag<2, PIPE_MTE2>(CONSUMED);
        }
    }
}
