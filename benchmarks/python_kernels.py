"""A Python add kernel, compared with Triton's interpreter at the same tile size."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ascendsim import asc
from benchmarks import triton_peer
from benchmarks.harness import Measurement, time_best_run

CORE_COUNT = 48
TILE_COUNT = 1536


@asc.jit
def add_tiles(
    x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, tiles: int, tile: asc.ConstExpr[int]
) -> None:
    """Compute `z` = `x` + `y` for `tiles` tiles of `tile` elements per core."""
    offset = asc.get_block_idx() * tiles * tile
    x_gm = asc.GlobalTensor(x + offset)
    y_gm = asc.GlobalTensor(y + offset)
    z_gm = asc.GlobalTensor(z + offset)
    pipe = asc.TPipe()
    x_queue = asc.TQue(asc.TPosition.VECIN, 2)
    y_queue = asc.TQue(asc.TPosition.VECIN, 2)
    z_queue = asc.TQue(asc.TPosition.VECOUT, 2)
    for queue in (x_queue, y_queue, z_queue):
        pipe.init_buffer(queue, 2, tile * x.dtype.sizeof())
    for index in range(tiles):
        start = index * tile
        a = x_queue.alloc_tensor(x.dtype)
        b = y_queue.alloc_tensor(y.dtype)
        asc.data_copy(a, x_gm[start:], tile)
        asc.data_copy(b, y_gm[start:], tile)
        x_queue.enque(a)
        y_queue.enque(b)
        a = x_queue.deque(x.dtype)
        b = y_queue.deque(y.dtype)
        c = z_queue.alloc_tensor(z.dtype)
        asc.add(c, a, b, tile)
        z_queue.enque(c)
        x_queue.free_tensor(a)
        y_queue.free_tensor(b)
        c = z_queue.deque(z.dtype)
        asc.data_copy(z_gm[start:], c, tile)
        z_queue.free_tensor(c)


def _time_add(cores: int, tiles: int, tile: int) -> float:
    x, y, z = np.random.default_rng(0).random((3, tiles * tile), np.float32)
    seconds = time_best_run(partial(add_tiles[cores], x, y, z, tiles // cores, tile))
    assert np.array_equal(z, x + y)
    return seconds


def run_benchmarks() -> Iterator[Measurement]:
    for tile in (128, 1024, 8192):
        triton_seconds = triton_peer.time_kernel("add", TILE_COUNT, tile)
        workload = f"Python add, {TILE_COUNT} tiles of {tile}"
        yield Measurement(
            workload, _time_add(CORE_COUNT, TILE_COUNT, tile), "Triton's interpreter", triton_seconds, "at most 0.05"
        )
    yield Measurement("Python add, a launch on 8 elements", _time_add(1, 1, 8), target="under 1 ms")
