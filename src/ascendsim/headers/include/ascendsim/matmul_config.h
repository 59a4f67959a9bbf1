// The types and constants that describe a Matmul at compile time.
#pragma once
#include "ascendsim/utilities.h"
#include "kernel_tiling/kernel_tiling.h"

using AscendC::BatchMode, AscendC::BatchOutMode, AscendC::IterateOrder, AscendC::LayoutMode, AscendC::MatmulConfigMode,
    AscendC::ScheduleType;

enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1, ITERATE_MODE_ALL = 2, ITERATE_MODE_BATCH = 4, ITERATE_MODE_N_BATCH = 8, ITERATE_MODE_DEFAULT = 255,
};

struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
    uint32_t stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
    bool enUnitFlag = false, isPerTensor = false, hasAntiQuantOffset = false, doIBShareNorm = false;
    bool doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
    bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = true, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false;
    bool enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false;
    bool enableKdimReorderLoad = false, isCO1Shared = false;
    uint32_t sharedCO1BufferSize = 64 * 1024;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false, enableRelu = false;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
    constexpr void ApplyTo(MatmulConfig& c) const
    {
        c.singleCoreM = singleCoreM, c.singleCoreN = singleCoreN, c.singleCoreK = singleCoreK;
        c.basicM = basicM, c.basicN = basicN, c.basicK = basicK;
    }
};

struct MatmulQuantParams {
    bool isPerTensor, hasAntiQuantOffset;
    constexpr void ApplyTo(MatmulConfig& c) const { c.isPerTensor = isPerTensor, c.hasAntiQuantOffset = hasAntiQuantOffset; }
};

struct MatmulBiasParams {
    bool enableSetBias = true;
    constexpr void ApplyTo(MatmulConfig& c) const { c.enableSetBias = enableSetBias; }
};

struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    constexpr void ApplyTo(MatmulConfig& c) const
    {
        c.isNBatch = isNBatch, c.batchMode = batchMode, c.isBiasBatch = isBiasBatch, c.bmmOutMode = bmmOutMode;
    }
};

struct MatmulFuncParams {
    bool intrinsicsLimit, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
    uint32_t doMTE2Preload;
    IterateOrder iterateOrder;
    ScheduleType scheduleType;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false;
    bool isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false;
    constexpr void ApplyTo(MatmulConfig& c) const
    {
        c.intrinsicsCheck = intrinsicsLimit, c.enVecND2NZ = enVecND2NZ, c.enableDoubleCache = enableDoubleCache;
        c.enableL1CacheUB = enableL1CacheUB, c.doMTE2Preload = doMTE2Preload, c.iterateOrder = iterateOrder;
        c.scheduleType = scheduleType, c.enableReuse = enableReuse, c.enableUBReuse = enableUBReuse;
        c.isPartialOutput = isPartialOutput, c.isA2B2Shared = isA2B2Shared, c.isEnableChannelSplit = isEnableChannelSplit;
        c.enableKdimReorderLoad = enableKdimReorderLoad, c.enableL1BankConflictOptimise = enableL1BankConflictOptimise;
    }
};

constexpr MatmulConfig GetNormalConfig(
    bool intrinsicsLimit = false, bool batchLoop = false, bool isVecND2NZ = false,
    BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1, bool isMsgReuse = true, IterateOrder iterateOrder = IterateOrder::UNDEF,
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT, bool enUnitFlag = true, bool enableMixDualMaster = false,
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH)
{
    MatmulConfig c;
    c.doNorm = true, c.intrinsicsCheck = intrinsicsLimit, c.isNBatch = batchLoop, c.enVecND2NZ = isVecND2NZ;
    c.batchMode = bmmMode, c.enableReuse = isMsgReuse, c.iterateOrder = iterateOrder, c.scheduleType = scheduleType;
    c.enUnitFlag = enUnitFlag, c.enableMixDualMaster = enableMixDualMaster, c.bmmOutMode = bmmOutMode;
    return c;
}

constexpr MatmulConfig GetMDLConfig(
    bool intrinsicsLimit = false, bool batchLoop = false, uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
    bool isPerTensor = false, bool hasAntiQuantOffset = false, bool enUnitFlag = false, bool isMsgReuse = true,
    bool enableUBReuse = true, bool enableL1CacheUB = false, bool enableMixDualMaster = false, bool enableKdimReorderLoad = false)
{
    MatmulConfig c = GetNormalConfig(intrinsicsLimit, batchLoop, isVecND2NZ, BatchMode::NONE, isMsgReuse);
    c.doNorm = false, c.doMultiDataLoad = true, c.doMTE2Preload = doMTE2Preload, c.isPerTensor = isPerTensor;
    c.hasAntiQuantOffset = hasAntiQuantOffset, c.enUnitFlag = enUnitFlag, c.enableUBReuse = enableUBReuse;
    c.enableL1CacheUB = enableL1CacheUB, c.enableMixDualMaster = enableMixDualMaster;
    c.enableKdimReorderLoad = enableKdimReorderLoad;
    return c;
}

constexpr MatmulConfig GetSpecialMDLConfig(
    bool intrinsicsLimit = false, bool batchLoop = false, uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
    bool isPerTensor = false, bool hasAntiQuantOffset = false)
{
    MatmulConfig c = GetMDLConfig(intrinsicsLimit, batchLoop, doMTE2Preload, isVecND2NZ, isPerTensor, hasAntiQuantOffset);
    c.doMultiDataLoad = false, c.doSpecialMDL = true;
    return c;
}

constexpr MatmulConfig GetIBShareNormConfig(
    bool intrinsicsLimit = false, bool batchLoop = false, bool isVecND2NZ = false,
    BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1, bool isDoubleCache = false, bool enUnitFlag = true)
{
    MatmulConfig c = GetNormalConfig(intrinsicsLimit, batchLoop, isVecND2NZ, bmmMode);
    c.doNorm = false, c.doIBShareNorm = true, c.enableDoubleCache = isDoubleCache, c.enUnitFlag = enUnitFlag;
    return c;
}

constexpr MatmulConfig GetBasicConfig(
    uint32_t basicM, uint32_t basicN, uint32_t basicK, bool intrinsicsLimit = false, bool batchLoop = false,
    BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig c = GetNormalConfig(intrinsicsLimit, batchLoop, false, bmmMode);
    c.doNorm = c.enUnitFlag = false, c.doBasicBlock = true, c.basicM = basicM, c.basicN = basicN, c.basicK = basicK;
    return c;
}

constexpr MatmulConfig GetSpecialBasicConfig(
    uint32_t basicM, uint32_t basicN, uint32_t basicK, uint32_t singleCoreM, uint32_t singleCoreN, uint32_t singleCoreK,
    uint32_t stepM, uint32_t stepN, bool intrinsicsLimit = false, bool batchLoop = false,
    BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig c = GetBasicConfig(basicM, basicN, basicK, intrinsicsLimit, batchLoop, bmmMode);
    c.doBasicBlock = false, c.doSpecialBasicBlock = true, c.stepM = stepM, c.stepN = stepN;
    c.singleCoreM = singleCoreM, c.singleCoreN = singleCoreN, c.singleCoreK = singleCoreK;
    return c;
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig(), CFG_IBSHARE_NORM = GetIBShareNormConfig(),
                       MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode mode, class... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params)
{
    constexpr MatmulConfig templates[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = templates[int(mode)];
    (params.ApplyTo(config), ...);
    return config;
}

// A member that is not positive is taken from the tiling given at run time.
struct MatmulApiStaticTiling : TCubeTiling {
    MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

using ::CFG_IBSHARE_NORM, ::CFG_MDL, ::CFG_NORM, ::IterateMode, ::MatmulApiStaticTiling, ::MatmulConfig, ::TCubeTiling;

namespace Impl {
constexpr int32_t L1_SIZE = ASCENDSIM_L1_BYTES;
constexpr int32_t QUEUE_DEPTH = 1;
}

template <TPosition POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false, LayoutMode LAYOUT = LayoutMode::NONE,
          bool IBSHARE = false, TPosition SRCPOS = TPosition::GM>
struct MatmulType {
    using T = TYPE;
    static constexpr TPosition pos = POSITION, srcPos = SRCPOS;
    static constexpr CubeFormat format = FORMAT;
    static constexpr LayoutMode layout = LAYOUT;
    static constexpr bool isTrans = ISTRANS, ibShare = IBSHARE, isSparse = false;
};

template <TPosition POSITION, TPosition INDEX_POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false>
struct SparseMatmulType : MatmulType<POSITION, FORMAT, TYPE, ISTRANS, LAYOUT, IBSHARE> {
    static constexpr TPosition indexPosition = INDEX_POSITION;
    static constexpr bool isSparse = true;
};

template <class T>
struct GetMmDstType {
    using Type = std::conditional_t<SizeOfBits<T>::value <= 8, int32_t, float>;
};

// Users evaluate this as constexpr, so it cannot call the tiling search. A and B each get two L1 buffers of equal K.
template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = Impl::L1_SIZE)
{
    MatmulApiStaticTiling tiling;
    tiling.cfg = config;
    tiling.isBias = config.enableSetBias;
    tiling.singleCoreM = config.singleCoreM;
    tiling.singleCoreN = config.singleCoreN;
    tiling.singleCoreK = config.singleCoreK;
    tiling.baseM = config.basicM;
    tiling.baseN = config.basicN;
    tiling.baseK = config.basicK;
    const int32_t aBlockBytes = tiling.baseM * tiling.baseK * SizeOfBits<typename A_TYPE::T>::value / 8;
    const int32_t bBlockBytes = tiling.baseN * tiling.baseK * SizeOfBits<typename B_TYPE::T>::value / 8;
    if (aBlockBytes == 0 || bBlockBytes == 0) return tiling;
    const int32_t biasAndScaleBytes = AlignUp(tiling.baseN, 32) * (sizeof(typename BIAS_TYPE::T) + sizeof(uint64_t));
    const int32_t maxBlockCount = (l1Size - biasAndScaleBytes) / (aBlockBytes + bBlockBytes);
    const int32_t bufferCount = maxBlockCount > 1 ? 2 : 1;
    const int32_t kBlockCount = tiling.singleCoreK ? CeilDivision(tiling.singleCoreK, tiling.baseK) : maxBlockCount;
    tiling.stepM = tiling.stepN = 1;
    tiling.stepKa = tiling.stepKb = ::max(::min(kBlockCount, maxBlockCount / bufferCount), 1);
    tiling.depthA1 = tiling.depthB1 = tiling.stepKa * bufferCount;
    tiling.dbL0A = 2 * aBlockBytes <= TOTAL_L0A_SIZE ? 2 : 1;
    tiling.dbL0B = 2 * bBlockBytes <= TOTAL_L0B_SIZE ? 2 : 1;
    tiling.dbL0C = 2 * tiling.baseM * tiling.baseN * sizeof(float) <= TOTAL_L0C_SIZE ? 2 : 1;
    return tiling;
}

}  // namespace AscendC

// A built-in of the Ascend C compiler, for tilings that are compiled in as bytes.
template <class T>
constexpr T convert_from_bytes(const uint8_t* source)
{
    struct { uint8_t bytes[sizeof(T)]; } copy{};
    for (size_t index = 0; index < sizeof(T); ++index) copy.bytes[index] = source[index];
    return __builtin_bit_cast(T, copy);
}
