"""The high-level sorting, layout, selection and quantization functions, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from finding_support import Contains, assert_finding
from library_support import assert_close, call_api, collect_findings, make_uniform
from numpy.testing import assert_array_equal

from ascendsim import asc
from ascendsim.asc import adv
from ascendsim.isa.enums import DataFormat, TransposeType

parametrize_floats = pytest.mark.parametrize("dtype", [np.float16, np.float32])


@parametrize_floats
@pytest.mark.parametrize("groups", [1, 3, 5, 70])
def test_full_sort_is_stable(dtype, groups):
    x = make_uniform(32 * groups, dtype).round(1) + 0
    count = 32 * groups
    pairs, tmp = (np.zeros(count * 8 // x.itemsize, dtype) for _ in range(2))

    def sort_and_extract(values, indexes, pairs, tmp):
        adv.sort(pairs, values, indexes, tmp, groups)
        adv.extract(values, indexes, pairs, groups)

    order = np.argsort(-x, kind="stable")
    indexes = np.arange(count, dtype=np.uint32)
    assert_array_equal(call_api(sort_and_extract, x.copy(), indexes, pairs, tmp), x[order])
    assert_array_equal(indexes, order)


@parametrize_floats
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(("width", "columns", "small"), [(160, 131, False), (32, 29, True)])
def test_topk_matches_stable_argsort(dtype, largest, width, columns, small):
    x = make_uniform((9, width), dtype)
    k = 5
    finished = None if small else np.arange(9) == 4
    values, indexes = (
        np.zeros((9, k if small else 32 // np.dtype(element_type).itemsize), element_type)
        for element_type in (dtype, np.int32)
    )
    call_api(adv.topk, values, indexes, x, k, (9, width, columns), largest, None, finished, small)
    order = np.argsort(-x[:, :columns] if largest else x[:, :columns], kind="stable")[:, :k]
    assert_array_equal(values[:, :k], np.take_along_axis(x, order, 1))
    assert_array_equal(indexes[:, :k], order if small else np.where(finished[:, None], columns, order))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.int32])
@pytest.mark.parametrize(
    ("small", "large"),
    [((1, 32), (9, 32)), ((70, 1), (70, 160)), ((7, 1), (7, 13)), ((1, 5), (6, 5)), ((1,), (333,)), ((3, 7), (3, 7))],
)
def test_broadcast_matches_numpy(dtype, small, large):
    x = make_uniform(small, dtype, -100, 100)
    result = call_api(adv.broadcast, np.zeros(large, dtype), x, large, small, scratch_bytes=1184)
    assert_array_equal(result, np.broadcast_to(x, large))


@parametrize_floats
def test_pad_and_unpad_match_numpy(dtype):
    x = make_uniform((16, 27), dtype)
    padded = call_api(adv.pad, np.zeros((16, 32), dtype), x, 16, 27, 27, 2, 3, 9, scratch_bytes=1024)
    assert_array_equal(padded, np.pad(x, ((0, 0), (2, 3)), constant_values=9))
    assert_array_equal(call_api(adv.unpad, np.zeros((16, 29), dtype), padded, 16, 32, 3), padded[:, :29])
    filled = call_api(adv.pad, np.zeros_like(padded), padded, 16, 32, 28, 0, 4, 5)
    assert_array_equal(filled, np.pad(padded[:, :28], ((0, 0), (0, 4)), constant_values=5))


def to_nz(x):
    *outer, rows, columns = x.shape
    return np.moveaxis(x.reshape(*outer, rows, columns // 16, 16), -2, -3).ravel().copy()


def test_each_transpose_type_matches_numpy():
    x = make_uniform((2, 16, 16, 32), np.float16)  # [B, N, S, H / N]
    swapped = x.swapaxes(1, 2)
    joined = swapped.reshape(2, 16, -1)
    for name, source, expected in (
        ("NZ2ND_0213", to_nz(x), swapped),
        ("NZ2NZ_0213", to_nz(x), to_nz(swapped)),
        ("NZ2NZ_012_WITH_N", to_nz(joined), to_nz(x)),
        ("NZ2ND_012_WITH_N", to_nz(joined), x),
        ("NZ2ND_012_WITHOUT_N", to_nz(x), joined),
        ("NZ2NZ_012_WITHOUT_N", to_nz(x), to_nz(joined)),
    ):
        result = call_api(adv.transpose, np.zeros_like(source), source, TransposeType[f"TRANSPOSE_{name}"], x.shape)
        assert_array_equal(result, expected.ravel(), name)
    matrix = make_uniform((48, 32))
    result = call_api(
        adv.transpose, np.zeros((32, 48), np.float32), matrix, TransposeType.TRANSPOSE_ND2ND_ONLY, (48, 32)
    )
    assert_array_equal(result, matrix.T)


@pytest.mark.parametrize("name", ["NDC1HWC0", "FRACTAL_Z_3D"])
def test_trans_data_round_trips(name):
    shape = (3, 20, 2, 3, 5)
    x = make_uniform((3, 20, 2, 16), np.float16)
    formats = (DataFormat["NCDHW"], DataFormat[name])
    is_fractal = name == "FRACTAL_Z_3D"
    batch_padding = 13 if is_fractal else 0
    split = np.pad(x[..., :15], ((0, batch_padding), (0, 12), (0, 0), (0, 0))).reshape(-1, 2, 16, 2, 15)
    expected = split.transpose((3, 1, 4, 0, 2) if is_fractal else (0, 3, 1, 4, 2)).copy()
    assert_array_equal(call_api(adv.trans_data, np.zeros_like(expected), x, *formats, shape), expected)
    assert_array_equal(
        call_api(adv.trans_data, np.zeros_like(x), expected, *formats[::-1], shape)[..., :15], x[..., :15]
    )


@parametrize_floats
def test_select_and_dropout_apply_masks(dtype):
    x = make_uniform((5, 48), dtype)
    mask = make_uniform((5, 64), np.uint8, 0, 2)
    is_set = mask[:, :48] != 0
    for element_type in np.uint8, np.int32:
        flags = mask.astype(element_type) * 200
        assert_array_equal(
            call_api(adv.select, np.zeros_like(x), x, -np.inf, flags, 5, 48, 64), np.where(is_set, -np.inf, x)
        )
    assert_array_equal(call_api(adv.select, np.zeros_like(x), 2.0, x, mask, 5, 48, 64), np.where(is_set, x, 2))
    bits = np.packbits(is_set, 1, "little")
    for flags in mask, bits, np.pad(bits, ((0, 0), (0, 26))):
        assert_close(call_api(adv.dropout, np.zeros_like(x), x, flags, 0.8, 5, 48, flags.shape[1]), x * is_set / 0.8)


@parametrize_floats
def test_quant_rounds_to_even_and_saturates(dtype):
    x = make_uniform((6, 64), low=-100, high=100).round().astype(dtype)
    scales = np.resize(dtype([0.5, 2, -1, 0.25]), 64)
    for scale in 1.5, scales:
        expected = np.clip(np.rint(x.astype(float) * scale + 3), -128, 127)
        assert_array_equal(call_api(adv.quant, np.zeros(x.shape, np.int8), x, scale, 3.0, scratch_bytes=1024), expected)


def test_dequant_scales_each_column():
    x = make_uniform((5, 24), np.int32, -1000, 1000)
    scales = make_uniform(24)
    expected = x[:, :20] * scales[:20].astype(float)
    for dtype, width, scale in (
        (np.float32, 24, scales),
        (ml_dtypes.bfloat16, 32, scales),
        (np.float16, 32, scales.view(np.uint32).astype(np.uint64) | np.uint64(1 << 46)),
    ):
        assert_close(call_api(adv.dequant, np.zeros((5, width), dtype), x, scale, (5, 24, 20))[:, :20], expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("transposed", [False, True])
def test_anti_quant_scales_each_group(dtype, transposed):
    x = make_uniform((64, 32), np.int8, -100, 100)
    scale = make_uniform((2, 32), dtype)
    offset = make_uniform((2, 32), dtype, seed=1)
    expected = (x + offset.astype(float).repeat(32, 0)) * scale.astype(float).repeat(32, 0)
    x, scale, offset, expected = (array.T.copy() if transposed else array for array in (x, scale, offset, expected))
    result = call_api(adv.anti_quant, np.zeros(x.shape, dtype), x, scale, 64, offset, transposed, scale.shape)
    assert_close(result, expected)


def test_anti_quant_rejects_tensor_offset_with_scalar_scale():
    def call_anti_quant(dst, src, offset):
        adv.anti_quant(dst, src, 0.5, 4, offset)

    (finding,) = collect_findings(
        call_anti_quant, np.zeros(256, np.float16), np.zeros(256, np.int8), np.zeros(64, np.float16)
    )
    assert_finding(finding, "invalid-high-level-argument", instruction="anti_quant", detail=Contains("`offset`"))


def test_anti_quant_unpacks_int4():
    x = make_uniform(256, np.int8, -8, 8)
    packed = x[::2] & 15 | x[1::2] << 4

    def call_anti_quant(dst, src):
        adv.anti_quant(dst, src.reinterpret_cast(asc.int4), 0.5, 4, 3.0)

    assert_array_equal(call_api(call_anti_quant, np.zeros(256, np.float16), packed), (x + 3) / 2)
