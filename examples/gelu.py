"""GELU (the tanh form) as a Python kernel, for any number of floats.

Run it with `ascendsim run examples/gelu.py`. It uses only the pyasc API.
"""

import asc
import numpy as np

CORES, TILE = 8, 2048
SLOPE = -2 * (2 / np.pi) ** 0.5


@asc.jit
def gelu_tile(y: asc.LocalTensor, x: asc.LocalTensor, count: int):
    """x / (1 + exp(SLOPE * (x + 0.044715 x^3)))"""
    asc.mul(y, x, x, count)
    asc.muls(y, y, 0.044715 * SLOPE, count)
    asc.adds(y, y, SLOPE, count)
    asc.mul(y, y, x, count)
    asc.exp(y, y, count)
    asc.adds(y, y, 1.0, count)
    asc.div(y, x, y, count)


@asc.jit
def gelu(x: asc.GlobalAddress, y: asc.GlobalAddress, total: int, tile: asc.ConstExpr[int]):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x, total)
    y_gm.set_global_buffer(y, total)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 2), asc.TQue(asc.TPosition.VECOUT, 2)
    pipe.init_buffer(inputs, 2, tile * x.dtype.sizeof())
    pipe.init_buffer(outputs, 2, tile * y.dtype.sizeof())

    for start in range(asc.get_block_idx() * tile, total, asc.get_block_num() * tile):
        count = tile
        if total - start < tile:
            count = total - start
        one_row = asc.DataCopyExtParams(1, count * x.dtype.sizeof())
        x_local = inputs.alloc_tensor(x.dtype)
        asc.data_copy_pad(x_local, x_gm[start:], one_row, asc.DataCopyPadExtParams(x.dtype))
        inputs.enque(x_local)

        x_local, y_local = inputs.deque(x.dtype), outputs.alloc_tensor(y.dtype)
        gelu_tile(y_local, x_local, count)
        outputs.enque(y_local)
        inputs.free_tensor(x_local)

        y_local = outputs.deque(y.dtype)
        asc.data_copy_pad(y_gm[start:], y_local, one_row)
        outputs.free_tensor(y_local)


if __name__ == "__main__":
    x = np.random.default_rng(0).standard_normal(100_003, np.float32)
    y = np.empty_like(x)
    gelu[CORES](x, y, x.size, TILE)
    expected = 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x.astype(np.float64) ** 3)))
    print(f"{np.isclose(y, expected, rtol=1e-5, atol=1e-6).sum()} of {x.size} values are right")
