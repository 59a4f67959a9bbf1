// The properties of the chip, queried through a context.
#pragma once
#include "log/log.h"
#include "util/op_const_def.h"

namespace Ops::Base {

template <class Context> uint32_t GetAivCoreNum(Context*) { return ascendsim::platform::vector_cores(); }
template <class Context> uint32_t GetAicCoreNum(Context*) { return ascendsim::platform::cube_cores(); }
template <class Context> uint32_t GetUbSize(Context*) { return ascendsim::platform::usable_size(int32_t(fe::LocalMemType::UB)); }
template <class Context> uint32_t GetUbBlockSize(Context*) { return 32; }
template <class Context> uint32_t GetVRegSize(Context*) { return 256; }
template <class Context> uint32_t GetCacheLineSize(Context*) { return 256; }
template <class Context> uint32_t GetSectorCacheLineSize(Context*) { ascendsim::reject_call("Ops::Base::GetSectorCacheLineSize"); }
template <class Context> uint32_t GetNddmaDcacheSize(Context*) { ascendsim::reject_call("Ops::Base::GetNddmaDcacheSize"); }
template <class Context> uint32_t GetSimtMaxThreadNum(Context*) { ascendsim::reject_call("Ops::Base::GetSimtMaxThreadNum"); }
template <class Context> uint32_t GetSimtMaxDCacheSize(Context*) { ascendsim::reject_call("Ops::Base::GetSimtMaxDCacheSize"); }
template <class Context> uint32_t GetWorkspaceSize(Context*) { return platform_ascendc::PlatformAscendC(nullptr).GetLibApiWorkSpaceSize(); }

}  // namespace Ops::Base
