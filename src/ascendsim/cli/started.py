"""The module that a linked program executes at startup.

`./demo ARGS` runs as `ascendsim run ./demo $ASCENDSIM_OPTIONS -- ARGS`. Existing programs contain the name of this
module (see toolchain/start.cpp), so it must not change.
"""

import os
import sys

from ascendsim.cli import main
from ascendsim.support.errors import InputError
from ascendsim.toolchain.options import split_arguments

if __name__ == "__main__":
    try:
        options = split_arguments(os.environ.get("ASCENDSIM_OPTIONS", ""), "ASCENDSIM_OPTIONS")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    sys.argv[1:2] = ["run", os.path.abspath(sys.argv[1]), *options, "--"]
    main()
