// Utilities for shapes and constant inputs, for shape inference and tiling functions.
#pragma once
#include <algorithm>

#include "log/log.h"

namespace Ops::Base {

inline bool IsUnknownRank(const gert::Shape& shape) { return shape.GetDimNum() == 1 && shape[0] == ge::UNKNOWN_DIM_NUM; }
inline bool IsUnknownShape(const gert::Shape& shape) { return std::count(&shape[0], &shape[shape.GetDimNum()], ge::UNKNOWN_DIM); }
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownShape(int64_t rank, gert::Shape& shape)
{
    for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
}

template <class Rank, class Axis> bool CheckAxisBounds(Rank dimNum, Axis axis) { return ascendsim::call_host("is_valid_axis", dimNum, axis); }

template <class T>
void GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape)
{
    shape.SetScalar();
    for (int64_t i = 0; i < tensor->GetShapeSize(); ++i) shape.AppendDim(tensor->GetData<T>()[i]);
}
template <class Context>
bool GetConstIntToShape(Context* context, int64_t index, gert::Shape& shape)
{
    return ascendsim::call_host("integers", context->GetInputTensor(index), &shape);
}
template <class Context, class T>
bool GetConstInt(Context* context, int64_t index, T& value)
{
    gert::Shape values;
    if (!GetConstIntToShape(context, index, values) || !values.GetDimNum()) return false;
    value = T(values[0]);
    return true;
}

inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result)
{
    return ascendsim::call_host("broadcast", shapes.data(), shapes.size(), result);
}
inline bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result) { return BroadcastShape({first, second}, result); }
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs)
{
    std::vector<const gert::Shape*> shapes;
    for (size_t i = 0; i < inputs && context->GetInputShape(i); ++i) shapes.push_back(context->GetInputShape(i));
    return BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 2); }
inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 1); }

inline ge::graphStatus InferReducedShape(const gert::Shape* shape, const std::vector<int64_t>& axes, bool keep, gert::Shape* result)
{
    return ascendsim::call_host("reduce", shape, axes.data(), axes.size(), keep, result) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}
template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return InferReducedShape(shape, {axes, axes + count}, true, result);
}
template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return InferReducedShape(shape, {axes, axes + count}, false, result);
}
template <class T>
ge::graphStatus ReduceDims(const gert::Shape* shape, const gert::Tensor* axes, int32_t count, bool keep, gert::Shape* result)
{
    return InferReducedShape(shape, {axes->GetData<T>(), axes->GetData<T>() + count}, keep, result);
}
// Input 1 has the axes, and attribute 0 says whether they are kept.
inline ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context)
{
    gert::Shape axes;
    const bool* keep = context->GetAttrs()->GetBool(0);
    OP_CHECK_NULL_WITH_CONTEXT(context, keep);
    if (!GetConstIntToShape(context, 1, axes)) return ge::GRAPH_FAILED;
    return InferReducedShape(context->GetInputShape(0), {&axes[0], &axes[axes.GetDimNum()]}, *keep, context->GetOutputShape(0));
}

}  // namespace Ops::Base
