"""`python -m benchmarks.vector_accuracy CSV` compares the library's predicted times with measured `cann_bench` rows.

Those rows measure CANN's kernels. No constant of the timing model was fitted to them.
"""

import csv
import json
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import ascendsim
from ascendsim import ops

OPERATORS = {
    "Maximum": ops.maximum,
    "Exp": lambda x, **_: ops.exp(x),
    "Sigmoid": ops.sigmoid,
    "SwiGlu": lambda x, dim: ops.swi_glu(x, dim),
    "Softmax": lambda x, dim: ops.softmax(x, dim),
    "RmsNorm": lambda x, gamma, epsilon: ops.rms_norm(x, gamma, float(epsilon)),
    "Gelu": lambda x, approximate: ops.gelu(x),
}


def predict_time_us(row):
    inputs = map(np.ones, json.loads(row["input_shapes"]), json.loads(row["dtypes"]), strict=False)
    with ascendsim.Device("Ascend910B2", profile=True), ops.recording() as launches:
        OPERATORS[row["op"]](*inputs, **json.loads(row["attrs"]))
    return sum(launch.profile.duration_us for launch in launches)


def is_comparable(row):
    """Return whether `row` is a single CANN launch, for an operation that the library runs on the vector cores."""
    return re.fullmatch(r"\w+\*1", row["kernel"]) and "tanh" not in row["attrs"] and "int64" not in row["dtypes"]


def main(csv_path):
    """Print the errors by operator for the measurements in `csv_path`."""
    errors = defaultdict(list)
    for row in csv.DictReader(Path(csv_path).read_text("utf-8-sig").splitlines()):
        if row["dataset"] == "cann_bench" and row["op"] in OPERATORS and is_comparable(row):
            errors[row["op"]].append(predict_time_us(row) / float(row["duration_us"]) - 1)
    print("| operator | rows | median error | median of its size | 90th percentile |\n|---|---|---|---|---|")
    for name, operator_errors in [*errors.items(), ("All", np.concatenate([*errors.values()]))]:
        bias = np.median(operator_errors)
        median, percentile_90 = np.percentile(np.abs(operator_errors), (50, 90))
        print(f"| {name} | {len(operator_errors)} | {bias:+.0%} | {median:.0%} | {percentile_90:.0%} |")


if __name__ == "__main__":
    main(sys.argv[1])
