"""`ascendsim.load`, and launches of its kernels from Python."""

import ctypes
import os
import re
import shutil
import signal
import threading

import ml_dtypes
import numpy as np
import pytest
from finding_support import assert_finding
from support import build_kernels

import ascendsim

SOURCE = r"""
struct Tiling { int32_t offset; float scale; };
template <class T> __aicore__ inline void Copy32(GM_ADDR x, GM_ADDR y) {
    GlobalTensor<T> from, to;
    from.SetGlobalBuffer((__gm__ T*)x);
    to.SetGlobalBuffer((__gm__ T*)y);
    LocalTensor<T> t(TPosition::VECIN, 0, 32 / sizeof(T));
    DataCopy(t, from, t.GetSize());
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, t, t.GetSize());
}
KERNEL copy(GM_ADDR x, GM_ADDR y) { Copy32<uint16_t>(x, y); }
KERNEL scalars(__gm__ float* out, int8_t small, uint64_t large, float real, half narrow, Tiling tiling, int) {
    out[0] = small;
    out[1] = large;
    out[2] = real;
    out[3] = narrow;
    out[4] = tiling.offset * tiling.scale;
}
namespace inner { __global__ __aicore__ void defined(__gm__ int32_t* out) { *out = MACRO_VALUE; } }
KERNEL atomic_sum(GM_ADDR x, GM_ADDR total, uint32_t rounds) {
    for (uint32_t i = 0; i < rounds; ++i) {
        SetAtomicAdd<float>();
        Copy32<float>(x + (GetBlockIdx() * rounds + i) * 32, total);
        SetAtomicNone();
        PipeBarrier<PIPE_ALL>();
    }
}
__BLOCK_LOCAL__ __inline__ int64_t blockIndex;
KERNEL block_local(__gm__ int64_t* out) { blockIndex = GetBlockIdx(); SyncAll(); out[GetBlockIdx()] = blockIndex; }
KERNEL endless(__gm__ int32_t* started) { *started = 1; for (;;) PipeBarrier<PIPE_V>(); }
KERNEL dump(GM_ADDR x) {
    GlobalTensor<half> t;
    t.SetGlobalBuffer((__gm__ half*)x);
    const uint32_t shape[] = {2, 2};
    DumpTensor(t, 5, 3, ShapeInfo(2, shape));
}
"""


class Tiling(ctypes.Structure):
    _fields_ = [("offset", ctypes.c_int32), ("scale", ctypes.c_float)]


@pytest.fixture(scope="module")
def library():
    return build_kernels(SOURCE, defines={"MACRO_VALUE": 42})


def test_scalars_structs_and_defines_reach_the_kernel(library):
    out = np.zeros(5, np.float32)
    macro_value = np.zeros(1, np.int32)
    library.scalars[1](out, -3, 2**63, 1.5, 0.25, Tiling(4, 2.5), 0)
    library.defined[1](macro_value)
    assert [*out, *macro_value] == [-3, 2.0**63, 1.5, 0.25, 10, 42]


def test_read_only_bfloat16_input_is_accepted(library):
    x = np.arange(16).astype(ml_dtypes.bfloat16)
    y = np.zeros(16, ml_dtypes.bfloat16)
    x.flags.writeable = False
    library.copy[1](x, y)
    np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int16"])
def test_pytorch_tensors_are_used_in_place(library, dtype):
    torch = pytest.importorskip("torch")
    x = torch.arange(16).to(getattr(torch, dtype))
    y = torch.zeros(16, dtype=getattr(torch, dtype))
    library.copy[1](x, y)
    assert torch.equal(x, y)


def test_write_to_padding_does_not_change_memory_after_the_array(library):
    memory = np.arange(64, dtype=np.uint8)
    launch = library.copy[1](np.ones(32, np.uint8), memory[:20])
    (finding,) = launch.findings
    assert_finding(finding, "allocation-padding-access", allocation_bytes=20)
    assert (finding.kind, finding.severity) == ("out-of-bounds", "warning")
    assert list(memory) == [1] * 20 + list(range(20, 64))


def test_write_to_read_only_output_is_rejected(library):
    read_only_output = bytes(32)
    with pytest.raises(ascendsim.KernelError) as error:
        library.copy[1](np.ones(32, np.uint8), read_only_output)
    assert_finding(error.value.findings[0], "read-only-write", buffer="`y`")
    assert read_only_output == bytes(32)


FLOATS = np.zeros(16, np.float32)


@pytest.mark.parametrize(
    ("launch", "expected_message"),
    [
        (lambda library: library.copy[1](FLOATS), "takes 2 arguments, got 1"),
        (lambda library: library.copy[1](FLOATS[::2], FLOATS), "`x` is not contiguous"),
        (lambda library: library.copy[1](FLOATS.astype(">f4"), FLOATS), "`x` must have a dtype in native byte order"),
        (lambda library: library.copy[1]([1.0, 2.0], FLOATS), "`x` must be an array or a CPU tensor, got list"),
        (lambda library: library.defined[1](FLOATS), "`out` must be an array of int32_t, got float32"),
        (lambda library: library.atomic_sum[1](FLOATS, FLOATS, 1.0), "`rounds` must be of type uint32_t, got float"),
        (
            lambda library: library.atomic_sum[1](FLOATS, FLOATS, -1),
            "`rounds` must be in the range of uint32_t, got -1",
        ),
        (
            lambda library: library.scalars[1](FLOATS, 0, 0, 0, 0, bytes(4), 0),
            "`tiling` must be a struct of 8 bytes, got 4",
        ),
        (lambda library: library.copy[0], "from 1 to 65535"),
        (lambda library: library.copy(FLOATS, FLOATS), "copy[blocks](...)"),
    ],
)
def test_invalid_argument_error_names_the_parameter(library, launch, expected_message):
    with pytest.raises(ascendsim.InputError, match=re.escape(expected_message)):
        launch(library)


def test_unknown_kernel_error_lists_the_kernels(library):
    with pytest.raises(AttributeError, match="the kernels are: copy, scalars"):
        library.cpoy[1]


def test_float_atomics_are_deterministic_for_any_thread_count(library):
    x = np.random.default_rng(0).standard_normal((100 * 3, 8), np.float32) * 1000
    expected = np.zeros(8, np.float32)
    for row in x:
        expected += row
    for threads in (1, 2, 5):
        total = np.zeros(8, np.float32)
        with ascendsim.Device(threads=threads):
            library.atomic_sum[100](x, total, 3)
        np.testing.assert_array_equal(total, expected)


def test_block_local_globals_belong_to_each_core(library):
    out = np.zeros(6, np.int64)
    library.block_local[6](out)
    assert list(out) == list(range(6))


def test_dump_tensor_prints_the_shaped_values(library, capsys):
    library.dump[1](np.arange(16, dtype=np.float16))
    heading = "DumpTensor: desc=5, addr=0, data_type=float16, position=GM, dump_size=3"
    assert capsys.readouterr().out == f"{heading}\n[[0.000000, 1.000000],\n[2.000000, -]]\n"


def test_ctrl_c_stops_a_launch_and_the_next_one_works(library):
    started = np.zeros(1, np.int32)

    def send_interrupt():
        while not started[0]:
            os.sched_yield()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    threading.Thread(target=send_interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        library.endless[4](started)
    library.defined[1](started)
    assert started[0] == 42


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_extension_falls_back_to_clang():
    source = """struct Sizes {
        template <class T> static int get() { return 1; }
        template <> int get<half>() { return 2; }
    };
    KERNEL size(int* y) { *y = Sizes::get<half>(); }"""
    build_kernels(source).size[1](y := np.zeros(1, np.int32))
    assert y[0] == 2


@pytest.mark.skipif(not shutil.which("clang++"), reason="g++ 12 crashes on this form")
def test_a_config_may_be_local_to_a_template():
    source = """template <int rows> __aicore__ void Load() {
        static constexpr IsResetLoad3dConfig config = {true, true};
        LocalTensor<half> l1(TPosition::A1, 0, 256), l0(TPosition::A2, 0, 256);
        LoadData3DParamsV2<half> params;
        params.l1H = params.filterW = params.filterH = params.strideW = params.strideH = 1;
        params.dilationFilterW = params.dilationFilterH = 1;
        params.l1W = params.mExtension = rows, params.channelSize = params.kExtension = 16;
        LoadData<half, config>(l0, l1, params);
    }
    __global__ __cube__ void fits() { Load<16>(); }
    __global__ __cube__ void overflows() { Load<32>(); }"""
    library = build_kernels(source)
    assert not library.fits[1]().findings
    with pytest.raises(ascendsim.KernelError, match="out-of-bounds"):
        library.overflows[1]()


def test_headers_declare_names_that_published_operators_use():
    source = """#include "graph/operator_reg.h"
    #include "lib/matmul_intf.h"
    #include "register/tilingdata_base.h"
    namespace ge {
    REG_OP(Scale).INPUT(x, TensorType({DT_FLOAT})).OUTPUT(y, "T").ATTR(by, Float, 1.0).OP_END_FACTORY_REG(Scale)
    }
    BEGIN_TILING_DATA_DEF(Sizes) TILING_DATA_FIELD_DEF(int64_t, rows); END_TILING_DATA_DEF;
    void Save(optiling::TilingDef& data, void* to) { data.SaveToBuffer(to, data.GetDataSize()); }
    __forceinline__ [host, aicore] constexpr int Twice(int n) { return 2 * n; }
    KERNEL values(int64_t* y, uint32_t n) {
        Sizes sizes;
        sizes.set_rows(Twice(n)), Save(sizes, y++);
        *y++ = clz(n), *y++ = sff1(n), *y++ = sff0(n), *y++ = bcnt1(n), *y++ = bcnt0(n), *y++ = sflbits(n);
        *y++ = CeilDiv(n, 16), *y++ = CeilAlign(n, 16u), *y++ = AlignDown(n, 16u), *y++ = GetC0Size<half>();
    }"""
    build_kernels(source).values[1](y := np.zeros(11, np.int64), 0x10018)
    assert list(y) == [0x20030, 47, 3, 0, 3, 61, 46, 2, 0x10020, 0x10010, 16]


def test_build_error_names_hccl_as_the_cause():
    with pytest.raises(ascendsim.InputError, match="HCCL"):
        build_kernels("struct Tiling { Mc2InitTiling init; };")


def test_a_kernel_without_matmul_headers_may_define_its_own_cube_format(tmp_path):
    source = tmp_path / "get_format.cpp"
    source.write_text("""#include "kernel_operator.h"
enum class CubeFormat { NZ = 7 };
extern "C" __global__ __vector__ void get_format(__gm__ int32_t* out) { *out = int(CubeFormat::NZ); }
""")
    ascendsim.load(source).get_format[1](out := np.zeros(1, np.int32))
    assert out[0] == 7
