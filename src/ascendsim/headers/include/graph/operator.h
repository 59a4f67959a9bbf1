// A node of the graph compiler. Format selection and verification functions take one, and a run calls none of those.
#pragma once
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ascendsim/unmodeled.h"
#include "graph/tensor.h"

namespace ge {

using std::function, std::make_shared, std::shared_ptr, std::string, std::vector;

struct TensorDesc {
    TensorDesc() = default;
    explicit TensorDesc(Shape, Format = FORMAT_ND, DataType = DT_FLOAT) {}
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetShape, Shape)
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetOriginShape, Shape)
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetFormat, Format)
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetOriginFormat, Format)
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetDataType, DataType)
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetSize, int64_t)
    ASCENDSIM_UNMODELED(ge::TensorDesc, GetShapeRange, graphStatus)
    ASCENDSIM_UNMODELED(ge::TensorDesc, SetShape, void)
    ASCENDSIM_UNMODELED(ge::TensorDesc, SetOriginShape, void)
    ASCENDSIM_UNMODELED(ge::TensorDesc, SetFormat, void)
    ASCENDSIM_UNMODELED(ge::TensorDesc, SetOriginFormat, void)
    ASCENDSIM_UNMODELED(ge::TensorDesc, SetDataType, void)
    ASCENDSIM_UNMODELED(ge::TensorDesc, SetShapeRange, graphStatus)
};

struct Tensor {
    ASCENDSIM_UNMODELED(ge::Tensor, GetTensorDesc, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Tensor, GetData, uint8_t*)
    ASCENDSIM_UNMODELED(ge::Tensor, GetSize, size_t)
    ASCENDSIM_UNMODELED(ge::Tensor, GetDataType, DataType)
};

class Operator {
public:
    std::string GetName() const { ::ascendsim::reject_call("ge::Operator::GetName"); }
    graphStatus GetName(AscendString&) const { ::ascendsim::reject_call("ge::Operator::GetName"); }
    std::string GetOpType() const { ::ascendsim::reject_call("ge::Operator::GetOpType"); }
    graphStatus GetOpType(AscendString&) const { ::ascendsim::reject_call("ge::Operator::GetOpType"); }
    ASCENDSIM_UNMODELED(ge::Operator, GetAttr, graphStatus)
    ASCENDSIM_UNMODELED(ge::Operator, SetAttr, Operator&)
    ASCENDSIM_UNMODELED(ge::Operator, GetInputsSize, size_t)
    ASCENDSIM_UNMODELED(ge::Operator, GetOutputsSize, size_t)
    ASCENDSIM_UNMODELED(ge::Operator, GetInputDesc, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Operator, GetInputDescByName, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Operator, TryGetInputDesc, graphStatus)
    ASCENDSIM_UNMODELED(ge::Operator, GetDynamicInputDesc, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Operator, GetDynamicInputNum, int32_t)
    ASCENDSIM_UNMODELED(ge::Operator, GetInputConstData, graphStatus)
    ASCENDSIM_UNMODELED(ge::Operator, GetOutputDesc, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Operator, GetOutputDescByName, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Operator, GetDynamicOutputDesc, TensorDesc)
    ASCENDSIM_UNMODELED(ge::Operator, UpdateInputDesc, graphStatus)
    ASCENDSIM_UNMODELED(ge::Operator, UpdateOutputDesc, graphStatus)
    ASCENDSIM_UNMODELED(ge::Operator, UpdateDynamicOutputDesc, graphStatus)
    ASCENDSIM_UNMODELED(ge::Operator, InferShapeAndType, graphStatus)
};

}  // namespace ge
