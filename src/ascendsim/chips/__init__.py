"""The description of each chip. A part is a file in `parts/`, which extends its architecture's file in `families/`."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from ascendsim.chips.architecture import SIZE_ATTRIBUTES, Architecture, Series, get_architecture
from ascendsim.support.errors import InputError

DEFAULT_SOC = "Ascend910B1"
_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Chip:
    """The core counts, clock frequency and memory sizes of one part. Local memory sizes are for one core."""

    name: str
    arch: int
    series_name: str
    cube_cores: int
    vector_cores: int
    frequency_mhz: int
    ub_bytes: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    bias_bytes: int
    fixpipe_bytes: int
    l2_bytes: int
    hbm_bytes: int

    @property
    def architecture(self) -> Architecture:
        """The facts that this chip shares with the others of its architecture."""
        return get_architecture(self.arch)

    @property
    def series(self) -> Series:
        """The product line of this chip."""
        return self.architecture.series[self.series_name]

    def get_memory_bytes(self, memory_name: str) -> int:
        """Return the size of the local memory `memory_name`, such as "UB"."""
        size_bytes: int = getattr(self, SIZE_ATTRIBUTES[memory_name])
        return size_bytes


def list_part_names() -> list[str]:
    """Return the name of every part, in sorted order."""
    return sorted(path.stem for path in _DIRECTORY.glob("parts/*.toml"))


@functools.cache
def get(name: str = DEFAULT_SOC) -> Chip:
    """Return the chip `name`. The comparison ignores case."""
    part_name = {part.lower(): part for part in list_part_names()}.get(str(name).lower())
    if part_name is None:
        raise InputError(f"unknown chip {name!r}; the chips are {', '.join(list_part_names())}")
    part = tomllib.loads((_DIRECTORY / "parts" / f"{part_name}.toml").read_text())
    architecture = get_architecture(int(part.pop("family")))
    return Chip(name=part_name, arch=architecture.version, **{**architecture.chip_defaults, **part})
