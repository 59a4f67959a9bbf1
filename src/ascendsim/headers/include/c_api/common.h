// The functions of the C API that are not generated from the instruction table.
#pragma once
#include "ascendsim/intrinsics.h"
#include "ascendsim/utilities.h"

namespace ascendsim::c {
inline namespace api {

ASCENDSIM_INLINE void asc_init() { InitSocState(); }
ASCENDSIM_INLINE int64_t asc_get_block_idx() { return GetBlockIdx(); }
ASCENDSIM_INLINE int64_t asc_get_block_num() { return GetBlockNum(); }
ASCENDSIM_INLINE int64_t asc_get_sub_block_id() { return GetSubBlockIdx(); }
ASCENDSIM_INLINE int64_t asc_get_sub_block_num() { return GetSubBlockNum(); }
ASCENDSIM_INLINE int64_t asc_get_system_cycle() { return GetSystemCycle(); }
ASCENDSIM_INLINE uint64_t asc_get_phy_buf_addr(uint64_t offset) { return to_ub_bytes(nullptr).GetPhyAddr(offset); }

ASCENDSIM_INLINE void asc_sync() { PipeBarrier<PIPE_ALL>(); }
ASCENDSIM_INLINE void asc_sync_vec() { asc_sync(); }
ASCENDSIM_INLINE void asc_sync_pipe(pipe_t pipe) { pipe_barrier(pipe); }
ASCENDSIM_INLINE void asc_sync_notify(pipe_t pipe, pipe_t tpipe, int64_t id) { set_flag(pipe, tpipe, id); }
ASCENDSIM_INLINE void asc_sync_wait(pipe_t pipe, pipe_t tpipe, int64_t id) { wait_flag(pipe, tpipe, id); }

// The scalar unit issues all instructions, so its wait orders all later ones.
ASCENDSIM_INLINE void asc_sync_mte2(int id)
{
    set_flag(PIPE_MTE2, PIPE_S, id);
    wait_flag(PIPE_MTE2, PIPE_S, id);
}
ASCENDSIM_INLINE void asc_sync_mte3(int id)
{
    set_flag(PIPE_MTE3, PIPE_S, id);
    wait_flag(PIPE_MTE3, PIPE_S, id);
}

ASCENDSIM_INLINE void asc_set_mask_count() { SetMaskCount(); }
ASCENDSIM_INLINE void asc_set_mask_norm() { SetMaskNorm(); }
ASCENDSIM_INLINE void asc_set_vector_mask(uint64_t mask1, uint64_t mask0) { set_vector_mask(mask1, mask0); }
ASCENDSIM_INLINE void asc_set_cmp_mask(void* sel_mask) { set_cmpmask(sel_mask); }
ASCENDSIM_INLINE void asc_get_cmp_mask(void* dst) { get_cmpmask(dst); }
template <class T> ASCENDSIM_INLINE void asc_set_copy_pad_val(T pad_value) { SetPadValue(pad_value); }

#define ASCENDSIM_WITH_SYNC(name) \
    template <class... Arguments> ASCENDSIM_INLINE void name##_sync(Arguments... arguments) { name(arguments...); asc_sync(); }

#define ASCENDSIM_C_COPY(name, intrinsic, to, from)                                                                  \
    ASCENDSIM_INLINE void name(void* dst, const void* src, int64_t size) { DataCopy(to(dst), from(src), size); }      \
    ASCENDSIM_INLINE void name(void* dst, const void* src, int64_t n_burst, int64_t len_burst, int64_t src_gap, int64_t dst_gap) \
    {                                                                                                                \
        intrinsic(dst, src, 0, n_burst, len_burst, src_gap, dst_gap);                                                \
    }                                                                                                                \
    ASCENDSIM_WITH_SYNC(name)
ASCENDSIM_C_COPY(asc_copy_gm2ub, copy_gm_to_ubuf, to_ub_bytes, to_gm_bytes)
ASCENDSIM_C_COPY(asc_copy_ub2gm, copy_ubuf_to_gm, to_gm_bytes, to_ub_bytes)
ASCENDSIM_C_COPY(asc_copy_ub2ub, copy_ubuf_to_ubuf, to_ub_bytes, to_ub_bytes)

// A gap in global memory counts bytes, and one in UB counts data blocks.
#define ASCENDSIM_C_UNALIGNED(name, intrinsic)                                                                       \
    template <class T>                                                                                               \
    ASCENDSIM_INLINE void name(T* dst, T* src, int64_t n_burst, int64_t len_burst, int64_t left, int64_t right,      \
                               int64_t src_gap, int64_t dst_gap)                                                     \
    {                                                                                                                \
        intrinsic<T, T, T>(dst, src, 0, n_burst, len_burst, left, right, src_gap, dst_gap);                          \
    }                                                                                                                \
    template <class T> ASCENDSIM_INLINE void name(T* dst, T* src, int64_t size) { name(dst, src, 1, size, 0, 0, 0, 0); } \
    ASCENDSIM_WITH_SYNC(name)
ASCENDSIM_C_UNALIGNED(asc_copy_gm2ub_align, copy_gm_to_ubuf_align_b8)
ASCENDSIM_C_UNALIGNED(asc_copy_ub2gm_align, copy_ubuf_to_gm_align_b8)

template <class T>
ASCENDSIM_INLINE void asc_select(T* dst, T* src0, T* src1, int64_t repeat, int64_t dst_block, int64_t src0_block,
                                 int64_t src1_block, int64_t dst_repeat, int64_t src0_repeat, int64_t src1_repeat)
{
    vsel(dst, src0, src1, repeat, dst_block, src0_block, src1_block, dst_repeat, src0_repeat, src1_repeat);
}
template <class T>
ASCENDSIM_INLINE void asc_select(T* dst, T* src0, T* src1, int64_t count)
{
    set_counter_mask(count);
    vsel(dst, src0, src1, 1, 1, 1, 1, 8, 8, 8);
    reset_normal_mask();
}
template <class T>
ASCENDSIM_INLINE void asc_brcb(T* dst, T* src, int64_t dst_block_stride, int64_t dst_repeat_stride, int64_t repeat)
{
    vbrcb(dst, src, dst_block_stride, dst_repeat_stride, repeat);
}
template <class T> ASCENDSIM_INLINE void asc_transpose(T* dst, T* src) { vtranspose(dst, src); }
template <class T>
ASCENDSIM_INLINE void asc_gather(T* dst, T* src, uint32_t* src_offset, int64_t count)
{
    Gather(to_ub_tensor(dst), to_ub_tensor(src), to_ub_tensor(src_offset), 0, count);
}
template <class T>
ASCENDSIM_INLINE void asc_gather_datablock(T* dst, T* src, uint32_t* src_offset, int64_t dst_repeat_stride,
                                           int64_t dst_block_stride, int64_t repeat)
{
    Gatherb(to_ub_tensor(dst), to_ub_tensor(src), to_ub_tensor(src_offset), repeat, GatherRepeatParams(dst_block_stride, dst_repeat_stride));
}
template <class T, class U>
ASCENDSIM_INLINE void asc_reduce(T* dst, T* src0, U* src1, int64_t count)
{
    uint64_t selected_count;
    GatherMask(to_ub_tensor(dst), to_ub_tensor(src0), to_ub_tensor(src1), true, count, GatherMaskParams(1, 1, 8, 8), selected_count);
}
ASCENDSIM_INLINE int64_t asc_get_rsvd_count() { return get_rsvd_cnt(); }
template <class T, class... Rest>
ASCENDSIM_INLINE void asc_sub_scalar(T* dst, T* src, NonDeduced<T> value, Rest... rest)
{
    asc_add_scalar(dst, src, T(-value), rest...);
}
template <class T>
ASCENDSIM_INLINE void asc_mrgsort4(T* dst, T* const src[4], int64_t repeat, uint16_t length0, uint16_t length1, uint16_t length2,
                                   uint16_t length3, bool if_exhausted_suspension, int64_t valid_bit)
{
    const uint16_t lengths[] = {length0, length1, length2, length3};
    const MrgSortSrcList<T> lists(to_ub_tensor(src[0]), to_ub_tensor(src[1]), to_ub_tensor(src[2]), to_ub_tensor(src[3]));
    MrgSort(to_ub_tensor(dst), lists, MrgSort4Info(lengths, if_exhausted_suspension, valid_bit, repeat));
}
ASCENDSIM_INLINE void asc_set_deq_scale(half scale) { SetDeqScale(scale); }
template <class T>
ASCENDSIM_INLINE void asc_bitsort(T* dst, T* src0, uint32_t* src1, int64_t repeat)
{
    Sort32(to_ub_tensor(dst), to_ub_tensor(src0), to_ub_tensor(src1), repeat);
}
ASCENDSIM_WITH_SYNC(asc_select) ASCENDSIM_WITH_SYNC(asc_brcb) ASCENDSIM_WITH_SYNC(asc_transpose)
ASCENDSIM_WITH_SYNC(asc_gather) ASCENDSIM_WITH_SYNC(asc_bitsort) ASCENDSIM_WITH_SYNC(asc_gather_datablock)
ASCENDSIM_WITH_SYNC(asc_reduce) ASCENDSIM_WITH_SYNC(asc_sub_scalar) ASCENDSIM_WITH_SYNC(asc_mrgsort4)

#define ASCENDSIM_C_ATOMIC(suffix, T)                                          \
    ASCENDSIM_INLINE void asc_set_atomic_add_##suffix() { SetAtomicAdd<T>(); } \
    ASCENDSIM_INLINE void asc_set_atomic_max_##suffix() { SetAtomicMax<T>(); } \
    ASCENDSIM_INLINE void asc_set_atomic_min_##suffix() { SetAtomicMin<T>(); }
ASCENDSIM_C_ATOMIC(int8, int8_t) ASCENDSIM_C_ATOMIC(int16, int16_t) ASCENDSIM_C_ATOMIC(int, int32_t)
ASCENDSIM_C_ATOMIC(bfloat, bfloat16_t) ASCENDSIM_C_ATOMIC(float16, half) ASCENDSIM_C_ATOMIC(float, float)
ASCENDSIM_INLINE void asc_set_atomic_none() { DisableDmaAtomic(); }

inline int64_t asc_clz(uint64_t value) { return CountLeadingZero(value); }
inline int64_t asc_ffs(uint64_t value) { return GetSFFValue<1>(value); }
inline int64_t asc_ffz(uint64_t value) { return GetSFFValue<0>(value); }
inline int64_t asc_popc(uint64_t value) { return GetBitCount<1>(value); }
inline int64_t asc_zero_bits_cnt(uint64_t value) { return GetBitCount<0>(value); }
inline int64_t asc_sflbits(int64_t value) { return CountBitsCntSameAsSignBit(value); }

}  // namespace api
}  // namespace ascendsim::c
using namespace ascendsim::c::api;
