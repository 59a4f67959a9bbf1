"""pyasc's host tiling API."""

# ruff: noqa: F401
# mypy: implicit-reexport
from ascendsim import chips
from ascendsim.asc.runtime import config
from ascendsim.chips import Chip
from ascendsim.isa.enums import TPosition
from ascendsim.isa.matmul import CubeFormat, ScheduleType
from ascendsim.tiling.host_classes import (
    BatchMatmulTiling,
    DataType,
    DequantType,
    MatmulApiTiling,
    MatmulConfigParams,
    MatrixMadType,
    MatrixTraverse,
    MultiCoreMatmulTiling,
)


class PlatformAscendCManager:
    """pyasc's factory of platform descriptions."""

    @staticmethod
    def get_instance(soc_version: str | None = None) -> Chip:
        """Return the chip `soc_version`, by default that of the current device."""
        return chips.get(soc_version) if soc_version else get_ascendc_platform()


def get_ascendc_platform() -> Chip:
    """Return the chip of the current device."""
    return config.current_device().chip
