"""`ascendsim.load`: C++ kernels as Python callables that work on arrays in place."""

import ctypes
import numbers
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ascendsim.acl.constants import Status
from ascendsim.compiler.driver import BuildOptions, build_library
from ascendsim.findings import KernelError
from ascendsim.isa.dtypes import DType
from ascendsim.loader.library import CapturedKernel, Library
from ascendsim.projects.third_party import find_include_directories
from ascendsim.runtime import device, kernel_output, launch, memory
from ascendsim.runtime.kernel import LaunchResult
from ascendsim.runtime.simulator import get_simulator
from ascendsim.support.build_events import pause_timeout
from ascendsim.support.errors import ArgumentError

PathLike = str | os.PathLike[str]
# Takes a kernel's address and an array of pointers to its arguments, and returns the address of a CapturedKernel.
_CaptureFunction = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_kernels_by_path: dict[Path, Kernels] = {}
_load_lock = threading.Lock()


@dataclass(frozen=True)
class KernelParameter:
    """A parameter of a C++ kernel, which converts Python arguments to their C++ representation."""

    label: str  # its name in messages
    is_pointer: bool
    dtype: DType  # of the value or of the pointee; NONE for a struct or void
    size_bytes: int

    def pack_pointer(self, value: Any, regions: list[memory.Region]) -> bytes:
        """Map the array `value` into device memory, append its region to `regions`, and return its address."""
        if value is None:
            return bytes(self.size_bytes)
        array = memory.view_as_array(value, self.label)
        if self.dtype not in (DType.NONE, DType.UINT8) and array.dtype != self.dtype.numpy:
            raise ArgumentError(f"{self.label} must be an array of {self.dtype.cxx}, got {array.dtype}")
        region = memory.map_array(array, self.label)
        regions.append(region)
        return region.start.to_bytes(self.size_bytes, "little")

    def pack_value(self, value: Any) -> bytes:
        """Return the bytes of the struct or number `value`."""
        if self.dtype is DType.NONE:
            data = memory.view_as_array(value, self.label).tobytes()
            if len(data) != self.size_bytes:
                raise ArgumentError(f"{self.label} must be a struct of {self.size_bytes} bytes, got {len(data)}")
            return data
        if self.dtype.is_float:
            if isinstance(value, numbers.Real) or getattr(value, "dtype", None) == self.dtype.numpy:
                return bytes(np.array(value, self.dtype.numpy).reshape(()).tobytes())
        elif isinstance(value, numbers.Integral | np.bool_):
            try:
                return int(value).to_bytes(self.size_bytes, "little", signed=self.dtype.is_signed)
            except OverflowError:
                raise ArgumentError(f"{self.label} must be in the range of {self.dtype.cxx}, got {value}") from None
        raise ArgumentError(f"{self.label} must be of type {self.dtype.cxx}, got {type(value).__name__}")


@dataclass(frozen=True)
class CompiledKernel:
    """A C++ kernel, which is launched as `kernel[blocks](arguments)`."""

    name: str
    parameters: tuple[KernelParameter, ...]
    _library: Library
    _capture_arguments: Callable[[Any], int]

    def __repr__(self) -> str:
        return f"<kernel {self.name}({', '.join(parameter.label for parameter in self.parameters)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (_load_kernels(self._library.path), self.name)

    def __call__(self, *_: Any) -> None:
        raise ArgumentError(f"a launch needs a block count: {self.name}[blocks](...)")

    def __getitem__(self, block_count: int) -> Callable[..., LaunchResult]:
        return partial(self._launch_blocks, launch.check_block_count(block_count))

    def _launch_blocks(self, block_count: int, *arguments: Any) -> LaunchResult:
        if len(arguments) != len(self.parameters):
            raise ArgumentError(f"{self!r} takes {len(self.parameters)} arguments, got {len(arguments)}")
        regions: list[memory.Region] = []
        packed = [
            parameter.pack_pointer(argument, regions) if parameter.is_pointer else parameter.pack_value(argument)
            for parameter, argument in zip(self.parameters, arguments, strict=True)
        ]
        captured = CapturedKernel.from_address(self._capture_arguments((ctypes.c_char_p * len(packed))(*packed)))
        result = get_simulator().launch(
            self._library.create_kernel(captured), block_count, regions, device.get_current_device()
        )
        result.footprints.clear()  # they would keep the arrays alive
        if result.failed:
            raise KernelError(result.findings)
        return result


def _parse_registration(library: Library, words: Any) -> CompiledKernel:
    """Return the kernel that `library` describes in the argument `words` of its registration call."""
    name_address, parameter_names_address, types_address, parameter_count, capture_address, kernel_address = words[:6]
    parameter_names = kernel_output.read_c_string(parameter_names_address).split(",")
    parameter_types = (ctypes.c_int64 * 3 * parameter_count).from_address(types_address)
    parameters = tuple(
        KernelParameter(f"`{name}`" if name else f"argument {index + 1}", bool(is_pointer), DType(dtype), size)
        for index, (name, (is_pointer, dtype, size)) in enumerate(zip(parameter_names, parameter_types, strict=False))
    )
    capture_arguments = partial(_CaptureFunction(capture_address), kernel_address)
    return CompiledKernel(kernel_output.read_c_string(name_address), parameters, library, capture_arguments)


class Kernels:
    """The kernels of a library, as attributes."""

    def __init__(self, path: Path) -> None:
        self._library = Library(path)
        self._library.attach_and_load(self._handle_host_call)

    def _handle_host_call(self, name: str, site: int, words: Any) -> int:
        if name != "offer":
            return Status.ERROR_RT_FEATURE_NOT_SUPPORT  # Python is the host program, so there is no ACL session
        kernel = _parse_registration(self._library, words)
        vars(self)[kernel.name] = kernel
        return 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_kernels, (self._library.path,)

    def __getattr__(self, name: str) -> CompiledKernel:
        kernel_names = ", ".join(key for key in vars(self) if key != "_library") or "none"
        raise AttributeError(
            f"no kernel is named {name!r}; the kernels are: {kernel_names}. "
            "A template or overloaded kernel needs a plain __global__ function that calls its body."
        )


def _load_kernels(path: Path) -> Kernels:
    """Return the kernels of the library at `path`. It registers them only when it is first loaded."""
    with _load_lock:
        if path not in _kernels_by_path:
            _kernels_by_path[path] = Kernels(path)
        return _kernels_by_path[path]


def _as_sequence(paths: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def load(
    source: PathLike | Sequence[PathLike],
    include_dirs: Sequence[PathLike] = (),
    defines: Mapping[str, object] | None = None,
    third_party: PathLike | None = None,
) -> Kernels:
    """Build one or more Ascend C files for the current Device's architecture, and return their kernels.

    Builds are cached. `third_party` is a directory with checkouts of opbase, ops-tensor or catlass. It defaults to
    ASCENDSIM_THIRD_PARTY.
    """
    sources = _as_sequence(source)
    with pause_timeout():
        include_directories = [*_as_sequence(include_dirs), *find_include_directories(sources, third_party)]
        library_path = build_library(BuildOptions(sources, include_directories, defines or {}, registers_kernels=True))
    return _load_kernels(library_path)
