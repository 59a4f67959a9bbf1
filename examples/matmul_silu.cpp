// out = silu(a @ b + bias), fused: the cube core computes each base block, and a vector core applies SiLU to it.
// a and b are float16 and the other tensors are float32. Launch (usedCoreNum + 1) / 2 blocks.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

using Input = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using Result = MatmulType<TPosition::VECIN, CubeFormat::ND_ALIGN, float>;
using Bias = MatmulType<TPosition::GM, CubeFormat::ND, float>;

template <class T>
__aicore__ inline GlobalTensor<T> MakeGlobalTensor(GM_ADDR address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}

__aicore__ inline void Silu(const LocalTensor<float>& y, const LocalTensor<float>& x, int count)
{
    Muls(y, x, -1.0f, count);
    Exp(y, y, count);
    Adds(y, y, 1.0f, count);
    Div(y, x, y, count);
}

extern "C" __global__ __mix__(1, 2) void matmul_silu(
    GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR out, __kfc_workspace__ GM_ADDR workspace, GM_ADDR tilingData)
{
    const TCubeTiling t = *reinterpret_cast<__gm__ TCubeTiling*>(tilingData);
    TPipe pipe;
    Matmul<Input, Input, Result, Bias, CFG_MDL> matmul;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), matmul, &t);
    if (GetBlockIdx() >= t.usedCoreNum) return;

    TQue<TPosition::VECIN, 1> matmulResults;
    TQue<TPosition::VECOUT, 1> results;
    pipe.InitBuffer(matmulResults, 1, t.baseM * t.baseN * sizeof(float));
    pipe.InitBuffer(results, 1, t.baseM * t.baseN * sizeof(float));

    const int coresAlongM = CeilDivision(t.M, t.singleCoreM);
    const int firstRow = GetBlockIdx() % coresAlongM * t.singleCoreM, firstColumn = GetBlockIdx() / coresAlongM * t.singleCoreN;
    const int m = min(t.singleCoreM, t.M - firstRow), n = min(t.singleCoreN, t.N - firstColumn);
    matmul.SetTail(m, n);
    matmul.SetTensorA(MakeGlobalTensor<half>(a)[firstRow * t.Ka]);
    matmul.SetTensorB(MakeGlobalTensor<half>(b)[firstColumn]);
    matmul.SetBias(MakeGlobalTensor<float>(bias)[firstColumn]);

    // With this tiling, Iterate advances along M first.
    for (int block = 0; matmul.Iterate(); ++block) {
        const int row = block % CeilDivision(m, t.baseM) * t.baseM, column = block / CeilDivision(m, t.baseM) * t.baseN;
        const uint16_t rows = min(t.baseM, m - row);
        const uint32_t columns = min(t.baseN, n - column);

        LocalTensor<float> x = matmulResults.AllocTensor<float>(), y = results.AllocTensor<float>();
        matmul.GetTensorC(x, 0, true);
        matmulResults.EnQue(x);
        x = matmulResults.DeQue<float>();
        Silu(y, x, rows * AlignUp(columns, ONE_BLK_FLOAT_NUM));
        matmulResults.FreeTensor(x);

        results.EnQue(y);
        y = results.DeQue<float>();
        const uint32_t bytes = columns * sizeof(float), gap = (t.N - columns) * sizeof(float);
        DataCopyPad(MakeGlobalTensor<float>(out)[(firstRow + row) * t.N + firstColumn + column], y, DataCopyExtParams{rows, bytes, 0, gap, 0});
        results.FreeTensor(y);
    }
    matmul.End();
}
