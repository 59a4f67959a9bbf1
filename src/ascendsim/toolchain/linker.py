"""Links sources, objects and libraries, with the same result as building all of their sources together.

An Ascend C object embeds its preprocessed source, because only the whole program determines the core types that it
must be compiled for. The linker replaces each such object with its compiled source, and then runs the C++ compiler.

A program is a shared library that the simulator loads. It is also executable: its entry point starts the simulator.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendsim.compiler import cxx_compiler, driver
from ascendsim.compiler.driver import BuildOptions, ScannedSource
from ascendsim.loader import build_metadata, build_version
from ascendsim.support import cache
from ascendsim.support.errors import InputError
from ascendsim.toolchain import object_files, toolkit
from ascendsim.toolchain.options import CompilerOptions, OutputKind

_SELF_CONTAINED_FLAGS = ("-Wl,-Bsymbolic", "-Wl,--no-undefined")


@dataclass
class _Archive:
    """An archive with at least one Ascend C member. The other members are extracted to files."""

    members: list[Path | ScannedSource]


type _LinkInput = str | Path | ScannedSource | _Archive  # a string is a linker option


def _compile_entry_point() -> Path:
    """Return the object file of start.cpp, compiled for the current Python interpreter."""
    escaped_python = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
    source = Path(__file__).with_name("start.cpp")
    compiler = cxx_compiler.find_compiler()
    cache_key = cache.compute_digest(source.read_bytes(), escaped_python, compiler.version, *compiler.command)
    object_file = cache.get_directory("builds") / f"{cache_key}.o"
    if not object_file.exists():
        flags = ["-c", "-O0", "-g0", "-fno-stack-protector", f'-DPYTHON="{escaped_python}"']
        with cache.publish_atomically(object_file) as temporary_path:
            compiler.run(*flags, source, "-o", temporary_path)
    return object_file


def _find_library(name: str, directories: Sequence[Path], is_static: bool) -> Path | None:
    """Search `directories` for the library of `-l<name>`, in the same order as ld."""
    if name.startswith(":"):
        file_names = [name[1:]]
    elif is_static:
        file_names = [f"lib{name}.a"]
    else:
        file_names = [f"lib{name}.so", f"lib{name}.a"]
    candidates = (directory / file_name for directory in directories for file_name in file_names)
    return next(filter(Path.is_file, candidates), None)


def resolve_inputs(options: CompilerOptions) -> Iterator[str | Path]:
    """Yield `options.inputs` without CANN's libraries. An `-l` that is found in an `-L` directory becomes its path."""
    is_static = False
    for item in options.inputs:
        if isinstance(item, str) and item.startswith("-l"):
            name = item.removeprefix("-l")
            library = _find_library(name, options.library_dirs, is_static)
            if library is None and name in toolkit.LIBRARY_NAMES:
                continue
            item = library or item
        elif item in ("-Wl,-Bstatic", "-Wl,-Bdynamic"):
            is_static = item == "-Wl,-Bstatic"
        if not (isinstance(item, Path) and toolkit.is_in_toolkit(item)):
            yield item


def _get_common_value[T](option: str, values: Iterable[T | None]) -> T | None:
    """Return the one value of `option` among `values`, ignoring None. Raise InputError if they differ."""
    distinct_values = {value for value in values if value is not None}
    if len(distinct_values) > 1:
        raise InputError(f"the inputs were compiled with different {option} values, but a program has only one device")
    return next(iter(distinct_values), None)


class _Linker:
    """Links one program or shared library. Intermediate files are written to `scratch_directory`."""

    def __init__(self, options: CompilerOptions, build_options: BuildOptions, scratch_directory: Path) -> None:
        self._options = options
        self._architecture = build_options.architecture
        self._scratch_directory = scratch_directory
        self._scratch_file_count = 0
        # Reading the inputs extends both lists with the sources and settings that objects and libraries embed.
        self._sources = driver.scan_sources(build_options)
        self._settings = [build_metadata.DeviceSettings(options.soc)]
        self._settings += (object_files.get_device_settings(options, source) for source in self._sources)
        command_line_sources = iter(list(self._sources))
        self._inputs = [
            next(command_line_sources) if options.is_source(item) else self._read_input(item)
            for item in resolve_inputs(options)
        ]

    def _allocate_scratch_path(self, suffix: str = "") -> Path:
        path = self._scratch_directory / f"{self._scratch_file_count}{suffix}"
        self._scratch_file_count += 1
        return path

    def _add_metadata(self, metadata: build_metadata.BuildMetadata | None) -> ScannedSource | None:
        """Record the settings and the source in an input's `metadata`. Return the source, if it has one."""
        if not metadata:
            return None
        self._settings.append(metadata.settings)
        if not metadata.source:
            return None
        source = object_files.restore_source(metadata.source, self._architecture)
        self._sources.append(source)
        return source

    def _extract_member(self, content: bytes) -> Path:
        path = self._allocate_scratch_path(".o")
        path.write_bytes(content)
        return path

    def _read_input(self, item: str | Path) -> _LinkInput:
        """Return the source of an Ascend C object, the members of an archive that has one, or else `item` itself."""
        if isinstance(item, str):
            return item
        if not item.is_file():
            raise InputError(f"{item}: no such file")
        members = [
            (self._add_metadata(build_metadata.parse_metadata(content, item)), content)
            for content in object_files.read_archive_members(item)
        ]
        if any(source for source, _ in members):
            return _Archive([source or self._extract_member(content) for source, content in members])
        return self._add_metadata(build_metadata.read_metadata(item)) or item.absolute()

    def _link_objects(self, objects: Sequence[Path], *flags: str | Path) -> Path:
        """Link the inputs as a shared library. `objects` has the object file for each of the sources, in order."""
        object_by_source_id = {id(source): path for source, path in zip(self._sources, objects, strict=True)}

        def to_argument(item: _LinkInput) -> str | Path:
            if isinstance(item, _Archive):
                archive = self._allocate_scratch_path(".a")
                object_files.write_archive([Path(to_argument(member)) for member in item.members], archive)
                return archive
            return object_by_source_id[id(item)] if isinstance(item, ScannedSource) else item

        output = self._allocate_scratch_path()
        search_flags = [f"-L{path}" for path in self._options.library_dirs if not toolkit.is_in_toolkit(path)]
        arguments = [*flags, *search_flags, *map(to_argument, self._inputs), driver.compile_host_blocks()]
        cxx_compiler.find_compiler().run("-shared", *self._options.flags, *arguments, "-o", output, "-ldl")
        if build_metadata.read_metadata(output):
            raise InputError(
                "the system linker used an Ascend C object that ascendsim did not find; "
                "pass the path of its library, or the library's directory with -L"
            )
        return output

    def link(self, target: Path) -> None:
        """Write the program or shared library to `target`. The build for cube cores, if any, is in its metadata."""
        is_program = self._options.output_kind is OutputKind.PROGRAM
        common_settings = build_metadata.DeviceSettings(
            _get_common_value("--npu-soc", (settings.soc for settings in self._settings)),
            _get_common_value("--cce-auto-sync", (settings.auto_sync for settings in self._settings)),
        )
        objects, cube_objects = driver.compile_sources(self._sources)
        flags: list[str | Path] = [*_SELF_CONTAINED_FLAGS]
        if is_program:
            flags += ["-Wl,--entry=ascendsim_start", _compile_entry_point()]
        cube_library = self._link_objects(cube_objects, *flags).read_bytes() if cube_objects else b""
        if is_program:
            output = self._link_objects(objects, *flags)
        else:
            # A library shares its variables with the program, since one may capture a kernel that the other launches.
            output = self._link_objects(objects, "-Wl,-Bsymbolic-functions")
        metadata = build_metadata.BuildMetadata(
            build_version.get_build_version(self._architecture), common_settings, None, cube_library, is_program
        )
        build_metadata.write_metadata(metadata, output, target)


def link_target(options: CompilerOptions, target: Path) -> None:
    """Link the inputs of `options` into the program or shared library `target`."""
    with object_files.create_scratch_directory() as directory:
        _Linker(options, object_files.create_build_options(options), Path(directory)).link(target)


def link_cached_program(options: CompilerOptions, build_options: BuildOptions) -> Path:
    """Link a program into the cache, and return its path, which is a hash of its contents.

    It is linked on every call, because a library may have changed. An rpath for each shared library is appended to
    `options.inputs`.
    """
    libraries = [item for item in resolve_inputs(options) if isinstance(item, Path) and ".so" in item.suffixes]
    options.inputs += [f"--for-linker=-rpath={library.absolute().parent}" for library in libraries]
    with object_files.create_scratch_directory() as directory:
        program = Path(directory, "program")
        _Linker(options, build_options, Path(directory)).link(program)
        return program.replace(cache.get_directory("builds") / f"{cache.compute_digest(program.read_bytes())}.program")
