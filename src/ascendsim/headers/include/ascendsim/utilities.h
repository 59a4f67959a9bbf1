// Type traits and scalar functions of Ascend C.
#pragma once
#include <math.h>

#include <tuple>

#include "ascendsim/constants.h"
#include "ascendsim/enums.h"

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

// The second parameter is a pack of one, so that a kernel's own min and max templates are more specialized than these.
template <class A, class... B, std::enable_if_t<sizeof...(B) == 1, int> = 0>
constexpr auto min(A a, B... b) { return ((b < a ? b : a), ...); }
template <class A, class... B, std::enable_if_t<sizeof...(B) == 1, int> = 0>
constexpr auto max(A a, B... b) { return ((a < b ? b : a), ...); }

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2, KERNEL_TYPE_AICORE, KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE, KERNEL_TYPE_MIX_VECTOR_CORE,
};

// On this architecture, the float formats of later ones are aliases of a byte.
#define ASCENDSIM_DECLARE_BYTE_ALIAS(name) using name = uint8_t;
ASCENDSIM_FOR_EACH_BYTE_ALIAS_TYPE(ASCENDSIM_DECLARE_BYTE_ALIAS)

namespace AscendC {

using ::fp8_e8m0_t;
using ::bfloat16_t;
using ::half;
using ::int4b_t;

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

template <class A, class B> using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B> using Conditional = std::conditional<condition, A, B>;
template <class T, T value> using IntegralConstant = std::integral_constant<T, value>;
using TrueType = std::true_type;
using FalseType = std::false_type;
template <class T> struct SizeOfBits { static constexpr int value = std::is_same_v<T, int4b_t> ? 4 : 8 * sizeof(T); };
template <class T, class... Types> constexpr bool SupportType() { return (std::is_same_v<T, Types> || ...); }

namespace Std {
using namespace std;
template <class A, class B> constexpr A min(A a, B b) { return b < a ? A(b) : a; }
template <class A, class B> constexpr A max(A a, B b) { return a < b ? A(b) : a; }
}  // namespace Std

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline void GetArchVersion(uint32_t& coreVersion) { coreVersion = __CCE_AICORE__; }
#ifdef ASCENDSIM_PROJECT_KERNEL
inline uint8_t* GetUserWorkspace(uint8_t* workspace);  // in project_kernel.h
#elif defined(ASCENDC_CPU_DEBUG)
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace; }  // unit tests allocate no system part
#else
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace + RESERVED_WORKSPACE; }
#endif

constexpr float ToFloat(const bfloat16_t& value) { return value; }
constexpr bfloat16_t ToBfloat16(const float& value) { return value; }
constexpr float Cast(const bfloat16_t& value) { return value; }
constexpr bfloat16_t Cast(const float& value) { return value; }

inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) { return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value); }
template <int bit> int64_t GetBitCount(uint64_t value) { return __builtin_popcountll(bit ? value : ~value); }
template <int bit> int64_t GetSFFValue(uint64_t value) { return __builtin_ffsll(bit ? value : ~value) - 1; }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
template <int bit> int64_t ScalarGetCountOfValue(uint64_t value) { return GetBitCount<bit>(value); }
template <int bit> int64_t ScalarGetSFFValue(uint64_t value) { return GetSFFValue<bit>(value); }

}  // namespace AscendC

// The compiler's intrinsics for the same operations.
inline int64_t clz(uint64_t value) { return AscendC::CountLeadingZero(value); }
inline int64_t sflbits(int64_t value) { return AscendC::CountBitsCntSameAsSignBit(value); }
inline int64_t bcnt0(uint64_t value) { return AscendC::GetBitCount<0>(value); }
inline int64_t bcnt1(uint64_t value) { return AscendC::GetBitCount<1>(value); }
inline int64_t sff0(uint64_t value) { return AscendC::GetSFFValue<0>(value); }
inline int64_t sff1(uint64_t value) { return AscendC::GetSFFValue<1>(value); }

#ifdef __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
constexpr int32_t g_coreType = AscendC::AIV;
#endif
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)
