npu_op_kernel_sources(kernels OP_TYPE Synced KERNEL_DIR sync KERNEL_FILE fourfold.cpp)
npu_op_kernel_sources(kernels OP_TYPE Unsynced KERNEL_DIR sync KERNEL_FILE fourfold.cpp)
npu_op_kernel_options(kernels Unsynced OPTIONS --cce-auto-sync=off)
