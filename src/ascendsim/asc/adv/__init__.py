"""The high-level API, implemented with base instructions. Each module is imported on first use of one of its names."""

import importlib
from typing import Any

from ascendsim.isa import high_level

_MODULE_BY_NAME = {name: module for module, name in (api.body.split(".") for api in high_level.APIS)} | {
    "concat": "sorting",
    "QuantConfig": "quantization",
    **dict.fromkeys(("softmax", "rmsnorm", "SoftmaxTiling", "RmsNormTiling"), "aliases"),
}


def __getattr__(name: str) -> Any:
    if name in _MODULE_BY_NAME:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    if not name.startswith("_"):
        matmul = importlib.import_module(f"{__name__}.matmul")
        if name in matmul.__all__:
            return getattr(matmul, name)
    raise AttributeError(f"ascendsim does not implement asc.adv.{name}; docs/coverage.md lists the supported names")
