"""`ascendsim test`: runs the cases and unit tests of operator projects.

discovery, case_files       find the projects, and read their ATK and ops-test-kit files
cases, shapes               describe a case, generate edge cases, and shrink a failure
runner, jobs, options       schedule the work on a pool of workers
case_runner                 evaluates cases in a supervised child, with the next four
argument_binding, targets   match a case to the operator, and run it on the kernel or on an aclnn function
references, comparison      compute the expected outputs, and compare them
gtest                       runs the project's own GoogleTest files
results                     the result of each case, as text, JSON and JUnit XML
"""
