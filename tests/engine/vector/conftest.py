import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _ignore_floating_point_errors():
    """The reference computations overflow and produce NaN on purpose."""
    with np.errstate(all="ignore"):
        yield
