// Checks of a hand-written op_api's arguments.
#pragma once
#include "opdev/common_types.h"

#define ASCENDSIM_REQUIRE(condition, on_failure, ...) OP_CHECK(condition, OP_LOGE(0, __VA_ARGS__), on_failure)
#define ASCENDSIM_TYPE_IS(condition, tensor, on_failure, expected) \
    ASCENDSIM_REQUIRE(condition, on_failure, "%s has the type %s, expected %s", #tensor, op::ToString((tensor)->GetDataType()).GetString(), op::ToString(expected).GetString())
#define ASCENDSIM_SHAPE_IS(condition, tensor, on_failure, expected, other) \
    ASCENDSIM_REQUIRE(condition, on_failure, "%s has the shape %s, expected " expected " %s", #tensor, (tensor)->ToString().GetString(), op::ToString(other).GetString())
#define ASCENDSIM_RANK_IS(tensor, relation, rank, on_failure) \
    ASCENDSIM_SHAPE_IS((tensor)->GetViewShape().GetDimNum() relation size_t(rank), tensor, on_failure, "a rank " #relation, int64_t(rank))

#define OP_CHECK_NULL(pointer, on_failure) ASCENDSIM_REQUIRE((pointer) != nullptr, on_failure, "%s is null", #pointer)
#define OP_CHECK_COMM_INPUT(size, executor) OP_CHECK_NOTNULL(size); OP_CHECK_NOTNULL(executor)
#define OP_CHECK_DTYPE_NOT_SUPPORT(tensor, types, on_failure) ASCENDSIM_TYPE_IS(op::CheckType((tensor)->GetDataType(), types), tensor, on_failure, types)
#define OP_CHECK_DTYPE_NOT_MATCH(tensor, type, on_failure) ASCENDSIM_TYPE_IS((tensor)->GetDataType() == (type), tensor, on_failure, type)
#define OP_CHECK_DTYPE_NOT_SAME(tensor, other, on_failure) OP_CHECK_DTYPE_NOT_MATCH(tensor, (other)->GetDataType(), on_failure)
#define OP_CHECK_RESULT_DTYPE_CAST_FAILED(type, target, on_failure) \
    ASCENDSIM_REQUIRE(op::CanCast(type, target), on_failure, "a result of type %s cannot be cast to %s", op::ToString(type).GetString(), op::ToString(target).GetString())
#define OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(tensor, shape, on_failure) ASCENDSIM_SHAPE_IS((tensor)->GetViewShape() == (shape), tensor, on_failure, "the shape", shape)
#define OP_CHECK_SHAPE_NOT_EQUAL(tensor, other, on_failure) OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(tensor, (other)->GetViewShape(), on_failure)
#define OP_CHECK_BROADCAST_WITH_SHAPE(tensor, shape, on_failure) \
    ASCENDSIM_SHAPE_IS(op::CheckBroadcastShape((tensor)->GetViewShape(), shape), tensor, on_failure, "a shape that broadcasts with", shape)
#define OP_CHECK_BROADCAST(tensor, other, on_failure) OP_CHECK_BROADCAST_WITH_SHAPE(tensor, (other)->GetViewShape(), on_failure)
#define OP_CHECK_BROADCAST_AND_INFER_SHAPE(tensor, other, result, on_failure) \
    ASCENDSIM_SHAPE_IS(op::BroadcastInferShape((tensor)->GetViewShape(), (other)->GetViewShape(), result), tensor, on_failure, "a shape that broadcasts with", (other)->GetViewShape())
#define OP_CHECK_WRONG_DIMENSION(tensor, rank, on_failure) ASCENDSIM_RANK_IS(tensor, ==, rank, on_failure)
#define OP_CHECK_MAX_DIM(tensor, rank, on_failure) ASCENDSIM_RANK_IS(tensor, <=, rank, on_failure)
#define OP_CHECK_MIN_DIM(tensor, rank, on_failure) ASCENDSIM_RANK_IS(tensor, >=, rank, on_failure)
#define OP_CHECK_INFERSHAPE(failed, on_failure, ...) ASCENDSIM_REQUIRE(!(failed), on_failure, __VA_ARGS__)
#define OP_CHECK_ADD_TO_LAUNCHER_LIST_AICORE OP_CHECK_INFERSHAPE
