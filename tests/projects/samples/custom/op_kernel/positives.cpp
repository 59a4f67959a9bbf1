#include "common.h"

KERNEL positives(GM_ADDR x, GM_ADDR y, GM_ADDR shapes, GM_ADDR workspace, GM_ADDR tiling)
{
    SetSysWorkspace(workspace);
    GlobalTensor<float> scratch = BindTensor(GetUserWorkspace(workspace));
    int count = 0;
    for (int i = 0; i < ReadTilingWord(tiling); ++i) {
        if (BindTensor(x).GetValue(i) > 0) scratch.SetValue(count++, BindTensor(x).GetValue(i));  // @store
    }
    for (int i = 0; i < count; ++i) BindTensor(y).SetValue(i, scratch.GetValue(i));
    BindTensor<uint64_t>(shapes).SetValue(0, 1);
    BindTensor<uint64_t>(shapes).SetValue(1, count);
}
