"""The simulated device: its memory, its cores, and launches of kernels from any front end.

A front end describes a `kernel.Kernel` and passes it to `simulator.Simulator.launch`. `scheduler` runs its blocks in
rounds, each on a `core_context.CoreContext`. Compiled code calls back into Python through `host_calls`, and
`diagnostics` converts the engine's reports into findings.
"""
