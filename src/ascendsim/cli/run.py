"""`ascendsim run`: builds a program and runs it under the supervisor or a debugger."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
lazy from rich.console import Console

from ascendsim import chips
from ascendsim.cli.options import (
    AutoSyncOption,
    DefineOption,
    IncludeOption,
    ThirdPartyOption,
    export_third_party,
    parse_macros,
)
from ascendsim.cli.output import STDOUT, check_output_path, write_json
from ascendsim.runtime.device import Device
from ascendsim.supervisor.monitor import DEFAULT_LAUNCH_TIMEOUT_SECONDS, run_supervised
from ascendsim.supervisor.reporter import Reporter
from ascendsim.support.auto_sync import AutoSyncSetting
from ascendsim.support.errors import InputError
lazy from ascendsim.compiler import driver
lazy from ascendsim.debugger import gdb_launcher, pdb_session
lazy from ascendsim.profile import Kernel, Profile, summary, terminal, write
lazy from ascendsim.supervisor import startup
lazy from ascendsim.toolchain.options import split_arguments
lazy from ascendsim.toolchain.programs import Program


def _create_profile_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write a profile in {directory}: {error.strerror}") from None


def _save_profile(kernels: list[Kernel], parent_directory: Path) -> None:
    """Write `kernels` as a new OPPROF directory in `parent_directory`, and print their summary."""
    if not kernels:
        print("ascendsim: no kernel completed, so no profile was written", file=sys.stderr)
        return
    directory = write(Profile(kernels), parent_directory)
    terminal.print_summary(summary.summarize_profile(Profile(kernels)), Console(stderr=True, highlight=False))
    print(f"The predicted profile is in {directory}", file=sys.stderr)


def _auto_sync_to_json(settings: dict[str, AutoSyncSetting]) -> dict[str, Any]:
    """Return the program's own setting among `settings`, with those of operators and kernels under "overrides"."""
    overrides = {name: asdict(setting) for name, setting in settings.items() if name}
    return asdict(settings.get("", AutoSyncSetting())) | {"overrides": overrides}


def _debug_program(program: Program, argv: list[str], device: Device, soc: str | None) -> NoReturn:
    """Run a script in pdb, or any other `program` in gdb."""
    if program.is_script:
        pdb_session.debug_script(Path(program.name), argv, device)
    gdb_launcher.get_gdb_command()  # reports a missing gdb before the build, which may be slow
    gdb_launcher.debug_program(program.build(), argv, program.configure_device(device, soc))


def run_program(
    context: typer.Context,
    sources: Annotated[
        list[Path],
        typer.Argument(help="Ascend C and C++ sources, one with main; or a built program; or a Python script."),
    ],
    include: IncludeOption = None,
    define: DefineOption = None,
    libraries: Annotated[list[str] | None, typer.Option("-l", metavar="NAME", help="Link a library.")] = None,
    library_directories: Annotated[
        list[Path] | None, typer.Option("-L", metavar="DIR", help="Add a library directory.")
    ] = None,
    cxxflags: Annotated[
        list[str] | None, typer.Option(metavar="FLAGS", help="Additional compiler and linker options.")
    ] = None,
    project: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="An operator project whose aclnn functions are called.")
    ] = None,
    third_party: ThirdPartyOption = None,
    soc: Annotated[str | None, typer.Option(metavar="NAME", help=f"The chip; by default {chips.DEFAULT_SOC}.")] = None,
    auto_sync: AutoSyncOption = True,
    check: Annotated[bool, typer.Option(help="Detect races, uninitialized data and other silent errors.")] = True,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            min=0.001,
            help=f"The program's timeout in seconds; by default {DEFAULT_LAUNCH_TIMEOUT_SECONDS} per launch.",
        ),
    ] = None,
    json_file: Annotated[
        str | None,
        typer.Option("--json", metavar="FILE", help="Write findings and launches as JSON; - for standard output."),
    ] = None,
    profile: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Predict each launch's time, and write an OPPROF directory in DIR."),
    ] = None,
    frequency: Annotated[float | None, typer.Option(metavar="MHZ", help="The clock frequency, for --profile.")] = None,
    l2: Annotated[
        str, typer.Option(metavar="cold|warm", help="The state of L2 at the start of each launch, for --profile.")
    ] = "cold",
    debug: Annotated[bool, typer.Option("--debug", help="Run in gdb or pdb, and stop at errors.")] = False,
) -> None:
    """Build a program and run its host code and kernels. Arguments after -- are passed to the program."""
    device = Device(soc or chips.DEFAULT_SOC, auto_sync, check, profile is not None, frequency_mhz=frequency, l2=l2)
    device.get_host_thread_count()  # validates ASCENDSIM_THREADS
    export_third_party(context, third_party)
    check_output_path("--json", json_file, sources)
    if debug and (json_file or profile or timeout):
        raise InputError("--debug cannot be combined with --json, --profile or --timeout")

    compiler_arguments = [argument for text in cxxflags or () for argument in split_arguments(text, "--cxxflags")]
    compiler_arguments += [f"-L{directory}" for directory in library_directories or ()]
    compiler_arguments += [f"-l{name}" for name in libraries or ()]
    build_options = driver.BuildOptions(sources, include or (), parse_macros(define))
    program = Program(build_options, compiler_arguments, debug, project or (), soc)
    argv = [program.name, *(context.obj or ())]
    if debug:
        _debug_program(program, argv, device, soc)
    if profile:
        _create_profile_directory(profile)  # before the run, which may be slow

    def run_in_child(reporter: Reporter) -> None:
        """Build and run the program in the supervised child process."""
        if json_file == STDOUT:
            os.dup2(2, 1)  # standard output is reserved for the JSON
        effective_device = program.configure_device(device, soc)
        reporter.select_auto_sync("", program.explain_auto_sync(device, effective_device))
        if program.is_script:
            startup.run_script(sources[0], argv, device, reporter)
        else:
            startup.run_program(program.build, argv, effective_device, reporter)

    outcome = run_supervised(run_in_child, timeout)
    if json_file:
        auto_sync_json = _auto_sync_to_json(outcome.auto_sync)
        findings = [finding.as_json() for finding in outcome.findings.values()]
        write_json(json_file, {"findings": findings, "launches": outcome.launches, "auto_sync": auto_sync_json})
    if profile:
        _save_profile(outcome.profiled_kernels, profile)
    raise typer.Exit(outcome.exit_status)
