// The toolkit's log. Its lines go to Python's logger `ascendsim.host`, and its errors into the message of a failure.
#pragma once
#include <cstdarg>
#include <cstdio>
#include <vector>

#include "ascendsim/host_calls.h"

#define DLOG_DEBUG 0x0
#define DLOG_INFO 0x1
#define DLOG_WARN 0x2
#define DLOG_ERROR 0x3
#define DLOG_NULL 0x4
#define DLOG_EVENT 0x10
#define MSG_LENGTH 1024
#ifndef OP
enum { OP = 63 };
#endif
enum { DLOG_TYPE_DEBUG, DLOG_TYPE_SECURITY, DLOG_TYPE_RUN };

namespace ascendsim {

// `file` is null if the text has its own source location.
inline void log_values(int level, const char* file, int line, const char* format, va_list values)
{
    char text[4 * MSG_LENGTH];
    vsnprintf(text, sizeof text, format, values);
    call_host("log", level, file, line, text);
}

inline void log(int level, const char* file, int line, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    log_values(level, file, line, format, values);
    va_end(values);
}

}  // namespace ascendsim

#define ASCENDSIM_LOG(level, ...)                                                          \
    do {                                                                                   \
        if (::ascendsim::call_host("logs", level)) ::ascendsim::log(level, __FILE__, __LINE__, __VA_ARGS__); \
    } while (0)

// The log.h of an opbase checkout declares these two again, so they are functions with C linkage.
extern "C" inline int32_t CheckLogLevel(int32_t, int32_t level) { return ascendsim::call_host("logs", level); }
extern "C" inline void DlogRecord(int32_t, int32_t level, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    ascendsim::log_values(level, nullptr, 0, format, values);
    va_end(values);
}
inline int32_t AlogCheckDebugLevel(uint32_t module, int32_t level) { return CheckLogLevel(module, level); }
#define AlogRecord(module, type, level, ...) ::ascendsim::log(level, __FILE__, __LINE__, __VA_ARGS__)
#define DlogSub(module, submodule, level, ...) ASCENDSIM_LOG(level, __VA_ARGS__)
#define dlog_debug(module, ...) ASCENDSIM_LOG(DLOG_DEBUG, __VA_ARGS__)
#define dlog_info(module, ...) ASCENDSIM_LOG(DLOG_INFO, __VA_ARGS__)
#define dlog_warn(module, ...) ASCENDSIM_LOG(DLOG_WARN, __VA_ARGS__)
#define dlog_error(module, ...) ASCENDSIM_LOG(DLOG_ERROR, __VA_ARGS__)
#define REPORT_INNER_ERR_MSG(code, ...) ASCENDSIM_LOG(DLOG_ERROR, __VA_ARGS__)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG

namespace ge {

inline int32_t ReportPredefinedErrMsg(const char* error_code, const std::vector<const char*>& key = {}, const std::vector<const char*>& value = {})
{
    return ascendsim::call_host("report_error_code", error_code, key.data(), key.size(), value.data(), value.size());
}

}  // namespace ge

// Registers the sentences of error codes. Errors are reported by code and values here, so the sentences are not needed.
#define REG_FORMAT_ERROR_MSG(text, size) static_assert(sizeof(text) && sizeof(size))
#define REPORT_PREDEFINED_ERR_MSG(...) ::ge::ReportPredefinedErrMsg(__VA_ARGS__)
