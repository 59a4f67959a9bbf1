"""Runs a project's own kernel unit tests, in tests/ut/op_kernel, with the system's GoogleTest.

suites                   which tests exist, and their compiler flags
suite_builder            builds the program of one suite
working_directory        the scratch directory in which it runs
event_listener, events   records what each test does; main.cpp is the C++ side
shell                    runs the tests' `system` commands, with the Python modules in site/
tiling_context_stub      runs host tiling for the repository's faker; include/ is the C++ side
result_classifier        derives a test's status from its events
suite_runner             the job that does all this for one suite
"""
