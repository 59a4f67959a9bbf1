// DumpTensor, for pointers.
#pragma once
#include "kernel_operator.h"

namespace ascendsim {

template <AscendC::TPosition position, class T>
ASCENDSIM_INLINE void dump_local(const T* input, uint32_t desc, uint32_t size)
{
    const AscendC::LocalTensor<T> start(Tensor{0, 0, 0, dtype<T>, int64_t(position)});
    AscendC::DumpTensor(start[input - reinterpret_cast<const T*>(start.GetPhyAddr())], desc, size);
}

}  // namespace ascendsim

template <class T>
ASCENDSIM_INLINE void asc_dump_gm(const T* input, uint32_t desc, uint32_t size)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(input);
    AscendC::DumpTensor(tensor, desc, size);
}

template <class T>
ASCENDSIM_INLINE void asc_dump_ubuf(const T* input, uint32_t desc, uint32_t size)
{
    ascendsim::dump_local<AscendC::TPosition::VECCALC>(input, desc, size);
}

template <class T>
ASCENDSIM_INLINE void asc_dump_l1buf(const T* input, uint32_t desc, uint32_t size)
{
    ascendsim::dump_local<AscendC::TPosition::A1>(input, desc, size);
}

template <class T>
ASCENDSIM_INLINE void asc_dump_cbuf(const T* input, uint32_t desc, uint32_t size)
{
    ascendsim::dump_local<AscendC::TPosition::CO1>(input, desc, size);
}
