"""Matmul and its tiling classes from C++, and the two examples that use Matmul."""

import json
import runpy
from dataclasses import fields

import numpy as np
import pytest
from support import ROOT, run_cli, write_source_file

import ascendsim
from ascendsim import chips
from ascendsim.isa import tilings
from ascendsim.tiling import cube_tiling, problem, search

PROGRAM = """
#include "acl/acl.h"
#include "kernel_operator.h"
#include "tiling/tiling_api.h"
#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
using namespace AscendC;

constexpr int M = 40, N = 48, K = 80;
using In = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using Out = MatmulType<TPosition::GM, CubeFormat::ND, float>;
constexpr auto CONSTANT = GetMatmulApiTiling<In, In, Out, Out>(
    GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{M, N, K, 32, 32, 32}));
static_assert(CONSTANT.stepKa == 3 && CONSTANT.cfg.doMultiDataLoad);

template <class T>
GlobalTensor<T> At(const void* address) { GlobalTensor<T> t; t.SetGlobalBuffer((T*)address); return t; }

// Reads B at an offset of `shift` elements.
void CopyB(const LocalTensor<int8_t>& block, const void* b, int row, int col, int k, int n,
           uint64_t pitch, uint64_t shift)
{
    DataCopy(block.ReinterpretCast<half>(), At<half>(b)[shift + row * 32 * pitch + col * 32],
             Nd2NzParams(1, k, n, 0, pitch, AlignUp(k, 16), 1, 0));
}

__global__ __aicore__ void twice(GM_ADDR x, GM_ADDR c, TCubeTiling tiling)
{
    TPipe pipe;
    Matmul<In, In, Out> planned;
    Matmul<In, In, Out, Out, CONSTANT, MatmulCallBackFunc<nullptr, nullptr, CopyB>> constant;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), planned, &tiling, constant, (TCubeTiling*)nullptr);
    planned.SetTensorA(At<half>(x));
    planned.SetTensorB(At<half>(x));
    while (planned.Iterate()) planned.GetTensorC(At<float>(c));
    constant.SetOrgShape(M, N, K);
    constant.SetUserDefInfo(N);
    constant.SetSelfDefineData(3);
    constant.SetTensorA(At<half>(x));
    constant.SetTensorB(At<half>(x));
    constant.IterateAll(At<float>(c)[M * N]);
}

int main()
{
    using namespace matmul_tiling;
    MatmulApiTiling request(*platform_ascendc::PlatformAscendCManager::GetInstance());
    request.SetAType(TPosition::GM, CubeFormat::ND, matmul_tiling::DataType::DT_FLOAT16);
    request.SetShape(M, N, K);
    request.SetFixSplit(16, 32);
    optiling::TCubeTiling tiling;
    if (request.GetTiling(tiling) != 0 || tiling.get_baseN() != 32) return 3;

    half x[K * N + 3];
    float c[2 * M * N];
    for (int i = 0; i < K * N + 3; ++i) x[i] = half(float(i % 7));
    void *input, *output;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtMalloc(&input, sizeof x, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc(&output, sizeof c, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(input, sizeof x, x, sizeof x, ACL_MEMCPY_HOST_TO_DEVICE);
    twice<<<1, nullptr, nullptr>>>((uint8_t*)input, (uint8_t*)output, tiling);
    aclrtSynchronizeDevice();
    aclrtMemcpy(c, sizeof c, output, sizeof c, ACL_MEMCPY_DEVICE_TO_HOST);
    for (float value : c) std::cout << value << " ";

    request.SetFixSplit(256, 256);
    std::cout << request.GetTiling(tiling) << std::endl;
}
"""


def test_host_tiling_gives_correct_result_and_rejects_oversized_block(tmp_path):
    process = run_cli("run", write_source_file(PROGRAM, ".asc"), "--json", tmp_path / "run.json")
    *values, status = map(float, process.stdout.split())
    x = np.arange(80 * 48 + 3) % 7
    expected = [x[: 40 * 80].reshape(40, 80) @ x[shift:][: 80 * 48].reshape(80, 48) for shift in (0, 3)]
    np.testing.assert_array_equal(np.reshape(values, (2, 40, 48)), expected)
    (finding,) = json.loads((tmp_path / "run.json").read_text())["findings"]
    assert (status, finding["kind"]) == (-1, "bad-parameter")
    assert "takes 262144 B, and L0C has 131072" in finding["message"]


def test_tiling_fields_have_same_order_in_python_and_cxx():
    python_names = [field.name.replace("_", "") for field in fields(cube_tiling.CubeTiling)]
    assert python_names == [name.lower() for name in tilings.get_member_types("TCubeTiling")]


@pytest.mark.parametrize(("m", "n", "k", "cores"), [(333, 301, 70, 3), (256, 512, 300, 48)])
def test_matmul_silu_example_matches_numpy(m, n, k, cores):
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(-1, 1, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    bias = rng.standard_normal(n, np.float32)
    out = np.zeros((m, n), np.float32)
    gemm = problem.Gemm(problem.Axes(m, n, k), bias_bits=32, c_in_ub=True)
    tiling = search.tile(gemm, problem.Space.of(chips.get()), problem.Wishes(cores))
    kernel = ascendsim.load(ROOT / "examples" / "matmul_silu.cpp").matmul_silu[(tiling.used_core_num + 1) // 2]
    launch = kernel(a, b, bias, out, np.empty(16 << 20, np.uint8), np.frombuffer(bytearray(bytes(tiling)), np.uint8))
    x = a.astype(np.float64) @ b.astype(np.float64) + bias
    np.testing.assert_allclose(out, x / (1 + np.exp(-x)), rtol=1e-4, atol=1e-4)
    assert launch.findings == []


def test_flash_attention_example_matches_reference():
    example = runpy.run_path(str(ROOT / "examples" / "flash_attention.py"))
    q, k, v = 2 * np.random.default_rng(0).standard_normal((3, 3, 192, 64)).astype(np.float16)
    out, launch = example["flash_attention"](q, k, v)
    np.testing.assert_allclose(out, example["reference"](q, k, v), atol=1e-2)
    assert launch.findings == []
