"""Compares the results of Compare, Select and GatherMask with NumPy."""

import numpy as np
import pytest
from instruction_harness import (
    DST,
    FLOATS,
    FORMS,
    TYPES_16_AND_32_BIT,
    A,
    B,
    C,
    InstructionHarness,
    Lanes,
    assert_image,
    create_image,
    create_rng,
    generate_edge_cases,
    generate_lanes,
    get_bit_pattern,
    get_bit_width,
    read_elements,
    render_call_forms,
    view_elements,
)

COMPARISONS = [np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal]
COMPARE_CASES = [*((dtype, mode) for dtype in FLOATS for mode in range(6)), ("int32_t", 2)]
SAME_BITS, WITH_SCALAR, WITH_TENSOR = range(3)


def generate_calls(dtype):
    """Yield the key and the C++ source of each call for `dtype`."""
    template = f"{dtype}, uint8_t"
    gather = "p.u, p.mask, GatherMaskParams(p.aBlk, p.repeats, p.aRep, p.bRep), kept"
    d = f"D({dtype})"
    a = f"A({dtype})"
    b = f"B({dtype})"
    s = f"S({dtype})"
    bits = "C(uint8_t)"
    counts = "p.out[0] = kept; p.out[1] = AscendCUtils::GetRsvdCnt()"
    yield "pattern", f"uint64_t kept; GatherMask({d}, {a}, uint8_t(p.mode), {gather}); {counts}"
    yield "tensor", f"uint64_t kept; GatherMask({d}, {a}, B(uint{get_bit_width(dtype)}_t), {gather}); {counts}"
    if dtype in (*FLOATS, "int32_t"):
        yield "b", render_call_forms("Compare", template, f"D(uint8_t), {a}, {b}, CMPMODE(p.mode)", "p.repeats, BINARY")
        yield "s", render_call_forms("Compares", template, f"D(uint8_t), {a}, {s}, CMPMODE(p.mode)", "p.repeats, UNARY")
    if dtype in FLOATS:
        compare = render_call_forms("Compare", dtype, f"{a}, {b}, CMPMODE(p.mode)", "BINARY", None)
        yield "register", f"{compare}; GetCmpMask(D(uint8_t))"
        yield "then select", f"{compare}; Select<{dtype}, SELMODE::VSEL_CMPMASK_SPR>({d}, {a}, {b}, p.repeats, BINARY)"
        for mode, other in enumerate((b, s, b)):
            yield (
                mode,
                render_call_forms(
                    "Select", template, f"{d}, {bits}, {a}, {other}, SELMODE({mode})", "p.repeats, BINARY"
                ),
            )
        yield ("unmasked", 0), f"SetCmpMask({bits}); Select<{dtype}, SELMODE(0)>({d}, {a}, {b}, p.repeats, BINARY)"
        store_mask = (
            f"auto kept = tensor<{dtype}>(p.x); {dtype} old = kept.GetValue(0); kept.SetValue(0, {s}); SetCmpMask(kept)"
        )
        yield ("unmasked", 1), f"{store_mask}; Select({d}, {bits}, {a}, p.repeats, BINARY); kept.SetValue(0, old)"
        store_mask = (
            f"auto kept = tensor<uint64_t>(p.x); auto old = kept.GetValue(0); kept.SetValue(0, {bits}.GetPhyAddr())"
        )
        select = f"Select<{dtype}, SELMODE(2)>({d}, {a}, {b}, p.repeats, BINARY)"
        yield ("unmasked", 2), f"{store_mask}; SetCmpMask(kept); {select}; kept.SetValue(0, old)"


HARNESS = InstructionHarness(
    {(name, dtype): call for dtype in TYPES_16_AND_32_BIT for name, call in generate_calls(dtype)}
)


def pack_bits(flags):
    return np.packbits(flags.ravel(), bitorder="little")


def unpack_bits(image, start, count):
    return np.unpackbits(image[start:], count=count, bitorder="little").astype(bool)


@pytest.mark.parametrize(("dtype", "mode"), COMPARE_CASES)
@pytest.mark.parametrize("right", "bs")
def test_compare_ignores_the_mask(right, dtype, mode):
    rng = create_rng(right, dtype, mode)
    bits = get_bit_width(dtype)
    image = create_image(rng, a=dtype, b=dtype)
    for form in FORMS[:4] * 5:
        lanes = generate_lanes(rng, form, a=bits, b=bits)
        scalar = generate_edge_cases(rng, dtype, 1)[0]
        if form == "count":
            lanes.arguments["mask"] = lanes.active.size
        other = read_elements(image, dtype, lanes.get_indexes("b", bits)) if right == "b" else scalar
        expected = pack_bits(COMPARISONS[mode](read_elements(image, dtype, lanes.get_indexes("a", bits)), other))
        actual = HARNESS.run_call((right, dtype), image, mode=mode, scalar=get_bit_pattern(scalar), **lanes.arguments)
        assert_image(actual, image, "uint8_t", np.arange(len(expected)), expected, context=lanes.arguments)


def test_compare_skips_and_reports_a_partial_repeat():
    image = create_image(create_rng(), a="float", b="float")
    actual = image.copy()
    assert [finding.kind for finding in HARNESS.collect_findings(("b", "float"), actual, mask=100)] == ["misaligned"]
    assert_image(
        actual,
        image,
        "uint8_t",
        np.arange(8),
        pack_bits(view_elements(image, "float", A, 64) < view_elements(image, "float", B, 64)),
    )


def test_compare_may_overwrite_its_source():
    image = create_image(create_rng(), dst="half", b="half")
    expected = pack_bits(view_elements(image, "half", DST, 1024) < view_elements(image, "half", B, 1024))
    assert_image(HARNESS.run_call(("b", "half"), image, mask=1024, a=DST), image, "uint8_t", np.arange(128), expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_compare_without_destination_sets_the_register(dtype):
    rng = create_rng(dtype)
    bits = get_bit_width(dtype)
    image = create_image(rng, a=dtype, b=dtype)
    for form in FORMS[1:4] * 8:
        lanes = generate_lanes(rng, form, dst=bits, a=bits, b=bits)
        mode = rng.integers(6)
        if lanes.active.any():
            a, b = (read_elements(image, dtype, lanes.get_indexes(operand, bits)) for operand in "ab")
            flags = COMPARISONS[mode](a[0], b[0])
            active = lanes.active[0]
            actual = HARNESS.run_call(("register", dtype), image, mode=mode, **lanes.arguments)
            assert np.array_equal(unpack_bits(actual, lanes.arguments["dst"], len(active))[active], flags[active])
            actual = HARNESS.run_call(("then select", dtype), image, mode=mode, **lanes.arguments)
            assert_image(
                actual, image, dtype, lanes.get_active_indexes("dst", bits), np.where(flags, a, b)[lanes.active]
            )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", [SAME_BITS, WITH_SCALAR, WITH_TENSOR])
def test_select_matches_reference(mode, dtype):
    rng = create_rng(mode, dtype)
    bits = get_bit_width(dtype)
    image = create_image(rng, a=dtype, b=dtype)
    for form in FORMS * 8:
        lanes = generate_lanes(rng, form, dst=bits, a=bits, b=bits)
        scalar = generate_edge_cases(rng, dtype, 1)[0]
        shape = lanes.active.shape
        selected = (
            unpack_bits(image, C, shape[1])
            if mode == SAME_BITS
            else unpack_bits(image, C, lanes.active.size).reshape(shape)
        )
        other = scalar if mode == WITH_SCALAR else read_elements(image, dtype, lanes.get_indexes("b", bits))
        expected = np.where(selected, read_elements(image, dtype, lanes.get_indexes("a", bits)), other)[lanes.active]
        for key in (mode, ("unmasked", mode)) if lanes.arguments["preset"] else (mode,):
            actual = HARNESS.run_call(
                (key, dtype), image, scalar=get_bit_pattern(scalar), x=C + 8192, **lanes.arguments
            )
            assert_image(
                actual, image, dtype, lanes.get_active_indexes("dst", bits), expected, context=(key, lanes.arguments)
            )


@pytest.mark.parametrize("dtype", TYPES_16_AND_32_BIT)
@pytest.mark.parametrize("counter", [False, True])
def test_gather_mask_packs_selected_lanes(counter, dtype):
    rng = create_rng(counter, dtype)
    bits = get_bit_width(dtype)
    image = create_image(rng, a=dtype)
    for pattern in [*range(8), 0, 0, 0] * 4:
        count = int(rng.integers(1, 400)) if counter else 2048 // bits
        repeats = int(rng.integers(6))
        strides = {"aBlk": rng.choice([1, 1, 0, 2]), "aRep": rng.integers(20), "bRep": rng.integers(3)}
        lanes = Lanes(np.ones((repeats, count), bool), strides)
        lane = np.arange(count)
        if pattern == 0:
            lanes.active = unpack_bits(image, B, 4096)[np.arange(repeats)[:, None] * 256 * strides["bRep"] + lane]
        elif pattern < 7:
            lanes.active &= lane % 2 == pattern - 1 if pattern < 3 else lane % 4 == pattern - 3
        expected = read_elements(image, dtype, lanes.get_active_indexes("a", bits))
        key = "pattern" if pattern else "tensor"
        mask = count if counter else 0
        actual = HARNESS.run_call((key, dtype), image, mode=pattern, u=counter, mask=mask, repeats=repeats, **strides)
        assert HARNESS.out[0] == HARNESS.out[1] == len(expected)
        assert_image(
            actual, image, dtype, np.arange(len(expected)), expected, context=(pattern, count, repeats, strides)
        )
