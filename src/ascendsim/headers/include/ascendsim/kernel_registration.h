// Describes a kernel to ascendsim.load, which calls it with an array of pointers to its arguments.
#pragma once
#include <utility>

#include "ascendsim/record.h"

namespace ascendsim {

template <class T>
constexpr int64_t number_type = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t> ? dtype<T> : 0;
template <>
inline constexpr int64_t number_type<void> = 0;

struct Parameter {
    int64_t is_pointer, dtype, size;
};

template <class... Types, size_t... Index>
void call_with(void (*kernel)(Types...), void** arguments, std::index_sequence<Index...>)
{
    kernel(*static_cast<std::remove_reference_t<Types>*>(arguments[Index])...);
}

template <class... Types>
int register_kernel(const char* name, const char* names, void (*kernel)(Types...))
{
    const Parameter parameters[] = {
        {std::is_pointer_v<Types>, number_type<std::remove_cv_t<std::remove_pointer_t<std::decay_t<Types>>>>, sizeof(Types)}..., {}};
    CapturedKernel* (*call)(void (*)(Types...), void**) = [](void (*kernel)(Types...), void** arguments) {
        call_with(kernel, arguments, std::index_sequence_for<Types...>());
        return &captured;
    };
    return call_host_from("offer", nullptr, int64_t(name), int64_t(names), int64_t(parameters), int64_t(sizeof...(Types)),
               int64_t(call), int64_t(kernel));
}

}  // namespace ascendsim
