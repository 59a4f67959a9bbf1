"""`ascendsim tune`: ranks the candidates of a parameter space by predicted time.

tuner                        the entry point, `tune`
space, trials                expand the parameter space, and run a function, a Python file or a C++ program
candidates, ranking          the result of one candidate, and of all
dependencies, result_cache   record what a candidate reads, and reuse its result while that is unchanged
"""
