"""The exceptions for input that cannot be read, built or used."""


class InputError(Exception):
    """Bad input. The message names the cause, and the command line shows it without a traceback."""


class ArgumentError(InputError, TypeError, ValueError):
    """An argument that a kernel cannot be launched with."""


class OutputRequiredError(ArgumentError):
    """The operator cannot infer the count, dtype or shape of an output, so the caller must pass it in `out`."""


class UserCodeError(InputError):
    """The user's Python code raised an exception. The message has its traceback."""


class UnsupportedChipError(InputError):
    """The operator is valid, but does not support the simulated chip."""
