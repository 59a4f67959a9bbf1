#include "../common/ordering.h"
#include "kernel_operator.h"
#include "scale_tiling.h"
using namespace AscendC;

template <class T, bool absolute, int kibibytes>
__global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(ScaleTiling);
    GET_TILING_DATA_WITH_STRUCT(ScaleTiling, data, tiling);
    GET_TILING_DATA_MEMBER(ScaleTiling, factor, factor, tiling);
    const int64_t start = GetBlockIdx() * data.block_length, count = min(data.block_length, data.total - start);
    GlobalTensor<T> source, target;
    source.SetGlobalBuffer((__gm__ T*)x + start);
    target.SetGlobalBuffer((__gm__ T*)y + start);
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, kibibytes << 10);
    LocalTensor<T> values = buffer.Get<T>();
    const DataCopyExtParams copy_params(1, count * sizeof(T), 0, 0, 0);
    DataCopyPad(values, source, copy_params, DataCopyPadExtParams<T>());
    SYNC_PIPES(MTE2_V);
    Muls(values, values, T(factor), count);
    Adds(values, values, T(OFFSET), count);
    if constexpr (absolute) Abs(values, values, count);
    SYNC_PIPES(V_MTE3);
    DataCopyPad(target, values, copy_params);
}
