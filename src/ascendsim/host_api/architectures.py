"""The vendor's architectures and SoCs, simulated or not, as host code and directory names refer to them."""

import re

from ascendsim.chips.architecture import get_architecture

# The values of NpuArch.
ARCHITECTURES = (
    *(1001, 1002, 1003, 1004, 1999),
    *(2002, 2003, 2004, 2006, 2102, 2103, 2104, 2201),
    *(3002, 3003, 3004, 3102, 3103, 3113, 3502, 3505, 3510, 3801),
    *(5101, 5102, 5161, 5162, 9201, 9202, 9301),
)
# The SoCs that AddConfigByArch configures.
SOCS_BY_ARCHITECTURE = {
    1001: ("ascend910",),
    2002: ("ascend310p",),
    2201: ("ascend910b", "ascend910_93"),
    3002: ("ascend310b",),
    3003: ("kirinx90",),
    3004: ("ascend031",),
    3102: ("ascend610lite",),
    3113: ("kirin9030",),
    3505: ("ascend035",),
    3510: ("ascend950", "ascend350"),
    5102: ("mc62", "ascend630"),
    5162: ("ascend5162",),
    9201: ("ascend960dt",),
    9202: ("ascend960pr",),
}
# Matches the paths of directories and files for other chips. Group 1 is the part that marks the chip.
OTHER_CHIPS = re.compile(get_architecture().sources.excluded_path_pattern)


def get_other_chip_name(path: str) -> str | None:
    """Name the chip that the relative `path` is for, or return None if it is not marked as for another chip."""
    if not (match := OTHER_CHIPS.search(path)):
        return None
    marker = match[1]
    if marker.startswith(("arch35", "regbase", "ascend950", "ascend910_95")):
        return "Ascend 950"
    if marker.startswith("ascend"):
        return f"Ascend {marker.removeprefix('ascend').partition('_')[0].upper()}"
    prefix = marker.removeprefix("arch")
    socs = [soc for number, names in SOCS_BY_ARCHITECTURE.items() if str(number).startswith(prefix) for soc in names]
    return f"{marker} ({', '.join(socs)})" if socs else marker
