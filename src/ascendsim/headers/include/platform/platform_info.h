// The chip as plain structs, which shape inference reads, since its context has no platform.
#pragma once
#include "platform/platform_infos_def.h"

using std::map, std::string, std::vector;

namespace fe {

struct StrInfo {
    std::string short_soc_version;
};
struct SoCInfo {
    uint32_t ai_core_cnt = 0, vector_core_cnt = 0;
    uint64_t l2_size = 0;
    int32_t arch_type = -1;
};
struct AiCoreSpec {
    double cube_freq = 0;
    uint64_t l0_a_size = 0, l0_b_size = 0, l0_c_size = 0, l1_size = 0, ub_size = 0, ubblock_size = 0;
};
struct PlatformInfo {
    StrInfo str_info;
    SoCInfo soc_info;
    AiCoreSpec ai_core_spec;
    std::map<std::string, std::vector<std::string>> ai_core_intrinsic_dtype_map;
};
struct OptionalInfo {
    std::string soc_version;
    uint32_t ai_core_num = 0;
};

struct OptionalInfos {
    bool Init() { return true; }
    std::string GetSocVersion() const { return ascendsim::get_resource("version", "SoC_version"); }
    uint32_t GetAICoreNum() const { return ascendsim::platform::cube_cores(); }
};

struct PlatformInfoManager {
    static PlatformInfoManager& Instance()
    {
        static PlatformInfoManager manager;
        return manager;
    }
    static PlatformInfoManager& GeInstance() { return Instance(); }
    uint32_t InitializePlatformInfo() { return 0; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatFormInfos&, OptionalInfos&) { return 0; }  // both read the current chip
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& optional)
    {
        using ascendsim::get_resource;
        const auto get_spec = [](const char* key) { return std::stoull(get_resource("AICoreSpec", key)); };
        optional = {get_resource("version", "SoC_version"), ascendsim::platform::cube_cores()};
        platform.str_info = {get_resource("version", "Short_SoC_version")};
        platform.soc_info = {optional.ai_core_num, ascendsim::platform::vector_cores(), std::stoull(get_resource("SoCInfo", "l2_size"))};
        platform.soc_info.arch_type = ascendsim::platform::architecture();
        platform.ai_core_spec = {double(get_spec("cube_freq")), get_spec("l0_a_size"), get_spec("l0_b_size"), get_spec("l0_c_size"),
                                 get_spec("l1_size"), get_spec("ub_size"), get_spec("ubblock_size")};
        platform.ai_core_intrinsic_dtype_map = PlatFormInfos().GetAICoreIntrinsicDtype();
        return 0;
    }
};

}  // namespace fe
