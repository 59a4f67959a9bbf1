"""`ascendsim plan`, a group of commands."""

import typer

from ascendsim.cli import plan_gemm, plan_model

app = typer.Typer(no_args_is_help=True)
app.command("gemm")(plan_gemm.plan_gemm)
app.command("model")(plan_model.plan_model)


@app.callback()
def _describe_group() -> None:
    """Find the tiling with the lowest predicted time, for a matmul or a whole model."""
