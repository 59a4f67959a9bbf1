"""A replacement for CANN's compiler, so that CMake and Makefiles build programs that run on the simulator.

bisheng       the compiler's command line entry point
options       its option parser
object_files  object files that embed their preprocessed source, and archives
linker        links those into programs and shared libraries
programs      builds the program of `ascendsim run`
toolkit       the directory that ASCEND_HOME_PATH points to
editor_flags  flags for clangd
cmake/        the CMake package that defines the language ASC
"""
