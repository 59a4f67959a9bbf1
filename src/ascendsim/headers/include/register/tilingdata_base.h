// Tiling data that host code defines. The struct has the layout that the kernel reads, so serialization is a copy.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ascendsim/host_calls.h"
#include "graph/types.h"
#include "securec.h"

namespace optiling {

// CANN's base class of all tiling data. A base class would change the layout, so here the data converts to it.
struct TilingDef {
    const void* data;
    size_t size;

    size_t GetDataSize() const { return (size + 7) / 8 * 8; }
    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        if (capacity < size) {
            fprintf(stderr, "SaveToBuffer: the tiling data has %zu B, and the buffer only %zu\n", size, capacity);
            abort();
        }
        memset(buffer, 0, capacity < GetDataSize() ? capacity : GetDataSize());
        memcpy(buffer, data, size);
    }
};

}  // namespace optiling

namespace ascendsim {

template <class Data>
struct TilingDataBase {
    optiling::TilingDef ascendsim_get_view() const { return {static_cast<const Data*>(this), sizeof(Data)}; }
    size_t GetDataSize() const { return ascendsim_get_view().GetDataSize(); }
    void SaveToBuffer(void* buffer, size_t capacity) const { ascendsim_get_view().SaveToBuffer(buffer, capacity); }
#ifdef ASCENDSIM_PROJECT_HOST
    // In CANN the data then lives in `buffer`. Here it is copied there when it is destroyed or the tiling function returns.
    void SetDataPtr(void* buffer)
    {
        pending = this;
        call_host("keep_in", buffer, static_cast<Data*>(this), sizeof(Data));
    }
    ~TilingDataBase()
    {
        if (pending != this) return;
        pending = nullptr;
        call_host("save_kept");
    }
    static inline TilingDataBase* pending;
#endif
    operator optiling::TilingDef&() const
    {
        static thread_local std::map<const void*, optiling::TilingDef> views;
        return views[this] = ascendsim_get_view();
    }
};

}  // namespace ascendsim

// The accessors are templates so that only those in use are compiled.
#define ASCENDSIM_ACCESSORS(type, name)                                \
    template <int = 0> void set_##name(type value) { this->name = value; } \
    template <int = 0> type get_##name() const { return this->name; }

// In an operator project each field is registered when the library loads, to generate the kernel's struct.
#ifdef ASCENDSIM_PROJECT_HOST
#define ASCENDSIM_FIELD(type, name, length, nested) \
    static inline const int64_t name##_registered = ::ascendsim::call_host("field", ascendsim_name, #type, #name, length, nested);
#define REGISTER_TILING_DATA_CLASS(op, name) \
    static const int64_t ascendsim_##op##_##name = ::ascendsim::call_host("tiling_class", #op, name::ascendsim_name);
#else
#define ASCENDSIM_FIELD(type, name, length, nested)
#define REGISTER_TILING_DATA_CLASS(op, name)
#endif

#define BEGIN_TILING_DATA_DEF(name)           \
    struct name : ::ascendsim::TilingDataBase<name> {  \
        static constexpr const char* ascendsim_name = #name;
#define END_TILING_DATA_DEF };
#define TILING_DATA_FIELD_DEF(type, name)            \
    ASCENDSIM_FIELD(type, name, -1, false)           \
    type name##_ = {};                               \
    void set_##name(type value) { name##_ = value; } \
    type get_##name() const { return name##_; }
#define TILING_DATA_FIELD_DEF_ARR(type, length, name)                                 \
    ASCENDSIM_FIELD(type, name, length, false)                                        \
    type name##_[length] = {};                                                        \
    void set_##name(const type* values) { memmove(name##_, values, sizeof name##_); } \
    type* get_##name() const { return const_cast<type*>(name##_); }
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
    ASCENDSIM_FIELD(type, name, -1, true)        \
    alignas(8) type name;
