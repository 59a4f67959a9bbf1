// The graph engine's older view of the chip.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "ascendsim/host_calls.h"
#include "tiling/platform/platform_ascendc.h"

namespace ascendsim {

// The entry `key` of the section `label` of the chip's description. It is empty if that entry is not modeled.
inline std::string get_resource(const char* label, const char* key)
{
    const char* value = (const char*)call_host("resource", label, key);
    return value ? value : "";
}

}  // namespace ascendsim

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
public:
    // A test's faker describes a chip of its own with these.
    bool Init() { return true; }
    void SetCoreNumByCoreType(const std::string&) {}
    void SetPlatformRes(const std::string&, const std::map<std::string, std::string>& values)
    {
        for (const auto& [key, value] : values) ascendsim::call_host("FakerSetsResource", key.c_str(), value.c_str());
    }

    uint32_t GetCoreNum() const { return ascendsim::platform::vector_cores(); }
    uint32_t GetCoreNumByType(const std::string& type) const
    {
        return type == "VectorCore" || type == "MIX_AIV" ? GetCoreNum() : ascendsim::platform::cube_cores();
    }
    void GetLocalMemSize(const LocalMemType& type, uint64_t& size) const { size = ascendsim::platform::memory_size(int32_t(type)); }
    bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value) const
    {
        const char* found = (const char*)ascendsim::call_host("resource", label.c_str(), key.c_str());
        if (found) value = found;
        return found;
    }
    bool GetPlatformRes(const std::string& label, std::map<std::string, std::string>& values) const
    {
        using Entry = const char* [2];
        const Entry* entry = (const Entry*)ascendsim::call_host("list_resources", label.c_str());
        for (; entry && (*entry)[0]; ++entry) values[(*entry)[0]] = (*entry)[1];
        return entry;
    }
    std::map<std::string, std::vector<std::string>> GetAICoreIntrinsicDtype() const
    {
        using Entry = const char* [2];
        std::map<std::string, std::vector<std::string>> dtypes;
        for (auto entry = (const Entry*)ascendsim::call_host("list_intrinsic_dtypes"); (*entry)[0]; ++entry) dtypes[(*entry)[0]].push_back((*entry)[1]);
        return dtypes;
    }
    bool GetPlatformResWithLock(const std::string& label, std::map<std::string, std::string>& values) const { return GetPlatformRes(label, values); }
    bool GetPlatformResWithLock(const std::string& label, const std::string& key, std::string& value) const
    {
        return GetPlatformRes(label, key, value);
    }
};

}  // namespace fe
