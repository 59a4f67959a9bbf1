"""The ELF section in which the toolchain records how a file was built. It survives `strip` and `install`.

The serialized field names are fixed, so that a file from another release is recognized as such and not as damaged.
"""

import mmap
import struct
import subprocess
from pathlib import Path

import msgspec

from ascendsim.loader import elf
from ascendsim.loader.build_version import get_build_version
from ascendsim.runtime.kernel import CoreRatio
from ascendsim.support import cache
from ascendsim.support.errors import InputError

SECTION_NAME = ".ascendsim"


class DeviceSettings(msgspec.Struct, frozen=True):
    """The device settings that the compiler's options select."""

    soc: str | None = None
    auto_sync: bool | None = None  # None for a source without kernels


class EmbeddedSource(
    msgspec.Struct, rename={"vector_text": "for_vectors", "cube_text": "for_cubes", "kernel_cores": "kernels"}
):
    """The source of an object file. Only the linker knows which core types the whole program must be built for."""

    path: bytes
    flags: list[str]
    preprocessor_flags: list[str]  # for the fallback compiler, which preprocesses the file again
    compiler: str
    vector_text: bytes  # preprocessed and compressed
    cube_text: bytes
    kernel_cores: dict[str, CoreRatio]
    has_kernels: bool


class BuildMetadata(msgspec.Struct, rename={"source": "text", "cube_library": "twin"}):
    """The contents of the section."""

    version: str
    settings: DeviceSettings
    source: EmbeddedSource | None = None  # in an object file
    cube_library: bytes = b""  # in a program or shared library that needs both core types
    is_program: bool = False


def parse_metadata(image: bytes | mmap.mmap, name: object) -> BuildMetadata | None:
    """Return the metadata in the ELF `image`, or None if it has none. `name` identifies the file in errors."""
    try:
        section = elf.read_section(image, SECTION_NAME)
        if section is None:
            return None
        metadata = msgspec.msgpack.decode(section, type=BuildMetadata)
    except struct.error, IndexError, msgspec.DecodeError:
        raise InputError(
            f"{name} is damaged, or contains Ascend C objects that another tool joined (`ld -r`, or a thin archive)"
        ) from None
    if metadata.version != get_build_version():
        raise InputError(f"{name} was built by another version of ascendsim; clean the build and rebuild it")
    return metadata


def read_metadata(path: Path) -> BuildMetadata | None:
    """Return the metadata of the file at `path`, or None if it is missing or has none."""
    if not path.is_file() or path.stat().st_size == 0:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        return parse_metadata(image, path)


def write_metadata(metadata: BuildMetadata, input_path: Path, output_path: Path) -> None:
    """Copy the ELF file at `input_path` to `output_path`, with `metadata` added."""
    with cache.publish_atomically(output_path) as temporary_path:
        section_path = temporary_path.with_name(f"{temporary_path.name}.metadata")
        section_path.write_bytes(msgspec.msgpack.encode(metadata))
        run_binutils_tool("objcopy", f"--add-section={SECTION_NAME}={section_path}", input_path, temporary_path)
        temporary_path.chmod(input_path.stat().st_mode)


def run_binutils_tool(tool: str, *arguments: str | Path) -> str:
    """Run `tool` and return its standard output. Raise InputError if it is missing or fails."""
    try:
        return subprocess.run([tool, *arguments], check=True, capture_output=True, text=True, errors="replace").stdout
    except FileNotFoundError:
        raise InputError(f"{tool} was not found; install binutils") from None
    except subprocess.CalledProcessError as error:
        raise InputError(error.stderr.strip()) from None


def get_cube_library_path(library: Path) -> Path:
    """Return the path that the build cache uses for the cube library of `library`."""
    return library.with_suffix(".cube.so")


def find_cube_library(library: Path) -> Path:
    """Return the path of the cube library of `library`, at which no file exists if it has none.

    A cube library that is embedded in the metadata is first extracted into the cache.
    """
    metadata = read_metadata(library)
    if not metadata:
        return get_cube_library_path(library)
    path = cache.get_directory("builds") / f"{cache.compute_digest(metadata.cube_library)}.cube.so"
    if metadata.cube_library and not path.exists():
        with cache.publish_atomically(path) as temporary_path:
            temporary_path.write_bytes(metadata.cube_library)
    return path
