if(UT_TEST_ALL OR OP_KERNEL_UT)
    AddOpTestCase(gated_swish "ascend910b" "-DDTYPE_X=float" "${CMAKE_CURRENT_SOURCE_DIR}/../../../op_host/gated_swish_tiling.cpp")
endif()
