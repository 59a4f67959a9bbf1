"""softmax(q k^T / sqrt(d)) v without storing the whole score matrix. Run it with `python flash_attention.py`.

Each vector core processes 64 queries and iterates over tiles of 64 keys. Its cube core computes both matmuls.
The online softmax rescales the accumulated values when the maximum of a row increases.
"""

import numpy as np

from ascendsim import asc
from ascendsim.asc.lib import host

SIDE = 64  # queries and keys in a tile, and the size of a head; a row of float32 is then one repeat
TILE, LANES = SIDE * SIDE, 8
STATISTICS = SIDE * LANES  # a row's maximum or sum fills a block, so that a stride of 0 broadcasts it to the row
GM, UB, ND = asc.TPosition.GM, asc.TPosition.VECCALC, asc.CubeFormat.ND


@asc.jit
def allocate_floats(pipe, count):
    buffer = asc.TBuf(UB)
    pipe.init_buffer(buffer, count * asc.float32.sizeof())
    return buffer.get(asc.float32)


@asc.jit
def cast_to_half(queue, tile):
    """Return `tile` as float16 in a buffer of `queue`, synchronized for a copy from UB."""
    copy = queue.alloc_tensor(asc.half)
    asc.cast(copy, tile, asc.RoundMode.CAST_RINT, TILE)
    queue.enque(copy)
    return queue.deque(asc.half)


@asc.jit
def apply_by_row(operation, tile, statistics):
    operation(tile, tile, statistics, SIDE, SIDE, asc.BinaryRepeatParams(1, 1, 0, LANES, LANES, 1))


@asc.jit
def reduce_rows(reduction, statistics, tile, scratch, *order):
    reduction(scratch, tile, SIDE, SIDE, 1, 1, LANES, *order)
    asc.brcb(statistics, scratch, SIDE // LANES, asc.BrcbRepeatParams(1, LANES))


@asc.jit
def attention(q, k, v, out, heads: int, length: int, tiling: asc.adv.TCubeTiling, workspace):
    pipe = asc.TPipe()
    in_gm, result = asc.adv.MatmulType(GM, ND, asc.half, True), asc.adv.MatmulType(UB, ND, asc.float32)
    score_matmul = asc.adv.Matmul(in_gm, in_gm, result)
    value_matmul = asc.adv.Matmul(asc.adv.MatmulType(UB, ND, asc.half), in_gm, result)
    asc.adv.register_matmul(pipe, workspace, score_matmul, tiling)
    asc.adv.register_matmul(pipe, workspace, value_matmul, tiling)

    tile, accumulator = [allocate_floats(pipe, TILE) for _ in range(2)]
    row_max, new_row_max, row_sum, correction, scratch = [allocate_floats(pipe, STATISTICS) for _ in range(5)]
    half_queue = asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(half_queue, 1, TILE * asc.half.sizeof())

    tiles = length // SIDE
    for task in range(asc.get_block_idx(), heads * tiles, asc.get_block_num() * asc.get_task_ratio()):
        asc.duplicate(row_max, -np.inf, STATISTICS)
        asc.duplicate(row_sum, 0.0, STATISTICS)
        asc.duplicate(accumulator, 0.0, TILE)
        for keys in range(task - task % tiles, task - task % tiles + tiles):
            score_matmul.set_tensor_a(asc.GlobalTensor(q + task * TILE))
            score_matmul.set_tensor_b(asc.GlobalTensor(k + keys * TILE), True)
            score_matmul.iterate_all(tile)
            asc.muls(tile, tile, SIDE**-0.5, TILE)

            reduce_rows(asc.whole_reduce_max, new_row_max, tile, scratch, asc.ReduceOrder.ORDER_ONLY_VALUE)
            asc.max(new_row_max, new_row_max, row_max, STATISTICS)
            asc.sub(correction, row_max, new_row_max, STATISTICS)
            asc.exp(correction, correction, STATISTICS)
            asc.mul(row_sum, row_sum, correction, STATISTICS)
            apply_by_row(asc.mul, accumulator, correction)
            row_max, new_row_max = new_row_max, row_max

            apply_by_row(asc.sub, tile, row_max)
            asc.exp(tile, tile, TILE)
            reduce_rows(asc.whole_reduce_sum, correction, tile, scratch)
            asc.add(row_sum, row_sum, correction, STATISTICS)

            weights = cast_to_half(half_queue, tile)
            value_matmul.set_tensor_a(weights)
            value_matmul.set_tensor_b(asc.GlobalTensor(v + keys * TILE))
            value_matmul.iterate_all(tile)
            half_queue.free_tensor(weights)
            asc.add(accumulator, accumulator, tile, TILE)

        apply_by_row(asc.div, accumulator, row_sum)
        output = cast_to_half(half_queue, accumulator)
        asc.data_copy(asc.GlobalTensor(out + task * TILE), output, TILE)
        half_queue.free_tensor(output)
    score_matmul.end()
    value_matmul.end()


def flash_attention(q, k, v):
    """Return the output and the launch. q, k and v are float16 [heads, length, 64]; length is a multiple of 64."""
    heads, length, size = q.shape
    if size != SIDE or length % SIDE or not q.shape == k.shape == v.shape:
        raise ValueError(f"q, k and v must all be [heads, a multiple of {SIDE}, {SIDE}]")
    chip, tiling, out = host.get_ascendc_platform(), asc.adv.TCubeTiling(), np.empty_like(q)
    request = host.MatmulApiTiling(chip)
    request.set_shape(SIDE, SIDE, SIDE)
    request.get_tiling(tiling)
    blocks = min(chip.cube_cores, (heads * length // SIDE + 1) // 2)
    return out, attention[blocks](q, k, v, out, heads, length, tiling, np.empty(16 << 20, np.uint8))


def reference(q, k, v):
    scores = q.astype(np.float64) @ k.astype(np.float64).swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v.astype(np.float64)


if __name__ == "__main__":
    inputs = np.random.default_rng(0).standard_normal((3, 4, 256, SIDE)).astype(np.float16)
    print("largest error:", np.abs(flash_attention(*inputs)[0] - reference(*inputs)).max())
