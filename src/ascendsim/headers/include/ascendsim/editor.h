// Only for editors, which parse Ascend C as CUDA so that <<<>>> is accepted. Builds never include it.
#pragma once
#include <new>  // the compiler has declared its functions already, for one side each
#define __device__  // for the compiler's wrappers of <algorithm> and <complex>

#pragma clang force_cuda_host_device begin
#include "ascendsim/kernel_printf.h"
#undef __global__
#define __global__ __attribute__((global))

int cudaConfigureCall(int64_t blocks, const void* l2 = nullptr, void* stream = nullptr);
int __cudaPushCallConfiguration(int64_t blocks, const void* l2 = nullptr, void* stream = nullptr);
