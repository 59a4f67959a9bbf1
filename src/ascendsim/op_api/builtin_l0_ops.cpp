// CANN's l0op functions, which are linked with a hand-written op_api and implemented in builtin_l0_ops.py.
// Each is a weak symbol, because a project may define the same function.
#include "aclnn_kernels/contiguous.h"

template <class... Arguments>
static const aclTensor* call_builtin(const char* name, aclOpExecutor* executor, const Arguments&... arguments)
{
    OP_INPUT(arguments...);
    return (const aclTensor*)ascendsim::call_host("BasicOperator", executor, name);
}

#define DEFINE_BUILTIN(name, parameters, ...) \
    __attribute__((weak)) const aclTensor* l0op::name parameters { return call_builtin(#name, executor, __VA_ARGS__); }

DEFINE_BUILTIN(Contiguous, (const aclTensor* x, aclOpExecutor* executor), x)
DEFINE_BUILTIN(ViewCopy, (const aclTensor* x, const aclTensor* y, aclOpExecutor* executor), x, y)
DEFINE_BUILTIN(Cast, (const aclTensor* x, op::DataType type, aclOpExecutor* executor), x, type)
DEFINE_BUILTIN(Reshape, (const aclTensor* x, const op::Shape& shape, aclOpExecutor* executor),
               x, op::ToShapeVector(shape))
DEFINE_BUILTIN(Reshape, (const aclTensor* x, const aclIntArray* shape, aclOpExecutor* executor), x, shape)
DEFINE_BUILTIN(Transpose, (const aclTensor* x, const aclIntArray* permutation, aclOpExecutor* executor), x, permutation)
DEFINE_BUILTIN(Slice, (const aclTensor* x, const aclIntArray* starts, const aclIntArray* sizes, aclOpExecutor* executor),
               x, starts, sizes)

// Without an executor, this changes the formats of `x` in place.
__attribute__((weak)) const aclTensor* l0op::ReFormat(const aclTensor* x, const op::Format& format,
                                                      aclOpExecutor* executor)
{
    if (executor || !x) return call_builtin("ReFormat", executor, x, format);
    x->SetStorageFormat(format);
    x->SetViewFormat(format);
    x->SetOriginalFormat(format);
    return x;
}
