"""The timing model, which predicts when each instruction of a launch starts and ends.

`recorder` stores each core's instructions as events during the launch. `replay` then simulates all cores against the
shared memory system. Every module except `profiler` and `cost_tables` is JIT-compiled.
"""

# The compiled units that a profiled launch needs.
PROFILING_UNITS = ("ascendsim.timing.recorder", "ascendsim.timing.replay")
