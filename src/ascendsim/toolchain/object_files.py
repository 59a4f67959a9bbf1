"""Object files that embed their preprocessed source, and archives of them."""

import os
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ascendsim import chips
from ascendsim.chips.architecture import Architecture
from ascendsim.compiler import cxx_compiler, driver
from ascendsim.compiler.driver import CUBE_CORE, VECTOR_CORE, BuildOptions, ScannedSource
from ascendsim.loader import build_metadata, build_version
from ascendsim.support import cache
from ascendsim.support.errors import InputError
from ascendsim.toolchain.options import CompilerOptions

# The format of ar.
_ARCHIVE_MAGIC = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60
_MEMBER_NAME_FIELD = slice(0, 16)
_MEMBER_SIZE_FIELD = slice(48, 58)
_TABLE_MEMBER_NAMES = (b"/", b"/SYM64/", b"//")  # the symbol tables, and the table of long names

_FILE_LINE_MARKER = re.compile(rb'(?m)^# 1 "(.*)"')  # the preprocessor writes one at the start of each file


def create_build_options(options: CompilerOptions) -> BuildOptions:
    architecture = chips.get(options.soc or chips.DEFAULT_SOC).architecture
    return BuildOptions(
        options.sources, flags=options.flags, preprocessor_flags=options.preprocessor_flags, architecture=architecture
    )


def get_device_settings(options: CompilerOptions, source: ScannedSource) -> build_metadata.DeviceSettings:
    """Return the settings that `options` give `source`. Auto-sync applies only to a source with kernels."""
    return build_metadata.DeviceSettings(options.soc, options.auto_sync if source.has_kernels else None)


def _escape_for_make(name: str) -> str:
    return re.sub("([ #])", r"\\\1", name).replace("$", "$$")


def _write_dependency_file(flags: dict[str, str], source: ScannedSource, target: Path) -> None:
    """Write the Make rule of `target`, as the -M `flags` request. It lists the files that either core type includes."""
    included_files = (name for text in source.preprocessed_texts.values() for name in _FILE_LINE_MARKER.findall(text))
    names = [os.fsdecode(name) for name in dict.fromkeys(included_files)]
    names.append(str(cache.PACKAGE_DIRECTORY / "__init__.py"))  # so that an upgrade of ascendsim makes the object stale
    prerequisites = [_escape_for_make(name) for name in names if os.path.isfile(name)]
    rule_target = flags.get("-MT") or _escape_for_make(flags.get("-MQ", str(target)))
    rules = [" \\\n ".join([f"{rule_target}:", *prerequisites])]
    if "-MP" in flags:
        rules += (f"{header}:" for header in prerequisites[1:])
    with cache.publish_atomically(Path(flags.get("-MF", target.with_suffix(".d")))) as temporary_path:
        temporary_path.write_bytes(os.fsencode("\n".join(rules) + "\n"))


def compile_object(options: CompilerOptions, path: Path, target: Path) -> None:
    """Compile the source at `path` to the object file `target`, and embed its text for both core types."""
    (source,) = driver.scan_sources(replace(create_build_options(options), sources=[path]))
    with ThreadPoolExecutor(1) as pool:
        if not any(cores.cube_count for cores in source.kernel_cores.values()):
            pool.submit(
                source.get_preprocessed_text, CUBE_CORE
            )  # the build does not need this text, so preprocess it in parallel
        (object_file,), _ = driver.compile_sources([source])
    embedded_source = build_metadata.EmbeddedSource(
        os.fsencode(source.path),
        options.flags,
        [*source.options.preprocessor_flags, *(f"-D{macro}" for macro in source.options.macros)],
        cxx_compiler.find_compiler().version.splitlines()[0],
        zlib.compress(source.get_preprocessed_text(VECTOR_CORE), 1),
        zlib.compress(source.get_preprocessed_text(CUBE_CORE), 1),
        source.kernel_cores,
        source.has_kernels,
    )
    if options.dependency_flags:
        _write_dependency_file(options.dependency_flags, source, target)
    metadata = build_metadata.BuildMetadata(
        build_version.get_build_version(source.options.architecture),
        get_device_settings(options, source),
        embedded_source,
    )
    build_metadata.write_metadata(metadata, object_file, target)


def restore_source(embedded: build_metadata.EmbeddedSource, architecture: Architecture) -> ScannedSource:
    """Return the source that `compile_object` embedded. Raise InputError if another compiler preprocessed it."""
    path = Path(os.fsdecode(embedded.path))
    current_compiler = cxx_compiler.find_compiler().version.splitlines()[0]
    if embedded.compiler != current_compiler:
        raise InputError(
            f"{path} was compiled by {embedded.compiler}, but is linked by {current_compiler}; "
            "use the same CXX for both"
        )
    build_options = BuildOptions(
        [path], flags=embedded.flags, preprocessor_flags=embedded.preprocessor_flags, architecture=architecture
    )
    source = ScannedSource(build_options, path, kernel_cores=embedded.kernel_cores, has_kernels=embedded.has_kernels)
    source.preprocessed_texts = {
        VECTOR_CORE: zlib.decompress(embedded.vector_text),
        CUBE_CORE: zlib.decompress(embedded.cube_text),
    }
    return source


def read_archive_members(archive: Path) -> Iterator[bytes]:
    """Yield the content of each object in `archive`, or nothing if the file is not an archive.

    `ar x` is not used, because it loses members that have the same name.
    """
    with archive.open("rb") as file:
        if file.read(len(_ARCHIVE_MAGIC)) != _ARCHIVE_MAGIC:
            return
        while header := file.read(_MEMBER_HEADER_BYTES):
            size_text = header[_MEMBER_SIZE_FIELD].strip()
            if not size_text.isdigit():
                raise InputError(f"{archive} is corrupt: a member's size must be a number, got {size_text!r}")
            size_bytes = int(size_text)
            content = file.read(size_bytes + size_bytes % 2)[:size_bytes]  # members are padded to an even size
            if header[_MEMBER_NAME_FIELD].strip() not in _TABLE_MEMBER_NAMES:
                yield content


def write_archive(objects: Sequence[Path], target: Path) -> None:
    with cache.publish_atomically(target) as temporary_path:
        build_metadata.run_binutils_tool("ar", "qcsD", temporary_path, *objects)


def create_scratch_directory() -> tempfile.TemporaryDirectory[str]:
    """Create a temporary directory in the cache, so that a file can be renamed from it into the cache."""
    return tempfile.TemporaryDirectory(dir=cache.get_directory("builds"), prefix=".partial-")
