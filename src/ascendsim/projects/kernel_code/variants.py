"""Builds a project's kernel for one tiling key and one combination of types."""

import ctypes
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ascendsim.chips.architecture import Architecture
from ascendsim.compiler import build_errors, core_type_inference, cxx_compiler, driver
from ascendsim.headers import header_cache
from ascendsim.loader.library import CapturedKernel, Library
from ascendsim.projects import includes, third_party
from ascendsim.projects.definitions import OperatorDefinition, TypeCombination
from ascendsim.projects.host_code.tiling_structs import TilingStructs
from ascendsim.projects.kernel_code import kernel_targets
from ascendsim.projects.kernel_code.kernel_metadata import KernelMetadata, read_kernel_metadata
from ascendsim.projects.kernel_code.kernel_options import KernelOptions
from ascendsim.projects.layout import Project, to_snake_case
from ascendsim.runtime.kernel import Kernel
from ascendsim.support import cache
from ascendsim.support.build_events import pause_timeout
from ascendsim.support.errors import InputError

_CaptureFunction = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
_POINTER_SIZED_INTEGER = r"\s*(?:std::)?(?:u?int64_t|u?intptr_t|size_t)\s*"
_ADDRESS_CAST = re.compile(
    rf"reinterpret_cast\s*<{_POINTER_SIZED_INTEGER}>"
    rf"|\({_POINTER_SIZED_INTEGER}\)[\s(]*[\w.>\[\]-]*(?:GetPhyAddr|_?[gG][mM]\b)"
)
_HCCL_USE = re.compile(r"\bHccl\s*<|\bGetHcclContext\b")
_WRAPPER_TEMPLATE = """
__ascendsim_global__ {qualifier} void ascendsim_entry(uint8_t** addresses)
{{
    AscendC::SetSysWorkspaceForce(addresses[{workspace_index}]);
    {entry}({arguments});
}}
extern "C" void* ascendsim_capture(uint8_t** addresses) {{ return ascendsim_entry(addresses), &ascendsim::captured; }}
"""


@dataclass(frozen=True)
class KernelVariant:
    """A kernel that is built for one tiling key and one combination of types."""

    name: str  # of the entry, with its template arguments
    source: Path
    auto_sync: bool
    reads_addresses: bool  # it casts addresses to integers, so their alignment can affect the result
    _library: Library

    def capture_kernel(self, arguments: ctypes.Array[ctypes.c_uint64]) -> Kernel:
        """Bind `arguments`, which the caller keeps alive. The result is valid until this thread's next capture."""
        capture = _CaptureFunction(("ascendsim_capture", self._library.handle))
        return replace(self._library.create_kernel(CapturedKernel.from_address(capture(arguments))), name=self.name)


def make_type_macros(definition: OperatorDefinition, combination: TypeCombination) -> dict[str, str]:
    """Return the macros DTYPE_X, ORIG_DTYPE_X and FORMAT_X for each input and output `x`."""
    macros = {}
    parameters = (*definition.inputs, *definition.outputs)
    for parameter, tensor_type in zip(parameters, (*combination.inputs, *combination.outputs), strict=True):
        name = parameter.name.upper()
        macros[f"DTYPE_{name}"] = tensor_type.kernel_dtype.cxx
        macros[f"ORIG_DTYPE_{name}"] = f"DT_{tensor_type.kernel_dtype.name}"
        macros[f"FORMAT_{name}"] = f"FORMAT_{tensor_type.format}"
    return macros


def save_generated_source(text: str, suffix: str = ".cpp") -> Path:
    """Write `text` to the cache. The file is among the simulator's headers, so that findings omit its lines."""
    path = cache.get_directory("headers", "projects") / f"{cache.compute_digest(text)}{suffix}"
    if not path.exists():
        with cache.publish_atomically(path) as temporary_path:
            temporary_path.write_bytes(os.fsencode(text))
    return path


def _render_wrapper(definition: OperatorDefinition, metadata: KernelMetadata) -> str:
    """Render a kernel that takes an array of addresses, and calls the project's entry with them."""
    workspace_index = len(definition.inputs) + len(definition.outputs)
    if any(output.shape_from_kernel for output in definition.outputs):
        workspace_index += 1  # the buffer for the computed shapes precedes it
    expected_count = workspace_index + 2
    if len(metadata.parameters) != expected_count:
        raise InputError(
            f"{metadata.entry} has {len(metadata.parameters)} parameters, and the definition of {definition.name} "
            f"requires {expected_count}: its inputs, its outputs, the workspace and the tiling data"
        )
    arguments = [f"addresses[{index}]" for index in range(expected_count)]
    # As in CANN's build, the kernel receives the part of the workspace that follows the system workspace.
    arguments[workspace_index] += " + AscendC::RESERVED_WORKSPACE"
    return _WRAPPER_TEMPLATE.format(
        qualifier=f"__ascendsim_kind__({metadata.kernel_type})" if metadata.kernel_type else "",
        workspace_index=workspace_index,
        entry=metadata.instantiated_entry,
        arguments=", ".join(arguments),
    )


def _build_library(build_options: driver.BuildOptions) -> Library:
    """Build and load a kernel library. A compile error in code for another chip names that chip first."""
    try:
        with pause_timeout():
            library = Library(driver.build_library(build_options))
    except build_errors.BuildError as error:
        if explanation := kernel_targets.explain_compile_errors(str(error)):
            raise build_errors.BuildError(f"{explanation}\n{error}") from None
        raise
    library.load()
    return library


def render_prelude(options: KernelOptions) -> str:
    """Return the includes that precede the kernel. Those of -include may use keywords that the first one defines."""
    return "".join(f'#include "{name}"\n' for name in ("ascendsim/project_kernel.h", *options.forced_includes))


def make_kernel_build_options(
    project: Project,
    options: KernelOptions,
    definition: OperatorDefinition,
    combination: TypeCombination,
    key: int,
    architecture: Architecture,
) -> driver.BuildOptions:
    """Return the kernel's source, include directories and macros, for `combination` and the tiling key `key`."""
    source_names = (options.source, definition.kernel_file, to_snake_case(definition.name), project.directory.name)
    defines: dict[str, object] = {"ASCENDSIM_PROJECT_KERNEL": None, "TILING_KEY_VAR": f"{key}UL"}
    defines |= {**make_type_macros(definition, combination), **options.defines, **dict(project.defines)}
    directories = [
        *options.include_dirs,
        *project.list_include_directories("op_kernel"),
        *third_party.get_kernel_include_directories(project.third_party_checkouts),
    ]
    return driver.BuildOptions(
        [project.find_kernel_source(*source_names)], directories, defines, architecture=architecture
    )


def _preprocess_kernel(
    project: Project, build_options: driver.BuildOptions, code: str
) -> tuple[driver.BuildOptions, str]:
    """Preprocess `code` so that the kernel's declarations expand to markers.

    Return `build_options` with the include directories that this required, and the project's part of the output.
    """

    def preprocess_with(extra_directories: Sequence[Path]) -> tuple[driver.BuildOptions, bytes]:
        extended = replace(build_options, include_dirs=[*build_options.include_dirs, *extra_directories])
        macros = (*driver.get_device_macros(driver.VECTOR_CORE, extended.architecture), "ASCENDSIM_METADATA_PASS")
        return extended, driver.preprocess_source(
            extended, save_generated_source(code), macros, cxx_compiler.find_compiler()
        )

    with pause_timeout():
        resolved_options, output = includes.resolve_missing_headers(project, preprocess_with)
    return resolved_options, core_type_inference.extract_user_text(
        os.fsdecode(output), header_cache.get_include_directory()
    )[0]


def build_variant(
    project: Project,
    options: KernelOptions,
    definition: OperatorDefinition,
    tiling_structs: TilingStructs,
    combination: TypeCombination,
    key: int,
    architecture: Architecture,
) -> KernelVariant:
    """Build and load the kernel for `combination` and the tiling key `key`."""
    build_options = make_kernel_build_options(project, options, definition, combination, key, architecture)
    source = Path(build_options.sources[0])
    prelude = render_prelude(options)
    source_include = f'#include "{source}"\n'
    build_options, text = _preprocess_kernel(project, build_options, prelude + source_include)
    if _HCCL_USE.search(text):
        raise InputError(f"the kernel of {definition.name} communicates between chips (HCCL), which is not simulated")
    entry_names = (definition.kernel_entry, to_snake_case(definition.name), project.directory.name)
    metadata = read_kernel_metadata(text, key, source, *entry_names)
    if metadata.struct:
        prelude += f"#define ASCENDSIM_TILING_STRUCT {metadata.struct}\n"
    else:
        prelude += tiling_structs.render_header(definition.name, key)
    if metadata.deterministic:
        prelude += "#define DETERMINISTIC_MODE 1\n"
    wrapper_source = save_generated_source(prelude + source_include + _render_wrapper(definition, metadata))
    library = _build_library(replace(build_options, sources=[wrapper_source]))
    reads_addresses = bool(_ADDRESS_CAST.search(text))
    return KernelVariant(metadata.instantiated_entry, source, options.auto_sync, reads_addresses, library)
