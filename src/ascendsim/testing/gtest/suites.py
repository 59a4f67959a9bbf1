"""Finds a project's kernel unit tests, and the compiler flags that its CMakeLists.txt gives them."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ascendsim.chips import Chip
from ascendsim.host_api.architectures import OTHER_CHIPS
from ascendsim.projects.cmake.builtin_commands import group_by_keyword
from ascendsim.projects.cmake.evaluator import Call, Evaluator
from ascendsim.projects.cmake.operator_cmake import get_repository_variables, read_user_variables
from ascendsim.projects.cmake.syntax import read_text
from ascendsim.projects.cmake.variables import Variables
from ascendsim.projects.layout import Project

TEST_DIRECTORY = "tests/ut/op_kernel"
UNREGISTERED_MESSAGE = "no AddOpTestCase in CMakeLists.txt registers these tests"
_POSITIONAL_PARAMETERS = ["OP_NAME", "SOC_VERSION", "OTHER_COMPILE_OPTIONS"]  # of AddOpTestCase
_KEYWORD_PARAMETERS = [*_POSITIONAL_PARAMETERS, "TILING_SRC_FILES", "UT_SRC_FILES"]  # of AddOpsTestCase
_OTHER_SOC_MACRO = re.compile(r"=\W*ascend(310|950)", re.I)
_COMMENTED_CALL = re.compile(r"(?m)^[ \t#]*(AddOpTestCase\(.*\))")


@dataclass(frozen=True)
class Suite:
    """The tests of one call of AddOpTestCase, which form one program."""

    project: Project
    name: str
    sources: tuple[Path, ...]
    flags: tuple[str, ...] = ()
    other_chips: str = ""  # the chips that it is registered for, if none has the simulated architecture
    is_unregistered: bool = False  # the project's own build omits it

    @property
    def directory(self) -> Path:
        return self.project.directory / TEST_DIRECTORY

    @property
    def operator(self) -> str:
        """The operator's name, as CANN's build derives it from the name of the project directory."""
        return self.project.directory.name.title().replace("_", "")


def _find_default_sources(directory: Path, name: str) -> tuple[Path, ...]:
    """Return the sources that match test_`name`*, or else all. Those for other chips are excluded."""
    sources = [path for path in sorted(directory.glob("*.cpp")) if not OTHER_CHIPS.search(path.name)]
    return tuple(path for path in sources if path.name.startswith(f"test_{name}")) or tuple(sources)


def _iterate_registered_suites(project: Project, calls: list[Call], chip: Chip) -> Iterator[Suite]:
    directory = project.directory / TEST_DIRECTORY
    for function, arguments, *_ in calls:
        if function == "addoptestcase" and len(arguments) >= 2:
            values = {name: [argument] for name, argument in zip(_POSITIONAL_PARAMETERS, arguments, strict=False)}
        elif function == "addopstestcase":
            values = group_by_keyword(arguments, _KEYWORD_PARAMETERS)
        else:
            continue
        name = "".join(values.get("OP_NAME", []))
        sources = tuple(Path(os.path.normpath(directory / path)) for path in values.get("UT_SRC_FILES", []))
        flags = shlex.split(" ".join(values.get("OTHER_COMPILE_OPTIONS", [])).replace(";", " "))
        soc_versions = ";".join(values.get("SOC_VERSION", []))
        is_simulated = any(series in soc_versions.lower() for series in chip.architecture.series)
        other_chips = "" if is_simulated else soc_versions
        yield Suite(project, name, sources or _find_default_sources(directory, name), tuple(flags), other_chips)


def _evaluate_text(project: Project, text: str, chip: Chip) -> list[Call]:
    """Return the calls of `text`, as the CMakeLists.txt of the unit tests of `project` in a test build for `chip`."""
    directory = project.directory / TEST_DIRECTORY
    values = {"UT_TEST_ALL": "ON", "OP_KERNEL_UT": "ON", "ASCEND_COMPUTE_UNIT": chip.series.name, "ASCEND_OP_NAME": ""}
    values |= get_repository_variables(project.root)
    values["CMAKE_CURRENT_SOURCE_DIR"] = str(directory)
    evaluator = Evaluator(Variables(values, overrides=read_user_variables()), enters_directory=lambda _: False)
    evaluator.run_file(directory / "CMakeLists.txt", text)
    return evaluator.calls


def _get_target_macros(calls: list[Call]) -> tuple[str, ...]:
    """Return the -D flags of `target_compile_options`, except those that select another chip."""
    flags = (flag for call in calls if call.name == "target_compile_options" for flag in call.arguments)
    return tuple(flag for flag in flags if flag.startswith("-D") and not _OTHER_SOC_MACRO.search(flag))


def find_suites(project: Project, chip: Chip) -> list[Suite]:
    """Return the suites for `chip`. If all are for other chips, return the first, to be reported as skipped."""
    directory = project.directory / TEST_DIRECTORY
    name = project.directory.name
    if not (sources := _find_default_sources(directory, name)):
        return []
    cmake_file = directory / "CMakeLists.txt"
    text = read_text(cmake_file) if cmake_file.is_file() else ""
    calls = _evaluate_text(project, text, chip)
    if suites := list(_iterate_registered_suites(project, calls, chip)):
        return [suite for suite in suites if not suite.other_chips] or suites[:1]
    if any(call.name == "add_library" for call in calls):  # the file defines its own target
        return [Suite(project, name, sources, _get_target_macros(calls))]
    # Nothing registers the tests. A call that is commented out still has their flags.
    commented_calls = _evaluate_text(project, "\n".join(_COMMENTED_CALL.findall(text)), chip)
    candidates = (suite for suite in _iterate_registered_suites(project, commented_calls, chip) if suite.name == name)
    suite = next(candidates, Suite(project, name, sources))
    return [replace(suite, is_unregistered=cmake_file.is_file() or bool(project.commands))]
