"""The C interface of host programs: the ACL runtime and the aclnn operators.

`dispatcher.dispatch_call` receives each call from C++. `session` holds the state of a program, and `declarations` the
table of functions, which the other modules fill and from which the headers are generated.
"""
