// Includes the system's GoogleTest and counts its assertions, because it reports only those that fail.
#pragma once
#include_next <gtest/gtest.h>

#include <cmath>  // tests rely on CANN's headers to include it
#include <cstdint>

namespace ascendsim {
inline int64_t assertion_count = 0;
}

// Every EXPECT_ and ASSERT_ macro starts with this one.
#undef GTEST_AMBIGUOUS_ELSE_BLOCKER_
#define GTEST_AMBIGUOUS_ELSE_BLOCKER_ switch (++::ascendsim::assertion_count) case 0: default:
