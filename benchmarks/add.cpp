// z = x + y in tiles of any size, through three double-buffered queues: 16 calls per tile.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __vector__ void add(
    __gm__ float* x, __gm__ float* y, __gm__ float* z, uint64_t total, uint32_t tile)
{
    GlobalTensor<float> xGm, yGm, zGm;
    xGm.SetGlobalBuffer(x);
    yGm.SetGlobalBuffer(y);
    zGm.SetGlobalBuffer(z);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> left, right;
    TQue<TPosition::VECOUT, 1> sums;
    pipe.InitBuffer(left, 2, tile * sizeof(float));
    pipe.InitBuffer(right, 2, tile * sizeof(float));
    pipe.InitBuffer(sums, 2, tile * sizeof(float));

    const uint64_t coreLength = total / GetBlockNum();
    const uint64_t start = GetBlockIdx() * coreLength;
    for (uint64_t offset = start; offset < start + coreLength; offset += tile) {
        LocalTensor<float> a = left.AllocTensor<float>();
        LocalTensor<float> b = right.AllocTensor<float>();
        DataCopy(a, xGm[offset], tile);
        DataCopy(b, yGm[offset], tile);
        left.EnQue(a);
        right.EnQue(b);
        a = left.DeQue<float>();
        b = right.DeQue<float>();
        LocalTensor<float> sum = sums.AllocTensor<float>();
        Add(sum, a, b, tile);
        sums.EnQue(sum);
        left.FreeTensor(a);
        right.FreeTensor(b);
        sum = sums.DeQue<float>();
        DataCopy(zGm[offset], sum, tile);
        sums.FreeTensor(sum);
    }
}

extern "C" __global__ __vector__ void barriers(uint32_t count)
{
    for (uint32_t i = 0; i < count; ++i) SyncAll();
}
