"""The three forms of a trial: a Python function, a Python file, and a C++ program that checks itself.

Each has a `run` method, which runs one candidate in a supervised child.
"""

import inspect
import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple, Self

import cloudpickle
lazy import numpy as np

from ascendsim.compiler.driver import BuildOptions
from ascendsim.findings import KernelError
from ascendsim.supervisor import startup
from ascendsim.supervisor.reporter import Reporter
from ascendsim.supervisor.user_code import load_python_file, wrap_user_errors
from ascendsim.supervisor.worker import WorkerSettings, run_isolated
from ascendsim.support.errors import InputError
from ascendsim.tuning.space import Parameters, Space, expand_space, filter_candidates
lazy from ascendsim.supervisor.worker_observer import observe_launches
lazy from ascendsim.testing.comparison import compare_arrays, convert_to_array

PRELOAD_MODULES = ("ascendsim.tuning.candidates", "ascendsim.testing.comparison")
_RETURN_REQUIREMENT = "must return (result, expected), a list of such pairs, or a bool"


class TrialReturned(NamedTuple):
    """The result that a child sends when a Python trial has finished."""

    failure: str  # why the values are wrong, or an empty string


def _check_return_value(returned: Any) -> str:
    """Return why the values that a trial `returned` are wrong, or an empty string."""
    if isinstance(returned, bool | np.bool_):
        return "" if returned else "the trial returned False"
    pairs = returned if isinstance(returned, list) and all(type(item) is tuple for item in returned) else [returned]
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise InputError(f"the trial {_RETURN_REQUIREMENT}, got {type(returned).__name__}")
    for number, (result, expected) in enumerate(pairs, 1):
        name = "result" if len(pairs) == 1 else f"result {number}"
        actual_array = convert_to_array(result, name)
        expected_array = convert_to_array(expected, f"the expected {name}")
        if mismatch := compare_arrays(name, actual_array, expected_array, "strict"):
            return str(mismatch)
    return ""


def _call_trial(function: Callable[..., Any], parameters: Parameters, reporter: Reporter) -> None:
    observe_launches(reporter)
    with wrap_user_errors("the trial"):
        try:
            failure = _check_return_value(function(**parameters))
        except AssertionError as error:
            failure = f"an assertion failed: {str(error).strip()}".removesuffix(": ")
        except KernelError:
            return  # the observer has sent its findings
    reporter.send_result(TrialReturned(failure))


def require_parameters(trial: Callable[..., Any], parameters: Parameters) -> None:
    """Raise InputError unless `trial` can be called with `parameters` as keyword arguments."""
    try:
        inspect.signature(trial).bind(**parameters)
    except TypeError as error:
        raise InputError(f"the trial does not take the space's parameters ({', '.join(parameters)}): {error}") from None


def _restore_code(file_name: str, constructor_arguments: tuple[Any, ...]) -> CodeType:
    return CodeType(*constructor_arguments).replace(co_filename=file_name)


class _FileNamePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file names of code objects. Findings point into those files, and cloudpickle omits the names."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return _restore_code, (value.co_filename, self.dispatch_table[CodeType](value)[1])
        return super().reducer_override(value)


@dataclass(frozen=True)
class FunctionTrial:
    """A function that was passed to `tune`."""

    pickled: bytes

    @classmethod
    def from_function(cls, function: Callable[..., Any]) -> Self:
        buffer = io.BytesIO()
        try:
            _FileNamePickler(buffer).dump(function)
        except Exception as error:
            raise InputError(f"`trial` refers to a value that cannot be pickled for a worker: {error}") from None
        return cls(buffer.getvalue())

    def run(self, parameters: Parameters, settings: WorkerSettings, reporter: Reporter) -> None:
        reporter.restart_clock()
        with wrap_user_errors("loading the trial in a worker"):
            function = pickle.loads(self.pickled)
        _call_trial(function, parameters, reporter)


@dataclass(frozen=True)
class FileTrial:
    """A Python file that defines `trial`, and optionally `SPACE` and `where`."""

    path: Path

    def _load_namespace(self, reporter: Reporter) -> dict[str, Any]:
        reporter.restart_clock()
        namespace = load_python_file(self.path)
        if not callable(namespace.get("trial")):
            raise InputError(f"{self.path} must define `trial`, which takes the parameters and {_RETURN_REQUIREMENT}")
        return namespace

    def run(self, parameters: Parameters, settings: WorkerSettings, reporter: Reporter) -> None:
        _call_trial(self._load_namespace(reporter)["trial"], parameters, reporter)

    def _send_candidates(self, space: Space, reporter: Reporter) -> None:
        namespace = self._load_namespace(reporter)
        if isinstance(space, Mapping):
            candidates = expand_space(namespace.get("SPACE", {}), overrides=space)
        else:
            candidates = expand_space(space)
        if candidates:
            require_parameters(namespace["trial"], candidates[0])
        reporter.send_result(filter_candidates(candidates, namespace.get("where")))

    def list_candidates(self, space: Space, settings: WorkerSettings) -> list[Parameters]:
        """Load the file in a child, and return its candidates.

        If `space` is a mapping, it replaces the file's values of the parameters that it names. A list replaces `SPACE`.
        """
        process = run_isolated(partial(self._send_candidates, space), settings, PRELOAD_MODULES)
        if not process.results:
            findings = "\n".join(map(str, process.findings))
            raise InputError(process.error_message or f"cannot load {self.path}:\n{findings}")
        candidates: list[Parameters] = process.results[0]
        return candidates


@dataclass(frozen=True)
class ProgramTrial:
    """C++ sources with a `main` that returns 0 if the result is correct."""

    build_options: BuildOptions
    arguments: tuple[str, ...]

    def run(self, parameters: Parameters, settings: WorkerSettings, reporter: Reporter) -> None:
        """Build and run the program. A parameter replaces `{name}` in the arguments, or else becomes a macro."""
        arguments = list(self.arguments)
        macros = dict(self.build_options.defines)
        for name, value in parameters.items():
            placeholder = f"{{{name}}}"
            if any(placeholder in argument for argument in self.arguments):
                arguments = [argument.replace(placeholder, str(value)) for argument in arguments]
            else:
                macros[name] = ",".join(map(str, value)) if isinstance(value, tuple) else value
        build_options = replace(self.build_options, defines=macros, architecture=settings.device.chip.architecture)
        program_name = Path(build_options.sources[0]).stem
        startup.build_and_run(build_options, [program_name, *arguments], settings.device, reporter)


type Trial = FunctionTrial | FileTrial | ProgramTrial
