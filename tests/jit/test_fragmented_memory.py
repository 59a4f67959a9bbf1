"""Compiled code can be loaded when the free pages of the address space are far apart."""

import subprocess
import sys

# Leaves only single free pages, 3 GiB apart, above the unused part of the address space. It then runs a new loop.
PROGRAM = """
import ctypes, mmap
import numpy as np
from ascendsim import ops

x = np.linspace(1, 2, 64, dtype=np.float32)
ops.add(x, x)
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_size_t
libc.mmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_size_t, ctypes.c_size_t]

def reserve_addresses(size_bytes):
    address = libc.mmap(0, size_bytes, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    assert address != ctypes.c_size_t(-1).value
    return address

stride = 3 << 30
start = reserve_addresses(64 * stride)
for size_bytes in (1 << 24, 1 << 18, mmap.PAGESIZE):
    for _ in range(10_000):
        if reserve_addresses(size_bytes) < start:
            break
for index in range(1, 64):
    libc.munmap(start + index * stride, mmap.PAGESIZE)
np.testing.assert_allclose(ops.exp(x), np.exp(x), rtol=1e-6)
"""


def test_loop_with_constants_links_in_a_fragmented_address_space():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
