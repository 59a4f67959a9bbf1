// CANN's CPU debug interface: the host accesses global memory directly, and calls a kernel as a function.
#pragma once
#include <unistd.h>

#include <cstring>
#include <iostream>
#include <string>

#include "ascendsim/enums.h"
#include "ascendsim/tiling_data.h"
#include "securec.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE };

namespace AscendC {

using ::KernelMode;
ASCENDSIM_INLINE void* GmAlloc(size_t size) { return (void*)::ascendsim::call_host_from("GmAlloc", ASCENDSIM_CALLER, int64_t(size)); }
ASCENDSIM_INLINE void GmFree(void* pointer) { ::ascendsim::call_host_from("GmFree", ASCENDSIM_CALLER, int64_t(pointer)); }
ASCENDSIM_INLINE void SetKernelMode(KernelMode mode) { ::ascendsim::call_host_from("SetKernelMode", ASCENDSIM_CALLER, int64_t(mode)); }

}  // namespace AscendC

// The simulator stores the key, so that the builds for vector and cube cores share it.
inline uint64_t& g_tilingKey = *(uint64_t*)::ascendsim::call_host_from("TilingKeyAddress", nullptr);
#undef TILING_KEY_VAR
#undef TILING_KEY_IS
#define TILING_KEY_VAR g_tilingKey
#define TILING_KEY_IS(key) (g_tilingKey == (key))
#define ICPU_SET_TILING_KEY(key) (g_tilingKey = (key))

#define ICPU_RUN_KF(kernel, blocks, ...)                                                                     \
    do {                                                                                                     \
        ::ascendsim::captured.name = nullptr;                                                                \
        kernel(__VA_ARGS__);                                                                                 \
        ::ascendsim::call_host_from("ICPU_RUN_KF", ASCENDSIM_CALLER, int64_t(&::ascendsim::captured), int64_t(blocks)); \
    } while (false)
