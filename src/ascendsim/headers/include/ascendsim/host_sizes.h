// Passes the size of a buffer in ordinary host memory to the runtime, so that a copy that overruns it is reported.
#pragma once
#include "ascendsim/launch.h"

#if __has_builtin(__builtin_dynamic_object_size)
#define ASCENDSIM_OBJECT_SIZE(pointer) __builtin_dynamic_object_size(pointer, 0)
#else
#define ASCENDSIM_OBJECT_SIZE(pointer) __builtin_object_size(pointer, 0)
#endif
#define ASCENDSIM_SIZE_OF(pointer) ::ascendsim::size_of(pointer, ASCENDSIM_OBJECT_SIZE(pointer))

namespace ascendsim {
size_t size_of(const void* start, size_t known_size);  // defined in the compiler package
}  // namespace ascendsim
