"""Compares each elementwise instruction with NumPy, in every form and for every legal type."""

import numpy as np
import pytest
from instruction_harness import (
    DST,
    FLOATS,
    FORMS,
    IMAGE_BYTES,
    TYPES,
    TYPES_16_AND_32_BIT,
    A,
    B,
    InstructionHarness,
    Lanes,
    assert_image,
    create_image,
    create_rng,
    generate_edge_cases,
    generate_lanes,
    generate_normal_values,
    get_bit_pattern,
    get_bit_width,
    read_elements,
    render_call_forms,
    view_elements,
)

NUMBERS = ("int16_t", "int32_t", *FLOATS)
SHORTS = ("int16_t", "uint16_t")
INTEGERS = (*SHORTS, "int32_t", "uint32_t")
WIDENING = (*FLOATS, "float half")
NARROWING = ("int8_t half", "int8_t int16_t", "half float")
SCALE = np.float16(0.37)


def compute_maximum(a, b):
    """Return the IEEE 754 maximum, in which +0 is greater than -0."""
    return np.where((a == b) & ~np.signbit(a), a, np.where(a == b, b, np.maximum(a, b)))


def compute_minimum(a, b):
    return np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.minimum(a, b)))


def apply_relu(x):
    return compute_maximum(x, np.zeros_like(x))


def wrap_in_float64(function):
    return lambda a, **_: function(a.astype(np.float64))


def narrow_result(x, d):
    if d.dtype.kind == "f":
        return x
    return np.clip(np.rint(np.nan_to_num(x.astype(np.float64))), np.iinfo(d.dtype).min, np.iinfo(d.dtype).max)


def widen_integers(a, b):
    return (a.astype(np.int32), b) if a.dtype.kind == "i" else (a, b)


# name: (operands after dst, types as "dst src", reference). NumPy rounds each float16 operation, as the hardware does.
INSTRUCTIONS = {
    "Abs": ("a", FLOATS, lambda a, **_: np.abs(a)),
    "Exp": ("a", FLOATS, wrap_in_float64(np.exp)),
    "Ln": ("a", FLOATS, wrap_in_float64(np.log)),
    "Sqrt": ("a", FLOATS, wrap_in_float64(np.sqrt)),
    "Rsqrt": ("a", FLOATS, wrap_in_float64(lambda a: 1 / np.sqrt(a))),
    "Reciprocal": ("a", FLOATS, wrap_in_float64(np.reciprocal)),
    "Relu": ("a", ("int32_t", *FLOATS), lambda a, **_: apply_relu(a)),
    "Not": ("a", SHORTS, lambda a, **_: ~a),
    "Add": ("ab", NUMBERS, lambda a, b, **_: a + b),
    "Sub": ("ab", NUMBERS, lambda a, b, **_: a - b),
    "Mul": ("ab", NUMBERS, lambda a, b, **_: a * b),
    "Div": ("ab", FLOATS, lambda a, b, **_: a / b),
    "Max": ("ab", NUMBERS, lambda a, b, **_: compute_maximum(a, b)),
    "Min": ("ab", NUMBERS, lambda a, b, **_: compute_minimum(a, b)),
    "And": ("ab", SHORTS, lambda a, b, **_: a & b),
    "Or": ("ab", SHORTS, lambda a, b, **_: a | b),
    "Adds": ("as", NUMBERS, lambda a, s, **_: a + s),
    "Muls": ("as", NUMBERS, lambda a, s, **_: a * s),
    "Maxs": ("as", NUMBERS, lambda a, s, **_: compute_maximum(a, s)),
    "Mins": ("as", NUMBERS, lambda a, s, **_: compute_minimum(a, s)),
    "LeakyRelu": ("as", FLOATS, lambda a, s, **_: np.where(np.signbit(a), a * s, a)),
    "ShiftLeft": ("as", INTEGERS, lambda a, s, **_: a.astype(np.int64) << int(s)),
    "ShiftRight": ("as", INTEGERS, lambda a, s, **_: a.astype(np.int64) >> int(s)),
    "Axpy": ("as", WIDENING, lambda a, s, d, **_: a.astype(d.dtype) * s + d),
    "MulAddDst": ("ab", WIDENING, lambda a, b, d, **_: a.astype(d.dtype) * b + d),
    "FusedMulAdd": ("ab", FLOATS, lambda a, b, d, **_: a * d + b),
    "MulAddRelu": ("ab", FLOATS, lambda a, b, d, **_: apply_relu(a * d + b)),
    "AddRelu": ("ab", ("int16_t", *FLOATS), lambda a, b, **_: apply_relu(a + b)),
    "SubRelu": ("ab", ("int16_t", *FLOATS), lambda a, b, **_: apply_relu(a - b)),
    "AddReluCast": ("ab", NARROWING, lambda a, b, d, **_: narrow_result(apply_relu(np.add(*widen_integers(a, b))), d)),
    "SubReluCast": (
        "ab",
        NARROWING,
        lambda a, b, d, **_: narrow_result(apply_relu(np.subtract(*widen_integers(a, b))), d),
    ),
    "MulCast": ("ab", ("int8_t half", "uint8_t half"), lambda a, b, d, **_: narrow_result(a * b, d)),
    "AddDeqRelu": (
        "ab",
        ("half int32_t",),
        lambda a, b, **_: apply_relu((a + b).astype(np.float32) * np.float32(SCALE)),
    ),
    "Duplicate": ("s", TYPES_16_AND_32_BIT, lambda s, **_: s),
    "CreateVecIndex": ("s", NUMBERS, lambda s, i, **_: s + i.astype(s.dtype)),
    "Copy": ("a", TYPES_16_AND_32_BIT, lambda a, **_: a),
}
ULPS = {"Exp": 1, "Ln": 1, "Rsqrt": 1}
CASES = [(name, dtypes) for name, (_, types, _) in INSTRUCTIONS.items() for dtypes in types]


def render_call(name, dtypes):
    """Return the C++ call of instruction `name`. `dtypes` is one type, or "dst src"."""
    operands, types, _ = INSTRUCTIONS[name]
    dst = dtypes.split()[0]
    src = dtypes.split()[-1]
    operand_list = ", ".join([f"D({dst})", *(f"{operand.upper()}({src})" for operand in operands)])
    strides = "BINARY" if "b" in operands else "UNARY" if "a" in operands else "p.dstBlk, p.dstRep"
    if name == "Copy":
        return render_call_forms(
            name, dst, operand_list, "p.repeats, CopyRepeatParams(p.dstBlk, p.aBlk, p.dstRep, p.aRep)", None
        )
    template = f"{dst}, {src}" if any(" " in pair for pair in types) else dst
    return f"SetDeqScale(half({float(SCALE)})); " + render_call_forms(
        name, template, operand_list, f"p.repeats, {strides}"
    )


OTHER_CALLS = {
    "round16": "ShiftRight(D(int16_t), A(int16_t), S(int16_t), 128, 1, UNARY, true)",
    "round32": "ShiftRight(D(int32_t), A(int32_t), S(int32_t), 64, 1, UNARY, true)",
    "and32": "And(D(int32_t), A(int32_t), B(int32_t), p.mask)",
    "operator": "auto d = D(float); d.SetSize(p.mask); d = A(float) * B(float)",
    "persists": """
        Duplicate(C(float), 1.0f, 5, 1, 1, 8);
        if (p.x) Duplicate(B(float), 1.0f, 7);
        Duplicate<float, false>(D(float), 2.0f, MASK_PLACEHOLDER, 1, 1, 8)""",
    "two types": """
        Adds<float, float>(D(float), A(float), 1, 9);
        Muls<float, float, true>(D(float), D(float), 2, 9, 1, {})""",
    "overflow": "AscendCUtils::SetOverflow(p.x); Duplicate(A(half), half(6e4), 1); Add(D(half), A(half), A(half), 1)",
    "count from register": "Adds<float, false>(D(float), A(float), 1.0f, 1)",
}
HARNESS = InstructionHarness({case: render_call(*case) for case in CASES} | OTHER_CALLS)


def check_instruction(rng, name, dtypes, image, lanes, postprocess=lambda x: x, **options):
    """Run one call and compare its results with the reference, after `postprocess`."""
    dst = dtypes.split()[0]
    src = dtypes.split()[-1]
    scalar = generate_edge_cases(rng, src, 1)[0]
    if name.startswith("Shift") or name == "CreateVecIndex":
        scalar = TYPES[src](rng.integers(get_bit_width(src) + 1))
    index = lanes.get_active_indexes("dst", get_bit_width(dst))
    sources = {
        operand: read_elements(image, src, lanes.get_active_indexes(operand, get_bit_width(src))) for operand in "ab"
    }
    expected = INSTRUCTIONS[name][2](
        **sources, d=read_elements(image, dst, index), s=scalar, i=np.flatnonzero(lanes.active)
    )
    actual = HARNESS.run_call((name, dtypes), image, scalar=get_bit_pattern(scalar), **lanes.arguments, **options)
    assert_image(actual, image, dst, index, postprocess(expected), ULPS.get(name, 0), lanes.arguments)


@pytest.mark.parametrize(("name", "dtypes"), CASES)
def test_result_matches_reference_in_every_form(name, dtypes):
    rng = create_rng(name, dtypes)
    dst = dtypes.split()[0]
    src = dtypes.split()[-1]
    image = create_image(rng, dst=dst, a=src, b=src)
    for form in FORMS[1:4] * 8 if name == "Copy" else FORMS * 6:
        check_instruction(
            rng,
            name,
            dtypes,
            image,
            generate_lanes(rng, form, dst=get_bit_width(dst), a=get_bit_width(src), b=get_bit_width(src)),
        )


@pytest.mark.parametrize("name", ["Exp", "Add", "Sub", "Muls", "MulAddDst", "FusedMulAdd"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_in_place_result_matches_reference(name, dtype):
    rng = create_rng(name, dtype)
    bits = get_bit_width(dtype)
    image = create_image(rng, dst=dtype, a=dtype, b=dtype)
    for form in FORMS * 6:
        lanes = generate_lanes(rng, form, dst=bits, a=bits, b=bits)
        for operand in rng.choice(["a", "b", "ab"]):
            lanes.arguments |= {operand + field: lanes.arguments["dst" + field] for field in ("", "Blk", "Rep")}
        check_instruction(rng, name, dtype, image, lanes)


@pytest.mark.parametrize("name", ["Add", "Div", "Exp", "Max"])
def test_saturation_clamps_infinity_and_replaces_nan_with_zero(name):
    rng = create_rng(name)
    image = create_image(rng, a="half", b="half")
    for _ in range(5):
        lanes = generate_lanes(rng, "count", dst=16, a=16, b=16)
        check_instruction(rng, name, "half", image, lanes, lambda x: np.nan_to_num(x.astype(np.float16)), clamps=True)


@pytest.mark.parametrize("name", ["Exp", "Ln", "Sqrt", "Rsqrt", "Reciprocal"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_math_function_is_accurate_over_its_whole_range(name, dtype):
    """Test every half. For float, test evenly spaced bit patterns and the interval where exp is finite."""
    if dtype == "half":
        values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    else:
        spread = np.arange(0, 2**32, 2**14 - 1).astype(np.uint32).view(np.float32)
        values = np.concatenate([spread, np.linspace(-105, 90, 2**17, dtype=np.float32)])
    image = np.zeros(IMAGE_BYTES, np.uint8)
    for chunk in np.array_split(values, -(-values.nbytes // (B - A))):
        view_elements(image, dtype, A, len(chunk))[:] = chunk
        actual = HARNESS.run_call((name, dtype), image, mask=len(chunk))
        assert_image(actual, image, dtype, np.arange(len(chunk)), INSTRUCTIONS[name][2](chunk), ULPS.get(name, 0))


@pytest.mark.parametrize("bits", [16, 32])
def test_rounding_shift_adds_the_last_bit_lost(bits):
    dtype = f"int{bits}_t"
    index = np.arange(2048 // bits)
    image = create_image(create_rng(bits), a=dtype)
    values = view_elements(image, dtype, A, len(index)).astype(np.int64)
    for shift in range(bits + 1):
        actual = HARNESS.run_call(f"round{bits}", image, scalar=shift)
        assert_image(actual, image, dtype, index, (values + (1 << shift >> 1)) >> shift)


def test_logic_on_32_bit_tensors_counts_16_bit_lanes():
    image = create_image(create_rng())
    expected = view_elements(image, "int16_t", A, 50) & view_elements(image, "int16_t", B, 50)
    assert_image(HARNESS.run_call("and32", image, mask=50), image, "int16_t", np.arange(50), expected)


def test_tensor_operator_writes_the_whole_destination():
    image = create_image(create_rng(), a="float", b="float")
    expected = view_elements(image, "float", A, 200) * view_elements(image, "float", B, 200)
    assert_image(HARNESS.run_call("operator", image, mask=200), image, "float", np.arange(200), expected)


def test_calls_may_name_the_type_of_the_scalar():
    image = create_image(create_rng(), a="float")
    assert_image(
        HARNESS.run_call("two types", image),
        image,
        "float",
        np.arange(9),
        (view_elements(image, "float", A, 9) + 1) * 2,
    )


@pytest.mark.parametrize(("flag", "expected"), [(0, 65504), (1, np.inf)])
def test_set_overflow_controls_saturation(flag, expected):
    assert read_elements(HARNESS.run_call("overflow", np.zeros(IMAGE_BYTES, np.uint8), x=flag), "half", 0) == expected


@pytest.mark.parametrize(("counted_between", "lanes"), [(False, 5), (True, 64)])
def test_mask_persists_until_a_counted_call_resets_it(counted_between, lanes):
    actual = HARNESS.run_call("persists", np.zeros(IMAGE_BYTES, np.uint8), x=counted_between)
    assert np.array_equal(np.flatnonzero(view_elements(actual, "float", DST, 128)), np.arange(lanes))


def test_count_comes_from_the_register_when_the_call_sets_no_mask():
    image = create_image(create_rng(), a="float")
    actual = HARNESS.run_call("count from register", image, counter=True, preset=True, mask=130)
    assert_image(actual, image, "float", np.arange(130), view_elements(image, "float", A, 130) + np.float32(1))


@pytest.mark.parametrize("count", [3, 64, 100, 104])
@pytest.mark.parametrize(("dst_stride", "src_stride"), [(1, 1), (2, 1), (1, 0), (2, 3)])
def test_copy_in_counter_mode_moves_the_count_in_each_repeat(dst_stride, src_stride, count):
    image = create_image(create_rng())
    lanes = Lanes(np.ones((3, count), bool), {"dstBlk": dst_stride, "aBlk": src_stride, "dstRep": 30, "aRep": 13})
    actual = HARNESS.run_call(
        ("Copy", "int32_t"), image, form=1, counter=True, mask=count, repeats=3, **lanes.arguments
    )
    assert_image(
        actual,
        image,
        "int32_t",
        lanes.get_active_indexes("dst", 32),
        read_elements(image, "int32_t", lanes.get_active_indexes("a", 32)),
    )


@pytest.mark.parametrize("lanes", [64, 40])
def test_repeats_accumulate_through_src1(lanes):
    image = create_image(create_rng(), generate_normal_values, dst="float", a="float")
    actual = HARNESS.run_call(("Add", "float"), image, form=1, mask=lanes, repeats=9, b=DST, dstRep=0, bRep=0)
    total = view_elements(image, "float", DST, lanes)
    for row in view_elements(image, "float", A, 9 * 64).reshape(9, 64):
        total = row[:lanes] + total
    assert_image(actual, image, "float", np.arange(lanes), total)


def test_last_repeat_overwrites_overlapping_destinations():
    image = create_image(create_rng(), a="float")
    actual = HARNESS.run_call(("Abs", "float"), image, form=1, mask=64, repeats=3, dstRep=4, aBlk=2, aRep=16)
    rows = np.abs(view_elements(image, "float", A, 384).reshape(3, 8, 16)[:, :, :8]).reshape(3, 64)
    assert_image(actual, image, "float", np.arange(128), np.concatenate([rows[0, :32], rows[1, :32], rows[2]]))


def test_source_may_lie_whole_repeats_ahead_of_the_destination():
    image = create_image(create_rng(), dst="float")
    actual = HARNESS.run_call(("Abs", "float"), image, mask=1000, a=DST + 256)
    assert_image(actual, image, "float", np.arange(1000), np.abs(view_elements(image, "float", 256, 1000)))


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ({"mask": 64, "a": DST + 32}, "overlap"),
        ({"mask": 256, "a": DST, "dst": DST + 256}, "overlap"),
        ({"mask": 8, "a": A + 4}, "misaligned"),
        ({"form": 1, "mask": 65}, "bad-parameter"),
        ({"form": 1, "mask": 64, "repeats": 256}, "bad-parameter"),
        ({"form": 1, "mask": 64, "dstBlk": 0}, "bad-parameter"),
        ({"mask": 2**20}, "out-of-bounds"),
    ],
)
def test_misuse_is_reported(arguments, kind):
    assert [
        finding.kind for finding in HARNESS.collect_findings(("Abs", "float"), create_image(create_rng()), **arguments)
    ] == [kind]


def test_shift_beyond_the_element_is_reported():
    (finding,) = HARNESS.collect_findings(("ShiftLeft", "int16_t"), create_image(create_rng()), mask=8, scalar=17)
    assert finding.identifier == "shift-too-large"
    assert (finding.fields["shift_bits"], finding.fields["element_bits"]) == (17, 16)
