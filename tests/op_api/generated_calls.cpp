// Calls operators of tests/projects/samples/custom, with each kind of parameter.
#include "aclnn_accumulate.h"
#include "aclnn_corner.h"
#include "aclnn_negate_each.h"
#include "aclnn_positives.h"
#include "abs_project/examples/call_helpers.h"

int main()
{
    aclrtSetDevice(0);
    Tensor<> strided({1, 7, 2, 7}, {2}, {2}), step({10}, {1}), pair({0, 0}, {2});
    RunAndPrint("in place", aclnnAccumulateGetWorkspaceSize(strided, step, pair, &workspace_size, &executor), aclnnAccumulate, strided, pair);

    Tensor<> transposed({1, 2, 3, 4, 5, 6}, {2, 3}, {1, 2}), row({0, 0}, {1, 2});
    const int64_t shape[] = {1, 2};
    RunAndPrint("values", aclnnCornerGetWorkspaceSize(transposed, aclCreateIntArray(shape, 2), row, &workspace_size, &executor), aclnnCorner, row);

    Tensor<> one({0}, {1}), mixed({-1, 5, -2}, {3}), three({0, 0, 0}, {3});
    const aclTensor *sources[] = {step, mixed}, *targets[] = {one, three};
    aclTensorList *xs = aclCreateTensorList(sources, 2), *ys = aclCreateTensorList(targets, 2);
    RunAndPrint("lists", aclnnNegateEachGetWorkspaceSize(xs, ys, &workspace_size, &executor), aclnnNegateEach, one, three);

    RunAndPrint("workspace", aclnnPositivesGetWorkspaceSize(mixed, 1024, three, &workspace_size, &executor), aclnnPositives, three);
    int64_t* sizes;
    uint64_t rank;
    aclGetViewShape(three, &sizes, &rank);
    printf("shape: %d\n", int(sizes[0]));
}
