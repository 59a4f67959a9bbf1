// Softmax over each column of `count` float matrices. `rows` is a power of two from 2 to 128, and `cols` a multiple
// of 8. It is also correct without auto-sync. From Python:
//
//     ascendsim.load("examples/column_softmax.cpp").column_softmax[48](x, y, count, rows, cols)
#include "kernel_operator.h"

using namespace AscendC;
using Floats = LocalTensor<float>;

// Reduces the rows of `matrix` pairwise with `combine`. The result is the first row of `work`.
template <class Combine>
__aicore__ inline void ReduceRows(const Floats& work, const Floats& matrix, uint32_t rows, uint32_t cols, Combine combine)
{
    Floats source = matrix;
    for (uint32_t count = rows / 2 * cols; count >= cols; count /= 2, source = work) {
        combine(work, source, source[count], count);
        PipeBarrier<PIPE_V>();
    }
}

// Calls `apply` for each group of 64 columns, with strides that broadcast src1 to all rows (one repeat for each row).
template <class Apply>
__aicore__ inline void BroadcastRow(uint32_t rows, uint32_t cols, Apply apply)
{
    const uint8_t rowBlocks = cols / 8;
    for (uint32_t col = 0; col < cols; col += 64) {
        apply(col, cols - col < 64 ? cols - col : 64, BinaryRepeatParams{1, 1, 1, rowBlocks, rowBlocks, 0});
    }
}

extern "C" __global__ __vector__ void column_softmax(__gm__ float* x, __gm__ float* y, uint32_t count, uint32_t rows,
                                                     uint32_t cols)
{
    const uint64_t size = rows * cols;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer(x, count * size);
    yGm.SetGlobalBuffer(y, count * size);

    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBuffer(inputs, 2, size * sizeof(float));
    pipe.InitBuffer(outputs, 2, size * sizeof(float));
    pipe.InitBuffer(scratch, size / 2 * sizeof(float));
    const Floats row = scratch.Get<float>();

    for (uint32_t i = GetBlockIdx(); i < count; i += GetBlockNum()) {
        Floats in = inputs.AllocTensor<float>();
        DataCopy(in, xGm[i * size], size);
        inputs.EnQue(in);

        in = inputs.DeQue<float>();
        Floats out = outputs.AllocTensor<float>();
        ReduceRows(row, in, rows, cols, [](auto&& dst, auto&& a, auto&& b, uint32_t n) { Max(dst, a, b, n); });
        BroadcastRow(rows, cols, [&](uint32_t col, uint64_t mask, auto strides) { Sub(out[col], in[col], row[col], mask, rows, strides); });
        inputs.FreeTensor(in);
        PipeBarrier<PIPE_V>();
        Exp(out, out, size);
        PipeBarrier<PIPE_V>();
        ReduceRows(row, out, rows, cols, [](auto&& dst, auto&& a, auto&& b, uint32_t n) { Add(dst, a, b, n); });
        BroadcastRow(rows, cols, [&](uint32_t col, uint64_t mask, auto strides) { Div(out[col], out[col], row[col], mask, rows, strides); });
        PipeBarrier<PIPE_V>();
        outputs.EnQue(out);

        out = outputs.DeQue<float>();
        DataCopy(yGm[i * size], out, size);
        outputs.FreeTensor(out);
    }
}
