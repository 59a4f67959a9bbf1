"""Importing this module makes `asc` an alias of `ascendsim.asc`. With pytest: `-p ascendsim.asc.standin`."""

import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGE = "ascendsim.asc"
_MODULES = ("asc", "asc.adv", "asc.lib", "asc.lib.host", "asc.lib.runtime", "asc.runtime", "asc.runtime.config")


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in _MODULES or f"{name}.".startswith(("asc.language.", "asc.runtime.jit.")):
            return ModuleSpec(name, self, is_package=True)
        if name.startswith("asc."):  # otherwise Python would find a module of ascendsim.asc and import it twice
            raise ModuleNotFoundError(f"ascendsim does not implement pyasc's module {name}", name=name)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in _MODULES:
            sys.modules[name] = importlib.import_module(f"ascendsim.{name}")
            return
        # Each of pyasc's internal modules defines some of its top-level names, so provide all of them.
        source = importlib.import_module(f"{_PACKAGE}.adv" if name.startswith("asc.language.adv") else _PACKAGE)
        vars(module).update({key: value for key, value in vars(source).items() if not key.startswith("_")})


sys.meta_path.insert(0, _Finder())
