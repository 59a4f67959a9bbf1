"""`ascendsim plan gemm`: plans one matmul."""

from typing import Annotated

import typer
lazy from rich.console import Console

from ascendsim import chips
from ascendsim.cli.output import STDOUT, check_output_path, write_json
from ascendsim.support.errors import InputError
lazy from ascendsim.plan import config_reader, gemm_planner
lazy from ascendsim.plan.backends import tiled
lazy from ascendsim.plan.output import gemm_terminal


def plan_gemm(
    m: Annotated[int, typer.Argument(metavar="M", help="Rows of A and of C.")],
    k: Annotated[int, typer.Argument(metavar="K", help="Columns of A, and rows of B.")],
    n: Annotated[int, typer.Argument(metavar="N", help="Columns of B and of C.")],
    dtype: Annotated[
        str, typer.Option(metavar="TYPE", help="The data type of A and B: fp32, fp16, bf16, int8 or int4.")
    ] = "bf16",
    transpose_b: Annotated[
        bool, typer.Option("--transpose-b", help="B is stored as [N, K], like the weight of a linear layer.")
    ] = False,
    batch: Annotated[int, typer.Option(metavar="B", help="The number of matmuls, each with its own A and B.")] = 1,
    weight_dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="The storage type of B, if narrower than --dtype.")
    ] = None,
    l2: Annotated[str, typer.Option(metavar="cold|warm", help="Whether the matrices are in L2 initially.")] = "cold",
    soc: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="An Ascend chip, or a tiled chip's hardware file.")
    ] = chips.DEFAULT_SOC,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Evaluate every candidate that could be faster than the best.")
    ] = False,
    json_file: Annotated[
        str | None, typer.Option("--json", metavar="FILE", help="Write the plan as JSON; - for standard output.")
    ] = None,
) -> None:
    """Find the fastest tiling of C[M, N] = A[M, K] B[K, N]."""
    check_output_path("--json", json_file, [config_reader.get_config_path(soc)])
    title = f"{m} x {k} x {n}, {dtype}"
    if batch > 1:
        title = f"{batch} of {title}"
    if weight_dtype:
        title += f" with {weight_dtype} weights"
    console = Console(stderr=json_file == STDOUT)

    if config_reader.is_hardware_file(soc):
        if l2 != "cold":
            raise InputError(f"--l2 must be 'cold' for the tiled chip {soc}, which has no L2, got {l2!r}")
        cost = tiled.plan_gemm(m, k, n, soc, dtype, batch, weight_dtype, transpose_b=transpose_b, exhaustive=exhaustive)
        document = {
            "predicted_us": cost.time_us,
            "tiling": cost.tiling,
            "utilisation": cost.utilization,
            "bound": cost.bound,
        }
        gemm_terminal.print_tiled_gemm_plan(f"{title}, on {soc}", cost, console)
    else:
        result = gemm_planner.gemm(m, k, n, dtype, transpose_b, soc, l2, batch, weight_dtype, exhaustive)
        document = result.as_json()
        if transpose_b:
            title += ", B transposed"
        gemm_terminal.print_gemm_plan(f"{title}, on {soc} with a {l2} L2", result, console)
    if json_file:
        write_json(json_file, document)
