"""`ascendsim analyze`: summarizes a profile, and optionally compares it with a baseline."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

from ascendsim import chips
from ascendsim.cli.output import STDOUT, check_file_location, format_json
from ascendsim.support import cache
from ascendsim.support.errors import InputError
lazy from ascendsim.profile import Profile, read, report, summary, terminal


def _read_profile(path: Path, name_filter: str | None, default_soc: str | None) -> Profile:
    """Read the profile at `path`, and keep only the kernels whose name contains `name_filter`."""
    profile = read(path)
    for kernel in profile.kernels:
        kernel.soc = kernel.soc or default_soc
    if name_filter:
        names = list(dict.fromkeys(kernel.name for kernel in profile.kernels))
        profile.kernels = [kernel for kernel in profile.kernels if name_filter in kernel.name]
        if not profile.kernels:
            raise InputError(f"{path}: no kernel name contains {name_filter!r}; the first names are {names[:10]}")
    return profile


def _check_output_paths(outputs: list[Path], inputs: list[Path]) -> None:
    """Raise InputError if one of `outputs` is not a valid location, or would replace a file of an input profile."""
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise InputError(f"--json and --html must be different files, got {outputs[0]} for both")
    for output in outputs:
        check_file_location(output)
        is_input = output.resolve() in map(Path.resolve, inputs)
        is_inside_input = any(output.resolve().is_relative_to(path.resolve()) for path in inputs)
        is_profile_file = output.name == "trace.json" or output.suffix in (".bin", ".csv")
        if is_input or (is_inside_input and is_profile_file and output.exists()):
            raise InputError(f"writing {output} would overwrite the profile")


def _write_files(text_by_path: dict[Path, str]) -> None:
    """Write each text to its path. No regular file is replaced until all texts have been written."""
    path = None
    try:
        with ExitStack() as stack:
            for path, text in text_by_path.items():
                is_special_file = path.exists() and not path.is_file()
                destination = path if is_special_file else stack.enter_context(cache.publish_atomically(path.resolve()))
                destination.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def analyze_profile(
    path: Annotated[
        Path, typer.Argument(help="An OPPROF directory, visualize_data.bin, a CSV file, a trace or inter-core JSON.")
    ],
    baseline: Annotated[Path | None, typer.Option(metavar="PATH", help="A profile to compare with.")] = None,
    json_file: Annotated[
        str | None, typer.Option("--json", metavar="FILE", help="Write the analysis as JSON; - for standard output.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained HTML report.")] = None,
    kernel: Annotated[str | None, typer.Option(metavar="TEXT", help="Only kernels whose name contains TEXT.")] = None,
    soc: Annotated[str | None, typer.Option(metavar="NAME", help="The chip, if the profile does not name it.")] = None,
) -> None:
    """Show the bottlenecks of a measured or predicted profile, and what to fix first."""
    json_path = Path(json_file) if json_file and json_file != STDOUT else None
    _check_output_paths(list(filter(None, [json_path, html])), list(filter(None, [path, baseline])))
    default_soc = chips.get(soc).name if soc else soc
    profile = _read_profile(path, kernel, default_soc)
    baseline_profile = _read_profile(baseline, kernel, default_soc) if baseline else None
    analysis = summary.summarize_profile(profile, baseline_profile)
    if baseline_profile and not any("baseline" in entry for entry in analysis["kernels"]):
        raise InputError(
            f"{baseline} and {path} have no kernel name in common; "
            "to compare kernels with different names, pass the directory of one kernel for each"
        )

    text_by_path = {}
    if json_path:
        text_by_path[json_path] = format_json(analysis)
    if html:
        text_by_path[html] = report.render_report(profile, baseline_profile, analysis)
    _write_files(text_by_path)
    terminal.print_summary(analysis, Console(stderr=json_file == STDOUT, highlight=False))
    if json_file == STDOUT:
        sys.stdout.write(format_json(analysis))
