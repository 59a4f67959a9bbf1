// Utilities for tiling functions.
#pragma once
#include "ascendsim/architecture.h"
#include "log/log.h"
#include "register/op_impl_registry.h"

namespace Ops::Base {

template <class... Context> bool IsRegbaseSocVersion(Context...) { return ASCENDSIM_HAS_VECTOR_REGISTERS; }

// A scalar's shape as [1]. The result for any other shape refers to the argument.
inline const gert::Shape& EnsureNotScalar(const gert::Shape& inShape) { return *(const gert::Shape*)ascendsim::call_host("promote_scalar_shape", &inShape); }

}  // namespace Ops::Base
