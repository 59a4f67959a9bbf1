// High-level calls, and the same computations with basic instructions.
#include "kernel_operator.h"
using namespace AscendC;

enum Variant { HIGH_LEVEL, BASIC };
constexpr int ROWS = 16;
constexpr int WIDTH = 64;
constexpr int MAX_COUNT = ROWS * WIDTH;

using FloatTensor = LocalTensor<float>;

__aicore__ inline void BasicSigmoid(const FloatTensor& y, const FloatTensor& x, const FloatTensor& tmp, int count)
{
    Duplicate(tmp, 1.0f, count);
    PipeBarrier<PIPE_V>();
    Muls(tmp[MAX_COUNT], x, -1.0f, count);
    PipeBarrier<PIPE_V>();
    Exp(tmp[MAX_COUNT], tmp[MAX_COUNT], count);
    PipeBarrier<PIPE_V>();
    Adds(tmp[MAX_COUNT], tmp[MAX_COUNT], 1.0f, count);
    PipeBarrier<PIPE_V>();
    Div(y, tmp, tmp[MAX_COUNT], count);
    PipeBarrier<PIPE_V>();
}

__aicore__ inline void BasicSoftMax(const FloatTensor& y, const FloatTensor& x, const FloatTensor& tmp)
{
    const FloatTensor packed = tmp[MAX_COUNT];
    const FloatTensor blocks = tmp[MAX_COUNT + ROWS];
    const BinaryRepeatParams byRow(1, 1, 0, 8, 8, 1);
    WholeReduceMax(packed, x, WIDTH, ROWS, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    PipeBarrier<PIPE_V>();
    Brcb(blocks, packed, ROWS / 8, {1, 8});
    PipeBarrier<PIPE_V>();
    Sub(tmp, x, blocks, WIDTH, ROWS, byRow);
    PipeBarrier<PIPE_V>();
    Exp(tmp, tmp, MAX_COUNT);
    PipeBarrier<PIPE_V>();
    WholeReduceSum(packed, tmp, WIDTH, ROWS, 1, 1, 8);
    PipeBarrier<PIPE_V>();
    Brcb(blocks, packed, ROWS / 8, {1, 8});
    PipeBarrier<PIPE_V>();
    Div(y, tmp, blocks, WIDTH, ROWS, byRow);
    PipeBarrier<PIPE_V>();
}

// Computes Sigmoid of `count` elements, or SoftMax of all the elements if `count` is 0, `callCount` times.
extern "C" __global__ __aicore__ void repeat_call(float* input, float* output, int variant, int count, int callCount)
{
    TPipe pipe;
    TBuf<> data, scratch;
    pipe.InitBuffer(data, 2 * MAX_COUNT * sizeof(float));
    pipe.InitBuffer(scratch, 2 * MAX_COUNT * sizeof(float));
    const FloatTensor x = data.Get<float>();
    const FloatTensor y = x[MAX_COUNT];
    const FloatTensor tmp = scratch.Get<float>();
    const LocalTensor<uint8_t> tmpBytes = scratch.Get<uint8_t>();
    GlobalTensor<float> inputGm, outputGm;
    inputGm.SetGlobalBuffer(input);
    outputGm.SetGlobalBuffer(output);
    DataCopy(x, inputGm, MAX_COUNT);
    PipeBarrier<PIPE_ALL>();
    for (int call = 0; call < callCount; ++call) {
        if (count && variant == HIGH_LEVEL) {
            Sigmoid(y, x, tmpBytes, count);
        } else if (count) {
            BasicSigmoid(y, x, tmp, count);
        } else if (variant == HIGH_LEVEL) {
            SoftMax<float>(y, x, tmpBytes, SoftMaxTiling{}, {ROWS, WIDTH, ROWS, WIDTH});
        } else {
            BasicSoftMax(y, x, tmp);
        }
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(outputGm, y, count ? count : MAX_COUNT);
}
