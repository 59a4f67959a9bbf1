"""A built library in this process: its calls to the host, its kernels, and its source lines."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ascendsim.engine import dispatch
from ascendsim.jit import loader
from ascendsim.loader import build_metadata, elf
from ascendsim.loader.symbolizer import Symbolizer
from ascendsim.runtime.kernel import CoreRatio, Frame, Kernel
from ascendsim.runtime.kernel_output import LIBC
from ascendsim.support.errors import InputError
from ascendsim.support.struct_layout import c_callback
lazy from ascendsim.asc.adv import cxx_calls

# Takes the name, the site and the argument words of a call from C++ to the host, and returns its result.
type HostCallHandler = Callable[[str, int, Any], int]

MAX_PARAMETER_COUNT = 128
_ADDRESS_MASK = 0xFFFFFFFF  # a site keeps only the low 32 bits of a return address

LIBC.dlopen.restype = ctypes.c_void_p
_process_handler: HostCallHandler | None = None
_thread_handler: ContextVar[HostCallHandler | None] = ContextVar("host_call_handler", default=None)


@c_callback(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))
def _handle_host_call(name: bytes, site: int, words: Any) -> int:
    handler = _thread_handler.get() or _process_handler
    return handler(name.decode(), site, words) if handler else 0


@contextmanager
def use_host_call_handler(handler: HostCallHandler) -> Iterator[None]:
    """Send the host calls of this thread to `handler` inside the `with` block."""
    token = _thread_handler.set(handler)
    try:
        yield
    finally:
        _thread_handler.reset(token)


class CapturedKernel(ctypes.Structure):
    """A kernel's body and arguments, before its launch. It mirrors `CapturedKernel` in launch.h."""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("identity", ctypes.c_char_p),  # equal in the libraries of both core types
        ("parameters", ctypes.c_char_p),  # the names, separated by commas
        ("cubes", ctypes.c_int64),
        ("vectors", ctypes.c_int64),
        ("body", ctypes.c_int64),
        ("execute", ctypes.c_int64),
        ("closure", ctypes.c_int64),
        ("block_local", ctypes.c_int64),
        ("block_local_end", ctypes.c_int64),
        ("pointers", ctypes.c_int64 * MAX_PARAMETER_COUNT),
    ]


class _KernelListEntry(ctypes.Structure):
    """A node of a library's list of kernel bodies. It mirrors `CubeKernelEntry` in launch.h."""

    _fields_ = [
        ("identity", ctypes.c_char_p),
        ("body", ctypes.c_int64),
        ("block_local", ctypes.c_int64),
        ("block_local_end", ctypes.c_int64),
        ("next", ctypes.c_int64),
    ]


class _LinkMap(ctypes.Structure):
    """The first members of the dynamic loader's `link_map`."""

    _fields_ = [
        ("base", ctypes.c_int64),
        ("path", ctypes.c_char_p),
        ("dynamic", ctypes.c_int64),
        ("next", ctypes.c_int64),
    ]


def _get_block_local_range(kernel: CapturedKernel | _KernelListEntry) -> tuple[int, int]:
    """Return the address and size of the `__BLOCK_LOCAL__` variables of the library that contains `kernel`."""
    return kernel.block_local, kernel.block_local_end - kernel.block_local


def _split_site(site: int) -> tuple[int, int]:
    """Return the low 32 bits of the two return addresses in `site`, innermost first."""
    return site & _ADDRESS_MASK, site >> 32 & _ADDRESS_MASK


class Library:
    """A shared library from the compiler or the toolchain's linker.

    Its modules are itself and the shared libraries from that linker that were loaded after it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._symbolizer = Symbolizer(path)
        self._cube_library: Library | None = None
        self._dependencies: dict[bytes, Library | None] = {}  # by path; None for a library from another linker

    def attach_and_load(self, handler: HostCallHandler) -> None:
        """Send the later host calls of every library to `handler`, and load this one."""
        global _process_handler
        _process_handler = handler
        self.load()

    def load(self) -> None:
        """Load the library, which runs its static constructors."""
        os.environ["ASCENDSIM_HOST"] = str(ctypes.cast(_handle_host_call, ctypes.c_void_p).value)
        try:
            self.handle = ctypes.CDLL(str(self.path))
        except OSError as error:
            raise InputError(f"cannot load {self.path}: {error}") from None

    @functools.cached_property
    def _link_map(self) -> _LinkMap:
        return _LinkMap.from_address(LIBC.dlopen(os.fsencode(self.path), os.RTLD_NOLOAD | os.RTLD_NOW))

    @property
    def base(self) -> int:
        """The address at which the library is loaded."""
        return int(self._link_map.base)

    @functools.cached_property
    def _file_size(self) -> int:
        return self.path.stat().st_size

    @functools.cached_property
    def _read_only_range(self) -> tuple[int, int]:
        """The address and size of the read-only segments. Their `const __gm__` arrays are global memory."""
        return self.base, elf.get_read_only_size(self.base)

    @functools.cached_property
    def _has_metadata(self) -> bool:
        return build_metadata.read_metadata(self.path) is not None

    @functools.cached_property
    def _cube_library_path(self) -> Path:
        return build_metadata.find_cube_library(self.path)

    def _list_modules(self) -> list[Library]:
        entry = self._link_map
        while self._has_metadata and entry.next:
            entry = _LinkMap.from_address(entry.next)
            if entry.path not in self._dependencies:
                dependency = Library(Path(os.fsdecode(entry.path)))
                self._dependencies[entry.path] = dependency if dependency._has_metadata else None
        return [self, *filter(None, self._dependencies.values())]

    def _contains_address(self, address: int) -> bool:
        return 0 <= address - self.base < self._file_size

    def find_module(self, address: int) -> Library | None:
        """Return the module that contains `address`, or None."""
        if self._contains_address(address):
            return self
        return next((module for module in self._list_modules() if module._contains_address(address)), None)

    def _find_cube_kernel(self, captured: CapturedKernel) -> CapturedKernel | _KernelListEntry:
        """Return the variant of `captured` that was compiled for cube cores."""
        if not self._cube_library_path.exists():  # this library itself was built for cube cores
            return captured
        if self._cube_library is None:
            self._cube_library = Library(self._cube_library_path)
            self._cube_library.handle = ctypes.CDLL(str(self._cube_library_path))
        address = ctypes.c_int64.in_dll(self._cube_library.handle, "ascendsim_listed").value
        while address:
            entry = _KernelListEntry.from_address(address)
            if entry.identity == captured.identity:
                return entry
            address = entry.next
        raise InputError(f"{captured.name.decode()} needs cube cores, but is not defined when compiled for them")

    def _list_constant_ranges(self, captured: CapturedKernel) -> tuple[tuple[int, int], ...]:
        """Return the address and size of each range of this module that `captured` may read as global memory."""
        start, size = self._read_only_range
        pointers = captured.pointers[: captured.parameters.count(b",") + 1]
        if any(0 <= pointer - start < size for pointer in pointers):
            return ()  # an argument points to a constant of the host, which a device cannot access
        return tuple(library._read_only_range for library in (self, self._cube_library) if library)

    def create_kernel(self, captured: CapturedKernel) -> Kernel:
        """Connect `captured` to the engine, and return it in the form that the runtime launches."""
        captured.execute = loader.get_code_address(dispatch.execute_instruction)
        module = self.find_module(captured.body) or self
        cube_kernel = module._find_cube_kernel(captured) if captured.cubes else _KernelListEntry()
        return Kernel(
            captured.name.decode(),
            self.locate_sites,
            captured.body,
            ctypes.addressof(captured),
            _get_block_local_range(captured),
            get_high_level_handler=lambda: cxx_calls.handle_high_level_call,
            core_ratio=CoreRatio(captured.cubes, captured.vectors),
            cube_body=cube_kernel.body,
            cube_block_local=_get_block_local_range(cube_kernel),
            constants=module._list_constant_ranges(captured),
        )

    def symbolize_addresses(self, return_addresses: Sequence[int]) -> list[list[Frame]]:
        """Return the user's frames, innermost first, for each of `return_addresses`. Only their low 32 bits count."""
        frames_by_module = (module._symbolize_in_module(return_addresses) for module in self._list_modules())
        return [max(candidates, key=len) for candidates in zip(*frames_by_module, strict=True)]

    def _symbolize_in_module(self, return_addresses: Sequence[int]) -> list[list[Frame]]:
        """Symbolize `return_addresses` in this module, or else in its cube library."""
        # The byte before a return address is in the call instruction.
        offsets = [(address - self.base - 1) & _ADDRESS_MASK for address in return_addresses]
        frames_by_offset = self._symbolizer.symbolize_offsets([item for item in offsets if item < self._file_size])
        frame_lists = [frames_by_offset.get(offset, []) for offset in offsets]
        if not self._cube_library:
            return frame_lists
        cube_frame_lists = self._cube_library.symbolize_addresses(return_addresses)
        return [frames or cube_frames for frames, cube_frames in zip(frame_lists, cube_frame_lists, strict=True)]

    def locate_sites(self, sites: Iterable[int]) -> dict[int, list[Frame]]:
        """Return the user's frames, innermost first, for each of `sites`."""
        site_list = list(sites)
        frames = self.symbolize_addresses([address for site in site_list for address in _split_site(site)])
        return {site: frames[2 * index] + frames[2 * index + 1] for index, site in enumerate(site_list)}
