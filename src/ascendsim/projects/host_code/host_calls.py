"""Registers Python methods under the names that C++ passes to `ascendsim::call_host(name, ...)`."""

from collections.abc import Callable, Sequence
from typing import ClassVar

type HostCallMethod = Callable[..., int | None]

_CALL_NAME_BY_METHOD: dict[HostCallMethod, str] = {}


def host_call[Method: HostCallMethod](name: str) -> Callable[[Method], Method]:
    """Register the decorated method of a `HostCallHandler` for the call `name`.

    Each argument of the method is a 64-bit word. Pointers, including C strings, are passed and returned as addresses.
    """

    def register_method(method: Method) -> Method:
        _CALL_NAME_BY_METHOD[method] = name
        return method

    return register_method


class HostCallHandler:
    """The base of every class that has `@host_call` methods."""

    methods_by_call_name: ClassVar[dict[str, HostCallMethod]] = {}

    def __init_subclass__(cls) -> None:
        functions = filter(callable, vars(cls).values())
        registered = {_CALL_NAME_BY_METHOD[method]: method for method in functions if method in _CALL_NAME_BY_METHOD}
        cls.methods_by_call_name = cls.methods_by_call_name | registered

    def handle_host_call(self, name: str, words: Sequence[int]) -> int:
        """Call the method registered for `name` with as many of `words` as it has parameters. None is returned as 0."""
        method = self.methods_by_call_name[name]
        parameter_count = method.__code__.co_argcount - 1
        return int(method(self, *words[:parameter_count]) or 0)
