// A device tensor, and a function that runs phase 2 and prints its results.
#pragma once
#include <vector>

#include "aclnn/acl_meta.h"

inline uint64_t workspace_size;
inline aclOpExecutor* executor;
using Dimensions = std::vector<int64_t>;

template <class T = float>
struct Tensor {
    std::vector<T> values;
    void* memory;
    aclTensor* descriptor;

    Tensor(std::vector<T> initial_values, Dimensions shape, Dimensions strides = {}) : values(initial_values)
    {
        const int64_t count = values.size();
        aclrtMalloc(&memory, 4 * count, ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(memory, 4 * count, values.data(), 4 * count, ACL_MEMCPY_HOST_TO_DEVICE);
        descriptor = aclCreateTensor(shape.data(), shape.size(), std::is_same_v<T, float> ? ACL_FLOAT : ACL_INT32,
                                    strides.empty() ? nullptr : strides.data(), 0, ACL_FORMAT_ND, &count, 1, memory);
    }
    operator aclTensor*() const { return descriptor; }
};

// Runs phase 2 if `status`, the result of phase 1, is 0. Prints `name`, the status, and the values of `tensors`.
template <class Phase, class... Tensors>
void RunAndPrint(const char* name, int status, Phase second_phase, Tensors&... tensors)
{
    void* workspace = nullptr;
    if (!status && workspace_size) aclrtMalloc(&workspace, workspace_size, ACL_MEM_MALLOC_HUGE_FIRST);
    if (!status) status = second_phase(workspace, workspace_size, executor, nullptr) | aclrtSynchronizeDevice();
    printf("%s: %d", name, status);
    for (Tensor<>* tensor : std::initializer_list<Tensor<>*>{&tensors...}) {
        const size_t size_bytes = 4 * tensor->values.size();
        aclrtMemcpy(tensor->values.data(), size_bytes, tensor->memory, size_bytes, ACL_MEMCPY_DEVICE_TO_HOST);
        for (float value : tensor->values) printf(" %g", value);
    }
    puts("");
}
