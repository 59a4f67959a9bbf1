"""Compares reductions with NumPy, bit for bit. A sum is a binary tree, and the first of equal extrema is selected."""

import functools

import numpy as np
import pytest
from instruction_harness import (
    FLOATS,
    FORMS,
    TYPES,
    A,
    B,
    InstructionHarness,
    assert_image,
    create_image,
    create_rng,
    generate_lanes,
    generate_normal_values,
    get_bit_pattern,
    get_bit_width,
    read_elements,
    render_call_forms,
    view_as_unsigned,
    view_elements,
)

OPERATIONS = {"Sum": (np.add, -0.0), "Max": (np.maximum, -np.inf), "Min": (np.minimum, np.inf)}
VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX = range(4)
STRIDES = "p.dstRep, p.aBlk, p.aRep"


def generate_calls(dtype, operation):
    """Yield the key and the C++ source of each call, under both the old and the new API names."""
    operands = f"D({dtype}), A({dtype})"
    order = "" if operation == "Sum" else ", ReduceOrder(p.mode)"
    read_extremum = (
        f"; {dtype} v, i; GetReduceRepeatMaxMinSpr(v, i); p.out[0] = as<int64_t>(v); p.out[1] = as<int64_t>(i)"
    )
    groups = {"Repeat": "Whole", "DataBlock": "Block"} | ({"PairElem": "Pair"} if operation == "Sum" else {})
    for new_name, old_name in groups.items():
        order_argument = order if old_name == "Whole" else ""
        template = f"ReduceType::{operation.upper()}, {dtype}, {dtype}"
        call = render_call_forms(f"Reduce{new_name}", template, operands, f"p.repeats, {STRIDES}{order_argument}", None)
        yield (old_name, "new"), call.replace(f"Reduce{new_name}(", f"Reduce{new_name}<{template}>(") + read_extremum
        shape = (
            (operands, f"p.repeats, {STRIDES}{order_argument}")
            if old_name == "Whole"
            else (f"{operands}, p.repeats", STRIDES)
        )
        yield (old_name, "old"), render_call_forms(f"{old_name}Reduce{operation}", dtype, *shape, None) + read_extremum
    index = "" if operation == "Sum" else ", p.mode"
    operands = f"{operands}, B({dtype})"
    yield (
        "all",
        f"""
        if (p.form == 0) Reduce{operation}({operands}, p.mask{index and ", bool(p.mode)"});
        else if (p.form == 2) Reduce{operation}({operands}, bits, p.repeats, p.aRep{index});
        else Reduce{operation}({operands}, p.mask, p.repeats, p.aRep{index})
        {read_extremum}; p.out[2] = as<int64_t>(GetReduceRepeatSumSpr<{dtype}>())""",
    )


HARNESS = InstructionHarness(
    {
        (name, dtype, operation): call
        for dtype in FLOATS
        for operation in OPERATIONS
        for name, call in generate_calls(dtype, operation)
    }
    | {"repeat sum": "RepeatReduceSum(D(float), A(float), p.repeats, p.mask, 0, p.aBlk, p.dstRep, p.aRep)"}
)
parametrize_reductions = pytest.mark.parametrize(
    ("dtype", "operation"), [(dtype, operation) for dtype in FLOATS for operation in OPERATIONS]
)


def reduce_pairwise(operation, values):
    """Reduce the last axis by combining adjacent pairs."""
    while values.shape[-1] > 1:
        odd = values[..., values.shape[-1] & -2 :]
        values = np.concatenate([OPERATIONS[operation][0](values[..., :-1:2], values[..., 1::2]), odd], -1)
    return values[..., 0]


def generate_values_with_ties(rng, dtype, count):
    values = np.rint(generate_normal_values(rng, dtype, count)) + TYPES[dtype](0.5)
    values[rng.integers(count, size=6)] = [np.nan, np.inf, -np.inf] * 2
    return values


def generate_cases(dtype, operation, forms):
    """Yield random masks, with the source values in which inactive lanes hold the identity element."""
    rng = create_rng(dtype, operation)
    image = create_image(rng, generate_normal_values if operation == "Sum" else generate_values_with_ties, a=dtype)
    for form in forms * 10:
        lanes = generate_lanes(rng, form, a=get_bit_width(dtype))
        values = np.where(
            lanes.active,
            read_elements(image, dtype, lanes.get_indexes("a", get_bit_width(dtype))),
            OPERATIONS[operation][1],
        )
        yield rng, image, lanes, values.astype(TYPES[dtype])


def find_first_extremum(values, active, extremum):
    """Return the index of the first active value that equals `extremum` or is NaN."""
    return np.argmax(active & ((values == extremum[..., None]) | np.isnan(values)), -1)


@parametrize_reductions
def test_repeat_reduction_matches_reference(dtype, operation):
    element_bytes = get_bit_width(dtype) // 8
    for rng, image, lanes, values in generate_cases(dtype, operation, FORMS[1:]):
        order = ONLY_VALUE if operation == "Sum" else rng.integers(4)
        stride = int(rng.integers(1, 4))
        key = (("Whole", rng.choice(["new", "old"])), dtype, operation)
        actual = HARNESS.run_call(key, image, mode=order, dstRep=stride, **lanes.arguments)
        rows = np.flatnonzero(lanes.active.any(1))
        extrema = reduce_pairwise(operation, values)
        indexes = find_first_extremum(values, lanes.active, extrema)
        if order == ONLY_VALUE:
            assert_image(actual, image, dtype, rows * stride, extrema[rows], context=lanes.arguments)
        elif order == ONLY_INDEX:
            assert_image(actual, image, "uint32_t", rows * stride, indexes[rows], context=lanes.arguments)
        else:
            pairs = np.stack([extrema, indexes.astype(f"u{element_bytes}").view(TYPES[dtype])], 1)[rows]
            pair_indexes = 2 * stride * rows[:, None] + ([0, 1] if order == VALUE_INDEX else [1, 0])
            assert_image(actual, image, dtype, pair_indexes, pairs, context=lanes.arguments)
        if operation != "Sum" and len(rows) and not lanes.arguments.get("counter") and not np.isnan(extrema).any():
            best = reduce_pairwise(operation, extrema)
            assert list(HARNESS.out[:2]) == [
                get_bit_pattern(best),
                find_first_extremum(values.ravel(), lanes.active.ravel(), best),
            ]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("group", "operation"), [*(("Block", operation) for operation in OPERATIONS), ("Pair", "Sum")])
def test_block_and_pair_reductions_skip_inactive_groups(group, operation, dtype):
    size = 2 if group == "Pair" else 256 // get_bit_width(dtype)
    for rng, image, lanes, values in generate_cases(dtype, operation, FORMS[1:]):
        stride = int(rng.integers(1, 4))
        groups = lanes.active.shape[1] // size
        actual = HARNESS.run_call(
            ((group, rng.choice(["new", "old"])), dtype, operation), image, dstRep=stride, **lanes.arguments
        )
        written = lanes.active.reshape(-1, groups, size).any(2)
        repeat, column = np.nonzero(written)
        expected = reduce_pairwise(operation, values.reshape(-1, groups, size))[written]
        assert_image(actual, image, dtype, repeat * stride * groups + column, expected, context=lanes.arguments)


@parametrize_reductions
def test_tensor_reduction_matches_reference(dtype, operation):
    for rng, image, lanes, _ in generate_cases(dtype, operation, FORMS[:3]):
        lanes.arguments["aBlk"] = 1
        with_index = operation != "Sum" and rng.random() < 0.7
        indexes = lanes.get_indexes("a", get_bit_width(dtype))
        values = np.where(lanes.active, read_elements(image, dtype, indexes), OPERATIONS[operation][1]).astype(
            TYPES[dtype]
        )
        actual = HARNESS.run_call(("all", dtype, operation), image, mode=with_index, **lanes.arguments)
        actual[B : B + 1024] = image[B : B + 1024]  # ignore the temporary buffer
        if not lanes.active.any():
            assert np.array_equal(actual, image)
            continue
        in_order = operation == "Sum" and lanes.arguments["form"] == 0
        total = (
            functools.reduce(np.add, reduce_pairwise(operation, values))
            if in_order
            else reduce_pairwise(operation, reduce_pairwise(operation, values))
        )
        expected = np.array([total, 0], TYPES[dtype])
        view_as_unsigned(expected)[1] = (indexes - indexes[0, 0]).ravel()[
            find_first_extremum(values.ravel(), lanes.active.ravel(), expected[0])
        ]
        result_count = 2 if with_index else 1
        assert_image(actual, image, dtype, np.arange(result_count), expected[:result_count], context=lanes.arguments)
        if in_order or operation != "Sum":
            assert HARNESS.out[2 if in_order else 0] == get_bit_pattern(read_elements(actual, dtype, 0))


def test_reduce_sum_accepts_more_than_255_repeats():
    image = create_image(create_rng(), generate_normal_values, a="float", b="float", c="float")
    actual = HARNESS.run_call(("all", "float", "Sum"), image, form=1, mask=64, repeats=300, b=1024)
    assert read_elements(actual, "float", 0) == reduce_pairwise(
        "Sum", reduce_pairwise("Sum", view_elements(image, "float", A, 300 * 64).reshape(300, 64))
    )


def test_destination_may_be_the_source():
    image = create_image(create_rng(), generate_normal_values, dst="float")
    actual = HARNESS.run_call((("Block", "old"), "float", "Sum"), image, form=1, mask=64, repeats=8, a=0, dstRep=1)
    assert_image(
        actual,
        image,
        "float",
        np.arange(64),
        reduce_pairwise("Sum", view_elements(image, "float", 0, 512).reshape(64, 8)),
    )


def test_repeat_reduce_sum_applies_mask_and_stride():
    image = create_image(create_rng(), generate_normal_values, a="float")
    actual = HARNESS.run_call("repeat sum", image, mask=20, repeats=5, dstRep=2)
    assert_image(
        actual,
        image,
        "float",
        np.arange(5) * 2,
        reduce_pairwise("Sum", view_elements(image, "float", A, 320).reshape(5, 64)[:, :20]),
    )


@pytest.mark.parametrize(
    ("operation", "start", "expected"),
    [
        ("Sum", [60000, 60000, -30000, 100] + [0] * 12, 65504 - 29904),
        ("Sum", [np.nan], 14),
        ("Max", [np.nan], 0),
        ("Min", [1, 2, np.nan], 0),
        ("Max", [np.inf], 65504),
    ],
)
def test_saturation_matches_documented_values(operation, start, expected):
    image = create_image(create_rng())
    view_elements(image, "half", A, 16)[:] = start + [1] * (16 - len(start))
    actual = HARNESS.run_call((("Block", "new"), "half", operation), image, form=1, mask=16, clamps=True)
    assert_image(actual, image, "half", np.arange(1), np.float16(expected))
