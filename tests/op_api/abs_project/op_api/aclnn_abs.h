#pragma once
#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

extern "C" {
ACLNN_API aclnnStatus aclnnAbsGetWorkspaceSize(const aclTensor* x, const aclScalar* extra, aclTensor* y, uint64_t* size, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnAbs(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);
ACLNN_API aclnnStatus aclnnWrappedGetWorkspaceSize(aclTensor* x, uint64_t* size, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnWrapped(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);
ACLNN_API aclnnStatus aclnnRearrangeGetWorkspaceSize(const aclTensor* x, aclTensor* y, uint64_t* size, aclOpExecutor** executor);
}
