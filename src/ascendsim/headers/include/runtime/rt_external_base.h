// The runtime's query for one entry of the chip's description.
#pragma once
#include "platform/platform_infos_def.h"
#include "securec.h"

using rtError_t = int32_t;
#ifndef RT_ERROR_NONE
#define RT_ERROR_NONE 0
#endif

inline rtError_t rtGetSocSpec(const char* label, const char* key, char* val, uint32_t maxLen)
{
    return strcpy_s(val, maxLen, (const char*)ascendsim::call_host("resource", label, key));
}
inline rtError_t rtGetSocVersion(char* ver, uint32_t maxLen) { return rtGetSocSpec("version", "SoC_version", ver, maxLen); }
