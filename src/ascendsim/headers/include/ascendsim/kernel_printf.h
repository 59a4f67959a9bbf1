// printf and assert. In a kernel the simulator formats each argument by its type; on the host the C library does.
#pragma once
#include <stdio.h>

#include <cstdio>
#include <utility>

#include "ascendsim/methods.h"

extern "C" void __assert_fail(const char*, const char*, unsigned, const char*) noexcept __attribute__((noreturn));

namespace ascendsim {

// Converts a 16-bit float to double, like the default argument promotion of a built-in float.
template <class T>
ASCENDSIM_INLINE auto promote_argument(T value)
{
    if constexpr (std::is_class_v<T> && std::is_convertible_v<T, float>) return double(float(std::move(value)));
    else return value;
}

// Two words for each argument: its element type (0 for a string) and its bits.
template <class... Values>
struct FormatArguments {
    int64_t words[2 * sizeof...(Values) + 1];
    ASCENDSIM_INLINE FormatArguments(Values... values)
    {
        [[maybe_unused]] int64_t* entry = words;
        (append(entry, values), ...);
    }

private:
    template <class T>
    ASCENDSIM_INLINE static void append(int64_t*& entry, const T& value)
    {
        entry[0] = std::is_convertible_v<T, const char*> ? 0 : dtype<T>;
        entry[1] = to_bits(value);
        entry += 2;
    }
};

template <class... Values>
ASCENDSIM_INLINE void fail_assertion(const char* condition, const char* file, int line, const char* format = "", Values... values)
{
    if (!current_block) __assert_fail(condition, file, line, nullptr);
    op::Assert(condition, format, FormatArguments(promote_argument(std::move(values))...).words, sizeof...(values));
}

}  // namespace ascendsim

template <class... Values>
ASCENDSIM_INLINE int ascendsim_printf(const char* format, Values... values)
{
    if (!ascendsim::current_block) return (::printf)(format, ascendsim::promote_argument(std::move(values))...);
    ascendsim::op::printf(format, ascendsim::FormatArguments(ascendsim::promote_argument(std::move(values))...).words, sizeof...(values));
    return 0;
}
namespace std { using ::ascendsim_printf; }
namespace AscendC { using ::ascendsim_printf; }

#define printf(...) ascendsim_printf(__VA_ARGS__)
#define PRINTF(...) ascendsim_printf(__VA_ARGS__)
#define ASCENDSIM_ASSERT(condition, ...) ((condition) ? void() : ::ascendsim::fail_assertion(#condition, __FILE__, __LINE__, ##__VA_ARGS__))
#define ascendc_assert ASCENDSIM_ASSERT
#define ASSERT_MSG ASCENDSIM_ASSERT
#include <assert.h>

// A device build removes these together with their arguments, and kernels depend on that.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)

// Trace markers of CANN's simulator. The predicted timeline shows source lines instead.
#define TRACE_START(...) ((void)0)
#define TRACE_STOP(...) ((void)0)
