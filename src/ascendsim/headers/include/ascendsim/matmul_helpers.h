// Helpers that CANN's Matmul headers expose. A kernel that does not include those headers can reuse the names.
#pragma once
#include "ascendsim/matmul_names.h"

// The compiler's values for the `addrMode` of LoadData.
enum addr_cal_mode_t { inc, dec };

namespace AscendC {

template <class T> constexpr T CeilT(T count, T unit) { return (count + unit - 1) / unit; }
template <class T> constexpr T CeilAlignT(T count, T unit) { return CeilT(count, unit) * unit; }
template <class T> constexpr T Ceil(T count, T unit) { return CeilT(count, unit); }
template <class T> constexpr T CeilAlign(T count, T unit) { return CeilAlignT(count, unit); }
template <class T> constexpr T Align(T count, T unit) { return unit ? CeilAlignT(count, unit) : 0; }
template <class T> constexpr T AlignDown(T count, T unit) { return unit ? count - count % unit : 0; }
// A call with mixed types selects these two overloads, and is truncated to 16 bits on the device too.
constexpr uint16_t CeilDiv(uint16_t count, uint16_t unit) { return CeilT<int>(count, unit); }
constexpr uint16_t CeilAlign(uint16_t count, uint16_t unit) { return CeilAlignT<int>(count, unit); }
template <class T> constexpr int32_t GetC0Size() { return ONE_BLK_SIZE / sizeof(T); }
template <class T> constexpr int32_t AuxGetC0Size() { return 8 * ONE_BLK_SIZE / SizeOfBits<T>::value; }
template <class A, class B> constexpr bool IsSameTypeV = std::is_same_v<A, B>;
template <class Config> constexpr MatmulConfig ToMatmulConfig(const Config& config) { return ascendsim::to_static_tiling(config).cfg; }

}  // namespace AscendC
