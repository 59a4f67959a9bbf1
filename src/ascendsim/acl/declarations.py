"""The table of C functions. One declaration gives both the header's prototype and the implementation."""

import ctypes
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ascendsim.acl.constants import Status
from ascendsim.acl.session import AclError, Session
from ascendsim.loader.library import CapturedKernel

type FunctionBody = Callable[..., int | None]

RUNTIME_HEADER = "acl/acl.h"
META_HEADER = "aclnn/acl_meta.h"
NO_HEADER = ""  # for a function whose C++ side is written by hand
# The call that <<<>>> makes, and its arguments. It has no prototype.
LAUNCH_CALL = "launch"
LAUNCH_ARGUMENTS = ("kernel", "blocks", "stream")


@dataclass(frozen=True)
class AclFunction:
    """A C function and the Python function that implements it."""

    return_type: str
    name: str
    parameter_list: str
    arguments: tuple[str, ...]  # the C++ expression of each word that the header passes
    header: str
    body: FunctionBody
    body_word_count: int  # how many of the leading words `body` takes
    body_keywords: Mapping[str, object]

    @property
    def returns_status(self) -> bool:
        return self.return_type in ("aclError", "aclnnStatus")


ACL_FUNCTIONS: dict[str, AclFunction] = {}


def _count_body_words(body: FunctionBody, word_count: int) -> int:
    code = body.__code__
    if code.co_flags & inspect.CO_VARARGS:
        return word_count
    return min(word_count, code.co_argcount - 1)  # the first parameter is the session


def acl_function(
    *prototypes: str, header: str = RUNTIME_HEADER, implicit_arguments: tuple[str, ...] = (), **body_keywords: object
) -> Callable[[FunctionBody], FunctionBody]:
    """Return a decorator that declares the C `prototypes` in `header`, with the decorated function as their body.

    A prototype without a return type returns a status. The header passes the C++ expressions `implicit_arguments` and
    then the arguments, each as a 64-bit word. The body takes the session, as many of the words as it has positional
    parameters for, and `body_keywords`.
    """
    status_type = "aclError" if header == RUNTIME_HEADER else "aclnnStatus"

    def register(body: FunctionBody) -> FunctionBody:
        for prototype in prototypes:
            head, parameter_list = prototype.removesuffix(")").split("(")
            return_type, _, name = head.rpartition(" ")
            arguments = (*implicit_arguments, *re.findall(r"(\w+)(?:,|$)", parameter_list))
            ACL_FUNCTIONS[name] = AclFunction(
                return_type=return_type or status_type,
                name=name,
                parameter_list=parameter_list,
                arguments=arguments,
                header=header,
                body=body,
                body_word_count=_count_body_words(body, len(arguments)),
                body_keywords=body_keywords,
            )
        return body

    return register


def internal_function(*prototypes: str) -> Callable[[FunctionBody], FunctionBody]:
    """Like `acl_function`, for functions that only ascendsim's hand-written headers call."""
    return acl_function(*prototypes, header=NO_HEADER)


def execute_call(session: Session, name: str, words: Any) -> int:
    """Run the function `name`, or a kernel launch, with the argument `words`. A failure raises AclError."""
    if name == LAUNCH_CALL:
        kernel_address, block_count, stream_handle = words[: len(LAUNCH_ARGUMENTS)]
        session.call_name = f"the launch of {CapturedKernel.from_address(kernel_address).name.decode()}"
        session.launch_kernel(kernel_address, block_count, session.get_stream(stream_handle))
        return 0
    function = ACL_FUNCTIONS[name]
    return function.body(session, *words[: function.body_word_count], **function.body_keywords) or 0


def write_result(pointer: int, value: Any, c_type: Any = ctypes.c_int64) -> None:
    """Store `value` as a `c_type` in the output parameter `pointer`."""
    if not pointer:
        raise AclError(Status.ERROR_INVALID_PARAM, "the output pointer must not be null")
    c_type.from_address(pointer).value = value


def to_unsigned(word: int) -> int:
    """Return the value of a `size_t` argument, which arrives as a signed 64-bit `word`."""
    return word % 2**64
