// Converts pointers to tensors, for the C API and the compiler's intrinsics.
#pragma once
#include "ascendsim/kernel_printf.h"
#include "ascendsim/aliases.h"

#ifdef ASCENDSIM_REWRITES
#undef __ubuf__
#define __ubuf__ __ascendsim_ubuf__
#endif

namespace ascendsim {

// The rewriter replaces `__ubuf__ T name[N];` with a call of this function.
template <class Array>
ASCENDSIM_INLINE Array& local_array(int64_t declaration)
{
    return *reinterpret_cast<Array*>(op::LocalArray(declaration, sizeof(Array)));
}

// T as a dependent type. It defers instantiation, so that unused functions compile quickly.
template <class T, class Unused> using Deferred = typename std::conditional_t<true, Identity<T>, Unused>::type;

}  // namespace ascendsim

namespace ascendsim::c {

using namespace AscendC;

template <class T>
ASCENDSIM_INLINE LocalTensor<T> to_ub_tensor(const T* pointer)
{
    return LocalTensor<T>(op::PointedAt(int64_t(pointer)));
}

template <class T>
ASCENDSIM_INLINE GlobalTensor<T> to_gm_tensor(const T* pointer)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

ASCENDSIM_INLINE LocalTensor<uint8_t> to_ub_bytes(const void* pointer) { return to_ub_tensor(static_cast<const uint8_t*>(pointer)); }
ASCENDSIM_INLINE GlobalTensor<uint8_t> to_gm_bytes(const void* pointer) { return to_gm_tensor(static_cast<const uint8_t*>(pointer)); }
ASCENDSIM_INLINE void set_counter_mask(int64_t count)
{
    SetMaskCount();
    SetVectorMask<half, MaskMode::COUNTER>(0, count);
}
ASCENDSIM_INLINE void reset_normal_mask()
{
    SetMaskNorm();
    ResetMask();
}
ASCENDSIM_INLINE void require_one_repeat(int64_t repeat)
{
    ASCENDSIM_ASSERT(repeat == 1, "`repeat` must be 1 for a comparison into the mask register; other values are not modeled");
}

}  // namespace ascendsim::c
