#include <cmath>

#include "../../../op_kernel/gated_swish_tiling_data.h"
#include "gtest/gtest.h"
#include "tikicpulib.h"

extern "C" __global__ __aicore__ void gated_swish(GM_ADDR x, GM_ADDR gate, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling);

template <typename T>
static T* Allocate(size_t count) { return static_cast<T*>(AscendC::GmAlloc(count * sizeof(T))); }

// A tiling that the host code would not choose: several tiles on each core, and a tail on the last.
TEST(GatedSwish, SmallTiles)
{
    constexpr size_t count = 1001;
    float *x = Allocate<float>(count), *gate = Allocate<float>(count), *y = Allocate<float>(count);
    auto* tiling = Allocate<GatedSwishTilingData>(1);
    *tiling = {count, 512, 64, 1.0f};
    for (size_t i = 0; i < count; ++i) {
        x[i] = 4 * std::sin(i);
        gate[i] = std::cos(i);
    }

    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_RUN_KF(gated_swish, 2, (GM_ADDR)x, (GM_ADDR)gate, (GM_ADDR)y, nullptr, (GM_ADDR)tiling);

    for (size_t i = 0; i < count; ++i) {
        ASSERT_NEAR(y[i], x[i] / (1 + std::exp(-x[i])) * gate[i], 1e-5) << "at " << i;
    }
    for (void* memory : std::initializer_list<void*>{x, gate, y, tiling}) {
        AscendC::GmFree(memory);
    }
}
