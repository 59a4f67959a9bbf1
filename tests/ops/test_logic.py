"""Logical operators, comparisons and selection, compared with NumPy."""

import csv
import itertools
import json
import operator

import numpy as np
import pytest
from operator_support import (
    ALL,
    BF16,
    COMMON,
    REAL,
    choose_one,
    generate_array,
    generate_broadcastable_shape,
    generate_shape,
    generate_view,
    run_into_view,
    run_two_phases,
)
from support import SHARED, needs_shared

from ascendsim import aclnn, ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_xor_runs_on_vector_cores_for_all_dtype_pairs():
    rng = np.random.default_rng(1)
    for first, second in itertools.product(COMMON, COMMON):
        a = generate_array(rng, (77,), first)
        b = generate_array(rng, (77,), second)
        out = np.empty(77, choose_one(rng, COMMON))
        assert run_two_phases("logical_xor", a, b, out) == ["LogicalXor"]
        assert out.tobytes() == ((a != 0) ^ (b != 0)).astype(out.dtype).tobytes(), (first, second, out.dtype)


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_every_single_bit_is_true_except_float_sign(dtype):
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    a = np.packbits(np.eye(bits, 8 * dtype.itemsize, dtype=bool), axis=1, bitorder="little").view(dtype).ravel()
    result = ops.logical_xor(a, np.zeros(1, bool))
    assert result.tolist() == (a != 0).tolist()
    sign_bit_count = {"c": 2, "f": 1, "V": 1}.get(dtype.kind, 0)  # bfloat16 has the kind "V"
    assert (~result).sum() == sign_bit_count


@pytest.mark.parametrize("name", ["logical_xor", "logical_and", "logical_or"])
def test_logical_operator_matches_numpy_for_random_views(name):
    rng = np.random.default_rng(len(name))
    for case in range(150):
        shape = generate_shape(rng, 150_000 if case % 10 == 0 else 3000)
        a, b = (generate_view(rng, generate_broadcastable_shape(rng, shape), choose_one(rng, COMMON)) for _ in "ab")
        expected = getattr(np, name)(a != 0, b != 0)
        actual = run_into_view(
            rng, name, (a, b), expected.shape, choose_one(rng, COMMON if name == "logical_xor" else ALL)
        )
        assert actual.tobytes() == np.asarray(expected).astype(actual.dtype).tobytes(), case


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_logical_not_matches_numpy(dtype):
    a = generate_view(np.random.default_rng(2), (9, 35), dtype)
    np.testing.assert_array_equal(ops.logical_not(a), a == 0)


def test_xor_matches_numpy_for_broadcast_transposed_and_overlapping_views():
    a = generate_array(np.random.default_rng(3), (701, 701), "f4")
    windows = np.lib.stride_tricks.sliding_window_view(a.ravel()[:1401], 701)
    for other in (a.T, a[0], a[:, :1], a[::-1, ::-1], windows, a[3, 4]):
        np.testing.assert_array_equal(ops.logical_xor(a, other), np.logical_xor(a, other))


@needs_shared
def test_xor_returns_status_of_each_recorded_case():
    rng = np.random.default_rng(4)
    dtype_aliases = {"FLOAT": "f4", "DOUBLE": "f8", "BF16": BF16}
    with open(SHARED / "reference/logical_xor_cases.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["soc"] != "no_bf16"]
    for row in rows:
        a, b, out = (
            generate_array(rng, json.loads(row[f"{role}_shape"]), dtype_aliases.get(name, name.lower()))
            if (name := row[f"{role}_dtype"]) != "NULL"
            else None
            for role in ("self", "other", "out")
        )
        if row["input_strides"]:
            a = np.asfortranarray(a)
            b = np.asfortranarray(b)
        if row["expected_status"] == "0":
            run_two_phases("logical_xor", a, b, out)
            np.testing.assert_array_equal(out, (a != 0) ^ (b != 0), row["id"])
        else:
            with pytest.raises(aclnn.Error) as caught:
                run_two_phases("logical_xor", a, b, out)
            assert caught.value.status == int(row["expected_status"]), row["id"]


RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@pytest.mark.parametrize("name", RELATIONS)
def test_comparison_matches_numpy(name):
    rng = np.random.default_rng(5)
    for dtype in COMMON if name in ("eq", "ne") else [*REAL, np.dtype("u2")]:
        for _ in range(4):
            shape = generate_shape(rng)
            a = generate_view(rng, shape, dtype)
            b = generate_view(rng, generate_broadcastable_shape(rng, shape), dtype)
            actual = run_into_view(rng, f"{name}_tensor", (a, b), shape, choose_one(rng, COMMON))
            np.testing.assert_array_equal(actual, RELATIONS[name](a, b))


def test_comparison_uses_promoted_dtype():
    assert ops.eq_tensor(np.array([2049], "i4"), np.array([2048], "f2")).all()
    assert not ops.eq_tensor(np.array([-1], "i1"), np.array([255], "u1")).any()
    assert ops.eq_scalar(np.array([0.1], "f2"), 0.1).all()
    assert ops.gt_scalar(np.array([1, 2], "i4"), 1.5).tolist() == [False, True]
    assert ops.gt_scalar(np.array([200], "u1"), 300).tolist() == [False]
    assert ops.gt_scalar(np.array([0], "u1"), -1).tolist() == [True]


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_where_matches_numpy(dtype):
    rng = np.random.default_rng(6)
    for _ in range(5):
        shape = generate_shape(rng)
        condition = generate_view(rng, shape, choose_one(rng, [bool, np.uint8]))
        a, b = (generate_view(rng, generate_broadcastable_shape(rng, shape), dtype) for _ in "ab")
        actual = run_into_view(rng, "s_where", (condition, a, b), shape, dtype)
        assert actual.tobytes() == np.where(condition, a, b).tobytes()
