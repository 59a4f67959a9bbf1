"""`ascendsim flags`: prints the compiler flags for clangd, or writes them to a compilation database."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ascendsim.cli.options import DefineOption, IncludeOption
from ascendsim.cli.output import write_text
from ascendsim.support.errors import InputError
lazy from ascendsim.compiler import driver
lazy from ascendsim.toolchain import editor_flags

_DATABASE_NAME = "compile_commands.json"
_IGNORED_DIRECTORIES = {".git", ".venv", "CMakeFiles"}


def _collect_sources(paths: list[Path]) -> list[Path]:
    """Return the files among `paths`, and the C++ and Ascend C sources below the directories among them."""
    sources = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        if path.is_dir():
            sources += [
                file
                for file in sorted(path.rglob("*"))
                if file.suffix.lower() in driver.SOURCE_SUFFIXES and _IGNORED_DIRECTORIES.isdisjoint(file.parts)
            ]
        else:
            sources.append(path)
    return [source.resolve() for source in sources]


def _read_database(database: Path) -> dict[Path, list[Any]]:
    """Return the entries of the compilation `database` by source file. A missing database is empty."""
    entries_by_file: dict[Path, list[Any]] = {}
    try:
        for entry in json.loads(database.read_bytes()) if database.exists() else ():
            entries_by_file.setdefault(Path(entry["directory"], entry["file"]).resolve(), []).append(entry)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"cannot update {database}: it is not a valid compilation database ({error!r})") from None
    return entries_by_file


def _compute_flags(paths: list[Path], cube: bool, include_directories: list[Path]) -> dict[Path, list[str]]:
    """Return the flags of each source in `paths`. A source with an object file there gets the flags of that build."""
    flags_by_file = editor_flags.get_file_flags(_collect_sources(paths), cube, include_directories)
    object_files = (file for path in paths for file in sorted(path.rglob("*.o")))
    for file, build_flags in editor_flags.read_build_flags(object_files):
        flags_by_file[file] = [*editor_flags.get_program_flags(cube), *build_flags]
    if not flags_by_file:
        raise InputError(f"there are no Ascend C or C++ files in {', '.join(map(str, paths))}")
    return flags_by_file


def generate_editor_flags(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            help=f"Files or directories to list in {_DATABASE_NAME}, or a build directory.", show_default=False
        ),
    ] = None,
    include: IncludeOption = None,
    define: DefineOption = None,
    cube: Annotated[bool, typer.Option("--cube", help="Use the macros of cube cores, not of vector cores.")] = False,
    output: Annotated[
        Path | None, typer.Option("-o", metavar="FILE", help=f"The database to write; by default ./{_DATABASE_NAME}.")
    ] = None,
) -> None:
    """Print the flags that clangd needs for Ascend C; with sources, write them to compile_commands.json."""
    include_directories = [directory.absolute() for directory in include or ()]
    user_flags = [f"-I{directory}" for directory in include_directories]
    user_flags += [f"-D{macro}" for macro in define or ()]
    if not sources and not output:
        print(shlex.join([*editor_flags.get_program_flags(cube), *user_flags]))
        return

    database = output or Path(_DATABASE_NAME)
    if database.is_dir():
        database /= _DATABASE_NAME
    entries_by_file = _read_database(database)
    flags_by_file = _compute_flags(sources or [Path()], cube, include_directories)
    for file, flags in flags_by_file.items():
        arguments = ["clang++", *flags, *user_flags, str(file)]
        entries_by_file[file] = [{"directory": str(file.parent), "file": str(file), "arguments": arguments}]
    all_entries = [entry for entries in entries_by_file.values() for entry in entries]
    write_text(str(database), json.dumps(all_entries, indent=2) + "\n")
    noun = "file" if len(flags_by_file) == 1 else "files"
    print(f"Wrote the flags for {len(flags_by_file)} {noun} to {database}", file=sys.stderr)
