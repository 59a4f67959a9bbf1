"""The build version, and the ELF section that records it."""

import msgspec
import pytest

from ascendsim import isa
from ascendsim.compiler import driver
from ascendsim.loader.build_metadata import BuildMetadata, DeviceSettings, read_metadata, write_metadata
from ascendsim.loader.build_version import get_build_version
from ascendsim.support.errors import InputError


def test_build_version_depends_on_the_loaded_instruction_table(monkeypatch):
    version = get_build_version()
    monkeypatch.setattr(isa, "SOURCE_DIGEST", "of an earlier release")
    assert get_build_version() != version


def test_metadata_round_trips_through_an_object_file(tmp_path):
    metadata = BuildMetadata(get_build_version(), DeviceSettings("Ascend910B2", False), cube_library=b"cube")
    write_metadata(metadata, driver.compile_host_blocks(), tmp_path / "output.o")
    assert read_metadata(tmp_path / "output.o") == metadata
    assert read_metadata(driver.compile_host_blocks()) is None


def test_file_of_another_version_is_rejected(tmp_path):
    write_metadata(BuildMetadata("earlier", DeviceSettings()), driver.compile_host_blocks(), tmp_path / "output.o")
    with pytest.raises(InputError, match="another version"):
        read_metadata(tmp_path / "output.o")


def test_serialized_field_names_are_stable():
    fields = msgspec.to_builtins(BuildMetadata("", DeviceSettings()))
    assert list(fields) == ["version", "settings", "text", "twin", "is_program"]
