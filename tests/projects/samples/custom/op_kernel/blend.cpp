#include "common.h"

#if ORIG_DTYPE_Y == DT_INT32
constexpr float ROUNDING = 0.5f;
#else
constexpr float ROUNDING = 0;
#endif

KERNEL blend(GM_ADDR bias, GM_ADDR xs, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    ListTensorDesc list(xs);
    for (int i = 0; i < data.size; ++i) {
        float sum = data.shift + (bias ? BindTensor<DTYPE_BIAS>(bias).GetValue(i) : 0);
        for (int k = 0; k < data.weights.count; ++k) {
            sum += data.weights.values[k] * BindTensor<DTYPE_XS>(list.GetDataPtr<DTYPE_XS>(k)).GetValue(i);
        }
        if (TILING_KEY_IS(10)) {
            BindTensor<DTYPE_Y>(y).SetValue(i, sum + ROUNDING);
        } else if (TILING_KEY_IS(11)) {
            BindTensor<DTYPE_Y>(y).SetValue(i, -sum);
        }
    }
}
