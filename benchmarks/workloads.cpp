// Kernels that are typical of language models. Rows are assigned to the cores round-robin.
#include "kernel_operator.h"

using namespace AscendC;
#define KERNEL extern "C" __global__ __vector__ void
#define FOR_EACH_ROW(rows) for (uint64_t row = GetBlockIdx(); row < rows; row += GetBlockNum())

template <class T> __aicore__ inline GlobalTensor<T> MakeGlobal(__gm__ T* pointer)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

// Two double-buffered queues and some scratch space, for rows of `width` elements of up to 4 bytes.
struct Stream {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    uint32_t width;

    __aicore__ Stream(uint32_t width) : width(width)
    {
        pipe.InitBuffer(in, 2, 4 * width);
        pipe.InitBuffer(out, 2, 4 * width);
    }
    template <class T> __aicore__ LocalTensor<T> AllocScratch(uint32_t count)
    {
        TBuf<> buffer;
        pipe.InitBuffer(buffer, count * sizeof(T));
        return buffer.Get<T>();
    }
    // Copies `count` elements from `source`, calls `compute(input, output)`, and copies `resultCount` to `destination`.
    template <class In, class Out, class Compute>
    __aicore__ void ProcessRow(
        __gm__ In* source, uint32_t count, __gm__ Out* destination, uint32_t resultCount, Compute compute)
    {
        auto x = in.AllocTensor<In>();
        DataCopy(x, MakeGlobal(source), count);
        in.EnQue(x);
        x = in.DeQue<In>();
        auto y = out.AllocTensor<Out>();
        compute(x, y);
        in.FreeTensor(x);
        out.EnQue(y);
        y = out.DeQue<Out>();
        DataCopy(MakeGlobal(destination), y, resultCount);
        out.FreeTensor(y);
    }
};

KERNEL rms_norm(__gm__ bfloat16_t* xs, __gm__ bfloat16_t* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    auto wide = stream.AllocScratch<float>(width);
    auto squares = stream.AllocScratch<float>(width);
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, ys + row * width, width, [&](auto x, auto y) {
        Cast(wide, x, RoundMode::CAST_NONE, width);
        Mul(squares, wide, wide, width);
        ReduceSum(squares, squares, squares, width);
        Muls(wide, wide, 1 / sqrt(squares.GetValue(0) / width), width);
        Cast(y, wide, RoundMode::CAST_RINT, width);
    });
}

KERNEL swiglu(__gm__ half* xs, __gm__ half* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, ys + row * width / 2, width / 2, [&](auto x, auto y) {
        Silu(y, x, width / 2);
        Mul(y, y, x[width / 2], width / 2);
    });
}

KERNEL quantize(__gm__ half* xs, __gm__ int8_t* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    auto scratch = stream.AllocScratch<half>(width);
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, ys + row * width, width, [&](auto x, auto y) {
        Abs(scratch, x, width);
        ReduceMax(scratch, scratch, scratch, width);
        Muls(scratch, x, half(127 / float(scratch.GetValue(0))), width);
        Cast(y, scratch, RoundMode::CAST_RINT, width);
    });
}

// Negates the odd elements, by a bit mask.
KERNEL conjugate(__gm__ float* xs, __gm__ float* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    uint64_t even[2] = {0x5555555555555555, 0};
    uint64_t odd[2] = {~even[0], 0};
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, ys + row * width, width, [&](auto x, auto y) {
        Muls(y, x, 1.0f, even, width / 64, {});
        Muls(y, x, -1.0f, odd, width / 64, {});
    });
}

KERNEL embedding(__gm__ float* table, __gm__ int32_t* tokens, __gm__ float* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    FOR_EACH_ROW(rows) {
        const uint64_t token = MakeGlobal(tokens).GetValue(row);
        stream.ProcessRow(table + token * width, width, ys + row * width, width, [&](auto x, auto y) {
            Adds(y, x, 0.0f, width);
        });
    }
}

KERNEL sort_rows(__gm__ float* xs, __gm__ float* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    auto pairs = stream.AllocScratch<float>(2 * width);
    auto scratch = stream.AllocScratch<float>(2 * width);
    auto indexes = stream.AllocScratch<int32_t>(width);
    auto order = stream.AllocScratch<uint32_t>(width);
    CreateVecIndex(indexes, 0, width);
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, ys + row * width, width, [&](auto x, auto y) {
        Sort<float, true>(pairs, x, indexes.ReinterpretCast<uint32_t>(), scratch, width / 32);
        Extract(y, order, pairs, width / 32);
    });
}

KERNEL running_sum(__gm__ float* xs, __gm__ float* ys, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, ys + row * width, width, [&](auto x, auto y) {
        float sum = 0;
        for (uint32_t i = 0; i < width; ++i) {
            sum += x.GetValue(i);
            y.SetValue(i, sum);
        }
    });
}

// Accumulates all the rows in `y`, with atomic copies.
KERNEL sum_rows(__gm__ float* xs, __gm__ float* y, uint32_t rows, uint32_t width)
{
    Stream stream(width);
    SetAtomicAdd<float>();
    FOR_EACH_ROW(rows) stream.ProcessRow(xs + row * width, width, y, width, [&](auto x, auto y) {
        Adds(y, x, 0.0f, width);
    });
    SetAtomicNone();
}

// Copies strips of 25 columns, so that every row of a copy is short and not aligned to a data block.
KERNEL strips(__gm__ float* xs, __gm__ float* ys, uint32_t rows, uint32_t width)
{
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 2, 512 * 128);
    FOR_EACH_ROW(rows / 512 * (width / 25)) {
        const uint64_t first = row / (width / 25) * 512 * width + row % (width / 25) * 25;
        auto strip = queue.AllocTensor<float>();
        DataCopyPad(strip, MakeGlobal(xs + first), DataCopyExtParams{512, 100, 4 * width - 100, 0, 0}, {true, 0, 7, 0});
        queue.EnQue(strip);
        strip = queue.DeQue<float>();
        DataCopyPad(MakeGlobal(ys + first), strip, DataCopyExtParams{512, 100, 0, 4 * width - 100, 0});
        queue.FreeTensor(strip);
    }
}

// In each step a core passes its row, plus one, to the next core. `xs` holds two generations of rows.
KERNEL ring(__gm__ float* xs, uint32_t steps, uint32_t width)
{
    Stream stream(width);
    const uint64_t cores = GetBlockNum();
    const uint64_t core = GetBlockIdx();
    for (uint32_t step = 0; step < steps; ++step) {
        auto source = xs + (step % 2 * cores + core) * width;
        auto destination = xs + ((step + 1) % 2 * cores + (core + 1) % cores) * width;
        stream.ProcessRow(source, width, destination, width, [&](auto x, auto y) { Adds(y, x, 1.0f, width); });
        SyncAll();
    }
}
