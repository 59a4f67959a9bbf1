"""The functions generated from the instruction table: overload resolution, encoding and error messages."""

import numpy as np
import pytest

import ascendsim
from ascendsim import asc
from ascendsim.asc import record_encoder, signatures, stubs
from ascendsim.asc.core_context import capture_records
from ascendsim.asc.signatures import OPS
from ascendsim.isa.records import VectorRecord

X = np.random.default_rng(0).uniform(1, 9, 256).astype(np.float32)
LANE_INDEXES = np.arange(256)


def run_body(body):
    """Run `body(dst, src)` on a `dst` of zeros and a `src` of X, and return `dst`."""

    @asc.jit(insert_sync=True)
    def kernel(x, y):
        src = asc.LocalTensorAuto(x.dtype, 256)
        dst = asc.LocalTensorAuto(x.dtype, 256)
        asc.data_copy(src, asc.GlobalTensor(x), 256)
        asc.duplicate(dst, 0, 256)
        body(dst, src)
        asc.data_copy(asc.GlobalTensor(y), dst, 256)

    y = np.empty_like(X)
    assert kernel[1](X, y).findings == []
    return y


def test_stub_file_is_up_to_date():
    assert stubs.STUB_PATH.read_text() == stubs.render_stub(), "run `python -m ascendsim.asc.stubs`"


def test_every_overload_has_encoder():
    for indexes in (*signatures.FUNCTIONS.values(), *signatures.METHODS.values()):
        for overload in map(signatures.get_signature, indexes):
            required = [argument.name for argument in overload.arguments if argument.default is signatures.REQUIRED]
            for count, keywords in ((len(overload.arguments), ()), (0, tuple(required))):
                assert callable(record_encoder.create_encoder(overload, count, keywords))


def test_one_call_site_resolves_several_overloads():
    strides = asc.UnaryRepeatParams()
    overloads = [(10,), (3, 1, strides), ([0b101, 0], 1, strides), (10,)]

    def body(dst, src):
        for index, overload in enumerate(overloads):
            asc.muls(dst[index * 64 :], src[index * 64 :], 2, *overload)

    selected_lanes = np.r_[0:10, 64:67, 128, 130, 192:202]
    np.testing.assert_array_equal(run_body(body), np.where(np.isin(LANE_INDEXES, selected_lanes), 2 * X, 0))


def test_keywords_and_synonyms_bind():
    def body(dst, src):
        params = asc.UnaryRepeatParams(dst_rep_stride=16)
        asc.adds(dst, src, scalar=1, mask=[2**64 - 1, 0], repeat_times=2, repeat_params=params)
        asc.block_reduce_max(dst[64:], src, repeat=1, mask=64, dst_rep_stride=1, src_blk_stride=1, src_rep_stride=8)

    expected = np.r_[X[:64] + 1, X[:64].reshape(8, 8).max(1), [0] * 56, X[64:128] + 1, [0] * 64]
    np.testing.assert_array_equal(run_body(body), expected)


def test_instruction_results_are_returned():
    def body(dst, src):
        count = asc.gather_mask(dst, src, 2, False, 0, params=asc.GatherMaskParams(1, 2, 8, 0))
        dst.set_value(255, count)
        assert asc.get_gather_mask_remain_count() == count
        dst.set_value(254, asc.scalar_cast(2.5, asc.int32, asc.RoundMode.CAST_CEIL))

    np.testing.assert_array_equal(run_body(body), np.r_[X[1:128:2], [0] * 190, 3, 64])


@pytest.mark.parametrize("by_address", [False, True])
def test_tensor_and_address_lists_are_encoded(by_address):
    def body(dst, src):
        row_lists = [[tensor.reinterpret_cast(asc.half)[16 * row :] for row in range(16)] for tensor in (dst, src)]
        row_lists = [[row.get_phy_addr() for row in rows] for rows in row_lists] if by_address else row_lists
        asc.trans_data_to_5hd(*row_lists, asc.TransDataTo5HDParams())

    expected = X[:128].view(np.int16).reshape(16, 16).T.ravel()
    np.testing.assert_array_equal(run_body(body)[:128].view(np.int16), expected)


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (lambda dst, src: asc.add(dst, src, src), "requires `count`"),
        (lambda dst, src: asc.add(dst, src, 1.0, 64), "`src1` must be LocalTensor, got float"),
        (lambda dst, src: asc.add(dst, src, src, 128 / 2), "`count` must be int, got float"),
        (lambda dst, src: asc.add(dst, src, src, size=64), "has no argument `size`"),
        (lambda dst, src: asc.add(dst, src, src.reinterpret_cast(asc.int32), 64), "`src1` is int32"),
        (lambda dst, src: asc.cast(dst, src, 64, asc.RoundMode.CAST_RINT), "`round_mode` must be RoundMode, got int"),
        (lambda dst, src: asc.exp(dst, src, 64, 1, asc.BinaryRepeatParams()), "must be UnaryRepeatParams"),
        (lambda dst, src: asc.data_copy(dst, asc.GlobalTensor(), 64), "is not allocated"),
        (
            lambda dst, src: asc.data_copy(dst, src, asc.DataCopyParams(1, 8.0)),
            r"^[^\n]*\n[^\n]*`params.block_len` must be int, got float$",
        ),
        (lambda dst, src: src[0:64], r"tensor\[offset:\]"),
        (lambda dst, src: asc.inline("x++;"), "asc.inline"),
    ],
)
def test_invalid_call_reports_reason(body, expected_message):
    with pytest.raises(ascendsim.InputError, match=expected_message):
        run_body(body)


def test_missing_name_refers_to_coverage_page():
    with pytest.raises(AttributeError, match=r"asc\.set_aipp_functions; docs/coverage\.md"):
        _ = asc.set_aipp_functions


def test_capture_records_returns_issued_record():
    def body(dst, src):
        with capture_records() as records:
            asc.sqrt(dst, src, 40)
        (record,) = map(VectorRecord.from_buffer_copy, records)
        assert (OPS[record.op].name, record.mask, record.src0.address) == ("Sqrt", 40, src.address)

    np.testing.assert_array_equal(run_body(body)[:40], np.sqrt(X[:40]))


def test_sort_is_available_at_top_level():
    def body(dst, src):
        indexes = asc.LocalTensorAuto(asc.uint32, 64)
        asc.duplicate(indexes, 0, 64)
        asc.sort(dst, src, indexes, asc.LocalTensorAuto(asc.float32, 128), 2)

    np.testing.assert_array_equal(run_body(body)[:128:2], np.sort(X[:64])[::-1])
