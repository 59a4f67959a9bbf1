#include "answer.h"
#include "kernel_operator.h"

__global__ __aicore__ void answer(GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) { *(__gm__ int32_t*)y = ANSWER * TIMES; }
