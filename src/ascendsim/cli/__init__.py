"""The command line.

Every start imports every command's module, so they import the simulator lazily. Typer evaluates the annotations of a
command's parameters, so those must not use a lazily imported name.
"""

import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from ascendsim.cli import analyze, deps, doctor, env, flags, package, plan, run, test, tune
from ascendsim.support.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command("run")(run.run_program)
app.command("analyze")(analyze.analyze_profile)
app.command("test")(test.run_tests)
app.command("tune")(tune.tune_kernel)
app.command("deps")(deps.list_dependencies)
app.command("env")(env.print_environment)
app.command("package")(package.write_package)
app.command("flags")(flags.generate_editor_flags)
app.command("doctor")(doctor.check_installation)
app.add_typer(plan.app, name="plan")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"ascendsim {version('ascendsim')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Run, check and profile Huawei Ascend NPU kernels on any CPU."""


def main() -> None:
    """Run the command in `sys.argv`. An `InputError` becomes a message and exit status 2."""
    # Typer would parse the arguments after `--` as sources, so commands receive them in `context.obj`.
    arguments = sys.argv[1:]
    separator_index = arguments.index("--") if "--" in arguments else len(arguments)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments[:separator_index], prog_name="ascendsim", obj=arguments[separator_index + 1 :])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
