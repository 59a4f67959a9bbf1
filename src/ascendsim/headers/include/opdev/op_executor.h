// The executor with which a hand-written op_api allocates tensors and adds launches. The op_api package implements it.
#pragma once
#include "opdev/common_types.h"

struct aclOpExecutor : op::Object {
    using Shape = const op::Shape&;
    aclTensor* AllocTensor(Shape storage, Shape shape, op::DataType type, op::Format format, op::Format original)
    {
        return (aclTensor*)op::call_host("AllocTensor", this, &storage, &shape, type, format, original);
    }
    aclTensor* AllocTensor(Shape shape, op::DataType type, op::Format format = ge::FORMAT_ND) { return AllocTensor(shape, shape, type, format, format); }
    aclTensor* AllocTensor(op::DataType type, op::Format format, op::Format original) { return AllocTensor({}, {}, type, format, original); }
    aclTensor* CreateView(const aclTensor* tensor, Shape shape, int64_t offset) { return (aclTensor*)op::call_host("CreateView", this, tensor, &shape, offset); }
    aclTensor* CreateView(const aclTensor* tensor, Shape shape, Shape storage, const op::Strides& strides, int64_t offset)
    {
        aclTensor* view = CreateView(tensor, shape, offset);
        view->SetStorageShape(storage);
        view->SetViewStrides(strides);
        return view;
    }
    const aclTensor* ConvertToTensor(const op::Object* values, op::DataType type) { return (aclTensor*)op::call_host("ConvertToTensor", this, values, type); }
    template <class T>
    const aclTensor* ConvertToTensor(const T* values, uint64_t count, op::DataType type)
    {
        return (aclTensor*)op::call_host("ValuesToTensor", this, values, count, op::type_of<T>, type);
    }
    aclScalar* AllocScalar(const void* value, op::DataType type) { return aclCreateScalar((void*)value, aclDataType(type)); }
    template <class T> aclScalar* AllocScalar(T value) { return AllocScalar(&value, op::type_of<T>); }
    aclIntArray* AllocIntArray(const int64_t* values, uint64_t count) { return aclCreateIntArray(values, count); }
    aclFloatArray* AllocFloatArray(const float* values, uint64_t count) { return aclCreateFloatArray(values, count); }
    aclBoolArray* AllocBoolArray(const bool* values, uint64_t count) { return aclCreateBoolArray(values, count); }
    aclTensorList* AllocTensorList(const aclTensor* const* values, uint64_t count) { return aclCreateTensorList(values, count); }
    aclScalarList* AllocScalarList(const aclScalar* const* values, uint64_t count) { return aclCreateScalarList(values, count); }
    uint64_t GetWorkspaceSize() const { return op::call_host("ExecutorWorkspace", this); }
    void AbandonCache(bool = false) {}
};

class UniqueExecutor {
    aclOpExecutor* executor = (aclOpExecutor*)op::call_host("CreateExecutor");

public:
    aclOpExecutor* get() const { return executor; }
    aclOpExecutor* operator->() const { return executor; }
    void ReleaseTo(aclOpExecutor** result) { *result = executor; }
};

ASCENDSIM_INLINE aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream)
{
    return ascendsim::call_host_from("CommonOpExecutorRun", ASCENDSIM_CALLER, int64_t(workspace), int64_t(size), int64_t(executor), int64_t(stream));
}

namespace ascendsim {

// Passes one argument of a launch with a type code: descriptor, string, real, integer or unsupported.
template <class T>
void pass_launch_argument(const char* role, const T& value)
{
    if constexpr (std::is_convertible_v<T, const op::Object*>) call_host("LaunchArgument", role, 'd', (const op::Object*)value);
    else if constexpr (std::is_convertible_v<T, const char*>) call_host("LaunchArgument", role, 's', (const char*)value);
    else if constexpr (std::is_same_v<T, std::string>) pass_launch_argument(role, value.c_str());
    else if constexpr (std::is_base_of_v<std::vector<int64_t>, T>) pass_launch_argument(role, aclCreateIntArray(value.data(), value.size()));
    else if constexpr (std::is_floating_point_v<T>) call_host("LaunchArgument", role, 'r', acl_word(value));
    else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) call_host("LaunchArgument", role, 'i', value);
    else call_host("LaunchArgument", role, '?', 0);
}

struct ArgumentGroup {
    const char* name;
    template <class... Values> int operator()(const Values&... values) const { return (pass_launch_argument(name, values), ..., 0); }
};

}  // namespace ascendsim

namespace ge { enum UnknowShapeOpType { DEPEND_IN_SHAPE = 1, DEPEND_CONST_VALUE, DEPEND_SHAPE_RANGE, DEPEND_COMPUTE }; }
namespace op { enum CoreType { AI_CORE, AI_CPU }; }
namespace op::internal { struct AicpuTaskSpace { template <class... Settings> AicpuTaskSpace(Settings...) {} void SetRef(size_t, bool = true) {} }; }

#define CREATE_EXECUTOR() UniqueExecutor()
#define OP_TYPE_REGISTER(name) static_assert(true)
#define OP_INPUT(...) ::ascendsim::ArgumentGroup{"input"}(__VA_ARGS__)
#define OP_OUTPUT(...) ::ascendsim::ArgumentGroup{"output"}(__VA_ARGS__)
#define OP_ATTR(...) ::ascendsim::ArgumentGroup{"attribute"}(__VA_ARGS__)
#define OP_OUTSHAPE(...) 0  // the launch gives the output its shape in any case
#define OP_WORKSPACE(...) ::ascendsim::ArgumentGroup{"OP_WORKSPACE"}(0)
#define OP_OPTION(...) ::ascendsim::ArgumentGroup{"OP_OPTION"}(0)
#define OP_MODE(...) ::ascendsim::ArgumentGroup{"OP_MODE"}(0)
#define OP_ATTR_NAMES(...) 0
#define OP_EMPTY_ARG 0
#define ADD_TO_LAUNCHER_LIST_AICORE(name, ...) (__VA_ARGS__, aclnnStatus(::ascendsim::call_host("AddLaunch", executor, #name)))
#define ADD_TO_LAUNCHER_LIST_AICPU(name, ...) (__VA_ARGS__, aclnnStatus(::ascendsim::call_host("AddAiCpuLaunch", executor, #name)))
#define INFER_SHAPE(name, ...) (__VA_ARGS__, aclnnStatus(::ascendsim::call_host("InferShapes", executor, #name)))

// These name the function and its tensors, for findings and for aclSetTensorAddr.
#define DFX_IN(...) (OP_INPUT(__VA_ARGS__), ::ascendsim::call_host("NameArguments", #__VA_ARGS__))
#define DFX_OUT(...) (OP_OUTPUT(__VA_ARGS__), ::ascendsim::call_host("NameArguments", #__VA_ARGS__))
#define L2_DFX_PHASE_1(name, inputs, outputs) ::ascendsim::call_host("FirstPhase", __func__), inputs, outputs
#define L2_DFX_PHASE_2(name) void()
#define L0_DFX(...) void()
