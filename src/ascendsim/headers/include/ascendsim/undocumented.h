// Names that CANN does not document, or no longer documents, but that operators use.
#pragma once
#include "ascendsim/cube.h"
#include "ascendsim/pointers.h"

#define ENABLE_DETERMINISTIC()  // every simulation is deterministic
#define PRELOAD(length) AscendC::ICachePreLoad(length)

namespace AscendC {

template <pipe_t pipe, uint8_t mode = 2> ASCENDSIM_INLINE void NotifyEvent(int64_t flagId) { CrossCoreSetFlag<mode, pipe>(flagId); }
template <pipe_t pipe = PIPE_S, uint8_t mode = 0> ASCENDSIM_INLINE void WaitEvent(int64_t flagId) { CrossCoreWaitFlag(flagId); }

// The flag ids that SyncAll uses.
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;
// Builds the message of ffts_cross_core_sync. Bit 0 marks it as valid.
constexpr uint16_t GetffstMsg(uint16_t mode, uint16_t flagId) { return flagId % 16 << 8 | mode % 4 << 4 | 1; }

ASCENDSIM_INLINE int64_t GetBlockIdxImpl() { return GetBlockIdx(); }

// Without a template argument, these return the raw bits of the last sum.
ASCENDSIM_INLINE int64_t GetReduceRepeatSumSpr() { return ascendsim::to_bits(GetReduceRepeatSumSpr<float>()); }
ASCENDSIM_INLINE int64_t GetAccVal() { return GetReduceRepeatSumSpr(); }

// `config` holds ndNum, srcNdStride and dstNdStride in 16 bits each, from the lowest.
ASCENDSIM_INLINE void SetNdParaImpl(uint64_t config) { SetFixpipeNz2ndFlag(uint16_t(config), uint16_t(config >> 16), uint16_t(config >> 32)); }
ASCENDSIM_INLINE void Load3DSetFMatrixCal(uint16_t l1H, uint16_t l1W, const uint8_t padList[4])
{
    SetFmatrix(l1H, l1W, padList, FmatrixMode::FMATRIX_LEFT);
}

// Registers a constant in global memory with CANN's bounds checker. The simulator already knows a kernel's constants.
template <class T> ASCENDSIM_INLINE void OOMCheckAddrRange(const T*, uint64_t) {}

#define ASCENDSIM_ON_POINTERS(name, call, to, from)                                \
    template <class T, class... Rest>                                              \
    ASCENDSIM_INLINE void name(T* dst, const T* src, const DataCopyParams& params, const Rest&... rest) \
    {                                                                              \
        call(ascendsim::c::to(dst), ascendsim::c::from(src), params, rest...);     \
    }                                                                              \
    template <class T, class Params, class... Rest>                                \
    ASCENDSIM_INLINE void name(T* dst, const T* src, const Params& params, const Rest&... rest) \
    {                                                                              \
        call(ascendsim::c::to(dst), ascendsim::c::from(src), params, rest...);     \
    }
ASCENDSIM_ON_POINTERS(DataCopyGM2UBImpl, DataCopy, to_ub_tensor, to_gm_tensor)
ASCENDSIM_ON_POINTERS(DataCopyUB2GMImpl, DataCopy, to_gm_tensor, to_ub_tensor)
ASCENDSIM_ON_POINTERS(DataCopyUB2UBImpl, DataCopy, to_ub_tensor, to_ub_tensor)
ASCENDSIM_ON_POINTERS(DataCopyPadGm2UBImpl, DataCopyPad, to_ub_tensor, to_gm_tensor)
ASCENDSIM_ON_POINTERS(DataCopyPadUB2GMImpl, DataCopyPad, to_gm_tensor, to_ub_tensor)

template <class T, class Address>
ASCENDSIM_INLINE void TransDataTo5HDImpl(Address* dstList, Address* srcList, const TransDataTo5HDParams& params)
{
    TransDataTo5HD<T>((uint64_t*)dstList, (uint64_t*)srcList, params);
}
template <class T>
ASCENDSIM_INLINE void TransDataTo5HDImpl(T** dstList, T** srcList, const TransDataTo5HDParams& params)
{
    TransDataTo5HD<T>((uint64_t*)dstList, (uint64_t*)srcList, params);
}

template <class T> ASCENDSIM_INLINE void SetFixPipeConfigImpl(const LocalTensor<T>& scales) { SetFixPipeConfig(scales); }

template <class... Operands>
ASCENDSIM_INLINE void MmadImpl(const Operands&... operands) { Mmad(operands...); }

struct QuantParams {
    QuantMode_t quantPre = QuantMode_t::NoQuant;
    uint64_t deqScalar = 0;
};
struct Nz2NdParams {
    bool nz2ndEn = false;
    int64_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;
};

// The older parameters of Fixpipe: one burst for each panel of 16 columns, with lengths and gaps in data blocks.
template <class T = int32_t>
struct FixpipeParams {
    int64_t cburstNum = 1, burstLen = 1, srcStride = 0, dstStride = 0;
    QuantParams quantParams;
    bool reluEn = false;
    Nz2NdParams nz2ndParams;
    int64_t unitFlag = 0;

    FixpipeParams() {}
    FixpipeParams(int64_t count, int64_t len, int64_t srcGap, int64_t dstGap) : cburstNum(count), burstLen(len), srcStride(srcGap), dstStride(dstGap) {}

    template <class Result>
    FixpipeParamsV220 ToStrided() const
    {
        const Nz2NdParams& nd = nz2ndParams;
        const int64_t rows = burstLen / 2;
        const int64_t written = burstLen * sizeof(Result) / sizeof(float);
        return {nd.nz2ndEn ? nd.originalNSize : BLOCK_CUBE * cburstNum, rows, AlignUp(rows, BLOCK_CUBE) + BLOCK_CUBE * srcStride,
                nd.nz2ndEn ? dstStride : written + dstStride, reluEn, quantParams.quantPre, int64_t(quantParams.deqScalar),
                nd.ndNum, nd.srcNdStride, nd.dstNdStride, unitFlag};
    }
};

}  // namespace AscendC

ASCENDSIM_INLINE int64_t get_acc_val() { return AscendC::GetAccVal(); }
ASCENDSIM_INLINE void set_nd_para(uint64_t config) { AscendC::SetNdParaImpl(config); }

namespace ascendsim {

template <class T, class U, class Dst, class... Sources>
ASCENDSIM_INLINE void fixpipe_with_bursts(const Dst& dst, const AscendC::FixpipeParams<U>& params, const Sources&... sources)
{
    if (params.nz2ndParams.nz2ndEn) AscendC::Fixpipe<T, U, AscendC::CFG_ROW_MAJOR>(dst, sources..., params.template ToStrided<T>());
    else AscendC::Fixpipe<T, U, AscendC::CFG_NZ>(dst, sources..., params.template ToStrided<T>());
}

}  // namespace ascendsim

namespace AscendC {

template <class T, class U, template <class> class Tensor>
ASCENDSIM_INLINE void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const FixpipeParams<U>& params)
{
    ascendsim::fixpipe_with_bursts<T>(dst, params, src);
}
template <class T, class U, template <class> class Tensor>
ASCENDSIM_INLINE void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales, const FixpipeParams<U>& params)
{
    ascendsim::fixpipe_with_bursts<T>(dst, params, src, scales);
}

}  // namespace AscendC
