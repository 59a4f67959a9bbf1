"""Runs `bisheng`. Configured CMake build directories contain `python -m ascendsim.toolchain`, so the name must stay."""

import sys

from ascendsim.toolchain.bisheng import main

sys.exit(main(sys.argv[1:]))
