"""The dependence of builds on their architecture."""

from pathlib import Path

import pytest

from ascendsim import chips
from ascendsim.chips.architecture import get_architecture, parse_architecture
from ascendsim.compiler import driver

SOURCE = """#include "ascendsim/architecture.h"
values: __NPU_ARCH__ ASCENDSIM_L0C_BYTES ASCENDSIM_SOC_VERSION OTHER_CUBE
"""


@pytest.fixture
def other_architecture():
    text = Path(chips.__file__).with_name("families").joinpath("2201.toml").read_text()
    text = text.replace("__NPU_ARCH__=2201", "__NPU_ARCH__=9999").replace("__DAV_CUBE__", "OTHER_CUBE")
    return parse_architecture(text.replace("l0c_bytes = 131_072", "l0c_bytes = 262_144"))


def preprocess_values(directory, target_core, **options):
    path = directory / "values.cpp"
    path.write_text(SOURCE)
    (source,) = driver.scan_sources(driver.BuildOptions([path], **options))
    return source.get_preprocessed_text(target_core).decode().partition("values:")[2].split()


def test_default_architecture_is_that_of_the_default_device(tmp_path):
    assert driver.BuildOptions([]).architecture is get_architecture()
    assert preprocess_values(tmp_path, driver.CUBE_CORE) == ["2201", "131072", "ASCEND910B", "OTHER_CUBE"]


@pytest.mark.parametrize(("target_core", "cube_macro"), [(driver.VECTOR_CORE, "OTHER_CUBE"), (driver.CUBE_CORE, "1")])
def test_macros_and_headers_come_from_the_architecture(tmp_path, other_architecture, target_core, cube_macro):
    values = preprocess_values(tmp_path, target_core, architecture=other_architecture)
    assert values == ["9999", "262144", "ASCEND910B", cube_macro]
