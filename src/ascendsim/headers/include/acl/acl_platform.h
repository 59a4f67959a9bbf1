// ACL's query for the chip's architecture, which an operator's shape inference uses.
#pragma once
#include "acl/acl.h"
#include "runtime/rt_external_base.h"

enum aclplatformDevInfo { ACL_PLATFORM_NPU_ARCH };

inline aclError aclplatformGetDeviceInfo(aclplatformDevInfo, char* value, uint32_t maxLen) { return rtGetSocSpec("version", "NpuArch", value, maxLen); }
