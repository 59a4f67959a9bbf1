"""The framework that operators are written in. An operator call passes through these modules in order:

python_api, definitions    Convert the arguments, and call the operator's definition.
contracts, values          Check the arguments, and build an expression graph.
plans                      Turn the expressions into tasks and a workspace size (phase 1).
programs                   Compile one launch, with `tiling`, `tile_copies`, `lowering` and `assembler`.
executors                  Bind memory to the plan (phase 2).
kernels, aicpu             Run the tasks, on the simulated cores or on the host.
"""
