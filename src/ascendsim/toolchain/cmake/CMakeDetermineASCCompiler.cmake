# Selects ascendsim as the compiler of the language ASC.
configure_file("${CMAKE_CURRENT_LIST_DIR}/CMakeASCCompiler.cmake.in"
               "${CMAKE_PLATFORM_INFO_DIR}/CMakeASCCompiler.cmake" @ONLY)
set(CMAKE_ASC_COMPILER "${ASCENDSIM_PYTHON}")
set(CMAKE_ASC_COMPILER_ENV_VAR "ASC")
include(CMakeFindBinUtils)
