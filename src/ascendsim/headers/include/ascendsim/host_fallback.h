// Added to a host source that does not compile alone. A repository's build may skip such a source, or inject these names.
#pragma once
#include "log/log.h"
#include "platform/platform_info.h"

#define OPS_REPORT_VECTOR_INNER_ERR OP_LOGE
#define OPS_REPORT_CUBE_INNER_ERR OP_LOGE
