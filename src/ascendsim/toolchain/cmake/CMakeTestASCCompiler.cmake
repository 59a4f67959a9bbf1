# Checks that ascendsim's compiler starts.
execute_process(COMMAND "${ASCENDSIM_PYTHON}" -P -m ascendsim.toolchain --version
                RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE errors)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "ascendsim's compiler does not work; try `ascendsim doctor`.\n${errors}")
endif()
message(STATUS "The ASC compiler is ascendsim: programs will run on its simulator, not on an NPU")
set(CMAKE_ASC_COMPILER_WORKS 1 CACHE INTERNAL "")
