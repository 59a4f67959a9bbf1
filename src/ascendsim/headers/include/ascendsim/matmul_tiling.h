// The Matmul tiling classes. They log each call, and GetTiling passes the log to the tiling search in Python.
#pragma once
#include <iostream>  // programs depend on CANN's header including it
#include <string>

#include "ascendsim/enums.h"
#include "ascendsim/host_tilings.h"
#include "ascendsim/tiling_matmul.h"
#include "tiling/platform/platform_ascendc.h"

namespace matmul_tiling {

using AscendC::CubeFormat, AscendC::ScheduleType, AscendC::TPosition;

enum class DataType : int32_t {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64,
    DT_DOUBLE, DT_BOOL, DT_STRING, DT_DUAL_SUB_INT8, DT_DUAL_SUB_UINT8, DT_COMPLEX64, DT_COMPLEX128, DT_QINT8, DT_QINT16,
    DT_QINT32, DT_QUINT8, DT_QUINT16, DT_RESOURCE, DT_STRING_REF, DT_DUAL, DT_VARIANT,
    DT_BF16, DT_BFLOAT16 = DT_BF16, DT_UNDEFINED, DT_INT4, DT_UINT1, DT_INT2, DT_UINT2,
    DT_HIFLOAT8 = 34, DT_FLOAT8_E4M3FN, DT_FLOAT8_E5M2, DT_FLOAT4_E2M1, DT_FLOAT8_E8M0, DT_FLOAT4_E1M2, DT_HIFLOAT4,
    DT_HIFLOAT4_SCALE, DT_MAX,
};
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32 };
enum class DequantType : int32_t { SCALAR, TENSOR };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0, btSize = 0, fbSize = 0;
};

struct MatmulConfigParams {
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
    MatmulConfigParams(int32_t type = 1, bool cacheUB = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool byVector = false)
        : mmConfigType(type), enableL1CacheUB(cacheUB), scheduleType(schedule), traverse(order), enVecND2NZ(byVector) {}
};

class MatmulApiTilingBase {
    std::string callLog;

protected:
    TCubeTiling result;

    template <class... Values>
    int32_t LogCall(const char* method, Values... values)
    {
        ((callLog += method) += ... += (" " + std::to_string(int64_t(values)))) += "\n";
        return 0;
    }
    explicit MatmulApiTilingBase(const char* kind) { LogCall(kind); }
    MatmulApiTilingBase(const char* kind, const PlatformInfo& platform) : MatmulApiTilingBase(kind)
    {
        SetBufferSpace(platform.l1Size, platform.l0CSize, platform.ubSize);
    }
    int32_t GetCoreCounts(int32_t& dim, int32_t& mDim, int32_t& nDim) const
    {
        if (!result.usedCoreNum) return -1;
        mDim = (result.M + result.singleCoreM - 1) / result.singleCoreM;
        nDim = (result.N + result.singleCoreN - 1) / result.singleCoreN;
        dim = result.usedCoreNum;
        return 0;
    }

public:
    int32_t SetAType(TPosition pos, CubeFormat format, DataType type, bool isTrans = false) { return LogCall("set_a_type", pos, format, type, isTrans); }
    int32_t SetBType(TPosition pos, CubeFormat format, DataType type, bool isTrans = false) { return LogCall("set_b_type", pos, format, type, isTrans); }
    int32_t SetCType(TPosition pos, CubeFormat format, DataType type) { return LogCall("set_c_type", pos, format, type); }
    int32_t SetBiasType(TPosition pos, CubeFormat format, DataType type) { return LogCall("set_bias_type", pos, format, type); }
    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return LogCall("set_shape", m, n, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return LogCall("set_org_shape", m, n, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) { return LogCall("set_org_shape", m, n, ka, kb); }
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return LogCall("set_a_layout", b, s, n, g, d); }
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return LogCall("set_b_layout", b, s, n, g, d); }
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return LogCall("set_c_layout", b, s, n, g, d); }
    int32_t SetBatchInfoForNormal(int32_t a, int32_t b, int32_t m, int32_t n, int32_t k) { return LogCall("set_batch_info_for_normal", a, b, m, n, k); }
    int32_t SetBatchNum(int32_t batch) { return LogCall("set_batch_num", batch); }
    int32_t EnableBias(bool isBias = false) { return LogCall("enable_bias", isBias); }
    int32_t SetBias(bool isBias = false) { return EnableBias(isBias); }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        result.baseM = m;
        result.baseN = n;
        result.baseK = k;
        return LogCall("set_fix_split", m, n, k);
    }
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t bt = -1) { return LogCall("set_buffer_space", l1, l0c, ub, bt); }
    int32_t SetTraverse(MatrixTraverse traverse) { return LogCall("set_traverse", traverse); }
    int32_t SetDequantType(DequantType type) { return LogCall("set_dequant_type", type); }
    int32_t SetMadType(MatrixMadType type) { return LogCall("set_mad_type", type); }
    int32_t SetSparse(bool isSparse = false) { return LogCall("set_sparse", isSparse); }
    int32_t SetDoubleBuffer(bool a, bool b, bool c, bool bias, bool = true, bool = true) { return LogCall("set_double_buffer", a, b, c, bias); }
    int32_t SetSplitRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1, int32_t minN = -1, int32_t minK = -1)
    {
        return LogCall("set_split_range", maxM, maxN, maxK, minM, minN, minK);
    }
    void SetMatmulConfigParams(const MatmulConfigParams& p)
    {
        LogCall("set_matmul_config_params", p.mmConfigType, p.enableL1CacheUB, p.scheduleType, p.traverse, p.enVecND2NZ);
    }
    void SetMatmulConfigParams(int32_t type = 1, bool cacheUB = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                               MatrixTraverse order = MatrixTraverse::NOSET, bool byVector = false)
    {
        SetMatmulConfigParams(MatmulConfigParams(type, cacheUB, schedule, order, byVector));
    }
    bool EnableL1BankConflictOptimise() const { return false; }

    ASCENDSIM_INLINE int64_t GetTiling(TCubeTiling& tiling)
    {
        if (!ascendsim::matmul::GetTiling(uint64_t(callLog.c_str()), result)) return -1;
        tiling = result;
        return 0;
    }
    int32_t GetBaseM() const { return result.baseM; }
    int32_t GetBaseN() const { return result.baseN; }
    int32_t GetBaseK() const { return result.baseK; }
};

#define ASCENDSIM_TILING_CONSTRUCTORS(Name)                             \
    Name() : MatmulApiTilingBase(#Name) {}                              \
    explicit Name(const platform_ascendc::PlatformAscendC&) : Name() {} \
    explicit Name(const PlatformInfo& platform) : MatmulApiTilingBase(#Name, platform) {}

struct MatmulApiTiling : MatmulApiTilingBase {
    ASCENDSIM_TILING_CONSTRUCTORS(MatmulApiTiling)
};

struct BatchMatmulTiling : MatmulApiTilingBase {
    ASCENDSIM_TILING_CONSTRUCTORS(BatchMatmulTiling)
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim, int32_t& batchCoreM, int32_t& batchCoreN) const
    {
        batchCoreM = batchCoreN = 1;
        return GetCoreCounts(dim, mDim, nDim);
    }
};

struct MultiCoreMatmulTiling : MatmulApiTilingBase {
    ASCENDSIM_TILING_CONSTRUCTORS(MultiCoreMatmulTiling)
    int32_t SetDim(int32_t dim) { return LogCall("set_dim", dim); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return LogCall("set_single_shape", m, n, k); }
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return LogCall("set_align_split", m, n, k); }
    int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1, int32_t minN = -1, int32_t minK = -1)
    {
        return LogCall("set_single_range", maxM, maxN, maxK, minM, minN, minK);
    }
    void EnableMultiCoreSplitK(bool flag) { LogCall("enable_multi_core_split_k", flag); }
    void SetSplitK(bool flag) { EnableMultiCoreSplitK(flag); }
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim) const { return GetCoreCounts(dim, mDim, nDim); }
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const
    {
        m = result.singleCoreM;
        n = result.singleCoreN;
        k = result.singleCoreK;
        return result.usedCoreNum ? 0 : -1;
    }
};

struct SysTilingTempBufSize {
    int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

// Each size only increases, so that one struct can accumulate the maximum over several tilings.
#define ASCENDSIM_BUFFER_SIZES(name)                                                     \
    inline int32_t name(const TCubeTiling& tiling, SysTilingTempBufSize& sizes)          \
    {                                                                                    \
        sizes = {std::max(sizes.ubSize, tiling.shareUbSize), std::max(sizes.l1Size, tiling.shareL1Size), \
                 std::max(sizes.l0cSize, tiling.shareL0CSize)};                          \
        return 0;                                                                        \
    }
ASCENDSIM_BUFFER_SIZES(MatmulGetTmpBufSize) ASCENDSIM_BUFFER_SIZES(MatmulGetTmpBufSizeV2)
ASCENDSIM_BUFFER_SIZES(MultiCoreMatmulGetTmpBufSize) ASCENDSIM_BUFFER_SIZES(MultiCoreMatmulGetTmpBufSizeV2)
ASCENDSIM_BUFFER_SIZES(BatchMatmulGetTmpBufSize) ASCENDSIM_BUFFER_SIZES(BatchMatmulGetTmpBufSizeV2)

}  // namespace matmul_tiling
