#include "common.h"

static_assert(FORMAT_X == FORMAT_FRACTAL_NZ && FORMAT_RAW == FORMAT_ND);

KERNEL fractals(GM_ADDR x, GM_ADDR y, GM_ADDR raw, GM_ADDR workspace, GM_ADDR tiling)
{
    for (int i = 0; i < ReadTilingWord(tiling); ++i) {
        BindTensor(y).SetValue(i, BindTensor(x).GetValue(i));
        BindTensor(raw).SetValue(i, BindTensor(x).GetValue(i));
    }
}
