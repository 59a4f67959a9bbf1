// Times the ACL calls of a host program. Each line of output has a name and the best time in seconds.
#include <chrono>
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_logical_xor.h"
#include "kernel_operator.h"

__global__ __vector__ void empty_kernel(GM_ADDR) {}

template <class Action> void PrintBestTime(const char* name, int rounds, Action action)
{
    double best = 1e9;
    for (int round = 0; round < rounds; ++round) {
        const auto start = std::chrono::steady_clock::now();
        action();
        best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    printf("%s %g\n", name, best);
}

void RunLogicalXor(void* x, void* y, void* z, int64_t count, aclrtStream stream)
{
    auto createTensor = [&](void* data, aclDataType type) {
        return aclCreateTensor(&count, 1, type, nullptr, 0, ACL_FORMAT_ND, &count, 1, data);
    };
    aclTensor* tensors[] = {createTensor(x, ACL_FLOAT), createTensor(y, ACL_FLOAT), createTensor(z, ACL_BOOL)};
    uint64_t size;
    aclOpExecutor* executor;
    if (aclnnLogicalXorGetWorkspaceSize(tensors[0], tensors[1], tensors[2], &size, &executor)) abort();
    if (aclnnLogicalXor(nullptr, size, executor, stream) || aclrtSynchronizeStream(stream)) abort();
    for (aclTensor* tensor : tensors) aclDestroyTensor(tensor);
}

int main()
{
    constexpr size_t COUNT = 16 << 20;
    constexpr size_t BYTES = 4 * COUNT;
    aclrtStream stream;
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    std::vector<float> host(COUNT, 1.0f);
    void* memory[3];
    for (void*& pointer : memory) {
        aclrtMalloc(&pointer, BYTES, ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(pointer, BYTES, host.data(), BYTES, ACL_MEMCPY_HOST_TO_DEVICE);
    }
    PrintBestTime("small", 200, [&] { RunLogicalXor(memory[0], memory[1], memory[2], 8, stream); });
    PrintBestTime("large", 7, [&] { RunLogicalXor(memory[0], memory[1], memory[2], COUNT, stream); });
    PrintBestTime("launch", 200, [&] {
        empty_kernel<<<48, nullptr, stream>>>(static_cast<uint8_t*>(memory[0]));
        aclrtSynchronizeStream(stream);
    });
    PrintBestTime("copy", 7, [&] {
        void* buffer;
        aclrtMalloc(&buffer, BYTES, ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(buffer, BYTES, host.data(), BYTES, ACL_MEMCPY_HOST_TO_DEVICE);
        aclrtMemcpy(host.data(), BYTES, buffer, BYTES, ACL_MEMCPY_DEVICE_TO_HOST);
        aclrtFree(buffer);
    });
    for (void* pointer : memory) aclrtFree(pointer);
}
