// Calls each kind of aclnn function. argv[1] is the value of `extra` for the hand-written one.
#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_exp.h"
#include "aclnnop/aclnn_neg.h"
#include "aclnnop/aclnn_shift.h"
#include "call_helpers.h"

int main(int, char** argv)
{
    aclrtSetDevice(0);
    double number = atof(argv[1]);
    aclScalar* extra = aclCreateScalar(&number, ACL_DOUBLE);
    Tensor<int32_t> transposed({1, 2, 3, 4, 5, 6}, {2, 3}, {1, 2});
    Tensor<> y({0, 0, 0, 0, 0, 0}, {2, 3}), pair({0, 0}, {2}), seven(std::vector<float>(7), {7});
    RunAndPrint("hand-written", aclnnAbsGetWorkspaceSize(transposed, extra, y, &workspace_size, &executor), aclnnAbs, y);
    RunAndPrint("shape check", aclnnAbsGetWorkspaceSize(transposed, extra, pair, &workspace_size, &executor), aclnnAbs);
    RunAndPrint("built in", aclnnExpGetWorkspaceSize(pair, pair, &workspace_size, &executor), aclnnExp, pair);
    RunAndPrint("generated", aclnnNegGetWorkspaceSize(pair, 0.25, pair, &workspace_size, &executor), aclnnNeg, pair);
    RunAndPrint("inner", aclnnWrappedGetWorkspaceSize(pair, &workspace_size, &executor), aclnnWrapped, pair);
    RunAndPrint("null", aclnnNegGetWorkspaceSize(nullptr, 0, pair, &workspace_size, &executor), aclnnNeg);
    RunAndPrint("type", aclnnNegGetWorkspaceSize(Tensor<int32_t>({1, 2}, {2}), 0, pair, &workspace_size, &executor), aclnnNeg);
    RunAndPrint("tiling", aclnnNegGetWorkspaceSize(seven, 0, seven, &workspace_size, &executor), aclnnNeg);

    RunAndPrint("scalar", aclnnShiftGetWorkspaceSize(extra, 0.5, seven, &workspace_size, &executor), aclnnShift, seven);
    RunAndPrint("rearranged", aclnnRearrangeGetWorkspaceSize(Tensor<>({1, 2, 3, 4, 5, 6}, {2, 3}), y, &workspace_size, &executor), aclnnAbs, y);

    Tensor<> other({30, 40}, {2}), result({0, 0}, {2});
    aclnnNegGetWorkspaceSize(pair, 1, result, &workspace_size, &executor);
    aclSetAclOpExecutorRepeatable(executor);
    RunAndPrint("first", 0, aclnnNeg);
    RunAndPrint("repeated", aclSetInputTensorAddr(executor, 0, pair, other.memory), aclnnNeg, result);
}
