"""Builds Ascend C sources into a shared library in the cache.

The preprocessor runs on every build, and its output is the cache key. A change to any header, macro or include path is
therefore detected, and the dialect is rewritten after macro expansion.

Kernels test their core type in the preprocessor, so sources that need both types are built twice. The library for
vector cores is then the program, and the cube library supplies only the kernel bodies for cube cores.
"""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Final, Literal

from ascendsim.chips.architecture import Architecture
from ascendsim.compiler.build_errors import BuildError, merge_build_errors
from ascendsim.compiler.cxx_compiler import Compiler, find_compiler, find_fallback_compiler
from ascendsim.headers.header_cache import get_include_directory
from ascendsim.loader.build_version import get_build_version, get_current_architecture
from ascendsim.support import build_events, cache
from ascendsim.support.errors import InputError

# The preprocessor starts before these are imported, and a cached build needs no rewriter.
lazy from ascendsim.compiler import core_type_inference, rewriter
lazy from ascendsim.loader.build_metadata import get_cube_library_path

if TYPE_CHECKING:  # a lazy import would be resolved by @dataclass, which evaluates annotations
    from ascendsim.runtime.kernel import CoreRatio

type TargetCore = Literal["vector", "cube"]

VECTOR_CORE: Final = "vector"
CUBE_CORE: Final = "cube"
SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce", ".c", ".h", ".hpp")
CPU_DEBUG_HEADER = "tikicpulib.h"
CPU_DEBUG_MACROS = {"ASCENDC_CPU_DEBUG": 1, "__CCE_KT_TEST__": 1}
# g++ names the working directory in a line marker, which would make the cache key depend on it.
_WORKING_DIRECTORY_MARKER = re.compile(rb'(?m)^# 1 ".*//"$')


def _format_macro(name: str, value: object) -> str:
    if value is None:
        return name
    return f"{name}={int(value) if isinstance(value, bool) else value}"


@dataclass(frozen=True)
class BuildOptions:
    """The sources of one library and their settings. `architecture` defaults to that of the current Device."""

    sources: Sequence[str | os.PathLike[str]]
    include_dirs: Sequence[str | os.PathLike[str]] = ()
    defines: Mapping[str, object] = field(default_factory=dict)
    registers_kernels: bool = False  # whether the library reports its kernels when it is loaded, for `ascendsim.load`
    flags: Sequence[str] = ()  # for the preprocessor and the compiler, after the default flags
    preprocessor_flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()  # after the object files
    source_groups: Sequence[BuildOptions] = ()  # more sources of the same library, with their own settings
    architecture: Architecture = field(default_factory=get_current_architecture)

    @property
    def macros(self) -> list[str]:
        """The defines, as they are written after -D."""
        return [_format_macro(name, value) for name, value in self.defines.items()]

    def with_cpu_debug(self) -> BuildOptions:
        """Return these options with the settings that CANN gives to every source of a tikicpulib.h program."""
        preprocessor_flags = ["-include", CPU_DEBUG_HEADER, *self.preprocessor_flags]
        return replace(self, defines={**CPU_DEBUG_MACROS, **self.defines}, preprocessor_flags=preprocessor_flags)


def get_device_macros(target_core: TargetCore, architecture: Architecture | None = None) -> list[str]:
    """Return the predefined macros of code for `target_core`. `architecture` defaults to the current Device's."""
    architecture = architecture or get_current_architecture()
    core_type = architecture.cube_core if target_core == CUBE_CORE else architecture.vector_core
    return [*architecture.compiler.device_macros, "ASCENDSIM", "ASCENDSIM_REWRITES", *core_type.macros]


def preprocess_source(options: BuildOptions, source: Path, macros: Sequence[str], compiler: Compiler) -> bytes:
    """Return the preprocessed text of `source`. `macros` are defined in addition to those of `options`."""
    directories = (*options.include_dirs, get_include_directory(options.architecture))
    arguments = [f"-D{macro}" for macro in (*macros, *options.macros)]
    arguments += [f"-I{Path(directory).absolute()}" for directory in directories]
    if options.registers_kernels:
        arguments += ["-include", "ascendsim/kernel_registration.h"]
    if source.suffix.lower() == ".asc":
        arguments += ["-include", "ascendsim/kernel_printf.h"]
    text = compiler.run("-E", *options.flags, *options.preprocessor_flags, *arguments, "-x", "c++", source)
    build_events.notify_preprocessed(text)
    return _WORKING_DIRECTORY_MARKER.sub(b"", text, count=1)


@dataclass
class ScannedSource:
    """A translation unit, with the cores that its kernels need."""

    options: BuildOptions
    path: Path
    preprocessed_texts: dict[TargetCore, bytes] = field(default_factory=dict)
    kernel_cores: dict[str, CoreRatio] = field(
        default_factory=dict
    )  # may be empty if all kernels use only vector cores
    has_kernels: bool = False

    def preprocess_with(self, compiler: Compiler, target_core: TargetCore) -> bytes:
        macros = get_device_macros(target_core, self.options.architecture)
        return preprocess_source(self.options, self.path, macros, compiler)

    def get_preprocessed_text(self, target_core: TargetCore) -> bytes:
        """Return the output of the default compiler's preprocessor, which runs once for each `target_core`."""
        if target_core not in self.preprocessed_texts:
            self.preprocessed_texts[target_core] = self.preprocess_with(find_compiler(), target_core)
        return self.preprocessed_texts[target_core]


def _extract_user_text(source: ScannedSource, target_core: TargetCore) -> tuple[str, list[str]]:
    preprocessed = os.fsdecode(source.get_preprocessed_text(target_core))
    return core_type_inference.extract_user_text(preprocessed, get_include_directory(source.options.architecture))


def scan_source(options: BuildOptions, path: Path) -> ScannedSource:
    """Preprocess the file at `path`, and infer the cores of its kernels."""
    source = ScannedSource(options, path)
    text, files = _extract_user_text(source, VECTOR_CORE)
    source.has_kernels = core_type_inference.KERNEL_MARKER in text
    if not source.has_kernels:
        return source
    if core_type_inference.depends_on_core_type(files, options.architecture):
        cube_text, _ = _extract_user_text(source, CUBE_CORE)
        source.kernel_cores = core_type_inference.infer_kernel_cores(text, cube_text)
    elif core_type_inference.may_use_cube(text):
        source.kernel_cores = core_type_inference.infer_kernel_cores(text)
    return source


def _check_paths(options: BuildOptions) -> None:
    for source in options.sources:
        path = Path(source)
        if path.is_dir():
            raise InputError(f"{source} is a directory, not a source file")
        if not path.is_file():
            raise InputError(f"{source}: no such file")
        if path.suffix.lower() not in SOURCE_SUFFIXES:
            suffixes = ", ".join(SOURCE_SUFFIXES)
            raise InputError(f"{source} is not an Ascend C or C++ source; its suffix must be one of {suffixes}")
    for directory in options.include_dirs:
        if not os.path.isdir(directory):
            raise InputError(f"{directory}: no such include directory")


def _needs_cpu_debug(options: BuildOptions, sources: Sequence[ScannedSource]) -> bool:
    """Return whether one of `sources` includes tikicpulib.h, and `options` do not yet force that on the others."""
    if CPU_DEBUG_HEADER in options.preprocessor_flags:
        return False
    header_path = os.fsencode(get_include_directory(options.architecture) / CPU_DEBUG_HEADER)
    return any(header_path in source.get_preprocessed_text(VECTOR_CORE) for source in sources)


def scan_sources(options: BuildOptions) -> list[ScannedSource]:
    """Scan the sources of `options` and of its source groups, in parallel."""
    _check_paths(options)
    paths = [Path(source).absolute() for source in options.sources]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(functools.partial(scan_source, options), paths)
        group_results = pool.map(scan_sources, options.source_groups)
        sources = list(results)
        if _needs_cpu_debug(options, sources):
            sources = list(pool.map(functools.partial(scan_source, options.with_cpu_debug()), paths))
        return [*sources, *(source for group in group_results for source in group)]


def _compile_with_fallback(
    source: ScannedSource, target_core: TargetCore, registers_kernels: bool, object_path: Path
) -> None:
    """Rewrite and compile `source` with the default compiler, and with clang++ if that fails."""

    def compile_text(compiler: Compiler, text: bytes) -> None:
        rewritten = rewriter.rewrite_source(os.fsdecode(text), registers_kernels, source.kernel_cores)
        compiler.compile_preprocessed(os.fsencode(rewritten), source.options.flags, object_path)

    try:
        compile_text(find_compiler(), source.get_preprocessed_text(target_core))
    except BuildError as gcc_error:
        clang = find_fallback_compiler()
        if clang is None:
            raise
        try:
            compile_text(clang, source.preprocess_with(clang, target_core))
        except BuildError as clang_error:
            raise merge_build_errors(gcc_error, clang_error) from None


def compile_source(source: ScannedSource, target_core: TargetCore, registers_kernels: bool) -> Path:
    """Return the cached object file of `source` for `target_core`, which is compiled if it is missing."""
    compiler = find_compiler()
    key = cache.compute_digest(
        source.get_preprocessed_text(target_core),
        get_build_version(source.options.architecture),
        compiler.version,
        *compiler.command,
        *source.options.flags,
        str(registers_kernels),
        str(source.kernel_cores),
    )
    object_path = cache.get_directory("builds") / f"{key}.o"
    if not object_path.exists():
        with (
            build_events.track_compilation(f"building {source.path.name}"),
            cache.publish_atomically(object_path) as temporary_path,
        ):
            _compile_with_fallback(source, target_core, registers_kernels, temporary_path)
    return object_path


def compile_sources(sources: Sequence[ScannedSource], registers_kernels: bool = False) -> tuple[list[Path], list[Path]]:
    """Return the object files of a library, and those of its cube library if it needs both core types."""
    kernel_cores = [cores for source in sources for cores in source.kernel_cores.values()]
    needs_cube = any(cores.cube_count for cores in kernel_cores)
    has_vector_only_source = any(source.has_kernels and not source.kernel_cores for source in sources)
    needs_vector = has_vector_only_source or any(cores.vector_count for cores in kernel_cores)
    main_core: TargetCore = CUBE_CORE if needs_cube and not needs_vector else VECTOR_CORE
    cube_sources = sources if needs_cube and needs_vector else ()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        main_jobs = [pool.submit(compile_source, source, main_core, registers_kernels) for source in sources]
        cube_jobs = [pool.submit(compile_source, source, CUBE_CORE, False) for source in cube_sources]
        return [job.result() for job in main_jobs], [job.result() for job in cube_jobs]


def compile_host_blocks() -> Path:
    """Return the cached object file of host_blocks.cpp, which is linked into every library."""
    compiler = find_compiler()
    key = cache.compute_digest("host_blocks", get_build_version(), compiler.version, *compiler.command)
    object_path = cache.get_directory("builds") / f"{key}.o"
    if not object_path.exists():
        with cache.publish_atomically(object_path) as temporary_path:
            compiler.run("-c", Path(__file__).with_name("host_blocks.cpp"), "-o", temporary_path)
    return object_path


def _link_library(objects: Sequence[Path], library: Path, link_flags: Sequence[str]) -> None:
    if library.exists():
        return
    with cache.publish_atomically(library) as temporary_path:
        inputs: list[str | Path] = [*objects, compile_host_blocks(), *link_flags]
        find_compiler().link("-shared", "-Wl,-Bsymbolic", "-Wl,--no-undefined", *inputs, "-o", temporary_path, "-ldl")


@build_events.pause_timeout()
def build_library(options: BuildOptions) -> Path:
    """Return the cached shared library for `options`, and build the parts of it that are missing."""
    objects, cube_objects = compile_sources(scan_sources(options), options.registers_kernels)
    key = cache.compute_digest(*(path.stem for path in objects + cube_objects), *options.link_flags)
    library = cache.get_directory("builds") / f"{key}.so"
    if cube_objects:
        _link_library(cube_objects, get_cube_library_path(library), options.link_flags)
    _link_library(objects, library, options.link_flags)
    return library
