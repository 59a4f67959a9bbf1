"""The container format of visualize_data.bin: a sequence of typed blocks."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ascendsim.profile.input_files import MAX_INPUT_BYTES, get_file_size, prefix_errors
from ascendsim.support.errors import InputError

MAX_BLOCK_COUNT = 100_000
_HEADER = struct.Struct("<QBBBB")  # size, type, padding, version, reserved
_MAGIC_BYTE = 0x5A
_PATH_BYTES = 4096  # the path follows the header of a source block, and is not included in its size


class BlockType(IntEnum):
    """The type codes of MindStudio Insight, and two native ones. Insight skips unknown types."""

    SOURCE = 1
    TRACE = 2
    LINES = 3
    INSTRUCTIONS = 4
    BASE = 5
    COMPUTE_CHART = 6
    COMPUTE_TABLE = 7
    MEMORY_GRAPH = 8
    MEMORY_TABLES = 9
    OCCUPANCY = 12
    ROOFLINE = 13
    NATIVE_KERNEL = 0x70
    NATIVE_EVENTS = 0x71


class _BlockEntry(NamedTuple):
    """The position of a block in the file. Only a source block has a `path`."""

    header_offset: int
    payload_offset: int
    payload_size: int
    path: str


class BlockReader:
    """Validates all block headers against the file size, and reads payloads on demand."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: dict[int, list[_BlockEntry]] = {}
        file_size = get_file_size(path)
        offset = 0
        with path.open("rb") as file:
            for _ in range(MAX_BLOCK_COUNT):
                file.seek(offset)
                offset = self._index_block(file.read(_HEADER.size + _PATH_BYTES), offset, file_size)
                if offset == file_size:
                    return
        raise InputError(f"offset {offset}: more blocks than the limit of {MAX_BLOCK_COUNT:,}")

    def _index_block(self, header: bytes, offset: int, file_size: int) -> int:
        """Validate and record the block at `offset`, and return the offset of the next block."""
        if len(header) < _HEADER.size:
            raise InputError(f"truncated at offset {offset}: a block header has 12 bytes, but {len(header)} remain")
        size, block_type, padding, version, reserved = _HEADER.unpack_from(header)
        if offset == 0 and (version, reserved) != (_MAGIC_BYTE, _MAGIC_BYTE):
            raise InputError(f"not a visualize_data.bin: expected 5A 5A at offset 10, got {version:02X} {reserved:02X}")
        is_source = block_type == BlockType.SOURCE
        payload_offset = offset + _HEADER.size + (_PATH_BYTES if is_source else 0)
        if padding > min(size, 3) or (not size and not is_source):
            raise InputError(f"the header at offset {offset} is corrupt: size={size}, padding={padding}")
        if size > file_size - payload_offset:
            raise InputError(
                f"truncated or corrupt at offset {offset}: block type {block_type} declares {size:,} bytes, "
                f"but {max(file_size - payload_offset, 0):,} remain"
            )
        path = header[_HEADER.size :].partition(b"\0")[0].decode(errors="replace") if is_source else ""
        self._entries.setdefault(block_type, []).append(_BlockEntry(offset, payload_offset, size - padding, path))
        return int(payload_offset + size)

    def __contains__(self, block_type: BlockType) -> bool:
        return block_type in self._entries

    def _read_payload(self, entry: _BlockEntry) -> bytes:
        if entry.payload_size > MAX_INPUT_BYTES:
            raise InputError(f"the block has {entry.payload_size:,} bytes; the limit is {MAX_INPUT_BYTES:,}")
        with self._path.open("rb") as file:
            file.seek(entry.payload_offset)
            return file.read(entry.payload_size)

    def count_blocks(self, block_type: BlockType) -> int:
        return len(self._entries.get(block_type, ()))

    @contextmanager
    def open_block(self, block_type: BlockType, index: int = 0) -> Iterator[bytes]:
        """Yield the payload of a block. An InputError in the `with` body is prefixed with the block's offset."""
        entry = self._entries[block_type][index]
        with prefix_errors(f"block type {block_type} at offset {entry.header_offset}"):
            yield self._read_payload(entry)

    def read_sources(self) -> dict[str, str]:
        """Return the text of the source blocks by path."""
        entries = self._entries.get(BlockType.SOURCE, ())
        return {entry.path: self._read_payload(entry).decode(errors="replace") for entry in entries}


def pack_block(block_type: BlockType, payload: bytes, path: str = "") -> bytes:
    """Encode one block. `path` applies only to a source block."""
    padding = -len(payload) % 4
    # In version 0, instructions refer to source lines by name instead of by address.
    version = 0 if block_type == BlockType.INSTRUCTIONS else _MAGIC_BYTE
    header = _HEADER.pack(len(payload) + padding, block_type, padding, version, _MAGIC_BYTE)
    if block_type == BlockType.SOURCE:
        header += path.encode()[: _PATH_BYTES - 1].ljust(_PATH_BYTES, b"\0")
    return b"".join((header, payload, bytes(padding)))
