#include "common.h"

KERNEL accumulate(GM_ADDR total, GM_ADDR step, GM_ADDR updated, GM_ADDR before, GM_ADDR workspace, GM_ADDR tiling)
{
    if (reinterpret_cast<uint64_t>(total) % 512) return;
    for (int i = 0; i < ReadTilingWord(tiling); ++i) {
        BindTensor(before).SetValue(i, BindTensor(total).GetValue(i));
        BindTensor(updated).SetValue(i, BindTensor(total).GetValue(i) + BindTensor(step).GetValue(0));
    }
}
