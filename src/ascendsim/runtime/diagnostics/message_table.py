"""Associates engine faults with the functions that describe them."""

from collections.abc import Callable

from ascendsim.engine.checker.faults import Fault, Rule
from ascendsim.findings.message import Message

MessageFunction = Callable[..., Message]


class MessageTable[Key: (Fault, Rule)]:
    """The message functions of one subject.

    A message function takes a `DecodedReport`, followed by one named parameter for each item of `Report.values` that
    the fault uses, in order. For a `Rule`, the parameters name the items after the first, which is the rule itself.
    """

    def __init__(self) -> None:
        self.functions: dict[Key, MessageFunction] = {}

    def register[Function: MessageFunction](self, key: Key) -> Callable[[Function], Function]:
        """Return a decorator that makes a function the message function of `key`."""

        def add_function(function: Function) -> Function:
            self.functions[key] = function
            return function

        return add_function
