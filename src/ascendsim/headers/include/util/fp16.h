// 16-bit floats, for host code.
#pragma once
#include "ascendsim/numbers.h"

namespace Ops::Base {

using fp16_t = ascendsim::Float16<10>;
using bfloat16 = ascendsim::Float16<7>;

}  // namespace Ops::Base
