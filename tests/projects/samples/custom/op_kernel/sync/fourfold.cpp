#include "../common.h"

KERNEL fourfold(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    LocalTensor<float> values(TPosition::VECCALC, 0, 64);
    DataCopy(values, BindTensor(x), 64);
    PipeBarrier<PIPE_ALL>();
    Muls(values, values, 2.0f, 64);  // @first
    Muls(values, values, 2.0f, 64);  // @second
    PipeBarrier<PIPE_ALL>();
    DataCopy(BindTensor(y), values, 64);
}
