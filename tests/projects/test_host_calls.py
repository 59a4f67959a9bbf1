"""The names that C++ passes to `ascendsim::call_host`, and the Python methods that are registered for them."""

import re
from collections import Counter
from pathlib import Path

import ascendsim
from ascendsim.projects.host_code import host_library
from ascendsim.projects.host_code.contexts import CallContext
from ascendsim.projects.host_code.host_calls import HostCallHandler, host_call
from ascendsim.projects.host_code.tiling_structs import TilingStructs

PACKAGE_DIRECTORY = Path(ascendsim.__file__).parent
# Names that start with a capital letter belong to the op_api package.
HOST_CALL = re.compile(r'\bcall_host(?:<[^()]*>)?\([\s\\]*"([a-z]\w*)"')
HANDLERS = (host_library._Invocation, host_library._OperatorRegistry, CallContext, TilingStructs)


def test_every_name_in_cxx_has_exactly_one_handler_and_every_handler_is_used():
    sources = [
        path
        for package in ("headers", "projects")
        for path in (PACKAGE_DIRECTORY / package).rglob("*")
        if path.suffix in (".h", ".cpp", ".j2")
    ]
    sent_names = {name for source in sources for name in HOST_CALL.findall(source.read_text())}
    handler_counts = Counter(name for handler in HANDLERS for name in handler.methods_by_call_name)
    assert handler_counts == dict.fromkeys(sent_names, 1)


class Adder(HostCallHandler):
    @host_call("add")
    def add_words(self, first, second):
        return first + second


class ResettableAdder(Adder):
    @host_call("reset")
    def reset_state(self):
        pass


def test_method_receives_as_many_words_as_it_has_parameters():
    assert Adder().handle_host_call("add", [1, 2, 100]) == 3


def test_result_of_none_is_returned_as_zero():
    assert ResettableAdder().handle_host_call("reset", [1]) == 0


def test_subclass_inherits_calls_without_changing_its_base():
    assert list(ResettableAdder.methods_by_call_name) == ["add", "reset"]
    assert list(Adder.methods_by_call_name) == ["add"]
