"""`ascendsim run --debug`: gdb for C++ programs, and pdb for Python scripts."""
