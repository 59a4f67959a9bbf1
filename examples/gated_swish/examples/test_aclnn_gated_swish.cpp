// Calls the operator through its generated aclnn function: ascendsim run test_aclnn_gated_swish.cpp
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnn_gated_swish.h"

#define CHECK(call)                                                 \
    if (const int status = (call)) {                                \
        printf("%s gives %d: %s\n", #call, status, aclGetRecentErrMsg()); \
        exit(1);                                                    \
    }

constexpr int64_t SHAPE[] = {3, 1001};
constexpr size_t COUNT = SHAPE[0] * SHAPE[1], BYTES = COUNT * sizeof(float);
constexpr double BETA = 1.702;

int main()
{
    aclrtStream stream;
    CHECK(aclInit(nullptr));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtCreateStream(&stream));

    std::vector<float> x(COUNT), gate(COUNT), y(COUNT);
    for (size_t i = 0; i < COUNT; ++i) {
        x[i] = 4 * std::sin(i);
        gate[i] = std::cos(i);
    }
    void* memory[3];
    aclTensor* tensors[3];
    for (int i = 0; i < 3; ++i) {
        CHECK(aclrtMalloc(&memory[i], BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
        tensors[i] = aclCreateTensor(SHAPE, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, SHAPE, 2, memory[i]);
    }
    CHECK(aclrtMemcpy(memory[0], BYTES, x.data(), BYTES, ACL_MEMCPY_HOST_TO_DEVICE));
    CHECK(aclrtMemcpy(memory[1], BYTES, gate.data(), BYTES, ACL_MEMCPY_HOST_TO_DEVICE));

    uint64_t workspaceSize;
    aclOpExecutor* executor;
    void* workspace = nullptr;
    CHECK(aclnnGatedSwishGetWorkspaceSize(tensors[0], tensors[1], BETA, tensors[2], &workspaceSize, &executor));
    if (workspaceSize > 0) {
        CHECK(aclrtMalloc(&workspace, workspaceSize, ACL_MEM_MALLOC_HUGE_FIRST));
    }
    CHECK(aclnnGatedSwish(workspace, workspaceSize, executor, stream));
    CHECK(aclrtSynchronizeStream(stream));
    CHECK(aclrtMemcpy(y.data(), BYTES, memory[2], BYTES, ACL_MEMCPY_DEVICE_TO_HOST));

    size_t correctCount = 0;
    for (size_t i = 0; i < COUNT; ++i) {
        correctCount += std::abs(y[i] - x[i] / (1 + std::exp(-BETA * x[i])) * gate[i]) < 1e-5;
    }
    printf("%zu of %zu values are right\n", correctCount, COUNT);

    for (int i = 0; i < 3; ++i) {
        CHECK(aclDestroyTensor(tensors[i]));
        CHECK(aclrtFree(memory[i]));
    }
    if (workspace != nullptr) {
        CHECK(aclrtFree(workspace));
    }
    CHECK(aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(0));
    CHECK(aclFinalize());
    return correctCount != COUNT;
}
