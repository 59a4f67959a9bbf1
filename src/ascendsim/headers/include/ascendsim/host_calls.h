// Calls from an operator project's host code into the simulator.
#pragma once
#include "ascendsim/launch.h"

namespace ascendsim {

// Calls the Python handler that is registered as `name`. Each argument is passed as a 64-bit word.
template <class... Words>
int64_t call_host(const char* name, Words... words) { return call_host_from(name, nullptr, int64_t(words)...); }

}  // namespace ascendsim
