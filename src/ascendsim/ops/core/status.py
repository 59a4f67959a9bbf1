"""The status codes of the aclnn interface, and the exceptions that carry them. In C, each name starts with ACLNN_."""

from enum import IntEnum

from ascendsim.support.errors import InputError

_INNER_ERROR_NAMES = """KEY_CONFLICT INVALID_IMPL_MODE OPP_PATH_NOT_FOUND LOAD_JSON_FAILED JSON_VALUE_NOT_FOUND
    JSON_FORMAT_INVALID JSON_DTYPE_INVALID OPP_KERNEL_PKG_NOT_FOUND OP_FILE_INVALID ATTR_NUM_OUT_OF_BOUND
    ATTR_LEN_NOT_ENOUGH INPUT_NUM_IN_JSON_TOO_LARGE INPUT_JSON_IS_NULL STATIC_WORKSPACE_INVALID
    STATIC_BLOCK_DIM_INVALID"""
# User programs refer to these codes, but the simulator never returns them.
UNUSED_STATUS_CODES = {f"ERR_INNER_{name}": code for code, name in enumerate(_INNER_ERROR_NAMES.split(), 561105)}


class Status(IntEnum):
    """The values of `aclnnStatus` that the simulator returns."""

    SUCCESS = 0
    ERR_PARAM_NULLPTR = 161001
    ERR_PARAM_INVALID = 161002
    ERR_RUNTIME_ERROR = 361001
    ERR_INNER = 561000
    ERR_INNER_INFERSHAPE_ERROR = 561001
    ERR_INNER_TILING_ERROR = 561002
    ERR_INNER_FIND_KERNEL_ERROR = 561003
    ERR_INNER_CREATE_EXECUTOR = 561101
    ERR_INNER_NOT_TRANS_EXECUTOR = 561102
    ERR_INNER_NULLPTR = 561103
    ERR_INNER_WRONG_ATTR_INFO_SIZE = 561104


class Error(InputError, ValueError):
    """An operator rejected its arguments. `status` is the value that the C function returns."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = int(status)
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} (status {self.status})"


class UncheckedError(Error):
    """An error that CANN does not detect, so programs do not expect a status for it.

    `hint` suggests a fix, and `tensor` is the name of the parameter that caused the error.
    """

    def __init__(self, status: int, message: str, hint: str = "", tensor: str = "") -> None:
        super().__init__(status, message)
        self.hint = hint
        self.tensor = tensor


class OverrunError(UncheckedError):
    """The operator would access memory outside an allocation."""


def check_argument(condition: object, message: str, status: int = Status.ERR_PARAM_INVALID) -> None:
    """Raise `Error` with `message` and `status` unless `condition` is true."""
    if not condition:
        raise Error(status, message)
