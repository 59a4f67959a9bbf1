#include "gated_swish_tiling_data.h"
#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
class GatedSwishKernel {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR gate, GM_ADDR y, const GatedSwishTilingData& tiling, TPipe& pipe)
    {
        const uint64_t start = GetBlockIdx() * tiling.perCore;
        length = tiling.total - start < tiling.perCore ? tiling.total - start : tiling.perCore;
        tile = tiling.tile;
        beta = tiling.beta;
        xGm.SetGlobalBuffer((__gm__ T*)x + start, length);
        gateGm.SetGlobalBuffer((__gm__ T*)gate + start, length);
        yGm.SetGlobalBuffer((__gm__ T*)y + start, length);
        pipe.InitBuffer(xQueue, BUFFERS, tile * sizeof(T));
        pipe.InitBuffer(gateQueue, BUFFERS, tile * sizeof(T));
        pipe.InitBuffer(yQueue, BUFFERS, tile * sizeof(T));
        pipe.InitBuffer(scratch, 2 * tile * sizeof(float));
    }

    __aicore__ inline void Process()
    {
        for (uint64_t offset = 0; offset < length; offset += tile) {
            const uint32_t count = length - offset < tile ? length - offset : tile;
            CopyIn(xQueue, xGm[offset], count);
            CopyIn(gateQueue, gateGm[offset], count);
            Compute(count);
            CopyOut(offset, count);
        }
    }

private:
    using InQueue = TQue<TPosition::VECIN, 1>;

    __aicore__ inline void CopyIn(InQueue& queue, const GlobalTensor<T>& source, uint32_t count)
    {
        LocalTensor<T> local = queue.AllocTensor<T>();
        const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
        DataCopyPad(local, source, bytes, DataCopyPadExtParams<T>{false, 0, 0, 0});
        queue.EnQue(local);
    }

    // 16-bit types are computed in float.
    __aicore__ inline void Compute(uint32_t count)
    {
        LocalTensor<T> x = xQueue.DeQue<T>();
        LocalTensor<T> gate = gateQueue.DeQue<T>();
        LocalTensor<T> y = yQueue.AllocTensor<T>();
        LocalTensor<float> first = scratch.Get<float>();
        LocalTensor<float> second = first[tile];
        if constexpr (IsSameType<T, float>::value) {
            Swish(first, x, count);
            Mul(y, first, gate, count);
        } else {
            Cast(second, x, RoundMode::CAST_NONE, count);
            PipeBarrier<PIPE_V>();
            Swish(first, second, count);
            Cast(second, gate, RoundMode::CAST_NONE, count);
            PipeBarrier<PIPE_V>();
            Mul(first, first, second, count);
            PipeBarrier<PIPE_V>();
            Cast(y, first, RoundMode::CAST_RINT, count);
        }
        PipeBarrier<PIPE_V>();
        yQueue.EnQue(y);
        xQueue.FreeTensor(x);
        gateQueue.FreeTensor(gate);
    }

    __aicore__ inline void Swish(const LocalTensor<float>& result, const LocalTensor<float>& x, uint32_t count)
    {
        Muls(result, x, -beta, count);
        PipeBarrier<PIPE_V>();
        Exp(result, result, count);
        PipeBarrier<PIPE_V>();
        Adds(result, result, 1.0f, count);
        PipeBarrier<PIPE_V>();
        Div(result, x, result, count);
        PipeBarrier<PIPE_V>();
    }

    __aicore__ inline void CopyOut(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> y = yQueue.DeQue<T>();
        DataCopyPad(yGm[offset], y, DataCopyExtParams{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0});
        yQueue.FreeTensor(y);
    }

    InQueue xQueue, gateQueue;
    TQue<TPosition::VECOUT, 1> yQueue;
    TBuf<TPosition::VECCALC> scratch;
    GlobalTensor<T> xGm, gateGm, yGm;
    uint64_t length;
    uint32_t tile;
    float beta;
};

extern "C" __global__ __aicore__ void gated_swish(GM_ADDR x, GM_ADDR gate, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(GatedSwishTilingData);
    GET_TILING_DATA_WITH_STRUCT(GatedSwishTilingData, tilingData, tiling);
    TPipe pipe;
    GatedSwishKernel<DTYPE_X> kernel;
    kernel.Init(x, gate, y, tilingData, pipe);
    kernel.Process();
}
