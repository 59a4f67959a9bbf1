"""The hooks of `pytest --ascendsim`, which attribute the findings of each launch to the running test."""

import importlib
import warnings
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

import pytest

from ascendsim import chips
from ascendsim.findings import Finding, FindingKind, KernelError, Location
from ascendsim.findings.suppressions import Suppression, parse_suppression
from ascendsim.runtime.device import Device
from ascendsim.runtime.kernel import Kernel, LaunchResult
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.simulator import get_simulator
from ascendsim.support.errors import InputError
from ascendsim.torch_shim.import_hook import install


class FindingWarning(UserWarning):
    """A finding of severity warning."""


def _get_expected_kinds(item: pytest.Item) -> set[str]:
    """Return the finding kinds in the `ascendsim_expects` markers of `item`. An unknown kind fails the test."""
    kinds = {kind for marker in item.iter_markers("ascendsim_expects") for kind in marker.args}
    if unknown_kinds := kinds - set(FindingKind):
        message = f"ascendsim_expects: a kind must be one of {', '.join(FindingKind)}, got {unknown_kinds.pop()!r}"
        pytest.fail(message, pytrace=False)
    return kinds


class FindingCollector(LaunchObserver):
    """A pytest plugin that collects the findings of all launches, and reports them at the end of each test phase."""

    def __init__(self, device: Device, suppressions: list[Suppression]) -> None:
        self.device = device
        self._suppressions = suppressions
        self._findings: dict[object, Finding] = {}  # since the last report, by deduplication key

    def wrap_launch(self, kernel: Kernel, block_count: int, run_launch: Callable[[], LaunchResult]) -> LaunchResult:
        """Apply the suppressions to the result of the launch, and collect its findings."""
        result = run_launch()
        result.apply_suppressions(self._suppressions)
        for finding in result.findings:
            self._findings.setdefault(finding.key, finding)
        return result

    def _flush_findings(self) -> list[Finding]:
        """Issue the collected warnings as `FindingWarning`, return the collected errors, and clear both."""
        findings = list(self._findings.values())
        self._findings = {}
        for finding in findings:
            if not finding.is_error:
                location = finding.locations[0] if finding.locations else Location(finding.kernel, 0)
                warnings.warn_explicit(f"\n{finding}", FindingWarning, location.file, location.line)
        return [finding for finding in findings if finding.is_error]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        """Fail the test on an unexpected error, even if its exception was caught, or on a missing expected one."""
        __tracebackhide__ = True
        expected = _get_expected_kinds(item)
        raised: BaseException | None = None
        try:
            yield
        except KernelError as error:
            self._findings |= {finding.key: finding for finding in error.findings}
            raised = error
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            raised = error
        errors = self._flush_findings()
        if unexpected := [error for error in errors if error.kind not in expected]:
            if isinstance(raised, KernelError):
                raise raised
            raise KernelError(unexpected) from raised
        if raised and not isinstance(raised, KernelError):
            raise raised
        if missing := expected - {error.kind for error in errors}:
            pytest.fail(f"no kernel had the expected finding: {', '.join(sorted(missing))}", pytrace=False)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        """Report an error in a fixture as an error of the test, even if its exception was caught."""
        __tracebackhide__ = True
        try:
            yield
        finally:
            errors = self._flush_findings()
        if errors:
            raise KernelError(errors)

    pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        """Fail the collection of a module whose import caused an error."""
        report = yield
        if (errors := self._flush_findings()) and not report.failed:
            report.outcome = "failed"
            report.longrepr = str(KernelError(errors))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
        """Show a `KernelError` as its findings and the test's own frames, without the simulator's frames."""
        report = yield
        if report.failed and call.excinfo and call.excinfo.errisinstance(KernelError):
            entries = (entry for entry in call.excinfo.traceback if entry.path == item.path)
            lines = [f"{entry.path}:{entry.lineno + 1}: in {entry.name}" for entry in entries]
            report.longrepr = "\n".join([str(call.excinfo.value).strip(), "", *lines])
        return report

    def pytest_report_header(self) -> str:
        """Name the simulated chip in the header of the session."""
        return f"ascendsim: kernels run on a simulated {self.device.chip.name}, and PyTorch's own operators on the CPU"


def pytest_configure(config: pytest.Config) -> None:
    """Install the `torch_npu` and `asc` modules, and check all launches until the session ends."""
    try:
        suppressions = [parse_suppression(entry, "ascendsim_known") for entry in config.getini("ascendsim_known")]
        collector = FindingCollector(Device(config.getoption("ascendsim_soc") or chips.DEFAULT_SOC), suppressions)
        install()
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    importlib.import_module("ascendsim.asc.standin")  # installs the alias
    config.addinivalue_line("markers", "ascendsim_expects(*kinds): the test must have errors of these kinds")
    config.pluginmanager.register(collector)
    stack = ExitStack()
    stack.enter_context(get_simulator().observe(collector))
    stack.enter_context(collector.device)
    config.add_cleanup(stack.close)
