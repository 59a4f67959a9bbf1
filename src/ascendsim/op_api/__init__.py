"""The aclnn functions of operator projects: the generated ones, and those of a hand-written op_api/.

An aclnn function has two phases. Phase 1, aclnnNameGetWorkspaceSize, records launches in an executor. Phase 2,
aclnnName, runs them.

At build time:
    discovery            finds a program's projects, and the aclnn functions that it calls
    package_builder      builds those functions into headers and one object file
At run time:
    project_registry     the projects that the running program was linked with
    generated_functions  the functions that CANN's build generates from an operator definition
    descriptor_queries   the descriptor methods that a hand-written op_api calls
    launch_list          records the launches that a hand-written op_api requests
    builtin_l0_ops       CANN's small l0op operators, which an op_api calls before and after its kernel
    executors            the executor of both kinds of function, and its intermediate tensors
    python_caller        calls a hand-written function from Python
    errors               the exception for a launch that cannot run
"""
