"""Selection of the platform and the kernel type."""

import dataclasses
import sys
from enum import Enum
from typing import Any

from ascendsim import chips
from ascendsim.runtime import device
lazy from ascendsim.torch_shim import torch_npu


class Backend(Enum):
    """pyasc's back ends. Both run on the simulator."""

    Model = "Model"
    NPU = "NPU"


class KernelType(Enum):
    """The cores that run a kernel. A suffix such as `1_2` is the ratio of cube cores to vector cores."""

    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7


Platform: Any = Enum("Platform", {name.replace("-", "_"): name for name in chips.list_part_names()})  # type: ignore[misc]
_selected_soc: str | None = None


def set_platform(
    backend: Backend | str, soc_version: Any = None, device_id: int | None = None, check: bool = True
) -> None:
    """Use the chip `soc_version` for later launches, or the current `Device`'s chip if it is None.

    With `Backend.NPU`, also provide PyTorch's "npu" device if PyTorch is imported and lacks it.
    """
    global _selected_soc
    _selected_soc = Platform(soc_version).value if soc_version else None
    if Backend(backend) is Backend.NPU and "torch" in sys.modules and not hasattr(sys.modules["torch"], "npu"):
        torch_npu.register_npu_device()


def current_device() -> device.Device:
    """Return the current `Device`, with the chip from `set_platform` if one is selected."""
    current = device.get_current_device()
    if _selected_soc and _selected_soc != current.soc:
        return dataclasses.replace(current, soc=_selected_soc)
    return current
