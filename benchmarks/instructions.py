"""Each family of vector instructions on a tile in UB with all checks enabled, compared with NumPy."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np

import ascendsim
from benchmarks.harness import Measurement, time_best_run

N = 4096  # elements in a tile
ROUNDS = 500
_rng = np.random.default_rng(0)
x, y, z = _rng.uniform(0.5, 2, (3, N)).astype(np.float32)
xh, yh, zh = (tile.astype(np.float16) for tile in (x, y, z))
xb = x.astype(ml_dtypes.bfloat16)
zb = z.astype(ml_dtypes.bfloat16)
int8s = xh.astype(np.int8)
int32s = x.astype(np.int32)
indexes = _rng.permutation(N)
select_mask = x < y
int16s = xh.view(np.int16)
rows, other_rows, result_rows = (tile.reshape(-1, 64) for tile in (x, y, z))
sorted_lists = np.sort(x.reshape(4, -1)).ravel()


class Case(NamedTuple):
    """A C++ statement `call` in the kernel, and the NumPy function `peer` that does the same arithmetic."""

    name: str
    call: str
    peer: Callable[[], object]


def _copy_elements() -> None:
    for index in range(256):
        z[index] = x[index]


def _sort_groups() -> object:
    order = np.argsort(x.reshape(-1, 32), kind="stable")
    return np.take_along_axis(x.reshape(-1, 32), order, 1), np.take_along_axis(int32s.reshape(-1, 32), order, 1)


def _make_cast_case(name: str, operands: str, mode: str, peer: Callable[[], object]) -> Case:
    return Case(f"Cast, {name}", f"Cast({operands}, RoundMode::CAST_{mode}, N)", peer)


CASES = [
    Case("Add, float", "Add(z, x, y, N)", partial(np.add, x, y, z)),
    Case("Add, half", "Add(zh, xh, yh, N)", partial(np.add, xh, yh, zh)),
    Case("Add, 64 floats", "Add(z, x, y, 64)", partial(np.add, x[:64], y[:64], z[:64])),
    Case("Add, 64 floats by mask", "Add(z, x, y, 64, 1, {})", partial(np.add, x[:64], y[:64], z[:64])),
    Case("Muls, in place", "Muls(z, z, 1.0f, N)", partial(np.multiply, z, np.float32(1), z)),
    Case("Max", "Max(z, x, y, N)", partial(np.maximum, x, y, out=z)),
    Case("Div", "Div(z, x, y, N)", partial(np.divide, x, y, z)),
    Case("Exp", "Exp(z, x, N)", partial(np.exp, x, z)),
    Case("Ln", "Ln(z, x, N)", partial(np.log, x, z)),
    Case("Duplicate", "Duplicate(z, 1.0f, N)", partial(z.fill, 1)),
    Case("ShiftRight", "ShiftRight(int32s, offsets.ReinterpretCast<int>(), 3, N)", partial(np.right_shift, int32s, 3)),
    Case(
        "Add, 40 lanes of 64",
        "Add(z, x, y, 40, N / 64, {})",
        partial(np.add, rows[:, :40], other_rows[:, :40], result_rows[:, :40]),
    ),
    Case("Add, odd lanes", "Add(z, x, y, odd, N / 64, {})", partial(np.add, x[1::2], y[1::2], z[1::2])),
    Case(
        "Mul, a block for each row",
        "Mul(z, x, y, 64, N / 64, {1, 1, 0, 8, 8, 1})",
        partial(np.multiply, rows, other_rows[:, :1], result_rows),
    ),
    Case("Add, accumulating", "Add(z, x, z, 64, N / 64, {1, 1, 1, 0, 8, 0})", partial(rows.sum, 0)),
    _make_cast_case("float to half", "zh, x", "NONE", partial(np.copyto, zh, x)),
    _make_cast_case("half to float", "z, xh", "NONE", partial(np.copyto, z, xh)),
    _make_cast_case("float to bfloat16", "zb, x", "RINT", partial(np.copyto, zb, x, "unsafe")),
    _make_cast_case("float to bfloat16, ties away", "zb, x", "ROUND", partial(np.copyto, zb, x, "unsafe")),
    _make_cast_case("bfloat16 to float", "z, xb", "NONE", partial(np.copyto, z, xb)),
    _make_cast_case("half to int8", "int8s, xh", "TRUNC", partial(np.copyto, int8s, xh, "unsafe")),
    _make_cast_case("int8 to half", "zh, int8s", "NONE", partial(np.copyto, zh, int8s)),
    _make_cast_case(
        "half to int4", "int8s.ReinterpretCast<int4b_t>(), xh", "TRUNC", partial(np.copyto, int8s, xh, "unsafe")
    ),
    _make_cast_case("float to int32", "int32s, x", "RINT", lambda: np.copyto(int32s, np.rint(x, z), "unsafe")),
    _make_cast_case("int32 to float", "z, int32s", "ROUND", partial(np.copyto, z, int32s, "unsafe")),
    _make_cast_case("float to int64", "z.ReinterpretCast<int64_t>(), x", "TRUNC", partial(x.astype, np.int64)),
    Case("ReduceSum", "ReduceSum(z, x, scratch, N)", x.sum),
    Case("ReduceSum, 64 floats", "ReduceSum(z, x, scratch, 64)", x[:64].sum),
    Case("ReduceMax", "ReduceMax(z, x, scratch, N)", x.max),
    Case("ReduceMax, with index", "ReduceMax(z, x, scratch, N, true)", x.argmax),
    Case("WholeReduceSum, 40 lanes", "WholeReduceSum(z, x, 40, N / 64, 1, 1, 8)", partial(rows[:, :40].sum, 1)),
    Case("WholeReduceMax, with indexes", "WholeReduceMax(z, x, 64, N / 64, 1, 1, 8)", partial(rows.argmax, 1)),
    Case("BlockReduceSum", "BlockReduceSum(z, x, N / 64, 64, 1, 1, 8)", partial(x.reshape(-1, 8).sum, 1)),
    Case("Compare", "Compare(bits, x, y, CMPMODE::LT, N)", lambda: np.packbits(x < y)),
    Case("Select", "Select(z, bits, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, N)", partial(np.where, select_mask, x, y)),
    Case("GatherMask, odd lanes", "GatherMask(z, x, 2, true, N, {1, 1, 8, 0}, keptCount)", x[1::2].copy),
    Case(
        "GatherMask, by bits",
        "GatherMask(z, x, bits.ReinterpretCast<uint32_t>(), true, N, {1, 1, 8, 0}, keptCount)",
        partial(x.compress, select_mask),
    ),
    Case("Gather", "Gather(z, x, offsets, 0, N)", partial(x.take, indexes)),
    Case("Brcb", "Brcb(z, x, N / 64, {1, 8})", partial(x[: N // 8].repeat, 8)),
    Case("Transpose, 16 x 16", "Transpose(zh, xh)", xh[:256].reshape(16, 16).T.copy),
    Case(
        "TransDataTo5HD, half",
        "TransDataTo5HD<half>(dstRows, srcRows, {false, false, N / 256, 16, 1})",
        xh.reshape(16, -1).T.copy,
    ),
    Case(
        "Transpose, NCHW to NHWC",
        "Transpose(z, x, lists.ReinterpretCast<uint8_t>(), {1, 16, 16, 16, TransposeType::TRANSPOSE_NCHW2NHWC})",
        x.reshape(16, -1).T.copy,
    ),
    Case(
        "CastDequant",
        "SetDeqScale(0.5f, 1, true); CastDequant<int8_t, int16_t, false, false>(bytes, int16s, N)",
        lambda: np.clip(np.rint(int16s * np.float32(0.5)) + 1, -128, 127).astype(np.int8),
    ),
    Case("Add, partly uninitialized", "Add(z, x, partlyWritten, N)", partial(np.add, x, y, z)),
    Case("Sort32", "Sort32(z, x, offsets, N / 32)", _sort_groups),
    Case(
        "MrgSort",
        "MrgSort(z, {lists, lists[N / 2], lists[N], lists[N * 3 / 2]}, {lengths, false, 15, 1})",
        lambda: sorted_lists[np.argsort(sorted_lists, kind="stable")],
    ),
    Case("GetValue and SetValue, 256", "for (int i = 0; i < 256; ++i) z.SetValue(i, x.GetValue(i))", _copy_elements),
]

_KERNEL_SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
constexpr int N = TILE_ELEMENTS;
template <class T> LocalTensor<T> AllocTile(LocalMemAllocator<>& ub, int count, T* data = nullptr)
{
    auto tensor = ub.Alloc<TPosition::VECCALC, T>(count);
    GlobalTensor<T> source;
    source.SetGlobalBuffer(data);
    if (data) DataCopy(tensor, source, count);
    return tensor;
}
extern "C" __global__ __aicore__ void repeat_case(
    float* xs, float* ys, uint32_t* byteOffsets, float* pairs, int caseIndex, int count)
{
    LocalMemAllocator<> ub;
    auto x = AllocTile(ub, N, xs);
    auto y = AllocTile(ub, N, ys);
    auto z = AllocTile<float>(ub, 2 * N);
    auto scratch = AllocTile<float>(ub, 256);
    auto offsets = AllocTile(ub, N, byteOffsets);
    auto lists = AllocTile(ub, 2 * N, pairs);
    auto xh = AllocTile<half>(ub, N);
    auto yh = AllocTile<half>(ub, N);
    auto zh = z.ReinterpretCast<half>();
    auto xb = xh.ReinterpretCast<bfloat16_t>();
    auto zb = z.ReinterpretCast<bfloat16_t>();
    auto int8s = AllocTile<int8_t>(ub, N);
    auto int32s = AllocTile<int32_t>(ub, N);
    auto int16s = xh.ReinterpretCast<int16_t>();
    auto bytes = z.ReinterpretCast<int8_t>();
    auto partlyWritten = AllocTile<float>(ub, N);
    auto bits = AllocTile<uint8_t>(ub, N / 8);
    uint64_t odd[2] = {0xAAAAAAAAAAAAAAAA, 0};
    uint64_t keptCount;
    uint64_t dstRows[16];
    uint64_t srcRows[16];
    uint16_t lengths[4] = {N / 4, N / 4, N / 4, N / 4};
    for (int i = 0; i < 16; ++i) {
        dstRows[i] = zh[16 * i].GetPhyAddr();
        srcRows[i] = xh[N / 16 * i].GetPhyAddr();
    }
    PipeBarrier<PIPE_ALL>();
    Abs(z, x, N);
    Abs(partlyWritten, x, N - 5);
    Cast(xh, x, RoundMode::CAST_NONE, N);
    Cast(yh, y, RoundMode::CAST_NONE, N);
    Cast(int8s, xh, RoundMode::CAST_NONE, N);
    Cast(int32s, x, RoundMode::CAST_RINT, N);
    Compare(bits, x, y, CMPMODE::LT, N);
    for (int round = 0; round < count; ++round) {
        CALLS
        PipeBarrier<PIPE_V>();
    }
}
"""


def _compile_kernel() -> Callable[[int, int], object]:
    """Compile the kernel, and return a function of a case index and a repeat count that launches it."""
    calls = "".join(f"case {index}: {case.call}; break;\n" for index, case in enumerate(CASES))
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "instructions.cpp")
        source.write_text(
            f'#line 1 "instructions.cpp"{_KERNEL_SOURCE}'.replace("CALLS", f"switch (caseIndex) {{ {calls} }}")
        )
        kernel = ascendsim.load(source, defines={"TILE_ELEMENTS": N}).repeat_case
    entries = np.stack([-sorted_lists, np.zeros_like(sorted_lists)], 1)
    return partial(kernel[1], x, y, 4 * indexes.astype(np.uint32), entries)


def _repeat_action(action: Callable[[], object]) -> None:
    for _ in range(ROUNDS):
        action()


def run_benchmarks(name_filter: str = "") -> Iterator[Measurement]:
    """Time one call, without the launch, for each case whose name has the substring `name_filter`."""
    launch = _compile_kernel()
    with ascendsim.Device(threads=1):
        overhead = time_best_run(partial(launch, 0, 0))
        for index, case in enumerate(CASES):
            if name_filter in case.name:
                seconds = (time_best_run(partial(launch, index, 10 * ROUNDS), 3) - overhead) / (10 * ROUNDS)
                yield Measurement(
                    case.name,
                    seconds,
                    "NumPy",
                    time_best_run(partial(_repeat_action, case.peer)) / ROUNDS,
                    "at most 3 times",
                )
