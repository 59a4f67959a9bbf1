#include "kernel_operator.h"

extern "C" __global__ __aicore__ void absolute(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    AscendC::GlobalTensor<float> source, target;
    source.SetGlobalBuffer((__gm__ float*)x);
    target.SetGlobalBuffer((__gm__ float*)y);
    const __gm__ float* data = (__gm__ float*)tiling;
    for (int i = 0; i < data[0]; ++i) target.SetValue(i, source.GetValue(i) + data[1]);
}
