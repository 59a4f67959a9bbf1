// The compiler's intrinsics for copies, and for the vector instructions whose wrappers cannot be generated.
#pragma once
#include "ascendsim/vector_intrinsics.h"

namespace ascendsim::c {
inline namespace intrinsics {

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

#define ASCENDSIM_COPY(name, to, from)                                                                              \
    template <class Dst, class Src>                                                                                 \
    ASCENDSIM_INLINE void name(Dst* dst, Src* src, int sid, int64_t bursts, int64_t blocks, int64_t srcGap, int64_t dstGap) \
    {                                                                                                               \
        DataCopy(to(dst), from(src), DataCopyParams(bursts, blocks, srcGap, dstGap));                               \
    }
ASCENDSIM_COPY(copy_gm_to_ubuf, to_ub_bytes, to_gm_bytes)
ASCENDSIM_COPY(copy_ubuf_to_gm, to_gm_bytes, to_ub_bytes)
ASCENDSIM_COPY(copy_ubuf_to_ubuf, to_ub_bytes, to_ub_bytes)

#define ASCENDSIM_UNALIGNED(bits)                                                                                   \
    template <class Dst, class Src, class T = uint##bits##_t>                                                       \
    ASCENDSIM_INLINE void copy_gm_to_ubuf_align_b##bits(Dst* dst, Src* src, int sid, int64_t bursts, int64_t bytes, \
                                                        int64_t left, int64_t right, int64_t srcGap, int64_t dstGap) \
    {                                                                                                               \
        DataCopyPad(to_ub_tensor((T*)dst), to_gm_tensor((T*)src), DataCopyExtParams(bursts, bytes, srcGap, dstGap, 0),            \
                    DataCopyPadExtParams<T>(false, left, right, 0));                                                \
    }                                                                                                               \
    template <class Dst, class Src, class T = uint##bits##_t>                                                       \
    ASCENDSIM_INLINE void copy_ubuf_to_gm_align_b##bits(Dst* dst, Src* src, int sid, int64_t bursts, int64_t bytes, \
                                                        int64_t left, int64_t right, int64_t srcGap, int64_t dstGap) \
    {                                                                                                               \
        ASCENDSIM_ASSERT(left == 0 && right == 0, "the padding of a copy from UB must be 0");                       \
        DataCopyPad(to_gm_tensor((T*)dst), to_ub_tensor((T*)src), DataCopyExtParams(bursts, bytes, srcGap, dstGap, 0));           \
    }
ASCENDSIM_UNALIGNED(8) ASCENDSIM_UNALIGNED(16) ASCENDSIM_UNALIGNED(32)

template <class T> ASCENDSIM_INLINE void set_mov_pad_val(T bits) { SetPadValue(uint32_t(bits)); }
ASCENDSIM_INLINE int64_t get_rsvd_cnt() { return op::GetRsvdCnt(); }
template <class T> ASCENDSIM_INLINE void set_cmpmask(T* bits) { SetCmpMask(to_ub_bytes(bits)); }
template <class T> ASCENDSIM_INLINE void get_cmpmask(T* bits) { GetCmpMask(to_ub_bytes(bits)); }

template <class T>
ASCENDSIM_INLINE void vector_dup(T* dst, NonDeduced<T> value, int64_t repeat, int64_t dstBlock, int64_t, int64_t dstRepeat, int64_t)
{
    Duplicate<T, false>(to_ub_tensor(dst), value, uint64_t(0), repeat, dstBlock, dstRepeat);
}

template <class T>
ASCENDSIM_INLINE void vbrcb(T* dst, T* src, int64_t dstBlock, int64_t dstRepeat, int64_t repeat)
{
    Brcb(to_ub_tensor(dst), to_ub_tensor(src), repeat, BrcbRepeatParams(dstBlock, dstRepeat));
}

template <class T>
ASCENDSIM_INLINE void vgather(T* dst, uint32_t* offsets, uint32_t base, int64_t dstRepeat, int64_t repeat)
{
    op::Gather(to_ub_tensor(dst), to_ub_tensor((T*)nullptr), to_ub_tensor(offsets), op::PointedAt(base).address, repeat, dstRepeat);
}

template <class T>
ASCENDSIM_INLINE void vreducev2(T* dst, T* src, T* bits, int64_t repeat, int64_t srcBlock, int64_t pattern, int64_t srcRepeat, int64_t bitsRepeat)
{
    op::GatherMask(to_ub_tensor(dst), to_ub_tensor(src), to_ub_tensor(bits), pattern, srcBlock, repeat, srcRepeat, bitsRepeat);
}

template <class T> ASCENDSIM_INLINE void vtranspose(T* dst, T* src) { Transpose(to_ub_tensor(dst), to_ub_tensor(src)); }

// In mode 1, `src1` holds the selection bits and the compare register holds the scalar.
template <class T, class U>
ASCENDSIM_INLINE void vsel(T* dst, T* src0, U* src1, int64_t repeat, int64_t dstBlock, int64_t src0Block, int64_t src1Block,
                           int64_t dstRepeat, int64_t src0Repeat, int64_t src1Repeat, int mode = 0)
{
    const BinaryRepeatParams strides(dstBlock, src0Block, src1Block, dstRepeat, src0Repeat, src1Repeat);
    if (mode == 1) Select(to_ub_tensor(dst), to_ub_bytes(src1), to_ub_tensor(src0), repeat, strides);
    else if (mode == 0) Select<T, SELMODE::VSEL_CMPMASK_SPR>(to_ub_tensor(dst), to_ub_tensor(src0), to_ub_tensor((T*)src1), repeat, strides);
    else Select<T, SELMODE::VSEL_TENSOR_TENSOR_MODE>(to_ub_tensor(dst), to_ub_tensor(src0), to_ub_tensor((T*)src1), repeat, strides);
}

#define ASCENDSIM_EXTREME(name, row)                                                                                \
    template <class T>                                                                                              \
    ASCENDSIM_INLINE void name(T* dst, T* src, int64_t repeat, int64_t dstRepeat, int64_t srcBlock, int64_t srcRepeat, Order_t order) \
    {                                                                                                               \
        row<T, false>(to_ub_tensor(dst), to_ub_tensor(src), uint64_t(0), repeat, dstRepeat, srcBlock, srcRepeat, ReduceOrder(order)); \
    }
ASCENDSIM_EXTREME(vcmax, WholeReduceMax) ASCENDSIM_EXTREME(vcmin, WholeReduceMin)

template <class T>
ASCENDSIM_INLINE void vcadd(T* dst, T* src, int64_t repeat, int64_t dstRepeat, int64_t srcBlock, int64_t srcRepeat, bool accumulates)
{
    ASCENDSIM_ASSERT(!accumulates, "vcadd into the accumulator is not modeled; use ReduceSum");
    WholeReduceSum<T, false>(to_ub_tensor(dst), to_ub_tensor(src), uint64_t(0), repeat, dstRepeat, srcBlock, srcRepeat);
}

}  // namespace intrinsics
}  // namespace ascendsim::c

// The rewriter adds `intrinsics` to this namespace only if the source has a pointer into UB, so that other sources can
// define names such as vadd.
namespace ascendsim::c::closed {}
using namespace ascendsim::c::closed;
