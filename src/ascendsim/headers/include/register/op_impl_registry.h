// Registers an operator's shape inference and tiling functions.
#pragma once
#include "exe_graph/runtime/tiling_context.h"
#include "graph/infer_format_context.h"

namespace gert {

enum class TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };
using KernelContext = ExtendedKernelContext;

class OpImplRegisterV2 {
    const char* op;
    template <class Function>
    OpImplRegisterV2& Register(const char* role, Function function)
    {
        ascendsim::call_host("function", op, role, function);
        return *this;
    }

public:
    using InferShapeKernelFunc = ge::graphStatus (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = ge::graphStatus (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);
    using TilingKernelFunc = ge::graphStatus (*)(TilingContext*);
    using TilingParseFunc = ge::graphStatus (*)(TilingParseContext*);

    explicit OpImplRegisterV2(const char* op) : op(op) {}
    OpImplRegisterV2& InferShape(InferShapeKernelFunc function) { return Register("InferShape", function); }
    OpImplRegisterV2& InferShapeRange(InferShapeRangeKernelFunc function) { return Register("InferShapeRange", function); }
    OpImplRegisterV2& InferDataType(InferDataTypeKernelFunc function) { return Register("InferDataType", function); }
    OpImplRegisterV2& InferOutDataTypeSameWithFirstInput()
    {
        return InferDataType([](InferDataTypeContext* context) {
            for (size_t i = 0; i < context->GetOutputsNum(); ++i) context->SetOutputDataType(i, context->GetInputDataType(0));
            return ge::GRAPH_SUCCESS;
        });
    }
    OpImplRegisterV2& Tiling(TilingKernelFunc function, size_t = 0) { return Register("Tiling", function); }
    template <class Info>
    OpImplRegisterV2& TilingParse(TilingParseFunc function)
    {
        return Register("TilingParse", function).Register("CompileInfo", +[] { return (void*)new Info(); });
    }

    // Host code can read every input in a simulation, so declared dependencies have no effect.
    OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>, std::initializer_list<TilingPlacement> = {}) { return *this; }
    OpImplRegisterV2& HostInputs(std::initializer_list<int32_t>) { return *this; }
    OpImplRegisterV2& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    template <class... Values> OpImplRegisterV2& PrivateAttr(const char*, Values...) { return *this; }

    // These choose formats and precompiled binaries. A run takes the definition's formats and builds its own kernel.
    OpImplRegisterV2& InferFormat(ge::graphStatus (*)(InferFormatContext*)) { return *this; }
    OpImplRegisterV2& GenSimplifiedKey(ge::graphStatus (*)(TilingContext*, ge::char_t*)) { return *this; }
};
using OpImplRegister = OpImplRegisterV2;
using OpImplKernelRegistry = OpImplRegisterV2;

}  // namespace gert

using UINT32 = uint32_t;

#define ASCENDSIM_CONCAT(first, second) first##second
#define ASCENDSIM_UNIQUE(name, number) ASCENDSIM_CONCAT(name, number)
#define IMPL_OP(op) static ::gert::OpImplRegisterV2 ASCENDSIM_UNIQUE(ascendsim_registered_, __COUNTER__) = ::gert::OpImplRegisterV2(#op)
#define IMPL_OP_INFERSHAPE(op) IMPL_OP(op)
#define IMPL_OP_OPTILING(op) IMPL_OP(op)
#define DEVICE_IMPL_OP_OPTILING(op) IMPL_OP(op)
