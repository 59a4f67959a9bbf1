// The logging and checking macros of host code.
#pragma once
#include <sys/syscall.h>
#include <unistd.h>

#include <sstream>
#include <string>
#include <vector>

#include "exe_graph/runtime/tiling_context.h"
#include "toolchain/slog.h"

#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif

#ifndef OP_SUBMOD_NAME
#define OP_SUBMOD_NAME "OPS_BASE"
#endif
constexpr int32_t OP_MODULE_ID = 63;

namespace Ops::Base {

inline uint64_t GetTid() { return gettid(); }
inline const char* GetSafeStr(const char* text) { return text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

// The label of a log line, from a name or a context.
inline const char* GetOpInfo(const char* name) { return name ? name : "nil"; }
inline const std::string& GetOpInfo(const std::string& name) { return name; }
inline std::string GetOpInfo(const gert::ComputeNodeInfo* context) { return GetOpInfo(context ? context->GetNodeName() : nullptr); }

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }
template <class T>
std::string ToString(const T* values, size_t count)
{
    std::string text = "[";
    for (size_t i = 0; i < count; ++i) text += (i ? ", " : "") + std::to_string(values[i]);
    return text + "]";
}
template <class T> std::string ToString(const std::vector<T>& values) { return ToString(values.data(), values.size()); }
inline std::string ToString(const gert::Shape& shape) { return ToString(&shape[0], shape.GetDimNum()); }
inline std::string ToString(const std::vector<const gert::Shape*>& shapes)
{
    std::string text;
    for (const gert::Shape* shape : shapes) text += (text.empty() ? "" : ", ") + ToString(*shape);
    return "[" + text + "]";
}

}  // namespace Ops::Base

namespace ascendsim {

template <class... Parts>
std::string concatenate(const Parts&... parts)
{
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
}

}  // namespace ascendsim

#define OpLogSub(module, level, op, ...) ASCENDSIM_LOG(level, "" __VA_ARGS__)
#define OpLogErrSub OpLogSub
#define D_OP_LOGD(op, ...) ASCENDSIM_LOG(DLOG_DEBUG, "" __VA_ARGS__)
#define D_OP_LOGI(op, ...) ASCENDSIM_LOG(DLOG_INFO, "" __VA_ARGS__)
#define D_OP_LOGW(op, ...) ASCENDSIM_LOG(DLOG_WARN, "" __VA_ARGS__)
#define D_OP_LOGE(op, ...) ASCENDSIM_LOG(DLOG_ERROR, "" __VA_ARGS__)
#define OP_LOGE_LIBOPAPI_REPORT(op, ...) ASCENDSIM_LOG(DLOG_ERROR, "" __VA_ARGS__)
#define OP_LOGD(op, ...) ASCENDSIM_LOG(DLOG_DEBUG, "" __VA_ARGS__)
#define OP_LOGI(op, ...) ASCENDSIM_LOG(DLOG_INFO, "" __VA_ARGS__)
#define OP_LOGW(op, ...) ASCENDSIM_LOG(DLOG_WARN, "" __VA_ARGS__)
#define OP_LOGE(op, ...) ASCENDSIM_LOG(DLOG_ERROR, "" __VA_ARGS__)
#define OP_EVENT(op, ...) ASCENDSIM_LOG(DLOG_INFO, "" __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(op, ...) ASCENDSIM_LOG(DLOG_ERROR, "" __VA_ARGS__)
#define OP_LOGD_FULL(op, ...) ASCENDSIM_LOG(DLOG_DEBUG, "" __VA_ARGS__)

#define OP_CHECK_IF(condition, log, on_failure) \
    do {                                   \
        if (condition) {                   \
            log;                           \
            on_failure;                         \
        }                                  \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, ASCENDSIM_LOG(DLOG_ERROR, "%s is null", #pointer), return ge::GRAPH_FAILED)
#define OP_LOGE_IF(condition, status, op, ...) OP_CHECK_IF(condition, ASCENDSIM_LOG(DLOG_ERROR, __VA_ARGS__), return status)

#define ASCENDSIM_INVALID(property, name, actual, separator, ...) \
    ASCENDSIM_LOG(DLOG_ERROR, "%s", ::ascendsim::concatenate("invalid " property " of ", name, ": ", actual, separator, __VA_ARGS__).c_str())
#include "ascendsim/log_invalid.h"
#define ASCENDSIM_LOG_PARTS(...) ASCENDSIM_LOG(DLOG_ERROR, "%s", ::ascendsim::concatenate(__VA_ARGS__).c_str())
#define OP_LOGE_WITH_INVALID_INPUT(op, name) ASCENDSIM_LOG_PARTS(name, " is missing")
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(op, name, ...) ASCENDSIM_LOG_PARTS("invalid argument ", name, "; ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_GRAPH_NODE(node, ...) ASCENDSIM_LOG_PARTS("invalid graph node ", node, "; ", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_PATH(op, path, ...) ASCENDSIM_LOG_PARTS("invalid path ", path, "; ", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_OPEN(op, path, ...) ASCENDSIM_LOG_PARTS("cannot open ", path, "; ", __VA_ARGS__)
#define OP_LOGE_FOR_FILE_PARSE(op, path, ...) ASCENDSIM_LOG_PARTS("cannot parse ", path, "; ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG(op, path, item, ...) OP_LOGE_FOR_INVALID_VALUE(op, ::ascendsim::concatenate(item, " in ", path), __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(op, path, item, ...) \
    OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(op, ::ascendsim::concatenate(item, " in ", path), __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON
#define OP_LOGE_WITH_INVALID_ATTR OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_ATTR_SIZE OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE OP_LOGE_FOR_INVALID_SHAPESIZE
