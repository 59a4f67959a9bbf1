// The logging and checking macros of a hand-written op_api. Its errors are printed, and aclGetRecentErrMsg has them.
#pragma once
#include <cstdarg>

#include "aclnn/acl_meta.h"
#include "ascendsim/host_calls.h"

namespace ascendsim {

inline void op_api_error(const char* file, int line, const char* format, ...)
{
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    call_host("OpApiError", file, line, text);
}

}  // namespace ascendsim

#define OP_LOGE(status, ...) ::ascendsim::op_api_error(__FILE__, __LINE__, __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OP_LOGW(...) void()
#define OP_LOGI(...) void()
#define OP_LOGD(...) void()
#define OP_EVENT(...) void()

#define OP_CHECK(condition, log, on_failure) do { if (!(condition)) { log; on_failure; } } while (false)
#define CHECK_COND(condition, status, ...) OP_CHECK(condition, OP_LOGE(status, __VA_ARGS__), return status)
#define CHECK_RET(condition, result) CHECK_COND(condition, result, "%s does not hold", #condition)
#define CHECK_RET_CODE(call, ...) \
    do { const aclnnStatus status_ = (call); CHECK_COND(status_ == ACLNN_SUCCESS, status_, __VA_ARGS__); } while (false)
#define OP_CHECK_NOTNULL(pointer) CHECK_COND((pointer) != nullptr, ACLNN_ERR_PARAM_NULLPTR, "%s is null", #pointer)
#ifndef likely
#define likely(condition) (condition)
#define unlikely(condition) (condition)
#endif
