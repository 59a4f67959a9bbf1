#include "aclnn_abs.h"

#include "aclnn_kernels/cast.h"
#include "aclnn_kernels/common/op_error_check.h"
#include "opdev/op_dfx.h"

namespace l0op {
const aclTensor* Elsewhere(const aclTensor* x, aclOpExecutor* executor);
OP_TYPE_REGISTER(Abs);

// x + extra - 1, where another operator subtracts. An `extra` from -4 to -1 selects a special case.
static const aclTensor* Abs(const aclTensor* x, float extra, aclOpExecutor* executor)
{
    aclTensor* y = executor->AllocTensor(x->GetViewShape(), x->GetDataType());
    if (extra == -1) return Elsewhere(x, executor);
    if (extra == -2) ADD_TO_LAUNCHER_LIST_AICPU(Erf, OP_ATTR_NAMES(), OP_INPUT(x), OP_OUTPUT(y));
    if (extra == -4) {
        ADD_TO_LAUNCHER_LIST_AICPU(Abs, OP_ATTR_NAMES(), OP_INPUT(x), OP_OUTPUT(y));
        return y;
    }
    if (extra == -3) ADD_TO_LAUNCHER_LIST_AICORE(Erf, OP_INPUT(x), OP_OUTPUT(y));
    CHECK_RET(ADD_TO_LAUNCHER_LIST_AICORE(Abs, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(extra)) == ACLNN_SUCCESS, nullptr);
    aclTensor* difference = executor->AllocTensor(x->GetViewShape(), x->GetDataType());
    const float one = 1;
    ADD_TO_LAUNCHER_LIST_AICORE(Sub, OP_INPUT(y, executor->ConvertToTensor(&one, 1, x->GetDataType())), OP_OUTPUT(difference));
    return difference;
}
}

aclnnStatus aclnnAbsGetWorkspaceSize(const aclTensor* x, const aclScalar* extra, aclTensor* y, uint64_t* size, aclOpExecutor** executor)
{
    L2_DFX_PHASE_1(aclnnAbs, DFX_IN(x, extra), DFX_OUT(y));
    OP_CHECK_SHAPE_NOT_EQUAL(x, y, return ACLNN_ERR_PARAM_INVALID);
    auto unique_executor = CREATE_EXECUTOR();
    const aclTensor* contiguous = l0op::Cast(l0op::Contiguous(x, unique_executor.get()), op::DataType::DT_FLOAT, unique_executor.get());
    CHECK_RET(l0op::ViewCopy(l0op::Abs(contiguous, extra->ToFloat(), unique_executor.get()), y, unique_executor.get()), ACLNN_ERR_INNER_NULLPTR);
    *size = unique_executor->GetWorkspaceSize();
    unique_executor.ReleaseTo(executor);
    return ACLNN_SUCCESS;
}

aclnnStatus aclnnAbs(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream)
{
    L2_DFX_PHASE_2(aclnnAbs);
    return CommonOpExecutorRun(workspace, size, executor, stream);
}

#include "aclnnInner_neg.h"

aclnnStatus aclnnWrappedGetWorkspaceSize(aclTensor* x, uint64_t* size, aclOpExecutor** executor)
{
    const op::FVector<bool> steps = {true, true, false};
    return aclnnInnerNegGetWorkspaceSize(x, std::count(steps.data(), steps.data() + 3, true), x, size, executor);
}

aclnnStatus aclnnWrapped(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream)
{
    return aclnnInnerNeg(workspace, size, executor, stream);
}

// y = broadcast_to(x.T[1:, 1:].reshape(2, 1), (2, 3)), without any kernel of the project
aclnnStatus aclnnRearrangeGetWorkspaceSize(const aclTensor* x, aclTensor* y, uint64_t* size, aclOpExecutor** result)
{
    auto unique_executor = CREATE_EXECUTOR();
    aclOpExecutor* executor = unique_executor.get();
    const auto pair = [&](op::ShapeVector values) { return executor->AllocIntArray(values.data(), 2); };
    x = l0op::Slice(l0op::Transpose(x, pair({1, 0}), executor), pair({1, 1}), pair({-1, 1}), executor);
    x = l0op::Reshape(l0op::Reshape(x, op::Shape{2}, executor), pair({-1, 1}), executor);
    const aclTensor* shape = executor->ConvertToTensor(pair({2, 3}), op::DataType::DT_INT64);
    aclTensor* broadcast = executor->AllocTensor(x->GetDataType(), op::Format::FORMAT_ND, op::Format::FORMAT_ND);
    INFER_SHAPE(BroadcastTo, OP_INPUT(x, shape), OP_OUTPUT(broadcast));
    ADD_TO_LAUNCHER_LIST_AICORE(BroadcastTo, OP_INPUT(x, shape), OP_OUTPUT(broadcast));
    l0op::ViewCopy(broadcast, y, executor);
    *size = executor->GetWorkspaceSize();
    unique_executor.ReleaseTo(result);
    return ACLNN_SUCCESS;
}
