"""Builds a suite of unit tests into a program, with the system's GoogleTest."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ascendsim.chips import Chip
from ascendsim.compiler import driver, include_scanner
from ascendsim.compiler.build_errors import BuildError
from ascendsim.compiler.driver import BuildOptions
from ascendsim.projects import includes
from ascendsim.projects.kernel_code.kernel_options import read_kernel_options
from ascendsim.projects.kernel_code.variants import save_generated_source
from ascendsim.projects.launch_plan import LaunchPlanner
from ascendsim.support.errors import InputError
from ascendsim.testing.gtest.suites import Suite
from ascendsim.testing.gtest.working_directory import ScratchDirectory

_INCLUDE_DIRECTORY = Path(__file__).with_name("include")
_MAIN_SOURCE = Path(__file__).with_name("main.cpp")
_HELPER_DIRECTORIES = ("tests/ut/op_kernel", "tests/ut/common")  # relative to the repository
_KERNEL_DECLARATION = re.compile(r'(?:__global__|extern\s+"C")[\w\s]+\([^;{]*\)\s*;')
_TYPE_MACRO = re.compile(r"(?<![:\w])(DT_[A-Z]|FORMAT_(ND|NZ|FRACTAL))")
_LIBRARY_BY_FILE_PATTERN = {
    r"gtest/gtest\.h|-lgtest": "GoogleTest (libgtest-dev on Debian and Ubuntu, gtest-devel on openEuler and Fedora)",
    r"nlohmann/json\.hpp": "the library nlohmann/json (nlohmann-json3-dev on Debian and Ubuntu)",
}


class MissingLibraryError(InputError):
    """A system library that the unit tests need is not installed."""


def _concatenate_files(files: Iterable[Path]) -> str:
    return "".join(file.read_text("utf-8", "replace") for file in files)


def _select_kernel_files(suite: Suite, files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.is_relative_to(suite.project.directory / "op_kernel")]


def _find_kernel_source(suite: Suite, included_files: Sequence[Path], soc: str) -> Path | None:
    """Return the kernel's source, unless the tests include it or declare no kernel."""
    if any(file.suffix == ".cpp" for file in _select_kernel_files(suite, included_files)):
        return None
    test_text = _concatenate_files(file for file in included_files if file.is_relative_to(suite.directory))
    if not _KERNEL_DECLARATION.search(test_text):
        return None
    project = suite.project
    options = read_kernel_options(project, suite.operator, soc)
    return project.find_kernel_source(options.source, suite.name, project.directory.name)


def _get_tiling_header(suite: Suite, included_files: Sequence[Path]) -> Path | None:
    """Return the tiling header in the test directory, or else one that is generated from the tiling struct."""
    if (header := suite.directory / f"{suite.name}_tiling.h").is_file():
        return header
    if match := re.search(r"\bREGISTER_TILING_DEFAULT\s*\(([^()]+)\)", _concatenate_files(included_files)):
        return save_generated_source(f"#define ASCENDSIM_TILING_STRUCT {match[1]}\n", ".h")
    host_files = [*(suite.project.directory / "op_host").rglob("*.h"), *suite.project.host_sources]
    if "BEGIN_TILING_DATA_DEF" in _concatenate_files(host_files):
        return save_generated_source(LaunchPlanner(suite.project).render_tiling_header(), ".h")
    return None


def _get_preprocessor_flags(
    suite: Suite, included_files: Sequence[Path], scratch: ScratchDirectory, chip: Chip
) -> list[str]:
    flags = []
    # A kernel's DT_FLOAT is a macro, which breaks the host's enumerator, so it is defined only if the kernel uses one.
    if _TYPE_MACRO.search(_concatenate_files(_select_kernel_files(suite, included_files))):
        flags.append("-DASCENDSIM_KERNEL_ENUMS")
    if header := _get_tiling_header(suite, included_files):
        flags += ["-include", str(header)]
    # Paths in macros and in __FILE__ must lead to the copy of the tests.
    for flag in suite.flags:
        flags.append(flag.replace(str(suite.directory), str(scratch.test_copy)) if flag.startswith("-D") else flag)
    flags.append(f"-fmacro-prefix-map={suite.directory}={scratch.test_copy}")
    return flags


def _create_build_options(suite: Suite, scratch: ScratchDirectory, chip: Chip) -> BuildOptions:
    project = suite.project
    soc = chip.series.name
    helper_directories = [project.root / name for name in _HELPER_DIRECTORIES if (project.root / name).is_dir()]
    include_directories = [
        _INCLUDE_DIRECTORY,
        suite.directory,
        *helper_directories,
        *project.list_include_directories("op_kernel"),
    ]
    if missing := [path for path in suite.sources if not path.is_file()]:
        raise InputError(f"{suite.directory / 'CMakeLists.txt'} lists {missing[0]}, which does not exist")
    sources = list(suite.sources)
    if kernel_source := _find_kernel_source(
        suite, include_scanner.list_included_files(suite.sources, include_directories), soc
    ):
        sources.append(kernel_source)
    flags = _get_preprocessor_flags(
        suite, include_scanner.list_included_files(sources, include_directories), scratch, chip
    )
    helper_sources = include_scanner.list_companion_sources(
        sources, include_directories, lambda path: path.parent in helper_directories
    )
    helper_options = BuildOptions(
        [_MAIN_SOURCE, *helper_sources],
        [_INCLUDE_DIRECTORY, *helper_directories],
        {"BUILD_SOC_VERSION": soc},
        flags=["-O0"],
        architecture=chip.architecture,
    )
    return BuildOptions(
        sources,
        include_directories,
        {"UT_SOC_VERSION": f'"{chip.name}"', **dict(project.defines)},
        preprocessor_flags=flags,
        link_flags=["-lgtest"],
        source_groups=[helper_options],
        architecture=chip.architecture,
    ).with_cpu_debug()


def build_suite(suite: Suite, scratch: ScratchDirectory, chip: Chip) -> Path:
    """Return the library with the tests of `suite`, which must run in `scratch`."""
    options = _create_build_options(suite, scratch, chip)

    def build_with_directories(extra_directories: list[Path]) -> Path:
        try:
            return driver.build_library(replace(options, include_dirs=[*options.include_dirs, *extra_directories]))
        except BuildError as error:
            for pattern, library in _LIBRARY_BY_FILE_PATTERN.items():
                if re.search(rf"({pattern})(: No such file|' file not found)", str(error)):  # GCC's or Clang's output
                    raise MissingLibraryError(f"the unit tests need {library}, which is not installed") from None
            raise

    return includes.resolve_missing_headers(suite.project, build_with_directories)
