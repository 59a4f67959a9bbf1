#pragma once
#include "kernel_operator.h"
using namespace AscendC;

#define KERNEL extern "C" __global__ __aicore__ void

template <class T = float>
__aicore__ inline GlobalTensor<T> BindTensor(__gm__ void* pointer)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)pointer);
    return tensor;
}

__aicore__ inline int64_t ReadTilingWord(GM_ADDR tiling, int index = 0) { return ((__gm__ int64_t*)tiling)[index]; }
