#include "common.h"

struct CornerData { int64_t rows, columns, row_stride, column_stride; };

KERNEL corner(GM_ADDR x, GM_ADDR shape, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(int);
    REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR < 1", CornerData);
    GET_TILING_DATA(data, tiling);
    for (int i = 0; i < data.rows * data.columns; ++i) {
        BindTensor(y).SetValue(i, BindTensor(x).GetValue(i / data.columns * data.row_stride + i % data.columns * data.column_stride));
    }
}
