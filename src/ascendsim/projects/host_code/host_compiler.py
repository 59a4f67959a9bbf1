"""Compiles a project's host code, without optimization, since it runs for microseconds and compiles for seconds."""

import functools
import os
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascendsim.compiler import build_errors, cxx_compiler, driver
from ascendsim.headers import header_cache
from ascendsim.projects import includes
from ascendsim.projects.layout import Project
from ascendsim.support import build_events, cache
from ascendsim.support.errors import InputError

FLAGS = ("-O0", "-fno-builtin-printf", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")
# The repositories' top-level builds define all but the first.
MACROS = {
    "ASCENDSIM_PROJECT_HOST": None,
    "OPS_UTILS_LOG_SUB_MOD_NAME": '"OP"',
    "OPS_UTILS_LOG_PACKAGE_TYPE": '""',
    "LOG_CPP": None,
    "NN_ENABLE_DLOPEN_LEGACY": None,
}
# Host code relies on the toolkit's headers to include these.
_STANDARD_HEADERS = """algorithm array atomic cfloat cinttypes climits cmath cstdarg cstdint cstdio cstdlib cstring
    functional iostream limits list map memory mutex numeric queue set sstream stdexcept string tuple
    unordered_map unordered_set utility vector"""
PRELUDE = "".join(f"#include <{name}>\n" for name in _STANDARD_HEADERS.split())
_OMITTED_HEADER = "ascendsim/omitted_header.h"
_LINE_MARKER = re.compile(rb'(?m)^# \d+ "([^"\n]*)"( [12])?')
_HEADER_START_MARKER = re.compile(rb'(?m)^# 1 "([^"\n]+\.h(?:pp)?)" 1$')


@functools.cache
def _precompile_prelude(compiler: cxx_compiler.Compiler, build_directory: Path) -> Path:
    """Precompile the standard headers, which would otherwise take most of each source's build time."""
    header = (
        build_directory
        / f"{cache.compute_digest(PRELUDE, compiler.version, *compiler.command, *compiler.flags, *FLAGS)}.h"
    )
    if not header.exists():
        with cache.publish_atomically(header) as temporary_path:
            temporary_path.write_text(PRELUDE)
    precompiled = header.with_suffix(".h.gch")
    if "clang" not in compiler.version and not precompiled.exists():
        with cache.publish_atomically(precompiled) as temporary_path:
            compiler.run(*FLAGS, "-x", "c++-header", header, "-o", temporary_path)
    return header


def _preprocess_source(
    project: Project, prelude: Path, source: Path, paths_by_name: dict[str, Path], *flags: str
) -> bytes:
    def preprocess_with(extra_directories: list[Path]) -> bytes:
        build_options = driver.BuildOptions(
            [source],
            [*project.list_include_directories("op_host"), *extra_directories],
            {**MACROS, **dict(project.defines)},
            flags=FLAGS,
            preprocessor_flags=["-fpch-preprocess", "-include", str(prelude), *flags],
        )
        return driver.preprocess_source(build_options, source, ["ASCENDSIM"], cxx_compiler.find_compiler())

    return includes.resolve_missing_headers(project, preprocess_with, paths_by_name)


def _remove_files(text: bytes, paths: Collection[bytes]) -> bytes:
    """Blank the lines of the preprocessed `text` that come from the files `paths`, and keep its line markers."""
    lines = []
    is_removed = False
    for line in text.splitlines():
        if marker := _LINE_MARKER.match(line):
            is_removed = marker[1] in paths
        lines.append(b"" if is_removed and not marker else line)
    return b"\n".join([*lines, b""])


def _preprocess_without_atvoss(project: Project, prelude: Path, source: Path, *flags: str) -> bytes:
    """Preprocess `source` without the ATVOSS headers that are missing, and without the kernel headers that use them.

    Tiling that serves several chips includes the compute graph of the Ascend 950 kernel, which only that chip's
    sources use. If this source does use it, the text does not compile.
    """
    paths_by_name: dict[str, Path] = {}
    graph_headers: set[bytes] = set()
    while True:
        try:
            text = _preprocess_source(project, prelude, source, paths_by_name, *flags)
        except includes.MissingHeaderError as error:
            if "atvoss/" not in error.header or error.header in paths_by_name:
                raise
            paths_by_name[error.header] = header_cache.get_include_directory() / _OMITTED_HEADER
        else:
            break
    includers = [b""]
    for marker in _LINE_MARKER.finditer(text):
        if marker[2] == b" 1":
            includers.append(marker[1])
            if marker[1].endswith(_OMITTED_HEADER.encode()):
                graph_headers.update(path for path in includers if b"/op_kernel/" in path)
        elif marker[2] == b" 2" and len(includers) > 1:
            includers.pop()
    return _remove_files(text, graph_headers)


def compile_preprocessed(source: Path, text: bytes) -> Path:
    """Compile `text`, the preprocessed form of `source`, or take its object from the cache."""
    compiler = cxx_compiler.find_compiler()
    # The header directory's name changes with any part of the front end, and `text` already has the contents in use.
    key_text = text.replace(os.fsencode(header_cache.get_include_directory()), b"")
    target = (
        cache.get_directory("builds")
        / f"{cache.compute_digest(key_text, compiler.version, *compiler.command, *compiler.flags, *FLAGS)}.o"
    )
    if not target.exists():
        with (
            build_events.track_compilation(f"building {source.name}"),
            cache.publish_atomically(target) as temporary_path,
        ):
            compiler.run("-c", *FLAGS, "-x", "c++-cpp-output", "-", "-o", temporary_path, stdin=text)
    return target


def list_included_headers(texts: list[bytes]) -> set[Path]:
    """Return the headers that the preprocessed `texts` include."""
    return {Path(os.path.normpath(os.fsdecode(name))) for text in texts for name in _HEADER_START_MARKER.findall(text)}


def _compile_source(project: Project, prelude: Path, source: Path, *flags: str) -> tuple[bytes, Path]:
    """Return the preprocessed text of `source` and its object."""
    try:
        text = _preprocess_source(project, prelude, source, {}, *flags)
    except includes.MissingHeaderError as missing:
        text = _preprocess_without_atvoss(project, prelude, source, *flags)
        try:
            return text, compile_preprocessed(source, text)
        except build_errors.BuildError as error:
            raise build_errors.BuildError(f"{missing}\nWithout that header, {error}") from None
    return text, compile_preprocessed(source, text)


def _compile_with_fallback(project: Project, prelude: Path, source: Path) -> tuple[bytes, Path] | InputError:
    """Compile `source`, and on failure retry with host_fallback.h. If both fail, return the first error."""
    errors = []
    for flags in ((), ("-include", "ascendsim/host_fallback.h")):
        try:
            return _compile_source(project, prelude, source, *flags)
        except InputError as error:
            errors.append(error)
    return errors[0]


def compile_host_sources(project: Project, sources: Sequence[Path]) -> list[tuple[bytes, Path] | InputError]:
    """Compile `sources` in parallel. Return the preprocessed text and object of each, or its error."""
    prelude = _precompile_prelude(cxx_compiler.find_compiler(), cache.get_directory("builds"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(functools.partial(_compile_with_fallback, project, prelude), sources))
