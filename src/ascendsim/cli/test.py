"""`ascendsim test`: runs the test cases of operators."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ascendsim import chips
from ascendsim.cli.options import (
    DefineOption,
    IncludeOption,
    JobsOption,
    JsonOption,
    SchedulerOption,
    SocOption,
    ThirdPartyOption,
    TimeoutOption,
    export_third_party,
    parse_macros,
)
from ascendsim.cli.output import STDOUT, check_output_path, write_json, write_text
from ascendsim.findings.suppressions import parse_suppression
from ascendsim.runtime.device import Device
from ascendsim.supervisor.worker import DEFAULT_TIMEOUT_SECONDS, WorkerSettings
from ascendsim.support.errors import InputError
lazy from ascendsim.cli.result_formatter import ResultFormatter, format_summary
lazy from ascendsim.supervisor.pool import TaskPool
lazy from ascendsim.supervisor.progress import ProgressBar
lazy from ascendsim.testing import discovery, results, runner
lazy from ascendsim.testing.options import RunOptions
lazy from ascendsim.testing.results import TestResult

_TOLERANCE_NAMES = ("mixed", "strict", "relative", "exact")


def compute_exit_status(case_results: list[TestResult], require_reference: bool) -> int:
    """Return 2 if a case has an error, 1 if a case failed, and otherwise 0. Raise InputError if no case passed.

    With `require_reference`, an unchecked case or an operator without a passed case also gives 1.
    """
    statuses = {result.status for result in case_results}
    if "error" in statuses:
        return 2
    if "failed" in statuses:
        return 1
    if "passed" not in statuses:
        raise InputError("nothing was compared with a reference" if "unchecked" in statuses else "no case was run")
    operators = {result.operator for result in case_results}
    compared_operators = {result.operator for result in case_results if result.status == "passed"}
    if require_reference and ("unchecked" in statuses or compared_operators != operators):
        return 1
    return 0


def run_tests(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Operator projects, directories of projects, or case files.")],
    cases: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A case file: Python, ATK JSON or ops-test-kit CSV. May be repeated."),
    ] = None,
    generate: Annotated[bool, typer.Option("--generate", help="Add edge-case shapes, and Inf and NaN inputs.")] = False,
    shrink: Annotated[bool, typer.Option(help="Search for the smallest case that fails in the same way.")] = True,
    unit_tests: Annotated[bool, typer.Option(help="Also run the GoogleTest files in tests/ut/op_kernel.")] = True,
    kernel_only: Annotated[
        bool, typer.Option("--kernel-only", help="Run ATK cases on the kernel, bypassing a hand-written op_api.")
    ] = False,
    name_filter: Annotated[str, typer.Option("-k", metavar="TEXT", help="Only cases whose name contains TEXT.")] = "",
    tolerance: Annotated[
        str | None, typer.Option(metavar="|".join(_TOLERANCE_NAMES), help="Override the tolerance of every case.")
    ] = None,
    require_reference: Annotated[
        bool, typer.Option("--require-reference", help="Fail if a case or operator is not compared with a reference.")
    ] = False,
    suppressions: Annotated[
        list[str] | None,
        typer.Option("--known", metavar="'KIND FILE[:LINE]'", help="Report matching errors as warnings."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The seed for random inputs.")] = 0,
    max_elements: Annotated[
        int, typer.Option(metavar="N", min=0, help="Skip cases with a tensor of more than N elements.")
    ] = 1 << 25,
    include: IncludeOption = None,
    define: DefineOption = None,
    third_party: ThirdPartyOption = None,
    soc: SocOption = chips.DEFAULT_SOC,
    timeout: TimeoutOption = DEFAULT_TIMEOUT_SECONDS,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show every case.")] = False,
    json_file: JsonOption = None,
    junit: Annotated[str | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")] = None,
) -> None:
    """Run the test cases of operators under the checker, and compare the outputs with a reference."""
    if tolerance is not None and tolerance not in _TOLERANCE_NAMES:
        raise InputError(f"--tolerance must be one of {', '.join(_TOLERANCE_NAMES)}, got {tolerance!r}")
    if json_file and junit and Path(json_file).resolve() == Path(junit).resolve():
        raise InputError(f"--json and --junit must be different files, got {junit} for both")
    export_third_party(context, third_party)
    parsed_suppressions = tuple(parse_suppression(entry, "--known") for entry in suppressions or ())
    targets = discovery.discover_projects(paths, cases or ())
    for option, file in ("--json", json_file), ("--junit", junit):
        check_output_path(option, file, (source for target in targets for source in target.case_files))

    formatter = ResultFormatter(verbose)
    stream = sys.stderr if STDOUT in (json_file, junit) else sys.stdout
    with TaskPool[results.Job](jobs, scheduler) as pool, ProgressBar("testing") as progress_bar:
        options = RunOptions(
            WorkerSettings(pool.limit_threads(Device(soc)), timeout),
            include_dirs=tuple(include or ()),
            defines=parse_macros(define),
            generate=generate,
            shrink=shrink,
            tolerance=tolerance,
            seed=seed,
            name_filter=name_filter,
            max_elements=max_elements,
            unit_tests=unit_tests,
            kernel_only=kernel_only,
            suppressions=parsed_suppressions,
        )
        initial_jobs = [job for target in targets for job in runner.create_initial_jobs(target, options)]
        case_results = runner.run_jobs(
            initial_jobs,
            pool,
            progress_bar,
            lambda result: progress_bar.print_text(formatter.format_result(result), stream),
        )
    print(format_summary(case_results), file=stream)
    if json_file:
        write_json(json_file, results.convert_to_json(case_results))
    if junit:
        write_text(junit, results.format_junit(case_results))
    raise typer.Exit(compute_exit_status(case_results, require_reference))
