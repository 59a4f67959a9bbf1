"""Run these with `ascendsim test examples/gated_swish`."""

import numpy as np

from ascendsim import Case, Random


def reference(x, gate, beta=1.0):
    return x / (1 + np.exp(-beta * x)) * gate


CASES = [
    Case(Random((8, 2048)), Random((8, 2048))),
    Case(Random((3, 1001), "float16"), Random((3, 1001), "float16"), beta=1.702),
    Case(Random((64, 11008), "bfloat16"), Random((64, 11008), "bfloat16"), name="a SwiGLU layer"),
    Case(np.float32([-100, -0.0, 0, 100]), np.float32([1, 2, 3, 4]), name="saturation"),
    Case(Random(64), Random(32), refused="same shape"),
]
