"""Reimplementations of bugs from public kernels. The argument `fixed` selects the corrected version of each.

A line that the finding must point to ends in `// @` and a marker.
"""

import numpy as np
import pytest
from finding_support import StartsWith, assert_finding
from support import CASE_HELPERS, SHARED, build_kernels, collect_findings, get_line_markers, needs_shared

import ascendsim

SOURCE = r"""
CASE(missing_vector_barrier) {
    BUFFERS(1024, 1024)
    Duplicate(a, 1.0f, 256);  // @ first
    if (fixed) PipeBarrier<PIPE_V>();
    Add(b, a, a, 256);  // @ second
}
CASE(overlapping_loads) {
    BUFFERS(1024, 32)
    DataCopy(a, xGm, 256);  // @ first
    if (fixed) PipeBarrier<PIPE_MTE2>();
    DataCopy(a[128], xGm, 64);  // @ second
}
CASE(rewrite_during_store) {
    BUFFERS(1024, 32)
    for (int round = 0; round < 2; ++round) {
        Duplicate(a, 1.0f, 256);  // @ second
        Order<HardEvent::V_MTE3>();
        DataCopy(yGm[round * 256], a, 256);  // @ first
        if (fixed) Order<HardEvent::MTE3_V>();
    }
}
CASE(wrong_event) {
    BUFFERS(1024, 32)
    DataCopy(a, xGm, 64);
    Order<HardEvent::MTE2_V>();
    Order<HardEvent::MTE2_MTE3>();
    Muls(a, a, 2.0f, 64);  // @ first
    if (fixed) Order<HardEvent::V_MTE3>(); else Order<HardEvent::S_MTE3>();
    DataCopyPad(yGm, a, DataCopyExtParams{1, 100, 0, 0, 0});  // @ second
}
CASE(scalar_reads_mask_early) {
    BUFFERS(256, 32)
    DataCopy(a, xGm, 64);
    Order<HardEvent::MTE2_V>();
    auto bits = b.ReinterpretCast<uint8_t>();
    Compare(bits, a, a, CMPMODE::EQ, 64);  // @ first
    if (fixed) Order<HardEvent::V_S>();
    bits.GetValue(3);  // @ second
}
CASE(conditional_wait) {
    BUFFERS(1024, 32)
    for (int round = 0; round < 2; ++round) {
        if (round == 1) WaitFlag<HardEvent::MTE3_MTE2>(0);
        if (round == 1 && !fixed) WaitFlag<HardEvent::MTE3_MTE2>(1);  // @ first
        DataCopy(a, xGm, 64);
        Order<HardEvent::MTE2_MTE3>();
        DataCopy(yGm[round * 64], a, 64);
        if (round == 0) SetFlag<HardEvent::MTE3_MTE2>(0);
    }
}
CASE(unprimed_flag) {
    BUFFERS(1024, 32)
    SetFlag<HardEvent::V_MTE2>(0);
    if (fixed) SetFlag<HardEvent::V_MTE2>(1);
    for (int round = 0; round < 4; ++round) {
        auto half = a[round % 2 * 64];
        WaitFlag<HardEvent::V_MTE2>(round % 2);  // @ first
        DataCopy(half, xGm, 64);
        Order<HardEvent::MTE2_V>();
        Abs(half, half, 64);
        SetFlag<HardEvent::V_MTE2>(round % 2);  // @ second
    }
    WaitFlag<HardEvent::V_MTE2>(0);
    WaitFlag<HardEvent::V_MTE2>(1);
}
CASE(misaligned_operand) {
    BUFFERS(1024, 32)
    Duplicate(a[fixed ? 8 : 1], 0.0f, 8);  // @ first
}
CASE(aligned_length_load) {
    BUFFERS(1024, 32)
    DataCopyExtParams tail{1, fixed ? 12u : 256u, 0, 0, 0};
    DataCopyPad(a, xGm[1021], tail, DataCopyPadExtParams<float>{});  // @ first
}
CASE(end_as_length) {
    BUFFERS(4096, 32)
    const int start = 512, end = 1024;
    DataCopy(a, xGm[start], fixed ? end - start : end);  // @ first
}
CASE(scratch_too_small) {
    BUFFERS(fixed ? 1024 : 512, 1024)
    Duplicate(a, 0.0f, 256);  // @ first
}
CASE(brcb_overflows) {
    BUFFERS(fixed ? 256 : 192, 1024)
    Duplicate(b[64], 1.0f, 8);
    PipeBarrier<PIPE_V>();
    Brcb(a, b[64], 1, {1, 8});  // @ first
}
CASE(too_many_buffers) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> tokens;
    TBuf<> experts;
    pipe.InitBuffer(tokens, 2, 80 * 1024);
    pipe.InitBuffer(experts, (fixed ? 32 : 40) * 1024);  // @ first
}
CASE(repeat_wraps_in_the_kernel) {
    BUFFERS(300 * 32, 32)
    const uint8_t repeats = fixed ? 255 : 300;
    Duplicate(a, 1.0f, 8, repeats, 1, 1);
    Order<HardEvent::V_MTE3>();
    DataCopy(yGm, a, 100 * 8);  // @ first
}
CASE(repeat_too_wide) {
    BUFFERS(300 * 32, 32)
    Duplicate(a, 1.0f, 8, fixed ? 255 : 300, 1, 1);  // @ first
}
CASE(repeat_stride_too_wide) {
    BUFFERS(16384, 512)
    Duplicate(b, 1.0f, 128);
    PipeBarrier<PIPE_V>();
    UnaryRepeatParams strides;
    strides.dstRepStride = fixed ? 255 : 256;
    Muls(a, b, 2.0f, 64, 2, strides);  // @ first
}
CASE(copy_stride_too_wide) {
    BUFFERS(1024, 32)
    DataCopyParams rows{2, 1, 0, 0};
    rows.srcStride = fixed ? 100 : 70000 - 4464 + 100;
    DataCopy(a, xGm, rows);  // @ first
}
CASE(signed_offset_wraps) {
    BUFFERS(1024, 32)
    const int32_t row = 1 << 16, length = 1 << 15;
    DataCopy(a, xGm[fixed ? 0 : row * length], 8);  // @ first
}
CASE(unsigned_offset_wraps) {
    BUFFERS(1024, 32)
    const uint32_t core = GetBlockIdx(), length = fixed ? 64 : 1u << 31;
    Duplicate(a, float(core), 64);
    Order<HardEvent::V_MTE3>();
    DataCopy(yGm[core * 2 * length], a, 64);  // @ first
}
CASE(scalar_store_beside_a_copy) {
    BUFFERS(1024, 32)
    Duplicate(a, 0.0f, 32);
    Order<HardEvent::V_MTE3>();
    DataCopy(yGm, a, 8);  // @ first
    if (fixed) Order<HardEvent::MTE3_S>();
    yGm.SetValue(12, 1.0f);  // @ second
}
CASE(size_never_set) {
    GlobalTensor<float> xGm;
    if (fixed) xGm.SetGlobalBuffer((__gm__ float*)x, 1024); else xGm.SetGlobalBuffer((__gm__ float*)x);
    for (uint64_t i = 0; i < xGm.GetSize(); i += 512) xGm.GetValue(i);  // @ first
}
"""

# The `// @` markers of the lines that a finding must point to.
FIRST_LINE = {"first"}
BOTH_LINES = {"first", "second"}
# The kernel, the kind of finding, its markers, its identifier and fields, and whether auto-sync fixes the bug.
CASES = [
    ("missing_vector_barrier", "race", BOTH_LINES, "data-race", {"synchronization": "PipeBarrier<PIPE_V>()"}, True),
    ("overlapping_loads", "race", BOTH_LINES, "data-race", {"synchronization": "PipeBarrier<PIPE_MTE2>()"}, False),
    (
        "rewrite_during_store",
        "race",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::MTE3_V>"},
        False,
    ),
    ("wrong_event", "race", BOTH_LINES, "data-race", {"synchronization": "SetFlag/WaitFlag<HardEvent::V_MTE3>"}, False),
    (
        "scalar_reads_mask_early",
        "race",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::V_S>"},
        True,
    ),
    ("conditional_wait", "deadlock", FIRST_LINE, "flag-never-set", {"event": "MTE3_MTE2", "event_id": 1}, False),
    ("unprimed_flag", "deadlock", BOTH_LINES, "flag-circular-wait", {"event": "V_MTE2", "event_id": 1}, False),
    (
        "misaligned_operand",
        "misaligned",
        FIRST_LINE,
        "misaligned-address",
        {"start_offset": 4, "alignment_bytes": 32, "buffer": StartsWith("buffer ")},
        False,
    ),
    (
        "aligned_length_load",
        "out-of-bounds",
        FIRST_LINE,
        "allocation-overrun",
        {"start_offset": 4084, "end_offset": 4340, "buffer": "`x`"},
        False,
    ),
    (
        "end_as_length",
        "out-of-bounds",
        FIRST_LINE,
        "allocation-overrun",
        {"core": "core 0", "access_type": "read", "start_offset": 2048, "end_offset": 6144, "buffer": "`x`"},
        False,
    ),
    (
        "scratch_too_small",
        "out-of-bounds",
        FIRST_LINE,
        "buffer-overrun",
        {"overrun_bytes": 512, "end_offset": 1024, "adjacent_buffer": StartsWith("buffer ")},
        False,
    ),
    ("brcb_overflows", "out-of-bounds", FIRST_LINE, "buffer-overrun", {"overrun_bytes": 64, "end_offset": 256}, False),
    (
        "too_many_buffers",
        "capacity",
        FIRST_LINE,
        "out-of-local-memory",
        {"existing_buffers": "`tokens` 2 x 81920 B"},
        False,
    ),
    ("repeat_wraps_in_the_kernel", "uninitialized", FIRST_LINE, "uninitialized-output", {"size_bytes": 1792}, False),
    (
        "repeat_too_wide",
        "bad-parameter",
        FIRST_LINE,
        "parameter-out-of-range",
        {"value": 300, "truncated_value": 44},
        False,
    ),
    (
        "repeat_stride_too_wide",
        "bad-parameter",
        FIRST_LINE,
        "parameter-out-of-range",
        {"instruction": "Muls", "parameter": "dstRepStride", "value": 256},
        False,
    ),
    (
        "copy_stride_too_wide",
        "bad-parameter",
        FIRST_LINE,
        "parameter-out-of-range",
        {"instruction": "DataCopy", "parameter": "srcStride", "value": 65636},
        False,
    ),
    ("signed_offset_wraps", "out-of-bounds", FIRST_LINE, "allocation-overrun", {"start_offset": -8589934592}, False),
    (
        "unsigned_offset_wraps",
        "cross-core-race",
        FIRST_LINE,
        "cross-core-data-race",
        {"previous_access_type": "write"},
        False,
    ),
    (
        "scalar_store_beside_a_copy",
        "race",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::MTE3_S>"},
        True,
    ),
    ("size_never_set", "api-misuse", FIRST_LINE, "tensor-size-not-set", {}, False),
]


@pytest.fixture(scope="module")
def library():
    return build_kernels(CASE_HELPERS + SOURCE)


def run_kernel(library, name, fixed, auto_sync):
    x, y = np.ones((2, 1024), np.float32)
    with ascendsim.Device(auto_sync=auto_sync):
        return collect_findings(getattr(library, name)[4 if name == "unsigned_offset_wraps" else 1], x, y, fixed)


@pytest.mark.parametrize(
    ("name", "finding_kind", "markers", "identifier", "fields", "is_fixed_by_auto_sync"),
    CASES,
    ids=[case[0] for case in CASES],
)
def test_buggy_kernel_has_one_error_and_fixed_kernel_has_none(
    library, name, finding_kind, markers, identifier, fields, is_fixed_by_auto_sync
):
    (finding,) = run_kernel(library, name, fixed=False, auto_sync=False)
    assert (finding.kind, finding.severity, get_line_markers(finding)) == (finding_kind, "error", markers)
    assert_finding(finding, identifier, **fields)
    assert run_kernel(library, name, fixed=True, auto_sync=False) == []
    assert [other.kind for other in run_kernel(library, name, fixed=False, auto_sync=True)] == (
        [] if is_fixed_by_auto_sync else [finding_kind]
    )


def test_negative_offset_hint_suggests_64_bit_arithmetic(library):
    (finding,) = run_kernel(library, "signed_offset_wraps", fixed=False, auto_sync=False)
    assert "compute it in 64 bits" in finding.hint


def test_cross_core_race_counts_every_participating_core(library):
    (finding,) = run_kernel(library, "unsigned_offset_wraps", fixed=False, auto_sync=False)
    assert (finding.cores, finding.of_cores) == (4, 4)


@needs_shared
@pytest.mark.parametrize(("rows", "columns"), [(2, 2048), (4, 12), (4, 100)])
def test_cann_softmax_raises_for_shapes_that_hardware_computes_incorrectly(rows, columns):
    softmax = ascendsim.load(SHARED / "programs/column_softmax/kernel.cpp").column_softmax
    x = np.ones((rows, columns), np.float32)
    with pytest.raises(ascendsim.KernelError):
        softmax[1](x, np.empty_like(x), 1, rows, columns)
