// Macros with which a kernel reads its tiling data and key. The build defines TILING_KEY_VAR and the default struct.
#pragma once
#include "ascendsim/launch.h"

namespace ascendsim {

template <class T>
ASCENDSIM_INLINE const void* address_of(const T& value)
{
    if constexpr (std::is_pointer_v<T>) return value;
    else return &value;
}

}  // namespace ascendsim

#define __tiling_data_ptr__
#define ASCENDSIM_READ(type, name, source)                               \
    alignas(8) char name##_bytes[sizeof(type)];                          \
    __builtin_memcpy(name##_bytes, (const void*)(source), sizeof(type)); \
    type& name = *reinterpret_cast<std::add_pointer_t<type>>(name##_bytes);

#define GET_TILING_DATA_WITH_STRUCT(type, name, tiling) ASCENDSIM_READ(type, name, tiling)
#define GET_TILING_DATA(name, tiling) ASCENDSIM_READ(ASCENDSIM_TILING_STRUCT, name, tiling)
#define GET_TILING_DATA_MEMBER(type, member, name, tiling) \
    ASCENDSIM_READ(decltype(((type*)0)->member), name, &((const type*)(tiling))->member)
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, tiling) type* name = (type*)(tiling);
#define COPY_TILING_WITH_STRUCT(type, source, name)                    \
    ASCENDSIM_READ(type, name##_copy, ::ascendsim::address_of(source)) \
    type* name = &name##_copy;
#define COPY_TILING_WITH_ARRAY(type, count, source, name) \
    using name##_array = type[count];                     \
    COPY_TILING_WITH_STRUCT(name##_array, source, name)

// In a first preprocessor pass, declarations leave markers from which the kernel's metadata is read.
#ifdef ASCENDSIM_METADATA_PASS
#define ASCENDSIM_DECLARES(...) __ascendsim_declares__(__VA_ARGS__)
#else
#define ASCENDSIM_DECLARES(...)
#endif
#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#endif
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))
#define REGISTER_TILING_DEFAULT(...) ASCENDSIM_DECLARES(struct, __VA_ARGS__)
#define REGISTER_NONE_TILING ASCENDSIM_DECLARES(struct, void)
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) ASCENDSIM_DECLARES(struct_if, condition, __VA_ARGS__)
#define KERNEL_TASK_TYPE(key, type) ASCENDSIM_DECLARES(cores_if, key, type)
