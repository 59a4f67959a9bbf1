file(GLOB sources ${CMAKE_CURRENT_SOURCE_DIR}/*_host.cpp)
npu_op_code_gen(SRC ${sources} PACKAGE custom OUT_DIR generated)
npu_op_kernel_sources(kernels OP_TYPE Answer KERNEL_FILE device.cpp)
