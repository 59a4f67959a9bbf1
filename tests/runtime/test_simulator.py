"""Observers of a simulator, and the independence of two simulators."""

import subprocess
import sys

import numpy as np
import pytest

from ascendsim import Device, asc
from ascendsim.runtime.kernel import Kernel
from ascendsim.runtime.observers import LaunchObserver
from ascendsim.runtime.simulator import Simulator, get_simulator


class EventLogger(LaunchObserver):
    def __init__(self, name, events):
        self.name = name
        self.events = events

    def wrap_launch(self, kernel, block_count, run_launch):
        self.events.append(f"{self.name} starts {kernel.name}[{block_count}]")
        result = run_launch()
        self.events.append(f"{self.name} ends")
        return result

    def inspect_launch(self, scheduler):
        self.events.append(f"{self.name} inspects")


@asc.jit
def store_one(output):
    asc.GlobalTensor(output).set_value(0, 1.0)


def test_last_observer_is_outermost_and_ends_with_its_block():
    events = []
    output = np.zeros(8, np.float32)
    simulator = get_simulator()
    with simulator.observe(EventLogger("a", events)), simulator.observe(EventLogger("b", events)):
        store_one[1](output)
    store_one[1](output)
    assert events == ["b starts store_one[1]", "a starts store_one[1]", "a inspects", "b inspects", "a ends", "b ends"]


def test_observer_is_removed_after_an_exception():
    observer = LaunchObserver()
    with pytest.raises(ZeroDivisionError), get_simulator().observe(observer):
        _ = 1 / 0
    assert observer not in get_simulator().observers


def test_second_simulator_has_its_own_cores_and_observers():
    events = []
    core_addresses = []
    kernel = Kernel("probe", dict.fromkeys, run_python_block=lambda context: core_addresses.append(context.address))
    first = Simulator()
    second = Simulator()
    first.add_observer(EventLogger("first", events))
    for simulator in (second, first, second):
        assert simulator.launch(kernel, 1, [], Device()).findings == []
    assert core_addresses[0] == core_addresses[2] != core_addresses[1]
    assert events == ["first starts probe[1]", "first inspects", "first ends"]


def test_kernel_interface_is_imported_without_numpy():
    code = "import sys, ascendsim.runtime.kernel; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
