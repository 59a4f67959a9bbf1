"""Toolkit headers and names that the kernels of operator repositories use."""

import numpy as np
import pytest
from finding_support import assert_finding
from support import build_kernels, collect_findings

from ascendsim.headers import header_cache
from ascendsim.headers.aliases import get_header_aliases

SOURCE = r"""
#include "std/algorithm.h"
#include "basic_api/kernel_operator_utils_intf.h"
#include "lib/math/kernel_operator_erf_intf.h"
#include "quantization/ascend_dequant_utils.h"
#include "adv_api/kernel_tiling.h"
#include "lib/matmul/constant_tiling.h"

constexpr MatmulConfig NO_BIAS = GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulBiasParams{false});
static_assert(!ToMatmulConfig(NO_BIAS).enableSetBias && ToMatmulConfig(CFG_MDL).enableSetBias);
static_assert(AuxGetC0Size<half>() == 16 && AuxGetC0Size<int4b_t>() == 64 && IsSameTypeV<half, half>);
static_assert(GetffstMsg(2, 9) == 0x921);

namespace custom {
template <class A, class B> constexpr int min(const A&, const B&) { return -1; }
}
namespace user {
using namespace custom;
static_assert(min(3u, 4u) == -1 && ::min(4, 3L) == 3 && max(2.5f, 1) == 2.5f);
}

__aicore__ inline GlobalTensor<float> BindFloats(GM_ADDR address)
{
    GlobalTensor<float> tensor;
    tensor.SetGlobalBuffer((__gm__ float*)address);
    return tensor;
}
KERNEL copy_by_handle(GM_ADDR x, GM_ADDR y, bool dequeues)
{
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 2, 256);
    for (int offset = 0; offset < 256; offset += 64) {
        LocalTensor<float> input = queue.AllocTensor<float>();
        DataCopy(input, BindFloats(x)[offset], 64);
        TBufHandle handle = input[8].GetBufferHandle();
        queue.EnQue(handle);
        if (dequeues) handle = queue.DeQue();
        LocalTensor<float> output;
        output.SetAddr(queue.GetBufferAddr(handle));
        DataCopy(BindFloats(y)[offset], output, output.GetSize());
        queue.FreeBuffer(handle);
    }
}
KERNEL sum_bits(GM_ADDR x, __gm__ int64_t* bits)
{
    LocalTensor<float> values(TPosition::VECIN, 0, 64), result(TPosition::VECCALC, 256, 64);
    DataCopy(values, BindFloats(x), 64);
    PipeBarrier<PIPE_ALL>();
    ReduceSum(result, values, result, 64);
    bits[0] = GetAccVal();
    bits[1] = get_acc_val();
}
KERNEL broadcast_in_place(GM_ADDR x, GM_ADDR y, uint32_t rowCount, uint32_t columnCount, uint32_t sourceOffset)
{
    LocalTensor<float> rows(TPosition::VECIN, 0, rowCount * columnCount);
    LocalTensor<uint8_t> scratch(TPosition::VECCALC, 65536, 1024);
    const uint32_t sourceShape[] = {1, columnCount}, resultShape[] = {rowCount, columnCount};
    DataCopy(rows[sourceOffset], BindFloats(x), columnCount);
    PipeBarrier<PIPE_ALL>();
    Broadcast<float, 2, 0>(rows, rows[sourceOffset], resultShape, sourceShape, scratch);
    PipeBarrier<PIPE_ALL>();
    DataCopy(BindFloats(y), rows, rowCount * columnCount);
}
KERNEL require_positive(int32_t value) { ASSERT_MSG(value > 0, "value is %d", value); }
"""


@pytest.fixture(scope="module")
def library():
    return build_kernels(SOURCE)


def test_every_header_alias_has_a_target():
    directory = header_cache.get_include_directory()
    assert [target for target in set(get_header_aliases().values()) if not (directory / target).is_file()] == []


def test_queue_accepts_buffer_handles(library):
    x = np.arange(256, dtype=np.float32)
    y = np.zeros_like(x)
    assert collect_findings(library.copy_by_handle[1], x, y, True) == []
    np.testing.assert_array_equal(y, x)


def test_buffer_handle_without_dequeue_is_a_race(library):
    x = np.arange(256, dtype=np.float32)
    assert "race" in {
        finding.kind for finding in collect_findings(library.copy_by_handle[1], x, np.zeros_like(x), False)
    }


def test_untyped_accumulator_holds_the_bits_of_the_sum(library):
    x = np.arange(-40, 24, dtype=np.float32)
    bits = np.zeros(2, np.int64)
    library.sum_bits[1](x, bits)
    assert bits.tolist() == [x.sum().view(np.uint32)] * 2


def test_assert_msg_reports_its_message(library):
    assert collect_findings(library.require_positive[1], 1) == []
    (finding,) = collect_findings(library.require_positive[1], -3)
    assert_finding(finding, "assertion-failed")
    assert "value is -3" in finding.fields["detail"]


@pytest.mark.parametrize("shape", [(2, 8), (40, 128), (300, 8), (3, 1000)])
def test_broadcast_may_read_row_zero_of_its_destination(library, shape):
    x = np.arange(shape[1], dtype=np.float32)
    y = np.zeros(shape, np.float32)
    assert collect_findings(library.broadcast_in_place[1], x, y, *shape, 0) == []
    np.testing.assert_array_equal(y, np.broadcast_to(x, shape))


def test_broadcast_from_across_two_destination_rows_is_an_overlap(library):
    findings = collect_findings(library.broadcast_in_place[1], np.ones(64, "f4"), np.zeros((9, 64), "f4"), 9, 64, 8)
    assert "overlap" in {finding.kind for finding in findings if finding.is_error}
