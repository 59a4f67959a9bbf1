"""`python -m benchmarks.gemm_accuracy CSV` compares `plan.gemm` with the measured `aiconf_bf16` rows of a table.

It also cross-validates the constants that were fitted to those rows: each weight shape is predicted with the constants
that best fit all the other shapes.
"""

import csv
import itertools
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from ascendsim import plan
from ascendsim.chips import costs
from ascendsim.tiling import search
from ascendsim.tiling.problem import Target

SOC = "Ascend910B2"
TIMER_US = costs.get_costs(SOC).launch_gap_us  # the overhead of the timer in each measurement
FITTED_VALUES = {"far_miss_cycles": (7.6, 9, 10, 10.9, 12, 13), "clash_factor": (1, 1.15, 1.27, 1.4)}
TIMER_VALUES_US = np.arange(2, 5.01, 0.25)
MAX_FIT_ERROR = 0.12  # larger errors are clipped, so that CANN's choice of kernel does not dominate the fit


def read_measurements(csv_path):
    """Return the shapes, as M, K and N, and the measured times in the CSV file `csv_path`."""
    rows = csv.DictReader(Path(csv_path).read_text("utf-8-sig").splitlines())
    columns = [[float(row[key]) for key in (*"mkn", "duration_us")] for row in rows if row["dataset"] == "aiconf_bf16"]
    return np.array(columns)[:, :3].astype(int), np.array(columns)[:, 3]


def predict_times(shapes):
    """Return the predicted times of `shapes`. The measurements rotated six weights, so L2 is warm if it holds six."""
    l2_states = np.where(6 * 2 * shapes[:, 1] * shapes[:, 2] <= 192 * plan.MB, "warm", "cold")
    plans = (plan.gemm(*shape, "bf16", True, SOC, str(l2)) for shape, l2 in zip(shapes, l2_states, strict=True))
    return np.array([gemm_plan.predicted_us for gemm_plan in plans])


def cross_validate(shapes, measured_us):
    """Return the relative error of each row when its weight shape is excluded from the fit."""
    errors = []
    fitted_costs = costs.get_costs(SOC)
    for values in itertools.product(*FITTED_VALUES.values()):
        search.rank_tilings.cache_clear()
        trial_costs = replace(fitted_costs, **dict(zip(FITTED_VALUES, values, strict=True)))
        with mock.patch.object(Target, "costs", trial_costs):
            errors.extend(abs((predict_times(shapes) + TIMER_VALUES_US[:, None]) / measured_us - 1))
    errors = np.array(errors)
    held_out_errors = np.zeros(len(shapes))
    for weight in np.unique(shapes[:, 1:], axis=0):
        is_held_out = (shapes[:, 1:] == weight).all(1)
        held_out_errors[is_held_out] = errors[
            np.minimum(errors[:, ~is_held_out], MAX_FIT_ERROR).mean(1).argmin(), is_held_out
        ]
    return held_out_errors


def main(csv_path):
    """Print the errors for the measurements in `csv_path`."""
    shapes, measured_us = read_measurements(csv_path)
    errors = abs((predict_times(shapes) + TIMER_US) / measured_us - 1)
    groups = {
        "All": errors,
        "All, cross-validated by weight shape": cross_validate(shapes, measured_us),
        "Measured at 100 us or more": errors[measured_us >= 100],
        "Measured at under 100 us": errors[measured_us < 100],
    }
    print("| rows | count | median | 90th percentile |\n|---|---|---|---|")
    for name, group_errors in groups.items():
        print(
            f"| {name} | {len(group_errors)} | {np.median(group_errors):.1%} | {np.percentile(group_errors, 90):.1%} |"
        )


if __name__ == "__main__":
    main(sys.argv[1])
