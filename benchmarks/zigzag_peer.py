"""Times ZigZag's search for the mapping of a matmul. ZIGZAG_PYTHON is the path of a Python that has zigzag-dse."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def time_search(m: int, k: int, n: int) -> float:
    """Return the seconds of the search, excluding imports; 0 without ZigZag."""
    command = [os.environ.get("ZIGZAG_PYTHON", sys.executable), "-P", __file__, *map(str, (m, k, n))]
    process = subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    return 0.0 if "ModuleNotFoundError" in process.stderr else float(process.stdout or sys.exit(process.stderr))


if __name__ == "__main__":
    import zigzag
    from zigzag.api import get_hardware_performance_zigzag

    m, k, n = map(int, sys.argv[1:])
    layer = {
        "id": 0,
        "operator_type": "Gemm",
        "equation": "O[ox][k]+=W[k][c]*I[ox][c]",
        "loop_dims": ["OX", "C", "K"],
        "loop_sizes": [m, k, n],
        "operand_precision": {"W": 8, "I": 8, "O": 16, "O_final": 8},
        "operand_source": {"I": 0, "W": 0},
    }
    inputs = Path(zigzag.__file__).parent / "inputs"
    chip, mapping = (str(inputs / kind / "ascend_like.yaml") for kind in ("hardware", "mapping"))
    logging.disable()
    with tempfile.TemporaryDirectory() as directory:
        (workload := Path(directory, "gemm.yaml")).write_text(json.dumps([layer]))
        start = time.perf_counter()
        get_hardware_performance_zigzag(str(workload), chip, mapping, opt="latency", dump_folder=directory, lpf_limit=6)
        print(time.perf_counter() - start)
