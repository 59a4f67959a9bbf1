"""Installs the torch_npu shim when PyTorch is imported, so that programs without PyTorch do not pay for its import."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ascendsim.support.errors import InputError
lazy from ascendsim.torch_shim import torch_npu


def _register_device_after_import(loader: Any) -> None:
    """Make `loader`, the loader of `torch`, register the "npu" device after it has executed the module."""
    execute_module = loader.exec_module

    def execute_and_register(module: ModuleType) -> None:
        execute_module(module)
        torch_npu.register_npu_device()

    loader.exec_module = execute_and_register


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Provides the module `torch_npu`, and intercepts the import of `torch`."""

    _is_finding_torch = False  # prevents recursion while the other finders are asked

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name == "torch_npu":
            return ModuleSpec(name, self, is_package=True)
        if name != "torch" or self._is_finding_torch:
            return None
        self._is_finding_torch = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_finding_torch = False
        if spec:
            _register_device_after_import(spec.loader)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        importlib.import_module("torch")  # first, because its import in turn imports the shim
        torch_npu.populate_module(module)


_FINDER = _Finder()


def install() -> None:
    """Give PyTorch the device "npu", whose tensors are in host memory, and make `torch_npu` importable.

    Raise `InputError` if the real torch_npu is installed.
    """
    if _FINDER in sys.meta_path:
        return
    if "torch_npu" in sys.modules or importlib.util.find_spec("torch_npu"):
        raise InputError("torch_npu is installed, and ascendsim will not shadow it; use an environment without it")
    sys.meta_path.insert(0, _FINDER)
    if "torch" in sys.modules:
        torch_npu.register_npu_device()
