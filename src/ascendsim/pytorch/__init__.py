"""PyTorch without an NPU: `torch.ops` that run on the simulator, and the checks of `pytest --ascendsim`."""

from ascendsim.pytorch.binding import TorchOperator, bind
from ascendsim.torch_shim.import_hook import install
lazy from ascendsim.pytorch.pytest_hooks import FindingWarning

__all__ = ["FindingWarning", "TorchOperator", "bind", "install"]
