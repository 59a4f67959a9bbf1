# find_package(ASC): defines the language ASC for project() and enable_language().
set(ASCENDSIM_PYTHON "$ENV{ASCENDSIM_PYTHON}" CACHE FILEPATH "The Python that ascendsim is installed in")
if(NOT EXISTS "${ASCENDSIM_PYTHON}")
  set(missing_python "${ASCENDSIM_PYTHON}")
  unset(ASCENDSIM_PYTHON CACHE)
  message(FATAL_ERROR "ascendsim's Python '${missing_python}' was not found. Run first: eval \"$(ascendsim env)\"")
endif()
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

# C and C++ targets that use the device become shared libraries that the simulator loads. Findings need line tables.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fPIC;-gdwarf-4>")
if(NOT DEFINED CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 17)
endif()
foreach(language C CXX)
  set(CMAKE_${language}_LINKER_LAUNCHER "${ASCENDSIM_PYTHON}" -P -m ascendsim.toolchain --host-link)
endforeach()

# CANN's commands for operator packages are not supported.
foreach(command npu_op_package npu_op_code_gen npu_op_library npu_op_kernel_library npu_op_kernel_sources
                npu_op_kernel_options npu_op_package_add)
  function(${command})
    message(FATAL_ERROR "ascendsim does not support npu_op_* commands. It runs an operator project from its "
                        "source directory: use `ascendsim test` or ascendsim.load_operator.")
  endfunction()
endforeach()
