"""The part of the `atk` package that an executor uses to produce inputs and expected values."""

import functools
import importlib.abc
import logging
import random
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
lazy import torch

from ascendsim.supervisor.user_code import load_python_file
from ascendsim.support.errors import InputError


@dataclass
class InputDataset:
    args: list[Any]
    kwargs: dict[str, Any]


class BaseApi:
    """ATK's base class of executors. Calling an executor computes the expected outputs."""

    device = "cpu"
    device_id = 0
    output = None

    def __init__(self, task_result: Any) -> None:
        self.task_result = task_result

    def init_by_input_data(self, input_data: InputDataset) -> None:
        """Do nothing. An executor overrides this method to modify `input_data`."""

    def __call__(self, input_data: InputDataset, with_output: bool = False) -> Any:
        raise InputError(f"the executor {type(self).__name__} does not define __call__")


class _PackingStarted(Exception):
    """Stops a device-side executor at the point where ATK would pack the arguments for the device."""


class AclnnBaseApi(BaseApi):
    """ATK's base class of device-side executors, which call the aclnn function."""

    device = "pyaclnn"

    def init_by_input_data(self, input_data: InputDataset) -> None:
        raise _PackingStarted


def _seed_everything(seed: int = 0) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


_executor_classes: dict[str, type[BaseApi]] = {}


def _register_executor(name: str) -> Callable[[type[BaseApi]], type[BaseApi]]:
    def add_class(executor_class: type[BaseApi]) -> type[BaseApi]:
        _executor_classes[name] = executor_class
        return executor_class

    return add_class


_EXPORTS = {
    "register": _register_executor,
    "BaseApi": BaseApi,
    "AclnnBaseApi": AclnnBaseApi,
    "FunctionApi": BaseApi,
    "InputDataset": InputDataset,
    "OpsDataset": SimpleNamespace(seed_everything=_seed_everything),
    "Logger": lambda: SimpleNamespace(get_logger=lambda: logging.getLogger("atk")),
}


def _get_module_attribute(name: str) -> Any:
    """Return the attribute `name` of any module in `atk`.

    ATK's other classes are for packing arguments or for annotations. They are empty here, so they can be imported, and
    a use raises an error that names them.
    """
    if name not in _EXPORTS and not name[0].isupper():
        raise AttributeError(f"ascendsim does not implement ATK's {name}")
    return _EXPORTS.get(name) or type(name, (), {})


class _AtkImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Provides `atk` and all its submodules, each with the same attributes."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if f"{name}.".startswith("atk.") else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _get_module_attribute


@functools.cache
def _find_executor_class(directory: Path, name: str) -> type[BaseApi] | InputError:
    """Load the files in `directory` that have `name` as a string. An error is returned, so that it is cached too."""
    sys.meta_path.insert(0, _AtkImporter())
    _executor_classes.clear()
    for path in sorted(directory.glob("*.py")):
        if any(f"{quote}{name}{quote}".encode() in path.read_bytes() for quote in "\"'"):
            try:
                load_python_file(path)
            except InputError as error:
                return InputError(f"cannot load {path.name} ({str(error).splitlines()[-1]})")
            if name in _executor_classes:
                return _executor_classes[name]
    return InputError(f"no Python file in the directory of the case file registers the executor {name!r}")


def get_executor_class(directory: Path, name: str) -> type[BaseApi]:
    """Return the class that a file in `directory` registers as `name`, or raise InputError."""
    if isinstance(result := _find_executor_class(directory, name), InputError):
        raise result
    return result


def _start_task(case_id: int | str) -> Any:
    """Reset the random generators, and return the `task_result` for an executor."""
    _seed_everything()
    return SimpleNamespace(case_config=SimpleNamespace(id=case_id))


def create_executor(directory: Path, name: str, case_id: int | str) -> BaseApi:
    return get_executor_class(directory, name)(_start_task(case_id))


def apply_device_preprocessing(directory: Path, name: str, case_id: int | str, input_data: InputDataset) -> None:
    """Modify `input_data` as the device-side executor `name` does before it packs the arguments."""
    executor_class = _find_executor_class(directory, name)
    if isinstance(executor_class, InputError):  # `name` is assumed to be one of ATK's built-in executors
        return
    executor = executor_class.__new__(executor_class)  # its constructor would need a device
    executor.task_result = _start_task(case_id)
    with suppress(_PackingStarted):
        executor.init_by_input_data(input_data)
