"""Seeded random arrays of every dtype and layout, and assertions for operator tests."""

import ml_dtypes
import numpy as np

from ascendsim import aclnn

BF16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = [np.dtype("f2"), BF16, np.dtype("f4")]
INTEGERS = [np.dtype(code) for code in "i1 u1 i2 i4 i8".split()]
REAL = [*FLOATS, np.dtype("f8"), *INTEGERS, np.dtype(bool)]
COMMON = [*REAL, np.dtype("c8"), np.dtype("c16")]
ALL = [*COMMON, *map(np.dtype, ("u2", "u4", "u8"))]
# (rtol, atol) for every element: CANN's tolerances for 16-bit floats, and stricter ones for the other dtypes.
TOLERANCES = {"float16": (2**-9, 2**-9), "bfloat16": (2**-6, 2**-6), "float32": (2**-14, 2**-17)}
TOLERANCES |= {"complex64": TOLERANCES["float32"], "float64": (1e-12, 1e-12), "complex128": (1e-12, 1e-12)}
AXIS_LENGTHS = (1, 2, 3, 4, 7, 8, 15, 16, 31, 33, 64, 127, 300)


def is_inexact(dtype):
    return dtype.name in TOLERANCES


def choose_one(rng, choices):
    return choices[rng.integers(len(choices))]


def generate_shape(rng, max_size=3000, min_rank=0):
    """Return a shape with `min_rank` to 5 dimensions and at most `max_size` elements."""
    shape = [int(choose_one(rng, AXIS_LENGTHS)) for _ in range(rng.integers(min_rank, 6))]
    while np.prod(shape) > max_size:
        shape[np.argmax(shape)] //= 2
    return tuple(shape)


def generate_broadcastable_shape(rng, shape):
    """Return `shape` with some leading axes removed and some lengths replaced by 1."""
    return tuple(1 if rng.random() < 0.3 else length for length in shape[rng.integers(len(shape) + 1) // 2 :])


def generate_array(rng, shape, dtype, edge_values=True):
    """Return a contiguous array in which 25% of the values are 0. With `edge_values`, 15% are limits of `dtype`."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        components = generate_array(rng, (*shape, 2), f"f{dtype.itemsize // 2}", edge_values)
        return components.view(dtype).reshape(shape)
    if is_inexact(dtype):
        info = ml_dtypes.finfo(dtype)
        edges = np.array([np.nan, np.inf, -np.inf, -0.0, info.smallest_subnormal, info.max], dtype)
        values = np.asarray(rng.uniform(-5, 5, shape)).astype(dtype)
    elif dtype.kind == "b":
        edges = np.array([True])
        values = np.asarray(rng.random(shape) < 0.7)
    else:
        info = np.iinfo(dtype)
        edges = np.array([info.min, info.max, 1 << (info.bits // 2), 1 << (info.bits - 2)], dtype)
        values = np.asarray(rng.integers(max(info.min, -9), 10, shape)).astype(dtype)
    values = np.where(rng.random(shape) < 0.25, np.zeros((), dtype), values)
    edge_probability = 0.15 if edge_values else 0
    return np.where(rng.random(shape) < edge_probability, rng.choice(edges, shape), values)


def copy_to_random_view(rng, array):
    """Copy `array` into a view whose axes may be permuted, reversed, strided and padded."""
    if rng.random() < 0.3 or not array.ndim:
        return array.copy()
    order = rng.permutation(array.ndim)
    steps = [int(choose_one(rng, (1, 1, 1, 1, 2, -1, 11 if axis == order[-1] else 1))) for axis in order]
    lengths = [array.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    base = np.full([length + rng.integers(2) for length in lengths], 7).astype(array.dtype)
    view = base[tuple(slice(length) for length in lengths)][tuple(slice(None, None, step) for step in steps)]
    view = view.transpose(np.argsort(order))
    view[...] = array
    return view


def generate_view(rng, shape, dtype, edge_values=True):
    """Return random values in a view with a random layout."""
    return copy_to_random_view(rng, generate_array(rng, shape, dtype, edge_values))


def to_double(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def assert_close(actual, expected, rounded_to=None):
    """Compare integers exactly, and floats with the larger tolerance of `actual.dtype` and `rounded_to`."""
    assert actual.shape == np.shape(expected)
    if not is_inexact(actual.dtype):
        np.testing.assert_array_equal(actual, expected)
        return
    rtol, atol = max(TOLERANCES.get(dtype.name, (0, 0)) for dtype in (actual.dtype, rounded_to or actual.dtype))
    np.testing.assert_allclose(to_double(actual), to_double(np.asarray(expected).astype(actual.dtype)), rtol, atol)


def run_two_phases(name, *arguments):
    """Run the operator `name`, assert that it has no findings, and return the names of its launches."""
    size, executor = getattr(aclnn, f"{name}_get_workspace_size")(*arguments)
    launches = getattr(aclnn, name)(np.empty(size, np.uint8), size, executor)
    assert [finding for launch in launches for finding in launch.findings] == []
    return [launch.kernel for launch in launches]


def run_into_view(rng, name, arguments, shape, dtype):
    """Run the operator `name` into a random view, assert that memory outside it is unchanged, and return the output."""
    out = generate_view(rng, shape, dtype, edge_values=False)
    base = out if out.base is None else out.base
    out[...] = 0
    before = base.copy()
    run_two_phases(name, *arguments, out)
    result = out.copy()
    out[...] = 0
    assert base.tobytes() == before.tobytes()
    return result
