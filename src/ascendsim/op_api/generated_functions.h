// Helpers for the bodies of generated aclnn functions. generated_functions.py writes those bodies and handles the calls.
#include "aclnn/acl_meta.h"
#include "ascendsim/host_calls.h"

template <class... Arguments>
static aclnnStatus call_first_phase(const char* name, const void* caller, void* workspace_size, void* executor,
                                    Arguments... arguments)
{
    const int64_t words[] = {ascendsim::acl_word(arguments)..., 0};
    return ascendsim::call_host_from("ProjectFirstPhase", caller, int64_t(name), int64_t(workspace_size), int64_t(executor),
                          int64_t(words));
}

template <class... Arguments>
static aclnnStatus call_second_phase(const char* name, const void* caller, Arguments... arguments)
{
    return ascendsim::call_host_from("ProjectSecondPhase", caller, int64_t(name), int64_t(arguments)...);
}
