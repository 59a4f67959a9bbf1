"""The options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ascendsim.projects.third_party import THIRD_PARTY_VARIABLE, resolve_third_party_directory
from ascendsim.support.errors import InputError

IncludeOption = Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="Add an include directory.")]
DefineOption = Annotated[list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Define a macro.")]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", min=1, help="The number of parallel jobs.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the cluster of this Dask scheduler.")
]
SocOption = Annotated[str, typer.Option(metavar="NAME", help="The chip.")]
AutoSyncOption = Annotated[bool, typer.Option(help="Add the synchronization that CANN's compiler inserts.")]
JsonOption = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write the results as JSON; - for standard output.")
]
TimeoutOption = Annotated[
    float, typer.Option(metavar="S", min=0.001, help="The timeout of each run in seconds, excluding builds.")
]
ThirdPartyOption = Annotated[
    Path | None,
    typer.Option("--third-party", metavar="DIR", help="A directory with checkouts of opbase, ops-tensor or catlass."),
]


def parse_macros(definitions: list[str] | None) -> dict[str, str | None]:
    """Parse the values of -D, each NAME or NAME=VALUE. A macro without a value maps to None."""
    macros = {}
    for definition in definitions or ():
        name, separator, value = definition.partition("=")
        macros[name] = value if separator else None
    return macros


def export_third_party(context: typer.Context, directory: Path | None) -> None:
    """Set ASCENDSIM_THIRD_PARTY to `directory` until the command ends, so that every build and script uses it."""
    if directory is not None and not directory.is_dir():
        raise InputError(f"--third-party must be an existing directory, got {str(directory)!r}")
    previous_value = os.environ.get(THIRD_PARTY_VARIABLE)
    if absolute_directory := resolve_third_party_directory(directory):
        os.environ[THIRD_PARTY_VARIABLE] = str(absolute_directory)
        if previous_value is None:
            context.call_on_close(lambda: os.environ.pop(THIRD_PARTY_VARIABLE))
        else:
            context.call_on_close(lambda: os.environ.update({THIRD_PARTY_VARIABLE: previous_value}))
