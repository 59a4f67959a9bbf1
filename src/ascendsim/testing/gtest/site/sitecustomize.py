"""Python imports this before each data script of a unit test. It seeds the script, and logs the files that it reads."""

import os
import random
import sys
from typing import Any

import numpy as np

_read_log = os.open(os.environ["ASCENDSIM_READ_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def _log_reads(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open":
        return
    path, _, flags = arguments
    if not isinstance(path, int) and flags & os.O_ACCMODE != os.O_WRONLY:
        os.write(_read_log, os.fsencode(os.path.abspath(path)) + b"\0")


vars(np).update(bool8=np.bool_, float_=np.float64, Inf=np.inf, NaN=np.nan)  # names that NumPy 2 removed
random.seed(0)
np.random.seed(0)
sys.path.append(os.path.join(os.path.dirname(__file__), "shims"))  # last, so that installed modules take precedence
sys.addaudithook(_log_reads)
