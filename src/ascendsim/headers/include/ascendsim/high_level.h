// The high-level vector API. Its calls are implemented in Python, with basic instructions.
#pragma once
#include "ascendsim/high_level_calls.h"
#include "ascendsim/high_level_methods.h"

namespace AscendC {

// On this architecture Sort takes the scores unchanged, so `concat` is `src`.
template <class T>
ASCENDSIM_INLINE void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t)
{
    concat = src;
}

// In elements of T: each score and its index take 8 bytes.
template <class T> constexpr uint32_t GetSortLen(uint32_t elemCount) { return elemCount * (8 / sizeof(T)); }
template <class T> constexpr uint32_t GetSortOffset(uint32_t elemOffset) { return GetSortLen<T>(elemOffset); }

// The simulated SoftMax tiles its own work, so its tiling only carries the shape.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t, uint32_t, bool = false,
                                                 bool = false, bool = false, bool = false)
{
    return {shape.srcM, shape.srcK, shape.srcM * shape.srcK};
}

}  // namespace AscendC
