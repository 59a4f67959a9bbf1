"""Computes expected outputs with the Python case file, the project's golden function, or an ATK case's reference."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascendsim.projects.definitions import OperatorDefinition
from ascendsim.supervisor.user_code import wrap_user_errors
from ascendsim.support.errors import InputError, UserCodeError
from ascendsim.testing.argument_binding import select_keyword_arguments
from ascendsim.testing.cases import Case, convert_input, map_tensors
from ascendsim.testing.comparison import Array, convert_to_array, widen_floats
from ascendsim.testing.references import assets

_NO_REFERENCE_MESSAGE = "there is no reference; define `reference` in tests/cases.py"


class ReferenceFailedError(InputError):
    """The user's reference raised an exception, or did not return a value for each output."""


class ExpectedOutputs(NamedTuple):
    case: Case  # its inputs are the arrays to pass to the operator
    values: list[Any]  # for each output an array, a list of arrays, or None
    missing_reason: str = ""  # why there are no values


def summarize_error(error: InputError) -> str:
    """Return the first line of `error`, followed by a compiler's first error or else the last line of a traceback."""
    first_line, *other_lines = str(error).splitlines()
    compiler_errors = [line for line in other_lines if "error: " in line]
    return " ".join([first_line, *(compiler_errors[:1] or other_lines[-1:])])


def requires_torch(cases: Sequence[Case], project_directory: Path, python_file: Path | None) -> bool:
    """Return whether the references of `cases` appear to use PyTorch."""
    files = [python_file] if python_file else assets.list_scripts(project_directory)
    if any(b"import torch" in path.read_bytes() for path in files):
        return True
    return any(case.reference and case.reference.needs_torch for case in cases)


def _convert_returned_value(value: Any) -> Array | None:
    return None if value is None else convert_to_array(value, "the result of the reference")


class Reference:
    """Computes the expected outputs of the operator `definition`.

    It uses the first that exists: `reference` in `namespace`, which is that of the Python case file; the golden
    function in `asset_scripts`; the case's own reference.
    """

    def __init__(
        self, definition: OperatorDefinition, asset_scripts: Sequence[Path], namespace: Mapping[str, Any]
    ) -> None:
        self._definition = definition
        self._assets = assets.Assets(definition, asset_scripts)
        self._user_function = namespace.get("reference")
        self._widens_inputs = namespace.get("WIDEN", True)

    def _split_by_output(self, returned: Any) -> list[Any]:
        """Convert what a reference `returned` to a list with an item for each output."""
        outputs = self._definition.outputs
        is_single_value = not isinstance(returned, tuple | list) or (
            len(outputs) == 1 and (outputs[0].dynamic or len(returned) != 1)
        )
        values = [returned] if is_single_value else list(returned)
        if len(values) != len(outputs) or returned is None:
            names = ", ".join(output.name for output in outputs)
            raise InputError(f"the reference must return a value for each output ({names}); None omits one of several")
        return [
            list(map(_convert_returned_value, value))
            if output.dynamic and value is not None
            else _convert_returned_value(value)
            for output, value in zip(outputs, values, strict=True)
        ]

    def _preprocess_inputs(self, case: Case) -> tuple[Case, Callable[[], Any] | None]:
        """Return `case` with the inputs that the project's scripts produce, and its own reference if it has one."""
        if case.reference:
            with wrap_user_errors("the case's executor"):
                return case.reference.prepare_case(case)
        if case.uses_assets and (function := self._assets.find_function(assets.INPUT_HOOK)):
            returned = self._assets.call_function(function, case)
            if returned is not None:
                inputs = returned if isinstance(returned, list | tuple) else [returned]
                return case.copy_with(inputs=map_tensors(inputs, convert_input)), None
        return case, None

    def _call_user_function(self, case: Case, function: Callable[..., Any]) -> ExpectedOutputs:
        try:
            with wrap_user_errors("the reference"):
                inputs = map_tensors(case.inputs, widen_floats if self._widens_inputs else np.copy)
                returned = function(*inputs, **select_keyword_arguments(function, case.attributes, self._definition))
            return ExpectedOutputs(case, self._split_by_output(returned), "the reference returned None for each output")
        except InputError as error:
            raise ReferenceFailedError(str(error)) from None

    def _call_project_functions(
        self, case: Case, case_function: Callable[[], Any] | None, missing_reason: str
    ) -> ExpectedOutputs:
        """Try the golden function, which is written for the kernel, and then `case_function`, which is for aclnn."""
        functions: list[Callable[[], Any]] = []
        try:
            if golden := self._assets.find_function(assets.GOLDEN_HOOK):
                functions.append(partial(self._assets.call_function, golden, case))
        except InputError as error:
            missing_reason = missing_reason or str(error)
        if case_function:
            functions.append(case_function)
        for function in functions:
            try:
                with wrap_user_errors("the reference"):
                    return ExpectedOutputs(case, self._split_by_output(function()))
            except InputError as error:
                if case.is_generated and isinstance(error, UserCodeError):  # the generated case is invalid
                    raise ReferenceFailedError(str(error)) from None
                missing_reason = summarize_error(error)
        return ExpectedOutputs(case, [None] * len(self._definition.outputs), missing_reason or _NO_REFERENCE_MESSAGE)

    def compute_expected(self, case: Case, seed: int) -> ExpectedOutputs:
        """Generate the inputs of `case` from `seed`. The reference gets copies, because an operator may modify them."""
        case = case.copy_with(inputs=case.generate_inputs(seed))
        case_function = None
        missing_reason = ""
        with np.errstate(all="ignore"):
            try:
                case, case_function = self._preprocess_inputs(case)
            except InputError as error:
                missing_reason = summarize_error(error)
            if self._user_function:
                return self._call_user_function(case, self._user_function)
            return self._call_project_functions(case, case_function, missing_reason)
