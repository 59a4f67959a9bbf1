// Aliases and convenience overloads of the instructions in the table.
#pragma once
#include "ascendsim/instructions.h"

namespace AscendC {

template <class T>
ASCENDSIM_INLINE T ReadGmByPassDCache(const T* addr)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(addr);
    return ascendsim::op::ReadGmByPassDCache(tensor, 0);
}

template <class T>
ASCENDSIM_INLINE void WriteGmByPassDCache(T* addr, ascendsim::NonDeduced<T> value)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(addr);
    ascendsim::op::WriteGmByPassDCache(tensor, 0, value);
}

template <class Tensor>
ASCENDSIM_INLINE void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t dumpSize, const ShapeInfo& info = {})
{
    ascendsim::op::DumpTensor(tensor, desc, dumpSize, info.shape, info.shapeDim);
}

template <class Tensor>
ASCENDSIM_INLINE void DumpAccChkPoint(const Tensor& tensor, uint32_t index, uint32_t countOff, uint32_t dumpSize)
{
    DumpTensor(tensor[countOff], index, dumpSize);
}

template <class T>
ASCENDSIM_INLINE void TransDataTo5HD(const LocalTensor<T>* dstList, const LocalTensor<T>* srcList, const TransDataTo5HDParams& params)
{
    ascendsim::Tensor dst[16], src[16];
    for (int i = 0; i < 16; ++i) {
        dst[i] = dstList[i].Packed();
        src[i] = srcList[i].Packed();
    }
    TransDataTo5HD<T>(dst, src, params);
}

struct VdeqInfo {
    float vdeqScale[16];
    int16_t vdeqOffset[16];
    bool vdeqSignMode[16];
    VdeqInfo() {}
    VdeqInfo(const float scales[16], const int16_t offsets[16], const bool signModes[16])
    {
        for (int i = 0; i < 16; ++i) {
            vdeqScale[i] = scales[i];
            vdeqOffset[i] = offsets[i];
            vdeqSignMode[i] = signModes[i];
        }
    }
};

template <class T>
ASCENDSIM_INLINE void SetDeqScale(const LocalTensor<T>& vdeq, const VdeqInfo& info)
{
    ascendsim::op::SetDeqScale(vdeq, info.vdeqScale, info.vdeqOffset, info.vdeqSignMode);
}

// This architecture has only bit 48 of the control register, which disables the saturation of floats.
template <int8_t startBit, int8_t endBit>
ASCENDSIM_INLINE void SetCtrlSpr(int64_t value)
{
    static_assert(startBit == 48 && endBit == 48, "this chip has only CTRL[48]");
    SetSaturationFlag<SaturationMode::FLOAT>(value == 0);
}

template <int8_t startBit, int8_t endBit>
ASCENDSIM_INLINE int64_t GetCtrlSpr()
{
    static_assert(startBit == 48 && endBit == 48, "this chip has only CTRL[48]");
    return !GetSaturationFlag<SaturationMode::FLOAT>();
}

struct AscendCUtils {
    ASCENDSIM_INLINE static void SetOverflow(uint64_t keepsInfinities) { SetSaturationFlag<SaturationMode::FLOAT>(keepsInfinities != 1); }
    template <class T> ASCENDSIM_INLINE static void SetMask(uint64_t high, uint64_t low) { SetVectorMask<T>(high, low); }
    template <class T> ASCENDSIM_INLINE static void SetMask(int32_t len) { SetVectorMask<T>(len); }
    ASCENDSIM_INLINE static void SetMaskCount() { AscendC::SetMaskCount(); }
    ASCENDSIM_INLINE static void SetMaskNorm() { AscendC::SetMaskNorm(); }
    ASCENDSIM_INLINE static void ResetMask() { AscendC::ResetMask(); }
    ASCENDSIM_INLINE static int64_t GetRsvdCnt() { return ascendsim::op::GetRsvdCnt(); }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    static constexpr int32_t GetC0Size() { return 32; }
    static constexpr int32_t GetC0Count(int32_t elementBytes) { return GetC0Size() / elementBytes; }
    static constexpr int32_t GetDefaultBlockNum() { return 8; }
};

// A compiler barrier. The compiler never reorders calls to the engine, so it needs no code.
ASCENDSIM_INLINE void Barrier() {}

template <class T>
ASCENDSIM_INLINE uint64_t GetScalarBitcodeValue(T value) { return ascendsim::to_bits(value); }

// Calls that name the scalar's type as well as the tensors': `Muls<float, float, false>(...)`.
#define ASCENDSIM_TWO_TYPES(name)                                                                                 \
    template <class T, class U, bool isSetMask = true>                                                            \
    ASCENDSIM_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::NonDeduced<U> value, \
                               int64_t count)                                                                     \
    {                                                                                                             \
        name<T, isSetMask>(dst, src, value, count);                                                               \
    }                                                                                                             \
    template <class T, class U, bool isSetMask = true, class Mask>                                                \
    ASCENDSIM_INLINE void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::NonDeduced<U> value, \
                               Mask mask, int64_t repeatTime, const UnaryRepeatParams& strides)                   \
    {                                                                                                             \
        name<T, isSetMask>(dst, src, value, mask, repeatTime, strides);                                           \
    }
ASCENDSIM_TWO_TYPES(Adds) ASCENDSIM_TWO_TYPES(Muls) ASCENDSIM_TWO_TYPES(Maxs) ASCENDSIM_TWO_TYPES(Mins)
ASCENDSIM_TWO_TYPES(LeakyRelu) ASCENDSIM_TWO_TYPES(ShiftLeft) ASCENDSIM_TWO_TYPES(ShiftRight)

template <class T, bool isExhaustedSuspension = false>
ASCENDSIM_INLINE void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& sortList, const uint16_t elementCountList[4],
                              uint32_t sortedNum[4], uint16_t validBit, int32_t repeatTime)
{
    MrgSort(dst, sortList, MrgSort4Info(elementCountList, isExhaustedSuspension, validBit, repeatTime));
    if (isExhaustedSuspension) {
        uint16_t consumed[4];
        GetMrgSortResult(consumed[0], consumed[1], consumed[2], consumed[3]);
        for (int i = 0; i < 4; ++i) sortedNum[i] = consumed[i];
    }
}

// An operator such as `dst = a + b` processes all elements of dst. A comparison processes all elements of the sources.
#define ASCENDSIM_OPERATOR(sign, name, ...)                                                                    \
    struct Whole##name {                                                                                       \
        template <class U, class T>                                                                            \
        ASCENDSIM_INLINE static void apply(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b) \
        {                                                                                                      \
            __VA_ARGS__;                                                                                       \
        }                                                                                                      \
    };                                                                                                         \
    template <class T>                                                                                         \
    ASCENDSIM_INLINE ascendsim::Expression<Whole##name, T> operator sign(const LocalTensor<T>& a, const LocalTensor<T>& b) \
    {                                                                                                          \
        return {a, b};                                                                                         \
    }
#define ASCENDSIM_ARITHMETIC(sign, name) ASCENDSIM_OPERATOR(sign, name, name(dst, a, b, dst.GetSize()))
#define ASCENDSIM_LOGIC(sign, name) ASCENDSIM_OPERATOR(sign, name, name(dst, a, b, dst.GetLength() / 2))
#define ASCENDSIM_COMPARISON(sign, mode) ASCENDSIM_OPERATOR(sign, mode, Compare(dst, a, b, CMPMODE::mode, a.GetSize()))
ASCENDSIM_ARITHMETIC(+, Add) ASCENDSIM_ARITHMETIC(-, Sub) ASCENDSIM_ARITHMETIC(*, Mul) ASCENDSIM_ARITHMETIC(/, Div)
ASCENDSIM_LOGIC(&, And) ASCENDSIM_LOGIC(|, Or)
ASCENDSIM_COMPARISON(<, LT) ASCENDSIM_COMPARISON(>, GT) ASCENDSIM_COMPARISON(==, EQ)
ASCENDSIM_COMPARISON(<=, LE) ASCENDSIM_COMPARISON(>=, GE) ASCENDSIM_COMPARISON(!=, NE)

}  // namespace AscendC

// The compiler's intrinsics for synchronization and core indexes.
ASCENDSIM_INLINE void pipe_barrier(pipe_t pipe) { ascendsim::op::PipeBarrier(pipe); }
ASCENDSIM_INLINE void set_flag(pipe_t src, pipe_t dst, int64_t id) { ascendsim::op::SetFlag(ascendsim::event(src, dst), id); }
ASCENDSIM_INLINE void wait_flag(pipe_t src, pipe_t dst, int64_t id) { ascendsim::op::WaitFlag(ascendsim::event(src, dst), id); }
ASCENDSIM_INLINE int64_t get_block_idx() { return AscendC::GetBlockIdx(); }
ASCENDSIM_INLINE int64_t get_block_num() { return AscendC::GetBlockNum(); }
ASCENDSIM_INLINE int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
ASCENDSIM_INLINE int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }
ASCENDSIM_INLINE void set_mask_count() { AscendC::SetMaskCount(); }
ASCENDSIM_INLINE void set_mask_norm() { AscendC::SetMaskNorm(); }
ASCENDSIM_INLINE void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }
ASCENDSIM_INLINE void set_atomic_none() { AscendC::DisableDmaAtomic(); }
// The message has the mode in bits 4 and 5, and the flag in bits 8 to 11.
ASCENDSIM_INLINE void ffts_cross_core_sync(pipe_t pipe, uint64_t message) { ascendsim::op::CrossCoreSetFlag(message >> 4 & 3, pipe, message >> 8 & 15); }
ASCENDSIM_INLINE void wait_flag_dev(int64_t id) { AscendC::CrossCoreWaitFlag(id); }
ASCENDSIM_INLINE void set_ffts_base_addr(uint64_t address) { AscendC::SetSyncBaseAddr(address); }
ASCENDSIM_INLINE void trap() { AscendC::Trap(); }
using AscendC::GetSysWorkSpacePtr;

// Built-in variables. They are objects instead of macros, so that kernels can reuse the names.
namespace ascendsim {
template <int64_t (*get)()>
struct BuiltIn {
    ASCENDSIM_INLINE operator int64_t() const { return get(); }
};
inline int64_t block_index() { return get_block_idx(); }
inline int64_t block_count() { return get_block_num(); }
}  // namespace ascendsim
constexpr ascendsim::BuiltIn<ascendsim::block_index> block_idx;
constexpr ascendsim::BuiltIn<ascendsim::block_count> block_num;
