"""The operator library from Python, with all checks enabled and one thread."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import ascendsim
from ascendsim import ops
from benchmarks.harness import Measurement, time_best_run

SIZE = 4096


def compute_softmax(x, axis=-2):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def compare_with_numpy(name, operator, numpy_function, arguments, target=""):
    """Check that `operator` and `numpy_function` agree on `arguments`, and time both."""
    np.testing.assert_allclose(
        operator(*arguments), numpy_function(*(argument.astype(float) for argument in arguments)), rtol=1e-4
    )
    return Measurement(
        name,
        time_best_run(partial(operator, *arguments), 5),
        "NumPy",
        time_best_run(partial(numpy_function, *arguments), 5),
        target,
    )


def run_benchmarks() -> Iterator[Measurement]:
    """Time large tensors in several layouts, then the overhead of a call."""
    x, y = np.maximum(np.random.default_rng(0).standard_normal((2, SIZE, SIZE), np.float32), 0)
    with ascendsim.Device(threads=1):
        for layout, other, target in [
            ("16 M floats", y, "5"),
            ("a row broadcast", y[0], "10"),
            ("a column broadcast", y[:, :1].copy(), "10"),
            ("one transposed", y.T, "10"),
        ]:
            yield compare_with_numpy(f"logical_xor, {layout}", ops.logical_xor, np.logical_xor, (x, other), target)
        yield compare_with_numpy("logical_xor, both transposed", ops.logical_xor, np.logical_xor, (x.T, y.T), "10")
        for shape in (SIZE, SIZE), (2048, 128, 64), (128, 131072), (262144, 64), (1024, 16384):
            name = f"column_softmax, {' x '.join(map(str, shape))}"
            yield compare_with_numpy(name, ops.column_softmax, compute_softmax, (x.reshape(shape),), "5")
        yield compare_with_numpy("column_softmax, transposed", ops.column_softmax, compute_softmax, (x.T,), "10")
        yield compare_with_numpy("add, 16 M floats", ops.add, np.add, (x, y))
        yield compare_with_numpy("reduce_sum, 16 M floats", ops.reduce_sum, np.sum, (x,))
        yield compare_with_numpy("softmax along rows of 4096", ops.softmax, partial(compute_softmax, axis=-1), (x,))
        small = x[0, :8].reshape(4, 2)
        yield Measurement(
            "logical_xor, eight elements", time_best_run(partial(ops.logical_xor, small, small), 200), target="1 ms"
        )
        yield Measurement(
            "column_softmax, eight elements", time_best_run(partial(ops.column_softmax, small), 200), target="1 ms"
        )
        new_shapes = (x[0, :count] for count in range(9, 99))
        yield Measurement(
            "logical_xor, a small shape for the first time",
            time_best_run(lambda: ops.logical_xor(z := next(new_shapes), z)),
        )
