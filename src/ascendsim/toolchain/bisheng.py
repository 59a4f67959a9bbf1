"""The `bisheng` command, which CMake also calls to compile and link the language ASC."""

import itertools
import mmap
import os
import sys
from pathlib import Path

from ascendsim.compiler import cxx_compiler, driver
from ascendsim.support.errors import InputError
from ascendsim.toolchain import linker, object_files, toolkit
from ascendsim.toolchain.options import CompilerOptions, OutputKind, expand_response_files, parse_options

_HOST_LINK_OPTION = "--host-link"  # followed by the command with which CMake would link a C or C++ target
_DEFAULT_OUTPUT = Path("a.out")


def _uses_simulator(path: Path) -> bool:
    """Return whether the object or library at `path` calls the simulator or has ascendsim's build metadata."""
    if not path.is_file() or path.stat().st_size == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        return image.find(b"ASCENDSIM_HOST\0") >= 0 or image.find(b".ascendsim\0") >= 0


def _link_host_target(command: list[str]) -> None:
    """Link a C or C++ target for the simulator if one of its inputs uses it. Otherwise execute `command` unchanged."""
    arguments = list(expand_response_files(command[1:]))
    # Only the inputs are parsed at first, because a native target may have options that the parser rejects.
    input_arguments = [
        argument
        for previous, argument in itertools.pairwise(["", *arguments])
        if previous != "-o" and (argument.startswith(("-l", "-L")) or not argument.startswith("-"))
    ]
    inputs = linker.resolve_inputs(parse_options(input_arguments))
    if any(_uses_simulator(item) for item in inputs if isinstance(item, Path)):
        _build_output(parse_options(arguments))
    else:
        os.execvp(command[0], command)


def _check_output(output: Path, input_files: list[Path]) -> None:
    if any(output.resolve() == file.resolve() for file in input_files):
        raise InputError(f"-o would overwrite the input file {output}")
    if output.exists() and not output.is_file():
        raise InputError(f"cannot write {output}: it is not a regular file")


def _build_objects(options: CompilerOptions, input_files: list[Path]) -> None:
    if input_files != options.sources or (options.output and len(input_files) > 1):
        raise InputError(
            f"the inputs of -c must be sources ({', '.join(driver.SOURCE_SUFFIXES)}), and only one with -o, "
            f"got {', '.join(map(str, input_files))}"
        )
    for file in input_files:
        object_files.compile_object(options, file, options.output or Path(f"{file.stem}.o"))


def _build_archive(options: CompilerOptions, input_files: list[Path]) -> None:
    with object_files.create_scratch_directory() as directory:
        object_by_source = {
            source: Path(directory, f"{index}-{source.stem}.o") for index, source in enumerate(options.sources)
        }
        for source, object_file in object_by_source.items():
            object_files.compile_object(options, source, object_file)
        members = [object_by_source.get(file, file) for file in input_files]
        object_files.write_archive(members, options.output or _DEFAULT_OUTPUT)


def _build_output(options: CompilerOptions) -> None:
    """Build the objects, archive, shared library or program that `options` request."""
    input_files = [item for item in options.inputs if isinstance(item, Path)]
    if not input_files:
        raise InputError("no input files")
    if options.output:
        _check_output(options.output, input_files)
    if options.output_kind is OutputKind.OBJECT:
        _build_objects(options, input_files)
    elif options.output_kind is OutputKind.ARCHIVE:
        _build_archive(options, input_files)
    else:
        linker.link_target(options, options.output or _DEFAULT_OUTPUT)


def main(arguments: list[str]) -> int:
    """Run the compiler with the command line `arguments`, and return its exit status."""
    try:
        toolkit.prepare_home()
        if arguments[:1] == [_HOST_LINK_OPTION]:
            _link_host_target(arguments[1:])
        elif arguments in (["--version"], ["-v"], ["--help"], ["-help"]):
            print("ascendsim's replacement for bisheng. It accepts GCC's options, and compiles with:")
            print(cxx_compiler.find_compiler().version.splitlines()[0])
        else:
            _build_output(parse_options(arguments))
    except InputError as error:
        print(f"ascendsim: error: {error}", file=sys.stderr)
        return 2
    return 0
