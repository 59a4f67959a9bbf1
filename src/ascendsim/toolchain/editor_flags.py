"""The flags that clangd needs for Ascend C programs, operator projects, and the sources of a CMake build."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ascendsim.compiler import cxx_compiler, driver
from ascendsim.loader import build_metadata
from ascendsim.support.errors import InputError
from ascendsim.toolchain import toolkit
lazy from ascendsim.projects import includes, launch_plan, layout
lazy from ascendsim.projects.host_code import host_compiler
lazy from ascendsim.projects.kernel_code import kernel_options, variants
lazy from ascendsim.runtime.device import get_current_device

_DIALECT_FLAGS = "-std=c++17 -Wno-c++11-narrowing -fms-extensions -fdelayed-template-parsing".split()
# In CUDA mode, clang parses <<<>>>. editor.h makes a launch of any function legal.
_CUDA_FLAGS = """-xcuda --cuda-host-only -nocudainc -nocudalib -Wno-unknown-cuda-version
    -Xclang -fcuda-allow-variadic-functions""".split()
# A build finds the default tiling struct in a first pass. An editor has only one pass, so it uses an alias.
_DEFAULT_TILING_STRUCT = """#ifndef ASCENDSIM_TILING_STRUCT
#define ASCENDSIM_TILING_STRUCT AscendsimTiling
#undef REGISTER_TILING_DEFAULT
#define REGISTER_TILING_DEFAULT(...) using AscendsimTiling __attribute__((unused)) = __VA_ARGS__
#endif
"""


def _get_device_macros(cube: bool) -> list[str]:
    macros = driver.get_device_macros(driver.CUBE_CORE if cube else driver.VECTOR_CORE)
    return [macro for macro in macros if macro != "ASCENDSIM_REWRITES"]


def _get_common_flags(macros: list[str]) -> list[str]:
    return [*_DIALECT_FLAGS, *(f"-D{macro}" for macro in macros), f"-isystem{toolkit.prepare_home() / 'include'}"]


def get_program_flags(cube: bool) -> list[str]:
    """Return the flags for a source outside any operator project. `cube` selects the macros of cube cores."""
    editor_header = toolkit.prepare_home() / "include/ascendsim/editor.h"
    return [*_CUDA_FLAGS, *_get_common_flags(_get_device_macros(cube)), f"-include{editor_header}"]


def _get_kernel_build(project: layout.Project) -> tuple[str, driver.BuildOptions]:
    """Return the prelude and build options of the kernel, for tiling key 0 and the first combination of data types."""
    planner = launch_plan.LaunchPlanner(project)
    chip = get_current_device().chip
    definition = planner.get_definition(chip)
    options = kernel_options.read_kernel_options(project, planner.name, chip.series.name)
    prelude = variants.render_prelude(options) + planner.render_tiling_header() + _DEFAULT_TILING_STRUCT
    return prelude, variants.make_kernel_build_options(
        project, options, definition, definition.combinations[0], 0, chip.architecture
    )


@functools.cache
def _get_project_flags(directory: Path, cube: bool, include_directories: tuple[Path, ...]) -> list[str]:
    """Return the flags for the sources in `directory`, which is a project's op_host/ or op_kernel/."""
    project = layout.find_project(directory.parent, include_directories)
    if directory.name == "op_host":
        prelude = host_compiler.PRELUDE
        build_options = driver.BuildOptions(
            project.host_sources, project.list_include_directories(directory.name), host_compiler.MACROS
        )
        macros = ["ASCENDSIM", *build_options.macros]
    else:
        prelude, build_options = _get_kernel_build(project)
        macros = [*_get_device_macros(cube), *build_options.macros]
    prelude_path = variants.save_generated_source(prelude, ".h")
    unity_source = variants.save_generated_source(
        "".join(f'#include "{path}"\n' for path in (prelude_path, *build_options.sources))
    )

    def check_include_flags(extra_directories: list[Path]) -> list[str]:
        """Preprocess all sources, so that a missing header raises and the caller can add its directory."""
        directories = [*build_options.include_dirs, *extra_directories]
        driver.preprocess_source(
            driver.BuildOptions([], directories), unity_source, macros, cxx_compiler.find_compiler()
        )
        return [f"-I{include_directory}" for include_directory in directories]

    include_flags = includes.resolve_missing_headers(project, check_include_flags)
    return ["-xc++", *_get_common_flags(macros), *include_flags, f"-include{prelude_path}"]


def _find_project_subdirectory(file: Path) -> Path | None:
    """Return the op_host/ or op_kernel/ of an operator project that contains `file`, if any."""
    for directory in file.parents:
        if directory.name in ("op_host", "op_kernel") and layout.is_project(directory.parent):
            return directory
    return None


def get_file_flags(files: Sequence[Path], cube: bool, include_directories: Sequence[Path]) -> dict[Path, list[str]]:
    """Return the flags for each of `files`. If its project cannot be built, print a warning and use a program's."""
    flags_by_file = dict.fromkeys(files, get_program_flags(cube))
    failed_directories = set()
    for file in files:
        directory = _find_project_subdirectory(file)
        if directory is None or directory in failed_directories:
            continue
        try:
            flags_by_file[file] = _get_project_flags(directory, cube, tuple(include_directories))
        except InputError as error:
            failed_directories.add(directory)
            print(f"warning: {directory} is listed without its project's macros and includes: {error}", file=sys.stderr)
    return flags_by_file


def read_build_flags(object_files: Iterable[Path]) -> Iterator[tuple[Path, list[str]]]:
    """Yield the source path and the preprocessor flags of each of `object_files` that ascendsim compiled."""
    for path in object_files:
        try:
            if (metadata := build_metadata.read_metadata(path)) and metadata.source:
                yield Path(os.fsdecode(metadata.source.path)).resolve(), metadata.source.preprocessor_flags
        except InputError as error:
            print(f"warning: {error}", file=sys.stderr)
