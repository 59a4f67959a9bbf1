"""Reports the findings of Matmul calls."""

from typing import NoReturn

from ascendsim.asc.core_context import CoreStopped, get_issuer
from ascendsim.findings import FieldValue
from ascendsim.findings.message import Message


def report_warning(identifier: str, text: str, hint: str = "", **fields: FieldValue) -> None:
    """Report a warning at the kernel's line. The arguments are those of `Message`."""
    get_issuer().report_finding(Message(identifier, text, hint, "", "", **fields))


def report_error(identifier: str, text: str, hint: str = "", **fields: FieldValue) -> NoReturn:
    """Report an error at the kernel's line, and stop the core. The arguments are those of `Message`."""
    get_issuer().report_finding(Message(identifier, text, hint, "", "", **fields))
    raise CoreStopped


def report_invalid_argument(parameter: str, detail: str, hint: str = "") -> NoReturn:
    """Report an invalid value of `parameter`. `detail` is the whole text, and is not a template."""
    report_error("matmul-invalid-argument", "{detail}", hint, parameter=parameter, detail=detail)


def report_missing_setter(setter: str, detail: str, hint: str) -> NoReturn:
    """Report that `setter` has not been called. `detail` is the whole text, and is not a template."""
    report_error("matmul-not-configured", "{detail}", hint, setter=setter, detail=detail)


def report_unsupported(feature: str, hint: str = "") -> NoReturn:
    """Report an option that is not modeled. `feature` follows the word "Matmul", as in "with enableRelu"."""
    report_error("unsupported-matmul-option", "Matmul {feature} is not modeled", hint, feature=feature)
