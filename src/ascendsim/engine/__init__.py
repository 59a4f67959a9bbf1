"""The compiled core of the simulator: instruction semantics and the checker.

Its modules are plain annotated Python. `ascendsim.jit` compiles them with Numba in a worker process and loads the
machine code, so a run with a warm cache never imports Numba. docs/architecture.md lists what such code may use.
"""
