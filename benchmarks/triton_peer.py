"""Times Triton's interpreter. TRITON_PYTHON is the path of a Python that has PyTorch and Triton."""

import os
import subprocess
import sys
import time


def time_kernel(kernel_name: str, tiles: int, *tile: int) -> float:
    """Return the seconds for "add" on tiles of (length), or "softmax" on tiles of (rows, columns); 0 without Triton."""
    command = [os.environ.get("TRITON_PYTHON", sys.executable), "-P", __file__, kernel_name, *map(str, (tiles, *tile))]
    environment = {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"}
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    return 0.0 if "ModuleNotFoundError" in process.stderr else float(process.stdout or sys.exit(process.stderr))


if __name__ == "__main__":
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def add_tiles(x, y, z, length: tl.constexpr):
        offsets = tl.program_id(0) * length + tl.arange(0, length)
        tl.store(z + offsets, tl.load(x + offsets) + tl.load(y + offsets))

    @triton.jit
    def compute_softmax(x, y, z, rows: tl.constexpr, columns: tl.constexpr):
        offsets = (tl.program_id(0) * rows + tl.arange(0, rows)[:, None]) * columns + tl.arange(0, columns)[None, :]
        values = tl.load(x + offsets)
        powers = tl.exp(values - tl.max(values, 0)[None, :])
        tl.store(z + offsets, powers / tl.sum(powers, 0)[None, :])

    kernel = {"add": add_tiles, "softmax": compute_softmax}[sys.argv[1]]
    tiles, *tile = map(int, sys.argv[2:])
    x, y, z = (torch.rand(tiles, *tile) for _ in range(3))
    kernel[(1,)](x, y, z, *tile)
    start = time.perf_counter()
    kernel[(tiles,)](x, y, z, *tile)
    print(time.perf_counter() - start)
