"""The public planning API: tilings and predicted times for one matmul (`gemm`) or for a language model (`model`).

`models` converts a config into `operations`, a chip's backend in `backends` plans each of them, and `output` prints or
saves the result. The Ascend matmul search itself is in `ascendsim.tiling`.
"""

from ascendsim.plan.config_reader import load_config
from ascendsim.plan.dimensions import (
    GB,
    KB,
    MB,
    TB,
    G,
    K,
    M,
    MBytes,
    T,
    block_range,
    dim_analysis,
    dim_norm,
    min_multiple_of,
)
from ascendsim.plan.gemm_planner import GemmPlan, gemm
from ascendsim.tiling.cube_tiling import CubeTiling
from ascendsim.tiling.problem import Axes, Gemm, Operand, Space, Wishes
from ascendsim.tiling.rules import TilingError, check_tiling
from ascendsim.tiling.search import tile

# The operator library imports this package for `gemm_planner`, and needs none of these.
lazy from ascendsim.plan.model_planner import ModelPlan, model
lazy from ascendsim.plan.output.spreadsheet import save_file

__all__ = [
    "GB", "KB", "MB", "TB", "Axes", "CubeTiling", "G", "Gemm", "GemmPlan", "K", "M", "MBytes", "ModelPlan", "Operand",
    "Space", "T", "TilingError", "Wishes", "block_range", "check_tiling", "dim_analysis", "dim_norm", "gemm",
    "load_config", "min_multiple_of", "model", "save_file", "tile",
]  # fmt: skip
