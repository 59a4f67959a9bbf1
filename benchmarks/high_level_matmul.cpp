// c = a @ b in float16, with one single-core shape per cube core.
#define ASCENDC_CUBE_ONLY
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

extern "C" __global__ __cube__ void high_level_matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR tilingData)
{
    const TCubeTiling tiling = *reinterpret_cast<__gm__ TCubeTiling*>(tilingData);
    const int rowSplits = CeilDivision(tiling.M, tiling.singleCoreM);
    const int top = GetBlockIdx() % rowSplits * tiling.singleCoreM;
    const int left = GetBlockIdx() / rowSplits * tiling.singleCoreN;
    GlobalTensor<half> x, y, z;
    x.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(a) + top * tiling.Ka);
    y.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(b) + left);
    z.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(c) + top * tiling.N + left);

    using HalfMatrix = MatmulType<TPosition::GM, CubeFormat::ND, half>;
    TPipe pipe;
    Matmul<HalfMatrix, HalfMatrix, HalfMatrix, HalfMatrix, CFG_MDL> matmul;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), matmul, &tiling);
    matmul.SetTail(min(tiling.singleCoreM, tiling.M - top), min(tiling.singleCoreN, tiling.N - left));
    matmul.SetTensorA(x);
    matmul.SetTensorB(y);
    matmul.IterateAll(z);
    matmul.End();
}
