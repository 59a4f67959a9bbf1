"""High-level calls from C++: tracing, findings and the host's tiling functions."""

import functools
import importlib
import inspect

import numpy as np
import pytest
import support
from finding_support import Contains, assert_finding
from library_support import assert_close, collect_findings, make_uniform
from scipy import special

import ascendsim
from ascendsim.asc import adv
from ascendsim.asc.signatures import OPS
from ascendsim.engine.trace import trace_cache
from ascendsim.isa.composite import UNSUPPORTED_KEYWORD

SOURCE = """
#include "lib/math/erf.h"
struct Buffers {
    TPipe pipe;
    TBuf<> data, scratchBuffer;
    GlobalTensor<float> gm;
    LocalTensor<float> t;
    LocalTensor<uint8_t> tmp;
    Buffers(float* x, int scratchBytes)
    {
        pipe.InitBuffer(data, 4096);
        pipe.InitBuffer(scratchBuffer, scratchBytes);
        t = data.Get<float>();
        tmp = scratchBuffer.Get<uint8_t>();
        gm.SetGlobalBuffer(x + 1024 * GetBlockIdx());
        DataCopy(t, gm, 1024);  // @copy
    }
    void Barrier() { PipeBarrier<PIPE_ALL>(); }
    void CopyOut()
    {
        Barrier();
        DataCopy(gm, t, 1024);
    }
};
KERNEL tanh_in_chunks(float* x, int count)
{
    Buffers b(x, 256);
    b.Barrier();
    for (int offset = 0; offset < 1024; offset += 256) Tanh(b.t[offset], b.t[offset], b.tmp, count);
    b.CopyOut();
}
KERNEL arange_in_chunks(float* x)
{
    Buffers b(x, 32);
    b.Barrier();
    for (int offset = 0; offset < 1024; offset += 64) ArithProgression<float>(b.t[offset], offset, 1.0f, 64);
    b.CopyOut();
}
KERNEL softmax_rows(float* x, bool counterMode)
{
    Buffers b(x, 32);
    const uint32_t shape[] = {16, 64}, original[] = {16, 50};
    b.t.SetShapeInfo(ShapeInfo(2, shape, 2, original, DataFormat::ND));
    b.Barrier();
    if (counterMode) SetMaskCount();
    SoftMax<float>(b.t, b.t, SoftMaxTiling{});
    b.CopyOut();
}
constexpr SoftmaxConfig PACKED = {true, 4, 64, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};
// Four rows of 64 go through the overloads that no other kernel here uses.
KERNEL remaining_overloads(float* x)
{
    Buffers b(x, 2048);
    b.Barrier();
    auto halves = b.t[768].ReinterpretCast<half>();
    auto bytes = b.t[896].ReinterpretCast<int8_t>();
    bytes.SetSize(256);
    auto ints = b.t[512].ReinterpretCast<int32_t>();
    const uint32_t shape[] = {4, 64}, column[] = {4, 1};
    ReduceSum<float, Pattern::Reduce::RA>(b.t[256], b.t, shape, true);
    Mean(b.t[320], b.t, b.tmp, {4, 64, 60});
    Cast(halves, b.t, RoundMode::CAST_NONE, 256);
    b.Barrier();
    SoftmaxFlashV2<half, false, false, false, false, PACKED>(
        halves, b.t[328], b.t[336], halves, halves, b.t, b.t, SoftMaxTiling{});
    BroadCast<float, 2, 1>(b.t[512], b.t[336], shape, column);
    AscendQuant(bytes, b.t[512], b.tmp, b.t, 1.0f, 64, 256);
    AscendAntiQuant<int8_t, half, false>(halves, bytes, half(-1), half(2), 4);
    Cast(ints, halves, RoundMode::CAST_RINT, 256);
    b.Barrier();
    AscendDequant(b.t, ints, 0.5f, {4, 64, 64});
    b.CopyOut();
}
KERNEL erf_then_select(float* x)
{
    Buffers b(x, 177 * 1024);
    b.Barrier();
    Erf(b.t, b.t, 1024);
    Duplicate(b.tmp.ReinterpretCast<int16_t>(), int16_t(-1), 64);
    b.Barrier();
    Select(b.t, b.tmp, b.t, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 1024);
    b.CopyOut();
}
KERNEL invalid_calls(float* x, int testCase)
{
    Buffers b(x, 64);
    if (testCase == 0) Sigmoid(b.t, b.t, 1024);  // @0
    b.Barrier();
    auto ints = b.t.ReinterpretCast<int32_t>();
    if (testCase == 1) Sigmoid(b.t[8], b.t[8], 1024);  // @1
    if (testCase == 2) SoftMax<float>(b.t, b.t, b.tmp, SoftMaxTiling{}, {4, 256, 4, 256});  // @2
    if (testCase == 3) Sigmoid(ints, ints, 64);  // @3
    if (testCase == 4) AdjustSoftMaxRes<float, float, true>(b.t, b.t, 0, 0, {4, 256, 4, 256});  // @4
    if (testCase == 5) Transpose(b.t, b.t[512], TransposeType::TRANSPOSE_ND2ND_ONLY, ConfusionTransposeTiling{});  // @5
    for (int offset : {512, 504})
        if (testCase == 7) Sigmoid(b.t, b.t, b.t[offset].ReinterpretCast<uint8_t>(), 512);  // @7
    if (testCase == 6) {
        DataCopy(b.gm, b.t[512], 512);  // @out
        Sigmoid(b.t, b.t, b.t[512].ReinterpretCast<uint8_t>(), 512);  // @6
    }
}
"""

HOST_SOURCE = """
#include "tiling/tiling_api.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(CustomTiling)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF_STRUCT(RmsNormTiling, norm);
END_TILING_DATA_DEF;
}
int main()
{
    auto* platform = platform_ascendc::PlatformAscendCManager::GetInstance();
    uint64_t ub;
    platform->GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
    optiling::CustomTiling tiling;
    tiling.set_flag(7);
    AscendC::GetRmsNormTilingInfo(ge::Shape({2, 3, 32}), ge::Shape({2, 3, 30}), 4096, 4, tiling.norm);
    uint32_t words[14];
    tiling.SaveToBuffer(words, sizeof words);
    printf("%u %u %lu %u %zu", platform->GetCoreNumAic(), platform->GetCoreNum(), ub,
           platform->CalcTschNumBlocks(39, 20, 40), tiling.GetDataSize());
    for (int word : {2, 3, 4, 5}) printf(" %u", words[word]);
    GroupNormTiling groups;
    AscendC::GetGroupNormNDTilingInfo(ge::Shape({2, 6, 3, 3}), 4096, 4, false, 2, groups);
    printf(" %u %u", groups.d, groups.hwAlignSize);
    AscendC::GetSoftMaxMinTmpSize(ge::Shape(), 4, false);
}
"""


@functools.cache
def build_kernels():
    return support.build_kernels(SOURCE)


@pytest.fixture(autouse=True)
def _disable_auto_sync():
    with ascendsim.Device(auto_sync=False):
        yield


@pytest.fixture
def traces(monkeypatch):
    """A list that receives an entry each time a call from C++ is traced."""
    stored_traces = []
    store = trace_cache.TraceStore.add_trace

    def record_and_store(*arguments):
        stored_traces.append(arguments[-1])
        return store(*arguments)

    monkeypatch.setattr(trace_cache.TraceStore, "add_trace", record_and_store)
    return stored_traces


def test_call_is_traced_once_per_count_at_any_address(traces):
    for count, expected_traces in (200, 1), (56, 2), (200, 2):
        x = make_uniform((3, 4, 256))
        expected = np.where(np.arange(256) < count, np.tanh(x.astype(float)), x)
        with ascendsim.Device(auto_sync=False, threads=1):
            assert not build_kernels().tanh_in_chunks[3](x, count).findings
        assert_close(x, expected)
        assert len(traces) == expected_traces


def test_deferred_scalars_share_one_trace(traces):
    x = make_uniform(1024)
    build_kernels().arange_in_chunks[1](x)
    np.testing.assert_array_equal(x, np.arange(1024))
    assert len(traces) == 1


def test_full_trace_cache_retraces_each_call(monkeypatch, traces):
    monkeypatch.setattr(trace_cache, "MAX_STORED_BYTES", -1)
    x = make_uniform((4, 256))
    expected = np.tanh(x[:, :24].astype(float))
    build_kernels().tanh_in_chunks[1](x, 24)
    assert_close(x[:, :24], expected)
    assert len(traces) == 4


@pytest.mark.parametrize("is_counter_mode", [False, True])
def test_softmax_uses_tensor_shape_in_either_mask_mode(is_counter_mode):
    x = make_uniform((8 * 16, 64))
    expected = special.softmax(x[:, :50].astype(float), 1)
    assert not build_kernels().softmax_rows[8](x, is_counter_mode).findings
    assert_close(x[:, :50], expected, atol=0)


def test_stale_scratch_data_does_not_conflict_with_select():
    x = make_uniform(1024)
    expected = special.erf(x.astype(float))
    assert not build_kernels().erf_then_select[1](x).findings
    assert_close(x, expected)


def test_chain_of_remaining_overloads_matches_numpy():
    x = make_uniform(1024).round()
    a = x[:256].reshape(4, 64).astype(float)
    assert not build_kernels().remaining_overloads[1](x).findings
    row_max = a.max(1, keepdims=True)
    assert_close(x[256:320], a.sum(0))
    assert_close(x[320:324], a[:, :60].mean(1))
    assert_close(x[328:332], np.exp(a - row_max).sum(1))
    assert_close(x[:256], (row_max * a[0]).ravel())


@pytest.mark.parametrize(
    ("case", "identifier", "fields", "other_markers"),
    [
        (0, "data-race", {"previous_instruction": "DataCopy"}, {"copy"}),
        (1, "buffer-overrun", {}, set()),
        (2, "temporary-buffer-too-small", {"instruction": "SoftMax"}, set()),
        (3, "invalid-data-type", {"instruction": "Sigmoid", "types": "int32_t"}, set()),
        (4, "unsupported-high-level-option", {"feature": Contains("isDataFormatNZ")}, set()),
        (5, "unsupported-high-level-option", {"feature": Contains("GetTransposeTilingInfo")}, set()),
        (6, "data-race", {"previous_instruction": "DataCopy"}, {"out"}),
        (7, "temporary-buffer-overlap", {"instruction": "Sigmoid"}, set()),
    ],
)
def test_findings_point_to_call_site(case, identifier, fields, other_markers):
    finding = support.collect_findings(build_kernels().invalid_calls[1], make_uniform(1024), case)[0]
    assert support.get_line_markers(finding) == {str(case), *other_markers}
    assert_finding(finding, identifier, **fields)


def test_python_call_rejects_unsupported_dtype():
    (finding,) = collect_findings(adv.sigmoid, np.zeros(8, np.int32), np.zeros(8, np.int32))
    assert_finding(finding, "invalid-data-type", instruction="sigmoid", src_type="int32", dst_type="int32")


def test_python_call_reports_scratch_overlap():
    def call_with_overlapping_scratch(x):
        adv.sigmoid(x[64:], x, 64, x[32:])

    (finding,) = collect_findings(call_with_overlapping_scratch, make_uniform(512))
    assert_finding(finding, "temporary-buffer-overlap", instruction="sigmoid")


def test_every_overload_binds_to_its_body():
    for op in OPS:
        module, _, name = op.instruction.body.rpartition(".")
        if module and not module.startswith("matmul"):
            keywords = {param.keyword.partition(".")[0] for param in op.overload.list_record_params()} - {
                UNSUPPORTED_KEYWORD
            }
            body = getattr(importlib.import_module(f"{adv.__name__}.{module}"), name)
            inspect.signature(body).bind(**dict.fromkeys(keywords))


def test_host_api_reports_chip_and_fills_tilings():
    process = support.run_cli("run", support.write_source_file(HOST_SOURCE), "--soc", "Ascend910B3")
    assert process.stdout.split() == "20 40 196352 20 56 2 3 32 30 3 16".split()
    assert "GetSoftMaxMinTmpSize requires a shape with at least one dimension" in process.stderr
