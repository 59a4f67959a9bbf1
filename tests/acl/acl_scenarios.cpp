// Host programs for test_acl.py. Each argument names a scenario, and those after "fixed" run without their bug.
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "acl/acl.h"
#include "aclnn_logical_xor.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/level2/aclnn_softmax.h"
#include "kernel_operator.h"

#define EXPECT(condition) \
    if (!(condition)) exit(printf("line %d: %s\n", __LINE__, #condition) ? 9 : 9)
#define EXPECT_SUCCESS(call) EXPECT((call) == 0)
#define SCENARIO(name) \
    void name(); \
    bool has_##name = (scenarios[#name] = name); \
    void name()

using Floats = std::vector<float>;
using Dims = std::vector<int64_t>;
std::map<std::string, void (*)()> scenarios;
aclrtStream stream;
bool fixed;
uint64_t size;
aclOpExecutor* executor;

__global__ __vector__ void double_values(GM_ADDR x)
{
    AscendC::GlobalTensor<float> global;
    global.SetGlobalBuffer((__gm__ float*)x);
    AscendC::LocalTensor<float> local(AscendC::TPosition::VECCALC, 0, 8);
    AscendC::DataCopy(local, global, 8);
    AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::Add(local, local, local, 8);
    AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::DataCopy(global, local, 8);
}

uint8_t* allocate(size_t bytes)
{
    void* memory = nullptr;
    EXPECT_SUCCESS(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    return (uint8_t*)memory;
}

uint8_t* upload(const Floats& values)
{
    uint8_t* memory = allocate(4 * values.size());
    EXPECT_SUCCESS(aclrtMemcpy(memory, 4 * values.size(), values.data(), 4 * values.size(), ACL_MEMCPY_HOST_TO_DEVICE));
    return memory;
}

Floats download(void* memory, size_t count)
{
    Floats values(count);
    EXPECT_SUCCESS(aclrtSynchronizeStream(stream));
    EXPECT_SUCCESS(aclrtMemcpy(values.data(), 4 * count, memory, 4 * count, ACL_MEMCPY_DEVICE_TO_HOST));
    return values;
}

aclTensor* create_view(void* data, Dims shape, Dims strides = {}, int64_t offset = 0, aclDataType type = ACL_FLOAT)
{
    return aclCreateTensor(shape.data(), shape.size(), type, strides.empty() ? nullptr : strides.data(), offset,
                           aclFormat::ACL_FORMAT_ND, shape.data(), shape.size(), data);
}

bool recent_error_contains(const char* expected)
{
    const char* message = aclGetRecentErrMsg();
    return message && strstr(message, expected);
}

const Floats ONES(8, 1), TWOS(8, 2);

SCENARIO(devices_and_contexts)
{
    uint32_t count;
    int32_t id;
    int64_t cores;
    aclrtContext first, second, current;
    EXPECT(aclInit(nullptr) == ACL_ERROR_REPEAT_INITIALIZE);
    EXPECT(aclrtSetDevice(1) == ACL_ERROR_RT_INVALID_DEVICEID);
    EXPECT(aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL) == ACL_ERROR_RT_INVALID_DEVICEID);
    EXPECT(aclrtGetLastError(ACL_RT_THREAD_LEVEL) != 0 && aclrtGetLastError(ACL_RT_THREAD_LEVEL) == 0);
    EXPECT(recent_error_contains("`deviceId` must be 0") && !aclGetRecentErrMsg());
    EXPECT(!aclrtGetDeviceCount(&count) && count == 1 && !aclrtGetDevice(&id) && id == 0);
    EXPECT(!aclrtGetDeviceInfo(0, ACL_DEV_ATTR_VECTOR_CORE_NUM, &cores) && cores == 48);
    EXPECT(!strcmp(aclrtGetSocName(), "Ascend910B1") && aclDataTypeSize(ACL_BF16) == 2);
    EXPECT(aclFloatToFloat16(1.5f) == 0x3E00 && aclFloat16ToFloat(0xC000) == -2);
    EXPECT_SUCCESS(aclrtGetCurrentContext(&first));
    EXPECT_SUCCESS(aclrtCreateContext(&second, 0));
    EXPECT(!aclrtGetCurrentContext(&current) && current == second);
    EXPECT_SUCCESS(aclrtDestroyContext(second));
    EXPECT_SUCCESS(aclrtSetCurrentContext(first));
    EXPECT_SUCCESS(aclrtSetDevice(0));  // each call needs its own reset
    EXPECT(!aclrtResetDevice(0) && !aclrtGetDevice(&id));
    EXPECT(!aclrtResetDevice(0) && aclrtGetDevice(&id) == ACL_ERROR_RT_CONTEXT_NULL);
    EXPECT(!aclFinalize() && aclFinalize() == ACL_ERROR_REPEAT_FINALIZE);
}

SCENARIO(memory_and_events)
{
    void* unused;
    float *pinned, milliseconds;
    size_t before, after, total;
    EXPECT(aclrtMalloc(&unused, 0, ACL_MEM_MALLOC_HUGE_FIRST) && aclrtFree(nullptr));
    EXPECT(aclrtMalloc(&unused, 1ull << 50, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_ERROR_RT_MEMORY_ALLOCATION);
    EXPECT_SUCCESS(aclrtGetMemInfo(ACL_HBM_MEM, &before, &total));
    EXPECT(uintptr_t(allocate(33)) % 64 == 0);
    EXPECT(!aclrtGetMemInfo(ACL_HBM_MEM, &after, &total) && before - after == 96);

    uint8_t *x = upload({1, 2, 3, 4, 5, 6, 7, 8}), *y = allocate(32);
    EXPECT_SUCCESS(aclrtMemset(y, 32, 0, 32));
    EXPECT_SUCCESS(aclrtMemcpy2d(y, 8, x, 16, 4, 2, ACL_MEMCPY_HOST_TO_HOST));  // the kind is ignored
    EXPECT(download(y, 4) == Floats({1, 0, 5, 0}));

    aclrtEvent start, end;
    EXPECT_SUCCESS(aclrtCreateEvent(&start) || aclrtCreateEvent(&end) || aclrtMallocHost((void**)&pinned, 32));
    pinned[0] = 0;
    EXPECT_SUCCESS(aclrtRecordEvent(start, stream));
    double_values<<<1, nullptr, stream>>>(x);
    EXPECT_SUCCESS(aclrtMemcpyAsync(pinned, 32, x, 32, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    EXPECT_SUCCESS(aclrtRecordEvent(end, stream));
    EXPECT(pinned[0] == 0);  // the copy becomes visible only after the host waits for it
    EXPECT(!aclrtSynchronizeEvent(end) && pinned[0] == 2);
    EXPECT(!aclrtEventElapsedTime(&milliseconds, start, end) && milliseconds > 0);
    double_values<<<1, nullptr, stream>>>(x);
    EXPECT_SUCCESS(aclrtDestroyStream(stream) || aclrtFree(x) || aclrtFreeHost(pinned));  // destroying a stream waits for it
}

SCENARIO(descriptors)
{
    int64_t *values, offset, dims[] = {4, 5};
    uint64_t count;
    aclDataType type;
    void* address;
    aclTensor* tensor = create_view(nullptr, {2, 3}, {}, 7, ACL_INT8);
    EXPECT(!aclGetViewStrides(tensor, &values, &count) && Dims(values, values + count) == Dims({3, 1}));
    delete[] values;
    EXPECT(!aclGetViewOffset(tensor, &offset) && offset == 7 && !aclGetDataType(tensor, &type) && type == ACL_INT8);
    EXPECT_SUCCESS(aclInitTensor(tensor, dims, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_NCHW, dims, 1, dims));
    EXPECT(!aclGetStorageShape(tensor, &values, &count) && Dims(values, values + count) == Dims({4}));
    EXPECT(!aclGetRawTensorAddr(tensor, &address) && address == dims);
    EXPECT(!aclCreateTensor(nullptr, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, dims, 2, nullptr));
    EXPECT(!aclCreateScalar(nullptr, ACL_FLOAT) && aclDestroyTensor(nullptr) == OK);
    EXPECT(!aclGetIntArraySize(aclCreateIntArray(dims, 2), &count) && count == 2);
    EXPECT_SUCCESS(aclDestroyTensorList(aclCreateTensorList(&tensor, 1)));
}

SCENARIO(operators)
{
    uint8_t *a = upload({9, 0, 1, 2, 3, 0, 5}), *b = upload({1, 0}), *out = upload(Floats(12, 7));
    aclTensor *self = create_view(a, {3, 2}, {1, 3}, 1), *other = create_view(b, {2}), *result = create_view(out, {3, 2}, {4, 2});
    EXPECT(aclnnLogicalXorGetWorkspaceSize(self, nullptr, result, &size, &executor) == ACLNN_ERR_PARAM_NULLPTR);
    EXPECT(recent_error_contains("`other` is null"));
    EXPECT(aclnnLogicalXorGetWorkspaceSize(self, create_view(b, {3}), result, &size, &executor) == ACLNN_ERR_PARAM_INVALID);
    EXPECT(recent_error_contains("cannot be broadcast"));
    EXPECT(aclnnLogicalXorGetWorkspaceSize(create_view(a, {2}, {}, 0, ACL_INT4), other, result, &size, &executor) == 161002);
    EXPECT(recent_error_contains("ACL_INT4") && aclnnLogicalXor(nullptr, 0, nullptr, stream) == 161001);
    EXPECT_SUCCESS(aclnnLogicalXorGetWorkspaceSize(self, other, result, &size, &executor));
    EXPECT_SUCCESS(aclDestroyTensor(other) || aclnnLogicalXor(nullptr, size, executor, stream));
    EXPECT(download(out, 12) == Floats({1, 7, 1, 7, 0, 7, 0, 7, 0, 7, 1, 7}));

    aclFloat16 two = aclFloatToFloat16(2);
    EXPECT_SUCCESS(aclnnInplaceAddGetWorkspaceSize(create_view(b, {2}), create_view(a, {1}), aclCreateScalar(&two, ACL_FLOAT16), &size, &executor));
    EXPECT_SUCCESS(aclnnInplaceAdd(nullptr, size, executor, stream));
    EXPECT(download(b, 2) == Floats({19, 18}));

    int64_t last = -1;
    uint8_t* doubles = allocate(24);  // the AI CPU writes these
    EXPECT_SUCCESS(aclnnReduceSumGetWorkspaceSize(self, aclCreateIntArray(&last, 1), false, ACL_DOUBLE, create_view(doubles, {3}, {}, 0, ACL_DOUBLE), &size, &executor));
    EXPECT_SUCCESS(aclnnReduceSum(nullptr, size, executor, stream));
    EXPECT(((double*)download(doubles, 6).data())[2] == 7);

    EXPECT_SUCCESS(aclnnRmsNormGetWorkspaceSize(create_view(upload(ONES), {8}), create_view(upload(TWOS), {8}), 3.0, create_view(out, {8}), create_view(b, {1}), &size, &executor));
    EXPECT_SUCCESS(aclnnRmsNorm(nullptr, size, executor, stream));
    EXPECT(download(out, 8) == ONES && download(b, 1)[0] == 0.5f);
}

SCENARIO(rebinding)
{
    uint8_t *first = allocate(32), *second = allocate(32);
    aclTensor *self = create_view(upload(ONES), {8}), *out = create_view(first, {8});
    EXPECT_SUCCESS(aclnnLogicalXorGetWorkspaceSize(self, create_view(upload(Floats(8, 0)), {8}), out, &size, &executor));
    EXPECT_SUCCESS(aclSetAclOpExecutorRepeatable(executor) || aclnnLogicalXor(nullptr, 0, executor, stream));
    EXPECT_SUCCESS(aclSetInputTensorAddr(executor, 0, self, upload(Floats(8, 0))) || AclSetTensorAddr(executor, 2, out, second));
    EXPECT(aclSetOutputTensorAddr(executor, 1, out, second) == 161002);
    EXPECT_SUCCESS(aclnnLogicalXor(nullptr, 0, executor, stream) || aclDestroyAclOpExecutor(executor));
    EXPECT(download(first, 8) == ONES && download(second, 8) == Floats(8, 0));
    EXPECT(aclDestroyAclOpExecutor(nullptr) == 561103);
}

SCENARIO(graphs)
{
    uint8_t *x = upload(ONES), *y = upload(TWOS);
    aclrtStream side;
    aclrtEvent forked, joined;
    aclmdlRI graph;
    EXPECT_SUCCESS(aclrtCreateStream(&side) || aclrtCreateEvent(&forked) || aclrtCreateEvent(&joined));
    EXPECT_SUCCESS(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    double_values<<<1, nullptr, stream>>>(x);
    EXPECT_SUCCESS(aclrtRecordEvent(forked, stream) || aclrtStreamWaitEvent(side, forked));
    double_values<<<1, nullptr, side>>>(x);
    double_values<<<1, nullptr, side>>>(y);
    EXPECT_SUCCESS(aclrtRecordEvent(joined, side) || aclrtStreamWaitEvent(stream, joined));
    EXPECT_SUCCESS(aclmdlRICaptureEnd(stream, &graph) || aclrtDestroyStream(side));
    EXPECT(download(x, 8) == ONES);
    EXPECT_SUCCESS(aclmdlRIExecuteAsync(graph, stream) || aclmdlRIExecuteAsync(graph, stream));
    EXPECT(download(x, 8) == Floats(8, 16) && download(y, 8) == Floats(8, 8) && !aclmdlRIDestroy(graph));
}

SCENARIO(forced_reset)
{
    int32_t id;
    EXPECT_SUCCESS(aclrtSetDevice(0) || aclrtResetDeviceForce(0));  // this drops both references
    EXPECT(aclrtGetDevice(&id) == ACL_ERROR_RT_CONTEXT_NULL);
}

SCENARIO(read_early)
{
    uint8_t* x = upload(ONES);
    float values[8];
    double_values<<<1, nullptr, stream>>>(x);  // @read_early_cause
    if (fixed) aclrtSynchronizeStream(stream);
    aclrtMemcpy(values, 32, x, 32, ACL_MEMCPY_DEVICE_TO_HOST);  // @read_early
}

SCENARIO(free_early)
{
    uint8_t* x = upload(ONES);
    aclnnLogicalXorGetWorkspaceSize(create_view(x, {8}), create_view(x, {8}), create_view(allocate(32), {8}), &size, &executor);
    aclnnLogicalXor(nullptr, 0, executor, stream);  // @free_early_cause
    if (fixed) aclrtSynchronizeStream(stream);
    aclrtFree(x);  // @free_early
}

SCENARIO(two_streams)
{
    uint8_t* x = upload(ONES);
    aclrtStream other;
    aclrtEvent done;
    EXPECT_SUCCESS(aclrtCreateStream(&other) || aclrtCreateEvent(&done));
    double_values<<<1, nullptr, other>>>(x);  // @two_streams_cause
    if (fixed) EXPECT_SUCCESS(aclrtRecordEvent(done, other) || aclrtStreamWaitEvent(stream, done));
    double_values<<<1, nullptr, stream>>>(x);  // @two_streams
}

SCENARIO(copy_too_much)
{
    Floats values(64);
    aclrtMemcpy(allocate(fixed ? 256 : 128), 256, values.data(), 256, ACL_MEMCPY_HOST_TO_DEVICE);  // @copy_too_much
}

SCENARIO(packed_host_buffer)  // two elements to a byte, copied as if each had its own
{
    void* packed;
    aclrtMallocHost(&packed, 256);  // @packed_host_buffer_cause
    aclrtMemcpy(allocate(512), 512, packed, fixed ? 256 : 512, ACL_MEMCPY_HOST_TO_DEVICE);  // @packed_host_buffer
}

SCENARIO(packed_vector)
{
    std::vector<uint8_t> packed(256);
    aclrtMemcpy(allocate(512), 512, packed.data(), fixed ? 256 : 512, ACL_MEMCPY_HOST_TO_DEVICE);  // @packed_vector
}

SCENARIO(double_free)
{
    uint8_t* x = allocate(32);
    aclrtFree(x);  // @double_free_cause
    if (!fixed) aclrtFree(x);  // @double_free
}

SCENARIO(no_context)
{
    uint8_t* x = allocate(32);
    std::thread([x] {
        if (fixed) aclrtSetDevice(0);
        int status = aclrtMemcpyAsync(x, 32, ONES.data(), 32, ACL_MEMCPY_HOST_TO_DEVICE, stream);  // @no_context
        EXPECT(status == (fixed ? 0 : ACL_ERROR_RT_CONTEXT_NULL));
    }).join();
}

SCENARIO(view_too_large)  // memory for a value in each row, described with the input's whole shape
{
    uint8_t* out = upload(Floats(fixed ? 256 : 4, 7));
    aclTensor* x = create_view(upload(Floats(256, 1)), {4, 64});
    EXPECT_SUCCESS(aclnnLogicalXorGetWorkspaceSize(x, x, create_view(out, {4, 64}), &size, &executor));
    int status = aclnnLogicalXor(nullptr, 0, executor, stream);  // @view_too_large
    EXPECT(status == (fixed ? 0 : 161002) && download(out, 4) == Floats(4, fixed ? 0 : 7));
}

SCENARIO(workspace_too_small)
{
    aclTensor* x = create_view(upload(Floats(20000, 1)), {5000, 4});
    EXPECT_SUCCESS(aclnnSoftmaxGetWorkspaceSize(x, 0, x, &size, &executor));
    aclnnSoftmax(allocate(fixed ? size : size / 2), size, executor, stream);  // @workspace_too_small
}

SCENARIO(executor_twice)
{
    aclTensor* x = create_view(upload(ONES), {8});
    EXPECT_SUCCESS(aclnnLogicalXorGetWorkspaceSize(x, x, x, &size, &executor));
    if (fixed) aclSetAclOpExecutorRepeatable(executor);
    EXPECT_SUCCESS(aclnnLogicalXor(nullptr, 0, executor, stream));
    aclnnLogicalXor(nullptr, 0, executor, stream);  // @executor_twice
}

SCENARIO(host_pointer)
{
    Floats values = ONES;
    aclTensor* x = create_view(fixed ? (void*)upload(values) : values.data(), {8});
    EXPECT_SUCCESS(aclnnLogicalXorGetWorkspaceSize(x, x, x, &size, &executor));
    aclnnLogicalXor(nullptr, 0, executor, stream);  // @host_pointer
}

SCENARIO(uninitialized_input)
{
    aclTensor* x = create_view(fixed ? upload(ONES) : allocate(32), {8});
    EXPECT_SUCCESS(aclnnLogicalXorGetWorkspaceSize(x, x, create_view(allocate(32), {8}), &size, &executor));
    aclnnLogicalXor(nullptr, 0, executor, stream);  // @uninitialized_input
}

SCENARIO(destroyed_event)
{
    aclrtEvent event;
    EXPECT_SUCCESS(aclrtCreateEvent(&event));
    if (!fixed) EXPECT_SUCCESS(aclrtDestroyEvent(event));
    aclrtRecordEvent(event, stream);  // @destroyed_event
}

SCENARIO(use_after_free)
{
    uint8_t* x = allocate(32);
    if (!fixed) aclrtFree(x);  // @use_after_free_cause
    aclrtMemset(x, 32, 0, 32);  // @use_after_free
}

SCENARIO(fill_padding)
{
    aclrtMemset(allocate(fixed ? 32 : 20), 32, 0, 32);  // @fill_padding
}

SCENARIO(count_exceeds_max)
{
    aclrtMemset(allocate(32), fixed ? 32 : 16, 0, 32);  // @count_exceeds_max
}

SCENARIO(uninitialized_download)
{
    float values[8];
    uint8_t* x = allocate(32);  // @uninitialized_download_cause
    EXPECT_SUCCESS(aclrtMemset(x, 32, 0, fixed ? 32 : 8));
    aclrtMemcpy(values, 32, x, 32, ACL_MEMCPY_DEVICE_TO_HOST);  // @uninitialized_download
}

SCENARIO(zero_blocks)
{
    double_values<<<fixed ? 1 : 0, nullptr, stream>>>(upload(ONES));  // @zero_blocks
}

SCENARIO(synchronize_in_capture)
{
    aclmdlRI graph;
    EXPECT_SUCCESS(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    if (!fixed) aclrtSynchronizeStream(stream);  // @synchronize_in_capture
    EXPECT_SUCCESS(aclmdlRICaptureEnd(stream, &graph));
}

int main(int count, char** arguments)
{
    EXPECT_SUCCESS(aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
    for (int index = 1; index < count; index++) {
        if (!strcmp(arguments[index], "fixed")) fixed = true;
        else scenarios.at(arguments[index])();
    }
    puts("finished");
}
