// An operator's prototype is for the graph compiler. Its OpDef says all that a run needs, so the arguments are dropped.
#pragma once
#include "graph/operator.h"

namespace ascendsim {
struct Prototype {
    bool ends = true;
    constexpr Prototype more() const { return {}; }
};
}  // namespace ascendsim

#define REG_OP(name) constexpr bool name##_is_registered = ::ascendsim::Prototype{}
#define INPUT(...) more()
#define OPTIONAL_INPUT(...) more()
#define DYNAMIC_INPUT(...) more()
#define OUTPUT(...) more()
#define DYNAMIC_OUTPUT(...) more()
#define ATTR(...) more()
#define REQUIRED_ATTR(...) more()
#define DATATYPE(...) more()
#define GRAPH(...) more()
#define DYNAMIC_GRAPH(...) more()
#define OP_END_FACTORY_REG(name) ends;

// Verification is a pass of the graph compiler too.
#define IMPLEMT_VERIFIER(type, function) static ::ge::graphStatus function(::ge::Operator& op)
#define VERIFY_FUNC_REG(type, function) static_assert(sizeof(&function))
