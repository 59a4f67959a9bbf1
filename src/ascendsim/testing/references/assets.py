"""Calls a project's ops-test-kit scripts in tests/assets/: its golden function, and its input preprocessing."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascendsim.projects.definitions import OperatorDefinition
from ascendsim.projects.layout import is_same_name
from ascendsim.runtime import device
from ascendsim.supervisor.user_code import load_python_file, wrap_user_errors
from ascendsim.support.errors import InputError
from ascendsim.testing.argument_binding import select_keyword_arguments, select_output_dtype
from ascendsim.testing.cases import Case, iterate_tensors, map_tensors

ASSETS_DIRECTORY = "tests/assets"


class Hook(NamedTuple):
    """The two ways in which a script registers a function with ops-test-kit."""

    table_name: str  # of a dict that names a function for each kernel
    method_name: str  # in a class that `__spec__` names


GOLDEN_HOOK = Hook("__golden__", "golden")
INPUT_HOOK = Hook("__input__", "customize_inputs")


def list_scripts(project_directory: Path) -> list[Path]:
    return sorted((project_directory / ASSETS_DIRECTORY).glob("*.py"))


class Assets:
    """The functions that `scripts` register for the kernel of the operator `definition`."""

    def __init__(self, definition: OperatorDefinition, scripts: Sequence[Path]) -> None:
        self._definition = definition
        self._scripts = scripts
        self._load_script = functools.cache(load_python_file)
        self._search_results: dict[Hook, Callable[..., Any] | InputError | None] = {}

    def _iterate_registrations(self, namespace: dict[str, Any], hook: Hook) -> Iterator[Any]:
        for operator, function_name in namespace.get(hook.table_name, {}).get("kernel", {}).items():
            if is_same_name(operator, self._definition.name):
                yield namespace.get(function_name)
        for operator, class_name in namespace.get("__spec__", {}).items():
            if is_same_name(operator, self._definition.name):
                yield getattr(namespace.get(class_name), hook.method_name, None)

    def _search_scripts(self, hook: Hook) -> Callable[..., Any] | InputError | None:
        """Load only the scripts that mention `hook`. An error is returned, so that it is cached too."""
        for path in self._scripts:
            source = path.read_bytes()
            if any(text.encode() in source for text in (hook.table_name, f"def {hook.method_name}")):
                try:
                    namespace = self._load_script(path)
                except InputError as error:
                    return InputError(f"cannot load {ASSETS_DIRECTORY}/{path.name} ({str(error).splitlines()[-1]})")
                if function := next(filter(callable, self._iterate_registrations(namespace, hook)), None):
                    return function
        return None

    def find_function(self, hook: Hook) -> Callable[..., Any] | None:
        """Return the function for `hook`, or None. Raise InputError if a script that may have it cannot be loaded."""
        if hook not in self._search_results:
            self._search_results[hook] = self._search_scripts(hook)
        if isinstance(result := self._search_results[hook], InputError):
            raise result.with_traceback(None)  # an earlier traceback would keep the arrays of its case alive
        return result

    def _get_context_keywords(self, case: Case) -> dict[str, Any]:
        """Return the keyword arguments that ops-test-kit passes in addition to the attributes."""
        output_dtypes = []
        output_shapes = []
        for index in range(len(self._definition.outputs)):
            output = next(iterate_tensors(case.out[index : index + 1]), None)
            dtype = (output and output.dtype) or select_output_dtype(self._definition, case, index, None)
            output_dtypes.append(np.dtype(dtype).name)
            output_shapes.append(output.shape if output else None)
        return {
            "testcase_name": case.label,
            "short_soc_version": device.get_current_device().chip.series.short_soc_version,
            "input_dtypes": map_tensors(case.inputs, lambda array: array.dtype.name),
            "input_ori_shapes": map_tensors(case.inputs, lambda array: array.shape),
            "output_dtypes": output_dtypes,
            "output_ori_shapes": output_shapes,
            "input_formats": ["ND"] * len(case.inputs),
            "input_ori_formats": ["ND"] * len(case.inputs),
            "output_formats": ["ND"] * len(output_dtypes),
            "output_ori_formats": ["ND"] * len(output_dtypes),
        }

    def call_function(self, function: Callable[..., Any], case: Case) -> Any:
        """Call `function` as ops-test-kit does, with copies of the inputs of `case`."""
        inputs = map_tensors(case.inputs, np.copy)
        inputs += [None] * (len(self._definition.inputs) - len(inputs))
        keywords = self._get_context_keywords(case) | case.attributes
        with wrap_user_errors(f"{getattr(function, '__name__', 'a function')} in {ASSETS_DIRECTORY}"):
            return function(*inputs, **select_keyword_arguments(function, keywords, self._definition))
