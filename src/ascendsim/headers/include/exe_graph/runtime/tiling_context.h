// The contexts of shape inference and tiling functions. They have no state: each query calls the simulator.
#pragma once
#include "ascendsim/unmodeled.h"
#include "exe_graph/runtime/tensor.h"
#include "platform/platform_infos_def.h"
#include "securec.h"

namespace ascendsim {

// A tensor is identified by its index among all present tensors, or by its parameter and its index in that parameter.
template <class T> T* input(size_t index) { return (T*)call_host("tensor", 0, -1, index); }
template <class T> T* input(size_t parameter, size_t index) { return (T*)call_host("tensor", 0, parameter, index); }
template <class T> T* output(size_t index) { return (T*)call_host("tensor", 1, -1, index); }

}  // namespace ascendsim

#define ASCENDSIM_INPUTS(property, type)                                                                      \
    const type* GetInput##property(size_t index) const { return ascendsim::input<type>(index); }              \
    const type* GetRequiredInput##property(size_t index) const { return ascendsim::input<type>(index, 0); }   \
    const type* GetOptionalInput##property(size_t index) const { return ascendsim::input<type>(index, 0); }   \
    const type* GetDynamicInput##property(size_t index, size_t instance_index) const { return ascendsim::input<type>(index, instance_index); }

namespace gert {

class AnchorInstanceInfo {
    size_t start, count;

public:
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
};

struct ComputeNodeInfo {
    const char* GetNodeType() const { return (const char*)ascendsim::call_host("node_type"); }
    const char* GetNodeName() const { return GetNodeType(); }
    size_t GetInputsNum() const { return ascendsim::call_host("tensor_count", 0); }
    size_t GetOutputsNum() const { return ascendsim::call_host("tensor_count", 1); }
    size_t GetIrInputsNum() const { return ascendsim::call_host("parameter_count", 0); }
    size_t GetIrOutputsNum() const { return ascendsim::call_host("parameter_count", 1); }
    auto GetInputInstanceInfo(size_t index) const { return (const AnchorInstanceInfo*)ascendsim::call_host("instances", 0, index); }
    auto GetOutputInstanceInfo(size_t index) const { return (const AnchorInstanceInfo*)ascendsim::call_host("instances", 1, index); }
    auto GetInputTdInfo(size_t index) const { return ascendsim::input<const CompileTimeTensorDesc>(index); }
    auto GetOutputTdInfo(size_t index) const { return ascendsim::output<const CompileTimeTensorDesc>(index); }
    const RuntimeAttrs* GetAttrs() const { return (const RuntimeAttrs*)this; }
};

struct ExtendedKernelContext : ComputeNodeInfo {
    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    auto GetIrInputInstanceInfo(size_t index) const { return GetInputInstanceInfo(index); }
    auto GetIrOutputInstanceInfo(size_t index) const { return GetOutputInstanceInfo(index); }
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return GetOutputTdInfo(index); }
    ASCENDSIM_INPUTS(Desc, CompileTimeTensorDesc)
};

struct InferShapeContext : ExtendedKernelContext {
    ASCENDSIM_INPUTS(Shape, Shape)
    ASCENDSIM_INPUTS(Tensor, Tensor)
    Shape* GetOutputShape(size_t index) const { return ascendsim::output<Shape>(index); }
};

struct InferShapeRangeContext : ExtendedKernelContext {
    ShapeRange* GetInputShapeRange(size_t index) const { return (ShapeRange*)ascendsim::call_host("range", 0, -1, index); }
    ShapeRange* GetDynamicInputShapeRange(size_t index, size_t instance_index) const { return (ShapeRange*)ascendsim::call_host("range", 0, index, instance_index); }
    ShapeRange* GetOptionalInputShapeRange(size_t index) const { return GetDynamicInputShapeRange(index, 0); }
    ShapeRange* GetRequiredInputShapeRange(size_t index) const { return GetDynamicInputShapeRange(index, 0); }
    TensorRange* GetInputTensorRange(size_t index) const { return (TensorRange*)GetInputShapeRange(index); }
    TensorRange* GetDynamicInputTensorRange(size_t parameter, size_t index) const { return (TensorRange*)GetDynamicInputShapeRange(parameter, index); }
    TensorRange* GetOptionalInputTensorRange(size_t index) const { return GetDynamicInputTensorRange(index, 0); }
    TensorRange* GetRequiredInputTensorRange(size_t index) const { return GetDynamicInputTensorRange(index, 0); }
    ShapeRange* GetOutputShapeRange(size_t index) const { return (ShapeRange*)ascendsim::call_host("range", 1, -1, index); }
};

class InferDataTypeContext : public ExtendedKernelContext {
    static ge::DataType GetTypeOf(const CompileTimeTensorDesc* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }

public:
    ge::DataType GetInputDataType(size_t index) const { return GetTypeOf(GetInputDesc(index)); }
    ge::DataType GetRequiredInputDataType(size_t index) const { return GetTypeOf(GetRequiredInputDesc(index)); }
    ge::DataType GetOptionalInputDataType(size_t index) const { return GetTypeOf(GetOptionalInputDesc(index)); }
    ge::DataType GetDynamicInputDataType(size_t index, size_t instance_index) const { return GetTypeOf(GetDynamicInputDesc(index, instance_index)); }
    ge::DataType GetOutputDataType(size_t index) const { return GetTypeOf(GetOutputDesc(index)); }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        Tensor* tensor = ascendsim::output<Tensor>(index);
        if (!tensor) return ge::GRAPH_FAILED;
        tensor->SetDataType(type);
        return ge::GRAPH_SUCCESS;
    }
};

struct TilingParseContext : ExtendedKernelContext {
    fe::PlatFormInfos* GetPlatformInfo() const { return (fe::PlatFormInfos*)this; }
    const char* GetCompiledJson() const { return "{}"; }
    template <class T> T* GetCompiledInfo() const { return (T*)ascendsim::call_host("compile_info"); }
};

class TilingData {
    size_t capacity, size;
    char* data;

public:
    static std::unique_ptr<uint8_t[]> CreateCap(size_t capacity) { return ContinuousVector::Create<char>(capacity); }
    size_t GetCapacity() const { return capacity; }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t bytes) { size = bytes; }
    void* GetData() const { return data; }
    template <class T>
    ge::graphStatus Append(const T* values, size_t count)
    {
        if (memcpy_s(data + size, capacity - size, values, count * sizeof(T))) return ge::GRAPH_FAILED;
        size += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }
    template <class T> ge::graphStatus Append(const T& value) { return Append(&value, 1); }
};

class TilingContext : public ExtendedKernelContext {
    struct TilingResult {
        TilingData data;
        uint64_t key, blocks, atomic, schedule, local_memory, condition, workspace_count;
        size_t workspaces[16];
    };
    static TilingResult& GetResult() { return *(TilingResult*)ascendsim::call_host("choices"); }
    static ge::graphStatus Set(uint64_t& field, uint64_t value)
    {
        field = value;
        return ge::GRAPH_SUCCESS;
    }

public:
    ASCENDSIM_INPUTS(Shape, StorageShape)
    ASCENDSIM_INPUTS(Tensor, Tensor)
    const StorageShape* GetOutputShape(size_t index) const { return ascendsim::output<StorageShape>(index); }
    const Stride* GetInputStride(size_t index) const { return GetStrideOf(GetInputTensor(index)); }
    const Stride* GetRequiredInputStride(size_t index) const { return GetStrideOf(GetRequiredInputTensor(index)); }
    const Stride* GetOptionalInputStride(size_t index) const { return GetStrideOf(GetOptionalInputTensor(index)); }
    const Stride* GetDynamicInputStride(size_t index, size_t instance_index) const { return GetStrideOf(GetDynamicInputTensor(index, instance_index)); }
    const Stride* GetOutputStride(size_t index) const { return GetStrideOf(ascendsim::output<Tensor>(index)); }
    int64_t GetInputOffset(size_t index) const { return GetOffsetOf(GetInputTensor(index)); }
    int64_t GetRequiredInputOffset(size_t index) const { return GetOffsetOf(GetRequiredInputTensor(index)); }
    int64_t GetOptionalInputOffset(size_t index) const { return GetOffsetOf(GetOptionalInputTensor(index)); }
    int64_t GetDynamicInputOffset(size_t parameter, size_t index) const { return GetOffsetOf(GetDynamicInputTensor(parameter, index)); }
    int64_t GetOutputOffset(size_t index) const { return GetOffsetOf(ascendsim::output<Tensor>(index)); }
    bool InputIsView(size_t index) const { return GetInputStride(index); }
    bool RequiredInputIsView(size_t index) const { return GetRequiredInputStride(index); }
    bool OptionalInputIsView(size_t index) const { return GetOptionalInputStride(index); }
    bool DynamicInputIsView(size_t index, size_t instance_index) const { return GetDynamicInputStride(index, instance_index); }
    bool OutputIsView(size_t index) const { return GetOutputStride(index); }

    fe::PlatFormInfos* GetPlatformInfo() const { return (fe::PlatFormInfos*)this; }
    template <class T = void> const T* GetCompileInfo() const { return (const T*)ascendsim::call_host("compile_info"); }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }

    ge::graphStatus SetTilingKey(uint64_t key) { return Set(GetResult().key, key); }
    uint64_t GetTilingKey() const { return GetResult().key; }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return Set(GetResult().blocks, blocks); }
    uint32_t GetBlockDim() const { return GetResult().blocks; }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
    uint32_t GetSimdNumBlocks() const { return GetBlockDim(); }
    ge::graphStatus SetNeedAtomic(bool atomic) { return Set(GetResult().atomic, atomic); }
    bool NeedAtomic() const { return GetResult().atomic; }
    ge::graphStatus SetScheduleMode(uint32_t mode) { return Set(GetResult().schedule, mode); }
    uint32_t GetScheduleMode() const { return GetResult().schedule; }
    ge::graphStatus SetLocalMemorySize(uint32_t bytes) { return Set(GetResult().local_memory, bytes); }
    uint32_t GetLocalMemorySize() const { return GetResult().local_memory; }
    ge::graphStatus SetDynUBufSize(uint32_t bytes) { return SetLocalMemorySize(bytes); }
    uint32_t GetDynUBufSize() const { return GetLocalMemorySize(); }
    ASCENDSIM_UNMODELED(gert::TilingContext, SetAicpuBlockDim, ge::graphStatus)
    ASCENDSIM_UNMODELED(gert::TilingContext, SetAicpuNumBlocks, ge::graphStatus)
    ge::graphStatus SetTilingCond(int32_t condition) { return Set(GetResult().condition, condition); }
    int32_t GetTilingCond() const { return GetResult().condition; }
    size_t GetWorkspaceNum() const { return GetResult().workspace_count; }
    size_t* GetWorkspaceSizes(size_t count)
    {
        if (count > 16) return nullptr;
        GetResult().workspace_count = count;
        return GetResult().workspaces;
    }
    TilingData* GetRawTilingData() const { return &GetResult().data; }
    template <class T>
    T* GetTilingData() const
    {
        TilingData* raw = GetRawTilingData();
        if (raw->GetCapacity() < sizeof(T)) return nullptr;
        raw->SetDataSize(sizeof(T));
        return static_cast<T*>(raw->GetData());
    }

private:
    static int64_t GetOffsetOf(const Tensor* tensor) { return tensor ? tensor->GetOffset() : -1; }
    static const Stride* GetStrideOf(const Tensor* tensor) { return tensor && tensor->GetStride().GetDimNum() ? &tensor->GetStride() : nullptr; }
};

}  // namespace gert

#undef ASCENDSIM_INPUTS
