"""Evaluates the CMake files of one operator project, in the default configuration of its repository."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ascendsim.projects.cmake.builtin_commands import group_by_keyword
from ascendsim.projects.cmake.evaluator import Call, Evaluator, flatten_arguments
from ascendsim.projects.cmake.syntax import read_text
from ascendsim.projects.cmake.variables import Variables, make_placeholder
from ascendsim.support.errors import InputError

CMAKE_ARGS_VARIABLE = "ASCENDSIM_CMAKE_ARGS"
_SOC_NAMES = ("ascend910b", "ascend910_93")
# The commands that we interpret ourselves, and those that only declare host targets.
_OPAQUE_COMMANDS = re.compile(
    r"add_ops_compile_options|add_kernel_sources|npu_op_\w+|sgl_register_\w+|addops?testcase|add_\w*modules\w*"
)
_KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """OP_NAME OP_TYPE OPTYPE ACLNNTYPE OPTIONS COMPUTE_UNIT COMPUTE_UNITS KERNEL_SRC KERNEL_DIR KERNEL_FILE
        AUTO_SYNC SIMPLIFIED_KEY IMPL_MODE DEPENDENCIES TILING_DIR DISABLE_IN_OPP SRC PACKAGE OUT_DIR COMPILE_OPTIONS
        ID ARCH EXECUTION_UNIT CANN_OP_TYPE TORCH_ADAPTER AICPU_JSON SUPPORTED_ARCHS OPDEF_SOURCES INFER_SOURCES
        INFER_INCLUDE_DIRECTORIES ACLNN_SOURCES ACLNN_HEADERS TILING_SOURCES TILING_INCLUDE_DIRECTORIES CPP_SOURCES
        TILING_COMPILE_DEFINITIONS KERNEL_SOURCES KERNEL_INCLUDE_DIRECTORIES KERNEL_COMPILE_DEFINITIONS
        KERNEL_COMPILE_OPTIONS""",
    )
)
# The defaults that the CANN repositories share, for an operator that was copied out of its repository.
_STANDALONE_DEFAULTS = {
    "BUILD_OPEN_PROJECT": "ON",
    "BUILD_OPS_RTY_KERNEL": "OFF",
    "ENABLE_TEST": "OFF",
    "BENCHMARK": "OFF",
}
_CHECKOUT_VARIABLES = {
    "opbase": "OPBASE_SOURCE_PATH",
    "ops-tensor": "OPTENSOR_SOURCE_PATH",
    "catlass": "CATLASS_SOURCE_PATH",
}
# The state in which a directory adds its child, with the versions of the files that were read.
_parent_states: dict[object, tuple[Evaluator, list[object]]] = {}


def get_repository_variables(root: Path) -> dict[str, str]:
    """Return the variables that name the repository's top directory, `root`."""
    names = ("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR", f"{root.name.replace('-', '_').upper()}_DIR")
    return dict.fromkeys(names, str(root))


def read_user_variables() -> dict[str, str]:
    """Return the variables that ASCENDSIM_CMAKE_ARGS defines, as in `-DNAME=VALUE`."""
    text = os.environ.get(CMAKE_ARGS_VARIABLE, "")
    try:
        matches = [re.fullmatch(r"-D(\w+)(?::\w+)?=(.*)", argument) for argument in shlex.split(text)]
    except ValueError:
        matches = [None]
    if None in matches:
        raise InputError(f"{CMAKE_ARGS_VARIABLE} must be a list of -DNAME=VALUE, got {text!r}")
    return {match[1]: match[2] for match in matches if match}


def _read_preset_variables(root: Path) -> dict[str, str]:
    """Return the cache variables of the first preset in `root`/CMakePresets.json, which msopgen's build uses."""
    path = root / "CMakePresets.json"
    if not path.is_file():
        return {}
    try:
        presets = json.loads(path.read_bytes()).get("configurePresets") or [{}]
        entries = presets[0].get("cacheVariables", {}).items()
        return {name: str(entry["value"] if isinstance(entry, dict) else entry) for name, entry in entries if entry}
    except (ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{path} must be a JSON object with configurePresets: {error}") from None


def create_evaluator(root: Path, overrides: Mapping[str, str]) -> Evaluator:
    """Return an evaluator for files of the repository at `root`. No command can change the variables `overrides`."""
    top_level = root / "CMakeLists.txt"
    is_complete = top_level.is_file() and bool(re.search(r"(?im)^\s*project\s*\(", read_text(top_level)))
    values = get_repository_variables(root)
    values["SYSTEM_PREFIX"] = make_placeholder("SYSTEM_PREFIX")
    cache = _read_preset_variables(root) if is_complete else dict(_STANDALONE_DEFAULTS)
    variables = Variables(values, cache, {**overrides, **read_user_variables()}, is_complete=is_complete)
    return Evaluator(variables, _OPAQUE_COMMANDS)


def _get_file_versions(paths: list[Path]) -> list[object]:
    return [(path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None for path in paths]


def _evaluate_parents(directory: Path, root: Path, overrides: Mapping[str, str]) -> Evaluator:
    """Return the state in which the build of the repository at `root` enters `directory`."""
    if directory == root or not directory.is_relative_to(root):
        return create_evaluator(root, overrides)
    key = (directory, root, *overrides.items(), os.environ.get(CMAKE_ARGS_VARIABLE))
    if key in _parent_states:
        evaluator, file_versions = _parent_states[key]
        if file_versions == _get_file_versions(evaluator.files):
            return evaluator.copy()

    evaluator = _evaluate_parents(directory.parent, root, overrides)
    snapshots = []

    def take_snapshot(subdirectory: Path) -> bool:
        if subdirectory.is_relative_to(directory):
            snapshots.append(evaluator.copy())
        return False

    evaluator.enters_directory = take_snapshot
    evaluator.expands_globs = False  # parent directories use globs to list all the operators, which is slow
    if (directory.parent / "CMakeLists.txt").is_file():
        evaluator.run_directory(directory.parent)
    else:
        evaluator.files.append(directory.parent / "CMakeLists.txt")
    # Variables are inherited as they were at add_subdirectory. Options for all operators may also follow it.
    state = replace(snapshots[0], calls=evaluator.calls, files=evaluator.files) if snapshots else evaluator
    _parent_states[key] = state, _get_file_versions(state.files)
    return state.copy()


def _evaluate_operator(evaluator: Evaluator, directory: Path) -> None:
    is_operator = (directory / "op_host").is_dir()

    def is_operator_code(subdirectory: Path) -> bool:
        if subdirectory == directory or not subdirectory.is_relative_to(directory):
            return False
        name = subdirectory.relative_to(directory).parts[0]
        return name.startswith("op_") or (is_operator and name not in ("test", "tests", "examples"))

    evaluator.enters_directory = is_operator_code
    evaluator.expands_globs = True
    path = directory / "CMakeLists.txt"
    if path.is_file():
        evaluator.run_directory(directory)
    # If the operator does not add its own subdirectories, the repository's build adds them.
    if not path.is_file() or not re.search(r"(?im)^\s*add_subdirectory\s*\(", read_text(path)):
        for subdirectory in (directory / "op_host", directory / "op_kernel"):
            if (subdirectory / "CMakeLists.txt").is_file() and subdirectory / "CMakeLists.txt" not in evaluator.files:
                with evaluator.enter_scope():
                    evaluator.run_directory(subdirectory)


def list_calls(directory: Path, root: Path, soc: str, checkouts: Mapping[str, Path]) -> list[Call]:
    """Return the calls of the operator in `directory` and its parent directories, in a build for the series `soc`."""
    overrides = {_CHECKOUT_VARIABLES[name]: str(path) for name, path in checkouts.items()}
    evaluator = _evaluate_parents(directory, root, {"ASCEND_COMPUTE_UNIT": soc, **overrides})
    _evaluate_operator(evaluator, directory)
    return evaluator.calls


def list_commands(directory: Path, root: Path) -> list[tuple[str, list[str]]]:
    """Return the name and arguments of each command that the operator in `directory` may invoke.

    Host code is built once, so this covers every simulated series, and both branches of an undecidable condition.
    """
    paths = (directory / part / "CMakeLists.txt" for part in ("", "op_host", "op_kernel"))
    text = "".join(read_text(path) for path in paths if path.is_file())
    if not text or (directory == root and not (directory / "op_host").is_dir() and "npu_op_" not in text.lower()):
        return []
    commands: list[tuple[str, list[str]]] = []
    for soc in _SOC_NAMES if "ascend910" in text.lower() else _SOC_NAMES[:1]:
        evaluator = _evaluate_parents(directory, root, {"ASCEND_COMPUTE_UNIT": soc})
        evaluator.calls.clear()
        _evaluate_operator(evaluator, directory)
        series_commands = [(call.name, flatten_arguments(call.arguments)) for call in evaluator.calls]
        commands += [command for command in series_commands if command not in commands]
    return commands


def group_arguments(arguments: list[str]) -> dict[str, list[str]]:
    """Group `arguments` by the keyword that they follow. Those before any keyword are under the empty string."""
    return group_by_keyword(arguments, _KEYWORDS)
