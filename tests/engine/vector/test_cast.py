"""Compares vector and scalar Cast with exact arithmetic, for every pair of types and every rounding mode."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from instruction_harness import (
    FORMS,
    IMAGE_BYTES,
    TYPES,
    A,
    B,
    InstructionHarness,
    assert_image,
    create_image,
    create_rng,
    generate_edge_cases,
    generate_lanes,
    get_bit_width,
    get_boundary_values,
    is_float,
    read_elements,
    render_call_forms,
    view_as_unsigned,
    view_elements,
    write_elements,
)
from support import ROOT

MODES = ["NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"]
EXACT = MODES[:1]
ROUNDED = MODES[1:6]
LEGAL_MODES = {  # by source, then destination
    "int4b_t": {"half": EXACT},
    "int8_t": {"half": EXACT},
    "uint8_t": {"half": EXACT},
    "int16_t": {"half": EXACT + ROUNDED, "float": EXACT},
    "half": {
        **dict.fromkeys(("int4b_t", "int8_t", "uint8_t"), EXACT + ROUNDED),
        **{"int16_t": ROUNDED, "int32_t": ROUNDED, "float": EXACT},
    },
    "bfloat16_t": {"int32_t": ROUNDED, "float": EXACT},
    "int32_t": {"int16_t": EXACT, "float": EXACT + ROUNDED, "int64_t": EXACT, "half": EXACT},
    "float": {**dict.fromkeys(("int16_t", "bfloat16_t", "int32_t", "float", "int64_t"), ROUNDED), "half": MODES},
    "int64_t": {"int32_t": EXACT, "float": ROUNDED},
}
TYPE_PAIRS = [(dst, src) for src, targets in LEGAL_MODES.items() for dst in targets]
SCALAR_CASTS = [("half", "ODD"), *(("int32_t", mode) for mode in ROUNDED[:4])]
SCALE = 0.375
HARNESS = InstructionHarness(
    {
        (dst, src): f"SetDeqScale(half({SCALE})); "
        + render_call_forms("Cast", f"{dst}, {src}", f"D({dst}), A({src}), RoundMode(p.mode)", "p.repeats, UNARY")
        for dst, src in TYPE_PAIRS
    }
    | {
        ("scalar", dst, mode): f"""for (int i = 0; i < p.mask; ++i)
            D({dst}).SetValue(i, Cast<float, {dst}, RoundMode::CAST_{mode}>(A(float).GetValue(i)))"""
        for dst, mode in SCALAR_CASTS
    }
    | {
        ("struct", dst, src): f"for (int i = 0; i < p.mask; ++i) D({dst}).SetValue(i, {dst}(A({src}).GetValue(i)))"
        for small in ("half", "bfloat16_t")
        for dst, src in ((small, "float"), ("float", small))
    }
    | {
        ("arithmetic", operator): f"""for (int i = 0; i < p.mask; ++i)
            D(half)(i) = A(half).GetValue(i) {operator} B(half).GetValue(i)"""
        for operator in "+-*/"
    }
)


def round_to_integer(x, mode):
    below = np.floor(x)
    return {
        "FLOOR": below,
        "CEIL": np.ceil(x),
        "TRUNC": np.trunc(x),
        "ROUND": np.copysign(np.floor(np.abs(x) + 0.5), x),
        "ODD": np.where((below == x) | (below % 2 == 1), below, below + 1),
    }.get(mode, np.rint(x))


def round_to_float(x, dtype, mode):
    info = ml_dtypes.finfo(TYPES[dtype])
    ulp = np.ldexp(np.longdouble(1), np.maximum(np.frexp(x)[1] - 1, info.minexp) - info.nmant)
    value = np.copysign(round_to_integer(x / ulp, mode) * ulp, x)
    stays_finite = {"TRUNC": True, "ODD": True, "FLOOR": x > 0, "CEIL": x < 0}.get(mode, False) & np.isfinite(x)
    overflow_value = np.copysign(np.where(stays_finite, float(info.max), np.inf), x)
    return np.where(np.abs(value) > float(info.max), overflow_value, value).astype(np.float32)


def widen_exactly(values):
    return (values.astype(np.float32) if values.dtype == ml_dtypes.bfloat16 else values).astype(np.longdouble)


def compute_reference(values, dst, src, mode):
    """Return the result of Cast from `src` to `dst`, computed in extended precision."""
    x = widen_exactly(values)
    if dst == src:
        return round_to_integer(x + 0, mode)  # the Ascend C reference specifies that -0 becomes +0 here
    if (dst, src) == ("half", "int32_t"):
        return values.astype(np.float32) * np.float32(SCALE)
    if is_float(dst):
        return round_to_float(x, dst, mode)
    return np.clip(
        np.where(np.isnan(x), 0, round_to_integer(x, mode)), *widen_exactly(get_boundary_values(dst)[[0, -1]])
    )


def generate_inputs(rng, dtype):
    """Return all values of a narrow type. For a wide type, return ties at every bit position and their neighbors."""
    if get_bit_width(dtype) <= 16:
        return (
            np.arange(-8, 8, dtype=np.int8) if dtype == "int4b_t" else np.arange(2**16, dtype="u2").view(TYPES[dtype])
        )
    values = view_as_unsigned(generate_edge_cases(rng, dtype, 2**15))
    one = values.dtype.type(1)
    bit_position = rng.integers(0, get_bit_width(dtype) - 9, len(values)).astype(values.dtype)
    ties = (values >> bit_position | one) << bit_position
    if not is_float(dtype):
        ties = view_as_unsigned(
            ties.view(TYPES[dtype]) >> rng.integers(0, get_bit_width(dtype) - 24, len(values)).astype(TYPES[dtype])
        )
    exponent_count = get_bit_width(dtype) + 39 if is_float(dtype) else get_bit_width(dtype) - 1
    powers = np.ldexp([[1], [-1]], np.arange(exponent_count)).astype(TYPES[dtype]).ravel()
    near = np.concatenate([ties, view_as_unsigned(powers)])
    return np.concatenate([values, near, near + one, near - one]).view(TYPES[dtype])


def check_values(key, dst, src, values, expected, **arguments):
    """Run the call `key` on `values`, in chunks that fit the image, and compare the results with `expected`."""
    image = np.zeros(IMAGE_BYTES, np.uint8)
    for start in range(0, len(values), 4096):
        chunk = slice(start, start + 4096)
        index = np.arange(len(values[chunk]))
        write_elements(image, src, A * 8 // get_bit_width(src) + index, values[chunk])
        assert_image(
            HARNESS.run_call(key, image, mask=len(index), **arguments), image, dst, index, expected[chunk], context=key
        )


@pytest.mark.parametrize(
    ("dst", "src", "mode"), [(dst, src, mode) for dst, src in TYPE_PAIRS for mode in LEGAL_MODES[src][dst]]
)
def test_cast_rounds_correctly(dst, src, mode):
    values = generate_inputs(create_rng(dst, src), src)
    check_values((dst, src), dst, src, values, compute_reference(values, dst, src, mode), mode=MODES.index(mode))


@pytest.mark.parametrize(("dst", "src"), TYPE_PAIRS)
def test_cast_applies_masks_and_strides(dst, src):
    rng = create_rng(dst, src)
    mode = LEGAL_MODES[src][dst][0]
    image = create_image(rng, a=src)
    for form in FORMS * 6:
        lanes = generate_lanes(
            rng, form, 2 if "int4b_t" in (dst, src) else 1, dst=get_bit_width(dst), a=get_bit_width(src)
        )
        expected = compute_reference(
            read_elements(image, src, lanes.get_active_indexes("a", get_bit_width(src))), dst, src, mode
        )
        actual = HARNESS.run_call((dst, src), image, mode=MODES.index(mode), **lanes.arguments)
        assert_image(
            actual, image, dst, lanes.get_active_indexes("dst", get_bit_width(dst)), expected, context=lanes.arguments
        )


def test_narrowing_in_place_is_allowed():
    image = create_image(create_rng(), dst="float")
    actual = HARNESS.run_call(("half", "float"), image, mask=1000, a=0)
    assert_image(actual, image, "half", np.arange(1000), view_elements(image, "float", 0, 1000))


@pytest.mark.parametrize("count", [64, 1000])
def test_widening_in_place_is_reported(count):
    findings = HARNESS.collect_findings(("float", "half"), create_image(create_rng()), mask=count, a=0)
    assert [finding.kind for finding in findings] == ["overlap"]


@pytest.mark.parametrize(("dst", "src"), [("uint8_t", "half"), ("int16_t", "float"), ("int16_t", "int32_t")])
def test_low_bits_are_kept_without_saturation(dst, src):
    values = np.arange(-60000, 60000, 7.3).astype(TYPES[src])
    mode = LEGAL_MODES[src][dst][0]
    check_values((dst, src), dst, src, values, np.rint(values).astype(np.int64), mode=MODES.index(mode), wraps=True)


@pytest.mark.parametrize("dst", ["half", "bfloat16_t"])
def test_float_saturation_clamps_to_the_largest_finite_value(dst):
    values = generate_inputs(create_rng(), "float")
    largest = float(ml_dtypes.finfo(TYPES[dst]).max)
    expected = np.nan_to_num(compute_reference(values, dst, "float", "RINT"), posinf=largest, neginf=-largest)
    check_values((dst, "float"), dst, "float", values, expected, mode=1, clamps=True)


@pytest.mark.parametrize(
    ("dst", "src", "arguments"),
    [
        ("int32_t", "float", {"mode": 0, "mask": 8}),
        ("bfloat16_t", "float", {"mode": 6, "mask": 8}),
        ("int4b_t", "half", {"mask": 7}),
        ("half", "int4b_t", {"form": 2, "mask": 0b0110}),
    ],
)
def test_illegal_modes_and_odd_int4_masks_are_reported(dst, src, arguments):
    (finding,) = HARNESS.collect_findings((dst, src), create_image(create_rng()), **arguments)
    assert finding.severity == "error"


@pytest.mark.parametrize(("dst", "mode"), SCALAR_CASTS)
def test_scalar_cast_rounds_correctly(dst, mode):
    values = generate_inputs(create_rng(), "float")[::8]
    check_values(("scalar", dst, mode), dst, "float", values, compute_reference(values, dst, "float", mode))


@pytest.mark.parametrize(("dst", "src"), [key[1:] for key in HARNESS.calls if key[0] == "struct"])
def test_cxx_types_convert_to_nearest(dst, src):
    values = generate_inputs(create_rng(), src)
    check_values(("struct", dst, src), dst, src, values, compute_reference(values, dst, src, "RINT"))


@pytest.mark.parametrize(
    ("operator", "function"), [("+", np.add), ("-", np.subtract), ("*", np.multiply), ("/", np.divide)]
)
def test_cxx_half_arithmetic_matches_numpy(operator, function):
    image = create_image(create_rng(operator), a="half", b="half")
    expected = function(view_elements(image, "half", A, 4096), view_elements(image, "half", B, 4096))
    assert_image(HARNESS.run_call(("arithmetic", operator), image, mask=4096), image, "half", np.arange(4096), expected)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 CPUs can lack half conversion instructions")
def test_software_half_conversion_matches_numpy():
    program = Path(__file__).with_name("check_half_conversion.py")
    env = os.environ | {"ASCENDSIM_CPU": "x86-64"}
    process = subprocess.run([sys.executable, program], env=env, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
