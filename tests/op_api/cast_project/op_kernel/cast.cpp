// Converts six elements and multiplies them by 10, which distinguishes it from the built-in Cast.
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void cast(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    AscendC::GlobalTensor<int32_t> source;
    AscendC::GlobalTensor<float> target;
    source.SetGlobalBuffer((__gm__ int32_t*)x);
    target.SetGlobalBuffer((__gm__ float*)y);
    for (int i = 0; i < 6; ++i) target.SetValue(i, 10 * source.GetValue(i));
}
