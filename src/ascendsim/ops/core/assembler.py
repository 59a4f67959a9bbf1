"""Virtual registers and vector calls, with the passes that assign UB addresses and insert pipe barriers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendsim import asc
from ascendsim.isa.records import DATA_BLOCK_BYTES
from ascendsim.ops.core.types import U16, Type
from ascendsim.support.rounding import round_up

LANE_ALIGNMENT = 128  # Compare processes whole repeats, so every buffer is padded to a multiple of this lane count
MASK_WORD_BITS = 16  # the lane width of And, Or and Not


@dataclass(eq=False)
class Buffer:
    """A region of UB. `address` is negative until `assign_addresses` sets it."""

    size_bytes: int
    address: int = -1


class Register(NamedTuple):
    """A typed range of lanes in a buffer."""

    buffer: Buffer
    dtype: Type
    lane_count: int
    offset: int = 0  # in bytes
    is_mask: bool = False  # each lane is one bit

    def view(self, dtype: Type) -> Register:
        """Reinterpret the same bytes as lanes of `dtype`."""
        return Register(self.buffer, dtype, self.lane_count * self.dtype.itemsize // dtype.itemsize, self.offset)

    def slice_lanes(self, first_lane: int, lane_count: int) -> Register:
        return Register(self.buffer, self.dtype, lane_count, self.offset + first_lane * self.dtype.itemsize)

    @property
    def mask_words(self) -> Register:
        """The bits of a mask, as the 16-bit lanes that the bitwise instructions take."""
        return Register(self.buffer, U16, round_up(self.lane_count, LANE_ALIGNMENT) // MASK_WORD_BITS)

    @property
    def byte_range(self) -> range:
        start = self.buffer.address + self.offset
        size_bytes = self.buffer.size_bytes if self.is_mask else self.lane_count * self.dtype.itemsize
        return range(start, start + size_bytes)


class VectorCall(NamedTuple):
    """A call of an `asc` function. The first register in `arguments` is the destination."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    in_place: bool = False  # the destination may alias a source

    @property
    def registers(self) -> list[Register]:
        return [argument for argument in self.arguments if isinstance(argument, Register)]


def create_register(dtype: Type, lane_count: int) -> Register:
    """Create a register in a new buffer."""
    return Register(Buffer(round_up(lane_count, LANE_ALIGNMENT) * dtype.itemsize), dtype, lane_count)


def create_mask(lane_count: int) -> Register:
    """Create a register with one bit per lane, in a new buffer."""
    size_bytes = round_up(round_up(lane_count, LANE_ALIGNMENT) // 8, DATA_BLOCK_BYTES)
    return Register(Buffer(size_bytes), U16, lane_count, is_mask=True)


def _find_first_fit(buffer: Buffer, live_buffers: Iterable[Buffer]) -> int:
    address = 0
    for other in sorted(live_buffers, key=lambda other: other.address):
        if address + buffer.size_bytes <= other.address:
            break
        address = max(address, other.address + other.size_bytes)
    return address


def assign_addresses(calls: list[VectorCall], live_in: list[Buffer], live_out: list[Buffer]) -> int:
    """Assign each buffer a UB address for its live range, and return the peak UB usage in bytes.

    The buffers in `live_in` are written before the first call, and those in `live_out` are read after the last.
    """
    last_use = {register.buffer: index for index, call in enumerate(calls) for register in call.registers}
    last_use |= dict.fromkeys(live_out, len(calls))
    live_buffers: list[Buffer] = []
    for buffer in live_in:
        buffer.address = _find_first_fit(buffer, live_buffers)
        live_buffers.append(buffer)
    for index, call in enumerate(calls):
        result, *sources = (register.buffer for register in call.registers)
        if result.address < 0:
            reusable = [
                source
                for source in sources
                if call.in_place and last_use[source] == index and source.size_bytes == result.size_bytes
            ]
            result.address = reusable[0].address if reusable else _find_first_fit(result, live_buffers)
            live_buffers.append(result)
        live_buffers = [buffer for buffer in live_buffers if last_use.get(buffer, 0) > index]
    return max(buffer.address + buffer.size_bytes for buffer in (*live_in, *last_use))


def _has_overlap(ranges: list[range], others: list[range]) -> bool:
    return any(one.start < other.stop and other.start < one.stop for one in ranges for other in others)


def insert_barriers(calls: list[VectorCall]) -> list[VectorCall]:
    """Insert a barrier before each call that depends on an earlier one, because the V pipe overlaps instructions."""
    ordered_calls = []
    read_ranges: list[range] = []
    written_ranges: list[range] = []
    for call in calls:
        result, *sources = (register.byte_range for register in call.registers)
        if _has_overlap([result], read_ranges + written_ranges) or _has_overlap(sources, written_ranges):
            ordered_calls.append(VectorCall(asc.pipe_barrier, (asc.PipeID.PIPE_V,)))
            read_ranges = []
            written_ranges = []
        ordered_calls.append(call)
        read_ranges += sources
        written_ranges.append(result)
    return ordered_calls
