// The parameter structs of the high-level API.
#pragma once
#include <tuple>

#include "ascendsim/instructions.h"
#include "ascendsim/high_level_options.h"
#include "kernel_tiling/kernel_tiling.h"

namespace AscendC {

enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;

namespace Pattern::Reduce {
struct AR { static constexpr bool last = true; };
struct RA { static constexpr bool last = false; };
}  // namespace Pattern::Reduce

struct PowerConfig { PowerAlgo algo = PowerAlgo::INTRINSIC; };
struct FmodConfig { FmodAlgo algo = FmodAlgo::NORMAL; uint32_t iterationNum = FMOD_ITERATION_NUM_MAX; };
struct SoftmaxConfig { bool isCheckTiling = true; uint32_t oriSrcM = 0, oriSrcK = 0; SoftmaxMode mode = {}; };
struct LayerNormConfig { bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true; };
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
struct WelfordUpdateConfig { bool isInplace = false; };
struct CumSumConfig { bool isLastAxis = true, isReuseSource = false, outputLastRow = false; CumSumAlgorithm algorithm = {}; };
struct AscendQuantConfig { uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0; };

inline constexpr SinConfig defaultSinConfig;
inline constexpr CosConfig defaultCosConfig;
inline constexpr PowerConfig defaultPowerConfig;
inline constexpr FmodConfig defaultFmodConfig, DEFAULT_FMOD_CONFIG;
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM;
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;
inline constexpr CumSumConfig defaultCumSumConfig;
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;

struct SoftMaxShapeInfo { uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0; };
struct SoftMaxParams { uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8; float alpha = 0.9375; };
struct LayerNormPara { uint32_t aLength, rLength, rLengthWithPadding; };
struct NormalizePara { uint32_t aLength, rLength, rLengthWithPadding; };
struct LayerNormGradShapeInfo { DataFormat dataFormat = DataFormat::ND; };
struct WelfordUpdateParam { uint32_t rnLength, abLength, abComputeLength; float nRec; };
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec;
};
struct SumParams { uint32_t outter = 1, inner, n; };
struct MeanParams { uint32_t outter = 1, inner, n; };
struct CumSumInfo { uint32_t outter = 0, inner = 0; };
struct TopKInfo { int32_t outter = 1, inner, n; };
struct DequantParams { uint32_t m, n, calCount; };
struct AntiQuantShapeInfo { uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0; };
struct DropOutShapeInfo { uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0; };
struct SelectWithBytesMaskShapeInfo { uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0; };
struct PadParams { uint16_t leftPad = 0, rightPad = 0; int32_t padValue = 0; };
struct UnPadParams { uint16_t leftPad = 0, rightPad = 0; };

template <class Sizes, class Strides>
struct Layout {
    Sizes shape;
    Strides stride;
    constexpr const Sizes& GetShape() const { return shape; }
    constexpr const Strides& GetStride() const { return stride; }
    template <class Place>
    constexpr auto operator()(const Place& place) const
    {
        return std::apply([&](auto... at) { return std::apply([&](auto... step) { return (... + (at * step)); }, stride); }, place);
    }
};
template <class... Indexes> using Coord = std::tuple<Indexes...>;
template <class... Indexes> constexpr Coord<Indexes...> MakeCoord(const Indexes&... indexes) { return {indexes...}; }
template <class... Sizes> constexpr std::tuple<Sizes...> MakeShape(const Sizes&... sizes) { return {sizes...}; }
template <class... Sizes> constexpr std::tuple<Sizes...> MakeStride(const Sizes&... sizes) { return {sizes...}; }
template <class A, class B> constexpr Layout<A, B> MakeLayout(const A& shape, const B& stride) { return {shape, stride}; }
template <class A, class B> struct TransDataParams { A srcLayout; B dstLayout; };

}  // namespace AscendC

namespace ascendsim {

// A shape from a template argument has priority. If the call has no shape, the tensor's ShapeInfo is used.
template <class T>
ASCENDSIM_INLINE AscendC::SoftMaxShapeInfo shape_of(const AscendC::SoftMaxShapeInfo& given, const AscendC::LocalTensor<T>& tensor,
                                                    const AscendC::SoftmaxConfig& config)
{
    const AscendC::ShapeInfo& own = tensor.shapeInfo;
    constexpr uint32_t block = 32 / sizeof(T);
    if (config.oriSrcM && config.oriSrcK)
        return {config.oriSrcM, (config.oriSrcK + block - 1) / block * block, config.oriSrcM, config.oriSrcK};
    if (given.srcM && given.srcK || own.shapeDim == 0) return given;
    uint32_t rows = 1, width = own.shape[own.shapeDim - 1];
    for (int i = 0; i + 1 < own.shapeDim; ++i) rows *= own.shape[i];
    return {rows, width, rows, own.originalShapeDim ? own.originalShape[own.originalShapeDim - 1] : width};
}

template <class T>
ASCENDSIM_INLINE uint32_t or_size(uint32_t given, const AscendC::LocalTensor<T>& tensor, int axis)
{
    return given || axis >= tensor.shapeInfo.shapeDim ? given : tensor.shapeInfo.shape[axis];
}

// One dimension of the NCDHW operand of TransData.
template <size_t axis, bool is_source, class Params>
ASCENDSIM_INLINE int64_t plain_size(const Params& params)
{
    if constexpr (is_source) return std::get<axis>(params.srcLayout.shape);
    else return std::get<axis>(params.dstLayout.shape);
}

// The scratch space of a call that has no sharedTmpBuffer.
ASCENDSIM_INLINE AscendC::LocalTensor<uint8_t> stack()
{
    return AscendC::LocalTensor<uint8_t>(op::FreeUb());
}

}  // namespace ascendsim
