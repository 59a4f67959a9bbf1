"""Compares gathers, transposes, sorts, CastDequant and BilinearInterpolation with NumPy."""

import functools

import numpy as np
import pytest
from instruction_harness import (
    DST,
    FLOATS,
    FORMS,
    TYPES,
    TYPES_16_AND_32_BIT,
    A,
    B,
    C,
    InstructionHarness,
    Lanes,
    assert_image,
    create_image,
    create_rng,
    generate_lanes,
    generate_normal_values,
    generate_random_bytes,
    get_bit_pattern,
    get_bit_width,
    read_elements,
    render_call_forms,
    view_as_unsigned,
    view_elements,
)

TRANSPOSE_TYPES = ("int8_t", "uint8_t", "int16_t", "half", "uint32_t", "float")
NCHW_TO_NHWC = "TRANSPOSE_NCHW2NHWC"
NHWC_TO_NCHW = "TRANSPOSE_NHWC2NCHW"
TRANS_DATA_PARAMS = "TransDataTo5HDParams(p.u, p.v, p.repeats, p.dstRep, p.aRep)"


def generate_calls():
    """Yield the key and the C++ source of each call."""
    for dtype in TYPES_16_AND_32_BIT:
        tensors = f"D({dtype}), A({dtype})"
        yield ("Brcb", dtype), f"Brcb({tensors}, p.repeats, BrcbRepeatParams(p.dstBlk, p.dstRep))"
        yield ("Gatherb", dtype), f"Gatherb({tensors}, B(uint32_t), p.repeats, GatherRepeatParams(p.dstBlk, p.dstRep))"
        gather = render_call_forms("Gather", dtype, f"{tensors}, B(uint32_t), p.x", "p.repeats, p.dstRep")
        yield ("Gather", dtype), gather.replace(", false>", ">")
    yield "square", "Transpose(D(half), A(half))"
    for dtype in TRANSPOSE_TYPES:
        for direction in (NCHW_TO_NHWC, NHWC_TO_NCHW, "TRANSPOSE_ND2ND_B16"):
            shape = f"TransposeParamsExt(p.u, p.v, p.w, p.x, TransposeType::{direction})"
            yield (direction, dtype), f"Transpose(D({dtype}), A({dtype}), B(uint8_t), {shape})"
        lists = f"""
            LocalTensor<{dtype}> t[2][16];
            uint64_t n[2][16];
            for (int i = 0; i < 32; ++i) {{
                t[i / 16][i % 16] = tensor<{dtype}>(p.list[i]);
                n[i / 16][i % 16] = t[i / 16][i % 16].GetPhyAddr();
            }}"""
        yield ("tensors", dtype), f"{lists}; TransDataTo5HD(t[0], t[1], {TRANS_DATA_PARAMS})"
        yield ("addresses", dtype), f"{lists}; TransDataTo5HD<{dtype}>(n[0], n[1], {TRANS_DATA_PARAMS})"
        lists += "; for (int i = 0; i < 32; ++i) C(uint64_t).SetValue(i, n[i / 16][i % 16])"
        yield ("in UB", dtype), f"{lists}; TransDataTo5HD<{dtype}>(C(uint64_t), C(uint64_t)[16], {TRANS_DATA_PARAMS})"
    for dtype in FLOATS:
        yield ("Sort32", dtype), f"Sort32(D({dtype}), A({dtype}), B(uint32_t), p.repeats)"
        yield (
            ("MrgSort", dtype),
            f"""
            uint16_t n[4];
            LocalTensor<{dtype}> t[4];
            for (int i = 0; i < 4; ++i) {{
                t[i] = tensor<{dtype}>(p.list[i]);
                n[i] = p.list[4 + i];
            }}
            MrgSortSrcList<{dtype}> lists(t[0], t[1], t[2], t[3]);
            uint32_t taken[4] = {{}};
            if (p.u) MrgSort<{dtype}, true>(D({dtype}), lists, n, taken, p.v, p.repeats);
            else MrgSort(D({dtype}), lists, MrgSort4Info(n, false, p.v, p.repeats));
            for (int i = 0; i < 4; ++i) p.out[i] = taken[i]""",
        )
    for dtype in ("int8_t", "uint8_t"):
        for per_lane, high in np.ndindex(2, 2):
            flags = f"{per_lane}, {high}"
            operands = f"D({dtype}), A(int16_t)"
            yield (
                ("CastDequant", dtype, per_lane, high),
                f"""
                VdeqInfo info;
                for (int i = 0; i < 16; ++i) {{
                    info.vdeqScale[i] = as<float>(p.list[i]);
                    info.vdeqOffset[i] = p.list[16 + i];
                    info.vdeqSignMode[i] = p.u;
                }}
                if ({per_lane}) SetDeqScale(C(uint64_t), info);
                else SetDeqScale(info.vdeqScale[0], info.vdeqOffset[0], p.u);
                if (p.form == 0) CastDequant<{dtype}, int16_t, {flags}>({operands}, p.mask);
                else if (p.preset) CastDequant<{dtype}, int16_t, false, {flags}>({operands}, 0, p.repeats, UNARY);
                else if (p.form == 2) CastDequant<{dtype}, int16_t, true, {flags}>({operands}, bits, p.repeats, UNARY);
                else CastDequant<{dtype}, int16_t, true, {flags}>({operands}, p.mask, p.repeats, UNARY)""",
            )
    yield "to half", "SetDeqScale(S(half)); CastDequant(D(half), A(int32_t), p.mask)"
    trailing_arguments = "p.repeats, p.u, p.dstBlk, p.v, p.w, tensor<uint8_t>(p.c + 4096)"
    bilinear = render_call_forms(
        "BilinearInterpolation", "half", "D(half), A(half), C(uint32_t), B(half)", trailing_arguments, None
    )
    yield "bilinear", bilinear.replace(", false>", ">")


HARNESS = InstructionHarness(dict(generate_calls()))


def generate_full_repeats(rng, bits):
    lanes = generate_lanes(rng, "lanes", dst=bits)
    return Lanes(np.ones_like(lanes.active), lanes.arguments)


@pytest.mark.parametrize("dtype", TYPES_16_AND_32_BIT)
def test_brcb_fills_a_block_with_each_element(dtype):
    rng = create_rng(dtype)
    bits = get_bit_width(dtype)
    image = generate_random_bytes(rng)
    for _ in range(20):
        lanes = generate_full_repeats(rng, bits)
        expected = np.repeat(view_elements(image, dtype, A, 8 * len(lanes.active)), 256 // bits)
        assert_image(
            HARNESS.run_call(("Brcb", dtype), image, **lanes.arguments),
            image,
            dtype,
            lanes.get_active_indexes("dst", bits),
            expected,
        )


@pytest.mark.parametrize("dtype", TYPES_16_AND_32_BIT)
def test_gatherb_copies_blocks_at_offsets(dtype):
    rng = create_rng(dtype)
    bits = get_bit_width(dtype)
    image = generate_random_bytes(rng)
    for _ in range(20):
        lanes = generate_full_repeats(rng, bits)
        blocks = rng.integers(1000, size=8 * len(lanes.active))
        view_elements(image, "uint32_t", B, len(blocks))[:] = 32 * blocks
        expected = image[A:B].view(TYPES[dtype]).reshape(-1, 256 // bits)[blocks].ravel()
        actual = HARNESS.run_call(("Gatherb", dtype), image, **lanes.arguments)
        assert_image(actual, image, dtype, lanes.get_active_indexes("dst", bits), expected)


@pytest.mark.parametrize("dtype", TYPES_16_AND_32_BIT)
def test_gather_ignores_offsets_of_inactive_lanes(dtype):
    rng = create_rng(dtype)
    bits = get_bit_width(dtype)
    for form in ("count", "lanes", "bits", "counter") * 8:
        image = generate_random_bytes(rng)
        lanes = generate_lanes(rng, form, dst=bits)
        base = int(rng.integers(100))
        lanes.arguments |= {"dstBlk": 1, "dstRep": 8 if form == "count" else rng.integers(8, 11)}
        indexes = rng.integers(4000, size=lanes.active.sum())
        view_elements(image, "uint32_t", B, lanes.active.size)[lanes.active.ravel()] = indexes * bits // 8
        actual = HARNESS.run_call(("Gather", dtype), image, x=base * bits // 8, **lanes.arguments)
        assert_image(
            actual,
            image,
            dtype,
            lanes.get_active_indexes("dst", bits),
            view_elements(image, dtype, A, 4100)[base + indexes],
        )


@pytest.mark.parametrize(
    ("offset", "kind"), [(2, "misaligned"), (2**20, "out-of-bounds"), (2**32 - 4, "out-of-bounds")]
)
def test_gather_reports_an_invalid_offset(offset, kind):
    image = generate_random_bytes(create_rng())
    view_elements(image, "uint32_t", B, 3)[:] = 0, offset, 8
    assert [finding.kind for finding in HARNESS.collect_findings(("Gather", "float"), image, mask=3)] == [kind]


@pytest.mark.parametrize("key", ["square", ("TRANSPOSE_ND2ND_B16", "int16_t")])
@pytest.mark.parametrize("source", [A, DST])
def test_transpose_transposes_a_square_matrix(key, source):
    image = generate_random_bytes(create_rng())
    expected = view_elements(image, "int16_t", source, 256).reshape(16, 16).T.ravel()
    assert_image(HARNESS.run_call(key, image, a=source, w=16, x=16), image, "int16_t", np.arange(256), expected)


@pytest.mark.parametrize("dtype", TRANSPOSE_TYPES)
@pytest.mark.parametrize("direction", [NCHW_TO_NHWC, NHWC_TO_NCHW])
def test_transpose_converts_between_nchw_and_nhwc(direction, dtype):
    rng = create_rng(direction, dtype)
    for _ in range(10):
        image = generate_random_bytes(rng)
        n, c, h = rng.integers(1, (3, 20, 4))
        w = 256 // get_bit_width(dtype) * int(rng.integers(1, 3))
        values = view_elements(image, dtype, A, n * c * h * w)
        expected = values.reshape((n, c, h * w) if direction == NCHW_TO_NHWC else (n, h * w, c)).swapaxes(1, 2).ravel()
        actual = HARNESS.run_call((direction, dtype), image, u=n, v=c, w=h, x=w)
        actual[B:] = image[B:]  # ignore the temporary buffer
        assert_image(actual, image, dtype, np.arange(len(expected)), expected)


@pytest.mark.parametrize("dtype", TRANSPOSE_TYPES)
@pytest.mark.parametrize("lists", ["tensors", "addresses", "in UB"])
def test_trans_data_to_5hd_transposes_listed_blocks(lists, dtype):
    rng = create_rng(lists, dtype)
    element_bytes = get_bit_width(dtype) // 8
    for trial in range(16):
        image = generate_random_bytes(rng)
        repeats = int(rng.integers(5))
        dst_high_half, src_high_half = rng.integers(2, size=2)
        (dst_step, dst_stride), (src_step, src_stride) = rng.choice([(1, 16), (6, 1), (2, 40)], 2)
        order = rng.permutation(16) if trial % 2 else np.arange(16)
        dst_offsets = DST + 32 * dst_step * order
        source = A + 32 * src_step * order[:: rng.choice([1, -1])]
        # The hardware offsets a single repeat by its stride.
        repeat_offsets = 32 * (np.array([1]) if repeats == 1 else np.arange(repeats))[:, None, None]
        lane = np.arange(min(16, 32 // element_bytes))
        half_block = 16 if element_bytes == 1 else 0
        values = read_elements(
            image,
            dtype,
            (source[:, None] + repeat_offsets * src_stride + half_block * src_high_half) // element_bytes + lane,
        )
        indexes = (
            dst_offsets[:, None] + repeat_offsets * dst_stride + half_block * dst_high_half
        ) // element_bytes + lane
        arguments = {
            "u": dst_high_half,
            "v": src_high_half,
            "repeats": repeats,
            "dstRep": dst_stride,
            "aRep": src_stride,
        }
        actual = HARNESS.run_call((lists, dtype), image, list=[*dst_offsets, *source], **arguments)
        actual[C:] = image[C:]
        assert_image(actual, image, dtype, indexes.ravel(), values.swapaxes(1, 2).ravel(), context=arguments)


def generate_scores(rng, dtype, count):
    return rng.choice(
        np.array([*generate_normal_values(rng, dtype, 40), 0, -0.0, np.inf, -np.inf], TYPES[dtype]), count
    )


def pack_entries(values, indexes):
    return view_as_unsigned(values).astype(np.uint64) | indexes.astype(np.uint64) << 32


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("repeats", [0, 1, 7, 128])
def test_sort32_descends_and_is_stable(dtype, repeats):
    image = create_image(create_rng(dtype), generate_scores, a=dtype)
    values = view_elements(image, dtype, A, 32 * repeats)
    indexes = view_elements(image, "uint32_t", B, 32 * repeats)
    order = np.argsort(-values.reshape(-1, 32), kind="stable") + 32 * np.arange(repeats)[:, None]
    actual = HARNESS.run_call(("Sort32", dtype), image, repeats=repeats)
    assert_image(actual, image, "uint64_t", np.arange(32 * repeats), pack_entries(values, indexes)[order.ravel()])


def write_sorted_lists(rng, image, dtype, lengths):
    """Write consecutive sorted lists to `image`. Return their scores, entries and start addresses."""
    values = np.concatenate([np.sort(generate_scores(rng, dtype, length))[::-1] for length in lengths])
    merged = view_elements(image, "uint64_t", A, len(values))
    merged[:] = pack_entries(values, rng.integers(2**32, size=len(values)))
    return values, merged, A + 8 * (np.cumsum(lengths) - lengths)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("stops_when_exhausted", [False, True])
def test_merge_sorts_lists_stably(dtype, stops_when_exhausted):
    rng = create_rng(dtype, stops_when_exhausted)
    for count in [2, 3, 4] * 10:
        image = generate_random_bytes(rng)
        lengths = rng.choice([1, 2, 31, 64, 150] + ([] if stops_when_exhausted else [0]), 4)
        values, merged, starts = write_sorted_lists(rng, image, dtype, lengths)
        order = np.argsort(-values[: sum(lengths[:count])], kind="stable")
        list_indexes = np.repeat(np.arange(4), lengths)
        if stops_when_exhausted:
            order = order[: np.flatnonzero(np.isin(order, np.cumsum(lengths) - 1))[0] + 1]
        actual = HARNESS.run_call(
            ("MrgSort", dtype), image, list=[*starts, *lengths], u=stops_when_exhausted, v=2**count - 1
        )
        assert_image(actual, image, "uint64_t", np.arange(len(order)), merged[order], context=lengths)
        assert not stops_when_exhausted or list(HARNESS.out) == list(np.bincount(list_indexes[order], minlength=4))


def test_merge_repeats_over_groups_of_four_lists():
    image = generate_random_bytes(create_rng())
    values, merged, starts = write_sorted_lists(create_rng(), image, "float", np.full(12, 32))
    order = np.argsort(-values.reshape(3, 128), kind="stable") + 128 * np.arange(3)[:, None]
    actual = HARNESS.run_call(("MrgSort", "float"), image, list=[*starts[:4], *[32] * 4], v=15, repeats=3)
    assert_image(actual, image, "uint64_t", np.arange(384), merged[order.ravel()])


@pytest.mark.parametrize("key", [key for key in HARNESS.calls if key[0] == "CastDequant"], ids=str)
def test_cast_dequant_fills_half_of_each_block(key):
    rng = create_rng(key)
    _, dtype, per_lane, high = key
    image = create_image(rng, generate_normal_values, a="int16_t")
    limits = np.iinfo(TYPES[dtype])
    for form in FORMS * 5:
        lanes = generate_lanes(rng, form, dst=16, a=16)
        scales = rng.integers(-24, 25, 16).astype(np.float32) / 8
        offsets = rng.integers(-100, 100, 16)
        word_indexes = np.nonzero(lanes.active)[1] % 16 * per_lane
        expected = (
            np.rint(read_elements(image, "int16_t", lanes.get_active_indexes("a", 16)) * scales[word_indexes])
            + offsets[word_indexes]
        )
        actual = HARNESS.run_call(
            key, image, list=[*view_as_unsigned(scales), *offsets], u=limits.min < 0, **lanes.arguments
        )
        actual[C:] = image[C:]
        block, lane = np.divmod(lanes.get_active_indexes("dst", 16), 16)
        assert_image(actual, image, dtype, 32 * block + 16 * high + lane, np.clip(expected, limits.min, limits.max))


def test_cast_dequant_scales_int32_to_half():
    image = create_image(create_rng(), a="int32_t")
    scale = np.float16(0.0123)
    actual = HARNESS.run_call("to half", image, mask=999, scalar=get_bit_pattern(scale))
    assert_image(
        actual, image, "half", np.arange(999), view_elements(image, "int32_t", A, 999).astype("f4") * np.float32(scale)
    )


@pytest.mark.parametrize("per_block", [False, True])
def test_bilinear_interpolation_matches_reference(per_block):
    rng = create_rng(per_block)
    image = create_image(rng, generate_normal_values, a="half", b="half")
    for form in ("lanes", "bits") * 8:
        mask = generate_lanes(rng, form, dst=16)
        repeat_count, row_count, block_stride = rng.integers(1, 4, 3)
        if mask.active.any():
            blocks = rng.integers(500, size=(row_count, repeat_count, 8))
            view_elements(image, "uint32_t", C, blocks.size)[:] = 32 * blocks.ravel()
            weights = view_elements(image, "half", B, blocks.size if per_block else row_count * repeat_count).reshape(
                row_count, repeat_count, -1, 1
            )
            products = image[A:B].view(np.float16).reshape(-1, 16)[blocks] * weights
            lanes = Lanes(
                np.tile(mask.active[0], (row_count, 1)), mask.arguments | {"dstBlk": block_stride, "dstRep": 30}
            )
            actual = HARNESS.run_call(
                "bilinear", image, u=per_block, v=480, w=row_count, **lanes.arguments | {"repeats": repeat_count}
            )
            actual[C:] = image[C:]
            expected = functools.reduce(np.add, products.swapaxes(0, 1)).reshape(row_count, 128)
            assert_image(actual, image, "half", lanes.get_active_indexes("dst", 16), expected[lanes.active])
