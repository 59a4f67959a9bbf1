#include "kernel_operator.h"
using namespace AscendC;

#if ORIG_DTYPE_X != DT_FLOAT || DT_FLOAT == DT_FLOAT16
#error "the flags of AddOpTestCase, or the macros of types, are missing"
#endif

// Key 1 is right, key 2 has a race, and key 3 has the wrong sign.
extern "C" __global__ __aicore__ void offset(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    if (GetUserWorkspace(workspace) != workspace) return;  // in this kind of build there is no system part
    ascendc_assert(!TILING_KEY_IS(4), "no such key");
    GlobalTensor<DTYPE_X> source, target;
    source.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    target.SetGlobalBuffer((__gm__ DTYPE_X*)y);
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 1024);
    LocalTensor<DTYPE_X> values = buffer.Get<DTYPE_X>();
    DataCopy(values, source, data.count);
    PipeBarrier<PIPE_ALL>();
    Adds(values, values, TILING_KEY_IS(3) ? -data.step : data.step, data.count);
    if (!TILING_KEY_IS(2)) PipeBarrier<PIPE_ALL>();
    DataCopy(target, values, data.count);
}
