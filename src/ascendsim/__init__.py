"""Run, check and profile Ascend NPU kernels on any CPU."""

# Each name is imported on first use, so that commands which run no kernel start quickly.
lazy from ascendsim import aclnn, asc, ops, plan, profile
lazy from ascendsim.compiled_kernels import load
lazy from ascendsim.findings import Finding, KernelError
lazy from ascendsim.projects.arrays import Formatted
lazy from ascendsim.projects.operators import load_operator
lazy from ascendsim.runtime.device import Device
lazy from ascendsim.support.errors import InputError
lazy from ascendsim.testing.cases import Case, Output, Random
lazy from ascendsim.testing.comparison import Tolerance
lazy from ascendsim.tuning.tuner import tune

__all__ = [
    "Case",
    "Device",
    "Finding",
    "Formatted",
    "InputError",
    "KernelError",
    "Output",
    "Random",
    "Tolerance",
    "aclnn",
    "asc",
    "load",
    "load_operator",
    "ops",
    "plan",
    "profile",
    "tune",
]
