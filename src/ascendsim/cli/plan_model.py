"""`ascendsim plan model`: plans every operator of a language model."""

from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

from ascendsim import chips
from ascendsim.cli.output import STDOUT, check_output_path, write_json
from ascendsim.support.errors import InputError
lazy from ascendsim import plan
lazy from ascendsim.plan.config_reader import get_config_path
lazy from ascendsim.plan.output import model_terminal


def plan_model(
    config: Annotated[
        Path,
        typer.Argument(help="A Hugging Face config.json or its directory, or an LLMPerf-for-TiledArch model file."),
    ],
    batch: Annotated[int | None, typer.Option(metavar="B", help="The number of sequences; 1 by default.")] = None,
    seq: Annotated[
        int | None,
        typer.Option(metavar="S", help="The prompt length, or in decode the context length; 1024 by default."),
    ] = None,
    phase: Annotated[
        str, typer.Option(metavar="prefill|decode", help="Process whole prompts, or generate one token.")
    ] = "prefill",
    tp: Annotated[int, typer.Option(metavar="N", help="The number of tensor-parallel chips.")] = 1,
    soc: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="An Ascend chip, or a tiled chip's hardware file.")
    ] = chips.DEFAULT_SOC,
    dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="fp32, fp16, bf16, or int8 for W8A8; by default from the config.")
    ] = None,
    weight_dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="The storage type of weights: any --dtype, or fp8, int4 or fp4.")
    ] = None,
    json_file: Annotated[
        str | None, typer.Option("--json", metavar="FILE", help="Write the plan as JSON; - for standard output.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.xlsx", help="Write the plan as an Excel workbook.")
    ] = None,
) -> None:
    """Plan every operator of a language model, and predict its time and memory."""
    inputs = [get_config_path(config), get_config_path(soc)]
    check_output_path("--json", json_file, inputs)
    check_output_path("-o", str(output) if output else None, inputs)
    if output and json_file and output.resolve() == Path(json_file).resolve():
        raise InputError(f"--json and -o must be different files, got {output} for both")
    result = plan.model(config, batch, seq, phase, tp, soc, dtype, weight_dtype)
    if output:
        result.save(output)
    if json_file:
        write_json(json_file, result.as_json())
    model_terminal.print_model_plan(result, Console(stderr=json_file == STDOUT, highlight=False))
