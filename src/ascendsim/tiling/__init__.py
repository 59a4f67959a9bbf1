"""Matmul tilings for Ascend: `TCubeTiling`, its hardware limits, its predicted time and the search for the fastest.

A tiling has three levels:

- The *partition* divides M, N and K among the cores. One part has the *single-core shape* (`singleCoreM`,
  `singleCoreN`, `singleCoreK`), and computing it is one *task*.
- A *base block* (`baseM`, `baseN`, `baseK`) is the part of a task that one Mmad computes from L0A and L0B.
- A *panel* is the run of base blocks along K (`stepKa`, `stepKb`) that one copy loads into L1.
"""
