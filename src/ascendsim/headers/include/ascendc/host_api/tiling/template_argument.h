// The template parameters of a kernel. Their declarations are stored as text, which the projects package parses.
#pragma once
#include <initializer_list>

#include "ascendsim/host_calls.h"
#include "graph/c_types.h"

namespace AscendC {}  // host code opens it after this header alone

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7

#define ASCENDSIM_TEXT(...) #__VA_ARGS__
#if defined(ASCENDSIM_PROJECT_KERNEL) && !defined(ASCENDSIM_METADATA_PASS)  // a kernel may include them twice
#define ASCENDC_TPL_ARGS_DECL(op, ...) extern const char* const ascendsim_tpl_declared;
#define ASCENDC_TPL_SEL(...)
#else
#define ASCENDC_TPL_ARGS_DECL(op, ...) static const char* const ascendsim_tpl_declared = ASCENDSIM_TEXT(__VA_ARGS__);
#define ASCENDC_TPL_SEL(...) static const char* const ascendsim_tpl_selected = ASCENDSIM_TEXT(__VA_ARGS__);
#endif

constexpr uint64_t INVALID_TILING_KEY = ~uint64_t(0);

namespace ascendsim {

struct KeyArgument {
    uint64_t value;
    template <class T> KeyArgument(T argument) : value(uint64_t(argument)) {}
};

// The arguments are a braced list, because some callers end them with a comma.
inline uint64_t tiling_key(const char* declared, std::initializer_list<KeyArgument> arguments)
{
    return call_host("encode", declared, arguments.begin(), arguments.size());
}

}  // namespace ascendsim

#define GET_TPL_TILING_KEY(...) ::ascendsim::tiling_key(ascendsim_tpl_declared, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
