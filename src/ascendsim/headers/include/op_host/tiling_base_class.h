// The base of tiling templates, of which an operator tries several in turn.
#pragma once
#include <memory>

#include "log/log.h"

namespace Ops::Base {

struct AiCoreParams {
    uint64_t ubSize = 0, numBlocks = 0, blockDim = 0, aicNum = 0, l1Size = 0, l0aSize = 0, l0bSize = 0, l0cSize = 0;
};

struct CompileInfoCommon {
    uint32_t aivNum, aicNum;
    uint64_t ubSize, l1Size, l0aSize, l0bSize, l0cSize, l2CacheSize;
    int64_t coreNum;
    int32_t socVersion;
    uint32_t rsvd;
};

class TilingBaseClass {
public:
    explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    virtual ~TilingBaseClass() = default;
    virtual void Reset(gert::TilingContext* context) { context_ = context; }

    // Runs the hooks in the order of `steps`, and returns the status of the first that does not succeed.
    // A template that is not capable gives GRAPH_PARAM_INVALID, on which the caller tries the next template.
    ge::graphStatus DoTiling()
    {
        using Self = TilingBaseClass;
        static constexpr ge::graphStatus (Self::*steps[])() = {
            &Self::GetShapeAttrsInfo, &Self::GetPlatformInfo, &Self::ascendsim_check_capable, &Self::DoOpTiling,
            &Self::DoLibApiTiling, &Self::GetWorkspaceSize, &Self::PostTiling, &Self::ascendsim_publish_key,
        };
        for (const auto step : steps) {
            if (const ge::graphStatus status = (this->*step)()) return status;
        }
        return ge::GRAPH_SUCCESS;
    }

private:
    ge::graphStatus ascendsim_check_capable() { return IsCapable() ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID; }
    ge::graphStatus ascendsim_publish_key()
    {
        const ge::graphStatus status = context_->SetTilingKey(GetTilingKey());
        DumpTilingInfo();
        return status;
    }

protected:
    virtual bool IsCapable() = 0;
    virtual ge::graphStatus GetPlatformInfo() = 0;
    virtual ge::graphStatus GetShapeAttrsInfo() = 0;
    virtual ge::graphStatus DoOpTiling() = 0;
    virtual ge::graphStatus DoLibApiTiling() = 0;
    virtual uint64_t GetTilingKey() const = 0;
    virtual ge::graphStatus GetWorkspaceSize() = 0;
    virtual ge::graphStatus PostTiling() = 0;
    virtual void DumpTilingInfo() {}

    static uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) { return ascendsim::platform::blocks_for(slices, cubes, vectors); }
    static uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors) { return CalcTschBlockDim(slices, cubes, vectors); }
    std::string GetShapeDebugStr(const gert::Shape& shape) const { return ToString(shape); }
    std::string GetTilingContextDebugStr() const { return (const char*)ascendsim::call_host("describe_tensors"); }
    std::string GetTilingDataDebugStr() const { return (const char*)ascendsim::call_host("describe_tiling_data"); }

    gert::TilingContext* context_;
    std::unique_ptr<platform_ascendc::PlatformAscendC> ascendcPlatform_;
    uint32_t blockDim_ = 0, numBlocks_ = 0;
    uint64_t workspaceSize_ = 0, tilingKey_ = 0;
    AiCoreParams aicoreParams_;
};

}  // namespace Ops::Base
