"""The gdb script: prints tensors, hides the simulator's frames, and starts the program.

It runs in gdb's embedded Python, which can be as old as 3.11 and cannot import ascendsim. `gdb_launcher` passes the
layouts of the engine's structs in the environment.
"""

from __future__ import annotations

import functools
import json
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gdb
import gdb.xmethod
from gdb.FrameDecorator import FrameDecorator

SETTINGS = json.loads(os.environ["ASCENDSIM_DEBUG"])
SIZES = SETTINGS["sizes"]  # by struct name
OFFSETS = SETTINGS["offsets"]  # by "Struct.member"
WORD_BYTES = 8
MAX_FRAME_COUNT = 500


def iterate_frames() -> Iterator[Any]:
    """Yield the frames of the selected thread, innermost first."""
    frame = gdb.newest_frame()
    for _ in range(MAX_FRAME_COUNT):
        if frame is None:
            return
        yield frame
        frame = frame.older()


@functools.cache
def uses_simulator(object_file: str) -> bool:
    """Return whether the executable or library at `object_file` was built for the simulator."""
    return os.path.isfile(object_file) and b"ascendsim" in Path(object_file).read_bytes()


def is_user_location(location: Any) -> bool:
    """Return whether `location`, a `gdb.Symtab_and_line`, is in the user's source."""
    symtab = location.symtab
    if symtab is None or os.path.normpath(symtab.fullname()).startswith(tuple(SETTINGS["hidden"])):
        return False
    return uses_simulator(symtab.objfile.filename)


def is_user_frame(frame: Any) -> bool:
    """Return whether `frame` is executing the user's source."""
    return is_user_location(frame.find_sal())


def find_user_frame() -> Any:
    """Return the innermost frame in the user's source, or None."""
    return next(filter(is_user_frame, iterate_frames()), None)


def read_member(struct_address: int, member: str, index: int = 0) -> int:
    """Read the word `member` ("Struct.member") of an engine struct, or element `index` if it is an array."""
    data = gdb.selected_inferior().read_memory(struct_address + OFFSETS[member] + index * WORD_BYTES, WORD_BYTES)
    return int(struct.unpack("q", data)[0])


def read_block_variable(name: str) -> Any:
    """Return the variable "core" or "kernel" of the block that the selected thread is running."""
    for frame in iterate_frames():
        if "ascendsim::run_block<" in (frame.name() or ""):
            return frame.read_var(name)
    raise gdb.GdbError("this thread is not in a kernel")


def get_core_address() -> int:
    """Return the address of the engine's struct for the running core."""
    return int(read_block_variable("core"))


class Extent(NamedTuple):
    """The memory of a tensor."""

    description: str
    host_address: int
    size_bytes: int
    prepared_bytes: int  # local memory is poisoned on demand, so later bytes are stale and are shown as poison


def get_local_extent(tensor: Any) -> Extent:
    """Return the memory of a LocalTensor."""
    descriptor = tensor["address_"]
    core = get_core_address()
    address = int(descriptor["bufferAddr"]["bytes"])
    position = int(descriptor["logicPos"])
    if position >= len(SETTINGS["positions"]):
        raise gdb.GdbError("the tensor is not allocated")
    memory = (
        read_member(core, "Core.description") + OFFSETS["CoreDescription.memories"] + position * SIZES["LocalMemory"]
    )
    available_bytes = read_member(memory, "LocalMemory.size") - address
    if address < 0 or available_bytes <= 0:
        raise gdb.GdbError("the tensor is outside this core's memory")
    checker = core + OFFSETS["Core.checker"]
    prepared_end = read_member(checker, "CheckerState.poisoned_bytes", read_member(memory, "LocalMemory.hardware"))
    return Extent(
        f"{SETTINGS['positions'][position]} at byte {address}",
        read_member(core, "Core.arena") + read_member(memory, "LocalMemory.base") + address,
        min(int(descriptor["dataLen"]), available_bytes),
        prepared_end - address,
    )


def get_global_extent(tensor: Any) -> Extent:
    """Return the memory of a GlobalTensor. Without a size, it extends to the end of its allocation."""
    address = int(tensor["address"])
    launch = read_member(get_core_address(), "Core.launch")
    for index in range(read_member(launch, "Launch.allocation_count")):
        allocation = read_member(launch, "Launch.allocations") + index * SIZES["Allocation"]
        start = read_member(allocation, "Allocation.start")
        end = start + read_member(allocation, "Allocation.size")
        if start <= address < end:
            size_bytes = min(end, int(tensor["high"]) or end) - address
            return Extent(f"GM at byte {address - start} of its allocation", address, size_bytes, size_bytes)
    raise gdb.GdbError("the tensor is not in device memory" if address else "the tensor has no address")


def unpack_int4(byte: int, index: int) -> int:
    """Return the signed element `index` from the byte that contains it. Even elements are in the low nibble."""
    nibble = byte >> 4 if index % 2 else byte & 0xF
    return nibble - 16 if nibble >= 8 else nibble


class TensorPrinter:
    """The pretty-printer for LocalTensor and GlobalTensor."""

    def __init__(self, tensor: Any) -> None:
        tensor_type = tensor.type.strip_typedefs()
        self.element_type = tensor_type.template_argument(0).strip_typedefs().unqualified()
        self.is_int4 = self.element_type.name == "ascendsim::Int4"
        self.element_count = 0
        get_extent = get_local_extent if tensor_type.name.startswith("AscendC::Local") else get_global_extent
        try:
            self.extent = get_extent(tensor)
            size_bytes = max(self.extent.size_bytes, 0)
            self.element_count = 2 * size_bytes if self.is_int4 else size_bytes // self.element_type.sizeof
            self.title = f"{self.element_count} elements in {self.extent.description}"
        except (gdb.GdbError, gdb.error) as error:
            self.title = f"<no values: {error}>"

    def _read_bytes(self, offset: int, size_bytes: int) -> bytes:
        data = bytes(gdb.selected_inferior().read_memory(self.extent.host_address + offset, size_bytes))
        return data[: max(self.extent.prepared_bytes - offset, 0)].ljust(size_bytes, bytes([SETTINGS["poison"]]))

    def read_array(self, first: int, count: int) -> Any:
        """Return `count` elements as a gdb array. 4-bit and 8-bit integers are widened, or gdb would print text."""
        element_bytes = self.element_type.sizeof
        if element_bytes > 1:
            data = self._read_bytes(first * element_bytes, count * element_bytes)
            return gdb.Value(data, self.element_type.array(count - 1))
        indexes = range(first, first + count)
        if self.is_int4:
            numbers = [unpack_int4(self._read_bytes(index // 2, 1)[0], index) for index in indexes]
        else:
            numbers = [int(gdb.Value(self._read_bytes(index, 1), self.element_type)) for index in indexes]
        return gdb.Value(struct.pack(f"{count}h", *numbers), gdb.lookup_type("short").array(count - 1))

    # The remaining methods are gdb's pretty-printer protocol.

    def to_string(self) -> str:
        return self.title

    def children(self) -> Iterator[tuple[str, Any]]:
        return ((f"[{index}]", self.read_array(index, 1)[0]) for index in range(self.element_count))

    def display_hint(self) -> str:
        return "array"


class Float16Printer:
    """The pretty-printer for half and bfloat16_t, whose template argument is the number of mantissa bits."""

    def __init__(self, value: Any) -> None:
        self.bits = int(value["bits"])
        self.is_half = value.type.strip_typedefs().name.endswith("<10>")

    def to_string(self) -> str:
        if self.is_half:
            (number,) = struct.unpack("e", struct.pack("H", self.bits))
        else:  # bfloat16 is the high half of a float32
            (number,) = struct.unpack("f", struct.pack("I", self.bits << 16))
        return f"{number:.5g}"


def is_tensor_type(gdb_type: Any) -> bool:
    """Return whether `gdb_type` is a LocalTensor or a GlobalTensor."""
    name = gdb_type.strip_typedefs().name or ""
    return name.startswith(("AscendC::LocalTensor<", "AscendC::GlobalTensor<")) and name.endswith(">")


def find_printer(value: Any) -> Any:
    """Return the pretty-printer for `value`, or None if it is not of an Ascend C type."""
    if is_tensor_type(value.type):
        return TensorPrinter(value)
    if (value.type.strip_typedefs().name or "").startswith("ascendsim::Float16<"):
        return Float16Printer(value)
    return None


def read_elements(tensor: Any, first: int, count: int) -> Any:
    """Return `count` elements from index `first` of `tensor`, which may also be a pointer or a reference."""
    if tensor.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_PTR):
        tensor = tensor.referenced_value()
    if not is_tensor_type(tensor.type):
        raise gdb.GdbError(f"the first argument must be a LocalTensor or a GlobalTensor, got {tensor.type}")
    printer = TensorPrinter(tensor)
    if not 0 <= first < first + count <= printer.element_count:
        raise gdb.GdbError(f"cannot read {count} elements from index {first}: the tensor has {printer.title}")
    return printer.read_array(first, count)


class ValuesFunction(gdb.Function):
    """$values(TENSOR, FIRST, COUNT): COUNT elements of a tensor from index FIRST. Without COUNT, one element."""

    def invoke(self, tensor: Any, first: Any, count: Any = None) -> Any:
        if count is None:
            return read_elements(tensor, int(first), 1)[0]
        return read_elements(tensor, int(first), int(count))


class GetValueXMethod(gdb.xmethod.XMethodMatcher, gdb.xmethod.XMethodWorker):
    """Implements `print tensor.GetValue(3)`. The real method is always inlined, and would count as an access."""

    def match(self, class_type: Any, method_name: str) -> Any:
        return self if method_name == "GetValue" and is_tensor_type(class_type) else None

    def get_arg_types(self) -> Any:
        return gdb.lookup_type("long")

    def __call__(self, tensor: Any, index: Any) -> Any:
        return read_elements(tensor, int(index), 1)[0]


class RegisterFunction(gdb.Function):
    """$block(): the value of GetBlockIdx(). $is_cube(): whether this is a cube core."""

    def __init__(self, name: str, register: str) -> None:
        super().__init__(name)
        self.register_index = SETTINGS["registers"][register]

    def invoke(self) -> int:
        state = get_core_address() + OFFSETS["Core.state"]
        return read_member(state, "ArchitecturalState.registers", self.register_index)


class KernelFrameDecorator(FrameDecorator):
    """Shows the closure that holds a kernel's body under the name of the kernel."""

    def _is_kernel_body(self) -> bool:
        caller = self.inferior_frame().older()
        return caller is not None and "ascendsim::run_copy<" in (caller.name() or "")

    def function(self) -> Any:
        if self._is_kernel_body():
            return read_block_variable("kernel")["name"].string()
        return self.inferior_frame().name()

    def frame_args(self) -> Any:
        return None if self._is_kernel_body() else super().frame_args()


class UserFrameFilter:
    """Limits a backtrace to the user's frames. `backtrace -no-filters` shows all frames."""

    name = "ascendsim"
    priority = 100
    enabled = True

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return (KernelFrameDecorator(frame) for frame in frames if is_user_frame(frame.inferior_frame()))


def find_function_block(address: int) -> Any:
    """Return the `gdb.Block` of the function that contains `address`, or None."""
    block = gdb.block_for_pc(address) if address else None
    while block is not None and block.function is None:
        block = block.superblock
    return block


def is_in_launch_stub(location: Any) -> bool:
    """Return whether `location` is in the function that only captures a kernel's arguments for its launch."""
    return any(symbol.name == "ascendsim_tag" for symbol in find_function_block(location.pc) or ())


def find_breakpoint_line(location: Any) -> int:
    """Return the line of `location` or, for a kernel, the first line of its closure after the opening brace."""
    if not is_in_launch_stub(location):
        return int(location.line)
    entries = sorted((entry.line, entry.pc) for entry in location.symtab.linetable() if entry.line >= location.line)
    blocks = ((line, find_function_block(address)) for line, address in entries)
    brace_line, body = next((line, block) for line, block in blocks if block and "operator()" in block.function.name)
    body_lines = (line for line, address in entries if line > brace_line and body.start <= address < body.end)
    return int(next(body_lines, brace_line))


def relocate_breakpoint() -> None:
    """After `break NAME`, move the breakpoint to the user's lines.

    The simulator's libraries can have a function of the same name, and the body of a kernel is a closure.
    """
    original = gdb.breakpoints()[-1]
    if original.pending or not re.fullmatch(r"(\w+::)*[A-Za-z_]\w*", original.location or ""):
        return
    locations = gdb.decode_line(original.location)[1] or ()
    user_locations = [location for location in locations if is_user_location(location)]
    if user_locations and (len(user_locations) < len(locations) or any(map(is_in_launch_stub, user_locations))):
        lines = {(location.symtab.fullname(), find_breakpoint_line(location)) for location in user_locations}
        is_temporary = original.temporary
        condition = original.condition
        print(f"Breakpoint {original.number} is replaced by breakpoints in your source:")
        original.delete()
        for file, line in sorted(lines):
            gdb.Breakpoint(source=file, line=line, temporary=is_temporary).condition = condition


def is_stopped_at_finding() -> bool:
    """Return whether the program is in the function that the simulator calls at each new error."""
    return bool(gdb.newest_frame().name() == "ascendsim_pause")


def on_stop(event: Any) -> None:
    """At a signal or a finding, select and print the user's frame."""
    if (isinstance(event, gdb.SignalEvent) or is_stopped_at_finding()) and (frame := find_user_frame()):
        frame.select()
        gdb.execute("frame")


def return_to_user_frame() -> None:
    """Before a step from a finding, run until the simulator returns to the call that caused it."""
    if not gdb.selected_inferior().pid or not is_stopped_at_finding():
        return
    if frame := find_user_frame():
        gdb.Breakpoint(f"*{frame.pc()}", internal=True, temporary=True).silent = True
        gdb.execute("continue", to_string=True)
        while not is_user_frame(gdb.newest_frame()) and gdb.newest_frame().type() == gdb.INLINE_FRAME:
            gdb.execute("finish", to_string=True)


def on_new_objfile(event: Any) -> None:
    """Set the internal breakpoints when the interpreter loads the user's program."""
    if os.path.realpath(event.new_objfile.filename) == os.path.realpath(SETTINGS["program"]):
        gdb.events.new_objfile.disconnect(on_new_objfile)
        gdb.Breakpoint("ascendsim_pause", internal=True).silent = True
        gdb.Breakpoint("ascendsim_main", internal=True, temporary=True).silent = True


def register_extensions() -> None:
    """Configure gdb, and register the printers, functions, frame filter and hooks."""
    for setting in ("confirm off", "breakpoint pending on", "print thread-events off", "print inferior-events off"):
        gdb.execute(f"set {setting}")
    header_directory = SETTINGS["hidden"][0]
    gdb.execute(f'skip -gfile "{header_directory}*/*/*.h"', to_string=True)
    for command in "break", "tbreak":
        gdb.execute(f"define hookpost-{command}\npython relocate_breakpoint()\nend")
    for command in "next", "step":
        gdb.execute(f"define hook-{command}\npython return_to_user_frame()\nend")
    gdb.pretty_printers.append(find_printer)
    gdb.xmethod.register_xmethod_matcher(None, GetValueXMethod("ascendsim"))
    gdb.frame_filters["ascendsim"] = UserFrameFilter()
    ValuesFunction("values")
    RegisterFunction("block", "BLOCK_INDEX")
    RegisterFunction("is_cube", "IS_CUBE")
    gdb.events.stop.connect(on_stop)
    gdb.events.new_objfile.connect(on_new_objfile)


def run_to_main() -> None:
    """Start the program, and stop at the first line of the user's `main`."""
    gdb.execute("run", to_string=True)
    if gdb.selected_inferior().pid and gdb.newest_frame().name() == "ascendsim_main":
        gdb.Breakpoint("-qualified main", internal=True, temporary=True).silent = True
        gdb.execute("continue")
        gdb.execute("frame")
        print("Set breakpoints, then `continue`. The program also stops at each new error finding.")


register_extensions()
run_to_main()
