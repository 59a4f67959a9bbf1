# find_package(AICPU): reports that the language is not supported.
message(FATAL_ERROR "ascendsim does not model AI CPU kernels, so the language AICPU is not supported.")
