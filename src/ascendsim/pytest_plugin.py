"""The pytest entry point. Every pytest run imports it, so the checks are loaded only with `--ascendsim`."""

from typing import Any


def pytest_addoption(parser: Any) -> None:
    """Declare the command-line options and the configuration key."""
    group = parser.getgroup("ascendsim")
    group.addoption("--ascendsim", action="store_true", help="fail tests on error findings, and emulate torch_npu")
    group.addoption("--ascendsim-soc", metavar="NAME", help="the chip, with --ascendsim")
    parser.addini("ascendsim_known", "errors to report as warnings, each as KIND FILE or KIND FILE:LINE", "linelist")


def pytest_configure(config: Any) -> None:
    """Load the checks if `--ascendsim` is given."""
    if config.getoption("ascendsim"):
        config.pluginmanager.import_plugin("ascendsim.pytorch.pytest_hooks")
