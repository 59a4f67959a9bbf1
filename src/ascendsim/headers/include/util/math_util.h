// Arithmetic for tiling functions.
#pragma once
#include <cmath>
#include <limits>

#include "ascendsim/host_calls.h"
#include "op_kernel/math_util.h"

namespace Ops::Base {

template <class T> bool IsFloatEqual(T a, T b) { return std::abs(a - b) <= std::numeric_limits<T>::epsilon(); }
inline uint32_t MurmurHash(const void* src, uint32_t srcLen, uint32_t seed = 271828) { return ascendsim::call_host("hash_bytes", src, srcLen, seed); }

}  // namespace Ops::Base
