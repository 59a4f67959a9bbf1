"""The two native blocks of visualize_data.bin. They store a Kernel without loss, which Insight's blocks cannot."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ascendsim.profile import container
from ascendsim.profile.container import BlockType
from ascendsim.profile.input_files import decode_json
from ascendsim.profile.model import EVENT_DTYPE, PIPES, Kernel, Timeline
from ascendsim.support.errors import InputError


class _KernelBlock(msgspec.Struct):
    """The JSON payload of the NATIVE_KERNEL block. Its field names are part of the file format."""

    version: Literal[1]
    launch: int  # the index of the launch in its run
    kernel: Kernel  # without its timeline
    events: int | None  # the number of records in the NATIVE_EVENTS block, or None without a timeline
    truncated: bool


def _encode_numpy_scalar(value: Any) -> Any:
    return value.item()


def pack_kernel(kernel: Kernel, launch_index: int) -> Iterator[bytes]:
    """Yield the native blocks for `kernel`."""
    timeline = kernel.timeline
    if timeline and len(timeline.events):
        yield container.pack_block(BlockType.NATIVE_EVENTS, timeline.events.astype(EVENT_DTYPE, copy=False).tobytes())
    block = _KernelBlock(
        version=1,
        launch=launch_index,
        kernel=dataclasses.replace(kernel, timeline=None),
        events=len(timeline.events) if timeline else None,
        truncated=bool(timeline and timeline.truncated),
    )
    yield container.pack_block(BlockType.NATIVE_KERNEL, msgspec.json.encode(block, enc_hook=_encode_numpy_scalar))


def _decode_events(data: bytes, event_count: int, kernel: Kernel) -> NDArray[np.void]:
    """Decode the NATIVE_EVENTS block, and validate its indices against `kernel`."""
    expected_size = event_count * EVENT_DTYPE.itemsize
    if len(data) != expected_size:
        raise InputError(f"expected {expected_size:,} bytes for {event_count:,} instructions, got {len(data):,}")
    events = np.frombuffer(data, EVENT_DTYPE)
    for name, count in (("core", len(kernel.cores)), ("pipe", len(PIPES)), ("line", len(kernel.lines))):
        if events[name].max() >= count:
            raise InputError(f"the {name} index of an instruction must be less than {count}, got {events[name].max()}")
    if not ((events["start"] >= 0) & (events["start"] <= events["end"]) & (events["end"] < 2.0**63)).all():
        raise InputError("the times of each instruction must satisfy 0 <= start <= end < 2**63")
    return events


def unpack_kernel(reader: container.BlockReader) -> tuple[int, Kernel]:
    """Return the launch index and the kernel from the native blocks."""
    with reader.open_block(BlockType.NATIVE_KERNEL) as data:
        block: _KernelBlock = decode_json(data, _KernelBlock)
        if block.events and BlockType.NATIVE_EVENTS not in reader:
            raise InputError(f"the timeline block (type {BlockType.NATIVE_EVENTS}) is missing")
    kernel = block.kernel
    if block.events:
        with reader.open_block(BlockType.NATIVE_EVENTS) as data:
            kernel.timeline = Timeline(_decode_events(data, block.events, kernel), block.truncated)
    elif block.events is not None:
        kernel.timeline = Timeline(np.empty(0, EVENT_DTYPE), block.truncated)
    return block.launch, kernel
