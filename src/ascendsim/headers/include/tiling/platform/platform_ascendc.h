// The properties of the chip, for host code. It is always the chip of the current Device.
#pragma once
#include "ascendsim/architecture.h"
#include "ascendsim/tiling_platform.h"
#include "platform/soc_spec.h"

namespace fe { class PlatFormInfos; }

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, ASCEND910_95 = ASCEND950,
    ASCEND960DT = ASCEND910_55 + 1, ASCEND960PR, AS31XM1, ASCEND031, ASCEND035, ASCEND310, ASCEND610, ASCEND610Lite,
    ASCEND910_93, BS9SX1A, BS9SX2A, HI3796CV300CS, HI3796CV300ES, MC61AM21A, MC62, MC62CM12A = MC62, SD3403, KIRINX90,
    KIRIN9030, ASCEND5162, KIRIN9050, KIRINDEV0001, KIRINDEV0002, KIRINDEV0003, ASCEND350, KIRIN9020,
    RESERVED_VERSION = 99999,
};

class PlatformAscendC {
    uint64_t reserved = 0;

public:
    explicit PlatformAscendC(fe::PlatFormInfos*) {}
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAic() const { return ascendsim::platform::cube_cores(); }
    uint32_t GetCoreNumAiv() const { return ascendsim::platform::vector_cores(); }
    uint32_t GetCoreNumVector() const { return 0; }
    uint32_t GetVecRegLen() const { return ASCENDSIM_VECTOR_REGISTER_BYTES; }
    SocVersion GetSocVersion() const { return SocVersion::ASCENDSIM_SOC_VERSION; }
    NpuArch GetCurNpuArch() const { return NpuArch(ascendsim::platform::architecture()); }
    uint32_t GetLibApiWorkSpaceSize() const { return ASCENDSIM_SYSTEM_WORKSPACE_BYTES; }
    void ReserveLocalMemory(ReservedSize size) { reserved = 8192 << int(size); }
    ASCENDSIM_INLINE void GetCoreMemSize(const CoreMemType& memType, uint64_t& size) const
    {
        size = ascendsim::platform::usable_size(int32_t(memType)) - (memType == CoreMemType::UB ? reserved : 0);
    }
    ASCENDSIM_INLINE void GetCoreMemBw(const CoreMemType& memType, uint64_t& bwSize) const
    {
        bwSize = ascendsim::platform::GetCoreMemBw(int32_t(memType));
    }
    uint32_t CalcTschNumBlocks(uint32_t sliceNum, uint32_t aicCoreNum, uint32_t aivCoreNum) const
    {
        return ascendsim::platform::blocks_for(sliceNum, aicCoreNum, aivCoreNum);
    }
    uint32_t CalcTschBlockDim(uint32_t sliceNum, uint32_t aicCoreNum, uint32_t aivCoreNum) const
    {
        return CalcTschNumBlocks(sliceNum, aicCoreNum, aivCoreNum);
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC platform(nullptr);
        return &platform;
    }
};

}  // namespace platform_ascendc
