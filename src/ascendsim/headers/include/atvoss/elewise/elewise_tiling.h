// Tiling that serves several chips holds these types for the Ascend 950. Its algorithms come with an opbase checkout.
#pragma once
#include "atvoss/elewise/elewise_base_struct.h"
#include "log/log.h"
#include "register/tilingdata_base.h"
#include "util/math_util.h"
#include "util/platform_util.h"

namespace Ops::Base {

class ElewiseBaseTiling;

struct ElewiseCompileInfo {
    bool isAscendC = false;
    uint64_t coreNum = 0, ubSize = 0;
};

}  // namespace Ops::Base
