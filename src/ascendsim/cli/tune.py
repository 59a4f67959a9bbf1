"""`ascendsim tune`: ranks the parameter combinations of a kernel by predicted time."""

import ast
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich.console import Console

from ascendsim import chips
from ascendsim.cli.options import (
    AutoSyncOption,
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
from ascendsim.cli.output import STDOUT, check_output_path, write_json
from ascendsim.runtime.device import Device
from ascendsim.supervisor.worker import DEFAULT_TIMEOUT_SECONDS
from ascendsim.support.errors import InputError
lazy from ascendsim.supervisor.progress import format_counts
lazy from ascendsim.support.tables import print_table
lazy from ascendsim.tuning import tuner
lazy from ascendsim.tuning.candidates import Candidate
lazy from ascendsim.tuning.ranking import Ranking

# For each group of dropped candidates.
_MAX_SHOWN_FINDINGS = 2
_MAX_SHOWN_OUTPUT_LINES = 5


def _parse_value(text: str) -> Any:
    """Parse `text` as a Python literal, `true` or `false`. Any other text is a string."""
    text = text.strip()
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return {"true": True, "false": False}.get(text, text)


def parse_search_space(definitions: list[str]) -> dict[str, list[Any]]:
    """Parse the values of -p, each NAME=A,B,... The values of a repeated name are concatenated."""
    space: dict[str, list[Any]] = {}
    for definition in definitions:
        name, _, values_text = definition.partition("=")
        value_texts = values_text.split(",")
        if not name.isidentifier() or not all(map(str.strip, value_texts)):
            raise InputError(f"-p must be a name and its values, such as TILE=256,512, got {definition!r}")
        values = _parse_value(f"[{values_text}]")  # parsed as one list first, so that a value can be a tuple
        if not isinstance(values, list):
            values = [_parse_value(text) for text in value_texts]
        space.setdefault(name, []).extend(values)
    return space


def _format_parameters(parameters: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in parameters.items())


def _print_ranked(candidates: list[Candidate], parameter_names: list[str], console: Console) -> None:
    """Print a table of `candidates`, which are in order of increasing predicted time."""
    times_us = [candidate.duration_us or 0 for candidate in candidates]
    rows = []
    for rank, (candidate, time_us) in enumerate(zip(candidates, times_us, strict=True), 1):
        values = [str(candidate.parameters.get(name, "")) for name in parameter_names]
        rows.append([str(rank), *values, f"{time_us:.2f}", f"{time_us / times_us[0]:.2f}"])
    headings = ("rank", *parameter_names, "predicted us", "x best")
    print_table(console, "|".join(f">{heading}" for heading in headings), rows)


def _get_drop_cause(candidate: Candidate) -> object:
    """Return a key that is equal for candidates that were dropped for the same cause."""
    if candidate.findings:
        return candidate.status, candidate.findings[0].key
    return candidate.status, (candidate.reason if candidate.status == "error" else None)


def _print_dropped(candidates: list[Candidate], max_groups: int, console: Console) -> None:
    """Group the dropped `candidates` by cause, and print the first candidate of each group."""
    groups: dict[object, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(_get_drop_cause(candidate), []).append(candidate)
    for example, *others in list(groups.values())[:max_groups]:
        suffix = f", and {len(others)} more like it" if others else ""
        console.out(f"\ndropped ({example.status}): {_format_parameters(example.parameters)}{suffix}")
        if example.findings:
            details = [str(finding) for finding in example.findings[:_MAX_SHOWN_FINDINGS]]
        else:
            details = [example.reason, *example.output.strip().splitlines()[-_MAX_SHOWN_OUTPUT_LINES:]]
        console.out(textwrap.indent("\n".join(details), "  "))


def _print_ranking(ranking: Ranking, top: int, console: Console) -> None:
    """Print the counts by status, the `top` fastest candidates, and up to `top` groups of dropped ones."""
    candidates = ranking.ranked + ranking.dropped
    heading = f"{len(candidates)} candidates: {format_counts(Counter(candidate.status for candidate in candidates))}"
    if reused_count := sum(1 for candidate in candidates if candidate.is_reused):
        heading += f" ({reused_count} from an earlier run)"
    console.out(heading)
    parameter_names = list(dict.fromkeys(name for candidate in candidates for name in candidate.parameters))
    _print_ranked(ranking.ranked[:top], parameter_names, console)
    _print_dropped(ranking.dropped, top, console)
    for note in ranking.notes:
        console.out(f"\nnote: {note}")
    if ranking.ranked:
        console.out(f"\nbest: {_format_parameters(ranking.best.parameters)}")


def tune_kernel(
    context: typer.Context,
    sources: Annotated[
        list[Path], typer.Argument(help="A Python file with `trial` and `SPACE`, or a self-checking C++ program.")
    ],
    parameters: Annotated[
        list[str] | None, typer.Option("--param", "-p", metavar="NAME=A,B,...", help="A parameter and its values.")
    ] = None,
    include: IncludeOption = None,
    define: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Define a macro for all candidates.")
    ] = None,
    third_party: ThirdPartyOption = None,
    soc: SocOption = chips.DEFAULT_SOC,
    auto_sync: AutoSyncOption = True,
    l2: Annotated[str, typer.Option(metavar="cold|warm", help="The state of L2 at the start of each launch.")] = "cold",
    keep_warnings: Annotated[bool, typer.Option("--keep-warnings", help="Rank candidates that have warnings.")] = False,
    timeout: TimeoutOption = DEFAULT_TIMEOUT_SECONDS,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save each result to FILE; by default a file in the cache.")
    ] = None,
    resume: Annotated[bool, typer.Option(help="Reuse saved results whose inputs have not changed.")] = True,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="The number of candidates to show.")] = 10,
    json_file: JsonOption = None,
) -> None:
    """Simulate a kernel with each combination of parameters, and rank the correct ones by predicted time."""
    export_third_party(context, third_party)
    check_output_path("--json", json_file, [*sources, results] if results else sources)
    try:
        with Device(soc, auto_sync, l2=l2):
            ranking = tuner.tune(
                sources,
                parse_search_space(parameters or []),
                include_dirs=include or (),
                defines=parse_macros(define),
                arguments=context.obj or (),
                timeout=timeout,
                keep_warnings=keep_warnings,
                results=results,
                resume=resume,
                jobs=jobs,
                scheduler=scheduler,
            )
    except KeyboardInterrupt:
        print("ascendsim: interrupted; completed results are saved, and the next run resumes", file=sys.stderr)
        raise typer.Exit(130) from None
    _print_ranking(ranking, top, Console(stderr=json_file == STDOUT, highlight=False))
    if json_file:
        write_json(json_file, ranking.as_json())
    if not ranking.ranked:
        raise typer.Exit(2 if all(candidate.status == "error" for candidate in ranking.dropped) else 1)
