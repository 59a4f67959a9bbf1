"""Each of the checker's rules, on a kernel that violates it unless its argument `fixed` is true."""

import numpy as np
import pytest
from finding_support import StartsWith, assert_finding
from support import CASE_HELPERS, build_kernels, collect_findings, get_line_markers

import ascendsim
from ascendsim.runtime import memory

CUBE_SOURCE = r"""
__global__ __cube__ void uninitialized_accumulator_in_workspace(GM_ADDR x, GM_ADDR y, bool fixed) {
    LocalTensor<half> l1(TPosition::A1, 0, 256), a(TPosition::A2, 0, 256), b(TPosition::B2, 0, 256);
    LocalTensor<float> accumulator(TPosition::CO1, 0, 256), back(TPosition::A1, 512, 256);
    SetSysWorkspace(x);
    DataCopy(l1, Bind<half>(y), 48);
    PipeBarrier<PIPE_ALL>();
    const LoadData2DParams one(0, 1, 1, 0, 0, false, 0);
    LoadData(a, l1, one);
    LoadData(b, Bind<half>(y), one);
    PipeBarrier<PIPE_ALL>();
    Mmad(accumulator, a, b, {16, 16, 16, 0, false, true});
    PipeBarrier<PIPE_ALL>();
    Fixpipe(Bind(x), accumulator, FixpipeParamsV220(16, 16, 16, 16, false));
    PipeBarrier<PIPE_ALL>();
    DataCopy(back, Bind(x), 256);  // @ first
    PipeBarrier<PIPE_ALL>();
    DataCopy(Bind(y), back, fixed ? 48 : 56);  // @ second
}
"""
SOURCE = r"""
#define QUEUE(count) TPipe pipe; TQue<TPosition::VECIN, 1> queue; pipe.InitBuffer(queue, count, 256);
#define FLUSH(tensor) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(tensor)
#define FILL(tensor, count) Duplicate(tensor, 1.0f, count); PipeBarrier<PIPE_ALL>()
#define CORE GetBlockIdx()

// Within a core
CASE(wrong_queue) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    pipe.InitBuffer(inputs, 1, 1024);
    auto t = inputs.AllocTensor<float>();
    DataCopy(t, Bind(x), 256);
    inputs.EnQue(t);
    t = inputs.DeQue<float>();
    Adds(t, t, 1.0f, 256);  // @ first
    if (fixed) Order<HardEvent::V_MTE3>();
    DataCopy(Bind(y), t, 256);  // @ second
    inputs.FreeTensor(t);
}
__attribute__((noinline)) void Store(const GlobalTensor<float>& to, const LocalTensor<float>& from)
{ DataCopy(to, from, 8); }  // @ second
#define ZERO(tensor) Duplicate(tensor, 0.0f, 8)
CASE(through_helpers) {
    BUFFERS(32, 32)
    ZERO(a);  // @ first
    if (fixed) Order<HardEvent::V_MTE3>();
    Store(yGm, a);  // @ caller
}
CASE(interleaved_lanes) {
    BUFFERS(1024, 32)
    uint64_t even[2] = {0x5555555555555555, 0}, odd[2] = {0xAAAAAAAAAAAAAAAA | !fixed << 20, 0};
    Duplicate(a, 1.0f, even, 4, 1, 8);  // @ first
    Duplicate(a, 2.0f, odd, 4, 1, 8);  // @ second
}
CASE(workspace_read_back) {
    BUFFERS(256, 256)
    FILL(a, 64);
    DataCopy(yGm, a, 64);  // @ first
    if (fixed) Order<HardEvent::MTE3_MTE2>();
    DataCopy(b, yGm[56], 8);  // @ second
}
CASE(distant_in_one_pipe) {
    BUFFERS(32, 2048)
    Duplicate(a, 1.0f, 8);  // @ first
    for (int i = 0; i < 40; ++i) Duplicate(b[8 * i], 1.0f, 8);
    if (fixed) PipeBarrier<PIPE_V>();
    Abs(a, a, 8);  // @ second
}
CASE(store_before_finished_work) {
    BUFFERS(32, 32)
    a.SetValue(0, 1.0f);  // @ first
    Duplicate(b, 1.0f, 8);
    Order<HardEvent::V_MTE3>();
    if (fixed) Order<HardEvent::S_MTE3>();
    DataCopyPad(yGm, a, {1, 4, 0, 0});  // @ second
}
CASE(last_store_after_finished_work) {
    BUFFERS(32, 32)
    for (int i = 0; i < 8; ++i) {
        Duplicate(b, 1.0f, 8);
        PipeBarrier<PIPE_V>();
        Order<HardEvent::V_MTE3>();
        a.SetValue(i, 1.0f);  // @ first
    }
    if (fixed) Order<HardEvent::S_MTE3>();
    DataCopy(yGm, a, 8);  // @ second
}
CASE(one_id_for_two_copies) {
    BUFFERS(32, 32)
    DataCopy(a, xGm, 8);
    SetFlag<HardEvent::MTE2_V>(0);  // @ first
    DataCopy(b, xGm, 8);
    SetFlag<HardEvent::MTE2_V>(fixed);  // @ second
    WaitFlag<HardEvent::MTE2_V>(0);
    WaitFlag<HardEvent::MTE2_V>(fixed);
    Add(a, a, b, 8);
}
CASE(dequeued_again) {
    QUEUE(2)
    queue.EnQue(queue.AllocTensor<float>());
    auto t = queue.DeQue<float>();  // @ first
    if (!fixed) t = queue.DeQue<float>();  // @ second
    queue.FreeTensor(t);
}
CASE(gathers_in_place) {
    BUFFERS(64, 64)
    auto offsets = b.ReinterpretCast<uint32_t>();
    for (int lane = 0; lane < 16; ++lane) offsets.SetValue(lane, fixed ? lane / 8 * 32 : 0);
    FILL(a, 16);
    DataCopyPad(yGm, a, {2, 4, 0, 0});  // @ first
    Gather(a, a, offsets, 0, 16);  // @ second
}
KERNEL broadcasts_by_gather_in_place(GM_ADDR x, GM_ADDR y) {
    BUFFERS(64, 64)
    auto offsets = b.ReinterpretCast<uint32_t>();
    for (int lane = 0; lane < 16; ++lane) offsets.SetValue(lane, lane / 8 * 32);
    a.SetValue(0, xGm.GetValue(0));
    a.SetValue(8, xGm.GetValue(1));
    PipeBarrier<PIPE_ALL>();
    Gather(a, a, offsets, 0, 16);
    Order<HardEvent::V_MTE3>();
    DataCopy(yGm, a, 16);
}
CASE(broadcast_over_its_source) {
    BUFFERS(1024, 32)
    FILL(a, 256);
    Brcb(a, a[fixed ? 88 : 80], 2, {1, 4});  // @ first
}
CASE(brcb_overread) {
    BUFFERS(32, 4096)
    FILL(a, 8);
    Brcb(b, a, fixed ? 1 : 16, {1, 8});  // @ first
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, b, 64);
}
KERNEL uses_brcb_overread(GM_ADDR x, GM_ADDR y, bool) {
    BUFFERS(32, 512)
    FILL(a, 8);
    FILL(b, 128);
    Brcb(b, a, 2, {1, 8});
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, b, 72);
}
CASE(reads_one_element_too_many) {
    Bind(y).SetValue(0, Bind(x).GetValue(0));
    Bind(y).GetValue(fixed ? 1023 : 1024);  // @ first
}
CASE(uninitialized_copy_in_workspace) {
    BUFFERS(128, 128)
    SetSysWorkspace(x);
    FILL(a, 32);
    DataCopy(xGm, a, 32);
    PipeBarrier<PIPE_ALL>();
    FILL(b, 11);
    DataCopy(xGm, b, 32);
    PipeBarrier<PIPE_ALL>();
    DataCopy(a, xGm, 32);  // @ first
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(yGm, a, {1, fixed ? 44 : 48, 0, 0});  // @ second
}
CASE(uninitialized_atomic_in_workspace) {
    BUFFERS(128, 128)
    SetSysWorkspace(x);
    FILL(a, 32);
    DataCopyPad(xGm, a, {1, 44, 0, 0});
    PipeBarrier<PIPE_ALL>();
    SetAtomicAdd<int32_t>();
    DataCopy(Bind<int32_t>(x), a.ReinterpretCast<int32_t>(), 32);
    SetAtomicNone();
    PipeBarrier<PIPE_ALL>();
    DataCopy(b, xGm, 32);  // @ first
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(yGm, b, {1, fixed ? 44 : 48, 0, 0});  // @ second
}
CASE(gather_mask_overrun) {
    BUFFERS(fixed ? 128 : 32, 512)
    FILL(b, 128);
    uint64_t count;
    GatherMask(a, b[64], 1, false, 0, {1, 1, 8, 0}, count);  // @ first
}
KERNEL uses_gather_mask_overrun(GM_ADDR x, GM_ADDR y, bool) {
    BUFFERS(32, 512)
    FILL(b, 128);
    uint64_t count;
    GatherMask(a, b[64], 1, false, 0, {1, 1, 8, 0}, count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, b, 128);
}
CASE(vector_write_after_read) {
    BUFFERS(256, 256)
    FILL(a, 64);
    Abs(b, a, 64);  // @ first
    if (fixed) PipeBarrier<PIPE_V>();
    Duplicate(a, 0.0f, 64);  // @ second
}
CASE(scalar_store_needs_a_flag) {
    BUFFERS(32, 32)
    for (int i = 0; i < 8; ++i) a.SetValue(i, 1.0f);  // @ first
    if (fixed) Order<HardEvent::S_MTE3>();
    DataCopy(yGm, a, 8);  // @ second
}
CASE(scalar_wait_orders_all_pipes) {
    BUFFERS(256, 32)
    FILL(a, 64);
    DataCopy(yGm, a, 64);  // @ first
    if (fixed) Order<HardEvent::MTE3_S>();
    DataCopy(a, xGm, 64);  // @ second
}

// Flags and queues
CASE(set_twice) {
    SetFlag<HardEvent::V_MTE2>(0);  // @ first
    SetFlag<HardEvent::V_MTE2>(fixed);  // @ second
    WaitFlag<HardEvent::V_MTE2>(0);
    WaitFlag<HardEvent::V_MTE2>(fixed);
}
CASE(never_waited) {
    SetFlag<HardEvent::V_MTE3>(2);  // @ first
    if (fixed) WaitFlag<HardEvent::V_MTE3>(2);
}
CASE(event_id_used_by_queue) {
    QUEUE(1)
    auto t = queue.AllocTensor<float>();
    queue.EnQue(t);  // @ first
    const int id = fixed ? pipe.FetchEventID(HardEvent::MTE2_V) : 0;
    SetFlag<HardEvent::MTE2_V>(id);  // @ second
    WaitFlag<HardEvent::MTE2_V>(id);
    queue.FreeTensor(queue.DeQue<float>());
}
CASE(event_ids_exhausted) {
    TPipe pipe;
    for (int i = 0; i < 9; ++i) {
        const auto id = pipe.AllocEventID<HardEvent::V_S>();  // @ first
        if (fixed) pipe.ReleaseEventID<HardEvent::V_S>(id);
    }
}
CASE(id_too_large) { SetFlag<HardEvent::V_S>(fixed ? 7 : 8); WaitFlag<HardEvent::V_S>(7); }  // @ first
CASE(scalar_barrier) { if (!fixed) PipeBarrier<PIPE_S>(); }  // @ first
CASE(work_between_wait_and_set) {
    BUFFERS(32, 32)
    WaitFlag<HardEvent::MTE2_V>(0);  // @ first
    if (!fixed) Duplicate(a, 0.0f, 8);
    SetFlag<HardEvent::MTE2_V>(0);  // @ second
}
CASE(queue_exhausted) {
    QUEUE(2)
    for (int i = 0; i < 3; ++i) {
        auto t = queue.AllocTensor<float>();  // @ first
        if (fixed) queue.FreeTensor(t);
    }
}
CASE(queue_too_shallow) {
    QUEUE(2)
    queue.EnQue(queue.AllocTensor<float>());  // @ first
    if (fixed) queue.DeQue<float>();
    queue.EnQue(queue.AllocTensor<float>());  // @ second
    queue.DeQue<float>();
}
CASE(queue_empty) {
    QUEUE(1)
    if (fixed) queue.EnQue(queue.AllocTensor<float>());
    queue.DeQue<float>();  // @ first
}
CASE(freed_twice) {
    QUEUE(1)
    auto t = queue.AllocTensor<float>();
    queue.FreeTensor(t);  // @ first
    if (!fixed) queue.FreeTensor(t);  // @ second
}
CASE(queue_without_buffers) {
    TPipe pipe;
    TQue<TPosition::VECOUT, 1> queue;
    if (fixed) pipe.InitBuffer(queue, 1, 32);
    queue.AllocTensor<float>();  // @ first
}
CASE(tensor_without_memory) {
    BUFFERS(32, 32)
    LocalTensor<float> t;
    if (fixed) t = a;
    Duplicate(t, 0.0f, 8);  // @ first
}
CASE(pool_too_small) {
    TPipe pipe;
    TBufPool<TPosition::VECCALC> pool;
    TBuf<> buffer;
    pipe.InitBufPool(pool, 1024);  // @ second
    pool.InitBuffer(buffer, fixed ? 1024 : 1056);  // @ first
}

// Bounds, operands and parameters
CASE(beyond_ub) {
    LocalTensor<float> t(TPosition::VECCALC, 192 * 1024 - 256, 64);
    Duplicate(t, 0.0f, fixed ? 64 : 128);  // @ first
}
CASE(scalar_beyond_buffer) {
    BUFFERS(32, 32)
    a.SetValue(fixed ? 7 : 8, 0.0f);  // @ first
}
CASE(tail_in_padding) {
    BUFFERS(32, 32)
    DataCopy(a, xGm[fixed ? 1016 : 1020], 8);  // @ first
}
CASE(into_the_next_allocation) {
    BUFFERS(32, 32)
    DataCopy(a, xGm[fixed ? 0 : (y - x) / 4 + 512], 8);  // @ first
}
CASE(rounded_down_copy) {
    BUFFERS(64, 32)
    DataCopy(a, xGm, fixed ? 16 : 12);  // @ first
}
CASE(shifted_in_place) {
    BUFFERS(1024, 32)
    FILL(a, 256);
    Adds(a, a[fixed ? 64 : 8], 1.0f, 128);  // @ first
}
CASE(reads_its_own_result) {
    BUFFERS(1024, 32)
    FILL(a, 256);
    Adds(a[fixed ? 128 : 64], a, 1.0f, 128);  // @ first
}
CASE(widening_in_place) {
    BUFFERS(1024, 32)
    auto halves = a.ReinterpretCast<half>()[fixed ? 256 : 0];
    Duplicate(halves, half(1), 256);
    PipeBarrier<PIPE_V>();
    Cast(a, halves, RoundMode::CAST_NONE, 256);  // @ first
}
CASE(accumulation_in_the_wrong_instruction) {
    BUFFERS(1024, 256)
    FILL(a, 256);
    FILL(b, 64);
    if (fixed) Add(b, a, b, 64, 4, {1, 1, 1, 0, 8, 0});
    else Div(b, a, b, 64, 4, {1, 1, 1, 0, 8, 0});  // @ first
}
CASE(illegal_type) {
    BUFFERS(256, 32)
    FILL(a, 64);
    auto numbers = a.ReinterpretCast<bfloat16_t>();
    if (fixed) Add(a, a, a, 64); else Add(numbers, numbers, numbers, 64);  // @ first
}
CASE(illegal_rounding) {
    BUFFERS(256, 256)
    FILL(a, 64);
    Cast(b.ReinterpretCast<int32_t>(), a, fixed ? RoundMode::CAST_RINT : RoundMode::CAST_NONE, 64);  // @ first
}
CASE(select_overwrites_reserved_ub) {
    BUFFERS(fixed ? 1024 : 191 * 1024, 1024)
    FILL(b, 256);
    Select(a, b.ReinterpretCast<uint8_t>(), b, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);  // @ first
}

// Uninitialized memory
CASE(uninitialized_through_arithmetic) {
    BUFFERS(1024, 1024)
    FILL(a, fixed ? 256 : 128);
    Exp(b, a, 256);  // @ first
    PipeBarrier<PIPE_V>();
    Muls(b, b, 2.0f, 256);
    Order<HardEvent::V_MTE3>();
    DataCopy(yGm, b, 256);  // @ second
}
CASE(uninitialized_tail_lanes) {
    BUFFERS(1024, 1024)
    FILL(a, 100);
    Exp(b, a, 128);  // @ first
    Order<HardEvent::V_MTE3>();
    DataCopyPad(yGm, b, DataCopyExtParams{1, fixed ? 400u : 404u, 0, 0, 0});  // @ second
}
CASE(uninitialized_reduction_input) {
    BUFFERS(256, 64)
    FILL(a, 60);
    ReduceSum(b, a, b[8], fixed ? 60 : 64);  // @ first
    Order<HardEvent::V_S>();
    b.GetValue(0);  // @ second
}
CASE(uninitialized_scalar_copy) {
    BUFFERS(64, 64)
    FILL(a, 11);
    for (int i = 0; i < 16; ++i) b.SetValue(i, a.GetValue(i));  // @ first
    Order<HardEvent::S_MTE3>();
    DataCopyPad(yGm, b, {1, fixed ? 44 : 48, 0, 0});  // @ second
}
CASE(uninitialized_gather_offsets) {
    BUFFERS(512, 256)
    FILL(a, 64);
    auto offsets = b.ReinterpretCast<uint32_t>();
    Duplicate(offsets, 0, fixed ? 64 : 32);
    PipeBarrier<PIPE_V>();
    Gather(a[64], a, offsets, 0, 64);  // @ first
}
CASE(raw_pointers_count_as_writes) {
    BUFFERS(64, 32)
    auto raw = (__ubuf__ float*)a.GetPhyAddr();
    for (int i = 0; i < (fixed ? 16 : 8); ++i) raw[i] = i;
    DataCopy(yGm, a, 16);  // @ first
}

// Across four cores
CASE(neighbor_read_without_barrier) {
    BUFFERS(32, 32)
    FILL(a, 8);
    DataCopy(yGm[CORE * 8], a, 8);  // @ first
    if (fixed) SyncAll(); else PipeBarrier<PIPE_ALL>();
    DataCopy(b, yGm[(CORE + 1) % 4 * 8], 8);  // @ second
}
CASE(rewrite_without_a_second_barrier) {
    BUFFERS(32, 128)
    FILL(a, 8);
    for (int round = 0; round < 3; ++round) {
        DataCopy(yGm[CORE * 8], a, 8);  // @ first
        SyncAll();
        DataCopy(b, yGm, 32);  // @ second
        if (fixed) SyncAll(); else PipeBarrier<PIPE_ALL>();
    }
}
CASE(rounded_up_tails) {
    BUFFERS(32, 32)
    FILL(a, 8);
    if (fixed) DataCopyPad(yGm[CORE * 5], a, DataCopyExtParams{1, 20, 0, 0, 0});
    else DataCopy(yGm[CORE * 5], a, 8);  // @ first
}
CASE(interleaved_columns) {
    BUFFERS(1024, 32)
    FILL(a, 256);
    DataCopy(yGm[CORE * 8], a, DataCopyParams{16, 1, 0, uint16_t(fixed || CORE < 3 ? 3 : 4)});  // @ first
}
CASE(atomic_beside_a_plain_write) {
    BUFFERS(32, 32)
    FILL(a, 8);
    if (fixed || CORE > 0) SetAtomicAdd<float>();
    DataCopy(yGm, a, 8);  // @ first
    SetAtomicNone();
}
CASE(flag_on_the_wrong_pipe) {
    BUFFERS(32, 32)
    FILL(a, 8);
    DataCopy(yGm[CORE * 8], a, 8);  // @ first
    if (fixed) CrossCoreSetFlag<0, PIPE_MTE3>(3); else CrossCoreSetFlag<0, PIPE_V>(3);
    CrossCoreWaitFlag(3);
    DataCopy(b, yGm[(CORE + 1) % 4 * 8], 8);  // @ second
}
CASE(stores_share_a_line) { Bind(y).SetValue(CORE * (fixed ? 16 : 1), 1.0f); }  // @ first
CASE(store_never_flushed) {
    auto yGm = Bind(y);
    if (CORE == 0) yGm.SetValue(0, 1.0f);  // @ first
    if (fixed) FLUSH(yGm);
    SyncAll();
    if (CORE == 1) yGm.GetValue(0);  // @ second
}
CASE(stale_line) {
    BUFFERS(32, 32)
    FILL(a, 8);
    if (CORE == 1) yGm.GetValue(0);
    SyncAll();
    if (CORE == 0) DataCopy(yGm, a, 8);  // @ first
    SyncAll();
    if (fixed) FLUSH(yGm);
    if (CORE == 1) yGm.GetValue(0);  // @ second
}
CASE(flushed_but_unordered) {
    auto yGm = Bind(y);
    if (CORE == 0) { yGm.SetValue(0, 1.0f); FLUSH(yGm); }  // @ first
    if (fixed) SyncAll();
    if (CORE == 3) { FLUSH(yGm); yGm.GetValue(0); }  // @ second
}
CASE(flag_stored_before_copy_finishes) {
    BUFFERS(32, 32)
    auto flag = (__gm__ int32_t*)y + 512;
    if (CORE == 2) {
        FILL(a, 8);
        DataCopy(yGm, a, 8);  // @ first
        if (fixed) Order<HardEvent::MTE3_S>();
        WriteGmByPassDCache(flag, 7);
    } else {
        while (ReadGmByPassDCache(flag) != 7) {}
        DataCopy(b, yGm, 8);  // @ second
    }
}
CASE(polls_forever) {
    auto flag = (__gm__ int32_t*)y;
    if (CORE == 3 && fixed) WriteGmByPassDCache(flag, 7);
    if (CORE == 0) while (ReadGmByPassDCache(flag) != 7) {}  // @ first
}
CASE(one_core_skips_the_barrier) {
    if (CORE == 2 && !fixed) return;
    SyncAll();  // @ first
}

// The data cache, on one core
CASE(copy_misses_a_store) {
    BUFFERS(32, 32)
    yGm.SetValue(3, 1.0f);  // @ first
    if (fixed) FLUSH(yGm);
    PipeBarrier<PIPE_ALL>();
    DataCopy(a, yGm, 8);  // @ second
}
CASE(stale_after_own_copy) {
    BUFFERS(32, 32)
    yGm.GetValue(0);
    FILL(a, 8);
    DataCopy(yGm, a, 8);  // @ first
    PipeBarrier<PIPE_ALL>();
    if (fixed) FLUSH(yGm);
    yGm.GetValue(1);  // @ second
}
CASE(failed_assertion) { assert(fixed, "tile %d is too large", 7); }  // @ first

KERNEL polling_barrier(GM_ADDR x, GM_ADDR y) {
    BUFFERS(64, 128)
    auto flags = yGm[512];
    Duplicate(a, 2.0f, 16);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm[CORE * 8], a, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(flags[CORE * 8], a, 8);
    for (float arrived = 0; arrived < 8;) {
        PipeBarrier<PIPE_ALL>();
        DataCopy(b, flags, 32);
        PipeBarrier<PIPE_ALL>();
        arrived = b.GetValue(0) + b.GetValue(8) + b.GetValue(16) + b.GetValue(24);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(b, yGm, 32);
    PipeBarrier<PIPE_ALL>();
    DataCopy(xGm[CORE * 32], b, 32);
}
KERNEL copy_uninitialized_ub(GM_ADDR x, GM_ADDR y) { BUFFERS(4096, 32) DataCopy(yGm, a, 1024); }
KERNEL rereads_a_constant(GM_ADDR x, GM_ADDR y) {
    float sum = 0;
    for (int i = 0; i < 100000; ++i) sum += Bind(x).GetValue(0);
    Bind(y).SetValue(CORE * 16, sum);
}
"""

# The `// @` markers of the lines that a finding must point to.
FIRST_LINE = {"first"}
BOTH_LINES = {"first", "second"}
# Each case is a kernel, and its finding's heading, line markers, identifier and fields.
ONE_CORE_CASES = [
    (
        "wrong_queue",
        "error[race]",
        BOTH_LINES,
        "data-race",
        {"previous_access_type": "write", "previous_size_bytes": 1024, "buffer": "queue `inputs`"},
    ),
    (
        "through_helpers",
        "error[race]",
        BOTH_LINES | {"caller"},
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::V_MTE3>"},
    ),
    ("interleaved_lanes", "error[race]", BOTH_LINES, "data-race", {"is_masked": True, "previous_is_masked": True}),
    ("workspace_read_back", "error[race]", BOTH_LINES, "data-race", {"access_type": "read", "memory": "global memory"}),
    ("distant_in_one_pipe", "warning[race]", BOTH_LINES, "distant-data-race", {}),
    ("vector_write_after_read", "warning[race]", BOTH_LINES, "write-after-read", {"previous_access_type": "read"}),
    ("store_before_finished_work", "warning[race]", BOTH_LINES, "scalar-store-race", {}),
    (
        "last_store_after_finished_work",
        "error[race]",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::S_MTE3>"},
    ),
    (
        "one_id_for_two_copies",
        "warning[api-misuse]",
        BOTH_LINES,
        "flag-reused-early",
        {"event": "MTE2_V", "event_id": 0},
    ),
    ("dequeued_again", "warning[api-misuse]", BOTH_LINES, "double-dequeue", {}),
    (
        "gathers_in_place",
        "error[race]",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::MTE3_V>"},
    ),
    ("broadcast_over_its_source", "error[overlap]", FIRST_LINE, "forbidden-overlap", {"instruction": "Brcb"}),
    ("brcb_overread", "warning[out-of-bounds]", FIRST_LINE, "brcb-overread", {"overrun_bytes": 480}),
    ("reads_one_element_too_many", "warning[out-of-bounds]", FIRST_LINE, "allocation-padding-access", {}),
    ("gather_mask_overrun", "warning[out-of-bounds]", FIRST_LINE, "gather-mask-overrun", {"overrun_bytes": 96}),
    (
        "scalar_store_needs_a_flag",
        "error[race]",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::S_MTE3>"},
    ),
    (
        "scalar_wait_orders_all_pipes",
        "error[race]",
        BOTH_LINES,
        "data-race",
        {"synchronization": "SetFlag/WaitFlag<HardEvent::MTE3_MTE2>"},
    ),
    ("set_twice", "error[api-misuse]", BOTH_LINES, "flag-set-twice", {"event": "V_MTE2", "event_id": 0}),
    ("never_waited", "error[api-misuse]", FIRST_LINE, "flag-set-at-exit", {"event": "V_MTE3", "event_id": 2}),
    ("event_id_used_by_queue", "error[api-misuse]", BOTH_LINES, "flag-set-twice", {"previous_instruction": "EnQue"}),
    ("event_ids_exhausted", "error[api-misuse]", FIRST_LINE, "event-ids-exhausted", {"event": "V_S", "max_count": 8}),
    (
        "id_too_large",
        "error[bad-parameter]",
        FIRST_LINE,
        "parameter-out-of-range",
        {"minimum": 0, "maximum": 7, "value": 8},
    ),
    ("scalar_barrier", "error[api-misuse]", FIRST_LINE, "scalar-pipe-barrier", {}),
    (
        "work_between_wait_and_set",
        "error[unsupported]",
        BOTH_LINES,
        "flag-set-after-wait",
        {"event": "MTE2_V", "event_id": 0},
    ),
    (
        "queue_exhausted",
        "error[deadlock]",
        FIRST_LINE,
        "queue-exhausted",
        {"buffer_count": 2, "buffer": StartsWith("queue ")},
    ),
    ("queue_too_shallow", "error[api-misuse]", BOTH_LINES, "queue-overflow", {"depth": 1}),
    ("queue_empty", "error[api-misuse]", FIRST_LINE, "queue-underflow", {}),
    ("freed_twice", "error[api-misuse]", BOTH_LINES, "buffer-already-freed", {}),
    ("queue_without_buffers", "error[api-misuse]", FIRST_LINE, "queue-not-initialized", {}),
    (
        "tensor_without_memory",
        "error[api-misuse]",
        FIRST_LINE,
        "tensor-not-allocated",
        {"instruction": "Duplicate", "operand": "dst"},
    ),
    (
        "pool_too_small",
        "error[capacity]",
        BOTH_LINES,
        "out-of-local-memory",
        {"required_bytes": 1056, "pool": "pool `pool`"},
    ),
    ("beyond_ub", "error[out-of-bounds]", FIRST_LINE, "local-memory-overrun", {"memory": "UB"}),
    (
        "scalar_beyond_buffer",
        "error[out-of-bounds]",
        FIRST_LINE,
        "buffer-overrun",
        {"overrun_bytes": 4, "end_offset": 36},
    ),
    ("tail_in_padding", "warning[out-of-bounds]", FIRST_LINE, "allocation-padding-access", {}),
    ("into_the_next_allocation", "error[out-of-bounds]", FIRST_LINE, "allocation-overrun", {"buffer": "`x`"}),
    (
        "rounded_down_copy",
        "warning[misaligned]",
        FIRST_LINE,
        "size-rounded-down",
        {"size_bytes": 48, "processed_bytes": 32},
    ),
    ("shifted_in_place", "error[overlap]", FIRST_LINE, "partial-overlap", {"operand": "src"}),
    ("reads_its_own_result", "error[overlap]", FIRST_LINE, "read-after-write-overlap", {}),
    ("widening_in_place", "error[overlap]", FIRST_LINE, "read-after-write-overlap", {"instruction": "Cast"}),
    (
        "accumulation_in_the_wrong_instruction",
        "error[overlap]",
        FIRST_LINE,
        "read-after-write-overlap",
        {"operand": "src1"},
    ),
    (
        "illegal_type",
        "error[bad-parameter]",
        FIRST_LINE,
        "invalid-data-type",
        {"instruction": "Add", "types": "bfloat16_t"},
    ),
    (
        "illegal_rounding",
        "error[bad-parameter]",
        FIRST_LINE,
        "invalid-mode",
        {"mode": "CAST_NONE", "types": "float to int32_t"},
    ),
    ("select_overwrites_reserved_ub", "error[capacity]", FIRST_LINE, "reserved-ub-in-use", {"reserved_offset": 188416}),
    (
        "uninitialized_through_arithmetic",
        "error[uninitialized]",
        BOTH_LINES,
        "uninitialized-output",
        {"size_bytes": 512, "origin_instruction": "Exp"},
    ),
    ("uninitialized_tail_lanes", "error[uninitialized]", BOTH_LINES, "uninitialized-output", {"size_bytes": 4}),
    (
        "uninitialized_reduction_input",
        "error[uninitialized]",
        BOTH_LINES,
        "uninitialized-scalar",
        {"instruction": "GetValue"},
    ),
    ("uninitialized_scalar_copy", "error[uninitialized]", BOTH_LINES, "uninitialized-output", {"size_bytes": 4}),
    (
        "uninitialized_gather_offsets",
        "error[uninitialized]",
        FIRST_LINE,
        "uninitialized-address",
        {"instruction": "Gather"},
    ),
    ("raw_pointers_count_as_writes", "error[uninitialized]", FIRST_LINE, "uninitialized-output", {"size_bytes": 32}),
    ("copy_misses_a_store", "error[cache-line]", BOTH_LINES, "copy-reads-unflushed-store", {}),
    ("stale_after_own_copy", "error[cache-line]", BOTH_LINES, "stale-read-after-copy", {}),
    (
        "failed_assertion",
        "error[crash]",
        FIRST_LINE,
        "assertion-failed",
        {"condition": "fixed", "detail": "tile 7 is too large"},
    ),
]
FOUR_CORE_CASES = [
    (
        "neighbor_read_without_barrier",
        "error[cross-core-race]",
        BOTH_LINES,
        "cross-core-data-race",
        {"previous_access_type": "read"},
    ),
    (
        "rewrite_without_a_second_barrier",
        "error[cross-core-race]",
        BOTH_LINES,
        "cross-core-data-race",
        {"previous_access_type": "read"},
    ),
    (
        "rounded_up_tails",
        "error[cross-core-race]",
        FIRST_LINE,
        "cross-core-data-race",
        {"previous_access_type": "write"},
    ),
    ("interleaved_columns", "error[cross-core-race]", FIRST_LINE, "cross-core-data-race", {"buffer": "`y`"}),
    (
        "atomic_beside_a_plain_write",
        "error[cross-core-race]",
        FIRST_LINE,
        "cross-core-data-race",
        {"previous_access_type": "write"},
    ),
    (
        "flag_on_the_wrong_pipe",
        "error[cross-core-race]",
        BOTH_LINES,
        "cross-core-data-race",
        {"previous_access_type": "read"},
    ),
    ("stores_share_a_line", "error[cache-line]", FIRST_LINE, "false-sharing", {}),
    ("store_never_flushed", "error[cache-line]", BOTH_LINES, "unflushed-store", {}),
    ("stale_line", "error[cache-line]", BOTH_LINES, "stale-read-across-cores", {}),
    (
        "flushed_but_unordered",
        "error[cross-core-race]",
        BOTH_LINES,
        "cross-core-data-race",
        {"instruction": "SetValue", "core": "core 0"},
    ),
    (
        "flag_stored_before_copy_finishes",
        "error[cross-core-race]",
        BOTH_LINES,
        "cross-core-data-race",
        {"core": "core 2"},
    ),
    ("polls_forever", "error[deadlock]", FIRST_LINE, "cross-core-deadlock", {"finished_cores": "cores 1-3"}),
    (
        "one_core_skips_the_barrier",
        "error[deadlock]",
        FIRST_LINE,
        "cross-core-deadlock",
        {"waiting_cores": ("cores 0-1, 3",), "awaited_cores": ("core 2",)},
    ),
]
CASES = [(1, *case) for case in ONE_CORE_CASES] + [(4, *case) for case in FOUR_CORE_CASES]


@pytest.fixture(scope="module")
def library():
    return build_kernels(CASE_HELPERS + SOURCE)


def run_kernel(kernel, fixed, **settings):
    x, y = np.zeros((2, 1024), np.float32)
    with ascendsim.Device(auto_sync=False, **settings):
        return collect_findings(kernel, x, y, fixed)


@pytest.mark.parametrize(
    ("core_count", "name", "heading", "markers", "identifier", "fields"), CASES, ids=[case[1] for case in CASES]
)
def test_faulty_kernel_has_one_finding_and_fixed_kernel_has_none(
    library, core_count, name, heading, markers, identifier, fields
):
    kernel = getattr(library, name)[core_count]
    (finding,) = run_kernel(kernel, False, threads=1)
    assert f"{finding.severity}[{finding.kind}]" == heading
    assert get_line_markers(finding) == markers
    assert_finding(finding, identifier, **fields)
    assert run_kernel(kernel, False, threads=3) == [finding]
    assert run_kernel(kernel, True, threads=1) == run_kernel(kernel, True, threads=3) == []


def test_race_text_names_both_accesses_the_fix_and_the_identifier(library):
    (finding,) = run_kernel(library.wrong_queue[1], False)
    heading, previous, current, *rest = str(finding).split("\n")
    assert heading == "error[race]: DataCopy reads UB bytes that Adds may still be writing"
    assert previous.endswith("V pipe, writes 1024 B of queue `inputs`, from byte 0")
    assert current.endswith("MTE3 pipe, reads 1024 B of queue `inputs`, from byte 0")
    assert rest == [
        "  in wrong_queue, on 1 of 1 cores, once",
        "  help: this queue orders only MTE2 and V. Use a VECOUT queue, or SetFlag/WaitFlag<HardEvent::V_MTE3> "
        "between the two calls.",
        "  id: data-race",
    ]


@pytest.mark.parametrize(
    ("core_count", "name", "expected_text"),
    [
        (1, "through_helpers", "help: insert SetFlag/WaitFlag<HardEvent::V_MTE3> between"),
        (1, "interleaved_lanes", "writes masked lanes of"),
        (1, "vector_write_after_read", "may still be reading"),
        (1, "scalar_beyond_buffer", "4 B past its end"),
        (4, "flag_on_the_wrong_pipe", "insert SyncAll, or a cross-core flag on the pipe of the first access"),
        (4, "rounded_up_tails", "use DataCopyPad"),
        (4, "atomic_beside_a_plain_write", "make both writes atomic"),
        (4, "rewrite_without_a_second_barrier", "on 4 of 4 cores"),
        (4, "one_core_skips_the_barrier", "cores 0-1, 3 waiting for core 2 to reach this SyncAll"),
    ],
)
def test_text_variant_is_selected_by_the_fields(library, core_count, name, expected_text):
    (finding,) = run_kernel(getattr(library, name)[core_count], False)
    assert expected_text in str(finding)


@pytest.mark.parametrize("name", ["uses_gather_mask_overrun", "uses_brcb_overread"])
def test_bytes_of_tolerated_overrun_are_uninitialized(library, name):
    error, _ = run_kernel(getattr(library, name)[1], False)
    assert (error.severity, error.kind, error.identifier) == ("error", "uninitialized", "uninitialized-output")


@pytest.mark.parametrize("name", ["copy", "atomic", "accumulator"])
def test_uninitialized_data_propagates_through_unfilled_workspace(library, name, monkeypatch):
    kernel = getattr(
        build_kernels(CASE_HELPERS + CUBE_SOURCE) if name == "accumulator" else library,
        f"uninitialized_{name}_in_workspace",
    )
    original_mapper = memory.map_array

    def map_with_unfilled_x(array, label):
        return memory.allocate_region(4096, label) if label == "`x`" else original_mapper(array, label)

    monkeypatch.setattr(memory, "map_array", map_with_unfilled_x)
    (finding,) = run_kernel(kernel[1], False)
    assert (finding.severity, finding.kind, finding.identifier) == ("error", "uninitialized", "uninitialized-output")
    assert get_line_markers(finding) == BOTH_LINES
    assert run_kernel(kernel[1], True) == []


def test_uninitialized_data_in_host_filled_workspace_is_a_warning(library):
    (finding,) = run_kernel(library.uninitialized_copy_in_workspace[1], False)
    assert (finding.severity, finding.kind) == ("warning", "uninitialized")
    assert_finding(finding, "uninitialized-workspace-data", instruction="DataCopy", size_bytes=84)


def test_in_place_gather_initializes_its_destination_lanes(library):
    x = np.float32([3, 5])
    y = np.zeros(16, np.float32)
    assert not library.broadcasts_by_gather_in_place[1](x, y).findings
    assert np.array_equal(y, np.repeat(x, 8))


def test_barrier_with_more_blocks_than_cores_is_a_deadlock(library):
    (finding,) = run_kernel(library.one_core_skips_the_barrier[49], True)
    assert finding.kind == "deadlock"
    assert_finding(finding, "cross-core-deadlock", max_block_count=48, unstarted_block_count=1)
    assert "at most 48 blocks" in finding.hint


def test_polling_with_copies_orders_cores(library):
    x, y = np.zeros((2, 1024), np.float32)
    with ascendsim.Device(threads=1):
        assert library.polling_barrier[4](x, y).findings == []
    np.testing.assert_array_equal(x[:128], 2)


def test_rereading_one_value_is_not_a_deadlock(library):
    x, y = np.ones((2, 1024), np.float32)
    assert library.rereads_a_constant[2](x, y).findings == []
    assert y[0] == y[16] == 100000


def test_uninitialized_memory_is_poisoned_without_checks(library):
    x, y = np.zeros((2, 1024), np.float32)
    with ascendsim.Device(check=False):
        assert library.copy_uninitialized_ub[1](x, y).findings == []
    assert np.isnan(y).all()


@pytest.mark.parametrize("name", ["beyond_ub", "into_the_next_allocation"])
def test_out_of_bounds_access_is_reported_without_checks(library, name):
    assert [finding.kind for finding in run_kernel(getattr(library, name)[1], False, check=False)] == ["out-of-bounds"]
