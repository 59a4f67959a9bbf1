"""Cube and mixed kernels: the cores that run them, their synchronization, and their findings.

Each faulty kernel is correct if its argument `fixed` is true. The lines of the finding end in a `// @` marker.
"""

import numpy as np
import pytest
from finding_support import assert_finding
from support import PRELUDE, ROOT, build_kernels, collect_findings, get_line_markers, run_cli, write_source_file

import ascendsim
from ascendsim.compiler import core_type_inference, driver
from ascendsim.loader import build_metadata
from ascendsim.runtime.kernel import CUBE_ONLY, MIX_1_1, MIX_1_2, VECTOR_ONLY
from ascendsim.support.errors import InputError

SOURCE = r"""
template <HardEvent event> void SetAndWait() { SetFlag<event>(0); WaitFlag<event>(0); }
inline void BarrierAll() { PipeBarrier<PIPE_ALL>(); }
#define DECLARE_TENSORS \
    GlobalTensor<half> xGm; \
    GlobalTensor<float> yGm; \
    xGm.SetGlobalBuffer(x); \
    yGm.SetGlobalBuffer(y); \
    LocalTensor<half> l1(TPosition::A1, 0, 4096), a(TPosition::A2, 0, 4096), b(TPosition::B2, 0, 4096); \
    LocalTensor<float> c(TPosition::CO1, 0, 4096), ub(TPosition::VECCALC, 0, 256); \
    const LoadData2DParams oneFractal(0, 1, 1, 0, 0, false, 0); \
    MmadParams shape(16, 16, 16, 0, false, true); \
    FixpipeParamsV220 fixpipeParams(16, 16, 16, 16, false)
#define LOAD_OPERANDS LoadData(a, xGm, oneFractal); LoadData(b, xGm, oneFractal); BarrierAll()
#define CASE(name, coreType) extern "C" __global__ coreType void name(half* x, float* y, bool fixed)

CASE(fill_then_load, __cube__) {
    DECLARE_TENSORS;
    Fill(l1, InitConstValueParams<half>(1, 16, 0, 0));  // @ first
    if (fixed) PipeBarrier<PIPE_MTE2>();
    DataCopy(l1, xGm, Nd2NzParams(1, 10, 16, 0, 16, 16, 1, 0));  // @ second
}
CASE(accumulator_not_allocated, __cube__) {
    DECLARE_TENSORS;
    LocalTensor<float> accumulator;
    if (fixed) accumulator = c;
    LOAD_OPERANDS;
    Mmad(accumulator, a, b, shape);  // @ first
    BarrierAll();
    Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);
}
CASE(flag_not_set_before_loop, __cube__) {
    DECLARE_TENSORS;
    SetFlag<HardEvent::M_MTE1>(0);
    if (fixed) SetFlag<HardEvent::M_MTE1>(1);
    DataCopy(l1, xGm, 256);
    LOAD_OPERANDS;
    for (int i = 0; i < 4; ++i) {
        WaitFlag<HardEvent::M_MTE1>(i % 2);  // @ first
        LoadData(a[i % 2 * 256], l1, oneFractal);
        SetAndWait<HardEvent::MTE1_M>();
        Mmad(c[i * 256], a[i % 2 * 256], b, shape);
        SetFlag<HardEvent::M_MTE1>(i % 2);  // @ second
    }
    WaitFlag<HardEvent::M_MTE1>(0);
    WaitFlag<HardEvent::M_MTE1>(1);
}
CASE(signal_by_intrinsics, __mix__(1, 2)) {
    DECLARE_TENSORS;
    set_ffts_base_addr(0);
    if ASCEND_IS_AIV {
        if (GetBlockIdx() == 0) {
            Duplicate(ub, 1.0f, 8);
            BarrierAll();
            DataCopy(yGm, ub, 8);  // @ first
        }
        ffts_cross_core_sync(fixed ? PIPE_MTE3 : PIPE_MTE2, 1 | (2 << 4) | (9 << 8));  // mode 2, flag 9
    } else {
        wait_flag_dev(9);
        if (GetBlockIdx() == 0) DataCopy(l1.ReinterpretCast<float>(), yGm, 8);  // @ second
    }
}
CASE(flag_overflow, __mix__(1, 2)) {
    for (int i = 0; i < 20; ++i) {
        if ASCEND_IS_AIV {
            CrossCoreSetFlag<2, PIPE_MTE3>(3);  // @ first
            if (fixed && i % 10 == 9) CrossCoreWaitFlag(4);
        } else {
            CrossCoreWaitFlag(3);
            if (fixed && i % 10 == 9) CrossCoreSetFlag<2, PIPE_FIX>(4);
        }
    }
}
CASE(accumulator_read_early, __cube__) {
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    Mmad(c, a, b, shape);  // @ first
    if (fixed) SetAndWait<HardEvent::M_FIX>();
    Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);  // @ second
}
CASE(small_mmads_without_barrier, __cube__) {
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    Mmad(c, a, b, shape);  // @ first
    if (fixed) PipeBarrier<PIPE_M>();
    Mmad(c, a, b, MmadParams(16, 16, 16, 0, false, false));  // @ second
}
CASE(unit_flag_never_set, __cube__) {
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    for (int i = 0; i < 2; ++i) {
        shape.unitFlag = fixed ? 3 : 2;
        fixpipeParams.unitFlag = 3;
        Mmad(c, a, b, shape);
        Fixpipe(yGm[(GetBlockIdx() * 2 + i) * 256], c, fixpipeParams);  // @ first
    }
}
CASE(unit_flag_never_cleared, __cube__) {
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    for (int i = 0; i < 2; ++i) {
        shape.unitFlag = fixed && i == 0 ? 2 : 3;
        Mmad(c, a, b, shape);  // @ first
        PipeBarrier<PIPE_M>();
    }
}
CASE(accumulator_not_initialized, __cube__) {
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    Mmad(c, a, b, MmadParams(16, 16, 16, 0, false, fixed));  // @ first
    BarrierAll();
    Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);  // @ second
}
CASE(short_operand, __cube__) {
    DECLARE_TENSORS;
    DataCopy(l1, xGm, Nd2NzParams(1, 10, 16, 0, 16, 16, 1, 0));
    LOAD_OPERANDS;
    LoadData(b, l1, LoadData2DParams(0, 1, 1, 0, 0, true, 0));  // @ first
    BarrierAll();
    Mmad(c, a, b, MmadParams(16, 16, fixed ? 10 : 16, 0, false, true));
    BarrierAll();
    Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);  // @ second
}
CASE(padding_rows_stored, __cube__) {
    DECLARE_TENSORS;
    DataCopy(l1, xGm, Nd2NzParams(1, 10, 16, 0, 16, 16, 1, 0));
    LOAD_OPERANDS;
    LoadData(a, l1, oneFractal);  // @ first
    BarrierAll();
    Mmad(c, a, b, shape);
    BarrierAll();
    fixpipeParams.mSize = fixed ? 10 : 16;
    Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);  // @ second
}
CASE(flag_on_wrong_pipe, __mix__(1, 2)) {
    DECLARE_TENSORS;
    if ASCEND_IS_AIC {
        LOAD_OPERANDS;
        Mmad(c, a, b, shape);
        BarrierAll();
        Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);  // @ first
        if (fixed) CrossCoreSetFlag<2, PIPE_FIX>(0);
        else CrossCoreSetFlag<2, PIPE_M>(0);
    } else {
        CrossCoreWaitFlag(0);
        DataCopy(ub, yGm[GetBlockIdx() * 128], 128);  // @ second
    }
}
CASE(one_vector_core_signals, __mix__(1, 2)) {
    if ASCEND_IS_AIC CrossCoreWaitFlag(1);  // @ first
    else if (fixed || GetSubBlockIdx() == 0) CrossCoreSetFlag<2, PIPE_V>(1);
}
CASE(barrier_without_cubes, __mix__(1, 2)) {
    // Each core type skips the instructions of the other.
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    Mmad(c, a, b, shape);
    BarrierAll();
    Fixpipe(yGm[GetBlockIdx() * 256], c, fixpipeParams);  // @ first
    if (fixed) SyncAll<false>();
    else SyncAll();
    DataCopy(ub, yGm, 256);  // @ second
}
CASE(vector_instruction_on_cube_core, __cube__) {
    DECLARE_TENSORS;
    if (!fixed) Duplicate(ub, 1.0f, 64);  // @ first
}
CASE(init_output_on_cube_core, __cube__) {
    DECLARE_TENSORS;
    if (!fixed) InitOutput(yGm, 256, 0.0f);  // @ first
}
CASE(mmad_with_saturation, __cube__) {
    DECLARE_TENSORS;
    LOAD_OPERANDS;
    SetSaturationFlag<SaturationMode::FLOAT>(!fixed);
    Mmad(c, a, b, shape);  // @ first
}
CASE(l0a_overrun, __cube__) {
    DECLARE_TENSORS;
    LoadData(a, xGm, LoadData2DParams(0, fixed ? 16 : 17, 0, 0, 0, false, 0));  // @ first
}
CASE(l0_too_small, __cube__) {
    TPipe pipe;
    TQue<TPosition::B2, 1> queue;
    pipe.InitBuffer(queue, 2, fixed ? 32768 : 40000);  // @ first
}

// A template, so that the builds for the two core types define the same symbol with different bodies.
template <int offset> void StoreIdentity(int* y)
{
#ifdef __DAV_C220_CUBE__
    int* row = y + GetBlockIdx() * 4;
#else
    int* row = y + (100 + GetBlockIdx()) * 4;
#endif
    row[0] = offset + g_coreType;
    row[1] = GetBlockNum();
    row[2] = GetSubBlockIdx();
    row[3] = GetTaskRatio();
}
__global__ __vector__ void vector_only(int* y) { StoreIdentity<0>(y); }
__global__ __cube__ void cube_only(int* y) { StoreIdentity<0>(y); }
__global__ __mix__(1, 2) void one_to_two(int* y) { StoreIdentity<0>(y); }
KERNEL one_to_one(int* y) { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1); StoreIdentity<0>(y); }

// Each vector core writes a row, which the other vector core of its block copies after a flag of mode 1. The cube cores
// read all copies after flags of modes 2 and 0.
__global__ __mix__(1, 2) void relay(float* y, float* z)
{
    GlobalTensor<float> yGm, zGm;
    yGm.SetGlobalBuffer(y);
    zGm.SetGlobalBuffer(z);
    const int total = GetBlockNum() * 16;
    const int index = GetBlockIdx();
    if ASCEND_IS_AIV {
        LocalTensor<float> ub(TPosition::VECCALC, 0, 8);
        Duplicate(ub, float(index), 8);
        BarrierAll();
        DataCopy(yGm[index * 8], ub, 8);
        CrossCoreSetFlag<1, PIPE_MTE3>(0);
        CrossCoreWaitFlag(0);
        DataCopy(ub, yGm[(index ^ 1) * 8], 8);
        BarrierAll();
        DataCopy(yGm[total + index * 8], ub, 8);
        CrossCoreSetFlag<2, PIPE_MTE3>(1);
    } else {
        LocalTensor<float> l1(TPosition::A1, 0, total);
        CrossCoreWaitFlag(1);
        CrossCoreSetFlag<0, PIPE_FIX>(2);
        CrossCoreWaitFlag(2);
        DataCopy(l1, yGm[total], total);
        BarrierAll();
        DataCopy(zGm[index * total], l1, total);
    }
}
"""
FIRST = {"first"}
BOTH = {"first", "second"}
CASES = [
    (
        "fill_then_load",
        "race",
        "error",
        BOTH,
        "data-race",
        {"access_type": "write", "memory": "L1", "previous_instruction": "Fill", "previous_access_type": "write"},
    ),  # F02
    (
        "flag_not_set_before_loop",
        "deadlock",
        "error",
        BOTH,
        "flag-circular-wait",
        {"event": "M_MTE1", "event_id": 1},
    ),  # F07
    ("flag_overflow", "api-misuse", "error", FIRST, "cross-core-flag-overflow", {"flag_id": 3, "set_count": 16}),  # F08
    (
        "accumulator_not_allocated",
        "api-misuse",
        "warning",
        FIRST,
        "accumulator-not-allocated",
        {"instruction": "Mmad", "operand": "dst"},
    ),
    (
        "signal_by_intrinsics",
        "cross-core-race",
        "error",
        BOTH,
        "cross-core-data-race",
        {"instruction": "DataCopy", "core": "vector core 0", "access_type": "write"},
    ),
    (
        "accumulator_read_early",
        "race",
        "error",
        BOTH,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::M_FIX>"},
    ),
    ("small_mmads_without_barrier", "race", "warning", BOTH, "data-race", {"synchronization": "PipeBarrier<PIPE_M>()"}),
    ("unit_flag_never_set", "deadlock", "error", FIRST, "unit-flag-never-set", {}),
    ("unit_flag_never_cleared", "deadlock", "error", FIRST, "unit-flag-never-cleared", {}),
    ("accumulator_not_initialized", "uninitialized", "error", BOTH, "uninitialized-output", {"size_bytes": 1024}),
    ("short_operand", "uninitialized", "error", BOTH, "uninitialized-output", {"size_bytes": 1024}),
    ("padding_rows_stored", "uninitialized", "warning", BOTH, "uninitialized-fractal-padding", {"size_bytes": 384}),
    (
        "flag_on_wrong_pipe",
        "cross-core-race",
        "error",
        BOTH,
        "cross-core-data-race",
        {"instruction": "Fixpipe", "core": "cube core 0", "access_type": "write"},
    ),
    (
        "one_vector_core_signals",
        "deadlock",
        "error",
        FIRST,
        "cross-core-deadlock",
        {"waiting_cores": ("cube core 0", "cube core 1"), "awaited_cores": ("vector core 1", "vector core 3")},
    ),
    (
        "barrier_without_cubes",
        "cross-core-race",
        "error",
        BOTH,
        "cross-core-data-race",
        {"previous_instruction": "DataCopy", "previous_core": "vector core 0"},
    ),
    (
        "vector_instruction_on_cube_core",
        "bad-parameter",
        "error",
        FIRST,
        "inaccessible-memory",
        {"memory": "UB", "core_type": "cube"},
    ),
    ("init_output_on_cube_core", "bad-parameter", "error", FIRST, "requires-vector-core", {}),
    ("mmad_with_saturation", "unsupported", "error", FIRST, "unsupported-cube-saturation", {}),
    ("l0a_overrun", "out-of-bounds", "warning", FIRST, "buffer-overrun", {"overrun_bytes": 512, "end_offset": 8704}),
    (
        "l0_too_small",
        "capacity",
        "error",
        FIRST,
        "out-of-local-memory",
        {"required_bytes": 80000, "pool": "L0B", "capacity_bytes": 65536},
    ),
]


@pytest.fixture(scope="module")
def library():
    return build_kernels(SOURCE)


@pytest.mark.parametrize(
    ("name", "kind", "severity", "markers", "identifier", "fields"), CASES, ids=[case[0] for case in CASES]
)
def test_faulty_kernel_has_finding_and_fixed_kernel_has_none(
    library, name, kind, severity, markers, identifier, fields
):
    arrays = np.ones(1024, np.float16), np.ones(1024, np.float32)
    (finding,) = collect_findings(getattr(library, name)[2], *arrays, False)
    assert (finding.kind, finding.severity, get_line_markers(finding)) == (kind, severity, markers)
    assert_finding(finding, identifier, **fields)
    assert collect_findings(getattr(library, name)[2], *arrays, True) == []


@pytest.mark.parametrize("blocks", [3, 30])
@pytest.mark.parametrize(
    ("name", "cube_count", "vector_count"),
    [("vector_only", 0, 1), ("cube_only", 1, 0), ("one_to_one", 1, 1), ("one_to_two", 1, 2)],
)
def test_each_core_reads_its_type_and_indexes(library, name, cube_count, vector_count, blocks):
    rows = np.zeros((200, 4), np.int32)
    getattr(library, name)[blocks](rows)
    expected = np.zeros_like(rows)
    expected[: cube_count * blocks] = 1, blocks, 0, 1
    for index in range(vector_count * blocks):
        expected[100 + index] = 2, blocks, index % vector_count, vector_count
    np.testing.assert_array_equal(rows, expected)


def test_happens_before_is_transitive_across_flag_modes(library):
    y = np.zeros(2 * 5 * 16, np.float32)
    z = np.zeros((5, 10, 8), np.float32)
    assert library.relay[5](y, z).findings == []
    assert (z == (np.arange(10) ^ 1)[:, None]).all()


def test_barrier_over_more_blocks_than_cube_cores_deadlocks(library):
    (finding,) = collect_findings(library.relay[25], np.zeros(800, np.float32), np.zeros(10000, np.float32))
    assert finding.kind == "deadlock"
    assert_finding(finding, "cross-core-deadlock", max_block_count=24, unstarted_block_count=1)


def test_core_ratio_is_inferred_for_unqualified_kernels():
    source = """
    namespace ops {
    template <class T> class Matmul { public: void Run() { Mmad(c, a, b, shape); } };
    template <class T> struct Scale { TQue<TPosition::VECIN, 1> in; void Run(); };
    template <class T> void Scale<T>::Run() { Muls(y, x, T(2), 8); }
    template <class T> struct Store { void Run(); };
    template <class T> void Store<T>::Run() { Fixpipe(y, c, out); }
    using HalfMatmul = Matmul<half>;
    }
    void Paired() { __ascendsim_kind__(KERNEL_TYPE_MIX_AIC_1_1); }
    extern "C" __ascendsim_global__ void scale(int x) { ops::Scale<int> s; s.Run(); puts("Mmad"); }
    extern "C" { __ascendsim_global__ void matmul() { ops::HalfMatmul().Run(); } }
    template <class T> __ascendsim_global__ void both() { ops::HalfMatmul p; ops::Scale<T> s; }
    __ascendsim_global__ void paired() { Paired(); }
    """
    assert core_type_inference.infer_kernel_cores(source) == {
        "scale": VECTOR_ONLY,
        "matmul": CUBE_ONLY,
        "both": MIX_1_2,
        "paired": MIX_1_1,
    }
    with pytest.raises(InputError, match="no kernels of type 2,1"):
        core_type_inference.infer_kernel_cores("__ascendsim_global__ __ascendsim_kind__(2, 1) void wide() {}")


def test_program_launches_each_instantiation_of_mixed_template():
    program = r"""
    #include "acl/acl.h"
    template <int tag> __global__ __aicore__ void print_core_type() {
    #ifdef __DAV_C220_CUBE__
        if (false) LoadData(LocalTensor<half>(), LocalTensor<half>(), LoadData2DParams());
    #else
        TBuf<TPosition::VECCALC> unused;
    #endif
        AscendC::printf("%d%c ", tag, g_coreType == AIC ? 'c' : 'v');
    }
    int main() {
        aclInit(nullptr);
        aclrtSetDevice(0);
        print_core_type<1><<<1>>>();
        print_core_type<2><<<1>>>();
        aclrtSynchronizeDevice();
    }
    """
    process = run_cli("run", write_source_file(PRELUDE + program, ".asc"))
    assert (process.returncode, process.stdout) == (0, "1c 1v 1v 2c 2v 2v ")


@pytest.mark.parametrize("name", ["add.asc", "matmul.asc"])
def test_single_core_type_requires_one_build(name):
    assert not build_metadata.get_cube_library_path(
        driver.build_library(driver.BuildOptions([ROOT / "examples" / name], registers_kernels=True))
    ).exists()


@pytest.mark.parametrize(("m", "n", "k"), [(256, 512, 512), (1, 40, 16), (131, 263, 336)])
def test_matmul_example_matches_numpy_for_any_thread_count(m, n, k, monkeypatch):
    matmul = ascendsim.load(ROOT / "examples/matmul.asc").matmul_tiled[3]
    rng = np.random.default_rng(5)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((m, k), (k, n)))
    results = np.zeros((2, m, n), np.float16)
    for thread_count, result in zip(("1", "3"), results, strict=True):
        monkeypatch.setenv("ASCENDSIM_THREADS", thread_count)
        assert matmul(a, b, result, m, n, k).findings == []
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], a.astype(np.float64) @ b, rtol=1e-3, atol=1e-4)
