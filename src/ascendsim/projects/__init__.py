"""Builds and runs operator projects (directories with op_host/ and op_kernel/) without CANN.

Each step can be used separately:

    layout            finds the sources and include directories, with `cmake` to read the build files
    host_code         builds and calls the operator's definition, inference and tiling
    kernel_code       builds the kernel for one tiling key and one combination of types
    launch_plan       selects the types, tiling and kernel variant for a call
    plan_execution    launches a plan on device memory
    operators         wraps all steps in a function of arrays
"""
