// Toolkit functions that host code names on paths that a run does not take. A call of one fails with its name.
#pragma once
#include <stdexcept>

#include "ascendsim/host_calls.h"

namespace ascendsim {

[[noreturn]] inline void reject_call(const char* function)
{
    call_host("reject_call", function);
    throw std::logic_error(function);
}

}  // namespace ascendsim

// Declares `name`, a member of the class `owner`, which takes any arguments. The rest is its result type.
#define ASCENDSIM_UNMODELED(owner, name, ...) \
    template <class... Arguments> __VA_ARGS__ name(Arguments&&...) const { ::ascendsim::reject_call(#owner "::" #name); }
