"""Lists and evaluates the cases of one operator. It runs the user's code, so it is used only in a supervised child."""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascendsim.asc.script import is_user_file
from ascendsim.compiler.build_errors import BuildError
from ascendsim.findings import KernelError
from ascendsim.op_api import discovery
from ascendsim.projects.definitions import OperatorDefinition
from ascendsim.projects.host_code.host_library import HostCrashError, HostError
from ascendsim.projects.operators import load_operator
from ascendsim.runtime import device
from ascendsim.runtime.diagnostics.write_provenance import WriteLog, Writer, record_writes
from ascendsim.supervisor.user_code import load_python_file
from ascendsim.support.errors import ArgumentError, InputError
from ascendsim.testing import argument_binding, case_files, references, shapes, targets
from ascendsim.testing.cases import Case, iterate_tensors, validate_tolerance
from ascendsim.testing.comparison import Array, Mismatch, compare_arrays
from ascendsim.testing.discovery import DiscoveredProject
from ascendsim.testing.options import RunOptions
from ascendsim.testing.references import ExpectedOutputs
from ascendsim.testing.references.assets import list_scripts
from ascendsim.testing.results import NO_CASES_MESSAGE, Status, TestResult


def _find_last_writers(address: int, write_logs: list[WriteLog]) -> list[Writer] | None:
    """Return the writers of `address` in the last launch that wrote it, or None if no launch knows the address."""
    writers_by_launch = [writers for log in write_logs if (writers := log.find_writers(address)) is not None]
    if not writers_by_launch:
        return None
    return next(filter(None, reversed(writers_by_launch)), [])


def _attach_writers(mismatch: Mismatch, actual: Array, write_logs: list[WriteLog]) -> Mismatch:
    """Return `mismatch` with the cores and source lines that wrote its first wrong element."""
    if mismatch.first is None:
        return mismatch
    offset = sum(index * stride for index, stride in zip(mismatch.first, actual.strides, strict=True))
    writers = _find_last_writers(actual.ctypes.data + offset, write_logs)
    # After the kernel of an aclnn function, a built-in operator may copy the result. Its source would not help.
    if any(writer.locations and not is_user_file(writer.locations[0].file) for writer in writers or ()):
        return mismatch
    return replace(mismatch, writers=writers)


def _capture_error(action: Callable[[], object]) -> str:
    """Call `action`, and return a summary of the InputError that it raises, or an empty string."""
    try:
        action()
    except InputError as error:
        return references.summarize_error(error)
    return ""


def _get_python_cases(namespace: dict[str, Any], path: Path) -> list[Case]:
    cases = namespace.get("CASES", [])
    if not isinstance(cases, list | tuple) or not all(isinstance(case, Case) for case in cases):
        raise InputError(f"{path}: CASES must be a list of ascendsim.Case")
    return list(cases)


def _number_duplicate_labels(cases: list[Case]) -> None:
    """Give each case a distinct label, which identifies it in reports."""
    counts = Counter[str]()
    for case in cases:
        label = case.label
        counts[label] += 1
        if counts[label] > 1:
            case.name = f"{label} #{counts[label]}"


class CaseRunner:
    """An operator that is loaded together with its Python case file and its reference."""

    def __init__(self, project: DiscoveredProject, options: RunOptions) -> None:
        self._project = project
        self._options = options
        self._python_file = project.python_file
        self._table_files = project.table_files
        self._namespace = load_python_file(self._python_file) if self._python_file else {}
        operator_name = self._namespace.get("OPERATOR")
        self._operator = load_operator(project.directory, operator_name, options.include_dirs, options.defines)
        self._definition = self._operator.definition
        self._kernel_target = targets.KernelTarget(self._operator)
        self._get_aclnn_target = functools.cache(self._build_aclnn_target)
        self._aclnn_build_errors: dict[str, str] = {}  # by function name; empty after a successful build
        self._reference = references.Reference(self._definition, list_scripts(project.directory), self._namespace)

    def _build_aclnn_target(self, function_name: str) -> targets.TestTarget:
        return targets.AclnnFunctionTarget(self._operator.project, function_name)

    def _get_bypass_reason(self, case: Case) -> str:
        """Return why `case` cannot call its hand-written aclnn function, or an empty string if it can."""
        if self._options.kernel_only:
            return "--kernel-only was given"
        if not (case.aclnn_arguments and case.reference):
            return "the case has no reference for that function"
        name = case.aclnn_function
        if name not in self._aclnn_build_errors:
            self._aclnn_build_errors[name] = _capture_error(lambda: self._get_aclnn_target(name))
        return self._aclnn_build_errors[name] or _capture_error(case.reference.load)

    def _read_table(self, path: Path) -> Iterator[Case]:
        """Yield the cases of an ATK or CSV file. Each calls its aclnn function if possible, or else the kernel."""
        signatures = discovery.read_signatures(self._operator.project)
        for kernel_case, aclnn_case in case_files.read_case_file(path, self._definition, signatures):
            case = aclnn_case or kernel_case
            if kernel_case.aclnn_function in signatures and (reason := self._get_bypass_reason(case)):
                note = f"the case is for {kernel_case.aclnn_function}, but called the kernel directly because {reason}"
                case = kernel_case.copy_with(failure_note=note, may_be_rejected=True)
            yield case

    def _read_cases(self) -> Iterator[Case]:
        explicit_files = self._project.explicit_files
        if self._python_file and (not explicit_files or self._python_file in explicit_files):
            if "CASES" not in self._namespace and not (self._table_files or self._options.generate):
                raise InputError(f"{self._python_file} must define CASES, a list of ascendsim.Case")
            for case in _get_python_cases(self._namespace, self._python_file):
                yield argument_binding.bind_named_inputs(case, self._definition)
        for path in self._table_files:
            yield from self._read_table(path)

    def list_cases(self) -> list[Case]:
        """Return the cases of all files and the generated ones, as far as they match the name filter."""
        cases = list(self._read_cases())
        for case in cases:
            if case.max_element_count > self._options.max_elements and not case.skip_reason:
                case.skip_reason = "a tensor has more elements than --max-elements"
                case.failure_note = ""
        if self._options.generate:
            if not any(case.is_valid for case in cases):
                cases += argument_binding.create_seed_cases(self._definition)
            cases += shapes.generate_edge_cases(cases)
        if not cases:
            return [Case(name="cases").copy_with(skip_reason=NO_CASES_MESSAGE)]
        _number_duplicate_labels(cases)
        return [case for case in cases if self._options.name_filter in case.label]

    def _create_result(self, case: Case, status: Status, message: str = "") -> TestResult:
        return TestResult(self._project.name, case.label, status, message)

    def _get_tolerance(self, case: Case, output_index: int) -> Any:
        tolerance = (
            self._options.tolerance or case.tolerance or validate_tolerance(self._namespace.get("TOLERANCE")) or "mixed"
        )
        if isinstance(tolerance, list | tuple):  # the last one applies to all remaining outputs
            return tolerance[min(output_index, len(tolerance) - 1)]
        return tolerance

    def _compare_outputs(
        self,
        definition: OperatorDefinition,
        outputs: tuple[Any, ...],
        expected: ExpectedOutputs,
        write_logs: list[WriteLog],
    ) -> Iterator[Mismatch]:
        for output_index, output in enumerate(definition.outputs):
            if expected.values[output_index] is None:
                continue
            actual_arrays = list(iterate_tensors(outputs[output_index]))
            expected_arrays = list(iterate_tensors(expected.values[output_index]))
            if len(actual_arrays) != len(expected_arrays):
                message = f"it has {len(actual_arrays)} tensors, and the reference has {len(expected_arrays)}"
                yield Mismatch(output.name, message)
            for index, (actual, expected_array) in enumerate(zip(actual_arrays, expected_arrays, strict=False)):
                name = f"{output.name}[{index}]" if output.dynamic else output.name
                tolerance = self._get_tolerance(expected.case, output_index)
                if mismatch := compare_arrays(name, actual, expected_array, tolerance):
                    yield _attach_writers(mismatch, actual, write_logs)

    def _check_rejection(self, case: Case, expected_text: str) -> TestResult:
        """Pass `case` only if the definition or the host code rejects it with `expected_text` in the message."""
        try:
            concrete_case = case.copy_with(inputs=case.generate_inputs(self._options.seed))
            self._kernel_target.run(ExpectedOutputs(concrete_case, [None] * len(self._definition.outputs)))
        except HostCrashError:
            raise
        except (HostError, ArgumentError) as error:
            if expected_text in str(error):
                return self._create_result(case, "passed")
            return self._create_result(case, "failed", f"expected an error with {expected_text!r}, got: {error}")
        return self._create_result(case, "failed", "the case sets `refused`, but the operator accepted it")

    def _run_and_compare(self, case: Case) -> TestResult:
        target = self._get_aclnn_target(case.aclnn_function) if case.aclnn_arguments else self._kernel_target
        definition = target.get_definition(case)
        reference = references.Reference(definition, [], {}) if case.aclnn_arguments else self._reference
        expected = reference.compute_expected(case, self._options.seed)
        with record_writes() as write_logs:
            run = target.run(expected)
        result = self._create_result(case, "passed")
        result.findings = run.findings
        result.mismatches = list(self._compare_outputs(definition, run.outputs, expected, write_logs))
        if not all(mismatch.is_tolerated for mismatch in result.mismatches):
            result.status = "failed"
        pairs = zip(definition.outputs, expected.values, strict=True)
        uncompared_names = [output.name for output, value in pairs if value is None]
        if len(uncompared_names) == len(expected.values):
            result.status = "unchecked"
            result.message = f"values not compared: {expected.missing_reason}"
        elif uncompared_names:
            result.message = f"not compared: {', '.join(uncompared_names)}"
        return result

    def _rerun_without_checker(self, case: Case, error: KernelError) -> TestResult:
        """Return the failure with the findings of `error`. A second run shows whether they affect the values."""
        result = self._create_result(case, "failed")
        result.findings = error.findings
        with suppress(KernelError, InputError), replace(device.get_current_device(), check=False):
            rerun = self._run_and_compare(case)
            result.mismatches = [
                replace(mismatch, writers=None) for mismatch in rerun.mismatches if not mismatch.is_tolerated
            ]
            if rerun.status == "passed":
                result.message = "the values were right in this run"
        return result

    def evaluate_case(self, case: Case) -> TestResult:
        """Run `case` and return its result. A BuildError is left to the caller."""
        start_time = time.monotonic()
        try:
            result = self._run_and_compare(case) if case.refused is None else self._check_rejection(case, case.refused)
        except BuildError:
            raise
        except KernelError as error:
            result = self._rerun_without_checker(case, error)
        except targets.KernelNotReachedError as error:
            result = self._create_result(case, "skipped", str(error))
            result.note = "--kernel-only bypasses the aclnn function"
        except HostCrashError as error:
            result = self._create_result(case, "failed", str(error))
        except HostError as error:
            result = self._create_result(case, "skipped" if case.may_be_rejected else "failed", str(error))
        except (ArgumentError, references.ReferenceFailedError) as error:
            result = self._create_result(case, "skipped" if case.may_be_rejected else "error", str(error))
        except InputError as error:
            result = self._create_result(case, "error", str(error))
        if result.status != "passed" and not result.note:
            result.note = case.failure_note
        if result.status not in ("error", "skipped"):
            with suppress(InputError):  # an unsupported option, in a case that never reached the kernel
                result.auto_sync = self._operator.get_auto_sync()
        result.seconds = time.monotonic() - start_time
        return result
